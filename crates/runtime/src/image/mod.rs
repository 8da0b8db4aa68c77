//! Making images from disks, backups and local files, and growing them.
//!
//! A function that makes an image in several steps leaves its ID in `made` as soon as there is
//! one, so that the caller has it after a failure too.

pub(crate) mod backup;
mod copy;
mod file_server;
mod grow;
mod save;
mod upload;

pub use backup::{Extraction, Restored, restore};
pub use copy::{clone, persistent_copy};
pub use file_server::Route;
pub use grow::{grow, size_of};
pub use save::{SourceDisk, save_disk};
pub use upload::{Checksums, Content, upload};

use opennebula_client::{Client, ImageId, Object, kind};

use crate::{Result, conditions, wait};

type Image = Object<kind::Image>;

async fn wait_until_ready(client: &Client, id: ImageId) -> Result<Image> {
    wait::until(client, id, "to be ready", conditions::image_ready).await
}
