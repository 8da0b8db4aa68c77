//! Deleting a service from any state, with all that it made.
//!
//! OneFlow goes first, since it ends the roles in order and gracefully. It can stall, and it can
//! forget VMs and networks, so whatever is left is then removed through oned.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use opennebula_client::{
    Client, Error, LcmState, NetworkId, Object, Progress, RouterId, ServiceState, ServiceStatus,
    VmAction, VmId, kind,
};
use opennebula_runtime::vm::{check_disks_can_be_saved, has_unsaved_disks, wait_until_safe_to_end};
use tfplugin::Diagnostic;

use super::status;
use crate::framework::{Failure, Operation, Result, minutes};
use crate::resources::virtual_network::start_deleting;

/// The longest that OneFlow gets, within half of the time limit.
const UNDEPLOY_WAIT: Duration = minutes(10);

/// What a service has been seen to own.
#[derive(Default)]
struct Members {
    vms: BTreeSet<VmId>,
    routers: BTreeSet<RouterId>,
    networks: BTreeSet<NetworkId>,
}

impl Members {
    fn note(&mut self, status: &ServiceStatus) {
        self.vms
            .extend(status.roles.iter().flat_map(|role| &role.nodes));
        self.routers
            .extend(status.roles.iter().filter_map(|role| role.router));
        let owned = status.networks.iter().filter(|network| network.is_owned);
        self.networks.extend(owned.filter_map(|network| network.id));
    }

    /// Finds what OneFlow made for a service and did not get as far as noting.
    async fn search(
        &mut self,
        op: &Operation<'_>,
        service: &Object<kind::Service>,
        status: &ServiceStatus,
    ) -> Result<()> {
        let uid = |owner: &Option<opennebula_client::Owner>| owner.as_ref().map(|owner| owner.uid);
        let is_node = |vm: &&Object<kind::Vm>| {
            let tags = vm.user_template();
            uid(&vm.owner) == uid(&service.owner)
                && tags.parsed("SERVICE_ID") == Some(service.id)
                && status
                    .roles
                    .iter()
                    .any(|role| tags.get("ROLE_NAME") == Some(&role.name))
        };
        self.vms.extend(
            op.fresh_pool()
                .await?
                .iter()
                .filter(is_node)
                .map(|vm| vm.id),
        );
        let unnoted = status
            .networks
            .iter()
            .filter(|network| network.is_owned && network.id.is_none());
        let names: Vec<_> = unnoted
            .map(|network| format!("{}-{}", network.name, service.id))
            .collect();
        if !names.is_empty() {
            let pool = op.fresh_pool::<kind::Network>().await?;
            let made = pool.iter().filter(|found| {
                names.contains(&found.name) && uid(&found.owner) == uid(&service.owner)
            });
            self.networks.extend(made.map(|network| network.id));
        }
        Ok(())
    }
}

/// `strays` are networks that it made under names which do not tell so.
pub async fn delete(
    op: &Operation<'_>,
    service: &Object<kind::Service>,
    strays: &[NetworkId],
) -> Result<()> {
    let status = service.status()?;
    let mut parts = Members::default();
    parts.networks.extend(strays);
    parts.note(&status);
    let is_at_rest = matches!(
        status.state,
        ServiceState::Running | ServiceState::Warning | ServiceState::Hold
    );
    let has_no_vms = parts.vms.is_empty();
    let never_began = has_no_vms
        && matches!(
            status.state,
            ServiceState::Pending | ServiceState::FailedDeploying
        );
    try_join_all(parts.vms.iter().map(|vm| wait_until_safe_to_end(op, *vm))).await?;
    if !never_began {
        op.require_same_in_flow(service).await?;
        undeploy(op, service, is_at_rest, &mut parts).await?;
    }
    if !is_at_rest {
        parts.search(op, service, &status).await?;
    }
    // Deleting a router would delete its VMs without saving their disks.
    try_join_all(parts.vms.into_iter().map(|vm| end_vm(op, vm))).await?;
    for router in parts.routers {
        if op.find(router).await?.is_some() {
            tolerating_absence(op.delete(router).await)?;
        }
    }
    for network in parts.networks {
        delete_network(op, network).await?;
    }
    // The document goes last, so that a failure above leaves a service to try again with.
    match op.find(service.id).await? {
        Some(_) => tolerating_absence(op.delete(service.id).await),
        None => Ok(()),
    }
}

/// Returns when OneFlow has finished, or will get no further.
async fn undeploy(
    op: &Operation<'_>,
    service: &Object<kind::Service>,
    is_at_rest: bool,
    parts: &mut Members,
) -> Result<()> {
    let id = service.id;
    let has_begun = |client: Client| async move {
        let status = client
            .find(id)
            .await?
            .map(|service| service.status())
            .transpose()?;
        let is_ending = |state| {
            matches!(
                state,
                ServiceState::Undeploying | ServiceState::UndeployingNets
            )
        };
        if status.is_none_or(|status| is_ending(status.state)) {
            Ok(Some(()))
        } else {
            Ok(None)
        }
    };
    let ask = |force| op.once(move || op.service_undeploy(id, force), has_begun);
    let asked = match ask(!is_at_rest).await {
        Err(error) if is_at_rest && error.is_wrong_state() => ask(true).await,
        asked => asked,
    };
    match asked {
        Err(
            error @ Error::Flow {
                status: 404 | 500, ..
            },
        ) if !error.says("not authorized") => {
            tracing::warn!("OneFlow does not end {service}: {error}");
            return Ok(());
        }
        asked => asked?,
    }
    let judge = |seen: Option<&Object<kind::Service>>| {
        let Some(Ok(status)) = seen.map(Object::status) else {
            return Progress::Done(());
        };
        parts.note(&status);
        match status.state {
            ServiceState::Undeploying => Progress::Pending(status::describe(&status)),
            // Here OneFlow has told oned to delete the networks, and may wait for one that never was.
            _ => Progress::Done(()),
        }
    };
    let patient = op.within(UNDEPLOY_WAIT.min(op.cx.time_left() / 2));
    match patient.wait(id, "to end", judge).await {
        Err(error) if error.is_timeout() => {
            tracing::warn!("{error}; its VMs will be ended by force")
        }
        ended => ended?,
    }
    Ok(())
}

async fn end_vm(op: &Operation<'_>, id: VmId) -> Result<()> {
    let step = || async {
        let Some(vm) = op.find(id).await? else {
            return Ok(Progress::Done(Ok(())));
        };
        if let Err(failure) = check_disks_can_be_saved(&vm) {
            return Ok(Progress::Done(Err(failure)));
        }
        // A save may fail at any moment, and a call that arrived just then would delete the VM.
        if has_unsaved_disks(&vm) && !vm.is_stable() && vm.lcm_state() != LcmState::Shutdown {
            return Ok(Progress::Pending(format!("it is {}", vm.state_name())));
        }
        // A VM in the middle of something refuses, and is asked again when that is over.
        match op.vm_action(id, VmAction::TerminateHard).await {
            Err(error) if !error.is_wrong_state() && !error.is_outcome_unknown() => Err(error),
            _ => Ok(Progress::Pending(format!("it is {}", vm.state_name()))),
        }
    };
    let ended = op
        .wait_for(&format!("virtual machine {id} to end"), step)
        .await;
    Ok(ended
        .map_err(|error| Failure::from(error).during(format!("end its virtual machine {id}")))??)
}

async fn delete_network(op: &Operation<'_>, id: NetworkId) -> Result<()> {
    let Some(network) = op.find(id).await? else {
        return Ok(());
    };
    if network.ranges().iter().any(|range| range.used_leases > 0) {
        let detail = format!(
            "The service's {network} has leases that are not the service's. Delete it once they are released."
        );
        op.cx.report(Diagnostic::warning(
            "A network of the service stays",
            detail,
        ));
        return Ok(());
    }
    tolerating_absence(start_deleting(op, &network).await)
        .map_err(|failure| failure.during(format!("delete its {network}")))?;
    let judge = |seen: Option<&Object<kind::Network>>| match seen.map(|network| network.state()) {
        None => Progress::Done(()),
        Some(state) if state.is_failure() => Progress::Failed(format!("it is in state {state}")),
        Some(state) => Progress::Pending(format!("it is in state {state}")),
    };
    Ok(op.wait(id, "to be deleted", judge).await?)
}

/// OneFlow may be deleting the same thing at the same time.
fn tolerating_absence(outcome: opennebula_client::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if !error.is_not_found() => Err(error.into()),
        _ => Ok(()),
    }
}
