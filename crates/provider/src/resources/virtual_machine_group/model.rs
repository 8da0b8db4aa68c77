//! The arguments of a VM group.

use opennebula_client::{HostId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Access, CustomSections, Identity, Tags};

/// Rules about which VMs share a host. The tags `AFFINED` and `ANTI_AFFINED` relate roles to each
/// other, as in `"web,db"`.
///
/// The server lets tags and sections change only while the group has no VMs.
#[derive(Clone, Default, Model)]
pub struct VmGroup {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// A set of VMs, known by its name. Roles can be added at any time; one can be changed or
    /// removed while it has no VMs.
    #[block(required, exact, on_change = Update)]
    pub role: Attr<Vec<Role>>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

#[derive(Clone, Default, Model)]
pub struct Role {
    /// Its ID within the group.
    #[output(key = "ID")]
    pub id: Attr<u32>,
    /// The name that VMs join it by.
    #[arg(required, key = "NAME", on_change = Reattach)]
    pub name: Attr<String>,
    /// Whether its VMs run on one host (`AFFINED`) or each on another (`ANTI_AFFINED`).
    #[arg(one_of = &["NONE", "AFFINED", "ANTI_AFFINED"], ignore_case, key = "POLICY", on_change = Update)]
    pub policy: Attr<String>,
    /// The only hosts that its VMs may run on.
    #[arg(key = "HOST_AFFINED", on_change = Update)]
    pub host_affined: Attr<Vec<HostId>>,
    /// Hosts that its VMs may not run on.
    #[arg(key = "HOST_ANTI_AFFINED", on_change = Update)]
    pub host_anti_affined: Attr<Vec<HostId>>,
}
