//! The reconciler of `ONECluster`.

use std::net::IpAddr;
use std::time::Duration;

use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use opennebula_client::{Client, kind};
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::{Power, Vm, describe};
use serde_json::json;

use super::clouds::Cloud;
use super::reconcile::{Outcome, Reconciled};
use super::session::Session;
use super::watch::Target;
use crate::api::core::{Cluster, MANAGED_BY_ANNOTATION, owner_name};
use crate::api::{
    Conditions, Endpoint, ONECluster, ONEClusterSpec, ONEClusterStatus, ResolvedCluster, filled,
};
use crate::cloud::declared::{self, Declarations};
use crate::cloud::identity::Identity;
use crate::cloud::plan::Plan;
use crate::cloud::resolver::Resolver;
use crate::cloud::router::{self, Router};
use crate::problem::{Doing, Problem, Result};

impl Reconciled for ONECluster {
    type Status = ONEClusterStatus;

    const RESYNC: Duration = Duration::from_secs(10 * 60);

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn conditions(status: &mut Self::Status) -> &mut Conditions {
        &mut status.conditions
    }

    fn target(&self) -> Target {
        Target::Cluster(ObjectRef::from_obj(self))
    }

    fn token(status: &Self::Status) -> Option<&String> {
        status.token.as_ref()
    }

    async fn reconcile(session: &mut Session<'_, Self>) -> Result<Outcome> {
        if session
            .object
            .annotations()
            .contains_key(MANAGED_BY_ANNOTATION)
        {
            return Ok(Outcome::Skipped);
        }
        // CAPONE's word for it.
        session.status.initialization.provisioned |= session.status.ready;
        let cluster = session.cx.stores.cluster_of(&session.object);
        if session.check_paused(cluster.as_deref()) {
            return Ok(Outcome::Skipped);
        }
        if session.is_deleted() {
            return session.delete().await;
        }
        match (cluster, owner_name(&session.object, "Cluster")) {
            (Some(cluster), Some(_)) => session.provide(&cluster).await,
            _ => Err(Problem::waiting(
                "WaitingForCluster",
                "No Cluster owns it yet.",
            )),
        }
    }
}

impl Session<'_, ONECluster> {
    async fn provide(&mut self, cluster: &Cluster) -> Result<Outcome> {
        let mut spec = self.object.spec.clone();
        let clusters = &cluster.spec.control_plane_endpoint;
        spec.control_plane_endpoint.complete(clusters);
        let (spec, endpoint) = (&spec, &spec.control_plane_endpoint);
        if spec.virtual_router.is_none() && endpoint.host.is_empty() {
            let message = "Give a virtualRouter, or the host of the controlPlaneEndpoint.";
            return Err(Problem::failed("InvalidSpec", message));
        }
        let cloud = self.connect(&spec.secret_name).await?;
        let _turn = cloud.turn.lock().await;
        let client = &cloud.client();
        // A cluster that never got so far has no finalizer, and can be deleted without credentials.
        client.version().await.doing("sign in")?;
        let mut resolver = Resolver::new(client).foreseeing(spec);
        Plan::of(spec, &mut resolver).await?;
        resolver.finish()?;
        declared::check_names(client, spec).await?;

        let identity = &self.claim().await?;
        self.status.token = Some(identity.token.clone());
        self.record_cloud(&cloud);
        self.hold_secret().await?;
        let declarations = self.declarations(client, identity);
        declarations.ensure(spec).await?;
        declarations.check_images(spec).await?;
        let mut resolver = Resolver::new(client);
        let mut plan = Plan::of(spec, &mut resolver).await?;
        resolver.finish()?;

        let (mut addresses, mut vms) = (Vec::new(), Vec::new());
        let mut routers = self.routers(client, identity).await?.into_iter();
        if let Some((wanted, template)) = spec.virtual_router.as_ref().zip(plan.router_template) {
            let found = routers.next();
            let router = match self.vet(client, found, spec, &plan.resolved).await? {
                Some(router) => router,
                None => router::create(client, identity, spec, &plan.resolved).await?,
            };
            addresses = router::addresses(&router);
            plan.resolved.router_id = Some(router.id.get());
            vms = router::scale(client, &router, wanted, &template).await?;
        }
        for surplus in routers {
            router::delete(client, &surplus).await?;
        }
        self.record_addresses(endpoint, &addresses).await?;
        self.status.resolved = plan.resolved;
        self.status.failure_domains = plan.failure_domains;
        // Machines boot while the router does.
        self.status.initialization.provisioned = true;
        self.status.ready = true;
        declarations.release(Some(spec), &self.in_use()).await?;
        cloud.watch(self.object.target(), &vms);
        judge(&vms)
    }

    /// Passes a router that is where the spec says. One that is not, and has never served, makes way for another.
    async fn vet(
        &mut self,
        client: &Client,
        found: Option<Router>,
        spec: &ONEClusterSpec,
        resolved: &ResolvedCluster,
    ) -> Result<Option<Router>> {
        let Some(router) = found else { return Ok(None) };
        let Some(difference) = router::difference(&router, spec, resolved) else {
            return Ok(Some(router));
        };
        if !self.status.ready && router.ids::<kind::Vm>("VMS").is_empty() {
            router::delete(client, &router).await?;
            return Ok(None);
        }
        self.status.resolved.router_id = Some(router.id.get());
        let message = format!("{difference} A router cannot be moved, so change the spec back.");
        Err(Problem::failed("InvalidSpec", message))
    }

    pub fn record_cloud(&mut self, cloud: &Cloud) {
        self.status.cloud = Some(cloud.digest.clone());
        self.status.account = Some(cloud.account.clone());
    }

    pub fn declarations<'a>(&self, client: &'a Client, identity: &'a Identity) -> Declarations<'a> {
        let created = self.object.creation_timestamp();
        Declarations {
            client,
            identity,
            created: created.map_or(i64::MAX, |time| time.0.as_second()),
        }
    }

    pub async fn routers(&self, client: &Client, identity: &Identity) -> Result<Vec<Router>> {
        let is_namesake = |other: &ONECluster| {
            other.metadata.name == self.object.metadata.name && other.uid() != self.object.uid()
        };
        let namesakes = self.cx.stores.one_clusters.state_filter(is_namesake);
        let foreign = Vec::from_iter(namesakes.iter().flat_map(|it| it.spec.addresses()));
        let known = self.status.resolved.router_id.map(Into::into);
        router::find(client, identity, &self.object.spec, known, &foreign).await
    }

    /// Fills in what the spec leaves open. It outlasts the status, so a new router gets the same addresses.
    async fn record_addresses(
        &mut self,
        endpoint: &Endpoint,
        floating: &[Option<IpAddr>],
    ) -> Result<()> {
        let spec = &self.object.spec;
        let mut patch = json!({});
        for ((field, network), address) in spec.networks().zip(floating) {
            let Some(address) = address else { continue };
            let mut keys = vec![("floatingIP", &network.floating_ip)];
            if field == "privateNetwork" {
                keys.extend([("gateway", &network.gateway), ("dns", &network.dns)]);
            }
            for (key, given) in keys {
                // An empty gateway or name server asks for none.
                if given.is_none() || (key == "floatingIP" && filled(given).is_none()) {
                    patch[field][key] = json!(address);
                }
            }
        }
        let ours = &spec.control_plane_endpoint;
        if ours.host.is_empty() {
            patch["controlPlaneEndpoint"]["host"] = match floating.first() {
                _ if !endpoint.host.is_empty() => json!(endpoint.host),
                Some(Some(address)) => json!(address),
                _ => {
                    let message = "The router has no IP address on its first network.";
                    return Err(Problem::failed("InvalidSpec", message));
                }
            };
        }
        if ours.port == 0 {
            patch["controlPlaneEndpoint"]["port"] = endpoint.port.into();
        }
        if patch == json!({}) {
            return Ok(());
        }
        self.patch_spec(patch).await
    }
}

/// One running VM keeps the endpoint up.
fn judge(router_vms: &[Vm]) -> Result<Outcome> {
    let down = Vec::from_iter(router_vms.iter().filter(|vm| !vm.is_running()));
    if down.is_empty() {
        return Ok(Outcome::Ready(String::new()));
    }
    let states = listed(
        down.iter()
            .map(|vm| format!("VM {} ({})", vm.id, describe(vm))),
    );
    let message = format!("The router's {states} does not run.");
    if down.len() < router_vms.len() {
        Ok(Outcome::Ready(message))
    } else if down.iter().any(|vm| Power::of(vm) == Power::Running) {
        Err(Problem::polled("RouterStarting", message))
    } else {
        Err(Problem::failed("RouterNotRunning", message))
    }
}
