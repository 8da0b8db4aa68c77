//! Its arguments.

use opennebula_client::{check_key, check_name};
use tfplugin::{Attr, Object};

use crate::guest::{AliasSpec, Capacity, DiskSpec, Hardware, NicSpec, Placement, VmGroup};
use crate::shared::{Access, Identity, Lock, Pairs, Sections, Tags};

/// A template that VMs are made from. A change reaches only the VMs made after it.
#[derive(Clone, Default, Object)]
pub struct VmTemplate {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    #[flatten(on_change = Update)]
    pub capacity: Capacity,
    #[flatten]
    pub placement: Placement,
    #[flatten]
    pub hardware: Hardware,
    /// A disk.
    #[block(key = "DISK", on_change = Update)]
    pub disk: Attr<Vec<Disk>>,
    /// A network interface.
    #[block(key = "NIC", on_change = Update)]
    pub nic: Attr<Vec<Nic>>,
    /// A further address on one of the NICs.
    #[block(key = "NIC_ALIAS", on_change = Update)]
    pub nic_alias: Attr<Vec<Alias>>,
    /// The hypervisor's features.
    #[block(set, key = "FEATURES", on_change = Update)]
    pub features: Attr<Vec<Features>>,
    /// The VM group that its VMs join.
    #[block(max_items = 1, key = "VMGROUP", on_change = Update)]
    pub vmgroup: Attr<Vec<VmGroup>>,
    /// What to ask whoever instantiates it by hand, such as `BLOG_TITLE = "M|text|The title"`.
    #[arg(check_keys = check_key, key = "USER_INPUTS", on_change = Update)]
    pub user_inputs: Attr<Pairs>,
    /// When it was made, in seconds since 1970.
    #[output]
    pub reg_time: Attr<i64>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: Sections,
}

#[derive(Clone, Default, Object)]
pub struct Disk {
    #[flatten(on_change = Update)]
    pub spec: DiskSpec,
}

#[derive(Clone, Default, Object)]
pub struct Nic {
    #[flatten(on_change = Update)]
    pub spec: NicSpec,
    /// The network's name, if the template gives it by name.
    #[output(key = "NETWORK", follows(network_id))]
    pub network: Attr<String>,
}

#[derive(Clone, Default, Object)]
pub struct Alias {
    #[flatten(on_change = Update)]
    pub spec: AliasSpec,
}

const YES_OR_NO: &[&str] = &["YES", "NO"];

#[derive(Clone, Default, Object)]
pub struct Features {
    /// ACPI, which a graceful shutdown needs.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "ACPI", on_change = Update)]
    pub acpi: Attr<String>,
    /// The advanced interrupt controller.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "APIC", on_change = Update)]
    pub apic: Attr<String>,
    /// Physical address extension, for 32-bit guests.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "PAE", on_change = Update)]
    pub pae: Attr<String>,
    /// The channel to QEMU's guest agent.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "GUEST_AGENT", on_change = Update)]
    pub guest_agent: Attr<String>,
    /// Sets the guest's clock to the host's time zone.
    #[arg(ignore_case, one_of = YES_OR_NO, key = "LOCALTIME", on_change = Update)]
    pub localtime: Attr<String>,
    /// Hyper-V extensions, for Windows guests.
    #[arg(ignore_case, key = "HYPERV", on_change = Update)]
    pub hyperv: Attr<String>,
    /// How many threads serve disk I/O.
    #[arg(key = "IOTHREADS", on_change = Update)]
    pub iothreads: Attr<String>,
    /// How many queues the virtio SCSI controller has.
    #[arg(key = "VIRTIO_SCSI_QUEUES", on_change = Update)]
    pub virtio_scsi_queues: Attr<String>,
}
