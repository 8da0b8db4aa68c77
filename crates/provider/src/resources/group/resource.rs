//! The calls that manage a group.

use std::collections::BTreeSet;

use opennebula_client::{GroupId, Object, Template, UserId, VdcId, Version, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::{Group, creation_rule, members};
use crate::framework::{Context, Failure, Operation, Result, codec, restore_default};
use crate::resources::pool_resource::PoolResource;
use crate::resources::virtual_data_center::remove_group;

const DEFAULT_VDC: VdcId = VdcId::new(0);
/// The groups oneadmin and users have IDs below this, and cannot be deleted.
const FIRST_DELETABLE: u32 = 100;

impl PoolResource for Group {
    type Kind = kind::Group;

    const NAME: &'static str = "opennebula_group";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let counts = [
            ("sunstone", self.sunstone.items().len()),
            ("opennebula", self.opennebula.items().len()),
        ];
        for (name, _) in counts.into_iter().filter(|(_, count)| *count > 1) {
            let detail = "The server reads only one such block. Merge them.";
            diagnostics.push(Diagnostic::invalid(name, detail));
        }
        self.quotas.validate(diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if plan.prior.is_some() {
            restore_default(&plan.config.admins, &mut plan.planned.admins, Vec::new());
        }
        let is_new = plan.prior.is_none() || !plan.replace.is_empty();
        if is_new
            && plan.planned.name.text().contains(' ')
            && let Ok(op) = Operation::new(cx)
            && op.version().await? >= Version::new(7, 4)
        {
            return Err(Failure::new("This server allows no space in a group's name.").at("name"));
        }
        Ok(())
    }

    async fn allocate(&mut self, op: &Operation<'_>, _: Template) -> Result<GroupId> {
        let name = self.name.text();
        Ok(create::once_named(op, name, || op.group_allocate(name)).await?)
    }

    async fn observe(&mut self, op: &Operation<'_>, group: &Object<kind::Group>) -> Result<()> {
        let expected = self.clone();
        *self = codec::decode(self, &group.template);
        keep_blank(&expected.sunstone, &mut self.sunstone);
        keep_blank(&expected.opennebula, &mut self.opennebula);
        self.quotas.observe(group);

        let (users, admins): (Vec<UserId>, _) = (group.ids("USERS"), group.ids("ADMINS"));
        let listed = expected.users.items().iter().copied();
        self.users = listed.filter(|user| users.contains(user)).collect();
        // The server sorts them.
        if !expected.admins.is_set() || unordered(expected.admins.items()) != unordered(&admins) {
            self.admins = admins.into();
        }

        // Only administrators may read these, so only a configuration that asks pays for them.
        let is_imported = op.is_import() && is_administrator(op).await?;
        if self.exclude_from_default_vdc.is_true() || is_imported {
            let center = op.look_at_whole(DEFAULT_VDC).await?;
            let groups = center.map(|it| it.ids("GROUPS")).unwrap_or_default();
            self.exclude_from_default_vdc = (!groups.contains(&group.id)).into();
        }
        if self.can_create.is_set() || is_imported {
            self.can_create = creation_rule::observe(op, group.id, &self.can_create).await?;
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        group: &Object<kind::Group>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let nothing = Self::default();
        let prior = prior.as_deref().unwrap_or(&nothing);
        let ours = if op.cx.is_unclaimed { &nothing } else { prior };

        // Limits come before rights and members, so that nobody ever has more than was meant.
        self.quotas.apply(op, group, Some(&prior.quotas)).await?;
        let is_excluded = self.exclude_from_default_vdc.is_true();
        if is_excluded && !prior.exclude_from_default_vdc.is_true() {
            remove_group(op, DEFAULT_VDC, group.id).await?;
        } else if !is_excluded && ours.exclude_from_default_vdc.is_true() {
            op.vdc_add_group(DEFAULT_VDC, group.id).await?;
        }
        let replaced = if self.can_create.is_set() {
            prior
        } else {
            ours
        };
        creation_rule::apply(op, group.id, &replaced.can_create, &self.can_create).await?;

        members::set_users(op, group, prior.users.items(), self.users.items()).await?;
        if self.admins.is_set() && self.admins != prior.admins {
            members::set_admins(op, group, &unordered(self.admins.items())).await?;
        }
        Ok(op.wait_for_implied_rules().await?)
    }

    async fn delete(&self, op: &Operation<'_>, group: &Object<kind::Group>) -> Result<()> {
        if group.id.get() < FIRST_DELETABLE {
            return Err(Failure::new("OpenNebula's own groups cannot be deleted.")
                .advise("To stop managing it, use a `removed` block or `terraform state rm`."));
        }
        members::empty(op, group).await?;
        Ok(op.delete(group.id).await?)
    }
}

/// The server stores no empty section, so a missing one is a block with nothing set.
fn keep_blank<B: Default>(expected: &Attr<Vec<B>>, observed: &mut Attr<Vec<B>>) {
    if expected.is_set() && observed.items().is_empty() {
        observed.push(B::default());
    }
}

fn unordered(users: &[UserId]) -> BTreeSet<UserId> {
    users.iter().copied().collect()
}

async fn is_administrator(op: &Operation<'_>) -> Result<bool> {
    Ok(op.whoami().await?.ids("GROUPS").contains(&GroupId::new(0)))
}
