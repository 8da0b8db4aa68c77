//! A mark that tells what we made from all else, since the server reuses IDs and names.

use opennebula_client::{Kind, Object, Template, Vector, VmId};

/// The attribute that holds it, on an object or inside a device.
pub const KEY: &str = "TF_MARKER";

/// The attribute of a persistent image that holds the size in MB that its disk was grown to.
pub const GROWN_SIZE_KEY: &str = "TF_GROWN_SIZE";

/// The attribute of an uploaded image that holds the SHA-256 of what was sent.
pub const CHECKSUM_KEY: &str = "TF_SHA256";

/// Starts the mark of a device that is managed apart from its VM.
const ATTACHMENT_PREFIX: &str = "attachment-";

/// A mark that nothing has yet.
pub fn fresh() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Whether a mark is a [`fresh`] one, alone or as an attachment's, and no key that a caller chose.
pub fn is_random(mark: &str) -> bool {
    let own = mark.strip_prefix(ATTACHMENT_PREFIX);
    let random = own.and_then(|it| it.rsplit('-').next()).unwrap_or(mark);
    random.len() == 16 && random.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Whether the object was made with this mark.
pub fn is_on<K: Kind>(object: &Object<K>, marker: &str) -> bool {
    object.editable().get(KEY) == Some(marker)
}

/// What starts the mark of a device that is managed apart from this VM. It names the VM, because a
/// template that is saved from that keeps its devices' marks.
pub fn attachment_prefix(vm: VmId) -> String {
    format!("{ATTACHMENT_PREFIX}{vm}-")
}

/// Whether a disk or NIC is managed apart from the VM with this `TEMPLATE`.
pub fn is_attachment(vm: &Template, device: &Vector) -> bool {
    let mark = device
        .get(KEY)
        .and_then(|mark| mark.strip_prefix(ATTACHMENT_PREFIX));
    // Older marks name no VM.
    mark.is_some_and(|mark| {
        mark.split_once('-')
            .is_none_or(|(id, _)| vm.get("VMID") == Some(id))
    })
}
