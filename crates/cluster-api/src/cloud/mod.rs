//! What is done in OpenNebula. Nothing here calls Kubernetes.

mod address;
pub mod blueprint;
pub mod credentials;
pub mod declared;
mod explain;
pub mod identity;
pub mod load_balancer;
pub mod plan;
pub mod resolver;
pub mod router;
pub mod services;
pub mod vm;

use opennebula_client::{Client, Kind, Object};

/// Whether the object belongs to the user whom the client signs in as.
fn is_own<K: Kind>(client: &Client, object: &Object<K>) -> bool {
    let owner = object.owner.as_ref();
    owner.is_some_and(|owner| owner.uname == client.username())
}

/// Deletes an object that may be gone already, as it is after a reply was lost.
async fn delete<K: Kind>(client: &Client, object: &Object<K>) -> opennebula_client::Result<()> {
    let is_gone = |client: Client| async move {
        Ok(match client.find(object.id).await? {
            Some(_) => None,
            None => Some(()),
        })
    };
    match client.once(|| client.delete(object.id), is_gone).await {
        Err(error) if error.is_not_found() => Ok(()),
        outcome => outcome,
    }
}
