//! The calls that manage a VM template.

use opennebula_client::{Object, Template, VmTemplateId, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostic, Diagnostics, Path};

use super::VmTemplate;
use crate::arguments::vm_spec::context;
use crate::framework::{Context, Operation, Result, codec, pairs};
use crate::resources::pool_resource::PoolResource;
use opennebula_runtime::secret::is_secret;

impl PoolResource for VmTemplate {
    type Kind = kind::VmTemplate;

    const NAME: &'static str = "opennebula_template";
    const IS_TEMPLATE: bool = true;

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.vm_sections.validate(diagnostics);
        self.fixed_hardware.validate(&self.capacity, diagnostics);
        self.passthrough.validate(diagnostics);
        for (index, nic) in self.nic.items().iter().enumerate() {
            nic.spec
                .validate(&Path::from("nic").index(index), diagnostics);
        }
        for (index, disk) in self.disk.items().iter().enumerate() {
            disk.spec
                .validate(&Path::from("disk").index(index), diagnostics);
        }
        for (key, value) in pairs(&self.vm_sections.context) {
            if let Err(reason) = context::variables(key, value) {
                let (path, detail) = (
                    Path::from("context").key(key),
                    format!("{reason} {}", context::way_round(key)),
                );
                diagnostics.push(
                    Diagnostic::warning(format!("VMs cannot get {path} as it is"), detail).at(path),
                );
            }
        }
    }

    fn add_secrets(
        &self,
        cx: &Context,
        prior: Option<&Self>,
        before: &mut Template,
        after: &mut Template,
    ) {
        self.vm_sections
            .add_secrets(cx, prior.map(|prior| &prior.vm_sections), before, after);
    }

    async fn allocate(&mut self, op: &Operation<'_>, template: Template) -> Result<VmTemplateId> {
        Ok(create::once_marked(op, &template, || op.template_allocate(&template)).await?)
    }

    async fn observe(
        &mut self,
        op: &Operation<'_>,
        template: &Object<kind::VmTemplate>,
    ) -> Result<()> {
        *self = codec::decode(self, &template.template);
        self.reg_time = template.parsed("REGTIME").into();
        if op.is_import() {
            self.vm_sections.forget_unwritable(&template.template);
            if let Attr::Set(inputs) = &mut self.user_inputs {
                inputs.retain(|key, input| !is_secret(key, input));
            }
        }
        Ok(())
    }
}
