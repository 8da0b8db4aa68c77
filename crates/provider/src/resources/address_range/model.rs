//! The arguments of an address range.

use std::collections::BTreeSet;

use opennebula_client::{NetworkId, SecurityGroupId, Vector};
use opennebula_runtime::text::same_ip;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use crate::arguments::Identity;
use crate::framework::{Pairs, checks, codec};

/// A range of addresses that a network leases from.
///
/// To move a range that has leases, set `create_before_destroy` in its `lifecycle` block.
#[derive(Clone, Default, Model)]
pub struct AddressRange {
    #[flatten]
    pub identity: Identity,
    /// The network that it belongs to.
    #[arg(required, on_change = Replace)]
    pub virtual_network_id: Attr<NetworkId>,
    #[flatten]
    pub addresses: Addresses,
    /// The first MAC address. Unset, the server derives it.
    #[arg(server_default, stays, ignore_case, check = checks::mac, key = "MAC", on_change = Replace)]
    pub mac: Attr<String>,
    /// The IPAM driver that hands out its addresses.
    #[arg(key = "IPAM_MAD", on_change = Replace)]
    pub ipam: Attr<String>,
    /// Whether several NICs may lease one address.
    #[arg(since = (7, 2, 0), default = false, key = "SHARED=YES", on_change = Replace)]
    pub shared: Attr<bool>,
    /// Security groups for the NICs that lease from it, beside the network's. A change reaches
    /// only NICs that are attached later.
    #[arg(key = "SECURITY_GROUPS", on_change = Update)]
    pub security_groups: Attr<BTreeSet<SecurityGroupId>>,
    /// Other attributes of the range, such as its own `GATEWAY`.
    #[arg(check_keys = checks::tag_key, on_change = Update)]
    pub custom: Attr<Pairs>,
    /// Addresses to hold, so that nothing leases them.
    #[arg(partial, check = checks::ip, same = same_ip, on_change = Update)]
    pub hold_ips: Attr<BTreeSet<String>>,
    /// All addresses that are on hold, whoever held them.
    #[output(follows(hold_ips))]
    pub held_ips: Attr<BTreeSet<String>>,
}

/// What a range is, wherever it is declared.
#[derive(Clone, Default, PartialEq, Model)]
pub struct Addresses {
    /// Which addresses it has beside MACs: `IP6` and `IP4_6` derive IPv6 addresses from prefixes,
    /// and the `_STATIC` types count from `ip6`.
    #[arg(default = "IP4", ignore_case, one_of = &["IP4", "IP6", "IP6_STATIC", "IP4_6", "IP4_6_STATIC", "ETHER"], key = "TYPE", on_change = Replace)]
    pub ar_type: Attr<String>,
    /// How many addresses it has. It cannot shrink past a lease.
    #[arg(required, at_least = 1, key = "SIZE", on_change = Update)]
    pub size: Attr<i64>,
    /// The first IPv4 address.
    #[arg(check = checks::ip4, key = "IP", on_change = Replace)]
    pub ip4: Attr<String>,
    /// The first IPv6 address, for the `_STATIC` types.
    #[arg(check = checks::ip6, same = same_ip, key = "IP6", on_change = Replace)]
    pub ip6: Attr<String>,
    /// The length of the IPv6 prefix, for the `_STATIC` types.
    #[arg(check = checks::whole_number, key = "PREFIX_LENGTH", on_change = Update)]
    pub prefix_length: Attr<String>,
    /// The global /64 prefix, for `IP6` and `IP4_6`.
    #[arg(check = checks::ip6, same = same_ip, key = "GLOBAL_PREFIX", on_change = Update)]
    pub global_prefix: Attr<String>,
    /// The unique local /64 prefix, for `IP6` and `IP4_6`.
    #[arg(check = checks::ip6, same = same_ip, key = "ULA_PREFIX", on_change = Update)]
    pub ula_prefix: Attr<String>,
}

impl Addresses {
    /// Whether a range of this type has the attribute `key`.
    fn uses(&self, key: &str) -> bool {
        let ar_type = self.ar_type.text().to_uppercase();
        match key {
            "IP" => ar_type.starts_with("IP4"),
            "IP6" | "PREFIX_LENGTH" => ar_type.ends_with("STATIC"),
            "GLOBAL_PREFIX" | "ULA_PREFIX" => ar_type.ends_with('6'),
            _ => true,
        }
    }

    pub fn encode(&self) -> Vector {
        let mut range = codec::encode_vector("AR", self);
        range.retain(|key, _| self.uses(key));
        range
    }

    /// What the type has no use for stays as configured.
    pub fn observe(&self, range: &Vector) -> Self {
        let held: Self = codec::decode_vector(range);
        codec::overlay(self, |key, member, expected| {
            if held.uses(key) {
                codec::parse(member, range.get(key))
            } else {
                expected.clone()
            }
        })
    }

    /// Whether `range` has this type and these first addresses, which never change.
    pub fn starts(&self, range: &Vector) -> bool {
        let wanted = self.encode();
        ["TYPE", "IP", "IP6"].into_iter().all(|key| {
            let held = range.get(key).unwrap_or_default();
            wanted
                .get(key)
                .is_none_or(|wanted| wanted.eq_ignore_ascii_case(held) || same_ip(wanted, held))
        })
    }

    pub fn validate(&self, at: impl Fn(&str) -> Path, diagnostics: &mut Diagnostics) {
        let Some(ar_type) = self.ar_type.as_str() else {
            return;
        };
        let value = self.to_value();
        for (key, member) in codec::arguments(Self::schema()) {
            let (name, is_unset) = (member.name, value.get(member.name).is_null());
            if is_unset && self.uses(key) && matches!(key, "IP" | "IP6" | "PREFIX_LENGTH") {
                diagnostics.push(Diagnostic::invalid(
                    at(name),
                    format!("A range of type {ar_type} needs `{name}`."),
                ));
            } else if value.get(name).as_str().is_some() && !self.uses(key) {
                let detail = format!(
                    "A range of type {ar_type} has no use for it. Remove it, or change `ar_type`."
                );
                diagnostics.push(
                    Diagnostic::warning(format!("`{name}` has no effect"), detail).at(at(name)),
                );
            }
        }
    }
}
