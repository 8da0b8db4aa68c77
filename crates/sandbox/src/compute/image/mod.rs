//! Images.

mod create;
mod download;
mod methods;

use std::collections::BTreeSet;

pub use create::{add_backup, clone, save_as};
pub use methods::{delete, register};

use super::snapshots::Snapshots;
use super::{Dangling, resolve};
use crate::cloud::{Cloud, Id, Kind, Meta, Object, View, stored};
use crate::template::{Template, Vector};
use crate::xml::Xml;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImageType {
    Os,
    Cdrom,
    Datablock,
    Kernel,
    Ramdisk,
    Context,
    Backup,
}

impl ImageType {
    fn parse(name: &str) -> Option<Self> {
        Some(match name.to_ascii_uppercase().as_str() {
            "OS" => Self::Os,
            "CDROM" => Self::Cdrom,
            "DATABLOCK" => Self::Datablock,
            "KERNEL" => Self::Kernel,
            "RAMDISK" => Self::Ramdisk,
            "CONTEXT" => Self::Context,
            _ => return None,
        })
    }

    /// Whether it belongs in a file datastore, and cannot be a disk.
    pub fn is_file(self) -> bool {
        matches!(self, Self::Kernel | Self::Ramdisk | Self::Context)
    }

    fn is_writable(self) -> bool {
        matches!(self, Self::Os | Self::Datablock)
    }
}

/// The part of an image's state that does not follow from its users.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Locked,
    Ready,
    Disabled,
    Error,
    Deleting,
}

/// What a backup was made of.
#[derive(Clone)]
pub struct Backup {
    pub vm: Id,
    pub disks: Vec<Id>,
    /// The VM's TEMPLATE at that time.
    pub template: Template,
    /// When each increment was made. A full backup has none.
    pub increments: Vec<u64>,
}

#[derive(Clone)]
pub struct Image {
    pub meta: Meta,
    pub kind: ImageType,
    pub phase: Phase,
    pub persistent: bool,
    pub datastore: Id,
    /// In MiB.
    pub size: i64,
    pub format: String,
    pub source: String,
    path: String,
    filesystem: String,
    registered: u64,
    /// A VM is here once for each of its disks.
    pub users: Vec<Id>,
    clones: BTreeSet<Id>,
    cloned_from: Option<Id>,
    pub backup: Option<Backup>,
    /// None once a VM has given a persistent image back without snapshots.
    pub snapshots: Option<Snapshots>,
}

stored!(Image, Kind::Image, compute.images);

impl Image {
    /// The image that a DISK names, or none for a volatile disk.
    pub fn of_disk<'a>(
        cloud: &'a Cloud,
        disk: &Vector,
        uid: Id,
    ) -> Result<Option<&'a Self>, String> {
        match resolve(cloud, disk, "IMAGE", "IMAGE", uid) {
            Ok(image) => Ok(Some(image)),
            Err(Dangling::Unset) => Ok(None),
            Err(Dangling::Id(id)) => Err(format!("Image with ID: {id} does not exist")),
            Err(Dangling::Name { name, uid }) => Err(format!(
                "User {uid} does not own an image with name: {name} . Set IMAGE_UNAME or IMAGE_UID of owner in DISK."
            )),
        }
    }

    /// The number and the name of the state.
    pub fn state(&self) -> (i32, &'static str) {
        match (self.phase, !self.users.is_empty(), self.persistent) {
            (Phase::Ready, true, true) => (8, "USED"),
            (Phase::Ready, false, true) if !self.clones.is_empty() => (6, "CLONE"),
            (Phase::Ready, false, _) if self.clones.is_empty() => (1, "READY"),
            (Phase::Ready, ..) => (2, "USED"),
            (Phase::Disabled, ..) => (3, "DISABLED"),
            (Phase::Locked, false, _) => (4, "LOCKED"),
            (Phase::Locked, true, false) => (9, "LOCKED_USED"),
            (Phase::Locked, true, true) => (10, "LOCKED_USED"),
            (Phase::Error, ..) => (5, "ERROR"),
            (Phase::Deleting, ..) => (7, "DELETE"),
        }
    }

    fn is_idle(&self) -> bool {
        self.users.is_empty() && self.clones.is_empty()
    }

    pub fn acquire(&mut self, vm: Id, hot_plug: bool) -> Result<(), String> {
        let refuse = |reason: &str| Err(format!("Cannot acquire image {}, {reason}", self.meta.id));
        match self.phase {
            _ if self.kind.is_file() => return refuse("files cannot be used as DISK"),
            Phase::Locked if hot_plug => return refuse("it is locked"),
            Phase::Ready | Phase::Locked if self.persistent && !self.users.is_empty() => {
                return refuse("it is persistent and already in use");
            }
            Phase::Ready | Phase::Locked if !self.persistent || self.clones.is_empty() => {}
            _ => return refuse(&format!("it is in state: {}", self.state().1)),
        }
        self.change_use(|image| image.users.push(vm));
        Ok(())
    }

    pub fn release(&mut self, vm: Id) {
        if let Some(index) = self.users.iter().position(|&user| user == vm) {
            self.change_use(|image| image.users.swap_remove(index));
        }
    }

    /// oned drops a user's lock at each change of state.
    fn change_use<T>(&mut self, change: impl FnOnce(&mut Self) -> T) {
        let before = self.state();
        change(self);
        if self.state() != before {
            self.meta.lock = None;
        }
    }
}

impl Object for Image {
    const RESTRICTED: &[&str] = &["SOURCE"];

    fn write(&self, view: &View, xml: &mut Xml) {
        let datastore = view.cloud.platform.datastores.get(self.datastore);
        let vms: Vec<_> = self
            .users
            .iter()
            .chain(self.backup.as_ref().map(|backup| &backup.vm))
            .collect();
        self.meta.write_head(xml);
        xml.text("TYPE", self.kind as u8)
            .text(
                "DISK_TYPE",
                datastore.map_or(0, |datastore| datastore.disk_type),
            )
            .text("PERSISTENT", u8::from(self.persistent));
        xml.text("REGTIME", self.registered);
        if !view.cloud.is_v6() {
            xml.text("MODTIME", self.registered);
        }
        xml.cdata("SOURCE", &self.source).cdata("PATH", &self.path);
        xml.cdata("FORMAT", &self.format)
            .cdata("FS", &self.filesystem)
            .text("SIZE", self.size);
        xml.text("STATE", self.state().0)
            .text("PREV_STATE", self.state().0)
            .text("RUNNING_VMS", vms.len());
        xml.text("CLONING_OPS", self.clones.len())
            .text("CLONING_ID", self.cloned_from.unwrap_or(-1));
        xml.text("TARGET_SNAPSHOT", -1)
            .text("DATASTORE_ID", self.datastore);
        xml.text(
            "DATASTORE",
            datastore.map_or("", |datastore| &datastore.meta.name),
        );
        xml.ids("VMS", BTreeSet::from_iter(vms))
            .ids("CLONES", &self.clones)
            .text("APP_CLONES", "");
        self.meta.template.write(xml, "TEMPLATE");
        match &self.snapshots {
            Some(snapshots) => snapshots.write(xml, None),
            None => _ = xml.text("SNAPSHOTS", ""),
        }
        xml.element("BACKUP_INCREMENTS", |xml| {
            for (id, date) in (0..).zip(self.backup.iter().flat_map(|backup| &backup.increments)) {
                Vector::from_iter([("DATE", *date), ("ID", id)]).write(xml, "INCREMENT");
            }
        });
        xml.ids(
            "BACKUP_DISK_IDS",
            self.backup.iter().flat_map(|backup| &backup.disks),
        );
    }
}
