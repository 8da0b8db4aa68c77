//! The boot order, which names devices by IDs that a detach can take away.

use opennebula_client::Template;
use opennebula_runtime::vm::device::id_of;

use super::devices::lists::{DeviceLists, recorded_id};
use crate::resources::virtual_machine::devices::kind::BlockKind;

/// The devices of one kind that a boot order can name.
pub struct Bootable {
    /// `disk` or `nic`.
    pub kind: &'static str,
    /// The IDs that the VM has.
    pub ids: Vec<u32>,
    /// The ID of each block, where it is known.
    pub blocks: Vec<Option<u32>>,
}

impl Bootable {
    /// For the blocks of `devices`, on a VM with this template.
    pub fn of<K: DeviceLists>(devices: &K, vm: &Template) -> Self {
        let blocks = devices.lists().blocks.items().iter();
        Self {
            kind: K::KIND.block(),
            ids: vm.vectors(K::KIND.vector()).filter_map(id_of).collect(),
            blocks: blocks
                .filter(|it| !K::is_blank(it))
                .map(recorded_id::<K>)
                .collect(),
        }
    }
}

/// The entries of an order such as `disk0,nic1`, or the first that is not one.
pub fn parse(order: &str) -> Result<Vec<(&'static str, u32)>, &str> {
    let entry = |text: &str| {
        let text = text.to_lowercase();
        ["disk", "nic"]
            .into_iter()
            .find_map(|kind| Some((kind, text.strip_prefix(kind)?.parse().ok()?)))
    };
    order
        .split(',')
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(|text| entry(text).ok_or(text))
        .collect()
}

/// The device that an entry means: the one with that ID, or else the block in that position,
/// whose ID may not be known yet.
fn find(devices: &[Bootable], kind: &str, number: u32) -> Option<Option<u32>> {
    let devices = devices.iter().find(|devices| devices.kind == kind)?;
    if devices.ids.contains(&number) {
        Some(Some(number))
    } else {
        devices.blocks.get(number as usize).copied()
    }
}

/// The order as the server must have it, without entries that mean nothing any more.
pub fn resolve(order: &str, devices: &[Bootable]) -> String {
    let entries = parse(order).unwrap_or_default().into_iter();
    let resolved: Vec<_> = entries
        .filter_map(|(kind, number)| Some(format!("{kind}{}", find(devices, kind, number)??)))
        .collect();
    resolved.join(",")
}

/// The first entry that means no device.
pub fn dangling(order: &str, devices: &[Bootable]) -> Option<String> {
    let mut entries = parse(order).unwrap_or_default().into_iter();
    entries
        .find(|(kind, number)| find(devices, kind, *number).is_none())
        .map(|(kind, number)| format!("{kind}{number}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_id_means_the_block_in_that_position() {
        let disks = [Bootable {
            kind: "disk",
            ids: vec![1, 3],
            blocks: vec![Some(3), Some(1)],
        }];
        assert_eq!(resolve("disk0, DISK1,disk2,nic0", &disks), "disk3,disk1");
        assert_eq!(dangling("disk0,disk2", &disks).as_deref(), Some("disk2"));
        assert_eq!(parse("disk0,hd"), Err("hd"));
    }
}
