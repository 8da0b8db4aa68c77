//! One reconciliation's hold on its object: the finalizer, the identity, the status and events.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::events::{Event, EventType};
use kube::{Api, ResourceExt};
use opennebula_client::Client;
use opennebula_runtime::marker;
use serde_json::{Value, json};
use tokio::time::sleep_until;

use super::Context;
use super::reconcile::Reconciled;
use crate::api::GROUP;
use crate::api::core::{Cluster, PAUSED_ANNOTATION};
use crate::cloud::identity::Identity;
use crate::problem::{Doing, Nature, Problem, Result};

/// See [`Identity`].
const TOKEN_ANNOTATION: &str = "infrastructure.cluster.x-k8s.io/opennebula-token";
const ADOPTED_ANNOTATION: &str = "infrastructure.cluster.x-k8s.io/opennebula-adopted";

const READY: &str = "Ready";
/// In bytes. Cluster API copies a condition's message into its own, which has room for 10,240.
const LONGEST_MESSAGE: usize = 8000;
const LONGEST_NOTE: usize = 1000;

pub struct Session<'a, K: Reconciled> {
    pub cx: &'a Context,
    /// As the API server last gave it.
    pub object: K,
    /// What is written at the next `save`.
    pub status: K::Status,
    api: Api<K>,
    is_troubled: bool,
}

impl<'a, K: Reconciled> Session<'a, K> {
    /// None if the object is gone.
    pub async fn open(cx: &'a Context, cached: &K) -> Result<Option<Self>> {
        let api = Api::<K>::namespaced(cx.kube.clone(), &cached.namespace().unwrap_or_default());
        let object = api.get_opt(&cached.name_any()).await.doing("read it")?;
        Ok(object.map(|object| Self {
            cx,
            status: object.status().cloned().unwrap_or_default(),
            object,
            api,
            is_troubled: false,
        }))
    }

    pub fn namespace(&self) -> String {
        self.object.namespace().unwrap_or_default()
    }

    pub fn is_deleted(&self) -> bool {
        self.object.meta().deletion_timestamp.is_some()
    }

    /// Sets the `Paused` condition, and says whether it holds.
    pub fn check_paused(&mut self, cluster: Option<&Cluster>) -> bool {
        let cause = if cluster.is_some_and(|cluster| cluster.spec.paused) {
            "The Cluster has spec.paused."
        } else if self.object.annotations().contains_key(PAUSED_ANNOTATION) {
            "It has the annotation cluster.x-k8s.io/paused."
        } else {
            self.set_condition("Paused", "False", "NotPaused", "");
            return false;
        };
        self.set_condition("Paused", "True", "Paused", cause);
        true
    }

    pub fn finalizer() -> String {
        format!("{}.{GROUP}", K::kind(&()).to_lowercase())
    }

    /// Whether we or CAPONE may have made something for it.
    pub fn is_claimed(&self) -> bool {
        self.object.finalizers().contains(&Self::finalizer())
    }

    /// Stores the finalizer and the identity, which must come before anything is made.
    pub async fn claim(&mut self) -> Result<Identity> {
        let annotations = self.object.annotations();
        let stored = annotations.get(TOKEN_ANNOTATION);
        let known = stored.or(K::token(&self.status));
        let identity = Identity {
            namespace: self.namespace(),
            name: self.object.name_any(),
            token: known.cloned().unwrap_or_else(marker::fresh),
            is_adopted: annotations.contains_key(ADOPTED_ANNOTATION)
                || (known.is_none() && self.is_claimed()),
        };
        if stored.is_none() || !self.is_claimed() {
            let mut finalizers = self.object.finalizers().to_vec();
            if !self.is_claimed() {
                finalizers.push(Self::finalizer());
            }
            let mut annotations = json!({TOKEN_ANNOTATION: identity.token});
            if identity.is_adopted {
                annotations[ADOPTED_ANNOTATION] = "true".into();
            }
            let metadata = json!({"finalizers": finalizers, "annotations": annotations});
            self.patch_metadata(metadata).await?;
        }
        Ok(identity)
    }

    /// Removes the finalizer.
    pub async fn release(&mut self) -> Result<()> {
        let mut finalizers = self.object.finalizers().to_vec();
        finalizers.retain(|finalizer| *finalizer != Self::finalizer());
        self.patch_metadata(json!({"finalizers": finalizers}))
            .await?;
        tracing::info!(object = self.title(), "deleted");
        Ok(())
    }

    /// Whether a call that an earlier process sent may yet arrive.
    pub fn may_have_late_calls(&self, client: &Client) -> bool {
        self.cx.started.elapsed() < client.late_call_limit()
    }

    pub async fn outwait_late_calls(&self, client: &Client) {
        sleep_until(self.cx.started + client.late_call_limit()).await;
    }

    pub async fn patch_spec(&mut self, spec: Value) -> Result<()> {
        let uid = self.object.uid();
        self.patch(json!({"metadata": {"uid": uid}, "spec": spec}))
            .await
    }

    /// Fails if the object has changed, since a list is replaced as a whole.
    async fn patch_metadata(&mut self, mut metadata: Value) -> Result<()> {
        metadata["resourceVersion"] = self.object.resource_version().into();
        self.patch(json!({"metadata": metadata})).await
    }

    async fn patch(&mut self, patch: Value) -> Result<()> {
        let (name, patch) = (self.object.name_any(), Patch::Merge(patch));
        let patched = self.api.patch(&name, &patch_params(), &patch).await;
        self.object = patched.doing("update it")?;
        Ok(())
    }

    pub fn set_ready(&mut self, message: &str) {
        self.set_condition(READY, "True", READY, message);
    }

    pub fn set_not_ready(&mut self, problem: &Problem) {
        // A cloud that does not answer says nothing against what was ready.
        let was_ready = self.ready().is_some_and(|ready| ready.status != "False");
        let is_unknown = problem.nature == Nature::Unknown && was_ready && !self.is_deleted();
        let status = if is_unknown { "Unknown" } else { "False" };
        self.is_troubled = matches!(problem.nature, Nature::Failed | Nature::Unknown);
        self.set_condition(READY, status, problem.reason, problem.message());
    }

    /// The `Ready` condition, as it will be saved.
    pub fn ready(&mut self) -> Option<&Condition> {
        K::conditions(&mut self.status).get(READY)
    }

    /// Says that deletion has begun, unless the condition already tells how that is going.
    pub async fn announce_deletion(&mut self) -> Result<()> {
        let generation = self.object.meta().generation;
        let is_outdated = |ready: &Condition| {
            ready.observed_generation != generation || ready.reason.starts_with("WaitingFor")
        };
        if self.ready().is_none_or(is_outdated) {
            self.set_condition(READY, "False", "Deleting", "");
        }
        self.save().await
    }

    fn set_condition(&mut self, name: &str, status: &str, reason: &str, message: &str) {
        K::conditions(&mut self.status).set(Condition {
            type_: name.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: shortened(message, LONGEST_MESSAGE),
            observed_generation: self.object.meta().generation,
            last_transition_time: Time(Timestamp::now()),
        });
    }

    /// Writes the status if it has changed, with an event if `Ready` has a new reason.
    pub async fn save(&mut self) -> Result<()> {
        let mut old = self.object.status().cloned().unwrap_or_default();
        if old == self.status {
            return Ok(());
        }
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": self.object.uid()},
            {"op": "add", "path": "/status", "value": self.status},
        ]);
        let operations = serde_json::from_value(operations).map_err(kube::Error::SerdeError)?;
        let (name, patch) = (self.object.name_any(), Patch::<()>::Json(operations));
        let patched = self.api.patch_status(&name, &patch_params(), &patch).await;
        self.object = patched.doing("write its status")?;

        let old = K::conditions(&mut old).get(READY);
        if let Some(new) = self.ready().cloned()
            && old.is_none_or(|old| old.reason != new.reason)
        {
            let level = if self.is_troubled {
                EventType::Warning
            } else {
                EventType::Normal
            };
            self.publish(level, &new.reason, &new.message).await;
        }
        Ok(())
    }

    /// Tells of something in the log and in an event.
    pub async fn publish(&self, level: EventType, reason: &str, note: &str) {
        let object = self.title();
        match level {
            EventType::Normal => tracing::info!(object, reason, note),
            EventType::Warning => tracing::warn!(object, reason, note),
        }
        let event = Event {
            type_: level,
            reason: reason.to_owned(),
            note: Some(shortened(note, LONGEST_NOTE)),
            action: "Reconcile".to_owned(),
            secondary: None,
        };
        // A namespace that is being deleted takes no events.
        if let Err(error) = self
            .cx
            .recorder
            .publish(&event, &self.object.object_ref(&()))
            .await
        {
            tracing::debug!(object, "cannot publish an event: {error}");
        }
    }

    fn title(&self) -> String {
        title(&self.object)
    }
}

/// `ONEMachine team/web-0`.
pub fn title<K: Reconciled>(object: &K) -> String {
    let namespace = object.namespace().unwrap_or_default();
    format!("{} {namespace}/{}", K::kind(&()), object.name_any())
}

pub fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(env!("CARGO_PKG_NAME").to_owned()),
        ..PatchParams::default()
    }
}

fn shortened(text: &str, most: usize) -> String {
    match text.len() > most {
        true => format!("{}…", &text[..text.floor_char_boundary(most)]),
        false => text.to_owned(),
    }
}
