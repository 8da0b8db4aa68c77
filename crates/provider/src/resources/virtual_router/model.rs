//! The arguments of a virtual router.

use opennebula_client::{VmTemplateId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Access, CustomSections, Identity, Lock, Tags};

/// A virtual router: the NICs and floating addresses that a group of VMs share.
///
/// Add its VMs with `opennebula_virtual_router_instance` and its NICs with
/// `opennebula_virtual_router_nic`, in any order. The tags `KEEPALIVED_ID` and `KEEPALIVED_PASSWORD`
/// reach the context of each VM made afterwards. A new `owner` or `group` is given to its VMs too,
/// and destroying it terminates any that are left.
#[derive(Clone, Default, Model)]
pub struct Router {
    #[flatten]
    pub identity: Identity,
    /// Its name. It need not be unique.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The `opennebula_virtual_router_instance_template` that its VMs are made from. A change reaches
    /// only the VMs made after it.
    #[arg(required, exact, key = "TEMPLATE_ID", on_change = Update)]
    pub instance_template_id: Attr<VmTemplateId>,
    /// What it is for.
    #[arg(key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}
