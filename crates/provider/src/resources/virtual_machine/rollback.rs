//! A restore or a revert as a resource, for tools that have no actions.

use opennebula_client::{Client, ImageId, Template, UpdateMode, VmId};
use opennebula_runtime::vm::{Restore, Rollback, Vm};
use tfplugin::Operation::Create;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Plan};

use super::model::shutdown;
use crate::arguments::{Identity, lock};
use crate::framework::{Context, Failure, Operation, Result, Timeouts, minutes};
use crate::resources::sub_resource::{SubResource, given, mention};

/// The attribute of a VM that lists the requests that were carried out on it, each as `VM:REQUEST`.
pub const DONE_KEY: &str = "TF_ROLLBACKS";

/// Takes a VM back to a backup or a snapshot, once for each `request`. What it has written since then is lost.
///
/// It does what the actions `opennebula_virtual_machine_restore` and `opennebula_virtual_machine_revert` do.
/// Only a new `request` makes it act. The VM remembers each, so no other edit, rename or lost state repeats one.
/// Destroying it changes nothing, and it cannot be imported.
#[derive(Clone, Default, Model)]
pub struct VmRollback {
    #[flatten]
    identity: Identity,
    /// Your name for this one rollback, such as `"incident-42"`: up to 64 letters, digits, dots, dashes and underscores.
    #[arg(required, check = request_name, on_change = Replace)]
    request: Attr<String>,
    /// The VM.
    #[arg(required, on_change = Nothing)]
    virtual_machine_id: Attr<VmId>,
    /// The ID of the image of the backup to restore.
    #[arg(uncomputed, conflicts_with(snapshot_id), on_change = Nothing)]
    backup_id: Attr<ImageId>,
    /// The backup's increment to go back to. Unset, it is the last.
    #[arg(uncomputed, conflicts_with(snapshot_id), on_change = Nothing)]
    increment_id: Attr<u32>,
    /// The ID of the snapshot to revert to, within the VM or, with `disk_id`, within that disk.
    #[arg(uncomputed, on_change = Nothing)]
    snapshot_id: Attr<u32>,
    /// The only disk to take back.
    #[arg(uncomputed, on_change = Nothing)]
    disk_id: Attr<u32>,
    /// Restores a backup although the VM or its disks have snapshots, all of which that drops.
    #[arg(uncomputed, on_change = Nothing)]
    discard_snapshots: Attr<bool>,
    /// Cuts the power without asking the guest, where the VM has to be off.
    #[arg(uncomputed, on_change = Nothing)]
    hard_shutdown: Attr<bool>,
}

fn request_name(text: &str) -> std::result::Result<(), String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if (1..=64).contains(&text.len()) && text.chars().all(is_plain) {
        return Ok(());
    }
    Err("Use up to 64 letters, digits, dots, dashes and underscores.".into())
}

pub fn to_snapshot(snapshot: u32, disk: Attr<u32>) -> Rollback {
    match disk.value() {
        Some(disk) => Rollback::DiskSnapshot { disk, snapshot },
        None => Rollback::Snapshot(snapshot),
    }
}

/// It loses data, so it lifts no lock.
pub async fn roll_back(
    op: &Operation<'_>,
    vm: &Vm,
    to: Rollback,
    hard_shutdown: Attr<bool>,
) -> Result<()> {
    lock::check_unlocked(vm)?;
    for caveat in to.run(op, vm.id, shutdown(hard_shutdown)).await? {
        op.cx.report(Diagnostic::warning(
            format!("The guest of {vm} differs from its record"),
            caveat,
        ));
    }
    Ok(())
}

impl SubResource for VmRollback {
    const NAME: &'static str = "opennebula_virtual_machine_rollback";
    const TIMEOUTS: Timeouts = &[(Create, minutes(120))];

    fn subject(&self) -> String {
        format!("the rollback of {}", mention(self.virtual_machine_id))
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        if self.backup_id.is_unset() && self.snapshot_id.is_unset() {
            diagnostics.push(Diagnostic::invalid(
                "backup_id",
                "Set either `backup_id` or `snapshot_id`.",
            ));
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let (planned, vm) = (&plan.planned, mention(plan.planned.virtual_machine_id));
        match &plan.prior {
            None if !planned.is_known_to_be_done(cx).await? => cx.report(Diagnostic::warning(
                format!("This plan discards data of {vm}"),
                "It takes the VM back to a backup or a snapshot. What the VM has written since then is lost.",
            )),
            Some(prior) if plan.replace.is_empty() && prior.to_value() != planned.to_value() => {
                let summary = format!("This plan does not roll {vm} back");
                cx.report(Diagnostic::warning(summary, "Only a new `request` does."));
            }
            _ => {}
        }
        Ok(())
    }

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
        let id = given(&self.virtual_machine_id, "virtual_machine_id")?;
        let _guard = op.exclusive(id).await;
        let vm = match (op.find(id).await?, prior) {
            (Some(vm), None) => vm,
            (None, None) => {
                return Err(Failure::new("The VM does not exist.").at("virtual_machine_id"));
            }
            // Another VM must know the request too, or renaming this resource would carry it out there.
            (Some(vm), Some(_)) if !self.is_done_on(&vm) => {
                let note = async { Ok(note_done(op, id, self.added_to(&vm)).await?) };
                return lock::lifted(op, &vm, note).await;
            }
            (_, Some(_)) => return Ok(()),
        };
        if self.is_done_on(&vm) {
            let summary = format!(
                "The request {:?} was carried out on {vm} before",
                self.request.text()
            );
            op.cx.report(Diagnostic::warning(
                summary,
                "Nothing is done now. To roll it back again, give another `request`.",
            ));
        } else {
            self.carry_out(op, &vm).await?;
        }
        self.identity = Identity::of(self.entry(id));
        Ok(())
    }

    /// It stays whatever becomes of the VM, since a new one would act.
    async fn observe(&self, _: &Operation<'_>) -> Result<Option<Self>> {
        Ok(Some(self.clone()))
    }

    async fn remove(&self, _: &Operation<'_>) -> Result<()> {
        Ok(())
    }

    fn from_import_id(_: &Context, _: &str) -> Result<Self> {
        Err(Failure::new("A rollback leaves nothing to import.")
            .advise("Apply it instead: a request that was carried out is never repeated."))
    }
}

impl VmRollback {
    /// It names the VM, since a template that is restored from that has its attributes.
    fn entry(&self, vm: VmId) -> String {
        format!("{vm}:{}", self.request.text())
    }

    fn added_to(&self, vm: &Vm) -> String {
        format!("{} {}", done(vm), self.entry(vm.id))
    }

    fn is_done_on(&self, vm: &Vm) -> bool {
        done(vm)
            .split_whitespace()
            .any(|entry| entry == self.entry(vm.id))
    }

    async fn is_known_to_be_done(&self, cx: &Context) -> Result<bool> {
        let (Ok(op), Some(id)) = (Operation::new(cx), self.virtual_machine_id.value()) else {
            return Ok(false);
        };
        Ok(op.find(id).await?.is_some_and(|vm| self.is_done_on(&vm)))
    }

    /// The request is noted first: after a crash, doing nothing is the lesser harm.
    async fn carry_out(&self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let to = match self.snapshot_id.value() {
            Some(snapshot) => to_snapshot(snapshot, self.disk_id),
            None => Rollback::Backup(Restore {
                backup: self.backup_id.value(),
                increment: self.increment_id.value(),
                disk: self.disk_id.value(),
                may_drop_snapshots: self.discard_snapshots.is_true(),
            }),
        };
        lock::check_unlocked(vm)?;
        note_done(op, vm.id, self.added_to(vm)).await?;
        let undo =
            |client: Client| async move { note_done(&client, vm.id, done(vm).to_owned()).await };
        let Err(failure) = roll_back(op, vm, to, self.hard_shutdown).await else {
            return Ok(());
        };
        Err(match op.retry_on_cleanup(undo).await {
            Ok(()) => failure,
            Err(_) => failure.also("The VM still lists this request as carried out, so give the next try another `request`."),
        })
    }
}

fn done(vm: &Vm) -> &str {
    vm.user_template().get(DONE_KEY).unwrap_or_default()
}

async fn note_done(client: &Client, vm: VmId, list: String) -> opennebula_client::Result<()> {
    client
        .update(vm, &Template::new().with(DONE_KEY, list), UpdateMode::Merge)
        .await
}
