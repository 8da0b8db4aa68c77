//! Their arguments.

use std::collections::BTreeSet;

use opennebula_client::{ClusterId, DatastoreId, GroupId, ImageId, NetworkId, UserId};
use tfplugin::{Attr, Model};

use crate::arguments::Identity;

/// Limits on what a user may own. A limit of -1 follows the cloud's default quota, and -2 is
/// unlimited. Quotas that have no block here are left alone.
#[derive(Clone, Default, Model)]
pub struct UserQuotas {
    /// The user. oneadmin can have no quotas.
    #[arg(required, on_change = Replace)]
    pub user_id: Attr<UserId>,
    #[flatten]
    pub quotas: Quotas,
}

/// Limits on what a group's objects may use together. A limit of -1 follows the cloud's default
/// quota, and -2 is unlimited. Quotas that have no block here are left alone.
#[derive(Clone, Default, Model)]
pub struct GroupQuotas {
    /// The group. The group oneadmin can have no quotas.
    #[arg(required, on_change = Replace)]
    pub group_id: Attr<GroupId>,
    #[flatten]
    pub quotas: Quotas,
}

#[derive(Clone, Default, Model)]
pub struct Quotas {
    #[flatten]
    pub identity: Identity,
    /// Limits on one datastore.
    #[block(key = "DATASTORE", on_change = Update)]
    pub datastore: Attr<Vec<DatastoreQuota>>,
    /// A limit on one network.
    #[block(key = "NETWORK", on_change = Update)]
    pub network: Attr<Vec<NetworkQuota>>,
    /// A limit on one image.
    #[block(key = "IMAGE", on_change = Update)]
    pub image: Attr<Vec<ImageQuota>>,
    /// Limits on all VMs, or on those in some clusters.
    #[block(key = "VM", on_change = Update)]
    pub vm: Attr<Vec<VmQuota>>,
    /// The kind that the import ID named, if any.
    #[output]
    pub r#type: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct DatastoreQuota {
    /// The datastore.
    #[arg(required, key = "ID", on_change = Update)]
    id: Attr<DatastoreId>,
    /// The most images.
    #[arg(default = -1, at_least = -2, key = "IMAGES", on_change = Update)]
    images: Attr<i64>,
    /// The most space, in MiB.
    #[arg(default = -1, at_least = -2, key = "SIZE", on_change = Update)]
    size: Attr<i64>,
}

#[derive(Clone, Default, Model)]
pub struct NetworkQuota {
    /// The network.
    #[arg(required, key = "ID", on_change = Update)]
    id: Attr<NetworkId>,
    /// The most addresses.
    #[arg(default = -1, at_least = -2, key = "LEASES", on_change = Update)]
    leases: Attr<i64>,
}

#[derive(Clone, Default, Model)]
pub struct ImageQuota {
    /// The image.
    #[arg(required, key = "ID", on_change = Update)]
    id: Attr<ImageId>,
    /// The most VMs that use it at once.
    #[arg(default = -1, at_least = -2, key = "RVMS", on_change = Update)]
    running_vms: Attr<i64>,
}

#[derive(Clone, Default, Model)]
pub struct VmQuota {
    /// Counts only the VMs in these clusters, together. A cluster can be in one block only, and
    /// has no default quota, so -1 is unlimited there.
    #[arg(since = (7, 0, 0), key = "CLUSTER_IDS", on_change = Update)]
    pub cluster_ids: Attr<BTreeSet<ClusterId>>,
    /// The most VMs.
    #[arg(default = -1, at_least = -2, key = "VMS", on_change = Update)]
    vms: Attr<i64>,
    /// The most running VMs.
    #[arg(default = -1, at_least = -2, key = "RUNNING_VMS", on_change = Update)]
    running_vms: Attr<i64>,
    /// The most CPU, to two decimals.
    #[arg(default = -1, at_least = -2, key = "CPU", on_change = Update)]
    cpu: Attr<f64>,
    /// The most CPU of running VMs, to two decimals.
    #[arg(default = -1, at_least = -2, key = "RUNNING_CPU", on_change = Update)]
    running_cpu: Attr<f64>,
    /// The most memory, in MiB.
    #[arg(default = -1, at_least = -2, key = "MEMORY", on_change = Update)]
    memory: Attr<i64>,
    /// The most memory of running VMs, in MiB.
    #[arg(default = -1, at_least = -2, key = "RUNNING_MEMORY", on_change = Update)]
    running_memory: Attr<i64>,
    /// The most space in system datastores, in MiB.
    #[arg(default = -1, at_least = -2, key = "SYSTEM_DISK_SIZE", on_change = Update)]
    system_disk_size: Attr<i64>,
}
