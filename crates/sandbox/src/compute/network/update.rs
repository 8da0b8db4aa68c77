//! How a change gets to the NICs that exist: after the call, one VM at a time.

use super::{Network, State};
use crate::DriverAction;
use crate::cloud::{Cloud, Id};
use crate::compute::rollout::Stage;
use crate::compute::vm;
use crate::template::Vector;

impl Network {
    /// Starts to spread a change. `before` has the old value of each attribute that NICs follow.
    ///
    /// Only the first such note counts, so one that is still there hides this change from the NICs.
    pub(super) fn announce(&mut self, before: Vector) {
        self.meta.template.push_vector("VNET_UPDATE", before);
        if self.state == State::UpdateFailure {
            self.state = State::Ready;
        }
    }
}

/// Goes through the outdated VMs until one needs its driver, whose answer goes on from there.
///
/// At the end the old values are forgotten, so a VM that was busy can never be given this change.
pub fn spread(cloud: &mut Cloud, id: Id) {
    while let Some(network) = cloud.compute.networks.get_mut(id) {
        let Some(next) = network.vms.at(Stage::Outdated).next() else {
            network.meta.template.remove("VNET_UPDATE");
            return;
        };
        let stage = vm::follow_network(cloud, next, id);
        if let Some(network) = cloud.compute.networks.get_mut(id) {
            network.vms.take_turn(next, stage);
        }
        if stage == Stage::Updating {
            return;
        }
    }
}

/// Like [`spread`], once the call or job in progress has ended.
pub fn spread_soon(cloud: &mut Cloud, id: Id) {
    let delay = cloud.options.delays.get(&DriverAction::NetworkTurn);
    let delay = delay.copied().unwrap_or_default();
    cloud.after(delay, move |cloud| spread(cloud, id));
}

pub fn take_answer(cloud: &mut Cloud, id: Id, vm: Id, works: bool) {
    if let Some(network) = cloud.compute.networks.get_mut(id) {
        if network.vms.answer(vm, works) && !works {
            network.state = State::UpdateFailure;
        }
        spread_soon(cloud, id);
    }
}
