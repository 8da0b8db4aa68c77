//! Taking a VM from one power state to another.

use opennebula_client::{Client, Progress, VmAction, VmId, VmState};

use super::state::{Power, Vm, describe};
use super::transition::{act, wait_until_at_rest};
use crate::text::is_yes;
use crate::{Error, ErrorKind, Result, conditions, wait};

/// How a running guest is stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shutdown {
    /// It is asked to shut down. If it has not by the host's own limit, the host cuts its power and reports success.
    #[default]
    Graceful,
    /// Its power is cut.
    Hard,
}

/// Waits for a new VM to run. If the server's `VM_SUBMIT_ON_HOLD` or its template held it, releases it first.
pub async fn boot(client: &Client, id: VmId) -> Result<Vm> {
    let was_held_at_birth = |vm: &Vm| {
        let flag = vm.template.get("SUBMIT_ON_HOLD");
        vm.state() == VmState::Hold
            && flag
                .or(vm.user_template().get("SUBMIT_ON_HOLD"))
                .is_some_and(is_yes)
    };
    match wait_until_booted_or(client, id, was_held_at_birth).await? {
        vm if vm.state() == VmState::Hold => release(client, id).await,
        vm => Ok(vm),
    }
}

/// Waits for a new or released VM to run. One whose guest has powered itself off since then counts too.
pub async fn wait_until_booted(client: &Client, id: VmId) -> Result<Vm> {
    wait_until_booted_or(client, id, |_| false).await
}

async fn wait_until_booted_or(client: &Client, id: VmId, is_enough: fn(&Vm) -> bool) -> Result<Vm> {
    let mut is_unplaced = false;
    let condition = |seen: Option<&Vm>| {
        is_unplaced = seen.is_some_and(|vm| vm.state() == VmState::Pending);
        match seen {
            Some(vm) if is_enough(vm) => Progress::Done(()),
            _ => conditions::vm_booted(seen),
        }
    };
    match wait::until(client, id, "to run", condition).await {
        Err(error) if is_unplaced && *error.kind() == ErrorKind::TimedOut => {
            Err(error.with_kind(ErrorKind::Unplaced))
        }
        outcome => outcome,
    }
}

/// Powers off a running VM, and waits for that.
pub async fn power_off(client: &Client, id: VmId, shutdown: Shutdown) -> Result<Vm> {
    let action = match shutdown {
        Shutdown::Graceful => VmAction::Poweroff,
        Shutdown::Hard => VmAction::PoweroffHard,
    };
    let is_off = |vm: &Vm| vm.state() == VmState::Poweroff;
    match act(client, id, action, "to power off", &is_off).await {
        Err(error)
            if shutdown == Shutdown::Graceful
                && matches!(error.kind(), ErrorKind::Failed | ErrorKind::TimedOut) =>
        {
            Err(error.with_kind(ErrorKind::ShutdownIgnored))
        }
        outcome => outcome,
    }
}

/// Starts a VM that is off, suspended, undeployed or stopped, and waits for it to run.
pub async fn resume(client: &Client, id: VmId) -> Result<Vm> {
    act(
        client,
        id,
        VmAction::Resume,
        "to run again",
        &Vm::is_running,
    )
    .await
}

/// Lets the scheduler place a VM that is on hold, and waits for it to run.
pub async fn release(client: &Client, id: VmId) -> Result<Vm> {
    let is_released = |client: Client| async move {
        match client.info(id).await?.state() {
            VmState::Hold => Ok(None),
            _ => Ok(Some(())),
        }
    };
    client
        .once(|| client.vm_action(id, VmAction::Release), is_released)
        .await?;
    wait_until_booted(client, id).await
}

/// Brings the VM to `goal`, through RUNNING where the server has no direct way.
///
/// `vm` is left as it was last seen at rest, also after a failure.
pub async fn set_power_state(
    client: &Client,
    vm: &mut Vm,
    goal: Power,
    shutdown: Shutdown,
) -> Result<()> {
    let id = vm.id;
    *vm = wait_until_at_rest(client, id).await?;
    match (Power::of(vm), goal) {
        (current, _) if current == goal => return Ok(()),
        (_, Power::Hold | Power::Failed) => {
            let reason = format!("A VM cannot be asked to be {}.", goal.name());
            return Err(Error::new(ErrorKind::Invalid, reason));
        }
        (Power::Running, _)
        | (Power::Poweroff, Power::Undeployed)
        | (Power::Suspended, Power::Stopped) => {}
        (Power::Hold, _) => *vm = release(client, id).await?,
        (Power::Failed, _) => {
            let reason = format!(
                "It cannot be brought to {} while {}.",
                goal.name(),
                describe(vm)
            );
            return Err(Error::new(ErrorKind::NeedsRecovery, reason));
        }
        _ => *vm = resume(client, id).await?,
    }
    let action = match goal {
        Power::Poweroff => return power_off(client, id, shutdown).await.map(|off| *vm = off),
        Power::Undeployed if shutdown == Shutdown::Hard => VmAction::UndeployHard,
        Power::Undeployed => VmAction::Undeploy,
        Power::Suspended => VmAction::Suspend,
        Power::Stopped => VmAction::Stop,
        Power::Running | Power::Hold | Power::Failed => return Ok(()),
    };
    let text = format!("to be {}", goal.name());
    *vm = act(client, id, action, &text, &|vm| Power::of(vm) == goal).await?;
    Ok(())
}
