//! The action that empties a host.

use std::time::Duration;

use opennebula_client::HostId;
use opennebula_runtime::host;
use opennebula_runtime::vm::Vm;
use tfplugin::{Action, Attr, Model, Narrator};

use crate::framework::{Context, Operation, Provider, Result, minutes};
use crate::resources::sub_resource::{given, mention};

/// Disables a host, moves its VMs to other hosts, and waits for that.
///
/// No VM is restarted. One that cannot move is named, and holds up no other. A host that sets `status`
/// and a VM that sets `host_id` go back to those at the next apply. Without actions, set the host's
/// `status = "disabled"`, and give each VM another `host_id`.
#[derive(Clone, Default, Model)]
pub struct Drain {
    /// The host to empty.
    #[input(required)]
    host_id: Attr<HostId>,
    /// The host to move them to, live where that is possible. Unset, the scheduler chooses for each VM
    /// by its requirements and VM group, and pauses it for the move unless its `LIVE_RESCHEDS` is set.
    #[input]
    to_host_id: Attr<HostId>,
}

impl Action for Drain {
    type Provider = Provider;

    const NAME: &'static str = "opennebula_host_drain";
    const TIMEOUT: Duration = minutes(120);

    async fn invoke(&self, cx: &Context, say: Narrator<'_>) -> tfplugin::Result<()> {
        let drained = self.drain(cx, say).await;
        drained.map_err(|failure| failure.explain("drain", mention(self.host_id)))
    }
}

impl Drain {
    async fn drain(&self, cx: &Context, say: Narrator<'_>) -> Result<()> {
        let (op, id) = (Operation::new(cx)?, given(&self.host_id, "host_id")?);
        let moved = |vm: &Vm| {
            let host = vm.last_history().map(|stay| stay.hostname);
            say(format!("{vm} is on {}", host.unwrap_or_default()));
        };
        host::drain(&op, id, self.to_host_id.value(), &moved).await?;
        say(format!("host {id} has no VMs, and takes no new ones"));
        Ok(())
    }
}
