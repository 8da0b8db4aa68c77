//! A VM's states: waiting for them, and changes that pass through them.

use std::time::{Duration, Instant};

use opennebula_client::{Client, LcmState, Object, Progress, VmAction, VmId, VmState, kind};

use crate::framework::{Failure, Operation, Result};

pub type Vm = Object<kind::Vm>;

/// How long a VM may show no sign of an accepted call before that counts as a failure.
/// A hot-plug shows at once, but an action waits in the server's queue.
pub const HOTPLUG_SIGN: Duration = Duration::from_secs(2);
pub const ACTION_SIGN: Duration = Duration::from_secs(30);

/// The states in which a VM stays until someone acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Hold,
    Running,
    Poweroff,
    Suspended,
    Undeployed,
    Stopped,
    /// It needs recovering, or its host does not answer.
    Failed,
}

impl Power {
    /// Those that `desired_state` can ask for.
    pub const NAMES: &[&str] = &["running", "poweroff", "suspended", "undeployed", "stopped"];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hold => "on hold",
            Self::Running => "running",
            Self::Poweroff => "poweroff",
            Self::Suspended => "suspended",
            Self::Undeployed => "undeployed",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let all = [
            Self::Running,
            Self::Poweroff,
            Self::Suspended,
            Self::Undeployed,
            Self::Stopped,
        ];
        all.into_iter().find(|power| power.name() == name)
    }

    /// The state that the VM is in, or is on its way to.
    pub fn of(vm: &Vm) -> Self {
        if vm.is_failure() || (vm.state() == VmState::Active && vm.lcm_state() == LcmState::Unknown)
        {
            return Self::Failed;
        }
        let name = vm.state_name();
        if vm.state() == VmState::Active && name.ends_with("_POWEROFF") && !name.starts_with("BOOT")
        {
            return Self::Poweroff;
        }
        Self::from_state(vm.state())
    }

    pub fn from_state(state: VmState) -> Self {
        match state {
            VmState::Hold => Self::Hold,
            VmState::Poweroff => Self::Poweroff,
            VmState::Suspended => Self::Suspended,
            VmState::Undeployed => Self::Undeployed,
            VmState::Stopped => Self::Stopped,
            _ => Self::Running,
        }
    }
}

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
    op: &Operation<'_>,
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
    Ok(op.wait(id, goal, judge).await?)
}

/// Waits until the VM is not in the middle of anything. No read before that can be trusted.
pub async fn at_rest(op: &Operation<'_>, id: VmId) -> Result<Vm> {
    let judge = |vm: &Vm| {
        if vm.is_stable() {
            Progress::Done(())
        } else {
            Progress::Pending(describe(vm))
        }
    };
    wait(op, id, "to finish what it is doing", judge).await
}

/// Waits for a new or released VM to run.
pub async fn booted(op: &Operation<'_>, id: VmId) -> Result<Vm> {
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
    let outcome = wait(op, id, "to run", judge).await;
    outcome.map_err(|failure| match is_unplaced && !op.cx.cancellation.is_cancelled() {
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
    pub async fn run<W>(&self, op: &Operation<'_>, id: VmId, write: impl Fn() -> W) -> Result<Vm>
    where
        W: Future<Output = opennebula_client::Result<()>>,
    {
        let has_arrived = |client: Client| async move {
            let vm = client.info(id).await?;
            Ok(((self.is_done)(&vm) || !vm.is_stable()).then_some(()))
        };
        let before = loop {
            let before = at_rest(op, id).await?;
            if (self.is_done)(&before) {
                return Ok(before);
            }
            match op.once(&write, has_arrived).await {
                // Someone else got in first.
                Err(error) if error.is_wrong_state() && !op.info(id).await?.is_stable() => {}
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
        wait(op, id, self.goal, judge).await
    }
}

/// Makes a change that shows at once, such as a hot-plug, and leaves in `vm` what came of it.
pub async fn hot_plug<W>(
    op: &Operation<'_>,
    vm: &mut Vm,
    goal: &str,
    is_done: &(dyn Fn(&Vm) -> bool + Sync),
    write: impl Fn() -> W,
) -> Result<()>
where
    W: Future<Output = opennebula_client::Result<()>>,
{
    let step = Step {
        goal,
        is_done,
        first_sign: HOTPLUG_SIGN,
    };
    *vm = step.run(op, vm.id, write).await?;
    Ok(())
}

pub async fn act(
    op: &Operation<'_>,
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
    .run(op, id, || op.vm_action(id, action))
    .await
}

pub async fn power_off(op: &Operation<'_>, id: VmId, is_hard: bool) -> Result<Vm> {
    let action = if is_hard {
        VmAction::PoweroffHard
    } else {
        VmAction::Poweroff
    };
    let off = act(op, id, action, "to power off", &|vm| {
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

pub async fn resume(op: &Operation<'_>, id: VmId) -> Result<Vm> {
    act(op, id, VmAction::Resume, "to run again", &Vm::is_running).await
}

pub async fn release(op: &Operation<'_>, id: VmId) -> Result<Vm> {
    let is_released = |client: Client| async move {
        Ok((client.info(id).await?.state() != VmState::Hold).then_some(()))
    };
    op.once(|| op.vm_action(id, VmAction::Release), is_released)
        .await?;
    booted(op, id).await
}

/// Brings the VM to `goal`, through RUNNING where the server has no direct way.
pub async fn set_power_state(
    op: &Operation<'_>,
    vm: &mut Vm,
    goal: Power,
    is_hard: bool,
) -> Result<()> {
    let id = vm.id;
    *vm = at_rest(op, id).await?;
    match (Power::of(vm), goal) {
        (current, _) if current == goal => return Ok(()),
        (Power::Running, _)
        | (Power::Poweroff, Power::Undeployed)
        | (Power::Suspended, Power::Stopped) => {}
        (Power::Hold, _) => *vm = release(op, id).await?,
        (Power::Failed, _) => {
            let reason = format!(
                "It cannot be brought to {} while {}.",
                goal.name(),
                describe(vm)
            );
            return Err(Failure::new(reason)
                .advise("Recover it in OpenNebula first.")
                .at("desired_state"));
        }
        _ => *vm = resume(op, id).await?,
    }
    let action = match goal {
        Power::Poweroff => return power_off(op, id, is_hard).await.map(|off| *vm = off),
        Power::Undeployed if is_hard => VmAction::UndeployHard,
        Power::Undeployed => VmAction::Undeploy,
        Power::Suspended => VmAction::Suspend,
        Power::Stopped => VmAction::Stop,
        Power::Running | Power::Hold | Power::Failed => return Ok(()),
    };
    let text = format!("to be {}", goal.name());
    *vm = act(op, id, action, &text, &|vm| Power::of(vm) == goal).await?;
    Ok(())
}
