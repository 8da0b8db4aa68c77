//! How the rules of security groups get to hosts: after the call, one VM at a time, and with no state of the VM's.

use std::net::Ipv6Addr;

use super::{State, Vm, edit, nic};
use crate::DriverAction;
use crate::cloud::{Cloud, Id};
use crate::compute::rollout::Stage;
use crate::template::Vector;

/// The network drivers that make no rules.
const UNFILTERED: [&str; 4] = ["dummy", "bridge", "ovswitch", "ovswitch_vxlan"];

impl State {
    /// Whether a driver is setting up the VM's NICs, or failed to.
    pub(super) fn is_wiring(self) -> bool {
        self.to_string().starts_with("BOOT")
            || matches!(
                self,
                Self::Migrate | Self::HotplugNic | Self::HotplugNicPoweroff
            )
    }

    /// Whether its NICs exist on a host.
    pub(super) fn is_wired(self) -> bool {
        matches!(
            self,
            Self::Running
                | Self::Hotplug
                | Self::HotplugSnapshot
                | Self::HotplugSaveas
                | Self::HotplugResize
                | Self::DiskSnapshot
                | Self::DiskSnapshotDelete
                | Self::DiskResize
                | Self::Backup
        )
    }
}

/// Goes through a group's outdated VMs until one needs its driver, whose answer goes on from there.
pub fn spread_rules(cloud: &mut Cloud, group: Id) {
    let next = |cloud: &Cloud| {
        let group = cloud.compute.security_groups.get(group)?;
        group.vms.at(Stage::Outdated).next()
    };
    while let Some(id) = next(cloud) {
        let stage = edit(cloud, id, |cloud, vm| {
            if vm.state.is_wiring() {
                return Stage::Failed;
            }
            nic::copy_rules(cloud, vm, group);
            send_rules(cloud, vm, group)
        });
        if let Some(group) = cloud.compute.security_groups.get_mut(group) {
            group.vms.take_turn(id, stage.unwrap_or(Stage::Updated));
        }
        if stage == Some(Stage::Updating) {
            return;
        }
    }
}

/// Has the host remove all of the VM's rules and make them anew. If that fails, it has none.
pub fn send_rules(cloud: &mut Cloud, vm: &Vm, group: Id) -> Stage {
    if !vm.state.is_wired() {
        return Stage::Updated;
    }
    let is_filtered = vm
        .nics()
        .any(|nic| !UNFILTERED.contains(&nic.text("VN_MAD")));
    let mut rules = vm.template.vectors("SECURITY_GROUP_RULE");
    let (id, is_rejected) = (vm.id(), is_filtered && rules.any(is_rejected));
    cloud.drive(DriverAction::UpdateSg, move |cloud, works| {
        let works = works && !is_rejected;
        // The server ignores the answer for a VM that has stopped meanwhile, and so never goes on.
        let Some(vm) = (cloud.compute.vms.get_mut(id)).filter(|vm| vm.state.is_active()) else {
            return;
        };
        vm.guest.is_open = is_filtered && !works;
        if !works {
            vm.note_error(&format!(
                "UPDATESG: {group} the driver failed, in a command whose text and output are so long that the server cuts off the cause"
            ));
        }
        if let Some(group) = cloud.compute.security_groups.get_mut(group) {
            group.vms.answer(id, works);
        }
        spread_rules(cloud, group);
    });
    Stage::Updating
}

/// What oned takes, and iptables does not.
fn is_rejected(rule: &Vector) -> bool {
    let is_for_ipv6 = ["IP", "IP6"]
        .iter()
        .any(|key| rule.number::<Ipv6Addr>(key).is_some());
    rule.filled("ICMP_TYPE").is_some() && (is_for_ipv6 || rule.number::<u8>("ICMP_TYPE").is_none())
}
