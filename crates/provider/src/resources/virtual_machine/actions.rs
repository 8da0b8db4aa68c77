//! What can be done to a VM on request.

use std::time::Duration;

use opennebula_client::{DatastoreId, ImageId, VmAction, VmId, check_name};
use opennebula_runtime::vm::{Transition, Vm};
use opennebula_runtime::{storage, vm};
use tfplugin::{Action, Attr, Model, Narrator};

use super::model::shutdown;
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
}

/// Reboots a running VM.
///
/// It returns once the server has taken the request, since a reboot shows in no state. A guest that
/// ignores ACPI stays up, unless `hard_shutdown` is set.
/// Without actions, set the VM's `desired_state` to `poweroff` and back, or use an
/// `opennebula_scheduled_action`.
#[derive(Clone, Default, Model)]
pub struct Reboot {
    #[flatten]
    target: Target,
    /// Resets it without asking the guest.
    #[input(default = false)]
    hard_shutdown: Attr<bool>,
}

impl VmOperation for Reboot {
    const VERB: &'static str = "reboot";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        if !vm.is_running() {
            return Err(Failure::new(vm::describe(vm)).advise("Resume it instead."));
        }
        let (action, done) = match self.hard_shutdown.is_true() {
            true => (VmAction::RebootHard, "is being reset"),
            false => (
                VmAction::Reboot,
                "was asked to reboot, and nothing shows whether its guest does",
            ),
        };
        match op.vm_action(vm.id, action).await {
            Err(error) if error.is_outcome_unknown() => {
                Err(Failure::from(error).advise("See whether it rebooted before you try again."))
            }
            outcome => Ok(outcome.map(|()| done.into())?),
        }
    }
}

/// Powers a VM off and waits for that, unless it is off already.
///
/// If the guest has not shut down by its host's own limit, the host cuts its power and reports success.
/// If the VM sets `desired_state`, the next apply goes back to that. Without actions, set
/// `desired_state = "poweroff"`.
#[derive(Clone, Default, Model)]
pub struct PowerOff {
    #[flatten]
    target: Target,
    /// Cuts the power without asking the guest.
    #[input(default = false)]
    hard_shutdown: Attr<bool>,
}

impl VmOperation for PowerOff {
    const VERB: &'static str = "power off";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        vm::power_off(op, vm.id, shutdown(self.hard_shutdown)).await?;
        Ok("is powered off".into())
    }
}

/// Runs a VM that is powered off, suspended, stopped or undeployed, and waits for that.
///
/// A VM that runs is left as it is. Without actions, set `desired_state = "running"`.
#[derive(Clone, Default, Model)]
pub struct Resume {
    #[flatten]
    target: Target,
}

impl VmOperation for Resume {
    const VERB: &'static str = "resume";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        vm::resume(op, vm.id).await?;
        Ok("is running".into())
    }
}

/// Takes a snapshot of a running VM's memory and disks, and waits for it.
///
/// Each run takes another, which no state tracks. Without actions, or to have it deleted again, use
/// the resource `opennebula_virtual_machine_snapshot`.
#[derive(Clone, Default, Model)]
pub struct TakeSnapshot {
    #[flatten]
    target: Target,
    /// The snapshot's name. Unset, the server numbers it.
    #[input(check = check_name)]
    name: Attr<String>,
}

impl VmOperation for TakeSnapshot {
    const VERB: &'static str = "take a snapshot of";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        let newest = |vm: &Vm| {
            let snapshots = vm.template.vectors("SNAPSHOT");
            snapshots
                .filter_map(|one| one.parsed::<u32>("SNAPSHOT_ID"))
                .max()
        };
        let is_done = |now: &Vm| newest(now) > newest(vm);
        let step = Transition::immediate("to take a snapshot", &is_done);
        let take = || async {
            op.vm_create_snapshot(vm.id, self.name.text())
                .await
                .map(drop)
        };
        let after = step.run(op, vm.id, take).await?;
        Ok(format!(
            "has snapshot {}",
            newest(&after).unwrap_or_default()
        ))
    }
}

/// Backs up a VM that runs or is powered off, and waits for that.
///
/// The backup is an image that no state tracks. By default the server lets only administrators do
/// this, and never for a VM in a backup job. Without actions, use an `opennebula_backup_job`.
#[derive(Clone, Default, Model)]
pub struct BackUp {
    #[flatten]
    target: Target,
    /// The backup datastore. An increment goes to that of its chain regardless.
    #[input(required)]
    datastore_id: Attr<DatastoreId>,
    /// Starts a new chain of increments with a full backup.
    #[input(default = false)]
    reset: Attr<bool>,
}

impl VmOperation for BackUp {
    const VERB: &'static str = "back up";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        let datastore = self.datastore_id.value();
        let datastore = datastore.ok_or_else(|| Failure::new("`datastore_id` is not set."))?;
        // An increment makes no new image.
        let newest = |vm: &Vm| {
            let image: Option<ImageId> = vm.ids("BACKUPS/BACKUP_IDS").into_iter().max();
            let increment = vm.parsed::<u32>("BACKUPS/BACKUP_CONFIG/LAST_INCREMENT_ID");
            (image, increment)
        };
        let is_done = |now: &Vm| newest(now) > newest(vm);
        let step = Transition::immediate("to be backed up", &is_done);
        let start = || op.vm_backup(vm.id, datastore, self.reset.is_true());
        let backed_up = storage::once_monitored(op, datastore, || step.run(op, vm.id, start));
        let (image, _) = newest(&backed_up.await?);
        let place = image.map(|id| format!(" in image {id}"));
        Ok(format!("is backed up{}", place.unwrap_or_default()))
    }
}
