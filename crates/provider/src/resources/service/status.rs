//! Waiting for a service, and saying why it is not up.

use opennebula_client::{
    Client, Object, Progress, RoleState, ServiceId, ServiceRole, ServiceState, ServiceStatus,
    VmAction, VmState, kind,
};
use opennebula_runtime::text::is_yes;
use opennebula_runtime::{ErrorKind, wait};

use crate::framework::{Failure, Operation, Result};

/// Waits until OneFlow has nothing more to do for a live service.
pub async fn wait_until_up(
    op: &Operation<'_>,
    id: ServiceId,
    goal: &str,
) -> Result<Object<kind::Service>> {
    release_held_vms(op, id).await?;
    let mut last = None;
    let judge = |seen: Option<&Object<kind::Service>>| match seen.map(Object::status) {
        None => Progress::Failed("it was deleted".into()),
        Some(Err(error)) => Progress::Failed(error.to_string()),
        Some(Ok(status)) => progress(last.insert(status)),
    };
    match (wait::until(op, id, goal, judge).await, last) {
        (Err(error), Some(status))
            if matches!(error.kind(), ErrorKind::Failed | ErrorKind::TimedOut) =>
        {
            let vm_errors = vm_errors(&op.cleanup_client(), &status).await;
            Err(Failure::from(error).followed_by(&vm_errors))
        }
        (outcome, _) => Ok(outcome?),
    }
}

/// Under `VM_SUBMIT_ON_HOLD`, OneFlow would wait for ever for the VMs that it makes.
async fn release_held_vms(op: &Operation<'_>, id: ServiceId) -> Result<()> {
    if !op
        .configuration()
        .await?
        .get("VM_SUBMIT_ON_HOLD")
        .is_some_and(is_yes)
    {
        return Ok(());
    }
    let release = || async {
        let status = op.info(id).await?.status()?;
        let is_awaited =
            |role: &&ServiceRole| matches!(role.state, RoleState::Deploying | RoleState::Scaling);
        for &vm in status
            .roles
            .iter()
            .filter(is_awaited)
            .flat_map(|role| &role.nodes)
        {
            if op
                .find(vm)
                .await?
                .is_some_and(|vm| vm.state() == VmState::Hold)
            {
                op.vm_action(vm, VmAction::Release).await?;
            }
        }
        Ok(match progress(&status) {
            Progress::Pending(state) => Progress::Pending(state),
            _ => Progress::Done(()),
        })
    };
    Ok(op
        .wait_for(&format!("service {id} to deploy its VMs"), release)
        .await?)
}

fn progress(status: &ServiceStatus) -> Progress<()> {
    let has_role = |state| status.roles.iter().any(|role| role.state == state);
    match status.state {
        ServiceState::Running
        | ServiceState::Warning
        | ServiceState::Cooldown
        | ServiceState::Hold => Progress::Done(()),
        // With only some roles on hold, it stays in this state until they are released.
        ServiceState::Deploying if has_role(RoleState::Hold) && !has_role(RoleState::Deploying) => {
            Progress::Done(())
        }
        ServiceState::Pending
        | ServiceState::DeployingNets
        | ServiceState::Deploying
        | ServiceState::Scaling
        | ServiceState::Other(_) => Progress::Pending(describe(status)),
        _ => Progress::Failed(describe(status)),
    }
}

pub fn describe(status: &ServiceStatus) -> String {
    match &status.error {
        Some(error) => format!("it is in state {}, and its log says: {error}", status.state),
        None => format!("it is in state {}", status.state),
    }
}

/// What the first VM of each role that does not run has to say, since OneFlow does not pass it on.
pub async fn vm_errors(client: &Client, status: &ServiceStatus) -> String {
    let mut said = String::new();
    for role in &status.roles {
        for id in &role.nodes {
            if let Some(vm) = client
                .find(*id)
                .await
                .ok()
                .flatten()
                .filter(|vm| !vm.is_running())
            {
                let reason = vm.error().or(vm.user_template().get("SCHED_MESSAGE"));
                let reason = reason
                    .map(|reason| format!(": {reason}"))
                    .unwrap_or_default();
                said += &format!("; {vm} is {}{reason}", vm.state_name());
                break;
            }
        }
    }
    said
}
