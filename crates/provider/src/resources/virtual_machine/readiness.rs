//! `wait_for`: the guest's own report that it is up.

use opennebula_client::Progress;
use opennebula_runtime::conditions;
use opennebula_runtime::vm::Vm;

use super::model::Machine;
use crate::framework::{Failure, Operation, Result};

type Condition = fn(Option<&Vm>) -> Progress<()>;

impl Machine {
    /// Waits for the guest's own report, if the configuration asks for one.
    pub async fn wait_for_guest(&self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let (condition, goal, advice): (Condition, _, _) = match self.wait_for.text() {
            "ready" => (
                conditions::guest_ready,
                "to report READY",
                "The guest reports through OneGate. It needs the contextualisation package, a route to OneGate, and `REPORT_READY = \"YES\"` and `TOKEN = \"YES\"` in `context`.",
            ),
            "address" => (
                conditions::guest_has_address,
                "to report its address",
                "The guest reports through QEMU's guest agent, which needs `guest_agent = \"YES\"` in `features`, or by setting GUEST_IP through OneGate.",
            ),
            _ => return Ok(()),
        };
        let reported = op.wait(vm.id, goal, condition).await;
        reported.map_err(|error| Failure::from(error).advise(advice).at("wait_for"))
    }
}
