//! The arguments of an image.

use opennebula_client::{DatastoreId, VmId, check_name};
use tfplugin::{Attr, Model};

use super::upload::Upload;
use crate::arguments::{Access, CustomSections, Identity, Lock, Tags};

/// A disk image in a datastore: a copy of a file or of a VM's disk, a clone of another image, or an empty block.
#[derive(Clone, Default, Model)]
pub struct Image {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The datastore that holds it. Only with `source_disk` can it be left out, and is then that of the disk's image.
    #[arg(server_default, stays, on_change = Replace)]
    pub datastore_id: Attr<DatastoreId>,
    /// The file or URL to copy, as the front-end sees it. For a file on this machine, use `source_file`.
    #[arg(server_default, stays, on_change = Replace)]
    pub path: Attr<String>,
    /// The ID or name of the image to clone.
    #[arg(conflicts_with(path, size, r#type), on_change = Replace)]
    pub clone_from_image: Attr<String>,
    /// The disk of a VM to copy. The image outlives that VM: deleting this block changes nothing.
    #[block(max_items = 1, create_only, conflicts_with(path, clone_from_image, size, source_file, content, content_base64), on_change = Replace)]
    pub source_disk: Attr<Vec<SourceDisk>>,
    #[flatten]
    pub upload: Upload,
    /// Its size in MB. A copy or a clone starts with its source's size, and is never replaced for this.
    /// A change replaces any other image, but for raising it on a persistent one, which grows in place. Growth through a VM's disk is no drift.
    #[arg(server_default, stays, at_least = 1, overridden = FROM_SOURCE, on_change = Replace)]
    pub size: Attr<i64>,
    /// Its format, such as `raw` or `qcow2`. A copy or a clone has its source's format, and is
    /// never replaced for this.
    #[arg(server_default, stays, overridden = FROM_SOURCE, on_change = Replace)]
    pub format: Attr<String>,
    /// What it is for.
    #[arg(server_default, one_of = &["OS", "CDROM", "DATABLOCK", "KERNEL", "RAMDISK", "CONTEXT"], on_change = Update)]
    pub r#type: Attr<String>,
    /// Whether a VM writes to the image itself, and not to a copy. It cannot change while in use.
    #[arg(default = false, on_change = Update)]
    pub persistent: Attr<bool>,
    /// Free text.
    #[arg(key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    /// The bus that VMs attach it to: `vd`, `sd` or `hd`.
    #[arg(server_default, key = "DEV_PREFIX", on_change = Update)]
    pub dev_prefix: Attr<String>,
    /// The `DRIVER` attribute. A VM's disk gets its driver from `format` regardless.
    #[arg(server_default, key = "DRIVER", on_change = Update)]
    pub driver: Attr<String>,
    /// The device that VMs attach it as, such as `vdb`.
    #[arg(was_computed, key = "TARGET", on_change = Update)]
    pub target: Attr<String>,
    /// Keeps new VMs from using it. That can be set only while no VM does. Unset, it is left as it is.
    #[arg(server_default, on_change = Update)]
    pub disabled: Attr<bool>,
    /// Lets it be destroyed or replaced while VMs still run on it. It then leaves the state and stays on
    /// the server for them, without its tags and under a name that starts with `retired-`. A persistent image cannot be retired.
    #[arg(uncomputed, on_change = Nothing)]
    pub retire_if_in_use: Attr<bool>,
    /// The time limit of each operation, in minutes.
    #[arg(default = 20, was_computed, at_least = 0, deprecated = "Use the `timeouts` block.", on_change = Nothing)]
    pub timeout: Attr<i64>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

#[derive(Clone, Default, Model)]
pub struct SourceDisk {
    /// The VM. Power it off first: the disk of one that runs is copied as a power cut would leave it, if the driver can do that at all.
    #[arg(required, on_change = Replace)]
    pub virtual_machine_id: Attr<VmId>,
    /// The disk's ID within the VM. A volatile disk cannot be copied.
    #[arg(default = 0, on_change = Replace)]
    pub disk_id: Attr<u32>,
    /// A snapshot of that disk, to copy in place of what the disk holds now.
    #[arg(uncomputed, on_change = Replace)]
    pub snapshot_id: Attr<u32>,
}

impl Image {
    /// Whether its size and format come from something else.
    pub fn has_source(&self) -> bool {
        !self.path.is_unset()
            || !self.clone_from_image.is_unset()
            || self.source_disk.is_unknown()
            || !self.source_disk.items().is_empty()
            || self.upload.is_given()
    }
}

const FROM_SOURCE: &str = "The datastore's driver decides this, by the file that it stores.";
