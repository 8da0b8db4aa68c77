//! The arguments of a VM template.

use opennebula_client::{check_key, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::vm_spec::{
    AliasSpec, Capacity, DiskSpec, FixedHardware, NicSpec, Passthrough, UserTemplate, VmGroup,
    VmSections,
};
use crate::arguments::{Access, CustomSections, Identity, Lock, Tags};
use crate::framework::Pairs;

/// A template that VMs are made from. A change reaches only the VMs made after it.
#[derive(Clone, Default, Model)]
pub struct VmTemplate {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    #[flatten(on_change = Update)]
    pub capacity: Capacity,
    #[flatten]
    pub user_template: UserTemplate,
    #[flatten]
    pub vm_sections: VmSections,
    /// A disk.
    #[block(key = "DISK", on_change = Update)]
    pub disk: Attr<Vec<Disk>>,
    /// A network interface.
    #[block(key = "NIC", on_change = Update)]
    pub nic: Attr<Vec<Nic>>,
    /// A further address on one of the NICs.
    #[block(key = "NIC_ALIAS", on_change = Update)]
    pub nic_alias: Attr<Vec<Alias>>,
    #[flatten(on_change = Update)]
    pub fixed_hardware: FixedHardware,
    #[flatten(on_change = Update)]
    pub passthrough: Passthrough,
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
    pub sections: CustomSections,
}

#[derive(Clone, Default, Model)]
pub struct Disk {
    #[flatten(on_change = Update)]
    pub spec: DiskSpec,
}

#[derive(Clone, Default, Model)]
pub struct Nic {
    #[flatten(on_change = Update)]
    pub spec: NicSpec,
    /// The network's name, if the template gives it by name.
    #[output(key = "NETWORK", follows(network_id, network_name))]
    pub network: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct Alias {
    #[flatten(on_change = Update)]
    pub spec: AliasSpec,
}
