//! Ending a VM, without losing what its persistent disks hold.

use std::time::{Duration, Instant};

use opennebula_client::{Client, LcmState, Progress, Recovery, VmAction, VmId, VmState};

use super::device;
use super::power::Shutdown;
use super::state::{Vm, describe, has_unsaved_disks, is_saved_at_the_end};
use super::transition::QUEUED_SIGN;
use crate::text::listed;
use crate::{Error, ErrorKind, Result, conditions};

/// How a VM is ended.
#[derive(Clone, Copy, Debug)]
pub struct Termination {
    /// Whether the guest is asked first.
    pub shutdown: Shutdown,
    /// How long it gets from when the server takes that request, before it is stopped hard. Its host
    /// has a limit of its own, which may come first.
    pub grace: Duration,
    /// If even a hard stop fails, removes the VM from OpenNebula regardless. That needs an
    /// administrator, and can leave the VM on its host. It is never done to unsaved persistent disks.
    pub may_force: bool,
}

impl Default for Termination {
    fn default() -> Self {
        Self {
            shutdown: Shutdown::Graceful,
            grace: Duration::from_secs(5 * 60),
            may_force: false,
        }
    }
}

/// Ends the VM from any state: gracefully, then hard, then by force if that is allowed.
pub async fn terminate(client: &Client, vm: &Vm, how: Termination) -> Result<()> {
    let mut must_ask = vm.lcm_state() != LcmState::Unknown && how.shutdown == Shutdown::Graceful;
    let mut reason = String::new();
    // A failed clean-up is itself a state that a second hard attempt ends.
    for _ in 0..2 + usize::from(must_ask) {
        let action = if must_ask {
            VmAction::Terminate
        } else {
            VmAction::TerminateHard
        };
        match attempt_ending(client, vm.id, action, how).await? {
            Ending::Gone => return Ok(()),
            Ending::Busy(why) => reason = why,
            Ending::Stuck(why) => (reason, must_ask) = (why, false),
        }
        tracing::warn!("{action} did not end {vm}: {reason}");
    }
    let Some(vm) = client.find(vm.id).await? else {
        return Ok(());
    };
    check_disks_can_be_saved(&vm)?;
    if !how.may_force {
        let reason = format!("Even a hard stop did not end it: {reason}");
        return Err(Error::new(ErrorKind::NotEnded, reason));
    }
    if has_unsaved_disks(&vm) {
        let disks = persistent_disks(&vm);
        let reason = format!(
            "Even a hard stop did not end it, and removing it by force would not save its {disks}: {reason}"
        );
        return Err(Error::new(
            ErrorKind::NotEndedWithUnsavedDisks(vm.id),
            reason,
        ));
    }
    let is_gone = |client: Client| async move {
        match client.find(vm.id).await? {
            Some(_) => Ok(None),
            None => Ok(Some(())),
        }
    };
    client
        .once(|| client.vm_recover(vm.id, Recovery::Delete), is_gone)
        .await?;
    wait_until_gone(client, vm.id).await
}

/// The server takes any terminate in a failure state for a delete, which saves nothing.
pub fn check_disks_can_be_saved(vm: &Vm) -> Result<()> {
    if !vm.is_failure() || !has_unsaved_disks(vm) {
        return Ok(());
    }
    let (disks, state) = (persistent_disks(vm), describe(vm));
    let reason = format!("The {disks} of {vm} has not been saved to its image, and {state}");
    Err(Error::new(ErrorKind::UnsavedDisks(vm.id), reason))
}

/// Waits until something else can be asked to end the VM. OneFlow and routers delete one that is busy or has failed.
pub async fn wait_until_safe_to_end(client: &Client, id: VmId) -> Result<()> {
    let judge = |seen: Option<&Vm>| match seen {
        Some(vm) if has_unsaved_disks(vm) && vm.state() == VmState::Active && !vm.is_stable() => {
            Progress::Pending(describe(vm))
        }
        _ => Progress::Done(seen.map_or(Ok(()), check_disks_can_be_saved)),
    };
    client
        .wait(id, "to finish with its persistent disks", judge)
        .await?
}

/// Waits for a VM that something else is ending.
pub async fn wait_until_gone(client: &Client, id: VmId) -> Result<()> {
    Ok(client.wait(id, "to end", conditions::vm_gone).await?)
}

/// Waits for those of an object's `vms` that are on their way out. If any other is among them, or it
/// has `other_users`, fails at once and names them.
pub async fn wait_until_unused(
    client: &Client,
    vms: &[VmId],
    other_users: Vec<String>,
) -> Result<()> {
    let is_ending = |vm: &Vm| {
        matches!(
            vm.lcm_state(),
            LcmState::Shutdown | LcmState::Epilog | LcmState::CleanupDelete
        )
    };
    let (mut ending, mut staying) = (Vec::new(), other_users);
    for id in vms {
        match client.find(*id).await {
            Ok(Some(vm)) if is_ending(&vm) => ending.push(*id),
            Ok(Some(vm)) => staying.push(vm.to_string()),
            Ok(None) => {}
            Err(error) if error.is_unauthorized() => staying.push(format!("virtual machine {id}")),
            Err(error) => return Err(error.into()),
        }
    }
    if !staying.is_empty() {
        return Err(Error::in_use(&staying));
    }
    for id in ending {
        wait_until_gone(client, id).await?;
    }
    Ok(())
}

fn persistent_disks(vm: &Vm) -> String {
    let disks = vm.disks().filter(is_saved_at_the_end);
    format!("persistent {}", listed(disks.map(device::describe)))
}

/// How an attempt to end a VM turned out.
enum Ending {
    Gone,
    /// It has been in the middle of something else for too long, and was not asked.
    Busy(String),
    /// It is still there, for this reason, in a state that takes another attempt.
    Stuck(String),
}

async fn attempt_ending(
    client: &Client,
    id: VmId,
    action: VmAction,
    how: Termination,
) -> Result<Ending> {
    // Saving its disks takes what it takes, and cannot be hurried.
    let is_overdue = |vm: &Vm, since: Instant| {
        let has_limit = action == VmAction::Terminate || how.may_force;
        has_limit && !vm.state_name().starts_with("EPILOG") && since.elapsed() > how.grace
    };
    let is_shutting_down = |vm: &Vm| vm.lcm_state() == LcmState::Shutdown;
    let takes_action = |vm: &Vm| {
        vm.is_stable()
            || vm.state() != VmState::Active
            || (is_shutting_down(vm) && action == VmAction::TerminateHard)
    };
    // A backup or a migration is waited out, and costs the guest none of its grace.
    let started = Instant::now();
    let is_given_up = |vm: &Vm| (how.may_force || is_shutting_down(vm)) && is_overdue(vm, started);
    let before = loop {
        let judge = |seen: Option<&Vm>| match seen {
            Some(vm) if !takes_action(vm) && !is_given_up(vm) => Progress::Pending(describe(vm)),
            _ => Progress::Done(seen.cloned()),
        };
        let vm = match client.wait(id, "to be ready to end", judge).await? {
            None => return Ok(Ending::Gone),
            Some(vm) if takes_action(&vm) => vm,
            Some(vm) if is_shutting_down(&vm) => return Ok(Ending::Stuck(describe(&vm))),
            Some(vm) => return Ok(Ending::Busy(describe(&vm))),
        };
        check_disks_can_be_saved(&vm)?;
        let state = &vm.state_name();
        let has_arrived = |client: Client| async move {
            match client.find(id).await? {
                Some(vm) if vm.state_name() == *state => Ok(None),
                _ => Ok(Some(())),
            }
        };
        match client
            .once(|| client.vm_action(id, action), has_arrived)
            .await
        {
            Ok(()) => break vm,
            Err(error) if !error.is_wrong_state() => return Err(error.into()),
            Err(error) if has_arrived(client.clone()).await?.is_none() => {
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
            vm.is_stable() && (has_moved || new_error.is_some() || sent.elapsed() > QUEUED_SIGN);
        if has_failed || is_overdue(vm, sent) {
            Progress::Done(Ending::Stuck(
                new_error.map_or_else(|| describe(vm), str::to_owned),
            ))
        } else {
            Progress::Pending(describe(vm))
        }
    };
    Ok(client.wait(id, "to end", judge).await?)
}
