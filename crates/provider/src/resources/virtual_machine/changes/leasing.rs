//! Attaching a NIC that takes any address, when later NICs of the same update ask for certain ones.
//!
//! The server cannot be told to leave an address out, and an ordinary user cannot see which are free.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::vm::hotplug;

use super::leases::address_of;
use super::nics::clashes;
use super::run::Runner;
use super::step::Action;
use crate::framework::Result;

impl Runner<'_> {
    /// Attaches `request` with an address that no later step needs.
    pub(super) async fn attach_with_any_address(&mut self, request: &Vector) -> Result<Vector> {
        let first = hotplug::attach(self.op, &mut self.vm, request).await?;
        if !self.is_wanted_later(&first) {
            return Ok(first);
        }
        let mut trials = vec![first];
        let free = self.find_free_address(request, &mut trials).await;
        for trial in trials.iter().rev() {
            self.detach(trial).await?;
        }
        let mut request = request.clone();
        request.extend(address_of(&free?));
        Ok(hotplug::attach(self.op, &mut self.vm, &request).await?)
    }

    /// Attaches further NICs like `request`, each of which keeps its address from the next.
    async fn find_free_address(
        &mut self,
        request: &Vector,
        trials: &mut Vec<Vector>,
    ) -> Result<Vector> {
        loop {
            let mut trial = request.clone().with(marker::KEY, marker::fresh());
            trial.remove("NAME");
            let held = hotplug::attach(self.op, &mut self.vm, &trial).await?;
            trials.push(held.clone());
            if !self.is_wanted_later(&held) {
                return Ok(held);
            }
        }
    }

    fn is_wanted_later(&self, held: &Vector) -> bool {
        let mut lease = held.clone();
        lease.remove("NAME");
        let mut later = self.changes.steps.iter().skip(self.completed + 1);
        later.any(|step| matches!(&step.action, Action::Attach(it) if clashes(&lease, &it.request)))
    }
}
