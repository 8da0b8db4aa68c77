//! The calls that manage a VM group.

use opennebula_client::{Object, Template, VmGroupId, kind};
use opennebula_runtime::create;
use opennebula_runtime::text::listed;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path, Plan};

use super::model::Role;
use super::{VmGroup, roles};
use crate::framework::{Context, Operation, Patch, Result};
use crate::resources::pool_resource::PoolResource;

impl PoolResource for VmGroup {
    type Kind = kind::VmGroup;

    const NAME: &'static str = "opennebula_virtual_machine_group";

    /// These name roles, so they are written after roles are added and before any is removed.
    fn is_kept_apart(name: &str) -> bool {
        matches!(name, "AFFINED" | "ANTI_AFFINED")
    }

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let roles = self.role.items();
        for (index, role) in roles.iter().enumerate() {
            if role.name.is_set() && roles[..index].iter().any(|other| other.name == role.name) {
                let path = Path::from("role").index(index).attribute("name");
                diagnostics.push(Diagnostic::invalid(path, "An earlier role has this name."));
            }
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let Some(prior) = &plan.prior else {
            return Ok(());
        };
        for role in plan.planned.role.items_mut() {
            let known = prior
                .role
                .items()
                .iter()
                .find(|known| known.name == role.name);
            role.id = known.map_or(Attr::Unknown, |known| known.id);
        }
        let edits_template = plan.planned.tags.tags != prior.tags.tags
            || plan.planned.sections.encode() != prior.sections.encode();
        if edits_template && !cx.is_unclaimed && cx.provider.is_reachable() {
            let group = Operation::new(cx)?
                .info(prior.identity.parse::<VmGroupId>()?)
                .await?;
            if let Some(detail) = Self::why_template_is_fixed(&group) {
                cx.report(Diagnostic::warning(
                    format!("This change to {group} will fail unless its VMs go first"),
                    detail,
                ));
            }
        }
        Ok(())
    }

    fn why_template_is_fixed(group: &Object<kind::VmGroup>) -> Option<String> {
        let vms = members(group)?;
        Some(format!(
            "The server refuses to change tags or sections while a group has VMs, and this one has {vms}."
        ))
    }

    async fn allocate(&mut self, op: &Operation<'_>, mut template: Template) -> Result<VmGroupId> {
        template.extend(self.role.items().iter().map(Role::encode));
        Ok(create::once_marked(op, &template, || op.vm_group_allocate(&template)).await?)
    }

    async fn observe(&mut self, _: &Operation<'_>, group: &Object<kind::VmGroup>) -> Result<()> {
        self.role = roles::observe(group, self.role.items()).into();
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        group: &Object<kind::VmGroup>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let Some(prior) = prior else { return Ok(()) };
        roles::write(op, group, self.role.items()).await?;
        let (before, after) = (prior.rules(), self.rules());
        if before != after {
            let patch = Patch {
                sections: &Template::new(),
                schema: Self::schema(),
                before: &before,
                after: &after,
                beneath: &Template::new(),
                is_unclaimed: op.cx.is_unclaimed,
            };
            let held = op.info(group.id).await?.editable();
            if let Some((template, mode)) = Patch::narrowest(&held, patch.apply(&held)) {
                op.update(group.id, &template, mode).await?;
            }
        }
        roles::prune(op, group, self.role.items()).await
    }

    async fn delete(&self, op: &Operation<'_>, group: &Object<kind::VmGroup>) -> Result<()> {
        op.delete(group.id).await?;
        if let Some(vms) = members(group) {
            let detail = format!("Its rules no longer hold for {vms}.");
            op.cx.report(Diagnostic::warning(
                format!("Deleted {group} while it had VMs"),
                detail,
            ));
        }
        Ok(())
    }
}

impl VmGroup {
    /// The tags that relate roles to each other.
    fn rules(&self) -> Template {
        let mut rules = self.tags.encode();
        rules.retain(|attribute| Self::is_kept_apart(attribute.name()));
        rules
    }
}

fn members(group: &Object<kind::VmGroup>) -> Option<String> {
    let vms = roles::vms(group);
    if !vms.is_empty() {
        Some(listed(vms.iter().map(|id| format!("virtual machine {id}"))))
    } else {
        None
    }
}
