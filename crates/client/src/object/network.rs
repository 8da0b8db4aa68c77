//! What a virtual network's description says.

use std::fmt;

use super::Object;
use crate::{ClusterId, Element, NetworkId, RouterId, Vector, VmId, kind::Network};

numbered! {
    /// The state of a virtual network.
    NetworkState {
        Init = 0 "INIT",
        Ready = 1 "READY",
        LockCreate = 2 "LOCK_CREATE",
        LockDelete = 3 "LOCK_DELETE",
        Done = 4 "DONE",
        Error = 5 "ERROR",
        UpdateFailure = 6 "UPDATE_FAILURE",
    }
}

impl NetworkState {
    /// Whether no driver is at work on the network.
    pub fn is_stable(self) -> bool {
        self == Self::Ready || self.is_failure()
    }

    /// Whether a driver has failed.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Error | Self::UpdateFailure)
    }
}

/// A range of addresses in a network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressRange {
    /// Its `AR_ID`. The server reuses the last one.
    pub id: u32,
    /// Its `AR` vector, without the leases.
    pub attributes: Vector,
    /// How many addresses are taken, by anyone.
    pub used_leases: u64,
    /// The leases that this user may see. A pool listing has none.
    pub leases: Vec<Lease>,
}

/// An address that is taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The IPv4 address.
    pub ip: Option<String>,
    /// The IPv6 address: static, else global, else unique local.
    pub ip6: Option<String>,
    /// The MAC address.
    pub mac: Option<String>,
    /// Who has it.
    pub holder: Holder,
}

/// Who has a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// Nobody: the address is on hold.
    Hold,
    /// A VM.
    Vm(VmId),
    /// A reservation.
    Network(NetworkId),
    /// A router, as its floating address.
    Router(RouterId),
    /// Something that this client does not know.
    Other,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hold => f.write_str("a hold"),
            Self::Vm(id) => write!(f, "virtual machine {id}"),
            Self::Network(id) => write!(f, "reservation {id}"),
            Self::Router(id) => write!(f, "virtual router {id}"),
            Self::Other => f.write_str("another object"),
        }
    }
}

impl Object<Network> {
    /// Its state.
    pub fn state(&self) -> NetworkState {
        NetworkState::from_number(self.number("STATE"))
    }

    /// Its driver, such as `bridge`.
    pub fn driver(&self) -> Option<&str> {
        self.filled("VN_MAD")
    }

    /// Its bridge on each host.
    pub fn bridge(&self) -> Option<&str> {
        self.filled("BRIDGE")
    }

    /// Its VLAN or VXLAN.
    pub fn vlan_id(&self) -> Option<u32> {
        self.parsed("VLAN_ID")
    }

    /// How many of its addresses are taken, by anyone.
    pub fn used_leases(&self) -> u64 {
        self.parsed("USED_LEASES").unwrap_or(0)
    }

    /// The network that it was reserved from.
    pub fn parent(&self) -> Option<NetworkId> {
        self.parsed("PARENT_NETWORK_ID")
    }

    /// The clusters that it is in.
    pub fn clusters(&self) -> Vec<ClusterId> {
        self.ids("CLUSTERS")
    }

    /// Its address ranges.
    pub fn ranges(&self) -> Vec<AddressRange> {
        self.xml.all("AR_POOL/AR").filter_map(range).collect()
    }

    /// The address range with this `AR_ID`.
    pub fn range(&self, id: u32) -> Option<AddressRange> {
        self.xml
            .all("AR_POOL/AR")
            .find(|xml| xml.parsed("AR_ID") == Some(id))
            .and_then(range)
    }
}

fn range(xml: &Element) -> Option<AddressRange> {
    let mut attributes = Vector::from(xml);
    attributes.remove("LEASES");
    Some(AddressRange {
        id: xml.parsed("AR_ID")?,
        attributes,
        used_leases: xml.parsed("USED_LEASES").unwrap_or(0),
        leases: xml.all("LEASES/LEASE").map(lease).collect(),
    })
}

fn lease(xml: &Element) -> Lease {
    let text = |name| {
        xml.field(name)
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    let holder = if let Some(vm) = xml.parsed("VM") {
        Holder::Vm(vm)
    } else if let Some(network) = xml.parsed("VNET") {
        Holder::Network(network)
    } else if let Some(router) = xml.parsed("VROUTER") {
        Holder::Router(router)
    } else if xml.parsed("VM") == Some(-1) {
        Holder::Hold
    } else {
        Holder::Other
    };
    Lease {
        ip: text("IP"),
        ip6: ["IP6", "IP6_GLOBAL", "IP6_ULA"].into_iter().find_map(text),
        mac: text("MAC"),
        holder,
    }
}
