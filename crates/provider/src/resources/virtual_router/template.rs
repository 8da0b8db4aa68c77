//! The template of a router's VMs, which is any template without NICs.

use opennebula_client::{Object, Template, VmTemplateId, kind};
use opennebula_runtime::text::is_yes;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model};

use crate::framework::{Context, Failure, Operation, Result};
use crate::resources::pool_resource::PoolResource;
use crate::resources::template::VmTemplate;

const FLAG: &str = "VROUTER";

/// A template that a virtual router's VMs are made from. They get their NICs from the router.
/// A change reaches only the VMs made after it.
#[derive(Clone, Default, Model)]
pub struct RouterTemplate {
    #[flatten(except = is_nic)]
    template: VmTemplate,
}

fn is_nic(name: &str) -> bool {
    matches!(name, "nic" | "nic_alias")
}

/// Whether a router can be instantiated from `template`.
pub fn is_for_routers(template: &Template) -> bool {
    template.get(FLAG).is_some_and(is_yes)
}

impl PoolResource for RouterTemplate {
    type Kind = kind::VmTemplate;

    const NAME: &'static str = "opennebula_virtual_router_instance_template";
    const IS_TEMPLATE: bool = true;
    const RESERVED: &'static [&'static str] = &[FLAG];

    fn name(&mut self) -> &mut Attr<String> {
        self.template.name()
    }

    fn render(&self) -> Template {
        self.template.render().with(FLAG, "YES")
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.template.validate(diagnostics);
    }

    fn add_secrets(
        &self,
        cx: &Context,
        prior: Option<&Self>,
        before: &mut Template,
        after: &mut Template,
    ) {
        self.template
            .add_secrets(cx, prior.map(|prior| &prior.template), before, after);
    }

    async fn allocate(&mut self, op: &Operation<'_>, template: Template) -> Result<VmTemplateId> {
        self.template.allocate(op, template).await
    }

    async fn observe(&mut self, op: &Operation<'_>, held: &Object<kind::VmTemplate>) -> Result<()> {
        if !is_for_routers(&held.template) {
            let reason = "It lacks VROUTER=YES, so no router can use it.";
            if op.is_import() {
                return Err(Failure::new(reason).advise("Import it as `opennebula_template`."));
            }
            let detail = format!(
                "{reason} Put that back in OpenNebula, or make a new one with `apply -replace=ADDRESS`."
            );
            let summary = format!("Something is wrong with {held}");
            op.cx.report(Diagnostic::warning(summary, detail));
        }
        self.template.observe(op, held).await
    }
}
