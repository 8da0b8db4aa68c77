//! Where a change of a range falls short, although the server reports no failure.

use std::collections::BTreeSet;

use futures::future::join_all;
use opennebula_client::{AddressRange, NetworkId, Vector};
use opennebula_runtime::rollout::holders;
use opennebula_runtime::vm::device::{network_values, source_of};
use tfplugin::Diagnostic;

use crate::arguments::{Rollout, warn_of_idle_driver};
use crate::framework::Operation;

/// A NIC does not follow its network in these. One that has fallen behind does not follow its range either.
const TAKEN_ONCE: [&str; 2] = ["GATEWAY", "DNS"];

/// The range has the attributes `next` by now, so a failure here must not fail the apply.
pub async fn warn_of_unreached_nics(
    op: &Operation<'_>,
    id: NetworkId,
    range: &AddressRange,
    next: &Vector,
) {
    let ids = holders(range);
    if ids.is_empty() {
        return;
    }
    let Ok(network) = op.info(id).await else {
        return;
    };
    let is_changed = |key: &str| next.get(key) != range.attributes.get(key);
    warn_of_idle_driver(op.cx, network.field("VN_MAD"), &ids, is_changed);
    if !TAKEN_ONCE.into_iter().any(is_changed) {
        return;
    }
    let vms = join_all(ids.iter().map(|vm| op.info(*vm))).await;
    let given = network_values(&network, next);
    for key in TAKEN_ONCE.into_iter().filter(|key| is_changed(key)) {
        let is_behind = |nic: &Vector| {
            source_of(nic) == Some(id.get())
                && nic.parsed("AR_ID") == Some(range.id)
                && nic.get(key).unwrap_or_default() != given(key).unwrap_or_default()
        };
        let behind = vms.iter().flatten().filter(|vm| vm.nics().any(is_behind));
        let behind = BTreeSet::from_iter(behind.map(|vm| vm.id));
        if !behind.is_empty() {
            op.cx.report(Diagnostic::warning(
                format!("Some NICs in address range {} of {network} keep their {key}", range.id),
                format!("A NIC follows only from the range's last value, and those of {} have another: their own, or one that the network had when they were attached. To give one the new value, remove its block, apply, and put it back with its `ip`.", Rollout::name(&behind)),
            ));
        }
    }
}
