//! Its calls.

use opennebula_client::{Object as Remote, Template, VmTemplateId, kind};
use tfplugin::{Attr, Diagnostic, Diagnostics, Path, Plan};

use super::VmTemplate;
use crate::cloud::{Cx, Job};
use crate::failure::Result;
use crate::guest::context;
use crate::shared::{Managed, codec, pairs};

impl Managed for VmTemplate {
    type Kind = kind::VmTemplate;

    const NAME: &'static str = "opennebula_template";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.hardware.validate(diagnostics);
        self.shape.validate(&self.capacity, diagnostics);
        self.passthrough.validate(diagnostics);
        for (index, nic) in self.nic.items().iter().enumerate() {
            nic.spec
                .validate(&Path::from("nic").index(index), diagnostics);
        }
        for (index, disk) in self.disk.items().iter().enumerate() {
            disk.spec
                .validate(&Path::from("disk").index(index), diagnostics);
        }
        for (key, value) in pairs(&self.hardware.context) {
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
        cx: &Cx,
        prior: Option<&Self>,
        before: &mut Template,
        after: &mut Template,
    ) {
        self.hardware
            .add_secrets(cx, prior.map(|prior| &prior.hardware), before, after);
    }

    async fn plan(cx: &Cx, plan: &mut Plan<Self>) -> Result<()> {
        crate::guest::require_versions(
            cx,
            plan.prior.as_ref().map(Self::render),
            &plan.planned.render(),
        )
        .await
    }

    async fn allocate(&mut self, job: &Job<'_>, template: Template) -> Result<VmTemplateId> {
        Self::allocate_marked(job, &template, || job.template_allocate(&template)).await
    }

    async fn observe(&mut self, job: &Job<'_>, template: &Remote<kind::VmTemplate>) -> Result<()> {
        *self = codec::decode(self, &template.template);
        self.reg_time = template.parsed("REGTIME").into();
        if job.is_import() {
            self.hardware.forget_unwritable();
        }
        Ok(())
    }
}
