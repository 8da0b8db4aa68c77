//! What services are waiting for, and what each does when its wait is over.

use std::time::Duration;

use serde_json::json;

use super::json::integer;
use super::oned::{NetworkStatus, VmStatus};
use super::reply::Outcome;
use super::service::{Service, State};
use super::{Dialect, Flow, contents};
use crate::cloud::Session;

/// Why a role's VMs were started or ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Deploy,
    Hold,
    Release,
    ScaleUp,
    ScaleDown,
    Undeploy,
    RemoveRole,
}

impl Purpose {
    /// The state while it goes on, and the state if it fails.
    pub fn states(self) -> (State, State) {
        match self {
            Self::Deploy | Self::Hold | Self::Release => (State::Deploying, State::FailedDeploying),
            Self::ScaleUp | Self::ScaleDown => (State::Scaling, State::FailedScaling),
            Self::Undeploy | Self::RemoveRole => (State::Undeploying, State::FailedUndeploying),
        }
    }

    pub fn ends_vms(self) -> bool {
        matches!(self, Self::ScaleDown | Self::Undeploy | Self::RemoveRole)
    }
}

#[derive(Debug)]
pub(super) enum Goal {
    NetworksReady(Vec<i64>),
    NetworksGone(Vec<i64>),
    /// The networks that were told to go get a head start on the service.
    Pause {
        until: Duration,
    },
    /// With `gated`, a VM counts as up once it has `READY=YES`.
    Vms {
        role: String,
        vms: Vec<i64>,
        purpose: Purpose,
        gated: bool,
    },
    Cooldown {
        role: String,
        until: Duration,
    },
    /// A deployed service watches for any of its VMs to leave the status that it last saw.
    Change(Vec<(i64, VmStatus)>),
}

#[derive(Debug)]
pub struct Wait {
    service: i64,
    caller: Session,
    goal: Goal,
}

enum Verdict {
    Waiting,
    Reached,
    Failed,
}

impl Flow<'_> {
    pub(super) fn wait_for(&mut self, service: &Service, goal: Goal) {
        let wait = Wait {
            service: service.id,
            caller: self.caller.clone(),
            goal,
        };
        self.cloud.service_waits.push(wait);
    }

    pub(super) fn stop_waiting(&mut self, service: i64) {
        self.cloud
            .service_waits
            .retain(|wait| wait.service != service);
    }

    pub(super) fn stop_watching(&mut self, service: i64) {
        self.cloud
            .service_waits
            .retain(|wait| wait.service != service || !matches!(wait.goal, Goal::Change(_)));
    }

    pub(super) fn settle(&mut self) {
        let mut position = 0;
        while position < self.cloud.service_waits.len() {
            let reached = match self.verdict(&self.cloud.service_waits[position].goal) {
                Verdict::Waiting => {
                    position += 1;
                    continue;
                }
                verdict => matches!(verdict, Verdict::Reached),
            };
            let wait = self.cloud.service_waits.remove(position);
            // As on the real server, a step that goes wrong here is lost and the service stays where it was.
            drop(
                self.acting_as(wait.caller)
                    .resume(wait.service, wait.goal, reached),
            );
            position = 0;
        }
    }

    /// The time at which this many transient states, one after another, would be over.
    fn after_delays(&self, count: i64) -> Duration {
        let length = self
            .cloud
            .options
            .delay
            .saturating_mul(u32::try_from(count).unwrap_or(0));
        self.cloud.uptime().saturating_add(length)
    }

    fn verdict(&self, goal: &Goal) -> Verdict {
        let (mut failed, mut waiting) = (false, false);
        match goal {
            Goal::NetworksReady(networks) | Goal::NetworksGone(networks) => {
                for &network in networks {
                    match self.network_status(network) {
                        NetworkStatus::Gone => {}
                        NetworkStatus::Ready if matches!(goal, Goal::NetworksReady(_)) => {}
                        NetworkStatus::Failed => failed = true,
                        _ => waiting = true,
                    }
                }
            }
            Goal::Vms {
                vms,
                purpose,
                gated,
                ..
            } => {
                for &vm in vms {
                    match self.vm_status(vm) {
                        VmStatus::Done => {}
                        VmStatus::Failed => failed = true,
                        _ if purpose.ends_vms() => waiting = true,
                        VmStatus::PoweredOff | VmStatus::Parked => {}
                        status if *purpose == Purpose::Hold => waiting |= status != VmStatus::Held,
                        _ if *gated => waiting |= !self.vm_reports_ready(vm),
                        status => waiting |= status != VmStatus::Running,
                    }
                }
            }
            Goal::Cooldown { until, .. } | Goal::Pause { until } => {
                waiting = self.cloud.uptime() < *until
            }
            Goal::Change(seen) => {
                waiting = seen
                    .iter()
                    .all(|&(vm, status)| self.vm_status(vm) == status)
            }
        }
        match (failed, waiting) {
            (true, _) => Verdict::Failed,
            (_, true) => Verdict::Waiting,
            _ => Verdict::Reached,
        }
    }

    fn resume(&mut self, id: i64, goal: Goal, reached: bool) -> Outcome<()> {
        let mut service = self.service(id)?;
        match goal {
            Goal::NetworksReady(_) if reached => return self.deploy(service),
            Goal::NetworksGone(_) if reached => return self.remove(id),
            Goal::NetworksReady(_) => service.enter(State::FailedDeployingNets),
            Goal::NetworksGone(_) => service.enter(State::FailedUndeployingNets),
            Goal::Pause { .. } => self.wait_for(&service, service.networks_gone_goal()),
            Goal::Change(_) => self.review(&mut service),
            Goal::Cooldown { role, .. } => {
                if let Some(role) = service.role_named(&role) {
                    service.roles[role].enter(State::Running);
                }
                service.enter(State::Running);
            }
            Goal::Vms {
                role, vms, purpose, ..
            } => {
                let Some(role) = service.role_named(&role) else {
                    return Ok(());
                };
                if reached {
                    return self.role_arrived(service, role, &vms, purpose);
                }
                self.stop_waiting(id);
                service.roles[role].enter(purpose.states().1);
                service.enter(purpose.states().1);
            }
        }
        self.save_and_watch(&service)
    }

    fn deploy(&mut self, mut service: Service) -> Outcome<()> {
        let mut step = Ok(());
        let roles = service.roles_ready(State::Pending, State::Running);
        if self.dialect() == Dialect::Seven {
            step = contents::fill_objects(&mut service);
            // 7.x crashes, with nothing saved, if a role with contents names a VM template that cannot be read.
            for &role in roles
                .iter()
                .filter(|&&role| service.roles[role].cardinality() > 0)
            {
                self.extra_template(&service, role)?;
            }
        }
        if roles.is_empty() && step.is_ok() {
            if service.all_roles(State::Running) {
                service.enter(State::Running);
            }
            return self.save_and_watch(&service);
        }
        let step = step.and_then(|()| self.deploy_roles(&mut service, &roles, Purpose::Deploy));
        let next = if service.get("on_hold") == true {
            State::Hold
        } else {
            State::Deploying
        };
        self.conclude(&mut service, step, next, State::FailedDeploying)
    }

    /// A later role that fails to start shows it in its own state and the log; the service keeps its state.
    fn role_arrived(
        &mut self,
        mut service: Service,
        role: usize,
        vms: &[i64],
        purpose: Purpose,
    ) -> Outcome<()> {
        match purpose {
            Purpose::Deploy | Purpose::Release => {
                service.roles[role].enter(State::Running);
                if service.all_roles(State::Running) {
                    service.enter(State::Running);
                } else if service.is_straight() && purpose == Purpose::Release {
                    let next = service.roles_ready(State::Hold, State::Running);
                    drop(self.release_roles(&mut service, &next));
                } else if service.is_straight() {
                    let next = service.roles_ready(State::Pending, State::Running);
                    drop(self.deploy_roles(&mut service, &next, purpose));
                }
            }
            Purpose::Hold if service.all_roles(State::Hold) && service.state() != State::Hold => {
                service.enter(State::Hold)
            }
            Purpose::Hold if service.is_straight() => {
                let next = service.roles_ready(State::Pending, State::Hold);
                drop(self.deploy_roles(&mut service, &next, Purpose::Deploy));
            }
            Purpose::Hold => {}
            Purpose::ScaleUp | Purpose::ScaleDown => {
                let body = &mut service.roles[role];
                if purpose == Purpose::ScaleDown {
                    body.forget(vms);
                }
                body.enter(State::Cooldown);
                body.0.shift_remove("scale_way");
                // Each second of a cooldown lasts as long as a transient state.
                let goal = Goal::Cooldown {
                    role: body.name(),
                    until: self.after_delays(integer(body.get("cooldown"))),
                };
                self.wait_for(&service, goal);
                service.enter(State::Cooldown);
            }
            Purpose::Undeploy
                if service
                    .roles_where(|other| other.state() != State::Done)
                    .iter()
                    .all(|&other| other == role) =>
            {
                // The last role is never seen as done: the document keeps it as it was.
                self.delete_networks(&service);
                let until = self.after_delays(1);
                self.wait_for(&service, Goal::Pause { until });
                service.enter(State::UndeployingNets);
            }
            Purpose::Undeploy => {
                service.roles[role].enter(State::Done);
                service.roles[role].forget(vms);
                if service.is_straight() {
                    let next = service.roles_to_undeploy();
                    drop(self.undeploy_roles(&mut service, &next, purpose));
                }
            }
            Purpose::RemoveRole => {
                service.roles.remove(role);
                if service.all_roles(State::Done) {
                    self.delete_networks(&service);
                    return self.remove(service.id);
                }
                service.enter(State::Running);
            }
        }
        self.save_and_watch(&service)
    }

    /// Follows what happened to the VMs of a deployed service behind its back.
    fn review(&mut self, service: &mut Service) {
        for role in 0..service.roles.len() {
            let mut state = State::Running;
            for vm in service.roles[role].vms() {
                match self.vm_status(vm) {
                    VmStatus::Done => {
                        service.resize_role(role, (service.roles[role].cardinality() - 1).max(0));
                        service.roles[role].forget(&[vm]);
                    }
                    VmStatus::PoweredOff | VmStatus::Failed => state = State::Warning,
                    VmStatus::Running => {}
                    _ if service.roles[role].state() == State::Warning => state = State::Warning,
                    _ => {}
                }
            }
            service.roles[role].enter(state);
        }
        let state = if service.all_roles(State::Running) {
            State::Running
        } else {
            State::Warning
        };
        if service.state() != state {
            service.enter(state);
        }
    }

    pub(super) fn save_and_watch(&mut self, service: &Service) -> Outcome<()> {
        self.save(service)?;
        if !matches!(service.state(), State::Running | State::Warning) {
            return Ok(());
        }
        if service.is_due_for_deletion() {
            return self.undeploy(service.id, false);
        }
        let mut seen = Vec::new();
        for role in &service.roles {
            // A role that is running believes the same of its VMs, so a VM that is not gets a review at once.
            seen.extend(role.vms().into_iter().map(|vm| match self.vm_status(vm) {
                VmStatus::Done | VmStatus::PoweredOff | VmStatus::Failed
                    if role.state() == State::Running =>
                {
                    (vm, VmStatus::Running)
                }
                status => (vm, status),
            }));
        }
        self.stop_watching(service.id);
        self.wait_for(service, Goal::Change(seen));
        Ok(())
    }

    pub(super) fn remove(&mut self, service: i64) -> Outcome<()> {
        self.call("one.document.delete", json!([service])).map(drop)
    }
}
