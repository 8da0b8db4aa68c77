//! Removing an attachment without blocking a destroy, which takes it before its VM and does not say that the VM goes too.

use std::future::pending;

use opennebula_client::{Progress, VmAction, VmState};
use opennebula_runtime::vm::device::DeviceKind;
use opennebula_runtime::vm::{Power, Vm};
use opennebula_runtime::{ErrorKind, vm};
use tfplugin::Diagnostic;

use crate::framework::{Operation, Result};
use crate::resources::virtual_machine::devices::kind::BlockKind;

const POWER_OFF_FIRST: &str = "No guest is asked while its VM is off. Set `desired_state = \"poweroff\"` on the VM, apply it by itself with `apply -target=ADDRESS`, and then try again. If you keep the device instead, power the VM off and on to be sure that the guest has it.";

pub fn staying(vm: &Vm, kind: DeviceKind, id: u32) -> Diagnostic {
    Diagnostic::warning(
        format!("The {} {id} stays on {vm}", kind.noun()),
        format!(
            "The server cannot detach it while {}. It leaves the state, and goes when the VM does. To remove it sooner, get the VM to run and then use `onevm {}-detach {} {id}`.",
            vm::describe(vm),
            kind.block(),
            vm.id
        ),
    )
}

/// Runs `detach` once the VM is at rest. If the VM cannot get to a host, the device stays, with a warning.
pub async fn unless_stuck(
    op: &Operation<'_>,
    vm: &Vm,
    kind: DeviceKind,
    id: u32,
    detach: impl AsyncFnOnce(&Vm) -> Result<()>,
) -> Result<()> {
    let removal = async {
        let vm = vm::wait_until_at_rest(op, vm.id).await?;
        if matches!(Power::of(&vm), Power::Hold | Power::Failed) {
            op.cx.report(staying(&vm, kind, id));
            return Ok(());
        }
        detach(&vm).await.map_err(|failure| {
            if failure.is(&ErrorKind::UnplugIgnored) {
                failure.advise(POWER_OFF_FIRST)
            } else {
                failure
            }
        })
    };
    let unplaced = tokio::select! {
        outcome = removal => return outcome,
        unplaced = without_host(op, vm) => unplaced,
    };
    let mut warning = staying(&unplaced, kind, id);
    if vm.state() != VmState::Pending {
        op.vm_action(vm.id, VmAction::Hold).await?;
        warning.detail += " The VM is now on hold, so that it does not start later unasked.";
    }
    op.cx.report(warning);
    Ok(())
}

/// Ends only if the scheduler says that it has no host for the VM.
async fn without_host(op: &Operation<'_>, before: &Vm) -> Vm {
    let old_message = match before.state() {
        VmState::Pending => None,
        VmState::Undeployed | VmState::Stopped => before.scheduler_message(),
        _ => return pending().await,
    };
    let is_refused = |vm: &Vm| {
        vm.state() == VmState::Pending
            && vm::scheduler_refusal(vm).is_some_and(|message| Some(message) != old_message)
    };
    let seen = op.wait(before.id, "to be given a host", |seen| match seen {
        Some(vm) if is_refused(vm) => Progress::Done(vm.clone()),
        _ => Progress::Pending("the scheduler has not refused it".into()),
    });
    match seen.await {
        Ok(vm) => vm,
        Err(_) => pending().await,
    }
}
