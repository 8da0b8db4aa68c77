//! `wait_for`: the guest's own report that it is up.

use opennebula_runtime::vm::Vm;
use opennebula_runtime::{conditions, vm, wait};

use super::model::Machine;
use crate::framework::{Failure, Operation, Result};

impl Machine {
    /// Waits for the guest's own report, if the configuration asks for one.
    pub async fn wait_for_guest(&self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let (reported, advice) = match self.wait_for.text() {
            "ready" => (
                wait::until(op, vm.id, "to report READY", conditions::guest_ready).await,
                "The guest reports through OneGate. It needs the contextualisation package, a route to OneGate, and `REPORT_READY = \"YES\"` and `TOKEN = \"YES\"` in `context`.",
            ),
            "address" => (
                vm::wait_for_address(op, vm.id).await,
                "An address comes from QEMU's guest agent. An administrator must enable that in /var/lib/one/remotes/etc/im/kvm-probes.d/guestagent.conf and run `onehost sync --force`, and the VM needs `guest_agent = \"YES\"` in `features`. A guest with `TOKEN = \"YES\"` in `context` can instead set GUEST_IP through OneGate. If `ip` is all you need, remove `wait_for`.",
            ),
            _ => return Ok(()),
        };
        reported
            .map(drop)
            .map_err(|error| Failure::from(error).advise(advice).at("wait_for"))
    }
}
