//! Changing how many VMs each role has.

use opennebula_client::{Client, Object as Remote, ServiceId, ServiceState, kind};

use super::{Service, extra, launch};
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::service_template::form;
use crate::virtual_machine::termination::wait_until_safe_to_end;

/// Scales, one at a time, the roles that are not as `planned` asks.
pub async fn apply(
    job: &Job<'_>,
    service: &Remote<kind::Service>,
    prior: &Service,
    planned: &Service,
) -> Result<()> {
    let status = service.status()?;
    let names: Vec<_> = status.roles.iter().map(|role| role.name.as_str()).collect();
    let asked =
        |model: &Service| extra::cardinalities(&extra::parse(model.extra_template.text())?, &names);
    let after = asked(planned).map_err(|reason| Failure::new(reason).at("extra_template"))?;
    let before = asked(prior).unwrap_or_else(|_| vec![None; names.len()]);
    let mut steps = Vec::new();
    for ((role, before), after) in status.roles.iter().zip(before).zip(after) {
        let wanted = match (before, after) {
            _ if role.is_elastic && before == after => None,
            (Some(_), None) => in_template(job, planned, &role.name).await?,
            _ => after,
        };
        steps.extend(
            wanted
                .filter(|wanted| *wanted != role.cardinality)
                .map(|wanted| (&role.name, wanted)),
        );
    }
    let has_failed = status.state == ServiceState::FailedScaling;
    if has_failed || !steps.is_empty() {
        job.require_same_in_flow(service).await?;
    }
    if has_failed {
        recover(job, service.id, status.state).await?;
        launch::wait_until_up(job, service.id, "to finish the scaling that failed").await?;
    }
    for (role, wanted) in steps {
        let scaled = scale(job, service.id, role, wanted).await;
        scaled.map_err(|failure| failure.during(format!("scale role {role:?} to {wanted}")))?;
    }
    Ok(())
}

/// What a role goes back to when the configuration stops saying.
async fn in_template(job: &Job<'_>, service: &Service, role: &str) -> Result<Option<u32>> {
    let Some(id) = service.template_id.value() else {
        return Ok(None);
    };
    let body = job.find(id).await?.map(|template| template.flow_body());
    let body = body.transpose()?.unwrap_or_default();
    let role = form::roles(&body)
        .iter()
        .find(|other| other["name"] == role);
    Ok(role.and_then(|role| form::number(&role["cardinality"])))
}

pub async fn scale(job: &Job<'_>, id: ServiceId, role: &str, wanted: u32) -> Result<()> {
    let status = launch::wait_until_up(job, id, "to be ready")
        .await?
        .status()?;
    match status.state {
        ServiceState::Running => {}
        // A cooldown lasts five minutes by default. It is there to pace policies, not people.
        ServiceState::Cooldown => recover(job, id, status.state).await?,
        _ => {
            let reason = launch::describe(&status) + &launch::troubles(job, &status).await;
            return Err(Failure::new(reason).advise("OneFlow scales a service only while all of its VMs run. Resume or release them first."));
        }
    }
    let shrinking =
        (status.roles.iter()).filter(|held| held.name == role && held.cardinality > wanted);
    for vm in shrinking.flat_map(|role| &role.nodes) {
        wait_until_safe_to_end(job, *vm).await?;
    }
    let has_begun = |client: Client| async move {
        let roles = client.info(id).await?.status()?.roles;
        Ok(roles
            .iter()
            .any(|held| held.name == role && held.cardinality == wanted)
            .then_some(()))
    };
    job.once(|| job.service_scale(id, role, wanted), has_begun)
        .await?;
    launch::wait_until_up(job, id, "to scale").await.map(drop)
}

/// Gets a service out of the state `from`, unless it leaves by itself first.
async fn recover(job: &Job<'_>, id: ServiceId, from: ServiceState) -> Result<()> {
    let has_left = |client: Client| async move {
        Ok((client.info(id).await?.status()?.state != from).then_some(()))
    };
    match job.once(|| job.service_recover(id), has_left).await {
        Err(error) if error.is_wrong_state() => return Ok(()),
        outcome => outcome?,
    }
    // The old state can last until the VMs are up, and also if they fail again.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
    let sent = std::time::Instant::now();
    let judge = |seen: Option<&Remote<kind::Service>>| {
        let state = seen
            .and_then(|service| service.status().ok())
            .map(|status| status.state);
        match state == Some(from) && sent.elapsed() < PATIENCE {
            true => opennebula_client::Progress::Pending("OneFlow has not moved it yet".into()),
            false => opennebula_client::Progress::Done(()),
        }
    };
    Ok(job.wait(id, "to recover", judge).await?)
}
