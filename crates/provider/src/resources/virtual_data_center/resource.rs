//! The calls that manage a virtual data center.

use std::collections::BTreeSet;

use opennebula_client::{GroupId, Object, Template, VdcGrant, VdcId, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::VirtualDataCenter;
use super::model::Zone;
use super::overlap::keeping_other_grants;
use crate::framework::{Context, Failure, Operation, Result, restore_default};
use crate::resources::pool_resource::PoolResource;

impl PoolResource for VirtualDataCenter {
    type Kind = kind::Vdc;

    const NAME: &'static str = "opennebula_virtual_data_center";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let (mut seen, mut faults) = (BTreeSet::new(), Vec::new());
        for zone in self.zones.items() {
            if let Some(id) = zone.id.value().filter(|id| !seen.insert(*id)) {
                faults.push(format!("Two blocks are about zone {id}. Merge them."));
            }
            let is_id = |id: &i64| (0..=i32::MAX.into()).contains(id);
            for (name, _, ids) in zone.lists() {
                if !ids.iter().all(is_id) && *ids != [VdcGrant::EVERY.into()].into() {
                    faults.push(format!("`{name}` takes IDs, or -10 alone for all."));
                }
            }
        }
        diagnostics.extend(
            faults
                .into_iter()
                .map(|fault| Diagnostic::invalid("zones", fault)),
        );
    }

    async fn plan(_: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if plan.prior.is_some() {
            restore_default(
                &plan.config.group_ids,
                &mut plan.planned.group_ids,
                BTreeSet::new(),
            );
        }
        Ok(())
    }

    async fn allocate(&mut self, op: &Operation<'_>, template: Template) -> Result<VdcId> {
        Ok(create::once_marked(op, &template, || op.vdc_allocate(&template)).await?)
    }

    async fn observe(&mut self, _: &Operation<'_>, center: &Object<kind::Vdc>) -> Result<()> {
        let grants = center.grants();
        // The server keeps no trace of a zone in which it holds nothing.
        let expected = self.zones.items().iter().filter_map(|zone| zone.id.value());
        let zones: BTreeSet<_> = expected
            .chain(grants.iter().map(|grant| grant.zone))
            .collect();
        self.zones = zones.into_iter().map(|id| Zone::of(id, &grants)).collect();
        self.group_ids = center.ids("GROUPS").into_iter().collect();
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        center: &Object<kind::Vdc>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let (prior, held) = (prior.as_deref(), center.grants());
        let written = if op.cx.is_unclaimed { None } else { prior };
        let wanted = match written {
            _ if self.zones.is_set() => self.grants(),
            Some(prior) => &held - &prior.grants(),
            None => held.clone(),
        };
        let members: BTreeSet<GroupId> = center.ids("GROUPS").into_iter().collect();
        // Unset, the groups are planned as they were, whatever has been added since.
        let is_changed = prior.is_none_or(|prior| prior.group_ids != self.group_ids);
        let groups = match self.group_ids.get() {
            Some(ids) if is_changed => ids,
            _ => &members,
        };

        // Removals come first: beside -10, the server accepts an ID and does nothing with it.
        if !members.is_subset(groups) || !held.is_subset(&wanted) {
            let removal = async {
                for group in members.difference(groups) {
                    op.vdc_remove_group(center.id, *group).await?;
                }
                for grant in held.difference(&wanted) {
                    op.vdc_revoke(center.id, *grant).await?;
                }
                Ok(())
            };
            let is_shown = |seen: &Object<kind::Vdc>| {
                let has_left =
                    |group| groups.contains(group) || !seen.ids("GROUPS").contains(group);
                members.iter().all(has_left) && (&held - &wanted).is_disjoint(&seen.grants())
            };
            keeping_other_grants(op, center.id, &center.ids("GROUPS"), is_shown, removal).await?;
        }
        for grant in wanted.difference(&held) {
            let advice = format!(
                "It was looked for in zone {}. If it is in another, set `id` in its `zones` block.",
                grant.zone
            );
            let granted = op.vdc_grant(center.id, *grant).await;
            granted.map_err(|error| Failure::from(error).advise_on("Error getting", &advice))?;
        }
        for group in groups.difference(&members) {
            op.vdc_add_group(center.id, *group).await?;
        }
        Ok(op.wait_for_implied_rules().await?)
    }

    async fn delete(&self, op: &Operation<'_>, center: &Object<kind::Vdc>) -> Result<()> {
        let groups = center.ids("GROUPS");
        keeping_other_grants(op, center.id, &groups, |_| false, op.delete(center.id)).await
    }
}

impl VirtualDataCenter {
    fn grants(&self) -> BTreeSet<VdcGrant> {
        self.zones.items().iter().flat_map(Zone::grants).collect()
    }
}
