//! A mark that tells what we made from all else, since the server reuses IDs and names.

use opennebula_client::{Client, Error, Id, Kind, Owner, Result};

/// The attribute that holds it, on an object or inside a device.
pub const KEY: &str = "TF_MARKER";

/// The attribute of a persistent image that holds the size in MB that its disk was grown to.
pub const GROWN_SIZE_KEY: &str = "TF_GROWN_SIZE";

/// A mark that nothing has yet.
pub fn fresh() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The object that was given `marker`, if the call that made it arrived.
pub async fn find<K: Kind>(client: &Client, marker: &str) -> Result<Option<Id<K>>> {
    let pool = client.fresh_pool::<K>().await?;
    Ok(pool
        .iter()
        .find(|object| object.editable().get(KEY) == Some(marker))
        .map(|object| object.id))
}

/// Our own objects called `name`.
pub async fn named<K: Kind>(client: &Client, name: &str) -> Result<Vec<Id<K>>> {
    let pool = client.fresh_pool::<K>().await?;
    let is_ours = |owner: &Owner| owner.uname == client.username();
    let ours = pool
        .iter()
        .filter(|object| object.name == name && object.owner.as_ref().is_none_or(is_ours));
    Ok(ours.map(|object| object.id).collect())
}

/// The one object of ours called `name` that is not among those seen `before` a call.
pub async fn find_new<K: Kind>(
    client: &Client,
    name: &str,
    before: &[Id<K>],
) -> Result<Option<Id<K>>> {
    let mut found = named(client, name).await?;
    found.retain(|id| !before.contains(id));
    match found.as_slice() {
        [] | [_] => Ok(found.pop()),
        several => Err(Error::Name {
            noun: K::NOUN,
            name: name.to_owned(),
            matches: several.iter().map(|id| id.get()).collect(),
        }),
    }
}
