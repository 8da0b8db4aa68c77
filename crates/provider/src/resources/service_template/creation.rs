//! Making a service or a service template exactly once.

use std::sync::atomic::{AtomicUsize, Ordering};

use opennebula_client::{Client, Id, Kind, Object, Result};

/// The key in a body that holds our marker. OneFlow keeps keys that it does not know.
pub const MARKER: &str = "tf_marker";

/// The documents that were given `mark`, oldest first.
pub async fn marked<K: Kind>(client: &Client, mark: &str) -> Result<Vec<Object<K>>> {
    let mut pool = client.fresh_pool::<K>().await?;
    pool.retain(|found| found.flow_body().is_ok_and(|body| body[MARKER] == mark));
    Ok(pool)
}

/// Runs `write`, which sends `mark`. Returns what it made, and any twins for the caller to delete.
///
/// A busy OneFlow can act on a request long after its connection is gone, and so after a repeat.
pub async fn create<K: Kind, W>(
    client: &Client,
    mark: &str,
    write: impl Fn() -> W,
) -> Result<(Id<K>, Vec<Object<K>>)>
where
    W: Future<Output = Result<Id<K>>>,
{
    let sends = AtomicUsize::new(0);
    let counted = || {
        sends.fetch_add(1, Ordering::Relaxed);
        write()
    };
    let find = |client: Client| async move {
        Ok(marked::<K>(&client, mark)
            .await?
            .first()
            .map(|found| found.id))
    };
    let id = client.once(counted, find).await?;
    let mut twins = Vec::new();
    if sends.into_inner() > 1 {
        // A failure here must not lose the ID.
        twins = marked(client, mark).await.unwrap_or_default();
        twins.retain(|twin| twin.id != id);
    }
    Ok((id, twins))
}
