//! Deleting all that was made for a cluster, and nothing that another uses.

use std::sync::Arc;

use kube::ResourceExt;
use kube::runtime::events::EventType;
use opennebula_runtime::text::listed;

use super::reconcile::Outcome;
use super::session::Session;
use super::watch::siblings;
use crate::api::core::cluster_name;
use crate::api::{ONECluster, ResolvedMachine};
use crate::cloud::declared::InUse;
use crate::cloud::{router, services};
use crate::problem::{Problem, Result};

const DELETED: &str = "Deleted";

impl Session<'_, ONECluster> {
    pub async fn delete(&mut self) -> Result<Outcome> {
        if !self.is_claimed() {
            return Ok(Outcome::Gone);
        }
        // Once the Secret is let go there is no way back to the cloud, so this is put on record first.
        if self.ready().is_none_or(|ready| ready.reason != DELETED) {
            self.wait_for_machines()?;
            self.announce_deletion().await?;
            self.clean_up().await?;
            self.set_not_ready(&Problem::waiting(DELETED, "Only its finalizers are left."));
            self.save().await?;
        }
        let released = async {
            self.release_secret(false).await?;
            self.release().await
        };
        match released.await {
            Ok(()) => Ok(Outcome::Gone),
            Err(problem) => Err(Problem::in_progress(DELETED, problem)),
        }
    }

    /// They need its credentials. Cluster API deletes them first, but `kubectl delete -f` does not.
    fn wait_for_machines(&self) -> Result<()> {
        let name = cluster_name(&self.object).unwrap_or_default();
        let machines = siblings(&self.cx.stores.one_machines, &self.object, name);
        if machines.is_empty() {
            return Ok(());
        }
        let message = format!("The cluster still has ONEMachines: {}.", machines.len());
        Err(Problem::waiting("WaitingForMachines", message))
    }

    async fn clean_up(&mut self) -> Result<()> {
        let cloud = self.connect(&self.object.spec.secret_name).await?;
        let identity = &self.claim().await?;
        self.record_cloud(&cloud);
        if !self.status.ready {
            self.outwait_late_calls(&cloud.client()).await;
        }
        let _turn = cloud.turn.lock().await;
        let client = &cloud.client();
        for router in self.routers(client, identity).await? {
            router::delete(client, &router).await?;
        }
        let mut kept = Vec::new();
        let mut neighbors = self.neighbors();
        neighbors.retain(|other| {
            let account = other.status.as_ref().and_then(|it| it.account.as_ref());
            account.is_none_or(|account| *account == cloud.account)
        });
        for name in names(&self.object) {
            if !neighbors.iter().any(|other| names(other).contains(&name)) {
                kept.extend(services::delete(client, &name).await?);
            }
        }
        let declarations = self.declarations(client, identity);
        if identity.is_adopted {
            declarations.adopt(&self.object.spec).await?;
        }
        kept.extend(declarations.release(None, &self.in_use()).await?);
        if !kept.is_empty() {
            let note = format!("Still in use, and so not deleted: {}.", listed(kept));
            self.publish(EventType::Warning, "Kept", &note).await;
        }
        Ok(())
    }

    /// The clusters that stay, and are or may be on the same cloud. This one is among them, unless it is going.
    fn neighbors(&self) -> Vec<Arc<ONECluster>> {
        self.cx.stores.one_clusters.state_filter(|other| {
            let cloud = other.status.as_ref().and_then(|it| it.cloud.as_ref());
            let is_going = match other.uid() == self.object.uid() {
                true => self.is_deleted(),
                false => other.metadata.deletion_timestamp.is_some(),
            };
            !is_going && (cloud.is_none() || cloud == self.status.cloud.as_ref())
        })
    }

    pub fn in_use(&self) -> InUse {
        let (stores, mut in_use) = (&self.cx.stores, InUse::default());
        for cluster in self.neighbors() {
            let router = cluster
                .status
                .as_ref()
                .and_then(|it| it.resolved.router_template_id);
            in_use.templates.extend(router);
            let mut add = |resolved: Option<&ResolvedMachine>| {
                in_use
                    .templates
                    .extend(resolved.and_then(|it| it.template_id));
                in_use
                    .images
                    .extend(resolved.into_iter().flat_map(|it| &it.image_ids));
            };
            let name = cluster_name(&*cluster).unwrap_or_default();
            for machine in siblings(&stores.one_machines, &*cluster, name) {
                add(machine.status.as_ref().and_then(|it| it.resolved.as_ref()));
            }
            for template in siblings(&stores.one_templates, &*cluster, name) {
                add(template.status.as_ref().and_then(|it| it.resolved.as_ref()));
            }
        }
        in_use
    }
}

/// What its cloud provider may have been told that it is called. A ClusterClass gives the two different names.
fn names(cluster: &ONECluster) -> Vec<String> {
    let mut names = vec![cluster.name_any()];
    names.extend(cluster_name(cluster).map(str::to_owned));
    names.dedup();
    names
}
