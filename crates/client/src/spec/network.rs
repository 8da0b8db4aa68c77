//! A virtual network to create.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::joined;
use crate::{Template, Vector};

/// A virtual network to create.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NetworkSpec(Template);

impl NetworkSpec {
    /// A network with a driver, such as `bridge`, `802.1Q` or `vxlan`.
    pub fn new(name: &str, driver: &str) -> Self {
        Self(Template::new().with("NAME", name).with("VN_MAD", driver))
    }

    /// The bridge on each host.
    pub fn bridge(self, name: &str) -> Self {
        Self(self.0.with("BRIDGE", name))
    }

    /// The host's interface that the bridge is joined to.
    pub fn physical_device(self, name: &str) -> Self {
        Self(self.0.with("PHYDEV", name))
    }

    /// The VLAN or VXLAN.
    pub fn vlan_id(self, id: u32) -> Self {
        Self(self.0.with("VLAN_ID", id))
    }

    /// The IPv4 gateway that guests are told.
    pub fn gateway(self, address: Ipv4Addr) -> Self {
        Self(self.0.with("GATEWAY", address))
    }

    /// The IPv4 mask that guests are told.
    pub fn mask(self, mask: Ipv4Addr) -> Self {
        Self(self.0.with("NETWORK_MASK", mask))
    }

    /// The name servers that guests are told.
    pub fn dns(self, servers: impl IntoIterator<Item = IpAddr>) -> Self {
        Self(self.0.with("DNS", joined(servers, " ")))
    }

    /// Adds a range of addresses.
    pub fn range(mut self, range: RangeSpec) -> Self {
        self.0.push(Vector::from(range));
        self
    }

    /// Sets any attribute.
    pub fn attribute(self, key: &str, value: impl ToString) -> Self {
        Self(self.0.with(key, value))
    }
}

impl From<NetworkSpec> for Template {
    fn from(spec: NetworkSpec) -> Self {
        spec.0
    }
}

/// A range of addresses for a network.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct RangeSpec(Vector);

impl RangeSpec {
    /// `size` IPv4 addresses, from `first`.
    pub fn ipv4(first: Ipv4Addr, size: u32) -> Self {
        Self::ethernet(size)
            .attribute("TYPE", "IP4")
            .attribute("IP", first)
    }

    /// `size` static IPv6 addresses, from `first`.
    pub fn ipv6(first: Ipv6Addr, prefix_length: u8, size: u32) -> Self {
        Self::ethernet(size)
            .attribute("TYPE", "IP6_STATIC")
            .attribute("IP6", first)
            .attribute("PREFIX_LENGTH", prefix_length)
    }

    /// `size` MAC addresses, for guests that get their IP addresses elsewhere.
    pub fn ethernet(size: u32) -> Self {
        Self(Vector::new("AR").with("TYPE", "ETHER").with("SIZE", size))
    }

    /// Sets any attribute.
    pub fn attribute(self, key: &str, value: impl ToString) -> Self {
        Self(self.0.with(key, value))
    }
}

impl From<RangeSpec> for Vector {
    fn from(spec: RangeSpec) -> Self {
        spec.0
    }
}
