//! A VM's states: waiting for them, and changes that pass through them.

use std::time::{Duration, Instant};

use opennebula_client::{
    Client, LcmState, Object as Remote, Progress, Recovery, VmAction, VmId, VmState, kind,
};

use super::model::Machine;
use crate::cloud::Job;
use crate::failure::{Failure, Result};

pub type Vm = Remote<kind::Vm>;

/// How long a VM may show no sign of an accepted call before that counts as a failure.
/// A hot-plug shows at once, but an action waits in the server's queue.
pub const HOTPLUG_SIGN: Duration = Duration::from_secs(2);
const ACTION_SIGN: Duration = Duration::from_secs(30);

/// Its state, with the server's reason for it.
pub fn describe(vm: &Vm) -> String {
    let reason = match vm.state() {
        VmState::Pending => vm.scheduler_message(),
        _ if vm.is_failure() => vm.error(),
        _ => None,
    };
    match reason {
        Some(reason) => format!("it is {}: {reason}", vm.state_name()),
        None => format!("it is {}", vm.state_name()),
    }
}

/// Waits until `judge` is satisfied; it sees only a VM that exists.
pub async fn wait(
    job: &Job<'_>,
    id: VmId,
    goal: &str,
    mut judge: impl FnMut(&Vm) -> Progress<()>,
) -> Result<Vm> {
    let judge = |seen: Option<&Vm>| match seen.map(|vm| (vm, judge(vm))) {
        None => Progress::Failed("it was terminated".into()),
        Some((vm, Progress::Done(()))) => Progress::Done(vm.clone()),
        Some((_, Progress::Pending(seen))) => Progress::Pending(seen),
        Some((_, Progress::Failed(reason))) => Progress::Failed(reason),
    };
    Ok(job.wait(id, goal, judge).await?)
}

/// Waits until the VM is not in the middle of anything. No read before that can be trusted.
pub async fn at_rest(job: &Job<'_>, id: VmId) -> Result<Vm> {
    let judge = |vm: &Vm| {
        if vm.is_stable() {
            Progress::Done(())
        } else {
            Progress::Pending(describe(vm))
        }
    };
    wait(job, id, "to finish what it is doing", judge).await
}

/// Waits for a new or released VM to run.
pub async fn booted(job: &Job<'_>, id: VmId) -> Result<Vm> {
    let mut is_unplaced = false;
    let judge = |vm: &Vm| {
        is_unplaced = matches!(vm.state(), VmState::Pending);
        match vm.state() {
            // A guest may have run and shut itself down between two looks.
            VmState::Poweroff => Progress::Done(()),
            _ if vm.is_running() => Progress::Done(()),
            _ if vm.is_failure() => Progress::Failed(describe(vm)),
            _ => Progress::Pending(describe(vm)),
        }
    };
    let outcome = wait(job, id, "to run", judge).await;
    outcome.map_err(|failure| match is_unplaced && !job.cx.cancellation.is_cancelled() {
        true => failure.advise("The scheduler has not placed it. Check `sched_requirements`, the hosts' free capacity, and that its networks and datastores share a cluster. To leave it waiting, set `pending = true`."),
        false => failure,
    })
}

/// One call on a VM at rest, which the server carries out later and undoes if its driver fails.
pub struct Step<'a> {
    /// Completes "waiting for virtual machine 7 …".
    pub goal: &'a str,
    pub is_done: &'a (dyn Fn(&Vm) -> bool + Sync),
    pub first_sign: Duration,
}

impl Step<'_> {
    /// Makes the call exactly once, unless its effect is there already, and waits for the effect.
    pub async fn run<W>(&self, job: &Job<'_>, id: VmId, write: impl Fn() -> W) -> Result<Vm>
    where
        W: Future<Output = opennebula_client::Result<()>>,
    {
        let has_arrived = |client: Client| async move {
            let vm = client.info(id).await?;
            Ok(((self.is_done)(&vm) || !vm.is_stable()).then_some(()))
        };
        let before = loop {
            let before = at_rest(job, id).await?;
            if (self.is_done)(&before) {
                return Ok(before);
            }
            match job.once(&write, has_arrived).await {
                // Someone else got in first.
                Err(error) if error.is_wrong_state() && !job.info(id).await?.is_stable() => {}
                Err(error) if error.is_wrong_state() => {
                    return Err(Failure::from(error).advise(format!(
                        "The server does not allow this while {}. Resume or recover it first.",
                        describe(&before)
                    )));
                }
                outcome => break outcome.map(|()| before)?,
            }
        };
        let (sent, mut has_moved) = (Instant::now(), false);
        let judge = |vm: &Vm| {
            let new_error = vm.error().filter(|error| Some(*error) != before.error());
            has_moved |= !vm.is_stable();
            if vm.is_stable() && (self.is_done)(vm) {
                Progress::Done(())
            } else if vm.is_stable()
                && (has_moved || new_error.is_some() || sent.elapsed() > self.first_sign)
            {
                let reason = new_error.unwrap_or("its driver gave no reason");
                Progress::Failed(format!(
                    "the change was undone and it is {}: {reason}",
                    vm.state_name()
                ))
            } else {
                Progress::Pending(describe(vm))
            }
        };
        wait(job, id, self.goal, judge).await
    }
}

pub async fn act(
    job: &Job<'_>,
    id: VmId,
    action: VmAction,
    goal: &str,
    is_done: &(dyn Fn(&Vm) -> bool + Sync),
) -> Result<Vm> {
    Step {
        goal,
        is_done,
        first_sign: ACTION_SIGN,
    }
    .run(job, id, || job.vm_action(id, action))
    .await
}

pub async fn power_off(job: &Job<'_>, id: VmId, is_hard: bool) -> Result<Vm> {
    let action = if is_hard {
        VmAction::PoweroffHard
    } else {
        VmAction::Poweroff
    };
    let off = act(job, id, action, "to power off", &|vm| {
        vm.state() == VmState::Poweroff
    })
    .await;
    off.map_err(|failure| {
        if is_hard {
            failure
        } else {
            failure.advise(
                "If the guest ignores the request to shut down, set `hard_shutdown = true`.",
            )
        }
    })
}

pub async fn resume(job: &Job<'_>, id: VmId) -> Result<Vm> {
    act(job, id, VmAction::Resume, "to run again", &Vm::is_running).await
}

pub async fn release(job: &Job<'_>, id: VmId) -> Result<Vm> {
    let is_released = |client: Client| async move {
        Ok((client.info(id).await?.state() != VmState::Hold).then_some(()))
    };
    job.once(|| job.vm_action(id, VmAction::Release), is_released)
        .await?;
    booted(job, id).await
}

pub async fn wait_until_gone(job: &Job<'_>, id: VmId) -> Result<()> {
    let judge =
        |seen: Option<&Vm>| seen.map_or(Progress::Done(()), |vm| Progress::Pending(describe(vm)));
    Ok(job.wait(id, "to end", judge).await?)
}

/// How an attempt to end a VM turned out.
enum Ending {
    Gone,
    /// It is still there, for this reason, in a state that takes another attempt.
    Stuck(String),
}

impl Machine {
    /// Ends the VM from any state: gracefully, then hard, then by force if the user allows it.
    pub async fn terminate(&self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        let grace = humantime::parse_duration(self.shutdown_grace.text())
            .unwrap_or_default()
            .min(job.cx.time_left() / 2);
        let can_shut_down = vm.lcm_state() != LcmState::Unknown && !self.hard_shutdown.is_true();
        let graceful = can_shut_down.then_some(VmAction::Terminate);
        let mut reason = String::new();
        // A failed clean-up is itself a state that a second hard attempt ends.
        for action in graceful.into_iter().chain([VmAction::TerminateHard; 2]) {
            let patience =
                (action == VmAction::Terminate || self.recover_delete.is_true()).then_some(grace);
            match attempt_ending(job, vm.id, action, patience).await? {
                Ending::Gone => return Ok(()),
                Ending::Stuck(why) => reason = why,
            }
            tracing::warn!("{action} did not end {vm}: {reason}");
        }
        if !self.recover_delete.is_true() {
            return Err(Failure::new(format!("Even a hard stop did not end it: {reason}"))
                .advise("Mend the host and try again. To remove it from OpenNebula regardless, apply `recover_delete = true` first."));
        }
        let is_gone =
            |client: Client| async move { Ok(client.find(vm.id).await?.is_none().then_some(())) };
        job.once(|| job.vm_recover(vm.id, Recovery::Delete), is_gone)
            .await?;
        wait_until_gone(job, vm.id).await
    }
}

async fn attempt_ending(
    job: &Job<'_>,
    id: VmId,
    action: VmAction,
    patience: Option<Duration>,
) -> Result<Ending> {
    let started = Instant::now();
    let is_overdue = || patience.is_some_and(|patience| started.elapsed() > patience);
    let takes_action = |vm: &Vm| {
        vm.is_stable()
            || vm.state() != VmState::Active
            || (vm.lcm_state() == LcmState::Shutdown && action == VmAction::TerminateHard)
    };
    let before = loop {
        let judge = |seen: Option<&Vm>| match seen {
            Some(vm) if !takes_action(vm) && !is_overdue() => Progress::Pending(describe(vm)),
            _ => Progress::Done(seen.cloned()),
        };
        let vm = match job.wait(id, "to be ready to end", judge).await? {
            None => return Ok(Ending::Gone),
            Some(vm) if !takes_action(&vm) => return Ok(Ending::Stuck(describe(&vm))),
            Some(vm) => vm,
        };
        let state = &vm.state_name();
        let has_arrived = |client: Client| async move {
            Ok(client
                .find(id)
                .await?
                .is_none_or(|vm| vm.state_name() != *state)
                .then_some(()))
        };
        match job.once(|| job.vm_action(id, action), has_arrived).await {
            Ok(()) => break vm,
            Err(error) if !error.is_wrong_state() => return Err(error.into()),
            Err(error) if has_arrived(Client::clone(job)).await?.is_none() => {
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
        // Saving its disks takes what it takes, and cannot be hurried.
        if has_failed || (is_overdue() && vm.lcm_state() != LcmState::Epilog) {
            Progress::Done(Ending::Stuck(
                new_error.map_or_else(|| describe(vm), str::to_owned),
            ))
        } else {
            Progress::Pending(describe(vm))
        }
    };
    Ok(job.wait(id, "to end", judge).await?)
}
