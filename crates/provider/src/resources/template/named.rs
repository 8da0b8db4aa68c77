//! What a template's devices refer to by name.

use opennebula_client::{Id, Kind, Vector};

use crate::framework::{Operation, Result};

/// The ID of the object that a device names, as in `IMAGE = "ubuntu", IMAGE_UNAME = "ann"`.
/// None if it gives an ID already, or no such object can be seen.
pub async fn named_id<K: Kind>(
    op: &Operation<'_>,
    device: &Vector,
    reference: &str,
) -> Result<Option<Id<K>>> {
    let key = |suffix: &str| {
        device
            .get(&format!("{reference}{suffix}"))
            .filter(|value| !value.is_empty())
    };
    let (Some(name), None) = (key(""), key("_ID")) else {
        return Ok(None);
    };
    let is_owner = |owner: &opennebula_client::Owner| match (key("_UID"), key("_UNAME")) {
        (Some(uid), _) => owner.uid.to_string() == uid,
        (None, uname) => owner.uname == uname.unwrap_or(op.username()),
    };
    let pool = op.pool::<K>().await?;
    Ok(pool
        .iter()
        .find(|object| object.name == name && object.owner.as_ref().is_some_and(is_owner))
        .map(|object| object.id))
}
