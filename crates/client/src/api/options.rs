//! The optional parts of calls. Each starts from `default()`, which is what most callers want.

use crate::{DatastoreId, DiskSnapshotId, ImageType};

/// Declares a struct of options, with a chained setter for each.
macro_rules! options {
    ($(#[$doc:meta])* $type:ident { $($(#[$field_doc:meta])* $field:ident: $stored:ty = $given:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[must_use]
        pub struct $type {
            $(pub(super) $field: $stored,)*
        }

        impl $type {$(
            $(#[$field_doc])*
            pub fn $field(mut self, $field: $given) -> Self {
                self.$field = $field.into();
                self
            }
        )*}
    };
}

options! {
    /// Options of [`Client::create_vm`](crate::Client::create_vm).
    CreateVmOptions {
        /// Keeps the VM from the scheduler until it is released or deployed.
        hold: bool = bool,
    }
}

options! {
    /// Options of [`Client::instantiate`](crate::Client::instantiate).
    InstantiateOptions {
        /// Keeps the VM from the scheduler until it is released or deployed.
        hold: bool = bool,
        /// First copies the template and its images, as objects that outlive the VM.
        persistent: bool = bool,
    }
}

options! {
    /// Options of [`VmHandle::deploy`](crate::VmHandle::deploy).
    DeployOptions {
        /// The system datastore, instead of the server's choice.
        datastore: Option<DatastoreId> = DatastoreId,
    }
}

options! {
    /// Options of [`VmHandle::migrate`](crate::VmHandle::migrate).
    MigrateOptions {
        /// Keeps the guest running.
        live: bool = bool,
        /// Moves the disks to this system datastore.
        datastore: Option<DatastoreId> = DatastoreId,
    }
}

options! {
    /// What [`VmHandle::resize`](crate::VmHandle::resize) changes. The rest stays.
    ResizeOptions {
        /// The share of the host's CPUs to reserve, in cores.
        cpu: Option<f64> = f64,
        /// How many CPUs the guest sees.
        vcpu: Option<u32> = u32,
        /// The memory, in MiB.
        memory: Option<u64> = u64,
        /// Goes beyond the host's capacity if need be, which only an administrator can.
        overcommit: bool = bool,
    }
}

options! {
    /// Options of [`VmHandle::save_disk`](crate::VmHandle::save_disk).
    SaveDiskOptions {
        /// Saves this snapshot, instead of the disk as it is.
        snapshot: Option<DiskSnapshotId> = DiskSnapshotId,
        /// What the image is for, instead of what the disk's own image is for.
        image_type: Option<ImageType> = ImageType,
    }
}

options! {
    /// Options of [`VmHandle::backup`](crate::VmHandle::backup).
    BackupOptions {
        /// Starts a new chain of increments.
        reset: bool = bool,
    }
}
