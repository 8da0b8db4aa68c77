//! Attaching, detaching and changing one device, each with its wait.
//!
//! Each function leaves in `vm` what came of it.

use std::collections::BTreeMap;

use opennebula_client::{Client, NetworkId, UpdateMode, Vector};

use super::device::{DeviceKind, groups, id_of, network_groups};
use super::grown_size;
use super::source::name_image_owner;
use super::state::Vm;
use super::transition::Transition;
use crate::{Error, ErrorKind, Result, marker};

/// Makes any change that shows in the VM's state at once. See [`Transition::run`].
pub async fn change<W>(
    client: &Client,
    vm: &mut Vm,
    goal: &str,
    is_done: &(dyn Fn(&Vm) -> bool + Sync),
    write: impl Fn() -> W,
) -> Result<()>
where
    W: Future<Output = opennebula_client::Result<()>>,
{
    *vm = Transition::immediate(goal, is_done)
        .run(client, vm.id, write)
        .await?;
    Ok(())
}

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

/// Attaches a device, and returns it as the server holds it. The request must have a
/// [`marker`], and nothing is done if the VM has a device with that marker already.
pub async fn attach(client: &Client, vm: &mut Vm, request: &Vector) -> Result<Vector> {
    if request.get(marker::KEY).is_none() {
        let reason = format!("The device has no {}.", marker::KEY);
        return Err(Error::new(ErrorKind::Invalid, reason));
    }
    let (kind, id, mut request) = (DeviceKind::of(request), vm.id, request.clone());
    if kind == DeviceKind::Disk {
        name_image_owner(client, &mut request).await?;
    }
    let request = &request;
    let write = || async move {
        match kind {
            DeviceKind::Disk => client.vm_attach_disk(id, request).await,
            _ => client.vm_attach_nic(id, request).await,
        }
    };
    let goal = format!("to attach its {}", kind.noun());
    change(
        client,
        vm,
        &goal,
        &|vm| find_marked(vm, request).is_some(),
        write,
    )
    .await?;
    let held = find_marked(vm, request).cloned();
    held.ok_or_else(|| Error::new(ErrorKind::Failed, "It was detached again at once."))
}

/// Detaches a device that the VM has. The data of a disk goes with it, unless its image is persistent.
pub async fn detach(client: &Client, vm: &mut Vm, held: &Vector) -> Result<()> {
    let (kind, vm_id) = (DeviceKind::of(held), vm.id);
    let Some(id) = id_of(held) else {
        return Ok(());
    };
    grown_size::note(client, held).await?;
    let write = || async move {
        match kind {
            DeviceKind::Disk => client.vm_detach_disk(vm_id, id).await,
            _ => client.vm_detach_nic(vm_id, id).await,
        }
    };
    let goal = format!("to detach its {}", kind.noun());
    change(
        client,
        vm,
        &goal,
        &|vm| find_by_id(vm, held).is_none(),
        write,
    )
    .await
}

/// Grows a disk to `size` MB.
pub async fn grow(client: &Client, vm: &mut Vm, disk: u32, mut size: u64) -> Result<()> {
    let held = vm.disks().find(|held| id_of(held) == Some(disk));
    if let Some(held) = held {
        size = size.max(grown_size::least(client, held).await?);
    }
    let is_done = |vm: &Vm| {
        let mut disks = vm.disks();
        disks.any(|held| id_of(held) == Some(disk) && held.parsed("SIZE") >= Some(size))
    };
    let id = vm.id;
    let write = || client.vm_resize_disk(id, disk, size);
    change(client, vm, "to grow its disk", &is_done, write).await
}

/// Whether [`edit_nic`] can change this attribute of a NIC.
pub fn is_editable(key: &str) -> bool {
    key == "SECURITY_GROUPS" || is_limit(key)
}

fn is_limit(key: &str) -> bool {
    key.starts_with("INBOUND_") || key.starts_with("OUTBOUND_")
}

/// Changes a NIC's security groups and bandwidth limits from `written` to `wanted`, without unplugging it.
pub async fn edit_nic(
    client: &Client,
    vm: &mut Vm,
    nic: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let (Some(id), Some(held)) = (id_of(nic), find_by_id(vm, nic).cloned()) else {
        return Ok(());
    };
    set_groups(client, vm, id, &held, written, wanted).await?;
    set_limits(client, vm, id, &held, written, wanted).await
}

async fn set_groups(
    client: &Client,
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
        dropped = &dropped - &network_groups(&client.info(network).await?, held);
    }
    let added = (&wanted - &attached).into_iter().map(|group| (group, true));
    let vm_id = vm.id;
    // Adding first never leaves the NIC with less than it will have.
    for (group, is_added) in added.chain(dropped.into_iter().map(|group| (group, false))) {
        let has_group = |nic: &Vector| groups(nic.get("SECURITY_GROUPS")).contains(&group);
        let is_done = |vm: &Vm| find_by_id(vm, held).is_some_and(has_group) == is_added;
        let write = || async move {
            if is_added {
                client.vm_attach_security_group(vm_id, id, group).await
            } else {
                client.vm_detach_security_group(vm_id, id, group).await
            }
        };
        change(client, vm, "to change its security groups", &is_done, write).await?;
    }
    Ok(())
}

async fn set_limits(
    client: &Client,
    vm: &mut Vm,
    id: u32,
    held: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let limits = |nic: &Vector| -> BTreeMap<String, String> {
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
    let write = || client.vm_update_nic(vm_id, id, &sent, UpdateMode::Replace);
    change(
        client,
        vm,
        "to change its bandwidth limits",
        &is_done,
        write,
    )
    .await
}
