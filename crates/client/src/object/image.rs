//! What an image's description says.

use super::Object;
use crate::{DatastoreId, VmId, kind::Image};

numbered! {
    /// The state of an image.
    ImageState {
        Init = 0 "INIT",
        Ready = 1 "READY",
        Used = 2 "USED",
        Disabled = 3 "DISABLED",
        Locked = 4 "LOCKED",
        Error = 5 "ERROR",
        Clone = 6 "CLONE",
        Delete = 7 "DELETE",
        UsedPers = 8 "USED_PERS",
        LockedUsed = 9 "LOCKED_USED",
        LockedUsedPers = 10 "LOCKED_USED_PERS",
    }
}

numbered! {
    /// What an image is for.
    ImageType {
        Os = 0 "OS",
        Cdrom = 1 "CDROM",
        Datablock = 2 "DATABLOCK",
        Kernel = 3 "KERNEL",
        Ramdisk = 4 "RAMDISK",
        Context = 5 "CONTEXT",
        Backup = 6 "BACKUP",
        Filesystem = 7 "FILESYSTEM",
    }
}

impl ImageState {
    /// Whether no driver is at work on the image.
    pub fn is_stable(self) -> bool {
        use ImageState::*;
        matches!(self, Ready | Used | Disabled | Error | UsedPers)
    }

    /// Whether a driver has failed.
    pub fn is_failure(self) -> bool {
        self == Self::Error
    }
}

impl Object<Image> {
    /// Its state.
    pub fn state(&self) -> ImageState {
        ImageState::from_number(self.number("STATE"))
    }

    /// What it is for.
    pub fn image_type(&self) -> ImageType {
        ImageType::from_number(self.number("TYPE"))
    }

    /// Its size in MiB, which is 0 until the driver has measured it.
    pub fn size(&self) -> u64 {
        self.parsed("SIZE").unwrap_or(0)
    }

    /// Whether VMs write to the image itself instead of a copy.
    pub fn is_persistent(&self) -> bool {
        self.number("PERSISTENT") == 1
    }

    /// Its format, such as `qcow2`, once the driver has found it.
    pub fn format(&self) -> Option<&str> {
        self.filled("FORMAT")
    }

    /// The URL or path that it was copied from.
    pub fn path(&self) -> Option<&str> {
        self.filled("PATH")
    }

    /// The datastore that holds it.
    pub fn datastore_id(&self) -> Option<DatastoreId> {
        self.parsed("DATASTORE_ID")
    }

    /// The VMs that use it.
    pub fn vms(&self) -> Vec<VmId> {
        self.ids("VMS")
    }
}
