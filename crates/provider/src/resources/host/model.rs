//! The arguments of a host.

use opennebula_client::{ClusterId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Identity, Tags};

pub const CUSTOM: &str = "custom";
pub const TYPES: &[&str] = &[
    "kvm",
    "qemu",
    "lxd",
    "lxc",
    "firecracker",
    "vcenter",
    CUSTOM,
];

/// A machine that runs VMs. Creating it waits for its first monitoring report.
#[derive(Clone, Default, Model)]
pub struct Host {
    #[flatten]
    pub identity: Identity,
    /// The name or address that the front-end reaches it by.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// Its hypervisor, or `custom` to name the drivers in the `custom` block. OpenNebula 6.10 has
    /// no `lxd` or `firecracker`, and 7.0 no `vcenter` either.
    #[arg(required, one_of = TYPES, on_change = Replace)]
    pub r#type: Attr<String>,
    /// The drivers of a host of type `custom`.
    #[block(set, on_change = Replace)]
    pub custom: Attr<Vec<Drivers>>,
    /// The cluster that it is in. Unset, it is in the default cluster.
    #[arg(sticky, on_change = Update)]
    pub cluster_id: Attr<ClusterId>,
    /// A `disabled` host keeps its VMs and gets no new ones from the scheduler. One that is `offline` is
    /// not monitored either. Unset, it is left as it is.
    #[arg(server_default, one_of = &["enabled", "disabled", "offline"], on_change = Update)]
    pub status: Attr<String>,
    /// How much the scheduler may hand out, which can be more or less than the host has.
    #[block(set, on_change = Update)]
    pub overcommit: Attr<Vec<Overcommit>>,
    #[flatten]
    pub tags: Tags,
}

#[derive(Clone, Default, Model)]
pub struct Drivers {
    /// The driver that monitors it.
    #[arg(key = "IM_MAD", on_change = Replace)]
    pub information: Attr<String>,
    /// The driver that runs its VMs.
    #[arg(key = "VM_MAD", on_change = Replace)]
    pub virtualization: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct Overcommit {
    /// The CPU in all, in hundredths of a core.
    #[arg(at_least = 1, on_change = Update)]
    pub cpu: Attr<i64>,
    /// The memory in all, in KiB.
    #[arg(at_least = 1, on_change = Update)]
    pub memory: Attr<i64>,
}
