//! An address range and its leases. An address is known by its offset from the first one.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::address::Mac;
use crate::cloud::{Id, Kind, View};
use crate::compute::{Network, Vm, yes_no};
use crate::template::Vector;
use crate::xml::Xml;

/// The largest run of addresses that the sandbox reserves at once, since it stores each.
const MAX_RESERVATION: u64 = 1 << 20;

/// Keys that the server works out, and drops from what it is sent.
const DERIVED: &[&str] = &[
    "ALLOCATED",
    "LEASES",
    "USED_LEASES",
    "PARENT_NETWORK",
    "PARENT_NETWORK_AR_ID",
    "MAC_END",
    "IP_END",
    "IP6_END",
    "IP6_ULA",
    "IP6_ULA_END",
    "IP6_GLOBAL",
    "IP6_GLOBAL_END",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Vm(Id),
    Reservation(Id),
    Router(Id),
}

impl Holder {
    /// An address on hold is leased to no VM.
    pub const HOLD: Self = Self::Vm(-1);

    fn parts(self) -> (&'static str, Kind, Id) {
        match self {
            Self::Vm(id) => ("VM", Kind::Vm, id),
            Self::Reservation(id) => ("VNET", Kind::Network, id),
            Self::Router(id) => ("VROUTER", Kind::Router, id),
        }
    }

    fn is_visible(self, View { cloud, session, .. }: &View) -> bool {
        session.is_admin()
            || match self {
                Self::Vm(id) => cloud
                    .get::<Vm>(id)
                    .is_ok_and(|vm| cloud.is_visible(session, vm)),
                Self::Reservation(id) => cloud
                    .get::<Network>(id)
                    .is_ok_and(|network| cloud.is_visible(session, network)),
                Self::Router(_) => false,
            }
    }
}

#[derive(Clone)]
pub struct Range {
    pub id: Id,
    /// As they are shown, with the spelling that they were sent in.
    pub attributes: Vector,
    pub leases: BTreeMap<u64, Holder>,
    size: u64,
    mac: Mac,
    ip: Option<Ipv4Addr>,
    static_ip6: Option<Ipv6Addr>,
    /// Whether its IPv6 addresses derive from the MAC.
    slaac: bool,
    ever_leased: bool,
}

impl Range {
    pub fn new(id: Id, mut attributes: Vector, v6_server: bool) -> Result<Self, &'static str> {
        let (has_ip, slaac, has_static) =
            match attributes.text("TYPE").to_ascii_uppercase().as_str() {
                "ETHER" => (false, false, false),
                "IP4" => (true, false, false),
                "IP6" => (false, true, false),
                "IP4_6" => (true, true, false),
                "IP6_STATIC" => (false, false, true),
                "IP4_6_STATIC" => (true, false, true),
                _ => return Err("Unknown or missing address range TYPE."),
            };
        attributes.retain(|key| match key {
            "IP" => has_ip,
            "IP6" | "PREFIX_LENGTH" => has_static,
            "GLOBAL_PREFIX" | "ULA_PREFIX" => slaac,
            key => !DERIVED.contains(&key),
        });
        let ip: Option<Ipv4Addr> = if has_ip {
            Some(
                attributes
                    .number("IP")
                    .ok_or("Wrong or empty IP attribute")?,
            )
        } else {
            None
        };
        check_prefixes(&attributes)?;
        let static_ip6 = if has_static {
            Some(static_start(&mut attributes)?)
        } else {
            None
        };
        let mac = match attributes.filled("MAC") {
            Some(text) => text
                .parse()
                .map_err(|()| "Wrong format for MAC attribute")?,
            None => ip.map_or_else(Mac::random, |ip| Mac::ending_in(ip.to_bits())),
        };
        let size = attributes
            .number("SIZE")
            .ok_or("Wrong SIZE for address range")?;
        attributes.set("AR_ID", id).set_default("MAC", mac);
        if !v6_server {
            let shared = yes_no(attributes.is_yes("SHARED"));
            attributes
                .set("MAC", mac)
                .set("NEXT_INDEX", 0)
                .set("SHARED", shared);
        }
        Ok(Self {
            id,
            attributes,
            leases: BTreeMap::new(),
            size,
            mac,
            ip,
            static_ip6,
            slaac,
            ever_leased: false,
        })
    }

    /// Replaces the free attributes. The type and the first address stay, whatever is sent.
    pub fn update(&mut self, mut sent: Vector) -> Result<(), &'static str> {
        const FIXED: &[&str] = &[
            "AR_ID",
            "TYPE",
            "MAC",
            "IP",
            "IP6",
            "SHARED",
            "NEXT_INDEX",
            "PARENT_NETWORK_AR_ID",
            "IPAM_MAD",
        ];
        let size = match sent.filled("SIZE") {
            Some(size) => size
                .parse()
                .map_err(|_| "Unable to read the SIZE attribute, it must be number >= 0")?,
            None => self.size,
        };
        if size != self.size && self.parent().is_some() {
            return Err("The SIZE of a reservation cannot be changed.");
        }
        if self.leases.range(size..).next().is_some() {
            return Err(
                "New SIZE cannot be applied. There are used leases that would fall outside the range.",
            );
        }
        sent.retain(|key| match key {
            "PREFIX_LENGTH" => self.static_ip6.is_some(),
            "GLOBAL_PREFIX" | "ULA_PREFIX" => self.slaac,
            key => !DERIVED.contains(&key) && !FIXED.contains(&key),
        });
        check_prefixes(&sent)?;
        if self.slaac {
            sent.set_default("GLOBAL_PREFIX", "")
                .set_default("ULA_PREFIX", "");
        }
        if let Some(length) = self.attributes.get("PREFIX_LENGTH") {
            sent.set_default("PREFIX_LENGTH", length);
        }
        sent.set("SIZE", size).merge(self.attributes.only(FIXED));
        (self.attributes, self.size) = (sent, size);
        if self.next() >= size {
            self.move_next(0);
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.leases.len() as u64 >= self.size
    }

    /// The range of the parent network that this one was reserved from.
    pub fn parent(&self) -> Option<Id> {
        self.attributes.number("PARENT_NETWORK_AR_ID")
    }

    /// Where the search for a free address starts. Before 7.0 that is always the first address.
    fn next(&self) -> u64 {
        self.attributes.number("NEXT_INDEX").unwrap_or(0)
    }

    fn move_next(&mut self, offset: u64) {
        if self.attributes.get("NEXT_INDEX").is_some() {
            self.attributes
                .set("NEXT_INDEX", offset.checked_rem(self.size).unwrap_or(0));
        }
    }

    /// The offset of the address in `IP`, `IP6` or `MAC`, if it is in this range.
    pub fn offset_of(&self, wanted: &Vector) -> Option<u64> {
        let offset = if wanted.filled("IP").is_some() {
            wanted
                .number::<Ipv4Addr>("IP")?
                .to_bits()
                .checked_sub(self.ip?.to_bits())?
                .into()
        } else if wanted.filled("IP6").is_some() {
            let address: Ipv6Addr = wanted.number("IP6")?;
            match self.static_ip6 {
                Some(first) => address
                    .to_bits()
                    .checked_sub(first.to_bits())?
                    .try_into()
                    .ok()?,
                None if self.slaac => Mac::within(address).offset_from(self.mac)?,
                None => return None,
            }
        } else {
            wanted.number::<Mac>("MAC")?.offset_from(self.mac)?
        };
        if offset < self.size {
            Some(offset)
        } else {
            None
        }
    }

    /// Leases `count` addresses in a row, from the one that `wanted` names or else wherever they fit.
    pub fn lease(&mut self, wanted: &Vector, count: u64, holder: Holder) -> Option<u64> {
        let is_free = |&start: &u64| {
            let end = start
                .checked_add(count)
                .filter(|&end| end <= self.size && count <= MAX_RESERVATION);
            end.is_some_and(|end| self.leases.range(start..end).next().is_none())
        };
        let start = if names_address(wanted) {
            self.offset_of(wanted).filter(is_free)?
        } else {
            let from = |first: u64| {
                [first]
                    .into_iter()
                    .chain(self.leases.range(first..).map(|(offset, _)| offset + 1))
            };
            let start = from(self.next()).chain(from(0)).find(is_free)?;
            self.move_next(start + count);
            start
        };
        self.ever_leased = true;
        self.leases
            .extend((start..start + count).map(|offset| (offset, holder)));
        Some(start)
    }

    /// The attributes of a range made of `count` of these addresses.
    pub fn slice(&self, start: u64, count: u64) -> Vector {
        let mut attributes = self.attributes.clone();
        attributes
            .set("SIZE", count)
            .merge(self.addresses(start).only(&["MAC", "IP", "IP6"]));
        attributes
    }

    /// Frees the addresses that a reservation's range was made of.
    pub fn take_back(&mut self, slice: &Self, holder: Holder) {
        if let Some(start) = slice.mac.offset_from(self.mac) {
            self.leases.retain(|&offset, held| {
                *held != holder || offset < start || offset - start >= slice.size
            });
        }
    }

    pub fn addresses(&self, offset: u64) -> Vector {
        let mac = self.mac.plus(offset);
        let mut addresses = Vector::from_iter([("MAC", mac)]);
        if let Some(first) = self.ip {
            addresses.set(
                "IP",
                Ipv4Addr::from_bits(first.to_bits().wrapping_add(offset as u32)),
            );
        }
        if let Some(first) = self.static_ip6 {
            addresses.set(
                "IP6",
                Ipv6Addr::from_bits(first.to_bits().wrapping_add(offset.into())),
            );
        }
        if self.slaac {
            addresses.set(
                "IP6_LINK",
                mac.under(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 0)),
            );
        }
        for (key, prefix) in [("IP6_ULA", "ULA_PREFIX"), ("IP6_GLOBAL", "GLOBAL_PREFIX")] {
            if let Some(prefix) = self.attributes.number(prefix) {
                addresses.set(key, mac.under(prefix));
            }
        }
        addresses
    }

    pub fn write(&self, view: &View, xml: &mut Xml) {
        if view.listing {
            let mut attributes = self.attributes.clone();
            let entry = |(offset, holder): (&u64, &Holder)| {
                let (_, kind, id) = holder.parts();
                format!(" {offset} {}", kind.bit() | u64::from(id.cast_unsigned()))
            };
            if self.ever_leased {
                attributes.set(
                    "ALLOCATED",
                    self.leases.iter().map(entry).collect::<String>(),
                );
            }
            return attributes.write(xml, "AR");
        }
        let (first, last) = (self.addresses(0), self.addresses(self.size.wrapping_sub(1)));
        xml.element("AR", |xml| {
            self.attributes.write_keys(xml);
            for key in ["MAC", "IP", "IP6_ULA", "IP6_GLOBAL", "IP6"] {
                let Some(end) = last.get(key) else { continue };
                if key.starts_with("IP6_") {
                    xml.cdata(key, first.text(key));
                }
                xml.cdata(&format!("{key}_END"), end);
            }
            xml.text("USED_LEASES", self.leases.len())
                .element("LEASES", |xml| {
                    for (&offset, holder) in self
                        .leases
                        .iter()
                        .filter(|(_, holder)| holder.is_visible(view))
                    {
                        let (key, _, id) = holder.parts();
                        self.addresses(offset).set(key, id).write(xml, "LEASE");
                    }
                });
        });
    }
}

pub fn names_address(wanted: &Vector) -> bool {
    ["IP", "IP6", "MAC"]
        .iter()
        .any(|key| wanted.filled(key).is_some())
}

fn check_prefixes(attributes: &Vector) -> Result<(), &'static str> {
    let is_wrong =
        |key| attributes.filled(key).is_some() && attributes.number::<Ipv6Addr>(key).is_none();
    if is_wrong("GLOBAL_PREFIX") {
        Err("Wrong format for IP6 global address prefix")
    } else if is_wrong("ULA_PREFIX") {
        Err("Wrong format for IP6 unique local address prefix")
    } else {
        Ok(())
    }
}

/// The first static IPv6 address. Without a SIZE, the range runs to the end of its prefix.
fn static_start(attributes: &mut Vector) -> Result<Ipv6Addr, &'static str> {
    let first: Ipv6Addr = attributes
        .number("IP6")
        .ok_or("Wrong or empty IP6 attribute")?;
    let length = attributes
        .number::<u32>("PREFIX_LENGTH")
        .filter(|length| (1..=128).contains(length));
    let host_mask = u128::MAX
        .checked_shr(length.ok_or("Wrong or empty PREFIX_LENGTH")?)
        .unwrap_or(0);
    let remaining = host_mask - (first.to_bits() & host_mask) + 1;
    attributes.set_default("SIZE", u64::try_from(remaining).unwrap_or(u64::MAX));
    Ok(first)
}
