//! What OneFlow keeps in oned's documents.

use serde_json::Value;

use super::Object;
use crate::{Error, Kind, NetworkId, Result, RouterId, VmId, kind::Service};

numbered! {
    /// Where a service is in its life.
    ServiceState {
        Pending = 0 "PENDING",
        Deploying = 1 "DEPLOYING",
        Running = 2 "RUNNING",
        Undeploying = 3 "UNDEPLOYING",
        Warning = 4 "WARNING",
        Done = 5 "DONE",
        FailedUndeploying = 6 "FAILED_UNDEPLOYING",
        FailedDeploying = 7 "FAILED_DEPLOYING",
        Scaling = 8 "SCALING",
        FailedScaling = 9 "FAILED_SCALING",
        Cooldown = 10 "COOLDOWN",
        DeployingNets = 11 "DEPLOYING_NETS",
        UndeployingNets = 12 "UNDEPLOYING_NETS",
        FailedDeployingNets = 13 "FAILED_DEPLOYING_NETS",
        FailedUndeployingNets = 14 "FAILED_UNDEPLOYING_NETS",
        Hold = 15 "HOLD",
    }
}

numbered! {
    /// Where one role of a service is in its life.
    RoleState {
        Pending = 0 "PENDING",
        Deploying = 1 "DEPLOYING",
        Running = 2 "RUNNING",
        Undeploying = 3 "UNDEPLOYING",
        Warning = 4 "WARNING",
        Done = 5 "DONE",
        FailedUndeploying = 6 "FAILED_UNDEPLOYING",
        FailedDeploying = 7 "FAILED_DEPLOYING",
        Scaling = 8 "SCALING",
        FailedScaling = 9 "FAILED_SCALING",
        Cooldown = 10 "COOLDOWN",
        Hold = 11 "HOLD",
    }
}

/// What OneFlow has noted about a service.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServiceStatus {
    /// Its state.
    pub state: ServiceState,
    /// Its roles, in the template's order.
    pub roles: Vec<ServiceRole>,
    /// The networks that its roles can name.
    pub networks: Vec<ServiceNetwork>,
    /// The last error in its log.
    pub error: Option<String>,
}

/// A group of like VMs in a service.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServiceRole {
    /// Its name.
    pub name: String,
    /// Its state.
    pub state: RoleState,
    /// How many VMs it should have.
    pub cardinality: u32,
    /// The VMs that it has.
    pub nodes: Vec<VmId>,
    /// The router that the VMs belong to, in a role of type `vr`.
    pub router: Option<RouterId>,
    /// Whether OneFlow scales it by itself, by a policy.
    pub is_elastic: bool,
}

/// A network of a service.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServiceNetwork {
    /// The name that roles know it by.
    pub name: String,
    /// Its ID. OneFlow notes none until it has made all of the service's networks.
    pub id: Option<NetworkId>,
    /// Whether OneFlow makes it, and deletes it with the service.
    pub is_owned: bool,
}

impl<K: Kind> Object<K> {
    /// The JSON of a service or a service template.
    pub fn flow_body(&self) -> Result<Value> {
        let body = serde_json::from_str(self.template.get("BODY").unwrap_or_default());
        body.ok().filter(Value::is_object).ok_or_else(|| {
            Error::bad_reply("one.document.info", format!("{self} has no body in JSON"))
        })
    }
}

impl Object<Service> {
    /// Its state, roles and networks.
    pub fn status(&self) -> Result<ServiceStatus> {
        let body = self.flow_body()?;
        let networks = items(&body["networks_values"]).filter_map(Value::as_object);
        let networks = networks.flatten().map(|(name, network)| ServiceNetwork {
            name: name.clone(),
            id: number(&network["id"]).map(NetworkId::new),
            is_owned: network
                .get("template_id")
                .or(network.get("reserve_from"))
                .is_some(),
        });
        let error = items(&body["log"]).rfind(|entry| entry["severity"] == "E");
        Ok(ServiceStatus {
            state: ServiceState::from_number(state(&body)),
            roles: items(&body["roles"]).map(role).collect(),
            networks: networks.collect(),
            error: error.and_then(|entry| entry["message"].as_str().map(str::to_owned)),
        })
    }
}

fn role(role: &Value) -> ServiceRole {
    let nodes = items(&role["nodes"]).filter_map(|node| number(&node["deploy_id"]));
    let mut policies =
        items(&role["elasticity_policies"]).chain(items(&role["scheduled_policies"]));
    ServiceRole {
        name: role["name"].as_str().unwrap_or_default().to_owned(),
        state: RoleState::from_number(state(role)),
        cardinality: number(&role["cardinality"]).unwrap_or_default(),
        nodes: nodes.map(VmId::new).collect(),
        router: number(&role["vrouter_id"]).map(RouterId::new),
        is_elastic: policies.next().is_some(),
    }
}

fn state(of: &Value) -> i32 {
    number(&of["state"]).unwrap_or_default().cast_signed()
}

fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// OneFlow keeps a number as it was given, which may be as text.
fn number(value: &Value) -> Option<u32> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_u64()?.try_into().ok(),
    }
}
