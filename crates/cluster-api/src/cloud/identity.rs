//! How an object in OpenNebula is known to belong to one in Kubernetes.

use opennebula_client::{Client, Kind, Object, Template, UpdateMode};
use opennebula_runtime::marker;
use sha2::{Digest, Sha256};

use crate::problem::{Doing, Result};

/// Tells our markers from those that a VM inherits from its template.
const PREFIX: &str = "capi/";

/// A Kubernetes object, as it stays through `clusterctl move`, which changes UIDs.
///
/// The name keeps a copied manifest apart from its original, and the token keeps apart two
/// management clusters that use the same names.
#[derive(Clone, Debug)]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    pub token: String,
    /// CAPONE had it first, so its objects may have no marker.
    pub is_adopted: bool,
}

impl Identity {
    pub fn marker(&self) -> String {
        format!("{PREFIX}{}/{}/{}", self.namespace, self.name, self.token)
    }

    pub fn owns<K: Kind>(&self, object: &Object<K>) -> bool {
        marker::is_on(object, &self.marker())
    }

    /// Marks an object that CAPONE made, or that has lost its marker.
    pub async fn adopt<K: Kind>(&self, client: &Client, object: &Object<K>) -> Result<()> {
        let mark = Template::new().with(marker::KEY, self.marker());
        let outcome = client.update(object.id, &mark, UpdateMode::Merge).await;
        outcome.doing(format_args!("adopt {object}"))
    }

    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// The `namespace/name` of what the object was made for, if it has a marker of ours.
pub fn made_for<K: Kind>(object: &Object<K>) -> Option<String> {
    let attributes = object.editable();
    let (path, _) = attributes
        .get(marker::KEY)?
        .strip_prefix(PREFIX)?
        .rsplit_once('/')?;
    Some(path.to_owned())
}

/// Sixteen hexadecimal digits that stand for `text`.
pub fn digest(text: &str) -> String {
    format!("{:.16x}", Sha256::digest(text))
}
