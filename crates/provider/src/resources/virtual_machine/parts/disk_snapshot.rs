//! Snapshots of one disk. Their IDs count within the disk, so they are no [`VmPart`](super::part::VmPart).

use opennebula_client::{Element, VmId, check_name};
use opennebula_runtime::ErrorKind;
use opennebula_runtime::vm::{Transition, Vm};
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Diagnostic, Model};

use crate::arguments::{lock, parse_id};
use crate::framework::{Context, Failure, Operation, Result, Timeouts, minutes};
use crate::resources::sub_resource::{SubResource, given, mention, removed_meanwhile};

/// A snapshot of one disk of a VM that is running, powered off or suspended.
///
/// Revert to it with `opennebula_virtual_machine_revert` or `opennebula_virtual_machine_rollback`, or make an
/// image of it with `source_disk`. The server cannot delete one that other snapshots depend on, nor the
/// first of a persistent image, nor on `local` storage the only one of a VM that runs. Such a one stays on its disk, with a warning.
#[derive(Clone, Default, Model)]
pub struct DiskSnapshot {
    /// The IDs of the VM, the disk and the snapshot, as in `7:0:2`.
    #[output]
    id: Attr<String>,
    /// The VM.
    #[arg(required, on_change = Replace)]
    virtual_machine_id: Attr<VmId>,
    /// The disk's ID within the VM.
    #[arg(required, on_change = Replace)]
    disk_id: Attr<u32>,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    name: Attr<String>,
    /// Its ID within the disk.
    #[output]
    snapshot_id: Attr<u32>,
    /// When it was taken, in seconds since 1970.
    #[output]
    time: Attr<i64>,
}

fn snapshots_of(vm: &Vm, disk: u32) -> impl Iterator<Item = &Element> {
    let trees = vm.xml().all("SNAPSHOTS");
    trees
        .filter(move |tree| tree.parsed("DISK_ID") == Some(disk))
        .flat_map(|tree| tree.all("SNAPSHOT"))
}

impl SubResource for DiskSnapshot {
    const NAME: &'static str = "opennebula_virtual_machine_disk_snapshot";
    const TIMEOUTS: Timeouts = &[(Create, minutes(20)), (Delete, minutes(20))];

    fn subject(&self) -> String {
        match self.ids() {
            Ok((vm, disk, id)) => format!("snapshot {id} of disk {disk} of virtual machine {vm}"),
            Err(_) => format!("a disk snapshot of {}", mention(self.virtual_machine_id)),
        }
    }

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
        let id = given(&self.virtual_machine_id, "virtual_machine_id")?;
        let _guard = op.exclusive(id).await;
        let vm = op
            .find(id)
            .await?
            .ok_or_else(|| Failure::new("The VM does not exist, or was terminated."))?;
        let Some(prior) = prior else {
            return lock::lifted(op, &vm, self.take(op, &vm)).await;
        };
        prior.on(&vm).ok_or_else(removed_meanwhile)?;
        let (_, disk, snapshot) = prior.ids()?;
        let rename = async {
            Ok(op
                .vm_rename_disk_snapshot(id, disk, snapshot, self.name.text())
                .await?)
        };
        lock::lifted(op, &vm, rename).await
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        Ok(op
            .look_at_whole(self.ids()?.0)
            .await?
            .and_then(|vm| self.on(&vm)))
    }

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        let (id, disk, snapshot) = self.ids()?;
        let _guard = op.exclusive(id).await;
        let Some(vm) = op.find(id).await?.filter(|vm| self.on(vm).is_some()) else {
            return Ok(());
        };
        lock::check_unlocked(&vm)?;
        let is_gone = |vm: &Vm| self.on(vm).is_none();
        let step = Transition::immediate("to delete a disk snapshot", &is_gone);
        let Err(error) = step
            .run(op, id, || op.vm_delete_disk_snapshot(id, disk, snapshot))
            .await
        else {
            return Ok(());
        };
        // A destroy takes the snapshot before its VM, and does not say that the VM goes too.
        let must_stay = matches!(
            error.kind(),
            ErrorKind::WrongState { .. } | ErrorKind::Failed
        ) || error
            .client_error()
            .is_some_and(|it| it.says("Cannot delete"));
        if !must_stay {
            return Err(error.into());
        }
        op.cx.report(Diagnostic::warning(
            format!("Snapshot {snapshot} stays on disk {disk} of {vm}"),
            format!(
                "{}\n\nIt leaves the state, and goes when the disk does. To try again, power the VM off and run `onevm disk-snapshot-delete {id} {disk} {snapshot}`.",
                Failure::from(error).cause()
            ),
        ));
        Ok(())
    }

    fn from_import_id(_: &Context, id: &str) -> Result<Self> {
        let snapshot = Self {
            id: id.into(),
            ..Self::default()
        };
        snapshot.ids().map(|_| snapshot)
    }
}

impl DiskSnapshot {
    fn ids(&self) -> Result<(VmId, u32, u32)> {
        let text = self.id.text();
        match Vec::from_iter(text.split(':').map(parse_id::<u32>))[..] {
            [Ok(vm), Ok(disk), Ok(snapshot)] => Ok((vm.into(), disk, snapshot)),
            _ => Err(Failure::new(format!(
                "{text:?} is not the IDs of the VM, the disk and the snapshot with colons between, such as \"7:0:2\"."
            ))),
        }
    }

    /// This as `vm` has it. The IDs start anew after a restore, or on another disk, so its time must agree too.
    fn on(&self, vm: &Vm) -> Option<Self> {
        let (_, disk, id) = self.ids().ok()?;
        let held = snapshots_of(vm, disk).find(|it| it.parsed("ID") == Some(id))?;
        let time = Attr::from(held.parsed::<i64>("DATE"));
        if self.time.is_set() && self.time != time {
            return None;
        }
        Some(Self {
            id: self.id.clone(),
            virtual_machine_id: vm.id.into(),
            disk_id: disk.into(),
            name: held.field("NAME").into(),
            snapshot_id: id.into(),
            time,
        })
    }

    async fn take(&mut self, op: &Operation<'_>, before: &Vm) -> Result<()> {
        let (id, disk, name) = (
            before.id,
            given(&self.disk_id, "disk_id")?,
            self.name.text().trim().to_owned(),
        );
        let ids = |vm: &Vm| {
            let named = snapshots_of(vm, disk).filter(|it| it.field("NAME") == Some(&name));
            Vec::from_iter(named.filter_map(|it| it.parsed::<u32>("ID")))
        };
        let new_id = |vm: &Vm| ids(vm).into_iter().find(|id| !ids(before).contains(id));
        let is_done = |vm: &Vm| new_id(vm).is_some();
        let write = || async { op.vm_create_disk_snapshot(id, disk, &name).await.map(drop) };
        let taken = Transition::immediate("to take a disk snapshot", &is_done)
            .run(op, id, write)
            .await;
        // Whatever became of the call, a snapshot that exists must reach the state.
        let after = match &taken {
            Ok(vm) => Ok(vm.clone()),
            Err(_) => {
                op.retry_on_cleanup(|client| async move { client.info(id).await })
                    .await
            }
        };
        if let Some(snapshot) = after.ok().as_ref().and_then(new_id) {
            self.id = format!("{id}:{disk}:{snapshot}").into();
        }
        Ok(taken.map(drop)?)
    }
}
