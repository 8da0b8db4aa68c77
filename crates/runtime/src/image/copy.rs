//! Copying an image.

use opennebula_client::{Client, DatastoreId, ImageId};

use super::wait_until_ready;
use crate::{Result, create, storage};

/// Starts to clone an image, exactly once, when that is ready. Without `datastore`, the clone stays in its original's.
pub async fn clone(
    client: &Client,
    original: ImageId,
    name: &str,
    datastore: Option<DatastoreId>,
) -> Result<ImageId> {
    wait_until_ready(client, original).await?;
    let clone = || {
        create::once_named(client, name, || {
            client.image_clone(original, name, datastore)
        })
    };
    match datastore {
        Some(datastore) => storage::once_monitored(client, datastore, clone).await,
        None => clone().await,
    }
}

/// This user's persistent image called `name`, which is first cloned from `original` if there is none.
pub async fn persistent_copy(client: &Client, original: ImageId, name: &str) -> Result<ImageId> {
    let id = match create::own_named(client, name).await?.pop() {
        Some(id) => id,
        None => clone(client, original, name, None).await?,
    };
    if !wait_until_ready(client, id).await?.is_persistent() {
        client.image_set_persistent(id, true).await?;
    }
    Ok(id)
}
