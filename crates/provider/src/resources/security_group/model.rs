//! The arguments of a security group.

use opennebula_client::check_name;
use tfplugin::{Attr, Model};

use super::rules::same_numbers;
use crate::arguments::{Access, CustomSections, Identity, Rollout, Tags};
use crate::framework::checks;

/// Firewall rules for the NICs that name the group.
///
/// They filter traffic only on networks of type `fw`, `802.1Q` or `vxlan`, and only if the NIC has no other group
/// that lets it through, as the default group does. An apply waits until each VM's host has new rules.
#[derive(Clone, Default, Model)]
pub struct SecurityGroup {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// Free text.
    #[arg(was_computed, key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    /// Traffic to let through. A rule that someone else adds is drift, and the next apply removes it.
    #[block(required, exact, key = "RULE", on_change = Update)]
    pub rule: Attr<Vec<Rule>>,
    /// Sends the rules again to VMs that did not get them, and fails if some still have not. With `false`, those
    /// VMs only get a warning.
    #[arg(default = true, on_change = Nothing)]
    pub commit: Attr<bool>,
    #[flatten]
    pub rollout: Rollout,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

#[derive(Clone, Default, PartialEq, Model)]
pub struct Rule {
    /// The protocol.
    #[arg(required, ignore_case, one_of = &["ALL", "TCP", "UDP", "ICMP", "ICMPV6", "IPSEC"], key = "PROTOCOL", on_change = Update)]
    pub protocol: Attr<String>,
    /// The direction.
    #[arg(required, ignore_case, one_of = &["INBOUND", "OUTBOUND"], key = "RULE_TYPE", on_change = Update)]
    pub rule_type: Attr<String>,
    /// The TCP or UDP ports, such as `"22,8000:8100"`.
    #[arg(check = ports, same = same_numbers, key = "RANGE", on_change = Update)]
    pub range: Attr<String>,
    /// The number of the ICMP message type, from 0 to 255.
    #[arg(check = icmp_type, same = same_numbers, key = "ICMP_TYPE", on_change = Update)]
    pub icmp_type: Attr<String>,
    /// The first address of the other side. It needs `size`.
    #[arg(check = checks::ip, key = "IP", on_change = Update)]
    pub ip: Attr<String>,
    /// How many addresses follow from `ip`.
    #[arg(check = checks::whole_number, key = "SIZE", on_change = Update)]
    pub size: Attr<String>,
    /// The network that the other side is on. A VM gets the ranges that it has when the rules are sent.
    #[arg(check = checks::whole_number, key = "NETWORK_ID", on_change = Update)]
    pub network_id: Attr<String>,
}

/// The server takes any number, and a host then fails with the VM's firewall open.
fn icmp_type(text: &str) -> Result<(), String> {
    match text.parse::<u8>() {
        Ok(_) => Ok(()),
        Err(_) => Err(format!("{text:?} is not a whole number from 0 to 255.")),
    }
}

fn ports(range: &str) -> Result<(), String> {
    const MOST: usize = 15;
    let port = |text: &str| {
        if !text.starts_with('+') {
            text.parse::<u16>().ok()
        } else {
            None
        }
    };
    let is_valid = |part: &str| match part.split_once(':') {
        Some((first, last)) => port(first)
            .zip(port(last))
            .is_some_and(|(first, last)| first <= last),
        None => port(part).is_some(),
    };
    if !range.split(',').all(is_valid) {
        return Err(format!(
            "{range:?} is not a port range. Join ports from 0 to 65535 with commas, and the ends of a range with a colon, as in \"22,7000:7010\"."
        ));
    }
    if range.split([',', ':']).count() > MOST {
        return Err(format!(
            "The range {range:?} names more than {MOST} ports. Split it over several rules."
        ));
    }
    Ok(())
}
