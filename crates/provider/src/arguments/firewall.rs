//! Warnings about security groups that filter nothing.

use std::fmt::Display;

use opennebula_client::{SecurityGroupId, Vector};
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::device::{groups, is_firewall_driver};
use tfplugin::{Diagnostic, Purpose};

use crate::framework::Context;

/// The group that every new network gets, and that lets everything through.
pub const DEFAULT_GROUP: SecurityGroupId = SecurityGroupId::new(0);

/// Warns if `subject` names groups of its own, and its network's `driver` makes no rules.
pub fn warn_if_unenforced(
    cx: &Context,
    subject: impl Display,
    named: impl IntoIterator<Item = SecurityGroupId>,
    driver: &str,
) {
    let named: Vec<_> = named
        .into_iter()
        .filter(|id| *id != DEFAULT_GROUP)
        .collect();
    let is_import = matches!(cx.purpose, Purpose::Import | Purpose::Survey);
    if !named.is_empty() && !is_firewall_driver(driver) && !is_import {
        let detail = format!(
            "The network driver `{driver}` makes no firewall rules, so all traffic passes whatever security group {} says. Use a network of type `fw`, `802.1Q` or `vxlan`. A NIC keeps the driver that its network had when it was attached.",
            listed(named)
        );
        let summary = format!("The security groups of {subject} filter nothing");
        cx.report(Diagnostic::warning(summary, detail));
    }
}

/// The same for a NIC that asks for `wanted`. After a write, also warns if the default group undoes its own.
pub fn check_nic(cx: &Context, subject: impl Display, wanted: &Vector, held: &Vector) {
    let [named, attached] = [wanted, held].map(|nic| groups(nic.get("SECURITY_GROUPS")));
    let Some(driver) = held.get("VN_MAD") else {
        return;
    };
    let has_default = attached.contains(&DEFAULT_GROUP) && !named.contains(&DEFAULT_GROUP);
    if is_firewall_driver(driver)
        && cx.purpose == Purpose::Apply
        && !named.is_empty()
        && has_default
    {
        cx.report(Diagnostic::warning(
            format!("The security groups of {subject} may filter nothing"),
            "It also has the default group, 0, from its network. Traffic passes if any group allows it, and that one allows everything unless an administrator has changed it. Set `security_groups = []` on the network before NICs are attached.",
        ));
    }
    warn_if_unenforced(cx, subject, named, driver);
}
