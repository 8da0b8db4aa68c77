//! The arguments of a virtual network.

use std::collections::BTreeSet;

use opennebula_client::{ClusterId, NetworkId, NetworkTemplateId, SecurityGroupId, check_name};
use opennebula_runtime::text::same_ip;
use tfplugin::{Attr, Member, Model};

use crate::arguments::{Access, CustomSections, Identity, Lock, Rollout, Tags};
use crate::framework::checks;
use crate::resources::address_range::Addresses;

pub const DRIVERS: &[&str] = &[
    "dummy",
    "bridge",
    "fw",
    "ebtables",
    "802.1Q",
    "vxlan",
    "ovswitch",
    "ovswitch_vxlan",
    "elastic",
    "nodeport",
];

/// A network that NICs lease addresses from, or a reservation of another network's addresses.
#[derive(Clone, Default, Model)]
pub struct Network {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// Free text.
    #[arg(key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    /// The network template to make it from. It then takes its ranges, `type`, `mtu` and
    /// `guest_mtu` from there, and whatever else is unset here.
    #[arg(conflicts_with = not_with_template(), on_change = Replace)]
    pub template_id: Attr<NetworkTemplateId>,
    #[flatten(conflicts_with(reservation_vnet))]
    pub link: Link,
    /// The security groups of every NIC that joins. Unset, it is the default group, 0, which lets everything through.
    #[arg(server_default, key = "SECURITY_GROUPS", on_change = Update)]
    pub security_groups: Attr<BTreeSet<SecurityGroupId>>,
    /// The clusters that it is in, and no others. Unset, it is in the default cluster.
    #[arg(sticky, conflicts_with(reservation_vnet), on_change = Update)]
    pub cluster_ids: Attr<BTreeSet<ClusterId>>,
    /// The network to reserve addresses from, which makes this one a reservation.
    #[arg(on_change = Replace)]
    pub reservation_vnet: Attr<NetworkId>,
    /// How many addresses to reserve. More are added in place, as a further range. Fewer replace the reservation.
    #[arg(sticky, at_least = 1, on_change = Update)]
    pub reservation_size: Attr<i64>,
    /// The range to reserve from.
    #[arg(create_only, on_change = Replace)]
    pub reservation_ar_id: Attr<u32>,
    /// The first IPv4 address to reserve. It needs `reservation_ar_id`.
    #[arg(create_only, check = checks::ip4, on_change = Replace)]
    pub reservation_first_ip: Attr<String>,
    /// The first IPv6 address to reserve. It needs `reservation_ar_id`.
    #[arg(create_only, check = checks::ip6, same = same_ip, on_change = Replace)]
    pub reservation_first_ip6: Attr<String>,
    /// A further range of a reservation, which comes and goes in place. One that asks for other
    /// addresses than it has is given back and reserved anew.
    #[block(set, exact, partial, on_change = Update)]
    pub reservation_range: Attr<Vec<ReservedRange>>,
    /// A range of addresses. One whose type or first address changes is removed and added again.
    #[block(set, exact, partial, conflicts_with(reservation_vnet), deprecated = "Use `opennebula_virtual_network_address_range`.", on_change = Update)]
    pub ar: Attr<Vec<InlineRange>>,
    /// Addresses to hold, so that nothing leases them.
    #[arg(partial, check = checks::ip, same = same_ip, conflicts_with(reservation_vnet), deprecated = "Use `hold_ips` in `opennebula_virtual_network_address_range`.", on_change = Update)]
    pub hold_ips: Attr<Vec<String>>,
    /// Another name for `owner`.
    #[arg(sticky, on_change = Update)]
    pub user: Attr<String>,
    #[flatten]
    pub rollout: Rollout,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

fn not_with_template() -> &'static [&'static str] {
    let inherited = Link::inherited().map(|member| member.name);
    Vec::from_iter(
        ["reservation_vnet"]
            .into_iter()
            .chain(inherited)
            .chain(["ar"]),
    )
    .leak()
}

/// What a reservation inherits from its network.
#[derive(Clone, Default, Model)]
pub struct Link {
    /// The driver that sets it up on hosts. `bridge`, `dummy` and the `ovswitch` ones ignore security groups.
    /// OpenNebula 7 has no `ebtables`.
    #[arg(inherited, default = "bridge", one_of = DRIVERS, key = "VN_MAD", on_change = Update)]
    pub r#type: Attr<String>,
    /// The bridge on each host.
    #[arg(server_default, stays, key = "BRIDGE", on_change = Update)]
    pub bridge: Attr<String>,
    /// The host interface that carries its traffic.
    #[arg(was_computed, key = "PHYDEV", on_change = Update)]
    pub physical_device: Attr<String>,
    /// Its VLAN. A network whose VLAN was automatic is replaced to get another.
    #[arg(server_default, check = checks::whole_number, key = "VLAN_ID", on_change = Update)]
    pub vlan_id: Attr<String>,
    /// Lets the server choose the VLAN.
    #[arg(server_default, stays, on_change = Replace)]
    pub automatic_vlan_id: Attr<bool>,
    /// The VXLAN that carries a network of type `ovswitch_vxlan`.
    #[arg(check = checks::whole_number, key = "OUTER_VLAN_ID", on_change = Update)]
    pub outer_vlan_id: Attr<String>,
    /// Lets the server choose that VXLAN.
    #[arg(on_change = Replace)]
    pub automatic_outer_vlan_id: Attr<bool>,
    /// The MTU on hosts.
    #[arg(inherited, default = 1500, at_least = 0, key = "MTU", on_change = Update)]
    pub mtu: Attr<i64>,
    /// The MTU in guests, which is at most `mtu`.
    #[arg(inherited, default = 1500, at_least = 0, key = "GUEST_MTU", on_change = Update)]
    pub guest_mtu: Attr<i64>,
    #[flatten]
    pub guests: GuestSettings,
}

impl Link {
    /// The arguments whose defaults must not override a template's values.
    pub fn inherited() -> impl Iterator<Item = &'static Member> {
        Self::schema()
            .members
            .iter()
            .filter(|member| member.is_inherited)
    }
}

/// What guests are told about a network.
#[derive(Clone, Default, Model)]
pub struct GuestSettings {
    /// The gateway for guests.
    #[arg(key = "GATEWAY", on_change = Update)]
    pub gateway: Attr<String>,
    /// The DNS servers for guests, separated by spaces.
    #[arg(key = "DNS", on_change = Update)]
    pub dns: Attr<String>,
    /// The netmask for guests.
    #[arg(key = "NETWORK_MASK", on_change = Update)]
    pub network_mask: Attr<String>,
    /// The network's own address, for guests.
    #[arg(key = "NETWORK_ADDRESS", on_change = Update)]
    pub network_address: Attr<String>,
    /// The DNS search domains for guests.
    #[arg(key = "SEARCH_DOMAIN", on_change = Update)]
    pub search_domain: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct InlineRange {
    #[flatten(on_change = Reattach)]
    pub addresses: Addresses,
    /// The first MAC address. Unset, the server derives it.
    #[arg(ignore_case, check = checks::mac, on_change = Reattach)]
    pub mac: Attr<String>,
    /// The range's ID within the network.
    #[output]
    pub id: Attr<String>,
    /// The first MAC address, as the server has it.
    #[output]
    pub computed_mac: Attr<String>,
    /// The first IPv6 address, as the server has it.
    #[output]
    pub computed_ip6: Attr<String>,
    /// The global prefix, as the server has it.
    #[output]
    pub computed_global_prefix: Attr<String>,
    /// The unique local prefix, as the server has it.
    #[output]
    pub computed_ula_prefix: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct ReservedRange {
    /// How many addresses to reserve.
    #[arg(required, at_least = 1, on_change = Reattach)]
    pub size: Attr<i64>,
    /// The parent's range to reserve from.
    #[arg(on_change = Reattach)]
    pub ar_id: Attr<u32>,
    /// The first IPv4 address to reserve. It needs `ar_id`.
    #[arg(check = checks::ip4, on_change = Reattach)]
    pub first_ip: Attr<String>,
    /// The first IPv6 address to reserve. It needs `ar_id`.
    #[arg(check = checks::ip6, same = same_ip, on_change = Reattach)]
    pub first_ip6: Attr<String>,
    /// The first IPv4 address that it got.
    #[output]
    pub computed_ip: Attr<String>,
    /// The first MAC address that it got.
    #[output]
    pub computed_mac: Attr<String>,
}
