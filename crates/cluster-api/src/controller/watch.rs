//! One watch for each kind, and which change wakes which reconciler.

use std::fmt::Debug;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::store::{Writer, WriterDropped};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::Arguments;
use crate::api::core::{Cluster, Machine, WATCH_FILTER_LABEL, cluster_name};
use crate::api::{ONECluster, ONEMachine, ONEMachineTemplate};

/// A namespaced kind that is known when compiling.
pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + 'static
{
}

pub type Queue<K> = UnboundedReceiver<ObjectRef<K>>;

/// An object that a reconciler is in charge of.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Target {
    Cluster(ObjectRef<ONECluster>),
    Machine(ObjectRef<ONEMachine>),
    Template(ObjectRef<ONEMachineTemplate>),
}

#[derive(Clone)]
pub struct Queues {
    clusters: UnboundedSender<ObjectRef<ONECluster>>,
    machines: UnboundedSender<ObjectRef<ONEMachine>>,
    templates: UnboundedSender<ObjectRef<ONEMachineTemplate>>,
}

impl Queues {
    pub fn new() -> (
        Self,
        Queue<ONECluster>,
        Queue<ONEMachine>,
        Queue<ONEMachineTemplate>,
    ) {
        let (clusters, cluster_queue) = mpsc::unbounded_channel();
        let (machines, machine_queue) = mpsc::unbounded_channel();
        let (templates, template_queue) = mpsc::unbounded_channel();
        let queues = Self {
            clusters,
            machines,
            templates,
        };
        (queues, cluster_queue, machine_queue, template_queue)
    }

    pub fn wake(&self, target: Target) {
        // A queue closes only when the process ends.
        let _is_open = match target {
            Target::Cluster(object) => self.clusters.send(object).is_ok(),
            Target::Machine(object) => self.machines.send(object).is_ok(),
            Target::Template(object) => self.templates.send(object).is_ok(),
        };
    }
}

#[derive(Clone)]
pub struct Stores {
    pub clusters: Store<Cluster>,
    pub machines: Store<Machine>,
    pub one_clusters: Store<ONECluster>,
    pub one_machines: Store<ONEMachine>,
    pub one_templates: Store<ONEMachineTemplate>,
}

impl Stores {
    pub async fn wait_until_ready(&self) -> Result<(), WriterDropped> {
        self.clusters.wait_until_ready().await?;
        self.machines.wait_until_ready().await?;
        self.one_clusters.wait_until_ready().await?;
        self.one_machines.wait_until_ready().await?;
        self.one_templates.wait_until_ready().await
    }

    /// The Cluster that `part` belongs to.
    pub fn cluster_of(&self, part: &impl Resource) -> Option<Arc<Cluster>> {
        self.clusters.get(&beside(part, cluster_name(part)?))
    }

    /// The ONECluster of the Cluster that `part` belongs to, even if that Cluster is gone.
    pub fn one_cluster_of(&self, part: &impl Resource) -> Option<Arc<ONECluster>> {
        match self.cluster_of(part) {
            Some(cluster) => {
                let name = &cluster.spec.infrastructure_ref.name;
                self.one_clusters.get(&beside(part, name))
            }
            None => siblings(&self.one_clusters, part, cluster_name(part)?).pop(),
        }
    }
}

/// The object of this name in the same namespace as `neighbor`.
pub fn beside<K: Object>(neighbor: &impl Resource, name: &str) -> ObjectRef<K> {
    ObjectRef::new(name).within(&neighbor.namespace().unwrap_or_default())
}

/// The parts of the Cluster of this name in the same namespace as `neighbor`.
pub fn siblings<K: Object>(
    store: &Store<K>,
    neighbor: &impl Resource,
    cluster: &str,
) -> Vec<Arc<K>> {
    let namespace = &neighbor.meta().namespace;
    store.state_filter(|it| it.meta().namespace == *namespace && cluster_name(it) == Some(cluster))
}

/// The stores, and the work that fills them.
pub fn start(
    kube: &kube::Client,
    arguments: &Arguments,
    queues: &Queues,
) -> (Stores, impl Future<Output = ()>) {
    let (clusters, cluster_writer) = reflector::store();
    let (machines, machine_writer) = reflector::store();
    let (one_clusters, one_cluster_writer) = reflector::store();
    let (one_machines, one_machine_writer) = reflector::store();
    let (one_templates, one_template_writer) = reflector::store();
    let stores = Stores {
        clusters,
        machines,
        one_clusters,
        one_machines,
        one_templates,
    };
    let triggers = Triggers {
        stores: stores.clone(),
        queues: queues.clone(),
    };
    let work = async move {
        let all = Scope {
            kube,
            namespace: arguments.namespace.as_deref(),
            filter: None,
        };
        let ours = Scope {
            filter: arguments.watch_filter.as_deref(),
            ..all
        };
        tokio::join!(
            all.follow(cluster_writer, |old, new| triggers.cluster(old, new)),
            all.follow(machine_writer, |old, new| triggers.machine(old, new)),
            ours.follow(one_cluster_writer, |old, new| triggers
                .one_cluster(old, new)),
            ours.follow(one_machine_writer, |old, new| triggers
                .one_machine(old, new)),
            ours.follow(one_template_writer, |old, new| triggers
                .one_template(old, new)),
        );
    };
    (stores, work)
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    kube: &'a kube::Client,
    namespace: Option<&'a str>,
    filter: Option<&'a str>,
}

impl Scope<'_> {
    /// Fills a store, and tells of each change. An object that has come or gone has no old version.
    async fn follow<K: Object>(self, mut writer: Writer<K>, changed: impl Fn(Option<&K>, &K)) {
        let api: Api<K> = match self.namespace {
            Some(namespace) => Api::namespaced(self.kube.clone(), namespace),
            None => Api::all(self.kube.clone()),
        };
        let mut config = watcher::Config::default().page_size(100);
        if let Some(value) = self.filter {
            config = config.labels(&format!("{WATCH_FILTER_LABEL}={value}"));
        }
        let store = writer.as_reader();
        let events = watcher::watcher(api, config).default_backoff();
        let mut events = events
            .modify(|it| it.meta_mut().managed_fields = None)
            .boxed();
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event,
                Err(error) => {
                    tracing::warn!("cannot watch {}: {error}", K::plural(&()));
                    continue;
                }
            };
            let old = match &event {
                Event::Apply(object) => store.get(&ObjectRef::from_obj(object)),
                _ => None,
            };
            writer.apply_watcher_event(&event);
            match &event {
                Event::Apply(object) | Event::Delete(object) => changed(old.as_deref(), object),
                Event::InitDone => store.state().iter().for_each(|it| changed(None, it)),
                Event::Init | Event::InitApply(_) => {}
            }
        }
    }
}

/// Cluster API writes statuses all the time, and so do we. Only a change that matters costs a call to the cloud.
struct Triggers {
    stores: Stores,
    queues: Queues,
}

impl Triggers {
    fn cluster(&self, old: Option<&Cluster>, new: &Cluster) {
        if old.is_none_or(|old| old.spec != new.spec) {
            let name = &new.spec.infrastructure_ref.name;
            self.queues.wake(Target::Cluster(beside(new, name)));
        }
        if old.is_none_or(|old| old.spec != new.spec || old.status != new.status) {
            self.wake_parts(new, &new.name_any());
        }
    }

    fn machine(&self, old: Option<&Machine>, new: &Machine) {
        if old.is_none_or(|old| old.spec != new.spec) {
            let name = &new.spec.infrastructure_ref.name;
            self.queues.wake(Target::Machine(beside(new, name)));
        }
    }

    fn one_cluster(&self, old: Option<&ONECluster>, new: &ONECluster) {
        if is_edited(old, new) {
            self.queues.wake(Target::Cluster(ObjectRef::from_obj(new)));
        }
        let facts = |cluster: &ONECluster| {
            let status = cluster.status.clone().unwrap_or_default();
            (status.ready, status.resolved, status.failure_domains)
        };
        if (is_edited(old, new) || old.map(facts) != Some(facts(new)))
            && let Some(cluster) = cluster_name(new)
        {
            self.wake_parts(new, cluster);
        }
    }

    fn one_machine(&self, old: Option<&ONEMachine>, new: &ONEMachine) {
        if is_edited(old, new) {
            self.queues.wake(Target::Machine(ObjectRef::from_obj(new)));
        }
        // A cluster that is being deleted waits for its machines.
        if old.is_none()
            && let Some(cluster) = self.stores.one_cluster_of(new)
            && cluster.metadata.deletion_timestamp.is_some()
        {
            self.queues
                .wake(Target::Cluster(ObjectRef::from_obj(&*cluster)));
        }
    }

    fn one_template(&self, old: Option<&ONEMachineTemplate>, new: &ONEMachineTemplate) {
        if is_edited(old, new) {
            self.queues.wake(Target::Template(ObjectRef::from_obj(new)));
        }
    }

    fn wake_parts(&self, neighbor: &impl Resource, cluster: &str) {
        for machine in siblings(&self.stores.one_machines, neighbor, cluster) {
            self.queues
                .wake(Target::Machine(ObjectRef::from_obj(&*machine)));
        }
        for template in siblings(&self.stores.one_templates, neighbor, cluster) {
            self.queues
                .wake(Target::Template(ObjectRef::from_obj(&*template)));
        }
    }
}

/// Whether more than the status has changed. The generation counts changes of the spec, and deletion.
fn is_edited<K: Resource>(old: Option<&K>, new: &K) -> bool {
    let Some((old, new)) = old.map(|old| (old.meta(), new.meta())) else {
        return true;
    };
    old.uid != new.uid
        || old.generation != new.generation
        || old.labels != new.labels
        || old.annotations != new.annotations
        || old.owner_references != new.owner_references
}
