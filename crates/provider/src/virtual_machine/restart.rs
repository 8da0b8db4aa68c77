//! A restart that was cut short. The VM ran before it, so the next apply starts it again.

use opennebula_client::VmState;
use tfplugin::{Attr, Diagnostic, Purpose};

use super::model::Machine;
use super::power::{self, Vm};
use crate::cloud::{Cx, Job};
use crate::failure::Result;

/// The note that we powered the VM off, and have not yet seen it run again.
const OWED_BOOT: &str = "owed_boot";

fn is_owed(cx: &Cx) -> bool {
    cx.note(OWED_BOOT) == Some(true)
}

impl Machine {
    /// Powers the VM off until [`Machine::end_restart`].
    pub async fn begin_restart(&self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        job.cx.set_note(OWED_BOOT, true);
        let off = power::power_off(job, vm.id, self.hard_shutdown.is_true());
        off.await.map(drop)
    }

    /// Starts the VM if this run or an earlier one powered it off, unless it is to stay off.
    pub async fn end_restart(&self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        if !is_owed(job.cx) {
            return Ok(());
        }
        let stays_off = matches!(self.desired_state.text(), "poweroff" | "undeployed");
        if !stays_off && power::at_rest(job, vm.id).await?.state() == VmState::Poweroff {
            power::resume(job, vm.id).await?;
        }
        job.cx.set_note(OWED_BOOT, false);
        Ok(())
    }

    /// Plans an update for a VM that is owed a boot, even if nothing else differs.
    pub fn plan_owed_boot(&mut self, cx: &Cx) {
        if is_owed(cx) && self.desired_state.is_unset() {
            (self.state, self.lcmstate) = (Attr::Unknown, Attr::Unknown);
            cx.report(Diagnostic::warning(
                format!("This plan starts virtual machine {:?}", self.name.text()),
                "An earlier apply powered it off for a change, and ended before it ran again. To keep it off, set `desired_state = \"poweroff\"`.",
            ));
        }
    }
}

/// Forgets the debt once a refresh finds that someone else has started the VM, or moved it on.
pub fn observe(cx: &Cx, vm: &Vm) {
    let has_moved_on = vm.is_stable() && vm.state() != VmState::Poweroff;
    if cx.purpose == Purpose::Refresh && has_moved_on && is_owed(cx) {
        cx.set_note(OWED_BOOT, false);
    }
}
