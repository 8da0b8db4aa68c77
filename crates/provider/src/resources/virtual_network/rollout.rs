//! What a network's changes mean for the NICs that exist.

use std::collections::BTreeSet;

use opennebula_client::{Holder, NetworkId, NetworkState, Object, kind};
use opennebula_runtime::rollout;
use tfplugin::{Diagnostic, Model, Plan, Purpose};

use super::Network;
use crate::arguments::{Rollout, warn_of_kept_nics};
use crate::framework::{Context, Operation, Result};
use opennebula_runtime::text::listed;

/// The note that it is in UPDATE_FAILURE, where it leases nothing. That outlasts the VMs that failed.
const HAS_FAILED: &str = "update_failed";

/// What a NIC takes only when it is attached, and what it follows later too.
const TAKEN_ONCE: [&str; 5] = ["type", "bridge", "security_groups", "gateway", "dns"];
const FOLLOWED: [&str; 4] = ["mtu", "vlan_id", "outer_vlan_id", "physical_device"];

pub fn observe(cx: &Context, network: &Object<kind::Network>) -> Rollout {
    let has_failed = network.state() == NetworkState::UpdateFailure;
    if has_failed || cx.note(HAS_FAILED) == Some(true) {
        cx.set_note(HAS_FAILED, has_failed);
    }
    let (mut outdated, failed) = (
        rollout::unreached(network),
        BTreeSet::from_iter(network.ids("ERROR_VMS")),
    );
    // No apply can give these a change that the server has forgotten, so none is planned for them.
    if !has_failed {
        outdated = &outdated - &failed;
    }
    if cx.purpose == Purpose::Refresh && !failed.is_empty() {
        let detail = match has_failed {
            true => {
                "Its driver had failed when this run began, and until that is mended the network leases no address. An apply tries again, and completes only if that works."
            }
            false => {
                "It was busy at the time, and the server cannot send a change twice. Detach its NIC and attach it again, or change the value back, apply, and change it again."
            }
        };
        let summary = format!(
            "The last change of {network} was not in effect on {}",
            Rollout::name(&failed)
        );
        cx.report(Diagnostic::warning(summary, detail));
    }
    Rollout {
        outdated_vms: outdated.into(),
    }
}

pub async fn plan(cx: &Context, plan: &mut Plan<Network>) -> Result<()> {
    let (Some(prior), planned) = (&plan.prior, &mut plan.planned) else {
        return Ok(());
    };
    if prior.rollout.is_unfinished() || cx.note(HAS_FAILED) == Some(true) {
        planned.rollout.plan_again();
    }
    let (before, after) = (prior.to_value(), planned.to_value());
    let is_changed = |name: &&str| {
        let is_left_alone = cx.is_unclaimed && after.get(name).is_null();
        before.get(name) != after.get(name) && !is_left_alone
    };
    let changed = Vec::from_iter(TAKEN_ONCE.into_iter().chain(FOLLOWED).filter(is_changed));
    if changed.is_empty() || !plan.replace.is_empty() || !cx.provider.is_reachable() {
        return Ok(());
    }
    let id: NetworkId = prior.identity.parse()?;
    let network = Operation::new(cx)?.info(id).await?;
    for argument in changed.iter().filter(|name| TAKEN_ONCE.contains(name)) {
        warn_of_kept_nics(cx, argument, &rollout::members(&network));
    }
    let holders = network
        .ranges()
        .into_iter()
        .flat_map(|range| range.leases)
        .map(|lease| lease.holder);
    let reservations = BTreeSet::from_iter(holders.filter(|it| matches!(it, Holder::Network(_))));
    if !reservations.is_empty() {
        let names = listed(changed.iter().map(|name| format!("`{name}`")));
        let detail = format!(
            "A reservation copies its network when it is made, so {} and the NICs there keep the old {names}. Change each with `onevnet update`, or replace it.",
            listed(reservations)
        );
        cx.report(Diagnostic::warning(
            format!("This change does not reach the reservations of {network}"),
            detail,
        ));
    }
    Ok(())
}
