//! The calls that attach, detach and change one device, each with its wait.

use std::collections::BTreeMap;

use opennebula_client::{NetworkId, UpdateMode, Vector};

use super::catalog::{name_owner, network_groups};
use super::kind::{DeviceKind, id_of};
use super::matching::groups;
use super::true_size;
use crate::framework::{Failure, Operation, Result, marker};
use crate::resources::virtual_machine::power::{Vm, hot_plug};

/// The device that `request` made, by its marker.
pub fn find_marked<'a>(vm: &'a Vm, request: &Vector) -> Option<&'a Vector> {
    let mark = request.get(marker::KEY)?;
    let mut devices = vm.template.vectors(request.name());
    devices.find(|held| held.get(marker::KEY) == Some(mark))
}

fn find_by_id<'a>(vm: &'a Vm, device: &Vector) -> Option<&'a Vector> {
    let mut devices = vm.template.vectors(device.name());
    devices.find(|held| id_of(held) == id_of(device))
}

/// Attaches a marked device, and returns it as the server holds it.
pub async fn attach(op: &Operation<'_>, vm: &mut Vm, request: &Vector) -> Result<Vector> {
    let (kind, id, mut request) = (DeviceKind::of(request), vm.id, request.clone());
    if kind == DeviceKind::Disk {
        name_owner(op, &mut request).await?;
    }
    let request = &request;
    let write = || async move {
        match kind {
            DeviceKind::Disk => op.vm_attach_disk(id, request).await,
            _ => op.vm_attach_nic(id, request).await,
        }
    };
    let goal = format!("to attach its {}", kind.noun());
    hot_plug(
        op,
        vm,
        &goal,
        &|vm| find_marked(vm, request).is_some(),
        write,
    )
    .await?;
    let held = find_marked(vm, request).cloned();
    held.ok_or_else(|| Failure::new("It was detached again at once."))
}

pub async fn detach(op: &Operation<'_>, vm: &mut Vm, held: &Vector) -> Result<()> {
    let (kind, vm_id) = (DeviceKind::of(held), vm.id);
    let Some(id) = id_of(held) else {
        return Ok(());
    };
    true_size::note(op, held).await?;
    let write = || async move {
        match kind {
            DeviceKind::Disk => op.vm_detach_disk(vm_id, id).await,
            _ => op.vm_detach_nic(vm_id, id).await,
        }
    };
    let goal = format!("to detach its {}", kind.noun());
    hot_plug(op, vm, &goal, &|vm| find_by_id(vm, held).is_none(), write).await
}

pub async fn grow(op: &Operation<'_>, vm: &mut Vm, disk: u32, mut size: u64) -> Result<()> {
    let held = vm.disks().find(|held| id_of(held) == Some(disk));
    if let Some(held) = held {
        size = size.max(true_size::least(op, held).await?);
    }
    let is_done = |vm: &Vm| {
        let mut disks = vm.disks();
        disks.any(|held| id_of(held) == Some(disk) && held.parsed("SIZE") >= Some(size))
    };
    let id = vm.id;
    let write = || op.vm_resize_disk(id, disk, size);
    hot_plug(op, vm, "to grow its disk", &is_done, write).await
}

/// Changes a NIC's security groups and bandwidth limits from `written` to `wanted`, without unplugging it.
pub async fn edit_nic(
    op: &Operation<'_>,
    vm: &mut Vm,
    nic: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let (Some(id), Some(held)) = (id_of(nic), find_by_id(vm, nic).cloned()) else {
        return Ok(());
    };
    set_groups(op, vm, id, &held, written, wanted).await?;
    set_limits(op, vm, id, &held, written, wanted).await
}

async fn set_groups(
    op: &Operation<'_>,
    vm: &mut Vm,
    id: u32,
    held: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let [attached, written, wanted] =
        [held, written, wanted].map(|nic| groups(nic.get("SECURITY_GROUPS")));
    let mut dropped = &(&written - &wanted) & &attached;
    if !dropped.is_empty()
        && let Some(network) = held.parsed::<NetworkId>("NETWORK_ID")
    {
        // A new NIC would get the network's groups regardless, so this one keeps them.
        dropped = &dropped - &network_groups(&op.info(network).await?, held);
    }
    let added = (&wanted - &attached).into_iter().map(|group| (group, true));
    let vm_id = vm.id;
    // Adding first never leaves the NIC with less than it will have.
    for (group, is_added) in added.chain(dropped.into_iter().map(|group| (group, false))) {
        let has_group = |nic: &Vector| groups(nic.get("SECURITY_GROUPS")).contains(&group);
        let is_done = |vm: &Vm| find_by_id(vm, held).is_some_and(has_group) == is_added;
        let write = || async move {
            if is_added {
                op.vm_attach_security_group(vm_id, id, group).await
            } else {
                op.vm_detach_security_group(vm_id, id, group).await
            }
        };
        hot_plug(op, vm, "to change its security groups", &is_done, write).await?;
    }
    Ok(())
}

async fn set_limits(
    op: &Operation<'_>,
    vm: &mut Vm,
    id: u32,
    held: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let limits = |nic: &Vector| -> BTreeMap<String, String> {
        let is_limit = |key: &str| key.starts_with("INBOUND_") || key.starts_with("OUTBOUND_");
        nic.iter()
            .filter(|(key, value)| is_limit(key) && !value.is_empty())
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    };
    let mut next = limits(held);
    next.retain(|key, _| written.get(key).is_none());
    next.extend(limits(wanted));
    if next == limits(held) {
        return Ok(());
    }
    let mut sent = Vector::new(held.name()).with("NIC_ID", id);
    sent.extend(&next);
    let is_done = |vm: &Vm| find_by_id(vm, held).is_some_and(|nic| limits(nic) == next);
    let vm_id = vm.id;
    let write = || op.vm_update_nic(vm_id, id, &sent, UpdateMode::Replace);
    hot_plug(op, vm, "to change its bandwidth limits", &is_done, write).await
}
