//! The arguments of a router's NIC.

use opennebula_client::{NetworkId, RouterId, SecurityGroupId};
use opennebula_runtime::text::same_ip;
use tfplugin::{Attr, Model};

use crate::arguments::Identity;
use crate::framework::checks;

/// A NIC of a virtual router, which each of the router's VMs gets.
///
/// NICs and instances can be made in any order, with no `depends_on`. NICs that are made together
/// get their IDs, and so their places in the guest, in no fixed order. Import one as `ROUTER_ID:NIC_ID`.
#[derive(Clone, Default, Model)]
pub struct RouterNic {
    #[flatten]
    pub identity: Identity,
    /// The router that it belongs to.
    #[arg(required, on_change = Replace)]
    pub virtual_router_id: Attr<RouterId>,
    /// The network that it is on.
    #[arg(required, key = "NETWORK_ID", on_change = Replace)]
    pub network_id: Attr<NetworkId>,
    /// That network's name.
    #[output(key = "NETWORK")]
    pub network: Attr<String>,
    /// Leases one more address, which the router's VMs pass between them.
    #[arg(default = false, key = "FLOATING_IP=YES", on_change = Replace)]
    pub floating_ip: Attr<bool>,
    /// With `floating_ip`, gives the VMs no address of their own on this network.
    #[arg(default = false, key = "FLOATING_ONLY=YES", on_change = Replace)]
    pub floating_only: Attr<bool>,
    /// With `floating_ip`, the floating IPv4 address. Without, the address of the router's only VM.
    #[arg(server_default, stays, check = checks::ip4, key = "IP", on_change = Replace)]
    pub ip: Attr<String>,
    /// The same for IPv6.
    #[arg(server_default, stays, check = checks::ip6, same = same_ip, key = "IP6", on_change = Replace)]
    pub ip6: Attr<String>,
    /// The hardware that the guest sees, such as `virtio`.
    #[arg(server_default, key = "MODEL", on_change = Replace)]
    pub model: Attr<String>,
    /// How many queues a `virtio` NIC has.
    #[arg(server_default, key = "VIRTIO_QUEUES", on_change = Replace)]
    pub virtio_queues: Attr<String>,
    /// The host interface that carries its traffic.
    #[arg(server_default, key = "PHYDEV", on_change = Replace)]
    pub physical_device: Attr<String>,
    /// Its security groups, beside the network's own.
    #[arg(server_default, key = "SECURITY_GROUPS", on_change = Replace)]
    pub security_groups: Attr<Vec<SecurityGroupId>>,
}
