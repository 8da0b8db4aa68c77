//! The arguments of a virtual network template.

use std::collections::BTreeSet;

use opennebula_client::{ClusterId, SecurityGroupId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Access, CustomSections, Identity, Lock, Tags};
use crate::framework::checks;
use crate::resources::address_range::Addresses;
use crate::resources::virtual_network::{DRIVERS, GuestSettings};

/// A pattern for networks, which lets users make their own without setting up the link. A network
/// names it in `template_id`. A change here does not reach the networks that exist.
#[derive(Clone, Default, Model)]
pub struct NetworkTemplate {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// Free text.
    #[arg(key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    /// The driver that sets its networks up on hosts. OpenNebula 7 has no `ebtables`.
    #[arg(default = "bridge", one_of = DRIVERS, key = "VN_MAD", on_change = Update)]
    pub r#type: Attr<String>,
    /// The bridge on each host. Unset, each network gets its own.
    #[arg(key = "BRIDGE", on_change = Update)]
    pub bridge: Attr<String>,
    /// The host interface that carries the traffic.
    #[arg(key = "PHYDEV", on_change = Update)]
    pub physical_device: Attr<String>,
    /// The VLAN.
    #[arg(check = checks::whole_number, key = "VLAN_ID", on_change = Update)]
    pub vlan_id: Attr<String>,
    /// Gives each network a VLAN of its own.
    #[arg(conflicts_with(vlan_id), key = "AUTOMATIC_VLAN_ID", on_change = Update)]
    pub automatic_vlan_id: Attr<bool>,
    /// The VXLAN that carries a network of type `ovswitch_vxlan`.
    #[arg(check = checks::whole_number, key = "OUTER_VLAN_ID", on_change = Update)]
    pub outer_vlan_id: Attr<String>,
    /// Gives each such network a VXLAN of its own.
    #[arg(conflicts_with(outer_vlan_id), key = "AUTOMATIC_OUTER_VLAN_ID", on_change = Update)]
    pub automatic_outer_vlan_id: Attr<bool>,
    /// The MTU on hosts.
    #[arg(at_least = 0, key = "MTU", on_change = Update)]
    pub mtu: Attr<i64>,
    /// The MTU in guests.
    #[arg(at_least = 0, key = "GUEST_MTU", on_change = Update)]
    pub guest_mtu: Attr<i64>,
    #[flatten]
    pub guests: GuestSettings,
    /// The security groups of every NIC that joins. The server adds the default group, 0.
    #[arg(key = "SECURITY_GROUPS", on_change = Update)]
    pub security_groups: Attr<BTreeSet<SecurityGroupId>>,
    /// The clusters that its networks start in. Unset, it is the default cluster.
    #[arg(key = "CLUSTER_IDS", on_change = Update)]
    pub cluster_ids: Attr<BTreeSet<ClusterId>>,
    /// A range that each network starts with.
    #[block(exact, key = "AR", on_change = Update)]
    pub address_range: Attr<Vec<Range>>,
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
pub struct Range {
    #[flatten(on_change = Update)]
    pub addresses: Addresses,
    /// The first MAC address. Unset, the server derives it.
    #[arg(ignore_case, check = checks::mac, key = "MAC", on_change = Update)]
    pub mac: Attr<String>,
}
