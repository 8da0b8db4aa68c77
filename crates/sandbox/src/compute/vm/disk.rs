//! A VM's disks.

use std::collections::BTreeSet;

use super::{State, Vm, edit};
use crate::cloud::{Cloud, Failure, Id, Object, Right, Session, join_ids};
use crate::compute::image::{Image, ImageType, Phase};
use crate::compute::yes_no;
use crate::platform::Datastore;
use crate::template::Vector;

/// What a disk takes from its datastore, unless it has its own.
const FROM_DATASTORE: &[&str] = &[
    "ALLOW_ORPHANS",
    "CEPH_HOST",
    "CEPH_SECRET",
    "CEPH_USER",
    "DISK_TYPE",
    "PERSISTENT_SNAPSHOTS",
    "POOL_NAME",
    "SPARSE",
];

impl Vm {
    pub(super) fn disk(&mut self, id: Id) -> Result<&mut Vector, Failure> {
        let disk = self
            .template
            .vectors_mut("DISK")
            .find(|disk| disk.number("DISK_ID") == Some(id));
        disk.ok_or_else(|| Failure::action("VM disk does not exist"))
    }

    /// The disks and the CONTEXT, which share IDs and targets.
    pub(super) fn drives(&self) -> impl Iterator<Item = &Vector> {
        self.template
            .vectors("DISK")
            .chain(self.template.vectors("CONTEXT"))
    }

    /// How far the images of its disks are from being ready.
    pub(super) fn image_phases<'a>(&'a self, cloud: &'a Cloud) -> impl Iterator<Item = Phase> {
        self.template
            .vectors("DISK")
            .filter_map(|disk| Some(cloud.compute.images.get(disk.number("IMAGE_ID")?)?.phase))
    }

    pub(super) fn cdrom_prefix(&self) -> &'static str {
        if self
            .template
            .vector("OS")
            .is_some_and(|os| os.text("MACHINE").contains("q35"))
        {
            "sd"
        } else {
            "hd"
        }
    }
}

pub fn authorize(cloud: &Cloud, session: &Session, disk: &Vector) -> Result<(), Failure> {
    match Image::of_disk(cloud, disk, session.uid) {
        Ok(Some(image)) => cloud.check(session, Right::Use, &image.target(cloud)),
        _ => Ok(()),
    }
}

/// Fills in a disk from its image, overriding the format and the type.
pub fn describe_disk(cloud: &Cloud, image: &Image, disk: &mut Vector) {
    let own = &image.meta.template;
    let cdrom = image.kind == ImageType::Cdrom;
    let read_only = cdrom
        || own
            .text("PERSISTENT_TYPE")
            .eq_ignore_ascii_case("immutable");
    if !cdrom {
        disk.set_default("DEV_PREFIX", own.text("DEV_PREFIX"))
            .set_default("DEV_PREFIX", "sd");
    }
    disk.set("IMAGE", &image.meta.name)
        .set("IMAGE_ID", image.meta.id)
        .set("IMAGE_STATE", image.state().0);
    disk.set("SOURCE", &image.source)
        .set("ORIGINAL_SIZE", image.size)
        .set_default("SIZE", image.size);
    disk.set(
        "DISK_SNAPSHOT_TOTAL_SIZE",
        image
            .snapshots
            .as_ref()
            .map_or(0, |snapshots| snapshots.total_size()),
    );
    disk.set("DRIVER", image.format.to_lowercase())
        .set("FORMAT", image.format.to_lowercase());
    disk.set("TYPE", if cdrom { "CDROM" } else { "FILE" });
    disk.set("CLONE", yes_no(!read_only && !image.persistent))
        .set("SAVE", yes_no(!read_only && image.persistent));
    if read_only {
        disk.set("READONLY", "YES");
    } else if image.persistent {
        disk.set("PERSISTENT", "YES");
    }
    disk.set_default("READONLY", yes_no(own.is_yes("READONLY")));
    for key in ["TARGET", "SERIAL", "LUKS_SECRET"]
        .into_iter()
        .filter(|key| !own.text(key).is_empty())
    {
        disk.set_default(key, own.text(key));
    }
    if let Some(datastore) = cloud.platform.datastores.get(image.datastore) {
        describe_datastore(datastore, disk, &["CLONE_TARGET", "LN_TARGET"]);
    }
}

fn describe_datastore(datastore: &Datastore, disk: &mut Vector, more: &[&str]) {
    let own = &datastore.meta.template;
    disk.set("DATASTORE", &datastore.meta.name)
        .set("DATASTORE_ID", datastore.meta.id);
    disk.set("CLUSTER_ID", join_ids(&datastore.clusters))
        .set("TM_MAD", own.text("TM_MAD"));
    for key in FROM_DATASTORE
        .iter()
        .chain(more)
        .filter(|key| !own.text(key).is_empty())
    {
        disk.set_default(key, own.text(key));
    }
}

/// A volatile disk gets its datastore and its driver only once the VM has a place.
pub fn place_volatile(datastore: &Datastore, disk: &mut Vector) {
    if disk.get("IMAGE_ID").is_none() {
        describe_datastore(datastore, disk, &[]);
        let format = match disk.filled("FORMAT") {
            Some(format) if !disk.text("TYPE").eq_ignore_ascii_case("swap") => format.to_owned(),
            _ => "raw".to_owned(),
        };
        disk.set("DRIVER", &format).set("FORMAT", format);
    }
}

/// Takes the disk's image for the VM, or checks a volatile disk. Gives the kind of drive that it is.
pub fn acquire(
    cloud: &mut Cloud,
    vm: &mut Vm,
    disk: &mut Vector,
    id: Id,
) -> Result<ImageType, String> {
    disk.set("DISK_ID", id);
    let Some(image) = Image::of_disk(cloud, disk, vm.meta.uid)? else {
        if !["fs", "swap"]
            .iter()
            .any(|kind| disk.text("TYPE").eq_ignore_ascii_case(kind))
        {
            return Err(format!("Unknown disk type {}", disk.text("TYPE")));
        }
        disk.number::<i64>("SIZE")
            .filter(|&size| size > 0)
            .ok_or("SIZE attribute must be a positive integer value.")?;
        disk.remove("IMAGE_ID");
        disk.set_default("DEV_PREFIX", "sd");
        return Ok(ImageType::Datablock);
    };
    let (image_id, kind) = (image.meta.id, image.kind);
    match disk.number::<i64>("SIZE") {
        Some(size) if size != image.size && image.persistent => {
            return Err(format!(
                "SIZE attribute is not supported for persistent image [{image_id}]."
            ));
        }
        Some(size) if size != image.size && kind == ImageType::Cdrom => {
            return Err(format!(
                "SIZE attribute is not supported for CDROM image [{image_id}]."
            ));
        }
        Some(size) if size < image.size => {
            return Err(format!(
                "SIZE of {size}MB is less than the image [{image_id}] size of {}MB.",
                image.size
            ));
        }
        _ => {}
    }
    let hot_plug = vm.history.last().is_some();
    cloud
        .compute
        .images
        .get_mut(image_id)
        .map_or(Ok(()), |image| image.acquire(vm.id(), hot_plug))?;
    if let Some(image) = cloud.compute.images.get(image_id) {
        describe_disk(cloud, image, disk);
        vm.disk_snapshots
            .insert(id, image.snapshots.clone().unwrap_or_default());
    }
    Ok(kind)
}

/// Gives a persistent image the size of its disk, as the end of a VM does and a detach does not.
pub fn record_growth(cloud: &mut Cloud, disk: &Vector) {
    let image = disk
        .number("IMAGE_ID")
        .and_then(|id| cloud.compute.images.get_mut(id));
    if let Some(image) = image.filter(|image| image.persistent) {
        image.size = image.size.max(disk.number("SIZE").unwrap_or(0));
    }
}

/// Gives a disk's image back. A persistent one keeps the disk's snapshots.
pub fn release(cloud: &mut Cloud, vm: &Vm, disk: &Vector) {
    let Some(image) = disk
        .number("IMAGE_ID")
        .and_then(|id| cloud.compute.images.get_mut(id))
    else {
        return;
    };
    image.release(vm.id());
    if image.persistent && vm.history.last().is_some() {
        let snapshots = disk
            .number("DISK_ID")
            .and_then(|id| vm.disk_snapshots.get(&id));
        image.snapshots = snapshots.filter(|snapshots| !snapshots.is_empty()).cloned();
    }
}

pub fn free_target(prefix: &str, taken: &BTreeSet<String>) -> String {
    let letters = || ('a'..='z').map(String::from);
    let suffixes = letters()
        .chain(letters().flat_map(|first| letters().map(move |second| format!("{first}{second}"))));
    suffixes
        .map(|suffix| format!("{prefix}{suffix}"))
        .find(|target| !taken.contains(target))
        .unwrap_or_default()
}

pub fn adopt(cloud: &mut Cloud, vm: &mut Vm) -> Result<(), String> {
    let mut kinds = Vec::new();
    let sent = vm.meta.template.take_vectors("DISK");
    for (id, mut disk) in (0..).zip(sent) {
        kinds.push(
            acquire(cloud, vm, &mut disk, id).map_err(|reason| format!("DISK {id}: {reason}"))?,
        );
        vm.template.push_vector("DISK", disk);
    }
    let mut taken = BTreeSet::new();
    if let Some(twice) = vm
        .drives()
        .filter_map(|drive| drive.filled("TARGET"))
        .find(|&target| !taken.insert(target.to_owned()))
    {
        return Err(format!("Two disks have defined the same target {twice}"));
    }
    let cdrom_prefix = vm.cdrom_prefix();
    let mut assign = |drive: Option<&mut Vector>| {
        if let Some(drive) = drive.filter(|drive| drive.filled("TARGET").is_none()) {
            let target = free_target(drive.filled("DEV_PREFIX").unwrap_or(cdrom_prefix), &taken);
            drive.set("TARGET", &target);
            taken.insert(target);
        }
    };
    // Targets go to the first OS disk, the CD-ROMs, the context and then the rest.
    let of_kind = |wanted| {
        kinds
            .iter()
            .enumerate()
            .filter(move |(_, kind)| **kind == wanted)
            .map(|(index, _)| index)
    };
    for index in of_kind(ImageType::Os)
        .take(1)
        .chain(of_kind(ImageType::Cdrom))
    {
        assign(vm.template.vectors_mut("DISK").nth(index));
    }
    assign(
        vm.template
            .vector_mut("CONTEXT")
            .map(|context| context.set("DISK_ID", kinds.len())),
    );
    vm.template
        .vectors_mut("DISK")
        .for_each(|disk| assign(Some(disk)));
    Ok(())
}

/// Lets a VM that waited for an image go on, or fail.
pub fn image_settled(cloud: &mut Cloud, vm: Id) {
    edit(cloud, vm, |cloud, vm| {
        if vm.state == State::Cloning {
            for disk in vm.template.vectors_mut("DISK") {
                if let Some(image) = disk
                    .number("IMAGE_ID")
                    .and_then(|id| cloud.compute.images.get(id))
                {
                    disk.set("SOURCE", &image.source);
                }
            }
            vm.await_placement(cloud);
        }
    });
}
