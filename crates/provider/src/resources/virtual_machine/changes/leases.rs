//! Addresses that are to come back: how to ask for one, and the note of those that a failure left released.

use std::collections::BTreeMap;

use opennebula_client::Vector;
use opennebula_runtime::vm::device::DeviceKind;

use crate::framework::Context;
use crate::resources::virtual_machine::devices::kind::ADDRESSES;

const NOTE: &str = "lost_leases";
const KIND: &str = "KIND";

/// The one key and value that ask for the lease of `nic`. The other addresses follow from it.
pub fn address_of(nic: &Vector) -> Option<(&'static str, &str)> {
    let mut keys = ADDRESSES.into_iter();
    keys.find_map(|key| Some((key, nic.get(key)?)))
}

/// Whether attaching this device takes whichever address is free.
pub fn asks_for_any(request: &Vector) -> bool {
    DeviceKind::of(request) != DeviceKind::Disk && address_of(request).is_none()
}

/// The leases that an earlier apply released and could not get back.
pub fn lost(cx: &Context) -> Vec<Vector> {
    let noted: Vec<BTreeMap<String, String>> = cx.note(NOTE).unwrap_or_default();
    let decode = |mut pairs: BTreeMap<String, String>| {
        let mut lease = Vector::new(&pairs.remove(KIND)?);
        lease.extend(pairs);
        Some(lease)
    };
    noted.into_iter().filter_map(decode).collect()
}

pub fn has_lost_lease(cx: &Context) -> bool {
    !lost(cx).is_empty()
}

/// Keeps the leases of `nics` for the next apply to ask for.
pub fn note_lost(cx: &Context, nics: &[Vector]) {
    let encode = |nic: &Vector| {
        let (key, address) = address_of(nic)?;
        let network = nic.get(DeviceKind::Nic.source_key())?;
        Some(serde_json::json!({ KIND: nic.name(), "NETWORK_ID": network, key: address }))
    };
    let leases: Vec<_> = nics.iter().filter_map(encode).collect();
    if !leases.is_empty() || !lost(cx).is_empty() {
        cx.set_note(NOTE, leases);
    }
}
