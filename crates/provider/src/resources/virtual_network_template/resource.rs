//! The calls that manage a virtual network template.

use opennebula_client::{NetworkTemplateId, Template, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostics, Path, Plan};

use super::NetworkTemplate;
use crate::framework::{Context, Operation, Result};
use crate::resources::pool_resource::PoolResource;
use crate::resources::virtual_network::check_driver;

impl PoolResource for NetworkTemplate {
    type Kind = kind::NetworkTemplate;

    const NAME: &'static str = "opennebula_virtual_network_template";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        for (index, range) in self.address_range.items().iter().enumerate() {
            let path = Path::from("address_range").index(index);
            range
                .addresses
                .validate(|name| path.attribute(name), diagnostics);
        }
    }

    /// The server would take any driver here, and refuse each network later.
    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        check_driver(
            cx,
            plan.prior.as_ref().map(|prior| &prior.r#type),
            &plan.planned.r#type,
        )
        .await
    }

    async fn allocate(
        &mut self,
        op: &Operation<'_>,
        template: Template,
    ) -> Result<NetworkTemplateId> {
        Ok(create::once_marked(op, &template, || op.network_template_allocate(&template)).await?)
    }
}
