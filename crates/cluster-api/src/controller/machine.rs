//! The reconciler of `ONEMachine`.

use std::time::Duration;

use kube::ResourceExt;
use kube::runtime::events::EventType;
use kube::runtime::reflector::ObjectRef;
use opennebula_client::{Client, Progress, VmId, VmState};
use opennebula_runtime::conditions::vm_booted;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::{Power, Vm, describe};
use serde_json::json;

use super::clouds::Cloud;
use super::reconcile::{Outcome, Reconciled};
use super::session::Session;
use super::watch::{Target, beside};
use crate::api::core::{CONTROL_PLANE_LABEL, MANAGED_BY_ANNOTATION, Machine, owner_name};
use crate::api::{
    Address, Conditions, ONECluster, ONEMachine, ONEMachineStatus, filled, provider_id,
};
use crate::cloud::blueprint::{self, Blueprint};
use crate::cloud::identity::{Identity, made_for};
use crate::cloud::resolver::Resolver;
use crate::cloud::{load_balancer, vm};
use crate::problem::{Problem, Result};

impl Reconciled for ONEMachine {
    type Status = ONEMachineStatus;

    /// Seldom, since the poll of its cloud notices any change of state.
    const RESYNC: Duration = Duration::from_secs(60 * 60);

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Conditions {
        &mut status.conditions
    }

    fn target(&self) -> Target {
        Target::Machine(ObjectRef::from_obj(self))
    }

    async fn reconcile(session: &mut Session<'_, Self>) -> Result<Outcome> {
        // CAPONE's word for it.
        session.status.initialization.provisioned |= session.status.ready;
        let stores = &session.cx.stores;
        let cluster = stores.cluster_of(&session.object);
        if session.check_paused(cluster.as_deref()) {
            return Ok(Outcome::Skipped);
        }
        if session.is_deleted() && !session.is_claimed() {
            return Ok(Outcome::Gone);
        }
        let machine = owner_name(&session.object, "Machine");
        let machine = machine.and_then(|name| stores.machines.get(&beside(&session.object, name)));
        let one_cluster = stores.one_cluster_of(&session.object).ok_or_else(|| {
            let message = "The label cluster.x-k8s.io/cluster-name leads to no ONECluster.";
            Problem::waiting("WaitingForCluster", message)
        });
        if session.is_deleted() {
            return session.delete(machine.as_deref(), &*one_cluster?).await;
        }
        let Some(machine) = machine else {
            return Err(Problem::waiting(
                "WaitingForMachine",
                "No Machine owns it yet.",
            ));
        };
        let one_cluster = one_cluster?;
        // While objects are being moved, the Cluster that pauses them may be missing.
        let has_infrastructure = cluster.as_ref().is_some_and(|it| it.has_infrastructure());
        if cluster.is_none() || (session.object.spec.vm_id().is_none() && !has_infrastructure) {
            let message = "The Cluster's infrastructure is not provisioned yet.";
            return Err(Problem::waiting("WaitingForClusterInfrastructure", message));
        }

        let cloud = session.connect(&one_cluster.spec.secret_name).await?;
        let client = &cloud.client();
        let id = match session.object.spec.vm_id() {
            Some(id) => id,
            None => session.provide(&cloud, &machine, &one_cluster).await?,
        };
        let Some(vm) = vm::read(client, id).await? else {
            session.status.vm_state = None;
            session.status.addresses.clear();
            let message = format!("VM {id} no longer exists. Delete the Machine to get a new one.");
            return Err(Problem::failed("VMNotFound", message));
        };
        if let Some(objection) = session.objection(&vm) {
            let message = format!("VM {id} {objection}.");
            return Err(Problem::failed("VMBelongsToAnother", message));
        }
        let identity = session.claim().await?;
        // Without a marker, a copy of this ONEMachine could take it too.
        if made_for(&vm).is_none() && vm.lock.is_none() {
            identity.adopt(client, &vm).await?;
        }
        session.record(&vm, &machine, &one_cluster);
        if session.is_control_plane(&machine)
            && let Some(router) = &one_cluster.spec.virtual_router
            && let Some(status) = &one_cluster.status
        {
            load_balancer::join(client, &vm, router, &status.resolved).await?;
        }
        cloud.watch(session.object.target(), std::slice::from_ref(&vm));
        session.judge(&vm)
    }
}

impl Session<'_, ONEMachine> {
    /// Finds the VM that an earlier attempt made, or makes one, and stores its ID.
    async fn provide(
        &mut self,
        cloud: &Cloud,
        machine: &Machine,
        cluster: &ONECluster,
    ) -> Result<VmId> {
        let client = &cloud.client();
        let bootstrap = self.bootstrap(Some(machine)).await?;
        let mut earlier = Vec::new();
        if self.is_claimed() {
            let identity = self.claim().await?;
            earlier = self
                .find_all(client, &identity, bootstrap.as_deref())
                .await?;
            if earlier.len() > 1 && !earlier.iter().all(|vm| identity.owns(vm)) {
                let message = format!(
                    "VMs {} were all made for it. Terminate those that its node does not run on.",
                    listed(earlier.iter().map(|vm| vm.id))
                );
                return Err(Problem::failed("AdoptionFailed", message));
            }
        }
        let id = match earlier.split_first() {
            Some((first, twins)) => {
                for twin in twins {
                    vm::terminate(client, twin).await?;
                }
                first.id
            }
            None => self.create(cloud, machine, cluster, bootstrap).await?,
        };
        self.patch_spec(json!({"providerID": provider_id(id)}))
            .await?;
        Ok(id)
    }

    async fn create(
        &mut self,
        cloud: &Cloud,
        machine: &Machine,
        cluster: &ONECluster,
        bootstrap: Option<Vec<u8>>,
    ) -> Result<VmId> {
        // Its cluster could be gone by the time that the VM has to be ended.
        if cluster.metadata.deletion_timestamp.is_some() {
            let message = "The ONECluster is being deleted.";
            return Err(Problem::waiting("WaitingForCluster", message));
        }
        let (client, home) = (&cloud.client(), &cluster.spec_for_machines());
        // Before the wait for bootstrap data, which for a worker lasts until the control plane is up.
        let mut resolver = Resolver::new(client);
        let mut blueprint = Blueprint::of(&self.object.spec, home, &mut resolver).await?;
        if let Some(domain) = filled(&machine.spec.failure_domain) {
            blueprint.confine(domain, &mut resolver).await?;
        }
        resolver.finish()?;
        self.status.resolved = Some(blueprint::resolved(&blueprint.whole()));
        blueprint.check_nics()?;
        let Some(bootstrap) = bootstrap else {
            const REASON: &str = "WaitingForBootstrapData";
            return Err(match filled(&machine.spec.bootstrap.data_secret_name) {
                None => Problem::waiting(REASON, "The Machine has no bootstrap data yet."),
                Some(name) => Problem::failed(REASON, format!("Secret {name:?} has no value.")),
            });
        };
        if self.is_control_plane(machine) && cluster.spec.virtual_router.is_some() {
            let is_ours = !cluster.annotations().contains_key(MANAGED_BY_ANNOTATION);
            if is_ours
                && cluster
                    .status
                    .as_ref()
                    .and_then(|it| it.resolved.router_id)
                    .is_none()
            {
                let message = "The ONECluster has not found its router yet.";
                return Err(Problem::waiting("WaitingForClusterInfrastructure", message));
            }
            blueprint.request.set_in("CONTEXT", "BACKEND", "YES");
        }
        let identity = self.claim().await?;
        let _turn = cloud.making.lock().await;
        vm::create(
            &cloud.client(),
            blueprint,
            &identity,
            &self.vm_name(),
            &bootstrap,
        )
        .await
    }

    async fn delete(&mut self, machine: Option<&Machine>, cluster: &ONECluster) -> Result<Outcome> {
        self.announce_deletion().await?;
        let client = &self.connect(&cluster.spec.secret_name).await?.client();
        let identity = self.claim().await?;
        let vms = if let Some(id) = self.object.spec.vm_id() {
            // A call that came later than any is expected to has left a twin.
            let mut vms = vm::find(client, &identity, &self.vm_name(), None).await?;
            if vms.iter().all(|vm| vm.id != id) {
                vms.extend(vm::read(client, id).await?);
            }
            vms
        } else {
            let bootstrap = self.bootstrap(machine).await?;
            self.find_all(client, &identity, bootstrap.as_deref())
                .await?
        };
        for vm in &vms {
            match self.objection(vm) {
                None => vm::terminate(client, vm).await?,
                Some(objection) => {
                    let note = format!("VM {} stays, since it {objection}.", vm.id);
                    self.publish(EventType::Warning, "Kept", &note).await;
                }
            }
        }
        self.release().await?;
        Ok(Outcome::Gone)
    }

    /// The VMs of a machine whose ID was never stored.
    async fn find_all(
        &self,
        client: &Client,
        identity: &Identity,
        bootstrap: Option<&[u8]>,
    ) -> Result<Vec<Vm>> {
        let name = self.vm_name();
        let is_early = self.may_have_late_calls(client);
        let found = vm::find(client, identity, &name, bootstrap).await?;
        if !found.is_empty() || !is_early {
            return Ok(found);
        }
        self.outwait_late_calls(client).await;
        vm::find(client, identity, &name, bootstrap).await
    }

    async fn bootstrap(&self, machine: Option<&Machine>) -> Result<Option<Vec<u8>>> {
        match machine.and_then(|it| filled(&it.spec.bootstrap.data_secret_name)) {
            Some(name) => self.bootstrap_data(name).await,
            None => Ok(None),
        }
    }

    /// The Machine's name, which the node takes too.
    fn vm_name(&self) -> String {
        let owner = owner_name(&self.object, "Machine");
        owner.map_or_else(|| self.object.name_any(), str::to_owned)
    }

    fn is_control_plane(&self, machine: &Machine) -> bool {
        let labels = [self.object.labels(), machine.labels()];
        labels.iter().any(|it| it.contains_key(CONTROL_PLANE_LABEL))
    }

    /// Why the VM is not this machine's. A provider ID may be copied, mistyped or from another cloud.
    fn objection(&self, vm: &Vm) -> Option<String> {
        let name = self.object.name_any();
        match made_for(vm) {
            Some(owner) if owner == format!("{}/{name}", self.namespace()) => None,
            Some(owner) => Some(format!("was made for ONEMachine {owner}")),
            None if vm.name == name || vm.name == self.vm_name() => None,
            None => Some(format!(
                "has neither this machine's marker nor its name, {:?}",
                self.vm_name()
            )),
        }
    }

    /// Builds the status from the VM alone, since a move drops it.
    fn record(&mut self, vm: &Vm, machine: &Machine, cluster: &ONECluster) {
        let status = &mut self.status;
        status.vm_state = Some(vm.state_name());
        status.resolved = Some(blueprint::resolved(&vm.template));
        let ips = vm.ips();
        let external = ips.first().map(|ip| ("ExternalIP", ip));
        let all = external
            .into_iter()
            .chain(ips.iter().map(|ip| ("InternalIP", ip)));
        status.addresses = Vec::from_iter(all.map(|(kind, ip)| Address {
            r#type: kind.to_owned(),
            address: ip.to_string(),
        }));
        let placed_in = vm.last_history().and_then(|stay| stay.cluster_id);
        let placed_in = placed_in.map(|id| id.to_string());
        let mut domains = cluster.status.iter().flat_map(|it| &it.failure_domains);
        // Our copy of the cluster may have no status yet. The VM was confined to the Machine's domain.
        if domains.clone().next().is_none() {
            status.failure_domain = filled(&machine.spec.failure_domain).map(str::to_owned);
            return;
        }
        let domain = domains.find(|it| Some(&it.attributes.cluster_id) == placed_in.as_ref());
        status.failure_domain = domain.map(|domain| domain.name.clone());
    }

    fn judge(&mut self, vm: &Vm) -> Result<Outcome> {
        let status = &mut self.status;
        status.initialization.provisioned |= vm_booted(Some(vm)) == Progress::Done(());
        status.ready = status.initialization.provisioned;
        let say = |what: &str| {
            format!(
                "VM {} {what}: {}.",
                vm.id,
                describe(vm).trim_end_matches('.')
            )
        };
        match Power::of(vm) {
            Power::Failed => Err(Problem::failed("VMFailed", say("has failed"))),
            Power::Running if status.ready && vm.state() == VmState::Active => {
                Ok(Outcome::Ready(String::new()))
            }
            Power::Running => Err(Problem::polled("VMStarting", say("is starting"))),
            _ => Err(Problem::failed("VMNotRunning", say("does not run"))),
        }
    }
}
