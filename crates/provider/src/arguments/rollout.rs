//! A change of a security group or a network that has not reached all of its VMs.

use std::collections::BTreeSet;

use opennebula_client::VmId;
use opennebula_runtime::rollout::LIMITS;
use opennebula_runtime::text::listed;
use tfplugin::{Attr, Diagnostic, Model};

use crate::framework::Context;

#[derive(Clone, Default, Model)]
pub struct Rollout {
    /// The VMs on which its last change is not in effect. While there are any, each plan sends it again.
    #[output]
    pub outdated_vms: Attr<BTreeSet<VmId>>,
}

impl Rollout {
    pub fn is_unfinished(&self) -> bool {
        self.outdated_vms.get().is_some_and(|vms| !vms.is_empty())
    }

    /// Plans an update, even if nothing else differs.
    pub fn plan_again(&mut self) {
        self.outdated_vms = Attr::Unknown;
    }

    pub fn is_planned_again(&self) -> bool {
        self.outdated_vms.is_unknown()
    }

    /// "virtual machines 7 and 9".
    pub fn name(vms: &BTreeSet<VmId>) -> String {
        let plural = if vms.len() == 1 { "" } else { "s" };
        format!("virtual machine{plural} {}", listed(vms))
    }
}

/// Says that the NICs of `vms` keep their old value of `argument`, which they took when they were attached.
pub fn warn_of_kept_nics(cx: &Context, argument: &str, vms: &BTreeSet<VmId>) {
    if !vms.is_empty() {
        let detail = format!(
            "A NIC takes it when it is attached, so those of {} keep the old value, even over a restart. To give one the new value, remove its block, apply, and put it back with its `ip`.",
            Rollout::name(vms)
        );
        let summary = format!("The new `{argument}` reaches only NICs that are attached later");
        cx.report(Diagnostic::warning(summary, detail).at(argument));
    }
}

/// Names the changes to the NICs of `vms` for which their network `driver` reports success and does nothing.
pub fn warn_of_idle_driver(
    cx: &Context,
    driver: Option<&str>,
    vms: &BTreeSet<VmId>,
    is_changed: impl Fn(&str) -> bool,
) {
    let Some(driver @ ("bridge" | "fw")) = driver else {
        return;
    };
    if vms.is_empty() {
        return;
    }
    let vms = Rollout::name(vms);
    if driver == "bridge" && LIMITS.into_iter().any(&is_changed) {
        cx.report(Diagnostic::warning(
            "The new bandwidth limits wait for the next power-on",
            format!("They are on record for {vms}, but the network driver `bridge` does not give them to a running VM. The `fw` driver does."),
        ));
    }
    if is_changed("MTU") {
        cx.report(Diagnostic::warning(
            "The new MTU changes nothing on hosts",
            format!("It is on record for {vms}, but the network driver `{driver}` sets no MTU. Set it on each host's bridge and its device."),
        ));
    }
}
