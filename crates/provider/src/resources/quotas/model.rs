//! Their arguments.

use std::collections::BTreeSet;

use opennebula_client::{ClusterId, DatastoreId, GroupId, ImageId, NetworkId, Template, UserId};
use tfplugin::{Attr, Model};

use crate::arguments::Identity;
use crate::framework::codec;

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

/// The limits of each user, or each group, wherever its own quota says -1. Here, both -1 and -2 are unlimited.
/// Quotas that have no block here are left alone.
#[derive(Clone, Default, Model)]
pub struct DefaultQuotas {
    #[flatten]
    pub identity: Identity,
    /// Whose defaults they are. This is also the import ID.
    #[arg(required, one_of = &["users", "groups"], on_change = Replace)]
    pub applies_to: Attr<String>,
    #[flatten]
    pub limits: Limits,
}

#[derive(Clone, Default, Model)]
pub struct Quotas {
    #[flatten]
    pub identity: Identity,
    #[flatten]
    pub limits: Limits,
    /// The kind that the import ID named, if any.
    #[output]
    pub r#type: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct Limits {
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
    pub vm: Attr<Vec<VmAndPciQuota>>,
}

impl Limits {
    /// The server keeps the limits on PCI devices among those on VMs.
    pub fn encode(&self) -> Template {
        let mut entries = codec::encode(self);
        for (entry, block) in entries.vectors_mut("VM").zip(self.vm.items()) {
            for pci in block.pci.items() {
                entry.extend(codec::encode_vector("VM", pci).iter());
            }
        }
        entries
    }

    pub fn decode(&self, entries: &Template) -> Self {
        let mut decoded = codec::decode(self, entries);
        for (block, entry) in decoded.vm.items_mut().iter_mut().zip(entries.vectors("VM")) {
            let has_pci = entry.iter().any(|(key, _)| PciQuota::has(key));
            block.pci = if has_pci {
                vec![codec::decode_vector(entry)].into()
            } else {
                Attr::Unset
            };
        }
        decoded
    }
}

#[derive(Clone, Default, Model)]
pub struct VmAndPciQuota {
    #[flatten]
    pub vm: VmQuota,
    /// Limits on the PCI devices of those VMs, such as GPUs. Deleting this block lifts them, and limits that it never set are left alone.
    #[block(since = (7, 2, 0), max_items = 1, on_change = Update)]
    pci: Attr<Vec<PciQuota>>,
}

#[derive(Clone, Default, Model)]
pub struct PciQuota {
    /// The most devices that are not NICs.
    #[arg(default = -1, at_least = -2, key = "PCI_DEV", on_change = Update)]
    devices: Attr<i64>,
    /// The most of those in running VMs.
    #[arg(default = -1, at_least = -2, key = "RUNNING_PCI_DEV", on_change = Update)]
    running_devices: Attr<i64>,
    /// The most NICs that are passed through.
    #[arg(default = -1, at_least = -2, key = "PCI_NIC", on_change = Update)]
    nics: Attr<i64>,
    /// The most of those in running VMs.
    #[arg(default = -1, at_least = -2, key = "RUNNING_PCI_NIC", on_change = Update)]
    running_nics: Attr<i64>,
}

impl PciQuota {
    pub fn has(key: &str) -> bool {
        codec::keyed(Self::schema()).any(|(own, _)| own == key)
    }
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
