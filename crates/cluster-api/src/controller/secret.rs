//! Secrets. They are read one at a time and by name, always in the namespace of the object at hand.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::api::Patch;
use kube::{Api, Resource, ResourceExt};
use serde_json::{Value, json};

use super::clouds::Cloud;
use super::reconcile::Reconciled;
use super::session::{Session, patch_params};
use crate::api::ONECluster;
use crate::cloud::credentials::Login;
use crate::cloud::identity::digest;
use crate::problem::{Doing, Nature, Problem, Result};

impl<K: Reconciled> Session<'_, K> {
    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.cx.kube.clone(), &self.namespace())
    }

    async fn secret(&self, name: &str) -> Result<Option<Secret>> {
        let secret = self.secrets().get_opt(name).await;
        secret.doing(format_args!("read Secret {name:?}"))
    }

    /// The cloud that the Secret of this name leads to.
    pub async fn connect(&self, name: &str) -> Result<Arc<Cloud>> {
        let Some(secret) = self.secret(name).await? else {
            let message = format!("There is no Secret {name:?} in this namespace.");
            return Err(Problem::new(Nature::Unknown, "InvalidCredentials", message));
        };
        let login = Login::from_secret(name, |key| value(&secret, key))?;
        self.cx.clouds.connect(login)
    }

    /// What a bootstrap provider has written to the Secret of this name.
    pub async fn bootstrap_data(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let data = self.secret(name).await?.and_then(|it| value(&it, "value"));
        Ok(data.filter(|data| !data.is_empty()))
    }
}

impl Session<'_, ONECluster> {
    /// Makes the cluster an owner of its Secret, so that it moves along. A finalizer keeps the
    /// credentials until the cluster is gone, even if a whole manifest or namespace is deleted at once.
    pub async fn hold_secret(&mut self) -> Result<()> {
        let name = self.object.spec.secret_name.clone();
        if self.status.secret_name.as_ref() != Some(&name) {
            self.release_secret(true).await?;
            self.status.secret_name = Some(name.clone());
            self.save().await?;
        }
        let Some(secret) = self.secret(&name).await? else {
            return Ok(());
        };
        let (finalizer, uid) = (self.secret_finalizer(), self.object.metadata.uid.as_ref());
        let is_owned = secret
            .owner_references()
            .iter()
            .any(|it| Some(&it.uid) == uid);
        let is_held = is_owned && secret.finalizers().contains(&finalizer);
        if is_held || secret.metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let owner = self.object.owner_ref(&());
        let metadata = json!({"finalizers": [finalizer], "ownerReferences": [owner]});
        self.patch_secret(&name, metadata).await
    }

    /// Lets the Secret be deleted. Unless it is `disowned` too, it goes with its last owner.
    pub async fn release_secret(&self, disowned: bool) -> Result<()> {
        let mut metadata =
            json!({"$deleteFromPrimitiveList/finalizers": [self.secret_finalizer()]});
        let name = match &self.status.secret_name {
            Some(name) => name,
            // After a move, which drops the status.
            None if !disowned => &self.object.spec.secret_name,
            None => return Ok(()),
        };
        let Some(secret) = self.secret(name).await? else {
            return Ok(());
        };
        if disowned && !secret.owner_references().is_empty() {
            metadata["ownerReferences"] = json!([{"$patch": "delete", "uid": self.object.uid()}]);
        }
        self.patch_secret(name, metadata).await
    }

    /// Each cluster has its own, since several may share a Secret.
    fn secret_finalizer(&self) -> String {
        format!("{}/{}", Self::finalizer(), digest(&self.object.name_any()))
    }

    async fn patch_secret(&self, name: &str, metadata: Value) -> Result<()> {
        let patch = Patch::Strategic(json!({"metadata": metadata}));
        let patched = self
            .secrets()
            .patch_metadata(name, &patch_params(), &patch)
            .await;
        patched
            .map(drop)
            .doing(format_args!("update Secret {name:?}"))
    }
}

fn value(secret: &Secret, key: &str) -> Option<Vec<u8>> {
    Some(secret.data.as_ref()?.get(key)?.0.clone())
}
