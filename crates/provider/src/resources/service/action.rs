//! Scaling a role on request.

use opennebula_client::ServiceId;
use opennebula_runtime::text::listed;
use tfplugin::{Action, Attr, Model, Narrator};

use super::scale::scale;
use crate::framework::{Context, Failure, Operation, Provider, Result};

/// Gives a role of a service this many VMs and waits for them, unless it has that many already.
///
/// If the service's `extra_template` gives the role a `cardinality`, the next apply goes back to
/// that. Without actions, set the number there.
#[derive(Clone, Default, Model)]
pub struct ScaleRole {
    /// The service.
    #[input(required)]
    service_id: Attr<ServiceId>,
    /// The role's name.
    #[input(required)]
    role: Attr<String>,
    /// How many VMs it is to have, within the role's `min_vms` and `max_vms`.
    #[input(required, at_least = 0)]
    cardinality: Attr<i64>,
}

impl Action for ScaleRole {
    type Provider = Provider;

    const NAME: &'static str = "opennebula_service_scale";

    async fn invoke(&self, cx: &Context, say: Narrator<'_>) -> tfplugin::Result<()> {
        let service = self.service_id.get().map(|id| format!(" of service {id}"));
        let subject = format!("role {:?}{}", self.role.text(), service.unwrap_or_default());
        let count = self.run(cx).await;
        let count = count.map_err(|failure| failure.explain("scale", &subject))?;
        say(format!("{subject} is scaled to {count}"));
        Ok(())
    }
}

impl ScaleRole {
    async fn run(&self, cx: &Context) -> Result<u32> {
        let id = self.service_id.value();
        let id = id.ok_or_else(|| Failure::new("`service_id` is not set."))?;
        let wanted = u32::try_from(self.cardinality.value().unwrap_or_default())
            .map_err(|_| Failure::new("That is too many VMs.").at("cardinality"))?;
        let op = Operation::new(cx)?;
        let _guard = op.exclusive(id).await;
        let service = op.info(id).await?;
        let roles = service.status()?.roles;
        let Some(role) = roles.iter().find(|role| role.name == self.role.text()) else {
            let names = listed(roles.iter().map(|role| format!("{:?}", role.name)));
            return Err(Failure::new(format!("It has no such role, only {names}.")).at("role"));
        };
        if role.cardinality != wanted {
            op.require_same_in_flow(&service).await?;
            scale(&op, id, &role.name, wanted).await?;
        }
        Ok(wanted)
    }
}
