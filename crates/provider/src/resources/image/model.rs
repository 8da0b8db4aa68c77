//! The arguments of an image.

use opennebula_client::{DatastoreId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Access, CustomSections, Identity, Lock, Tags};

/// A disk image in a datastore: a copy of a file, a clone of another image, or an empty block.
#[derive(Clone, Default, Model)]
pub struct Image {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The datastore that holds it.
    #[arg(required, on_change = Replace)]
    pub datastore_id: Attr<DatastoreId>,
    /// The file or URL to copy, as the front-end sees it.
    #[arg(server_default, stays, on_change = Replace)]
    pub path: Attr<String>,
    /// The ID or name of the image to clone.
    #[arg(conflicts_with(path, size, r#type), on_change = Replace)]
    pub clone_from_image: Attr<String>,
    /// Its size in MB. A copy or a clone has its source's size, and is never replaced for this.
    /// Growth through a VM's disk is no drift.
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

const FROM_SOURCE: &str = "The datastore's driver decides this, by the file that it stores.";
