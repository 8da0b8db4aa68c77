//! The arguments of a datastore.

use std::collections::BTreeSet;

use opennebula_client::{ClusterId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Access, Identity, Tags};
use crate::framework::checks;

/// In the order of the server's numbers for them.
pub const TYPES: &[&str] = &["IMAGE", "SYSTEM", "FILE", "BACKUP"];

/// Storage for images, the disks of running VMs, plain files or backups.
#[derive(Clone, Default, Model)]
pub struct Datastore {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// What it stores.
    #[arg(required, ignore_case, one_of = TYPES, on_change = Replace)]
    pub r#type: Attr<String>,
    /// The clusters that it is in, and no others. Unset, it is in the default cluster.
    #[arg(sticky, on_change = Update)]
    pub cluster_ids: Attr<BTreeSet<ClusterId>>,
    /// Keeps the scheduler from putting new VMs in a `SYSTEM` datastore. Unset, it is left as it is.
    #[arg(server_default, on_change = Update)]
    pub disabled: Attr<bool>,
    /// Its drivers, by name. Their own settings go in `tags`.
    #[block(set, conflicts_with(ceph), on_change = Replace)]
    pub custom: Attr<Vec<Drivers>>,
    /// Keeps it in Ceph. An image datastore needs `bridge_list` too.
    #[block(set, on_change = Update)]
    pub ceph: Attr<Vec<Ceph>>,
    /// The paths that images may not be registered from, separated by spaces.
    #[arg(server_default, key = "RESTRICTED_DIRS", on_change = Update)]
    pub restricted_directories: Attr<String>,
    /// The exceptions to `restricted_directories`, separated by spaces.
    #[arg(server_default, key = "SAFE_DIRS", on_change = Update)]
    pub safe_directories: Attr<String>,
    /// Stores compressed files as they are.
    #[arg(key = "NO_DECOMPRESS", on_change = Update)]
    pub no_decompress: Attr<bool>,
    /// The most that it may hold, in MB.
    #[arg(key = "LIMIT_MB", on_change = Update)]
    pub storage_usage_limit: Attr<i64>,
    /// The fastest that images are downloaded, in bytes a second.
    #[arg(key = "LIMIT_TRANSFER_BW", on_change = Update)]
    pub transfer_bandwith_limit: Attr<i64>,
    /// Checks for free space before an image is created, whatever the server's own setting.
    #[arg(key = "DATASTORE_CAPACITY_CHECK", on_change = Update)]
    pub check_available_capacity: Attr<bool>,
    /// The hosts through which the front-end reaches the storage.
    #[arg(check = checks::word, key = "BRIDGE_LIST", on_change = Update)]
    pub bridge_list: Attr<BTreeSet<String>>,
    /// Where on those hosts an image waits on its way in.
    #[arg(key = "STAGING_DIR", on_change = Update)]
    pub staging_dir: Attr<String>,
    /// The format that its images are used in, such as `qcow2`.
    #[arg(server_default, overridden = "The transfer driver dictates the format.", key = "DRIVER", on_change = Update)]
    pub driver: Attr<String>,
    /// The IDs of the only system datastores that its images may run on.
    #[arg(check = checks::whole_number, key = "COMPATIBLE_SYS_DS", on_change = Update)]
    pub compatible_system_datastore: Attr<BTreeSet<String>>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub tags: Tags,
}

#[derive(Clone, Default, Model)]
pub struct Drivers {
    /// The driver that stores images. A system datastore has none.
    #[arg(key = "DS_MAD", on_change = Replace)]
    pub datastore: Attr<String>,
    /// The driver that takes them to hosts. A backup datastore has none: write `"-"`.
    #[arg(required, key = "TM_MAD", on_change = Replace)]
    pub transfer: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct Ceph {
    /// The pool.
    #[arg(key = "POOL_NAME", on_change = Update)]
    pub pool_name: Attr<String>,
    /// The monitors, each as a host or `host:port`.
    #[arg(check = checks::word, key = "CEPH_HOST", on_change = Update)]
    pub host: Attr<BTreeSet<String>>,
    /// The Ceph user.
    #[arg(key = "CEPH_USER", on_change = Update)]
    pub user: Attr<String>,
    /// The path of that user's key file.
    #[arg(key = "CEPH_KEY", on_change = Update)]
    pub key: Attr<String>,
    /// The UUID under which libvirt keeps that user's key.
    #[arg(key = "CEPH_SECRET", on_change = Update)]
    pub secret: Attr<String>,
    /// The path of Ceph's configuration file.
    #[arg(key = "CEPH_CONF", on_change = Update)]
    pub config: Attr<String>,
    /// The RBD image format.
    #[arg(key = "RBD_FORMAT", on_change = Update)]
    pub rbd_format: Attr<String>,
    /// Moves deleted images to Ceph's trash.
    #[arg(key = "CEPH_TRASH", on_change = Update)]
    pub trash: Attr<bool>,
    /// For a system datastore: runs disks from each host's own storage.
    #[arg(on_change = Update)]
    pub local_storage: Attr<bool>,
}
