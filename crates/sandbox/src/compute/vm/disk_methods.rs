//! The methods that plug, unplug and grow disks.

use std::collections::BTreeSet;

use super::disk::{acquire, authorize, free_target, place_volatile, release};
use super::{Action, State, Vm, check_device, method};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Methods, Reply, Right};

pub fn register(methods: &mut Methods) {
    method(methods, "attach", Right::Manage, attach);
    method(methods, "detach", Right::Manage, detach);
    method(methods, "diskresize", Right::Manage, resize);
}

fn attach(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let sent = cloud.parse(call.string(1)?)?;
    check_device(call, "DISK", &sent)?;
    let mut disk = sent
        .vector("DISK")
        .cloned()
        .ok_or_else(|| Failure::action("Internal error parsing DISK attribute"))?;
    authorize(cloud, call.session, &disk)?;
    let placement = vm
        .history
        .last()
        .ok_or_else(|| Failure::action("VM is not running in any host"))?
        .placement
        .clone();
    let routes = [
        (State::Running, State::Hotplug),
        (State::Poweroff, State::HotplugPrologPoweroff),
    ];
    let through = vm.route(&routes, "attach a new disk to")?;

    let id = vm
        .drives()
        .filter_map(|drive| drive.number::<Id>("DISK_ID"))
        .max()
        .map_or(0, |highest| highest + 1);
    acquire(cloud, vm, &mut disk, id).map_err(Failure::action)?;
    let taken: BTreeSet<String> = vm
        .drives()
        .map(|drive| drive.text("TARGET").into())
        .collect();
    let target = free_target(
        disk.filled("DEV_PREFIX").unwrap_or(vm.cdrom_prefix()),
        &taken,
    );
    if taken.contains(disk.set_default("TARGET", target).text("TARGET")) {
        release(cloud, vm, &disk);
        return Err(Failure::action(format!(
            "Target {} is already in use.",
            disk.text("TARGET")
        )));
    }
    if let Some(datastore) = cloud.platform.datastores.get(placement.datastore) {
        place_volatile(datastore, &mut disk);
    }
    disk.set("TM_MAD_SYSTEM", &placement.tm_mad)
        .set("ATTACH", "YES");
    vm.template.push_vector("DISK", disk);
    vm.record_change(Action::DiskAttach, call);
    vm.detour(
        cloud,
        through,
        DriverAction::AttachDisk,
        move |cloud, vm, works| finish(cloud, vm, id, works),
    );
    Ok(vm.id().into())
}

fn detach(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let id = call.int(1)?;
    let through = vm.route(
        &[
            (State::Running, State::Hotplug),
            (State::Poweroff, State::HotplugEpilogPoweroff),
        ],
        "detach disk from",
    )?;
    vm.disk(id)?.set("ATTACH", "YES");
    vm.record_change(Action::DiskDetach, call);
    let action = match vm.state {
        State::Running => vm.ask_for(cloud, ("DISK", id), DriverAction::DetachDisk),
        _ => DriverAction::DetachDisk,
    };
    vm.detour(cloud, through, action, move |cloud, vm, works| {
        finish(cloud, vm, id, !works)
    });
    Ok(vm.id().into())
}

/// Ends a hot-plug in either direction.
fn finish(cloud: &mut Cloud, vm: &mut Vm, id: Id, stays: bool) {
    let Ok(disk) = vm.disk(id) else { return };
    disk.remove("ATTACH");
    if !stays {
        let disk = disk.clone();
        release(cloud, vm, &disk);
        vm.disk_snapshots.remove(&id);
        vm.template.retain_vectors("DISK", |other| *other != disk);
    }
}

fn resize(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    use State::{
        DiskResize, DiskResizePoweroff, DiskResizeUndeployed, Poweroff, Running, Undeployed,
    };
    let (id, size) = (call.int(1)?, call.string(2)?);
    let size: i64 = size
        .parse()
        .map_err(|_| Failure::action("Size is not a valid number"))?;
    let old = vm.disk(id)?.number("SIZE").unwrap_or(0);
    if size <= old {
        return Err(Failure::action(
            "New disk size has to be greater than current one",
        ));
    }
    let through = vm.route(
        &[
            (Running, DiskResize),
            (Poweroff, DiskResizePoweroff),
            (Undeployed, DiskResizeUndeployed),
        ],
        "resize disk for",
    )?;
    vm.disk(id)?.set("SIZE", size);
    vm.record_change(Action::DiskResize, call);
    vm.detour(
        cloud,
        through,
        DriverAction::ResizeDisk,
        move |cloud, vm, works| {
            let Ok(disk) = vm.disk(id) else { return };
            let image = disk
                .number("IMAGE_ID")
                .and_then(|image| cloud.compute.images.get_mut(image));
            if !works {
                disk.set("SIZE", old);
            } else if let Some(image) = image.filter(|image| image.persistent)
                // A copy on the host counts only once the VM has ended.
                && disk.text("LN_TARGET") == "NONE"
            {
                image.size = size;
            }
        },
    );
    Ok(if cloud.is_v6() { id } else { vm.id() }.into())
}
