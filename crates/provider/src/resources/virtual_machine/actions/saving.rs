//! The actions that save what a VM holds.

use opennebula_client::{DatastoreId, ImageId, check_name};
use opennebula_runtime::storage;
use opennebula_runtime::vm::{Transition, Vm};
use tfplugin::{Attr, Model};

use super::{Target, VmOperation};
use crate::framework::{Failure, Operation, Result};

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
