//! `desired_state` and `wait_for`: bringing a VM to the state that it should be in.

use opennebula_client::{Progress, VmAction, VmState};

use super::model::Machine;
use super::power::{self, Vm};
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::shared::codec;

pub const RUNNING: &str = "running";
pub const STATES: &[&str] = &[RUNNING, "poweroff", "suspended", "undeployed", "stopped"];

/// Its state as `desired_state` spells it.
pub fn state_of(vm: &Vm) -> String {
    vm.state_name().to_lowercase()
}

/// The addresses that the guest has reported, through its agent or OneGate.
pub fn reported_addresses(vm: &Vm) -> impl Iterator<Item = &str> {
    let paths = [
        "MONITORING/GUEST_IP",
        "MONITORING/GUEST_IP_ADDRESSES",
        "USER_TEMPLATE/GUEST_IP",
    ];
    paths
        .into_iter()
        .filter_map(|path| vm.field(path))
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|address| !address.is_empty())
}

impl Machine {
    /// Brings the VM to `goal`, through RUNNING where the server has no direct way.
    pub async fn steer(&self, job: &Job<'_>, vm: &mut Vm, goal: &str) -> Result<()> {
        let (id, is_hard) = (vm.id, self.hard_shutdown.is_true());
        *vm = power::at_rest(job, id).await?;
        let is_direct = matches!(
            (vm.state(), goal),
            (VmState::Poweroff, "undeployed") | (VmState::Suspended, "stopped")
        );
        match vm.state() {
            _ if state_of(vm) == goal => return Ok(()),
            _ if vm.is_running() || is_direct => {}
            VmState::Hold => *vm = power::release(job, id).await?,
            VmState::Active | VmState::CloningFailure => {
                let failure = Failure::new(format!(
                    "It cannot be brought to {goal} while {}.",
                    power::describe(vm)
                ));
                return Err(failure
                    .advise("Recover it in OpenNebula first.")
                    .at("desired_state"));
            }
            _ => *vm = power::resume(job, id).await?,
        }
        let action = match goal {
            "poweroff" => {
                return power::power_off(job, id, is_hard)
                    .await
                    .map(|off| *vm = off);
            }
            "undeployed" if is_hard => VmAction::UndeployHard,
            "undeployed" => VmAction::Undeploy,
            "suspended" => VmAction::Suspend,
            "stopped" => VmAction::Stop,
            _ => return Ok(()),
        };
        *vm = power::act(job, id, action, &format!("to be {goal}"), &|vm| {
            state_of(vm) == goal
        })
        .await?;
        Ok(())
    }

    /// Waits for the guest's own report, if the configuration asks for one.
    pub async fn wait_for_guest(&self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        let (is_there, goal, advice): (fn(&Vm) -> bool, _, _) = match self.wait_for.text() {
            "ready" => (
                |vm| vm.user_template().get("READY").is_some_and(codec::is_yes),
                "to report READY",
                "The guest reports through OneGate. It needs the contextualisation package, a route to OneGate, and `REPORT_READY = \"YES\"` and `TOKEN = \"YES\"` in `context`.",
            ),
            "address" => (
                |vm| reported_addresses(vm).next().is_some(),
                "to report its address",
                "The guest reports through QEMU's guest agent, which needs `guest_agent = \"YES\"` in `features`, or by setting GUEST_IP through OneGate.",
            ),
            _ => return Ok(()),
        };
        let judge = |vm: &Vm| match vm.state() {
            _ if is_there(vm) => Progress::Done(()),
            VmState::Active if !vm.is_failure() => {
                Progress::Pending("the guest has not reported yet".into())
            }
            _ => Progress::Failed(power::describe(vm)),
        };
        power::wait(job, vm.id, goal, judge)
            .await
            .map(drop)
            .map_err(|failure| failure.advise(advice).at("wait_for"))
    }
}
