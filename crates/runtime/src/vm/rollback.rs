//! Taking a VM back to a backup or a snapshot. What it has written since then is lost.

use opennebula_client::{Client, ImageId, VmId};

use super::device::id_of;
use super::history::{self, has_any_after, run_unrecorded};
use super::power::{Shutdown, power_off, resume};
use super::state::{Power, Vm, describe};
use super::transition::wait_until_at_rest;
use crate::image::backup::Backup;
use crate::text::listed;
use crate::{Error, ErrorKind, Result};

/// What a VM goes back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollback {
    /// One of its own backups.
    Backup(Restore),
    /// A snapshot of its memory and disks. It must be running.
    Snapshot(u32),
    /// A snapshot of one disk.
    DiskSnapshot {
        /// The disk.
        disk: u32,
        /// The snapshot's ID within that.
        snapshot: u32,
    },
}

/// What to take from a backup. The default is all disks, from the newest backup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restore {
    /// The backup.
    pub backup: Option<ImageId>,
    /// One of its increments, in place of the last.
    pub increment: Option<u32>,
    /// The only disk to restore.
    pub disk: Option<u32>,
    /// Whether to go on although the VM has snapshots, all of which the server then drops.
    pub may_drop_snapshots: bool,
}

const GROWN: &str = "A disk has been grown since then. The guest sees the old size again, although OpenNebula lists the new one.";
const REFITTED: &str = "Its hardware has changed since then, and the guest has the old hardware again. Power it off and on to give it what OpenNebula lists.";

impl Rollback {
    /// Checks all that can be known before the VM is touched, and then takes it back. A VM that
    /// has to be powered off for that is started again. Returns what its user should know.
    pub async fn run(
        self,
        client: &Client,
        id: VmId,
        shutdown: Shutdown,
    ) -> Result<Vec<&'static str>> {
        let vm = wait_until_at_rest(client, id).await?;
        let time = match self {
            Self::Snapshot(snapshot) => {
                let time = snapshot_time(&vm, snapshot)?;
                require(&vm, &[Power::Running])?;
                let write = || client.vm_revert_snapshot(id, snapshot);
                run_unrecorded(client, id, "to revert to its snapshot", write).await?;
                time
            }
            Self::DiskSnapshot { disk, snapshot } => {
                let time = disk_snapshot_time(&vm, disk, snapshot)?;
                let write = || client.vm_revert_disk_snapshot(id, disk, snapshot);
                while_off(client, &vm, shutdown, "to revert its disk", write).await?;
                time
            }
            Self::Backup(restore) => {
                let (backup, time) = restore.check(client, &vm).await?;
                let write = || client.vm_restore(id, backup, restore.increment, restore.disk);
                while_off(client, &vm, shutdown, "to be restored", write).await?;
                time
            }
        };
        let refits = [
            history::DISK_ATTACH,
            history::DISK_DETACH,
            history::NIC_ATTACH,
            history::NIC_DETACH,
            history::RESIZE,
        ];
        let mut caveats = Vec::new();
        if has_any_after(&vm, &[history::DISK_RESIZE], time) {
            caveats.push(GROWN);
        }
        if matches!(self, Self::Snapshot(_)) && has_any_after(&vm, &refits, time) {
            caveats.push(REFITTED);
        }
        Ok(caveats)
    }
}

impl Restore {
    /// The backup, and the time that it takes the VM back to.
    async fn check(&self, client: &Client, vm: &Vm) -> Result<(ImageId, i64)> {
        let newest = vm.ids("BACKUPS/BACKUP_IDS").into_iter().max();
        let id = self
            .backup
            .or(newest)
            .ok_or_else(|| Error::invalid("It has no backup."))?;
        let backup = Backup::read(client, id).await?;
        if !backup.is_of(vm.id) {
            return Err(Error::invalid(format!(
                "Image {id} is a backup of another VM. It can be restored into new images."
            )));
        }
        let time = backup.time_of(self.increment)?;
        match self.disk {
            Some(disk) if vm.disks().all(|held| id_of(held) != Some(disk)) => {
                return Err(Error::invalid(format!("It has no disk {disk}.")));
            }
            Some(disk) => backup.check_has(disk)?,
            None if has_any_after(vm, &[history::DISK_DETACH], time) => {
                return Err(Error::invalid(
                    "A disk has been detached since that backup. The server restores by disk ID, which another disk may have by now. Restore one disk at a time, or into new images.",
                ));
            }
            None => {}
        }
        let snapshots = vm.template.vectors("SNAPSHOT").count()
            + vm.xml()
                .all("SNAPSHOTS")
                .flat_map(|tree| tree.all("SNAPSHOT"))
                .count();
        if snapshots > 0 && !self.may_drop_snapshots {
            let reason = format!(
                "A restore drops the snapshots of the VM and of its disks, and it has {snapshots}."
            );
            return Err(Error::new(ErrorKind::WouldDropSnapshots, reason));
        }
        Ok((id, time))
    }
}

fn snapshot_time(vm: &Vm, id: u32) -> Result<i64> {
    let all = vm.template.vectors("SNAPSHOT");
    let all = all.filter_map(|it| it.parsed("SNAPSHOT_ID").zip(it.parsed("TIME")));
    time_among(all.collect(), id, "It")
}

fn disk_snapshot_time(vm: &Vm, disk: u32, id: u32) -> Result<i64> {
    let trees = vm
        .xml()
        .all("SNAPSHOTS")
        .filter(|tree| tree.parsed("DISK_ID") == Some(disk));
    let all = trees.flat_map(|tree| tree.all("SNAPSHOT"));
    let all = all.filter_map(|it| it.parsed("ID").zip(it.parsed("DATE")));
    time_among(all.collect(), id, &format!("Disk {disk}"))
}

fn time_among(snapshots: Vec<(u32, i64)>, id: u32, holder: &str) -> Result<i64> {
    match snapshots.iter().find(|(other, _)| *other == id) {
        Some((_, time)) => Ok(*time),
        None if snapshots.is_empty() => Err(Error::invalid(format!("{holder} has no snapshots."))),
        None => {
            let ids = listed(snapshots.iter().map(|(id, _)| id));
            Err(Error::invalid(format!(
                "{holder} has no snapshot {id}, only {ids}."
            )))
        }
    }
}

fn require(vm: &Vm, states: &[Power]) -> Result<()> {
    if states.contains(&Power::of(vm)) {
        return Ok(());
    }
    let kind = ErrorKind::WrongState {
        state: Some(describe(vm)),
    };
    Err(Error::new(kind, format!("It is {}.", vm.state_name())))
}

async fn while_off<W>(
    client: &Client,
    vm: &Vm,
    shutdown: Shutdown,
    goal: &str,
    write: impl Fn() -> W,
) -> Result<()>
where
    W: Future<Output = opennebula_client::Result<()>>,
{
    require(vm, &[Power::Running, Power::Poweroff])?;
    if !vm.is_running() {
        return run_unrecorded(client, vm.id, goal, write).await.map(drop);
    }
    power_off(client, vm.id, shutdown).await?;
    let outcome = run_unrecorded(client, vm.id, goal, write).await;
    // Only a refusal proves that no disk is half written.
    if let Err(error) = &outcome
        && error.client_error().is_none_or(|it| it.code().is_none())
    {
        return Err(error
            .clone()
            .adding("The VM is left off, since its disks may be half written."));
    }
    let resumed = resume(client, vm.id).await;
    outcome?;
    resumed
        .map(drop)
        .map_err(|error| error.adding("Its disks have been taken back."))
}
