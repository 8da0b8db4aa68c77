//! The calls that manage a hook.

use opennebula_client::{HookId, LcmState, Object, Template, VmState, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostic, Diagnostics};

use super::Hook;
use crate::framework::{Operation, Result, codec};
use crate::resources::pool_resource::PoolResource;

impl PoolResource for Hook {
    type Kind = kind::Hook;

    const NAME: &'static str = "opennebula_hook";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    /// The server matches events against these in upper case only.
    fn render(&self) -> Template {
        let mut template = codec::encode(self);
        for key in ["RESOURCE", "STATE", "LCM_STATE"] {
            if let Some(value) = template.get(key).map(str::to_uppercase) {
                template.set(key, value);
            }
        }
        template
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let is = |argument: &Attr<String>, value: &str| argument.text().eq_ignore_ascii_case(value);
        let (is_state, is_vm) = (is(&self.r#type, "state"), is(&self.resource, "VM"));
        let faults = [
            (
                "call",
                is(&self.r#type, "api") && self.call.is_unset(),
                "An API hook needs the call to watch.",
            ),
            (
                "resource",
                is_state && self.resource.is_unset(),
                "A state hook needs the kind of object to watch.",
            ),
            (
                "state",
                is_state && self.state.is_unset(),
                "A state hook needs the state to watch for.",
            ),
            (
                "lcm_state",
                is_vm && self.lcm_state.is_unset(),
                "A hook on VMs needs it. It is LCM_INIT unless `state` is ACTIVE.",
            ),
            (
                "lcm_state",
                !is_vm && self.resource.is_set() && self.lcm_state.is_set(),
                "Only VMs have one.",
            ),
            (
                "state",
                is_vm
                    && self
                        .state
                        .as_str()
                        .is_some_and(|name| VmState::from_name(name).is_none()),
                "VMs have no such state.",
            ),
            (
                "lcm_state",
                self.lcm_state
                    .as_str()
                    .is_some_and(|name| LcmState::from_name(name).is_none()),
                "VMs have no such life-cycle state.",
            ),
        ];
        let faults = faults.into_iter().filter(|(_, is_wrong, _)| *is_wrong);
        diagnostics.extend(faults.map(|(name, _, detail)| Diagnostic::invalid(name, detail)));
    }

    async fn allocate(&mut self, op: &Operation<'_>, mut template: Template) -> Result<HookId> {
        template.set("TYPE", self.r#type.text().to_lowercase());
        if self.lcm_state.is_set() {
            template.set("ON", "CUSTOM");
        }
        Ok(create::once_marked(op, &template, || op.hook_allocate(&template)).await?)
    }

    async fn observe(&mut self, _: &Operation<'_>, hook: &Object<kind::Hook>) -> Result<()> {
        *self = codec::decode(self, &hook.template);
        self.r#type = hook.field("TYPE").into();
        Ok(())
    }
}
