//! Attaching, detaching and changing one device, each with its wait.
//!
//! Each function leaves in `vm` what came of it.

use std::sync::atomic::{AtomicUsize, Ordering};

use opennebula_client::{Client, Template, Vector};

use super::device::{DeviceKind, id_of};
use super::grown_size;
pub use super::nic::{edit_nic, is_editable};
use super::source::name_source_owner;
use super::state::Vm;
use super::transition::{Transition, wait_until_at_rest};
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

/// `device` as the VM holds it now.
pub fn find_by_id<'a>(vm: &'a Vm, device: &Vector) -> Option<&'a Vector> {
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
    name_source_owner(client, &mut request).await?;
    let request = &request;
    let sends = &AtomicUsize::new(0);
    let write = || async move {
        let outcome = match kind {
            DeviceKind::Disk => client.vm_attach_disk(id, request).await,
            _ => client.vm_attach_nic(id, request).await,
        };
        if !outcome.as_ref().is_err_and(|error| error.is_wrong_state()) {
            sends.fetch_add(1, Ordering::Relaxed);
        }
        outcome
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
    if sends.load(Ordering::Relaxed) > 1 {
        detach_twins(client, vm, request).await?;
    }
    let held = find_marked(vm, request).cloned();
    held.ok_or_else(|| Error::new(ErrorKind::Failed, "It was detached again at once."))
}

/// A call that was sent again may arrive twice.
async fn detach_twins(client: &Client, vm: &mut Vm, request: &Vector) -> Result<()> {
    client.sleep(client.late_call_limit()).await?;
    *vm = wait_until_at_rest(client, vm.id).await?;
    let devices = vm.template.vectors(request.name());
    let made = devices.filter(|held| held.get(marker::KEY) == request.get(marker::KEY));
    for twin in Vec::from_iter(made.skip(1).cloned()) {
        detach(client, vm, &twin).await?;
    }
    Ok(())
}

/// Detaches a device that the VM has. The data of a disk goes with it, unless its image is persistent.
pub async fn detach(client: &Client, vm: &mut Vm, held: &Vector) -> Result<()> {
    let (kind, vm_id) = (DeviceKind::of(held), vm.id);
    let Some(id) = id_of(held) else {
        return Err(Error::new(
            ErrorKind::Invalid,
            format!("The {} has no {}.", kind.noun(), kind.id_key()),
        ));
    };
    grown_size::note(client, held).await?;
    let write = || async move {
        match kind {
            DeviceKind::Disk => client.vm_detach_disk(vm_id, id).await,
            _ => client.vm_detach_nic(vm_id, id).await,
        }
    };
    let goal = format!("to detach its {}", kind.noun());
    let asks_guest = vm.is_running() && kind != DeviceKind::Alias;
    match change(client, vm, &goal, &|vm| find_by_id(vm, held).is_none(), write).await {
        Err(error) if asks_guest && *error.kind() == ErrorKind::Failed => Err(error
            .adding("The guest did not release it in time. It may still do so, and OpenNebula would go on listing it.")
            .with_kind(ErrorKind::UnplugIgnored)),
        outcome => outcome,
    }
}

/// Grows a disk to `size` MB, or to the size that its persistent image was grown to before if that is more.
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

/// Changes its CPU share, vCPUs or memory to those in `capacity`, until `is_done`.
///
/// A running VM gets a new CPU share only at its next boot.
pub async fn resize(
    client: &Client,
    vm: &mut Vm,
    capacity: &Template,
    is_done: &(dyn Fn(&Vm) -> bool + Sync),
) -> Result<()> {
    let (id, is_live, enforces_capacity) = (vm.id, vm.is_running(), true);
    let write = || client.vm_resize(id, capacity, enforces_capacity);
    match change(client, vm, "to be resized", is_done, write).await {
        Err(error) if is_live && *error.kind() == ErrorKind::Failed => Err(error
            .adding(
                "The record has the old size again, but the guest may hold a part of the new one.",
            )
            .with_kind(ErrorKind::PartlyResized)),
        outcome => outcome,
    }
}
