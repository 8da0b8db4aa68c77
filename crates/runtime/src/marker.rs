//! A mark that tells what we made from all else, since the server reuses IDs and names.

use opennebula_client::{Kind, Object, Vector};

/// The attribute that holds it, on an object or inside a device.
pub const KEY: &str = "TF_MARKER";

/// The attribute of a persistent image that holds the size in MB that its disk was grown to.
pub const GROWN_SIZE_KEY: &str = "TF_GROWN_SIZE";

/// Starts the mark of a device that is managed apart from its VM.
pub const ATTACHMENT_PREFIX: &str = "attachment-";

/// A mark that nothing has yet.
pub fn fresh() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Whether the object was made with this mark.
pub fn is_on<K: Kind>(object: &Object<K>, marker: &str) -> bool {
    object.editable().get(KEY) == Some(marker)
}

/// Whether a disk or NIC is managed apart from its VM.
pub fn is_attachment(device: &Vector) -> bool {
    device
        .get(KEY)
        .is_some_and(|mark| mark.starts_with(ATTACHMENT_PREFIX))
}
