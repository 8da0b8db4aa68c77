//! The actions that take a VM back to what was saved.

use opennebula_client::ImageId;
use opennebula_runtime::vm::{self, Rollback, Vm};
use tfplugin::{Attr, Model};

use super::{Target, VmOperation};
use crate::framework::{Operation, Result};
use crate::resources::sub_resource::given;
use crate::resources::virtual_machine::rollback::{roll_back, to_snapshot};

/// Overwrites a VM's disks with one of its backups, and waits for that. What it has written since then is lost.
///
/// A VM that runs is powered off for this, and started again. By default the server lets only administrators
/// do it. Without actions, use `opennebula_virtual_machine_rollback`. To keep the VM as it is, restore into new
/// images with `opennebula_backup_restore`.
#[derive(Clone, Default, Model)]
pub struct Restore {
    #[flatten]
    target: Target,
    /// The ID of the backup's image. Unset, it is the VM's newest backup.
    #[input]
    backup_id: Attr<ImageId>,
    /// The increment to go back to, where 0 is the full backup at the start of the chain. Unset, it is the last.
    #[input]
    increment_id: Attr<u32>,
    /// The only disk to restore.
    #[input]
    disk_id: Attr<u32>,
    /// Goes on although the VM or its disks have snapshots, all of which a restore drops.
    #[input(default = false)]
    discard_snapshots: Attr<bool>,
    /// Cuts the power without asking the guest.
    #[input(default = false)]
    hard_shutdown: Attr<bool>,
}

impl VmOperation for Restore {
    const VERB: &'static str = "restore";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        let restore = vm::Restore {
            backup: self.backup_id.value(),
            increment: self.increment_id.value(),
            disk: self.disk_id.value(),
            may_drop_snapshots: self.discard_snapshots.is_true(),
        };
        roll_back(op, vm, Rollback::Backup(restore), self.hard_shutdown).await?;
        Ok("is restored".into())
    }
}

/// Takes a VM or one of its disks back to a snapshot, and waits for that. What it has written since then is lost.
///
/// A snapshot of the whole VM needs the VM to be running. For that of a disk, a VM that runs is powered off and
/// started again. Without actions, use `opennebula_virtual_machine_rollback`.
#[derive(Clone, Default, Model)]
pub struct Revert {
    #[flatten]
    target: Target,
    /// The snapshot's ID within the VM, or with `disk_id`, within that disk.
    #[input(required)]
    snapshot_id: Attr<u32>,
    /// The disk that the snapshot is of. Unset, it is a snapshot of the whole VM.
    #[input]
    disk_id: Attr<u32>,
    /// Cuts the power without asking the guest.
    #[input(default = false)]
    hard_shutdown: Attr<bool>,
}

impl VmOperation for Revert {
    const VERB: &'static str = "revert";

    async fn run(&self, op: &Operation<'_>, vm: &Vm) -> Result<String> {
        let snapshot = given(&self.snapshot_id, "snapshot_id")?;
        roll_back(
            op,
            vm,
            to_snapshot(snapshot, self.disk_id),
            self.hard_shutdown,
        )
        .await?;
        Ok(format!("is back at snapshot {snapshot}"))
    }
}
