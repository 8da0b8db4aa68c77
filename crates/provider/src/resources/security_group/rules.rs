//! Rules that the server or a host would reject. A host finds out only after it has removed a VM's old rules.

use std::collections::BTreeMap;
use std::net::IpAddr;

use opennebula_client::NetworkId;

use tfplugin::{Diagnostic, Diagnostics, Model, Path};

use super::model::Rule;
use crate::framework::{Context, Failure, Operation, Result};

pub fn validate(rules: &[Rule], diagnostics: &mut Diagnostics) {
    diagnostics.extend(too_many_pairs(rules));
    for (index, rule) in rules.iter().enumerate() {
        let path = Path::from("rule").index(index);
        let invalid = |(name, detail)| Diagnostic::invalid(path.attribute(name), detail);
        diagnostics.extend(rule.faults().map(invalid));
        if rule.size.is_set()
            && (rule.size.text().parse() == Ok(0)
                || (rule.ip.is_unset() && rule.network_id.is_unset()))
        {
            let detail =
                "With a `size`, it is for that many addresses from `ip`, and here there are none.";
            let warning = Diagnostic::warning(format!("{path} lets nothing through"), detail);
            diagnostics.push(warning.at(path.attribute("size")));
        }
        let twin = rules[..index]
            .iter()
            .position(|other| other.for_hosts() == rule.for_hosts());
        if let Some(twin) = twin
            && rule.to_value().is_known()
        {
            let detail = format!(
                "It repeats rule[{twin}], and the server drops repeated rules. Remove one."
            );
            diagnostics.push(Diagnostic::invalid(path, detail));
        }
    }
}

/// A host keeps each pair of a block of addresses and a port in one set, for each direction and family.
fn too_many_pairs(rules: &[Rule]) -> Option<Diagnostic> {
    const STOCK_LIMIT: u64 = 65536;
    let mut pairs: BTreeMap<_, u64> = BTreeMap::new();
    for rule in rules {
        if let (Ok(first), Ok(size)) = (rule.ip.text().parse::<IpAddr>(), rule.size.text().parse())
        {
            let set = (rule.rule_type.text().to_uppercase(), first.is_ipv4());
            *pairs.entry(set).or_default() += block_count(first, size) * rule.port_count();
        }
    }
    let most = pairs
        .into_values()
        .max()
        .filter(|most| *most > STOCK_LIMIT)?;
    let detail = format!(
        "They make {most} pairs of a block of addresses and a port, and a host takes {STOCK_LIMIT} unless its `ipset_maxelem` was raised. It would fail with the firewall open. Leave `range` out to allow all ports, or split the rules over several groups."
    );
    Some(Diagnostic::warning("A host may reject these rules", detail).at("rule"))
}

/// How many aligned blocks, such as a /24, it takes to cover `size` addresses.
fn block_count(first: IpAddr, mut size: u128) -> u64 {
    let mut next = match first {
        IpAddr::V4(first) => first.to_bits().into(),
        IpAddr::V6(first) => first.to_bits(),
    };
    let mut count = 0;
    while size > 0 {
        let block = 1 << next.trailing_zeros().min(size.ilog2());
        (next, size, count) = (next.wrapping_add(block), size - block, count + 1);
    }
    count
}

/// Refuses a new rule for an ICMP type from a network with IPv6 addresses.
pub async fn check_networks(cx: &Context, old: &[Rule], rules: &[Rule]) -> Result<()> {
    for (index, rule) in rules.iter().enumerate() {
        if rule.icmp_type.is_set()
            && !old.contains(rule)
            && cx.provider.is_reachable()
            && let Ok(id) = rule.network_id.text().parse::<NetworkId>()
            && let Ok(network) = Operation::new(cx)?.info(id).await
            && network.ranges().iter().any(|range| {
                ["IP6", "IP6_GLOBAL", "IP6_ULA"]
                    .iter()
                    .any(|key| range.attributes.get(key).is_some())
            })
        {
            let reason = format!(
                "{network} has IPv6 addresses, for which a host cannot make a rule with an ICMP type."
            );
            let failure = Failure::new(reason)
                .advise("Leave `icmp_type` out, or give the IPv4 addresses by `ip` and `size`.");
            return Err(failure.at(Path::from("rule").index(index)));
        }
    }
    Ok(())
}

/// A host takes `022` for port 18, and rejects `80:80`.
fn plain_numbers(text: &str) -> String {
    let plain = |part: &str| {
        let number = |end: &str| {
            end.parse::<u16>()
                .map_or(end.to_owned(), |it| it.to_string())
        };
        let mut ends = Vec::from_iter(part.split(':').map(number));
        ends.dedup();
        ends.join(":")
    };
    Vec::from_iter(text.split(',').map(plain)).join(",")
}

pub fn same_numbers(a: &str, b: &str) -> bool {
    plain_numbers(a) == plain_numbers(b)
}

impl Rule {
    /// The same rule, as hosts read it rightly.
    pub fn for_hosts(&self) -> Self {
        let mut rule = self.clone();
        for numbers in [&mut rule.range, &mut rule.icmp_type] {
            if let Some(plain) = numbers.as_str().map(plain_numbers) {
                *numbers = plain.into();
            }
        }
        rule
    }

    fn port_count(&self) -> u64 {
        let count = |part: &str| {
            let (first, last) = part.split_once(':').unwrap_or((part, part));
            Some(u64::from(last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
        };
        self.range.text().split(',').filter_map(count).sum()
    }

    /// Each argument that is wrong, with the reason.
    fn faults(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let protocol = self.protocol.text().to_uppercase();
        let is_not =
            |protocols: &[&str]| self.protocol.is_set() && !protocols.contains(&protocol.as_str());
        let first = self.ip.text().parse::<IpAddr>().ok();
        let size = self.size.text().parse::<u128>().unwrap_or(0);
        let is_past_the_end = match first {
            Some(IpAddr::V4(first)) => u128::from(first.to_bits()).saturating_add(size) > 1 << 32,
            Some(IpAddr::V6(first)) => first
                .to_bits()
                .checked_add(size.saturating_sub(1))
                .is_none(),
            None => false,
        };
        let is_ipv4 = first.is_some_and(|first| first.is_ipv4());
        let faults = [
            (
                "range",
                self.range.is_set() && is_not(&["TCP", "UDP"]),
                "Only TCP and UDP have a port range.",
            ),
            (
                "icmp_type",
                self.icmp_type.is_set() && is_not(&["ICMP"]),
                "Only ICMP has message types.",
            ),
            (
                "size",
                self.ip.is_set() && self.size.is_unset(),
                "`ip` needs `size`, which is 1 for a single address.",
            ),
            (
                "size",
                is_past_the_end,
                "There are not that many addresses after `ip`.",
            ),
            (
                "size",
                is_ipv4 && size == 1 << 32,
                "A host cannot make a rule for all IPv4 addresses. Leave `ip` and `size` out, which means any address.",
            ),
            (
                "ip",
                protocol == "ICMP" && first.is_some() && !is_ipv4,
                "ICMP is for IPv4 addresses. Use the protocol `ICMPV6`.",
            ),
            (
                "ip",
                protocol == "ICMPV6" && is_ipv4,
                "ICMPV6 is for IPv6 addresses. Use the protocol `ICMP`.",
            ),
        ];
        let found = faults.into_iter().filter(|(_, is_wrong, _)| *is_wrong);
        found.map(|(name, _, detail)| (name, detail))
    }
}
