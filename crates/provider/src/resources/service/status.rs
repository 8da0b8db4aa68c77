//! Waiting for a service, and saying why it is not up.

use opennebula_client::{
    Client, Error, Object, Progress, RoleState, ServiceId, ServiceState, ServiceStatus, kind,
};

use crate::framework::{Operation, Result};

/// Waits until OneFlow has nothing more to do for a live service.
pub async fn wait_until_up(
    op: &Operation<'_>,
    id: ServiceId,
    goal: &str,
) -> Result<Object<kind::Service>> {
    let mut last = None;
    let judge = |seen: Option<&Object<kind::Service>>| {
        let (service, status) = match seen.map(|service| (service, service.status())) {
            None => return Progress::Failed("it was deleted".into()),
            Some((_, Err(error))) => return Progress::Failed(error.to_string()),
            Some((service, Ok(status))) => (service, &*last.insert(status)),
        };
        let has_role = |state| status.roles.iter().any(|role| role.state == state);
        match status.state {
            ServiceState::Running
            | ServiceState::Warning
            | ServiceState::Cooldown
            | ServiceState::Hold => Progress::Done(service.clone()),
            // With only some roles on hold, it stays in this state until they are released.
            ServiceState::Deploying
                if has_role(RoleState::Hold) && !has_role(RoleState::Deploying) =>
            {
                Progress::Done(service.clone())
            }
            ServiceState::Pending
            | ServiceState::DeployingNets
            | ServiceState::Deploying
            | ServiceState::Scaling
            | ServiceState::Other(_) => Progress::Pending(describe(status)),
            _ => Progress::Failed(describe(status)),
        }
    };
    let outcome = op.wait(id, goal, judge).await;
    match (outcome, last) {
        (Err(error @ (Error::Failed { .. } | Error::TimedOut { .. })), Some(status)) => {
            let vm_errors = vm_errors(&op.cleanup_client(), &status).await;
            Err(match error {
                Error::Failed { goal, reason } => Error::Failed {
                    goal,
                    reason: reason + &vm_errors,
                },
                Error::TimedOut { goal, last } => Error::TimedOut {
                    goal,
                    last: last + &vm_errors,
                },
                other => other,
            }
            .into())
        }
        (outcome, _) => Ok(outcome?),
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
