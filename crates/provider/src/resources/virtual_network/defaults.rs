//! What a network goes back to when a line is deleted.

use std::collections::BTreeSet;

use opennebula_client::SecurityGroupId;
use opennebula_runtime::vm::device::groups;

use super::Network;
use super::driver::check_link;
use crate::arguments::firewall::DEFAULT_GROUP;
use crate::framework::{Context, Operation, Result, is_taken_back};

/// Plans what a new network would have.
pub async fn restore(
    cx: &Context,
    prior: &Network,
    config: &Network,
    planned: &mut Network,
) -> Result<()> {
    if is_taken_back(&config.security_groups, &planned.security_groups)
        && cx.provider.is_reachable()
    {
        planned.security_groups = first_groups(&Operation::new(cx)?, prior).await?.into();
    }
    if !is_taken_back(&config.link.vlan_id, &planned.link.vlan_id) {
        return Ok(());
    }
    if prior.link.automatic_vlan_id.is_true() {
        // The line only repeated the server's own choice.
        planned.link.vlan_id = prior.link.vlan_id.clone();
        return Ok(());
    }
    if let Some(template) = prior.template_id.value()
        && cx.provider.is_reachable()
        && let Some(template) = Operation::new(cx)?.find(template).await?
        && let Some(vlan) = template.template.get("VLAN_ID")
    {
        planned.link.vlan_id = vlan.into();
    }
    check_link(&config.link)
}

async fn first_groups(op: &Operation<'_>, network: &Network) -> Result<BTreeSet<SecurityGroupId>> {
    let source = match (
        network.reservation_vnet.value(),
        network.template_id.value(),
    ) {
        (Some(parent), _) => op.find(parent).await?.map(|it| it.template),
        (_, Some(template)) => op.find(template).await?.map(|it| it.template),
        _ => None,
    };
    let mut all = groups(source.as_ref().and_then(|it| it.get("SECURITY_GROUPS")));
    all.insert(DEFAULT_GROUP);
    Ok(all)
}
