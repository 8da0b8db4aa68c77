//! Rules that the server or a host would reject. A host finds out only after it has removed a VM's old rules.

use std::net::IpAddr;

use tfplugin::{Diagnostic, Diagnostics, Model, Path};

use super::model::Rule;

pub fn validate(rules: &[Rule], diagnostics: &mut Diagnostics) {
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
        let twin = rules[..index].iter().position(|other| other == rule);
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

impl Rule {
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
