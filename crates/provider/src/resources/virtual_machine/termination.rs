//! Ending a VM, without losing what its persistent disks hold.

use std::time::{Duration, Instant};

use opennebula_client::{Client, LcmState, Progress, Recovery, Vector, VmAction, VmId, VmState};

use super::devices::kind;
use super::model::Machine;
use super::power::{ACTION_SIGN, Vm, describe};
use crate::framework::{Failure, Operation, Result, listed};

fn is_saved_at_the_end(disk: &&Vector) -> bool {
    disk.get("SAVE") == Some("YES")
}

fn persistent_disks(vm: &Vm) -> String {
    let disks = vm.disks().filter(is_saved_at_the_end);
    format!("persistent {}", listed(disks.map(kind::describe)))
}

/// Whether its host may have the only current copy of an image. That is so from its first boot on.
pub fn has_unsaved_disks(vm: &Vm) -> bool {
    let never_ran = vm.last_history().is_none()
        || matches!(
            vm.lcm_state(),
            LcmState::PrologFailure | LcmState::BootFailure
        );
    !never_ran && vm.disks().any(|disk| is_saved_at_the_end(&disk))
}

/// The server takes any terminate in a failure state for a delete, which saves nothing.
pub fn check_disks_can_be_saved(vm: &Vm) -> Result<()> {
    if !vm.is_failure() || !has_unsaved_disks(vm) {
        return Ok(());
    }
    let (disks, id) = (persistent_disks(vm), vm.id);
    let reason = format!(
        "The {disks} of {vm} has not been saved to its image, and {}",
        describe(vm)
    );
    Err(Failure::new(reason).advise(format!(
        "The VM stays, since its host may have the only current copy. Mend the cause, run `onevm recover --retry {id}`, and try again. To give the data up, run `onevm recover --delete {id}`."
    )))
}

/// Waits until something else can be asked to end the VM. OneFlow and routers delete one that is busy or has failed.
pub async fn wait_until_safe_to_end(op: &Operation<'_>, id: VmId) -> Result<()> {
    let judge = |seen: Option<&Vm>| match seen {
        Some(vm) if has_unsaved_disks(vm) && vm.state() == VmState::Active && !vm.is_stable() => {
            Progress::Pending(describe(vm))
        }
        _ => Progress::Done(seen.map_or(Ok(()), check_disks_can_be_saved)),
    };
    op.wait(id, "to finish with its persistent disks", judge)
        .await?
}

pub async fn wait_until_gone(op: &Operation<'_>, id: VmId) -> Result<()> {
    let judge = |seen: Option<&Vm>| match seen {
        None => Progress::Done(()),
        Some(vm) if vm.is_failure() && has_unsaved_disks(vm) => Progress::Failed(describe(vm)),
        Some(vm) => Progress::Pending(describe(vm)),
    };
    Ok(op.wait(id, "to end", judge).await?)
}

/// How an attempt to end a VM turned out.
enum Ending {
    Gone,
    /// It is still there, for this reason, in a state that takes another attempt.
    Stuck(String),
}

impl Machine {
    /// Ends the VM from any state: gracefully, then hard, then by force if the user allows it.
    pub async fn terminate(&self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let grace = humantime::parse_duration(self.shutdown_grace.text())
            .unwrap_or_default()
            .min(op.cx.time_left() / 2);
        let can_shut_down = vm.lcm_state() != LcmState::Unknown && !self.hard_shutdown.is_true();
        let graceful = can_shut_down.then_some(VmAction::Terminate);
        let mut reason = String::new();
        // A failed clean-up is itself a state that a second hard attempt ends.
        for action in graceful.into_iter().chain([VmAction::TerminateHard; 2]) {
            let patience =
                (action == VmAction::Terminate || self.recover_delete.is_true()).then_some(grace);
            match attempt_ending(op, vm.id, action, patience).await? {
                Ending::Gone => return Ok(()),
                Ending::Stuck(why) => reason = why,
            }
            tracing::warn!("{action} did not end {vm}: {reason}");
        }
        let Some(vm) = op.find(vm.id).await? else {
            return Ok(());
        };
        check_disks_can_be_saved(&vm)?;
        if !self.recover_delete.is_true() {
            return Err(Failure::new(format!("Even a hard stop did not end it: {reason}"))
                .advise("Mend the host and try again. To remove it from OpenNebula regardless, apply `recover_delete = true` first."));
        }
        if has_unsaved_disks(&vm) {
            let advice = format!(
                "Mend the host and try again. To give their data up, run `onevm recover --delete {}`.",
                vm.id
            );
            let reason = format!(
                "Even a hard stop did not end it, and removing it by force would not save its {}: {reason}",
                persistent_disks(&vm)
            );
            return Err(Failure::new(reason).advise(advice));
        }
        let is_gone =
            |client: Client| async move { Ok(client.find(vm.id).await?.is_none().then_some(())) };
        op.once(|| op.vm_recover(vm.id, Recovery::Delete), is_gone)
            .await?;
        wait_until_gone(op, vm.id).await
    }
}

async fn attempt_ending(
    op: &Operation<'_>,
    id: VmId,
    action: VmAction,
    patience: Option<Duration>,
) -> Result<Ending> {
    let started = Instant::now();
    // Saving its disks takes what it takes, and cannot be hurried.
    let is_overdue = |vm: &Vm| {
        !vm.state_name().starts_with("EPILOG")
            && patience.is_some_and(|patience| started.elapsed() > patience)
    };
    let takes_action = |vm: &Vm| {
        vm.is_stable()
            || vm.state() != VmState::Active
            || (vm.lcm_state() == LcmState::Shutdown && action == VmAction::TerminateHard)
    };
    let before = loop {
        let judge = |seen: Option<&Vm>| match seen {
            Some(vm) if !takes_action(vm) && !is_overdue(vm) => Progress::Pending(describe(vm)),
            _ => Progress::Done(seen.cloned()),
        };
        let vm = match op.wait(id, "to be ready to end", judge).await? {
            None => return Ok(Ending::Gone),
            Some(vm) if !takes_action(&vm) => return Ok(Ending::Stuck(describe(&vm))),
            Some(vm) => vm,
        };
        check_disks_can_be_saved(&vm)?;
        let state = &vm.state_name();
        let has_arrived = |client: Client| async move {
            Ok(client
                .find(id)
                .await?
                .is_none_or(|vm| vm.state_name() != *state)
                .then_some(()))
        };
        match op.once(|| op.vm_action(id, action), has_arrived).await {
            Ok(()) => break vm,
            Err(error) if !error.is_wrong_state() => return Err(error.into()),
            Err(error) if has_arrived(Client::clone(op)).await?.is_none() => {
                return Ok(Ending::Stuck(error.to_string()));
            }
            Err(_) => {}
        }
    };
    let (sent, mut has_moved) = (Instant::now(), false);
    let judge = |seen: Option<&Vm>| {
        let Some(vm) = seen else {
            return Progress::Done(Ending::Gone);
        };
        let new_error = vm.error().filter(|error| Some(*error) != before.error());
        has_moved |= vm.state_name() != before.state_name();
        let has_failed =
            vm.is_stable() && (has_moved || new_error.is_some() || sent.elapsed() > ACTION_SIGN);
        if has_failed || is_overdue(vm) {
            Progress::Done(Ending::Stuck(
                new_error.map_or_else(|| describe(vm), str::to_owned),
            ))
        } else {
            Progress::Pending(describe(vm))
        }
    };
    Ok(op.wait(id, "to end", judge).await?)
}
