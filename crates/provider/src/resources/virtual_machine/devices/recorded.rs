//! The devices that a state has on record, with what each one's block is known to have asked for.

use opennebula_client::{Template, Vector};
use opennebula_runtime::marker;
use opennebula_runtime::vm::device::{DeviceKind, source_of};

use super::kind::{DERIVED_ADDRESSES, is_numbered};
use super::lists::DeviceLists;
use super::matching::{Device, Origin};
use super::observe::{Located, locate};
use crate::framework::codec;
use crate::resources::virtual_machine::devices::kind::BlockKind;

/// A VM's devices of one kind, sorted by owner.
pub struct Recorded {
    /// Each block's device, if it is still there.
    pub blocks: Vec<Option<Device>>,
    pub inherited: Vec<Vector>,
    pub unmanaged: Vec<Vector>,
}

impl Recorded {
    /// `origin` is that of the blocks whose devices we did not attach. `wanted` is what is asked for now.
    pub fn of<K: DeviceLists>(vm: &Template, prior: &K, origin: Origin, wanted: &[Vector]) -> Self {
        let Located {
            blocks,
            inherited,
            unmanaged,
        } = locate(vm, prior);
        let pairs = blocks.into_iter().zip(prior.requests());
        let stored: Vec<_> = pairs
            .map(|(held, written)| Some(Device::of_block(held?, written, origin)))
            .collect();
        let all: Vec<_> = stored.iter().flatten().collect();
        let complete = |device: &Device| match device.origin {
            Origin::Configured => device.clone(),
            _ => reconstruct(device, &all, wanted),
        };
        Self {
            blocks: stored.iter().map(|it| it.as_ref().map(complete)).collect(),
            inherited: inherited.into_iter().cloned().collect(),
            unmanaged: unmanaged.into_iter().cloned().collect(),
        }
    }
}

impl Device {
    pub fn of_block(held: &Vector, mut written: Vector, origin: Origin) -> Self {
        let origin = match origin {
            Origin::Official if held.get(marker::KEY).is_some() => Origin::Configured,
            origin => origin,
        };
        let mut imported_groups = None;
        if origin == Origin::Imported {
            imported_groups = written.remove("SECURITY_GROUPS");
            written = Vector::new(held.name());
        }
        Self {
            written,
            origin,
            imported_groups,
            ..Self::without_block(held)
        }
    }
}

/// Makes up for a block that is not the configuration's own, from what the server holds.
fn reconstruct(device: &Device, all: &[&Device], wanted: &[Vector]) -> Device {
    let (held, kind) = (&device.held, DeviceKind::of(&device.held));
    let others = || all.iter().filter(|other| other.held != *held);
    let mut written = device.written.clone();
    // A value that two blocks have in the state, and the configuration still has, may be one block's alone.
    written.retain(|key, value| {
        let has = |vector: &Vector| vector.get(key) == Some(value);
        let may_be_borrowed = others().any(|other| has(&other.written)) && wanted.iter().any(has);
        if key == "NAME" {
            return !is_numbered(value);
        }
        !may_be_borrowed
            || matches!(key, "SIZE" | "SECURITY_GROUPS")
            || kind.identity_keys().contains(&key)
    });
    let tells_apart = |key: &&str| {
        let is_automatic = kind.unique_keys().contains(key)
            || DERIVED_ADDRESSES.contains(key)
            || (*key == "SIZE" && held.get("SIZE") == held.get("ORIGINAL_SIZE"));
        let mut alike = others().filter(|other| source_of(&other.held) == source_of(held));
        let is_its_own =
            held.get(key).is_some() && alike.any(|it| it.held.get(key) != held.get(key));
        let has_grown = *key == "SIZE" && !is_automatic;
        written.get(key).is_some() || has_grown || (is_its_own && !is_automatic)
    };
    let keys = codec::arguments(kind.schema()).map(|(key, _)| key);
    Device {
        traits: keys.filter(tells_apart).collect(),
        written,
        ..device.clone()
    }
}
