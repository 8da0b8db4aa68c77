//! The addresses of a range.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use opennebula_client::Vector;

/// Consecutive addresses of one IP version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The lowest.
    pub first: IpAddr,
    /// The highest.
    pub last: IpAddr,
}

impl Span {
    /// The addresses of an `AR` vector. A pool listing does not say where a range ends.
    pub fn all_of(range: &Vector) -> Vec<Self> {
        let beyond = range.parsed::<u64>("SIZE").unwrap_or(1).saturating_sub(1);
        let span = |key: &str| {
            let first: IpAddr = range.parsed(key)?;
            let last = match first {
                // These addresses are derived from MACs, and can be anywhere in their /64.
                IpAddr::V6(_) if key.ends_with("PREFIX") => IpNet::new(first, 64).ok()?.broadcast(),
                IpAddr::V6(ip) => IpAddr::V6(ip.to_bits().saturating_add(beyond.into()).into()),
                IpAddr::V4(ip) => {
                    IpAddr::V4(ip.to_bits().saturating_add(beyond.try_into().ok()?).into())
                }
            };
            Some(Self { first, last })
        };
        ["IP", "IP6", "GLOBAL_PREFIX", "ULA_PREFIX"]
            .into_iter()
            .filter_map(span)
            .collect()
    }

    /// 4 or 6.
    pub fn version(&self) -> i64 {
        if self.first.is_ipv4() { 4 } else { 6 }
    }

    /// Whether `block` holds all of it.
    pub fn is_inside(&self, block: &IpNet) -> bool {
        block.contains(&self.first) && block.contains(&self.last)
    }

    /// The smallest block that holds it, but no smaller than a usual subnet.
    pub fn block(&self) -> Option<IpNet> {
        let usual = if self.first.is_ipv4() { 24 } else { 64 };
        let start = IpNet::new(self.first, usual).ok()?.trunc();
        std::iter::successors(Some(start), IpNet::supernet).find(|block| self.is_inside(block))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}
