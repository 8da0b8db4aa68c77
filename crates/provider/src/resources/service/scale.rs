//! Changing how many VMs each role has.

use opennebula_client::{Client, Object, ServiceId, ServiceState, kind};
use opennebula_runtime::vm::wait_until_safe_to_end;

use super::limits::{self, Limit};
use super::{Service, extra, status};
use crate::framework::{Failure, Operation, Result};
use crate::resources::service_template::json;

/// Scales, one at a time, the roles that are not as `planned` asks.
pub async fn apply(
    op: &Operation<'_>,
    service: &Object<kind::Service>,
    prior: &Service,
    planned: &Service,
) -> Result<()> {
    let status = service.status()?;
    let names: Vec<_> = status.roles.iter().map(|role| role.name.as_str()).collect();
    let asked = |key| {
        let of = |model: &Service| {
            extra::numbers(&extra::parse(model.extra_template.text())?, &names, key)
        };
        let after = of(planned).map_err(|reason| Failure::new(reason).at("extra_template"))?;
        let before = of(prior).unwrap_or_else(|_| vec![None; names.len()]);
        Result::Ok(status.roles.iter().zip(before.into_iter().zip(after)))
    };
    let mut limits = Vec::new();
    for key in limits::KEYS {
        for (role, (_, after)) in asked(key)?.filter(|(_, (before, after))| before != after) {
            let value = match after {
                None => in_template(op, planned, &role.name, key).await?,
                given => given,
            };
            limits.push(Limit {
                role: role.name.clone(),
                key,
                value,
            });
        }
    }
    let mut steps = Vec::new();
    for (role, (before, after)) in asked("cardinality")? {
        let limit = |key| {
            limits
                .iter()
                .find(|it| it.role == role.name && it.key == key)?
                .value
        };
        let wanted = match (before, after) {
            _ if role.is_elastic && before == after => {
                let least = role.cardinality.max(limit("min_vms").unwrap_or(0));
                Some(least.min(limit("max_vms").unwrap_or(u32::MAX)))
            }
            (Some(_), None) => in_template(op, planned, &role.name, "cardinality").await?,
            _ => after,
        };
        steps.extend(
            wanted
                .filter(|wanted| *wanted != role.cardinality)
                .map(|wanted| (&role.name, wanted)),
        );
    }
    let has_failed = status.state == ServiceState::FailedScaling;
    if has_failed || !steps.is_empty() || !limits.is_empty() {
        op.require_same_in_flow(service).await?;
    }
    if has_failed {
        recover(op, service.id, status.state).await?;
        status::wait_until_up(op, service.id, "to finish the scaling that failed").await?;
    }
    let at_limits = |failure: Failure| failure.during("change its limits").at("extra_template");
    if !steps.is_empty() {
        limits::widen(op, service.id, &limits)
            .await
            .map_err(at_limits)?;
    }
    for (role, wanted) in steps {
        let scaled = scale(op, service.id, role, wanted).await;
        scaled.map_err(|failure| failure.during(format!("scale role {role:?} to {wanted}")))?;
    }
    limits::set(op, service.id, &limits)
        .await
        .map_err(at_limits)
}

/// What a role goes back to when the configuration stops saying.
async fn in_template(
    op: &Operation<'_>,
    service: &Service,
    role: &str,
    key: &str,
) -> Result<Option<u32>> {
    let Some(id) = service.template_id.value() else {
        return Ok(None);
    };
    let body = op.find(id).await?.map(|template| template.flow_body());
    let body = body.transpose()?.unwrap_or_default();
    let role = json::roles(&body)
        .iter()
        .find(|other| other["name"] == role);
    Ok(role.and_then(|role| json::number(&role[key])))
}

/// Waits until OneFlow takes an update of the service, and ends a cooldown for that.
pub async fn wait_until_changeable(
    op: &Operation<'_>,
    id: ServiceId,
) -> Result<Object<kind::Service>> {
    let service = status::wait_until_up(op, id, "to be ready").await?;
    if service.status()?.state != ServiceState::Cooldown {
        return Ok(service);
    }
    recover(op, id, ServiceState::Cooldown).await?;
    status::wait_until_up(op, id, "to be ready").await
}

pub async fn scale(op: &Operation<'_>, id: ServiceId, role: &str, wanted: u32) -> Result<()> {
    let status = status::wait_until_up(op, id, "to be ready")
        .await?
        .status()?;
    match status.state {
        ServiceState::Running => {}
        // A cooldown lasts five minutes by default. It is there to pace policies, not people.
        ServiceState::Cooldown => recover(op, id, status.state).await?,
        _ => {
            let reason = status::describe(&status) + &status::vm_errors(op, &status).await;
            return Err(Failure::new(reason).advise("OneFlow scales a service only while all of its VMs run. Resume or release them first."));
        }
    }
    let shrinking =
        (status.roles.iter()).filter(|held| held.name == role && held.cardinality > wanted);
    for vm in shrinking.flat_map(|role| &role.nodes) {
        wait_until_safe_to_end(op, *vm).await?;
    }
    let has_begun = |client: Client| async move {
        let roles = client.info(id).await?.status()?.roles;
        if roles
            .iter()
            .any(|held| held.name == role && held.cardinality == wanted)
        {
            Ok(Some(()))
        } else {
            Ok(None)
        }
    };
    op.once(|| op.service_scale(id, role, wanted), has_begun)
        .await?;
    status::wait_until_up(op, id, "to scale").await.map(drop)
}

/// Gets a service out of the state `from`, unless it leaves by itself first.
async fn recover(op: &Operation<'_>, id: ServiceId, from: ServiceState) -> Result<()> {
    let has_left = |client: Client| async move {
        if client.info(id).await?.status()?.state != from {
            Ok(Some(()))
        } else {
            Ok(None)
        }
    };
    match op.once(|| op.service_recover(id), has_left).await {
        Err(error) if error.is_wrong_state() => return Ok(()),
        outcome => outcome?,
    }
    // The old state can last until the VMs are up, and also if they fail again.
    const RECOVERY_WAIT: std::time::Duration = std::time::Duration::from_secs(60);
    let sent = std::time::Instant::now();
    let judge = |seen: Option<&Object<kind::Service>>| {
        let state = seen
            .and_then(|service| service.status().ok())
            .map(|status| status.state);
        match state == Some(from) && sent.elapsed() < RECOVERY_WAIT {
            true => opennebula_client::Progress::Pending("OneFlow has not moved it yet".into()),
            false => opennebula_client::Progress::Done(()),
        }
    };
    Ok(op.wait(id, "to recover", judge).await?)
}
