//! Makes and ends the VMs of roles.

use serde_json::{Value, json};

use super::Flow;
use super::documents::one_or_many;
use super::json::{Object, given, integer, text};
use super::oned::VmStatus;
use super::reply::{Outcome, Reply};
use super::service::{Service, State};
use super::waits::{Goal, Purpose};

const RECOVER_RETRY: i32 = 2;
const RECOVER_DELETE: i32 = 3;

impl Flow<'_> {
    /// Brings each role up to its cardinality, and stops at the first that fails.
    pub(super) fn deploy_roles(
        &mut self,
        service: &mut Service,
        roles: &[usize],
        purpose: Purpose,
    ) -> Outcome<()> {
        let (working, failed) = purpose.states();
        for &role in roles {
            let is_new = service.roles[role].state() == State::Pending;
            let parent_is_held = service.roles.iter().any(|parent| {
                service.roles[role].has_parent(parent) && given(parent.get("on_hold"))
            });
            if is_new && (parent_is_held || given(service.get("on_hold"))) {
                service.roles[role].set("on_hold", true);
            }
            let vms = self
                .add_vms(service, role)
                .inspect_err(|_| service.roles[role].enter(failed))?;
            let held = is_new && given(service.roles[role].get("on_hold"));
            service.roles[role].enter(if held { State::Hold } else { working });
            self.wait_for_vms(
                service,
                role,
                vms,
                if held { Purpose::Hold } else { purpose },
            );
        }
        Ok(())
    }

    pub(super) fn undeploy_roles(
        &mut self,
        service: &mut Service,
        roles: &[usize],
        purpose: Purpose,
    ) -> Outcome<()> {
        let (working, failed) = purpose.states();
        for &role in roles {
            let vms = self
                .end_vms(service, role, false)
                .inspect_err(|_| service.roles[role].enter(failed))?;
            service.roles[role].enter(working);
            self.wait_for_vms(service, role, vms, purpose);
        }
        Ok(())
    }

    pub(super) fn release_roles(&mut self, service: &mut Service, roles: &[usize]) -> Outcome<()> {
        for &role in roles {
            let (name, vms) = (service.roles[role].name(), service.roles[role].vms());
            for vm in &vms {
                if let Err(reply) = self.call("one.vm.action", json!(["release", vm])) {
                    service.log(
                        "E",
                        &format!("Role {name}: Release failed for VM {vm}, {}", reply.text),
                    );
                    service.roles[role].enter(State::FailedDeploying);
                    return Err(Reply::refused(format!(
                        "Error releasing role {name}: false"
                    )));
                }
            }
            service.roles[role].enter(State::Deploying);
            self.wait_for_vms(service, role, vms, Purpose::Release);
        }
        Ok(())
    }

    /// Retries what a role was doing. Its state does not move until the VMs have got there.
    pub(super) fn recover_role(&mut self, service: &mut Service, role: usize, purpose: Purpose) {
        let vms = if purpose.ends_vms() {
            self.end_vms(service, role, true)
        } else {
            for vm in service.roles[role].vms() {
                drop(match self.vm_status(vm) {
                    VmStatus::Failed => self.call("one.vm.recover", json!([vm, RECOVER_RETRY])),
                    VmStatus::PoweredOff | VmStatus::Parked => {
                        self.call("one.vm.action", json!(["resume", vm]))
                    }
                    _ => continue,
                });
            }
            self.add_vms(service, role)
                .map(|_| service.roles[role].vms())
        };
        if let Ok(vms) = vms {
            self.wait_for_vms(service, role, vms, purpose);
        }
    }

    fn wait_for_vms(&mut self, service: &Service, role: usize, vms: Vec<i64>, purpose: Purpose) {
        let gated = given(service.get("ready_status_gate"));
        self.wait_for(
            service,
            Goal::Vms {
                role: service.roles[role].name(),
                vms,
                purpose,
                gated,
            },
        );
    }

    fn add_vms(&mut self, service: &mut Service, role: usize) -> Outcome<Vec<i64>> {
        let missing = service.roles[role].cardinality() - service.roles[role].vms().len() as i64;
        if missing <= 0 {
            return Ok(Vec::new());
        }
        service.roles[role]
            .0
            .entry("last_vmname")
            .or_insert(0.into());
        let name = service.roles[role].name();
        let added = if service.roles[role].is_router() {
            self.add_router(service, role, missing)
        } else {
            self.add_plain_vms(service, role, missing)
        };
        added.map_err(|reply| {
            service.log("E", &format!("Role {name} : {}", reply.text));
            Reply::refused(format!("Error deploying role {name}: {}", reply.text))
        })
    }

    fn add_plain_vms(
        &mut self,
        service: &mut Service,
        role: usize,
        count: i64,
    ) -> Outcome<Vec<i64>> {
        let extra = self.extra_template(service, role)?;
        let (id, role) = (service.id, &mut service.roles[role]);
        let template = integer(role.get(self.dialect().template_key()));
        let mut vms = Vec::new();
        for _ in 0..count {
            let number = integer(role.get("last_vmname"));
            role.set("last_vmname", number + 1);
            let name = format!("{}_{number}_(service_{id})", role.name());
            let vm = self
                .call(
                    "one.template.instantiate",
                    json!([template, name, given(role.get("on_hold")), extra, false]),
                )
                .map_err(|reply| {
                    Reply::refused(format!(
                        "Instantiate failed for template {template}; {}",
                        reply.text
                    ))
                })?;
            role.add_node(self.node(vm)?);
            vms.push(vm);
        }
        Ok(vms)
    }

    fn add_router(&mut self, service: &mut Service, role: usize, count: i64) -> Outcome<Vec<i64>> {
        let (id, name) = (service.id, service.roles[role].name());
        if let Some(Value::Object(contents)) = service.roles[role].0.get_mut("template_contents") {
            contents.insert("NAME".into(), format!("{name}(service_{id})").into());
        }
        let extra = self.extra_template(service, role)?;
        let role = &mut service.roles[role];
        let template = integer(role.get("template_id"));
        let router = self
            .call("one.vrouter.allocate", json!([extra]))
            .map_err(|reply| {
                Reply::refused(format!(
                    "Allocate failed for Vrouter {template}; {}",
                    reply.text
                ))
            })?;
        let names = format!("{name}_%i_(service_{id})");
        self.call(
            "one.vrouter.instantiate",
            json!([
                router,
                count,
                template,
                names,
                given(role.get("on_hold")),
                extra
            ]),
        )
        .map_err(|reply| {
            Reply::refused(format!(
                "Instantiate failed for Vrouter {router}; {}",
                reply.text
            ))
        })?;

        let info = self.read("one.vrouter.info", json!([router]))?;
        let vms: Vec<_> = one_or_many(&info["VMS"]["ID"])
            .iter()
            .map(integer)
            .collect();
        for &vm in &vms {
            role.add_node(self.node(vm)?);
        }
        let floating = one_or_many(&info["TEMPLATE"]["NIC"])
            .iter()
            .filter(|nic| nic.get("VROUTER_IP").is_some());
        let addresses = floating.map(|nic| json!({"NETWORK_ID": integer(&nic["NETWORK_ID"]), "VROUTER_IP": nic["VROUTER_IP"]}));
        role.set("vrouter_id", router);
        role.set("vrouter_ips", addresses.collect::<Value>());
        Ok(vms)
    }

    fn node(&mut self, vm: i64) -> Outcome<Value> {
        let info = self.read("one.vm.info", json!([vm]))?;
        let summary: Object = ["ID", "UID", "GID", "UNAME", "GNAME", "NAME"]
            .into_iter()
            .map(|key| (key.into(), info[key].clone()))
            .collect();
        Ok(json!({"deploy_id": vm, "vm_info": {"VM": summary}}))
    }

    fn end_vms(
        &mut self,
        service: &mut Service,
        role: usize,
        recovering: bool,
    ) -> Outcome<Vec<i64>> {
        let body = &service.roles[role];
        let (name, mut vms) = (body.name(), body.vms());
        let failure = || {
            Reply::refused(format!(
                "Error undeploying role {name}: Error undeploying nodes for role `{name}`"
            ))
        };
        if body.is_router() {
            if let Some(router) = body.get("vrouter_id").as_i64() {
                self.call("one.vrouter.delete", json!([router]))
                    .map_err(|_| failure())?;
            }
            return Ok(vms);
        }
        vms.truncate(vms_to_end(
            vms.len(),
            usize::try_from(body.cardinality()).unwrap_or(0),
        ));
        let action = [body.get("shutdown_action"), service.get("shutdown_action")]
            .into_iter()
            .find(|action| !action.is_null())
            .map(text);
        let action = if action.as_deref() == Some("terminate-hard") {
            "terminate-hard"
        } else {
            "terminate"
        };
        let mut survivors = false;
        for &vm in &vms {
            let first = match self.vm_status(vm) {
                VmStatus::Failed if recovering => {
                    self.call("one.vm.recover", json!([vm, RECOVER_RETRY]))
                }
                _ => self.call("one.vm.action", json!([action, vm])),
            };
            let Err(reply) = first else { continue };
            service.log(
                "E",
                &format!(
                    "Role {name} : Terminate failed for VM {vm}, will perform a Delete; {}",
                    reply.text
                ),
            );
            let forced = self
                .call("one.vm.action", json!(["terminate-hard", vm]))
                .or_else(|_| self.call("one.vm.recover", json!([vm, RECOVER_DELETE])));
            if let Err(reply) = forced {
                service.log(
                    "E",
                    &format!("Role {name} : Delete failed for VM {vm}; {}", reply.text),
                );
                survivors = true;
            }
        }
        if survivors { Err(failure()) } else { Ok(vms) }
    }
}

/// OneFlow tells scaling down from undeploying only by comparing the two numbers. So of a role
/// that is short of VMs it spares as many as are missing, and they outlive the service.
fn vms_to_end(present: usize, cardinality: usize) -> usize {
    match present.checked_sub(cardinality) {
        Some(0) => present,
        Some(surplus) => surplus,
        None => present.saturating_sub(cardinality - present),
    }
}
