//! The size of a persistent image whose record lags behind its file.
//!
//! On `local` and `ssh` storage, the server records that an image has grown only when its VM ends.
//! After a detach it would take a smaller size for growth, and cut the file short. So we note the
//! size on the image.

use opennebula_client::{Client, ImageId, Template, UpdateMode, Vector};

use crate::Result;
use crate::marker::GROWN_SIZE_KEY;

fn persistent_image(disk: &Vector) -> Option<ImageId> {
    match disk.get("PERSISTENT") {
        Some("YES") => disk.parsed("IMAGE_ID"),
        _ => None,
    }
}

/// Notes the size of a disk that is about to be detached, if its image's record lacks it.
pub async fn note(client: &Client, disk: &Vector) -> Result<()> {
    let (Some(id), Some(size)) = (persistent_image(disk), disk.parsed::<u64>("SIZE")) else {
        return Ok(());
    };
    if Some(size) <= disk.parsed("ORIGINAL_SIZE") {
        return Ok(());
    }
    let noted = async {
        if client.info(id).await?.size() >= size {
            return Ok(());
        }
        let note = Template::new().with(GROWN_SIZE_KEY, size);
        client.update(id, &note, UpdateMode::Merge).await
    };
    match noted.await {
        // Whoever may not change the image may not resize its disk either.
        Err(error) if error.is_unauthorized() => Ok(()),
        noted => Ok(noted?),
    }
}

/// The least size to which `disk` can be resized without losing its end.
pub async fn least(client: &Client, disk: &Vector) -> Result<u64> {
    let Some(id) = persistent_image(disk) else {
        return Ok(0);
    };
    let image = client.info(id).await?;
    Ok(image.template.parsed(GROWN_SIZE_KEY).unwrap_or(0))
}
