use std::collections::BTreeMap;

use opennebula_client::{NetworkId, ServiceRole, ServiceTemplateId, VmId, check_name};
use tfplugin::{Attr, Model};

use super::extra;
use crate::arguments::Identity;
use crate::resources::service_template::ServiceAccess;

/// A OneFlow service: VMs in roles, and their networks, started from a service template.
#[derive(Clone, Default, Model)]
pub struct Service {
    #[flatten]
    pub identity: Identity,
    /// Its name. Unset, it is the `name` in the template's JSON.
    #[arg(server_default, stays, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The ID of the service template to start it from.
    #[arg(required, on_change = Replace)]
    pub template_id: Attr<ServiceTemplateId>,
    /// JSON to merge into the template, such as `networks_values` and `roles`. A change of a role's
    /// `cardinality`, `min_vms`, `max_vms` or `cooldown` is made in place. Any other change replaces the service.
    #[arg(check = extra::check, same = extra::same, on_change = Update)]
    pub extra_template: Attr<String>,
    #[flatten]
    pub access: ServiceAccess,
    /// OneFlow's number for its state: 2 is running, 4 warning, 10 cooldown and 15 on hold.
    #[output(follows(extra_template))]
    pub state: Attr<i64>,
    /// The ID of each of its networks, by the name that the template gives it.
    #[output]
    pub networks: Attr<BTreeMap<String, NetworkId>>,
    /// Its roles, in the template's order.
    #[output(follows(extra_template))]
    pub roles: Attr<Vec<Role>>,
}

#[derive(Clone, Default, Model)]
pub struct Role {
    /// Its name.
    #[output]
    name: Attr<String>,
    /// How many VMs it should have.
    #[output]
    cardinality: Attr<i64>,
    /// The IDs of its VMs.
    #[output]
    nodes: Attr<Vec<VmId>>,
    /// OneFlow's number for its state: 2 is running.
    #[output]
    state: Attr<i64>,
}

impl From<&ServiceRole> for Role {
    fn from(role: &ServiceRole) -> Self {
        Self {
            name: role.name.as_str().into(),
            cardinality: i64::from(role.cardinality).into(),
            nodes: role.nodes.clone().into(),
            state: i64::from(role.state.number()).into(),
        }
    }
}
