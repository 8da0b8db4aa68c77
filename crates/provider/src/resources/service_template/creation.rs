//! Making a service or a service template exactly once.

use opennebula_client::{Client, Id, Kind, Object, Result};
use opennebula_runtime::create;

/// The key in a body that holds our marker. OneFlow keeps keys that it does not know.
pub const MARKER: &str = "tf_marker";

/// The marker in a document's body.
pub fn marker_of<K: Kind>(document: &Object<K>) -> Option<String> {
    Some(document.flow_body().ok()?[MARKER].as_str()?.to_owned())
}

/// The documents that were given `mark`, oldest first.
pub async fn marked<K: Kind>(client: &Client, mark: &str) -> Result<Vec<Id<K>>> {
    let mut pool = client.fresh_pool::<K>().await?;
    pool.retain(|found| marker_of(found).as_deref() == Some(mark));
    Ok(pool.iter().map(|found| found.id).collect())
}

/// Runs `write`, which sends `mark`. Returns what it made, and any twins for the caller to delete.
pub async fn create<K: Kind, W>(
    client: &Client,
    mark: &str,
    write: impl Fn() -> W,
) -> Result<(Id<K>, Vec<Id<K>>)>
where
    W: Future<Output = Result<Id<K>>>,
{
    let made = |client: Client| async move { marked(&client, mark).await };
    create::once_with_twins(client, write, made).await
}
