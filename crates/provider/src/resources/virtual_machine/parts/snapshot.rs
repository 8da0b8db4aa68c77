//! System snapshots.

use opennebula_client::Vector;
use opennebula_runtime::vm::{self, Transition, Vm};
use tfplugin::{Attr, Diagnostic, Model};

use super::part::{PartId, VmPart, added_id};
use crate::framework::{Operation, Result, codec};

const VECTOR: &str = "SNAPSHOT";
const ID: &str = "SNAPSHOT_ID";

/// A snapshot of a running VM's memory and disks.
///
/// Some hypervisors drop snapshots when the VM is powered off or moved, and the next plan then takes a new one.
/// One that is removed while its VM does not run stays on that VM, with a warning.
#[derive(Clone, Default, Model)]
pub struct Snapshot {
    #[flatten]
    part_id: PartId,
    /// Its name.
    #[arg(required, check = opennebula_client::check_name, key = "NAME", on_change = Replace)]
    name: Attr<String>,
    /// Its ID within the VM.
    #[output(key = ID)]
    snapshot_id: Attr<u32>,
    /// When it was taken, in seconds since 1970.
    #[output(key = "TIME")]
    time: Attr<i64>,
}

fn find(vm: &Vm, id: u32) -> Option<&Vector> {
    vm.template
        .vectors(VECTOR)
        .find(|snapshot| snapshot.parsed(ID) == Some(id))
}

impl VmPart for Snapshot {
    const NAME: &'static str = "opennebula_virtual_machine_snapshot";
    const NOUN: &'static str = "snapshot";

    async fn add_to(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let is_done = |now: &Vm| self.new_id(vm, now).is_some();
        let step = Transition::immediate("to take a snapshot", &is_done);
        step.run(op, vm.id, || async {
            op.vm_create_snapshot(vm.id, self.name.text())
                .await
                .map(drop)
        })
        .await?;
        Ok(())
    }

    fn new_id(&self, before: &Vm, after: &Vm) -> Option<u32> {
        added_id(before, after, VECTOR, ID, |snapshot| {
            snapshot.get("NAME") == Some(self.name.text().trim())
        })
    }

    fn observe_on(&self, _: &Operation<'_>, vm: &Vm, id: u32) -> Option<Self> {
        let held: Self = codec::decode_vector(find(vm, id)?);
        // The last ID is used again after a deletion.
        let is_ours = !self.time.is_set()
            || (held.time == self.time && held.name.text() == self.name.text().trim());
        if is_ours { Some(held) } else { None }
    }

    async fn remove_from(&self, op: &Operation<'_>, vm: &Vm, id: u32) -> Result<()> {
        // A destroy takes the snapshot before its VM, and does not say that the VM goes too.
        let vm = vm::wait_until_at_rest(op, vm.id).await?;
        if !vm.is_running() {
            let detail = format!(
                "A snapshot can be deleted only while its VM runs, and {}. It leaves the state, and goes when the VM does. To delete it sooner, run the VM and then `onevm snapshot-delete {} {id}`.",
                vm::describe(&vm),
                vm.id
            );
            op.cx.report(Diagnostic::warning(
                format!("Snapshot {id} stays on {vm}"),
                detail,
            ));
            return Ok(());
        }
        let is_done = |now: &Vm| find(now, id).is_none();
        let step = Transition::immediate("to delete a snapshot", &is_done);
        step.run(op, vm.id, || op.vm_delete_snapshot(vm.id, id))
            .await?;
        Ok(())
    }
}
