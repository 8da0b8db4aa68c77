//! What a network's changes mean for the NICs that exist.

use std::collections::BTreeSet;

use opennebula_client::{NetworkId, NetworkState, Object, kind};
use opennebula_runtime::rollout;
use tfplugin::{Diagnostic, Plan, Purpose};

use super::Network;
use crate::arguments::{Rollout, warn_of_kept_nics};
use crate::framework::{Context, Operation, Result};

/// The note that it is in UPDATE_FAILURE, where it leases nothing. That outlasts the VMs that failed.
const HAS_FAILED: &str = "update_failed";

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
                "Its driver failed, and the network leases no address until that is mended. An apply tries again."
            }
            false => {
                "It was busy at the time, and the server cannot send a change twice. Detach its NIC and attach it again, or change the value back, apply, and change it again."
            }
        };
        let summary = format!(
            "The last change of {network} is not in effect on {}",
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
    let taken_once = [
        ("type", prior.link.r#type != planned.link.r#type),
        ("bridge", prior.link.bridge != planned.link.bridge),
        (
            "security_groups",
            prior.security_groups != planned.security_groups,
        ),
    ];
    for (argument, is_changed) in taken_once {
        if is_changed && plan.replace.is_empty() && cx.provider.is_reachable() {
            let id: NetworkId = prior.identity.parse()?;
            let network = Operation::new(cx)?.info(id).await?;
            warn_of_kept_nics(cx, argument, &rollout::members(&network));
        }
    }
    Ok(())
}
