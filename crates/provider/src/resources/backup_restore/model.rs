//! The arguments of a restore into new images.

use std::collections::BTreeMap;

use opennebula_client::{DatastoreId, ImageId, VmTemplateId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::Identity;

/// A backup, restored into new images and a VM template that uses them. The VM that it was made of is not touched.
///
/// Make a VM from `template_id`, or attach one of `image_ids` to get files back. They outlive the backup, and
/// destroying this resource deletes them. One that someone else deletes gives a warning, and is not made again.
/// It cannot be imported, but its images and its template can.
#[derive(Clone, Default, Model)]
pub struct BackupRestore {
    #[flatten]
    pub identity: Identity,
    /// The template's name. The image of disk 0 is called `NAME-disk-0`, and so on.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The ID of the backup's image. The data source `opennebula_virtual_machine` lists a VM's in `backup_ids`.
    #[arg(required, on_change = Replace)]
    pub backup_id: Attr<ImageId>,
    /// The increment to restore, where 0 is the full backup at the start of the chain. Unset, it is the last.
    #[arg(uncomputed, on_change = Replace)]
    pub increment_id: Attr<u32>,
    /// The only disk to restore. There is then no template.
    #[arg(uncomputed, on_change = Replace)]
    pub disk_id: Attr<u32>,
    /// The image datastore to restore into.
    #[arg(required, on_change = Replace)]
    pub datastore_id: Attr<DatastoreId>,
    /// Makes the template's NICs ask for the addresses that the VM had, which it must have given up by then.
    #[arg(uncomputed, on_change = Replace)]
    pub keep_addresses: Attr<bool>,
    /// The ID of each image, by the ID that its disk had.
    #[output]
    pub image_ids: Attr<BTreeMap<String, ImageId>>,
    /// The ID of the template, or -1 without one.
    #[output]
    pub template_id: Attr<VmTemplateId>,
}
