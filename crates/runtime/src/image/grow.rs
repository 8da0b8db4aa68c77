//! Growing a persistent image. The server grows only a VM's disks, so an image needs a VM for it.

use std::time::Duration;

use opennebula_client::{
    CancellationToken, Client, ImageId, ImageState, Template, Vector, VmAction, VmId,
};

use super::{Image, wait_until_ready};
use crate::marker::GROWN_SIZE_KEY;
use crate::vm::device::id_of;
use crate::vm::{self, NewVm, Shutdown, Termination, grown_size, hotplug};
use crate::{Error, ErrorKind, Result, create};

const CLEANUP_TIME: Duration = Duration::from_secs(2);

/// Its size in MB, also where the server has yet to record that it has grown.
pub fn size_of(image: &Image) -> u64 {
    image
        .size()
        .max(image.template.parsed(GROWN_SIZE_KEY).unwrap_or(0))
}

/// Grows a persistent image to `size` MB through the VM that has it. If none has, a small VM is
/// made for that and ended again. One that an interrupted call has left is taken up.
pub async fn grow(client: &Client, id: ImageId, size: u64) -> Result<()> {
    let image = wait_until_ready(client, id).await?;
    if !image.is_persistent() {
        return Err(Error::invalid("Only a persistent image can grow."));
    }
    if image.state() != ImageState::Disabled {
        return grow_enabled(client, &image, size).await;
    }
    // No VM can have an image that is disabled.
    client.image_enable(id, true).await?;
    let grown = grow_enabled(client, &image, size).await;
    grown.and(client.image_enable(id, false).await.map_err(Error::from))
}

async fn grow_enabled(client: &Client, image: &Image, size: u64) -> Result<()> {
    let id = image.id;
    let name = format!("grow-image-{id}");
    let helper = match image.vms()[..] {
        [] if size_of(image) >= size => return Ok(()),
        [] => NewVm::new(helper(id, &name)).ensure(client, &name).await?,
        [vm] if create::find(client, &name, &name).await? == Some(vm) => vm,
        [vm] => return grow_through(client, vm, id, size).await,
        _ => {
            return Err(Error::invalid(
                "Several VMs share it, and only one of them would see it grow.",
            ));
        }
    };
    let grown = async {
        vm::boot(client, helper).await?;
        grow_through(client, helper, id, size).await
    };
    let grown = grown.await;
    let ended = end(client, helper).await;
    let made = format!("Virtual machine {helper} was made to grow the image.");
    grown.and(ended).map_err(|error| error.adding(&made))
}

/// It may boot only from an empty disk, so that no system on the image ever runs.
fn helper(image: ImageId, name: &str) -> Template {
    let mut request = Template::new()
        .with("NAME", name)
        .with("CPU", 0.01)
        .with("MEMORY", 64);
    request.extend([
        Vector::new("DISK")
            .with("TYPE", "fs")
            .with("SIZE", 1)
            .with("DEV_PREFIX", "vd"),
        Vector::new("DISK")
            .with("IMAGE_ID", image)
            .with("DEV_PREFIX", "vd"),
        Vector::new("OS").with("BOOT", "disk0"),
    ]);
    request
}

async fn grow_through(client: &Client, id: VmId, image: ImageId, size: u64) -> Result<()> {
    let _guard = client.exclusive(id).await;
    let mut vm = vm::wait_until_at_rest(client, id).await?;
    let is_it = |disk: &&Vector| disk.parsed("IMAGE_ID") == Some(image);
    let disk = vm.disks().find(is_it).and_then(id_of);
    let disk =
        disk.ok_or_else(|| Error::new(ErrorKind::InUse, format!("{vm} is just giving it up.")))?;
    let has_snapshots = vm
        .xml()
        .all("SNAPSHOTS")
        .any(|tree| tree.parsed("DISK_ID") == Some(disk) && tree.child("SNAPSHOT").is_some());
    match hotplug::grow(client, &mut vm, disk, size).await {
        Err(error) if has_snapshots => {
            return Err(
                error.adding("The disk has snapshots, and not every driver can grow such a disk.")
            );
        }
        grown => grown?,
    }
    let grown = vm.disks().find(is_it);
    match grown {
        Some(disk) => grown_size::note(client, disk).await,
        None => Ok(()),
    }
}

async fn end(client: &Client, id: VmId) -> Result<()> {
    let at_once = Termination {
        shutdown: Shutdown::Hard,
        grace: Duration::ZERO,
        may_force: false,
    };
    let ended = async { vm::terminate(client, &client.info(id).await?, at_once).await }.await;
    if ended
        .as_ref()
        .is_err_and(|it| matches!(it.kind(), ErrorKind::Cancelled | ErrorKind::TimedOut))
    {
        let brief = client.scoped(CLEANUP_TIME, CancellationToken::new());
        let _ = brief.vm_action(id, VmAction::TerminateHard).await;
    }
    ended
}
