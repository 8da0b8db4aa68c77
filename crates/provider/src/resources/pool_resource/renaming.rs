//! Renaming an object, also where two of them swap their names.

use opennebula_client::{Id, Kind, Object};

use crate::framework::{Operation, Result};

fn name_aside<K>(id: Id<K>) -> String {
    format!("being-renamed-{id}")
}

/// If `name` is still taken and this run wants the object's present one for another, it gives that up meanwhile.
pub async fn rename<K: Kind>(op: &Operation<'_>, object: &Object<K>, name: &str) -> Result<()> {
    let outcome = op.rename(object.id, name).await;
    let is_wanted = op
        .cx
        .provider
        .upcoming
        .object_named::<K>(&object.name)
        .is_some();
    if is_wanted && outcome.as_ref().is_err_and(|error| error.is_name_taken()) {
        op.rename(object.id, &name_aside(object.id)).await?;
    }
    Ok(outcome?)
}

/// Takes `name` back, if the object gave it up for nothing and it is still free. The state records whichever it has.
pub async fn step_back<K: Kind>(op: &Operation<'_>, id: Id<K>, name: &str) {
    let client = op.cleanup_client();
    if client
        .info(id)
        .await
        .is_ok_and(|object| object.name == name_aside(id))
    {
        let _ = client.rename(id, name).await;
    }
}
