//! The actions on a VM's power.

use opennebula_client::VmAction;
use opennebula_runtime::vm::{self, Vm};
use tfplugin::{Attr, Model};

use super::{Target, VmOperation};
use crate::framework::{Failure, Operation, Result};
use crate::resources::virtual_machine::model::shutdown;

/// Reboots a running VM.
///
/// It returns once the server has taken the request, since a reboot shows in no state. A guest that
/// ignores ACPI stays up, unless `hard_shutdown` is set.
/// Without actions, set the VM's `desired_state` to `poweroff` and back, or use an
/// `opennebula_scheduled_action`.
#[derive(Clone, Default, Model)]
pub struct Reboot {
    #[flatten]
    target: Target,
    /// Resets it without asking the guest.
    #[input(default = false)]
    hard_shutdown: Attr<bool>,
}

impl VmOperation for Reboot {
    const VERB: &'static str = "reboot";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        if !vm.is_running() {
            return Err(Failure::new(vm::describe(vm)).advise("Resume it instead."));
        }
        let (action, done) = match self.hard_shutdown.is_true() {
            true => (VmAction::RebootHard, "is being reset"),
            false => (
                VmAction::Reboot,
                "was asked to reboot, and nothing shows whether its guest does",
            ),
        };
        match op.vm_action(vm.id, action).await {
            Err(error) if error.is_outcome_unknown() => {
                Err(Failure::from(error).advise("See whether it rebooted before you try again."))
            }
            outcome => Ok(outcome.map(|()| done.into())?),
        }
    }
}

/// Powers a VM off and waits for that, unless it is off already.
///
/// If the guest has not shut down by its host's own limit, the host cuts its power and reports success.
/// If the VM sets `desired_state`, the next apply goes back to that. Without actions, set
/// `desired_state = "poweroff"`.
#[derive(Clone, Default, Model)]
pub struct PowerOff {
    #[flatten]
    target: Target,
    /// Cuts the power without asking the guest.
    #[input(default = false)]
    hard_shutdown: Attr<bool>,
}

impl VmOperation for PowerOff {
    const VERB: &'static str = "power off";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        vm::power_off(op, vm.id, shutdown(self.hard_shutdown)).await?;
        Ok("is powered off".into())
    }
}

/// Runs a VM that is powered off, suspended, stopped or undeployed, and waits for that.
///
/// A VM that runs is left as it is. Without actions, set `desired_state = "running"`.
#[derive(Clone, Default, Model)]
pub struct Resume {
    #[flatten]
    target: Target,
}

impl VmOperation for Resume {
    const VERB: &'static str = "resume";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        vm::resume(op, vm.id).await?;
        Ok("is running".into())
    }
}
