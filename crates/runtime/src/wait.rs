//! Blocking until one of the [`conditions`](crate::conditions) holds.

use opennebula_client::{Client, Id, Kind, Object, Progress};

use crate::Result;

/// Waits until `condition` holds for an object, and returns the object as it then was.
///
/// `goal` completes "waiting for virtual machine 7 …", as in "to run".
pub async fn until<K: Kind>(
    client: &Client,
    id: Id<K>,
    goal: &str,
    mut condition: impl FnMut(Option<&Object<K>>) -> Progress<()>,
) -> Result<Object<K>> {
    let judge = |seen: Option<&Object<K>>| match (condition(seen), seen) {
        (Progress::Done(()), Some(object)) => Progress::Done(object.clone()),
        (Progress::Done(()), None) => Progress::Failed("it was deleted".into()),
        (Progress::Pending(state), _) => Progress::Pending(state),
        (Progress::Failed(reason), _) => Progress::Failed(reason),
    };
    Ok(client.wait(id, goal, judge).await?)
}

/// Waits for a deletion that a driver carries out later.
pub async fn until_deleted<K: Kind>(
    client: &Client,
    id: Id<K>,
    condition: impl FnMut(Option<&Object<K>>) -> Progress<()>,
) -> Result<()> {
    Ok(client.wait(id, "to be deleted", condition).await?)
}
