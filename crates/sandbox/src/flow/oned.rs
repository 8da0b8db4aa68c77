//! How OneFlow reaches oned: calls with JSON parameters, and XML read back as JSON.

use serde_json::Value;

use super::json::Object;
use super::reply::{Outcome, Reply};
use super::service::Service;
use super::{Dialect, Flow};
use crate::cloud::{Code, Failure, Id, Session, now};
use crate::compute::{network, vm};
use crate::platform::{self, Group};
use crate::rpc;
use crate::xml::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum VmStatus {
    Held,
    Running,
    PoweredOff,
    /// Stopped, suspended or undeployed.
    Parked,
    Failed,
    Done,
    Busy,
}

#[derive(Clone, Copy)]
pub(super) enum NetworkStatus {
    Ready,
    Failed,
    Gone,
    Busy,
}

/// No object has an ID beyond oned's range.
fn object_id(id: i64) -> Id {
    Id::try_from(id).unwrap_or(Id::MAX)
}

fn parameter(value: &Value) -> rpc::Value {
    match value {
        Value::Bool(flag) => rpc::Value::Bool(*flag),
        Value::String(text) => text.as_str().into(),
        number => object_id(super::json::integer(number)).into(),
    }
}

/// Text stays text, an element that repeats becomes a list, and an empty one an empty object.
fn as_json(element: &Element) -> Value {
    let mut children = Object::new();
    for child in element.elements() {
        match children.get_mut(&child.name) {
            Some(Value::Array(earlier)) => earlier.push(as_json(child)),
            Some(earlier) => *earlier = vec![earlier.take(), as_json(child)].into(),
            None => drop(children.insert(child.name.clone(), as_json(child))),
        }
    }
    match element.text() {
        text if text.is_empty() => children.into(),
        text => text.into(),
    }
}

impl Flow<'_> {
    pub(super) fn dialect(&self) -> Dialect {
        if self.cloud.is_v6() {
            Dialect::Six
        } else {
            Dialect::Seven
        }
    }

    pub(super) fn now(&self) -> i64 {
        now().cast_signed()
    }

    pub(super) fn acting_as(&mut self, caller: Session) -> Flow<'_> {
        Flow {
            cloud: self.cloud,
            caller,
        }
    }

    /// New VMs belong to the service's owner and group, whoever asked for them.
    pub(super) fn acting_as_owner(&mut self, service: &Service) -> Outcome<Flow<'_>> {
        let gid = object_id(service.group);
        let owner = platform::session_of(self.cloud, object_id(service.owner))
            .zip(self.cloud.get::<Group>(gid).ok());
        let (owner, group) = owner
            .ok_or_else(|| Reply::new(403, "User couldn't be authenticated, aborting call."))?;
        let caller = Session {
            gid,
            gname: group.meta.name.clone(),
            groups: [gid].into(),
            ..owner
        };
        Ok(self.acting_as(caller))
    }

    fn invoke(&mut self, method: &str, params: &Value) -> Outcome<rpc::Value> {
        let params: Vec<_> = super::json::elements(params)
            .iter()
            .map(parameter)
            .collect();
        self.cloud
            .invoke(&self.caller, method, &params)
            .map_err(|failure| {
                let status = match failure {
                    Failure::Refused {
                        code: Code::Authorization,
                        ..
                    } => 401,
                    Failure::Refused {
                        code: Code::NoExists,
                        ..
                    } => 404,
                    _ => 500,
                };
                Reply::new(status, format!("[{method}] {}", failure.text()))
            })
    }

    /// A call that answers with an ID.
    pub(super) fn call(&mut self, method: &str, params: Value) -> Outcome<i64> {
        match self.invoke(method, &params)? {
            rpc::Value::Int(id) => Ok(id.into()),
            _ => Err(Reply::crash("oned did not answer with an ID")),
        }
    }

    /// A call that answers with XML. The result is what the root element holds.
    pub(super) fn read(&mut self, method: &str, params: Value) -> Outcome<Value> {
        match self.invoke(method, &params)? {
            rpc::Value::String(xml) => Element::parse(&xml)
                .map(|root| as_json(&root))
                .map_err(|reason| Reply::crash(&reason)),
            _ => Err(Reply::crash("oned did not answer with XML")),
        }
    }

    pub(super) fn vm_status(&self, id: i64) -> VmStatus {
        use vm::State::{Done, Hold, Poweroff, Running, Stopped, Suspended, Undeployed};
        let Some(vm) = self.cloud.compute.vms.get(object_id(id)) else {
            return VmStatus::Done;
        };
        match vm.state {
            Hold => VmStatus::Held,
            Running => VmStatus::Running,
            Poweroff => VmStatus::PoweredOff,
            Stopped | Suspended | Undeployed => VmStatus::Parked,
            Done => VmStatus::Done,
            _ if vm.has_failed() => VmStatus::Failed,
            _ => VmStatus::Busy,
        }
    }

    pub(super) fn vm_reports_ready(&self, id: i64) -> bool {
        self.cloud
            .compute
            .vms
            .get(object_id(id))
            .is_some_and(|vm| vm.meta.template.text("READY") == "YES")
    }

    pub(super) fn network_status(&self, id: i64) -> NetworkStatus {
        match self
            .cloud
            .compute
            .networks
            .get(object_id(id))
            .map(|network| network.state)
        {
            None => NetworkStatus::Gone,
            Some(network::State::Ready) => NetworkStatus::Ready,
            Some(network::State::Error) => NetworkStatus::Failed,
            Some(_) => NetworkStatus::Busy,
        }
    }
}
