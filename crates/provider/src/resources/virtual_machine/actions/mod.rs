//! What can be done to a VM on request.

mod exec;
mod power;
mod recovery;
mod saving;

use std::time::Duration;

pub use exec::Exec;
use opennebula_client::VmId;
use opennebula_runtime::vm::{self, Vm};
pub use power::{PowerOff, Reboot, Resume};
pub use recovery::{Restore, Revert};
pub use saving::{BackUp, TakeSnapshot};
use tfplugin::{Action, Attr, Model, Narrator};

use crate::framework::{Context, Failure, Operation, Provider, Result, minutes};

#[derive(Clone, Default, Model)]
struct Target {
    /// The VM, which may be a router's or a service's.
    #[input(required)]
    virtual_machine_id: Attr<VmId>,
}

/// An action on one VM. It flattens in [`Target`].
trait VmOperation: Model {
    /// Completes "Cannot … virtual machine 7".
    const VERB: &'static str;

    /// The VM is at rest, and nothing else in this run changes it. Returns what completes "virtual machine 7 …".
    fn run(&self, op: &Operation<'_>, vm: &Vm) -> impl Future<Output = Result<String>> + Send;
}

async fn invoke<A: VmOperation>(
    action: &A,
    cx: &Context,
    say: Narrator<'_>,
) -> tfplugin::Result<()> {
    let id = action
        .part()
        .and_then(|at: &Target| at.virtual_machine_id.value());
    let work = async {
        let id = id.ok_or_else(|| Failure::new("`virtual_machine_id` is not set."))?;
        let op = Operation::new(cx)?;
        let _guard = op.exclusive(id).await;
        if op.find(id).await?.is_none() {
            return Err(Failure::new("It does not exist.").at("virtual_machine_id"));
        }
        let vm = vm::wait_until_at_rest(&op, id).await?;
        say(format!("{vm} {}", action.run(&op, &vm).await?));
        Ok(())
    };
    let subject = id.map_or("the VM".to_owned(), |id| format!("virtual machine {id}"));
    (work.await).map_err(|failure| failure.explain(A::VERB, subject))
}

macro_rules! actions {
    ($($action:ident: $name:literal, $minutes:literal;)*) => {$(
        impl Action for $action {
            type Provider = Provider;

            const NAME: &'static str = concat!("opennebula_virtual_machine_", $name);
            const TIMEOUT: Duration = minutes($minutes);

            async fn invoke(&self, cx: &Context, say: Narrator<'_>) -> tfplugin::Result<()> {
                invoke(self, cx, say).await
            }
        }
    )*};
}

actions! {
    Reboot: "reboot", 20;
    PowerOff: "power_off", 20;
    Resume: "resume", 20;
    TakeSnapshot: "snapshot", 20;
    BackUp: "backup", 120;
    Restore: "restore", 120;
    Revert: "revert", 20;
    Exec: "exec", 20;
}
