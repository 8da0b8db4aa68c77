//! What a caller can ask of a service.

use serde_json::{Value, json};

use super::documents::parse_body;
use super::json::{Object, elements, field, given, integer, text};
use super::reply::{Outcome, Reply};
use super::service::{Role, Service, State};
use super::waits::Purpose;
use super::{Dialect, Flow, contents};

const SCHEDULED_ACTIONS: [&str; 19] = [
    "terminate",
    "terminate-hard",
    "undeploy",
    "undeploy-hard",
    "hold",
    "release",
    "stop",
    "suspend",
    "resume",
    "reboot",
    "reboot-hard",
    "poweroff",
    "poweroff-hard",
    "snapshot-create",
    "snapshot-revert",
    "snapshot-delete",
    "disk-snapshot-create",
    "disk-snapshot-revert",
    "disk-snapshot-delete",
];
const SCALING_UP: i64 = 0;
const SCALING_DOWN: i64 = 1;

fn wrong_state(verb: &str, service: &Service) -> Reply {
    Reply::refused(format!(
        "Service cannot be {verb} in state: {}",
        service.state().name()
    ))
}

fn unsupported(action: &str) -> Reply {
    Reply::refused(format!("Action {action} not supported"))
}

impl Flow<'_> {
    pub(super) fn service_action(&mut self, id: i64, action: &str, params: &Value) -> Outcome<()> {
        let required = |key: &str, what: &str| match &params[key] {
            value if given(value) => Ok(value),
            _ => Err(Reply::refused(format!(
                "Action {action}: You have to specify {what}"
            ))),
        };
        match action {
            "recover" if given(&params["delete"]) => self.undeploy(id, true),
            "recover" => self.recover(id),
            "release" => self.release(id),
            "chown" => self.chown(
                id,
                integer(required("owner_id", "a UID")?),
                params
                    .get("group_id")
                    .filter(|group| given(group))
                    .map_or(-1, integer),
            ),
            "chgrp" => self.chown(id, -1, integer(required("group_id", "a GID")?)),
            "chmod" => {
                let octet = required("octet", "an OCTET")?;
                self.service(id)?;
                self.chmod_document(id, octet).map(drop)
            }
            "rename" => {
                let name = text(required("name", "a name")?);
                self.service(id)?;
                self.call("one.document.rename", json!([id, name]))
                    .map(drop)
            }
            _ if SCHEDULED_ACTIONS.contains(&action) => self.schedule(id, None, action, params),
            _ => Err(unsupported(action)),
        }
    }

    pub(super) fn undeploy(&mut self, id: i64, forced: bool) -> Outcome<()> {
        let mut service = self.service(id)?;
        if forced {
            self.stop_waiting(id);
        } else if !matches!(
            service.state(),
            State::Pending | State::Running | State::Warning | State::Hold | State::Undeploying
        ) {
            return Err(wrong_state("undeployed", &service));
        }
        self.stop_watching(id);
        let roles = service.roles_to_undeploy();
        if roles.is_empty() {
            // So a second delete while the VMs are ending drops the service and leaves its networks.
            return self.remove(id);
        }
        let step = self.undeploy_roles(&mut service, &roles, Purpose::Undeploy);
        self.conclude(
            &mut service,
            step,
            State::Undeploying,
            State::FailedUndeploying,
        )
    }

    pub(super) fn scale(&mut self, id: i64, request: &Value) -> Outcome<()> {
        let mut service = self.service(id)?;
        if service.state() != State::Running {
            return Err(wrong_state("scaled", &service));
        }
        let (name, wanted) = (
            text(&request["role_name"]),
            integer(&request["cardinality"]),
        );
        let role = service
            .role_named(&name)
            .ok_or_else(|| Reply::refused(format!("Role {name} not found")))?;
        if request["force"].is_null() {
            return Err(Reply::crash("unexpected token: \"force\" has no value"));
        }
        let body = &service.roles[role];
        let (present, least, most) = (
            body.cardinality(),
            integer(body.get("min_vms")),
            body.get("max_vms").as_i64(),
        );
        let objection = match most {
            _ if body.is_router() => Some(format!(
                "Virtual Router role {name} does not support cardinality update"
            )),
            _ if request["force"] == true => None,
            _ if wanted < least => Some(format!("Minimum cardinality is {least}")),
            Some(most) if wanted > most => Some(format!("Maximum cardinality is {most}")),
            _ => None,
        };
        if let Some(objection) = objection {
            return Err(Reply::refused(format!(
                "Can't scale service {id}: {objection}"
            )));
        }
        if wanted == present {
            return Err(Reply::refused(format!(
                "Cardinality of {name} is already at {wanted}"
            )));
        }
        self.stop_watching(id);
        service.resize_role(role, wanted);
        service.roles[role].set(
            "scale_way",
            if wanted > present {
                SCALING_UP
            } else {
                SCALING_DOWN
            },
        );
        let step = if wanted > present {
            self.acting_as_owner(&service)?
                .deploy_roles(&mut service, &[role], Purpose::ScaleUp)
        } else {
            self.undeploy_roles(&mut service, &[role], Purpose::ScaleDown)
        };
        self.conclude(&mut service, step, State::Scaling, State::FailedScaling)
    }

    fn recover(&mut self, id: i64) -> Outcome<()> {
        let mut service = self.service(id)?;
        if matches!(
            service.state(),
            State::Running | State::Warning | State::Hold | State::Done
        ) {
            return Err(wrong_state("recovered", &service));
        }
        self.stop_waiting(id);
        match service.state() {
            State::DeployingNets | State::FailedDeployingNets => {
                self.wait_for(&service, service.networks_goal())
            }
            State::UndeployingNets => self.wait_for(&service, service.networks_gone_goal()),
            State::Cooldown => {
                service
                    .roles
                    .iter_mut()
                    .for_each(|role| role.enter(State::Running));
                service.enter(State::Running);
            }
            _ => {
                for role in 0..service.roles.len() {
                    if let Some(purpose) = unfinished_work(&service, &service.roles[role]) {
                        self.recover_role(&mut service, role, purpose);
                    }
                }
            }
        }
        self.save_and_watch(&service)
    }

    fn release(&mut self, id: i64) -> Outcome<()> {
        let mut service = self.service(id)?;
        let roles = service.roles_ready(State::Hold, State::Running);
        if roles.is_empty() {
            return Err(Reply::refused("Service has no roles in HOLD"));
        }
        let step = self.release_roles(&mut service, &roles);
        self.conclude(&mut service, step, State::Deploying, State::FailedDeploying)
    }

    /// Reaches the VMs and routers, but not the networks.
    fn chown(&mut self, id: i64, user: i64, group: i64) -> Outcome<()> {
        let service = self.service(id)?;
        self.call("one.document.chown", json!([id, user, group]))?;
        for role in &service.roles {
            let (method, objects) = match role.get("vrouter_id").as_i64() {
                Some(router) => ("one.vrouter.chown", vec![router]),
                None => ("one.vm.chown", role.vms()),
            };
            for object in objects {
                self.call(method, json!([object, user, group]))
                    .map_err(|reply| Reply::refused(reply.text))?;
            }
        }
        Ok(())
    }

    /// Adds the action to the VMs of one role or of all, `number` of them each `period`.
    pub(super) fn schedule(
        &mut self,
        id: i64,
        only: Option<&str>,
        action: &str,
        params: &Value,
    ) -> Outcome<()> {
        let service = self.service(id)?;
        if let Some(name) = only.filter(|name| service.role_named(name).is_none()) {
            return Err(Reply::refused(format!("Role '{name}' not found")));
        }
        let (period, number) = (
            params.get("period").map_or(60, integer),
            params.get("number").map_or(1, integer),
        );
        let arguments = params
            .get("args")
            .map(|args| format!("ARGS = \"{}\",", text(args)))
            .unwrap_or_default();
        for role in service
            .roles
            .iter()
            .filter(|role| !role.is_router() && only.is_none_or(|name| role.name() == name))
        {
            for (position, vm) in (0_i64..).zip(role.vms()) {
                let time = self.now().saturating_add(
                    position
                        .checked_div(number)
                        .unwrap_or(0)
                        .saturating_mul(period),
                );
                drop(self.call(
                    "one.vm.schedadd",
                    json!([
                        vm,
                        format!("SCHED_ACTION = [ACTION = {action},{arguments}TIME = {time}]")
                    ]),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn update_service(&mut self, id: i64, json: &str) -> Outcome<()> {
        let mut body = parse_body(json)?;
        let append = given(field(&body, "append"));
        if body.contains_key("append") {
            body = parse_body(&text(
                body.get("template")
                    .ok_or_else(|| Reply::invalid("Missing template to append"))?,
            ))?;
        }
        if !append {
            self.dialect().check_service(&mut body.clone())?;
        }
        let service = self.service(id)?;
        if !service.state().is_at_rest() {
            return Err(wrong_state("updated", &service));
        }
        let (inputs, values) = self.dialect().input_names();
        for key in [
            inputs,
            values,
            "deployment",
            "log",
            "name",
            "networks",
            "networks_values",
            "ready_status_gate",
            "state",
            "start_time",
        ] {
            if field(&body, key)
                != if append {
                    &Value::Null
                } else {
                    service.get(key)
                }
            {
                return Err(Reply::immutable(&format!("service/{key}")));
            }
        }
        if append {
            return self.store_body(id, service.whole_body().into_iter().chain(body).collect());
        }
        self.check_roles_unchanged(&service, &body)?;
        self.store_body(id, body)
    }

    fn check_roles_unchanged(&self, service: &Service, body: &Object) -> Outcome<()> {
        let roles = elements(field(body, "roles"));
        if roles.len() != service.roles.len() {
            return Err(Reply::immutable("service/roles size"));
        }
        for role in roles {
            let stored = service
                .role_named(&text(&role["name"]))
                .ok_or_else(|| Reply::refused("To change `service/name` use rename operation"))?;
            let fixed = [
                "cardinality",
                "last_vmname",
                "nodes",
                "parents",
                "state",
                self.dialect().template_key(),
            ];
            if let Some(key) = fixed
                .into_iter()
                .find(|key| role[*key] != *service.roles[stored].get(key))
            {
                return Err(Reply::immutable(&format!("role/{key}")));
            }
        }
        Ok(())
    }

    pub(super) fn change_roles(&mut self, id: i64, action: &str, role: &Value) -> Outcome<()> {
        let added = match action {
            "add_role" => {
                let mut body = parse_body(&text(role))?;
                self.dialect().check_role(&mut body)?;
                Some(Role::new(body))
            }
            "remove_role" => None,
            _ => return Err(unsupported(action)),
        };
        let mut service = self.service(id)?;
        if service.state() != State::Running {
            return Err(Reply::refused(format!(
                "Cannot modify roles in state: {}",
                service.state().name()
            )));
        }
        let name = added.as_ref().map_or_else(|| text(role), Role::name);
        let (step, purpose) = match (added, service.role_named(&name)) {
            (Some(_), Some(_)) => {
                return Err(Reply::refused(format!("Role {name} already exists")));
            }
            (None, None) => return Err(Reply::refused(format!("Role {name} does not exist"))),
            (None, Some(role)) => (
                self.undeploy_roles(&mut service, &[role], Purpose::RemoveRole),
                Purpose::RemoveRole,
            ),
            (Some(role), None) => (self.add_role(&mut service, role), Purpose::Deploy),
        };
        self.stop_watching(id);
        let (working, failed) = purpose.states();
        self.conclude(&mut service, step, working, failed)
    }

    fn add_role(&mut self, service: &mut Service, role: Role) -> Outcome<()> {
        let position = service.roles.len();
        service.roles.push(role);
        match self.dialect() {
            Dialect::Six => contents::fill_network_ids(service),
            Dialect::Seven => contents::fill_objects(service)?,
        }
        self.deploy_roles(service, &[position], Purpose::Deploy)
    }
}

/// What recovery retries for one role of a service that is stuck or has failed.
fn unfinished_work(service: &Service, role: &Role) -> Option<Purpose> {
    let parents_run = || {
        service
            .roles
            .iter()
            .all(|parent| !role.has_parent(parent) || parent.state() == State::Running)
    };
    match (service.state(), role.state()) {
        (State::Undeploying | State::FailedUndeploying | State::FailedUndeployingNets, _) => {
            if !service.has_live_child(role) {
                Some(Purpose::Undeploy)
            } else {
                None
            }
        }
        (_, State::Scaling | State::FailedScaling) if role.get("scale_way") == SCALING_DOWN => {
            Some(Purpose::ScaleDown)
        }
        (_, State::Scaling | State::FailedScaling) => Some(Purpose::ScaleUp),
        (_, State::Deploying | State::FailedDeploying) => Some(Purpose::Deploy),
        (_, State::Pending) => {
            if parents_run() {
                Some(Purpose::Deploy)
            } else {
                None
            }
        }
        _ => None,
    }
}
