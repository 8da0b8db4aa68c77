//! Making an image of a VM's disk.

use std::time::Duration;

use opennebula_client::{CancellationToken, Client, DatastoreId, ImageId, VmId};

use super::{clone, wait_until_ready};
use crate::text::listed;
use crate::vm::device::id_of;
use crate::vm::{Vm, wait_until_at_rest};
use crate::{Error, ErrorKind, Result, conditions, create, marker, wait};

/// How long the removal of the image in between may take, even after the work was cancelled.
const CLEANUP_TIME: Duration = Duration::from_secs(20);

/// A disk, or a snapshot of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceDisk {
    /// The VM.
    pub vm: VmId,
    /// The disk's ID within that.
    pub disk: u32,
    /// A snapshot of the disk, in place of what it holds now.
    pub snapshot: Option<u32>,
}

/// Copies a disk into a new image, exactly once, and waits for that. By default the image goes
/// into the datastore of the disk's own image.
pub async fn save_disk(
    client: &Client,
    source: SourceDisk,
    name: &str,
    datastore: Option<DatastoreId>,
    made: &mut Option<ImageId>,
) -> Result<()> {
    let vm = wait_until_at_rest(client, source.vm).await?;
    let home = datastore_of(&vm, source.disk)?;
    if datastore.is_none() || datastore == home {
        return save(client, source, name, made).await;
    }
    // The server saves only into that datastore.
    let mut between = None;
    let outcome = async {
        if !create::own_named::<opennebula_client::kind::Image>(client, name)
            .await?
            .is_empty()
        {
            return Err(Error::new(
                ErrorKind::NameTaken,
                "This user has an image of that name.",
            ));
        }
        let passing_name = format!("saving-{}-{}", source.vm, marker::fresh());
        save(client, source, &passing_name, &mut between).await?;
        if let Some(saved) = between {
            let id = *made.insert(clone(client, saved, name, datastore).await?);
            wait_until_ready(client, id).await?;
        }
        Ok(())
    };
    let outcome = outcome.await;
    let Some(between) = between else {
        return outcome;
    };
    let removed = remove(
        &client.scoped(CLEANUP_TIME, CancellationToken::new()),
        between,
    )
    .await;
    let left = format!("Image {between} was made on the way, and is left to be deleted.");
    match (outcome, removed) {
        (outcome, Ok(())) => outcome,
        (Err(error), _) | (_, Err(error)) => Err(error.adding(&left)),
    }
}

fn datastore_of(vm: &Vm, id: u32) -> Result<Option<DatastoreId>> {
    match vm.disks().find(|disk| id_of(disk) == Some(id)) {
        Some(disk) if disk.get("IMAGE_ID").is_some() => Ok(disk.parsed("DATASTORE_ID")),
        Some(_) => Err(Error::invalid(format!(
            "Disk {id} of {vm} is volatile, and the server saves only disks that have an image."
        ))),
        None if vm.disks().next().is_none() => Err(Error::invalid(format!("{vm} has no disks."))),
        None => {
            let ids = listed(vm.disks().filter_map(id_of));
            Err(Error::invalid(format!(
                "{vm} has no disk {id}, only {ids}."
            )))
        }
    }
}

async fn save(
    client: &Client,
    source: SourceDisk,
    name: &str,
    made: &mut Option<ImageId>,
) -> Result<()> {
    let SourceDisk { vm, disk, snapshot } = source;
    let write = || client.vm_save_disk(vm, disk, name, snapshot);
    let id = *made.insert(create::once_named(client, name, write).await?);
    let ready = wait_until_ready(client, id).await;
    if ready
        .as_ref()
        .is_err_and(|it| *it.kind() != ErrorKind::Failed)
    {
        return ready.map(drop);
    }
    // The driver's complaint goes to the VM, and not to the image.
    let vm = wait_until_at_rest(client, vm).await?;
    ready.map(drop).map_err(|mut error| {
        if let Some(complaint) = vm.error() {
            error = error.adding(&format!("The VM says: {complaint}"));
        }
        if vm.is_running() {
            error = error.adding(
                "Not every driver can save the disk of a VM that runs, so try with it powered off.",
            );
        }
        error
    })
}

async fn remove(client: &Client, id: ImageId) -> Result<()> {
    wait::until(client, id, "to be free", conditions::image_idle).await?;
    client.delete(id).await?;
    wait::until_deleted(client, id, conditions::image_deleted).await
}
