//! Snapshots of a whole VM and of its disks, and saving a disk as an image.

use super::State::{
    DiskSnapshot, DiskSnapshotDelete, DiskSnapshotDeletePoweroff, DiskSnapshotDeleteSuspended,
    DiskSnapshotPoweroff, DiskSnapshotRevertPoweroff, DiskSnapshotSuspended, HotplugSaveas,
    HotplugSaveasPoweroff, HotplugSaveasStopped, HotplugSaveasSuspended, HotplugSaveasUndeployed,
    HotplugSnapshot, Poweroff, Running, Stopped, Suspended, Undeployed,
};
use super::{Action, State, Vm, method};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Methods, Reply, Right, now};
use crate::compute::image;
use crate::compute::snapshots::Snapshots;
use crate::template::{Template, Vector};

pub fn register(methods: &mut Methods) {
    method(methods, "snapshotcreate", Right::Manage, create);
    method(
        methods,
        "snapshotrevert",
        Right::Manage,
        |cloud, vm, call| change(cloud, vm, call, false),
    );
    method(
        methods,
        "snapshotdelete",
        Right::Manage,
        |cloud, vm, call| change(cloud, vm, call, true),
    );
    method(methods, "disksaveas", Right::Manage, save_disk);
    method(
        methods,
        "disksnapshotcreate",
        Right::Manage,
        create_for_disk,
    );
    method(
        methods,
        "disksnapshotdelete",
        Right::Manage,
        |cloud, vm, call| change_existing(cloud, vm, call, true),
    );
    method(
        methods,
        "disksnapshotrevert",
        Right::Manage,
        |cloud, vm, call| change_existing(cloud, vm, call, false),
    );
    method(
        methods,
        "disksnapshotrename",
        Right::Manage,
        rename_for_disk,
    );
}

fn create(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let name = call.string(1)?;
    let through = vm.route(&[(Running, HotplugSnapshot)], "create a new snapshot for")?;
    let ids = vm
        .template
        .vectors("SNAPSHOT")
        .filter_map(|snapshot| snapshot.number::<Id>("SNAPSHOT_ID"));
    let id = ids.max().map_or(0, |highest| highest + 1);
    let mut snapshot = Vector::from_iter([
        ("NAME", name),
        ("HYPERVISOR_ID", "dummy-snap"),
        ("SYSTEM_DISK_SIZE", vm.template.text("MEMORY")),
    ]);
    snapshot
        .set("SNAPSHOT_ID", id)
        .set("TIME", now())
        .set_default("NAME", format!("snapshot-{id}"));
    vm.template.push_vector("SNAPSHOT", snapshot);
    vm.detour(
        cloud,
        through,
        DriverAction::Snapshot,
        move |_, vm, works| {
            vm.template.retain_vectors("SNAPSHOT", |snapshot| {
                works || snapshot.number("SNAPSHOT_ID") != Some(id)
            });
        },
    );
    Ok(id.into())
}

fn change(cloud: &mut Cloud, vm: &mut Vm, call: &Call, deletes: bool) -> Reply {
    let id = call.int(1)?;
    if deletes && vm.state == Poweroff && cloud.hypervisor_can(vm.hypervisor(), "KEEP_SNAPSHOTS") {
        // oned takes the call, and the driver finds no domain.
        vm.note_error("SNAPSHOTDELETE: error: failed to get domain");
        vm.has_stale_lcm_state = true;
        return Ok(vm.id().into());
    }
    let through = vm.route(
        &[(Running, HotplugSnapshot)],
        if deletes {
            "delete a snapshot of"
        } else {
            "revert to a snapshot of"
        },
    )?;
    let is_it = move |snapshot: &Vector| snapshot.number("SNAPSHOT_ID") == Some(id);
    if !vm.template.vectors("SNAPSHOT").any(is_it) {
        return Err(Failure::action(format!(
            "Could not find snapshot {id} of VM {}.",
            vm.id()
        )));
    }
    vm.detour(
        cloud,
        through,
        DriverAction::Snapshot,
        move |_, vm, works| {
            vm.template.retain_vectors("SNAPSHOT", |snapshot| {
                !(deletes && works && is_it(snapshot))
            });
        },
    );
    Ok(if cloud.is_v6() { id } else { vm.id() }.into())
}

fn snapshots_of(vm: &mut Vm, disk: Id) -> Result<&mut Snapshots, Failure> {
    if vm.disk(disk)?.get("IMAGE_ID").is_none() {
        return Err(Failure::action("Cannot make snapshots on volatile disks"));
    }
    Ok(vm.disk_snapshots.entry(disk).or_default())
}

fn create_for_disk(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (disk, name) = (call.int(1)?, call.string(2)?.to_owned());
    if vm.backup_config.text("MODE") == "INCREMENT" {
        return Err(Failure::action(
            "Action \"disk-snapshot-create\" is not compatible with incremental backups",
        ));
    }
    let routes = [
        (Running, DiskSnapshot),
        (Poweroff, DiskSnapshotPoweroff),
        (Suspended, DiskSnapshotSuspended),
    ];
    let through = vm.route(&routes, "create a new disk snapshot for")?;
    let (id, size) = (
        snapshots_of(vm, disk)?.next_id(),
        vm.disk(disk)?.number("SIZE").unwrap_or(0),
    );
    vm.record_change(Action::DiskSnapshotCreate, call);
    change_for_disk(cloud, vm, through, disk, move |snapshots| {
        snapshots.take(name, size)
    });
    Ok(id.into())
}

fn rename_for_disk(_: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (snapshots, id) = (snapshots_of(vm, call.int(1)?)?, call.int(2)?);
    snapshots.check_exists(id).map_err(Failure::action)?;
    snapshots.rename(id, call.string(3)?);
    Ok(vm.id().into())
}

/// Deletes a snapshot of a disk, or reverts to it.
fn change_existing(cloud: &mut Cloud, vm: &mut Vm, call: &Call, deletes: bool) -> Reply {
    let (disk, id) = (call.int(1)?, call.int(2)?);
    let snapshots = snapshots_of(vm, disk)?;
    if deletes {
        snapshots.check_removable(id)
    } else {
        snapshots.check_exists(id)
    }
    .map_err(Failure::action)?;
    let (through, action) = if deletes {
        let routes = [
            (Running, DiskSnapshotDelete),
            (Poweroff, DiskSnapshotDeletePoweroff),
            (Suspended, DiskSnapshotDeleteSuspended),
        ];
        (
            vm.route(&routes, "delete a disk snapshot of")?,
            Action::DiskSnapshotDelete,
        )
    } else {
        let routes = [(Poweroff, DiskSnapshotRevertPoweroff)];
        (
            vm.route(&routes, "revert to a disk snapshot of")?,
            Action::DiskSnapshotRevert,
        )
    };
    vm.record_change(action, call);
    let apply = if deletes {
        Snapshots::remove
    } else {
        Snapshots::revert
    };
    change_for_disk(cloud, vm, through, disk, move |snapshots| {
        apply(snapshots, id)
    });
    Ok(vm.id().into())
}

fn change_for_disk(
    cloud: &mut Cloud,
    vm: &mut Vm,
    through: State,
    disk: Id,
    change: impl FnOnce(&mut Snapshots) + Send + 'static,
) {
    vm.detour(
        cloud,
        through,
        DriverAction::Snapshot,
        move |_, vm, works| {
            if !works {
                return;
            }
            let Some(snapshots) = vm.disk_snapshots.get_mut(&disk) else {
                return;
            };
            change(snapshots);
            let total = snapshots.total_size();
            _ = vm
                .disk(disk)
                .map(|disk| disk.set("DISK_SNAPSHOT_TOTAL_SIZE", total));
        },
    );
}

fn save_disk(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (disk_id, name, kind, snapshot) =
        (call.int(1)?, call.string(2)?, call.string(3)?, call.int(4)?);
    let routes = [
        (Running, HotplugSaveas),
        (Poweroff, HotplugSaveasPoweroff),
        (Suspended, HotplugSaveasSuspended),
        (Undeployed, HotplugSaveasUndeployed),
        (Stopped, HotplugSaveasStopped),
    ];
    let through = vm.route(&routes, "save a disk of")?;
    if snapshot != -1 {
        snapshots_of(vm, disk_id)?
            .check_exists(snapshot)
            .map_err(Failure::action)?;
    }
    let disk = vm.disk(disk_id)?;
    let origin = disk
        .number("IMAGE_ID")
        .ok_or_else(|| Failure::internal("Cannot save a volatile disk as an image"))?;
    let size = disk.number("SIZE").unwrap_or(0);
    let template = Template::from_iter([
        ("SAVED_DISK_ID", disk_id),
        ("SAVED_IMAGE_ID", origin),
        ("SAVED_VM_ID", vm.id()),
    ]);
    let image = image::save_as(cloud, call.session, origin, name, kind, size, template)?;
    vm.detour(cloud, through, DriverAction::CreateImage, |_, _, _| ());
    Ok(image.into())
}
