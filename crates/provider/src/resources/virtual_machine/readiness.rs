//! `wait_for`: the guest's own report that it is up.

use opennebula_client::{Progress, VmState};

use super::model::Machine;
use super::power::{
    Vm, {self},
};
use crate::framework::{Operation, Result, codec};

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
    /// Waits for the guest's own report, if the configuration asks for one.
    pub async fn wait_for_guest(&self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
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
        power::wait(op, vm.id, goal, judge)
            .await
            .map(drop)
            .map_err(|failure| failure.advise(advice).at("wait_for"))
    }
}
