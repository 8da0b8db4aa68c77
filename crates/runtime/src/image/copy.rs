//! Copying an image.

use opennebula_client::{Client, DatastoreId, ImageId};

use super::{Image, wait_until_ready};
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

/// This user's persistent image `STEM-of-ID`, whatever image that ID is of. If there is none, it is first cloned from `original`.
pub async fn persistent_copy(client: &Client, original: ImageId, stem: &str) -> Result<ImageId> {
    let prefix = format!("{stem}-of-");
    let is_it = |image: &Image| {
        let source = image.name.strip_prefix(&prefix);
        source.is_some_and(|id| id.parse::<u32>().is_ok())
            && image
                .owner
                .as_ref()
                .is_some_and(|owner| owner.uname == client.username())
    };
    let id = match client.fresh_pool().await?.into_iter().rfind(is_it) {
        Some(copy) => copy.id,
        None => clone(client, original, &format!("{prefix}{original}"), None).await?,
    };
    if !wait_until_ready(client, id).await?.is_persistent() {
        client.image_set_persistent(id, true).await?;
    }
    Ok(id)
}
