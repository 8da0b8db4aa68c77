//! Changes to a VM's sections: its context, boot order, console and the like.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use opennebula_client::{BackupJobId, Client, Template, UpdateMode, Vector, VmId};
use opennebula_runtime::text::is_yes;
use opennebula_runtime::vm;
use opennebula_runtime::vm::Vm;
use tfplugin::Model;

use super::boot::Bootable;
use super::{boot, context_files, storage};
use crate::arguments::vm_spec::{VmSections, context};
use crate::framework::{Failure, Operation, Patch, Result};

pub const BACKUP: &str = "BACKUP_CONFIG";

/// Those of a template's attributes that are such sections.
pub fn sections(template: &Template) -> Template {
    template
        .all_vectors()
        .filter(|vector| storage::is_section(vector.name()))
        .cloned()
        .collect()
}

/// Those that the VM has. The server keeps backup settings apart, among notes of its own.
pub fn held(vm: &Vm) -> Template {
    let mut held = sections(&vm.template);
    let settings = vm
        .xml()
        .child("BACKUPS/BACKUP_CONFIG")
        .map(Vector::from)
        .filter(|settings| !settings.is_empty());
    held.extend(settings);
    held
}

/// The backup job that the VM is in. Each run of it overwrites the VM's backup settings.
pub fn backup_job(vm: &Vm) -> Option<BackupJobId> {
    vm.parsed("BACKUPS/BACKUP_CONFIG/BACKUP_JOB_ID")
}

/// A change of sections.
#[derive(Default)]
pub struct Reconfiguration {
    pub before: Template,
    pub after: Template,
}

impl Reconfiguration {
    /// `devices` are those that the boot order can name.
    pub async fn apply(&self, op: &Operation<'_>, vm: &Vm, devices: &[Bootable]) -> Result<()> {
        let held = held(vm);
        let drops = |old: &Vector| {
            self.after
                .vector(old.name())
                .is_none_or(|new| old.iter().any(|(key, _)| new.get(key).is_none()))
        };
        let source = if self.before.all_vectors().any(drops) {
            opennebula_runtime::vm::source_template(op, vm).await?
        } else {
            Template::new()
        };
        let mut next = self.outcome(&held, &sections(&source), devices, op.cx.is_unclaimed)?;
        // Putting ours back over a job's could end its chain of increments.
        if backup_job(vm).is_some() && self.before.vector(BACKUP) == self.after.vector(BACKUP) {
            next.remove(BACKUP);
            next.extend(held.vector(BACKUP).cloned());
        }
        let loses = |old: &Vector| {
            let new: Vec<_> = next.vectors(old.name()).collect();
            new.is_empty()
                || old
                    .iter()
                    .any(|(key, _)| new.iter().all(|new| new.get(key).is_none()))
        };
        let mode = if held.all_vectors().any(loses) {
            UpdateMode::Replace
        } else {
            UpdateMode::Merge
        };
        send(op, vm.id, &held, &next, mode).await
    }

    /// The sections that the VM should have.
    fn outcome(
        &self,
        held: &Template,
        inherited: &Template,
        devices: &[Bootable],
        is_unclaimed: bool,
    ) -> Result<Template> {
        let mut after = self.after.clone();
        for (name, key) in storage::server_chosen() {
            let is_removed = self.before.contains(name) && !after.contains(name) && !is_unclaimed;
            let fallback = inherited.vector(name).cloned().or_else(|| {
                if name == "OS" {
                    Some(Vector::new(name))
                } else {
                    None
                }
            });
            if let Some(mut fallback) = fallback
                && is_removed
            {
                fallback.extend(
                    held.vector(name)
                        .and_then(|held| held.get(key))
                        .map(|value| (key, value)),
                );
                after.push(fallback);
            }
        }
        let mut next = Patch {
            sections: &Template::new(),
            schema: VmSections::schema(),
            before: &self.before,
            after: &after,
            beneath: inherited,
            is_unclaimed,
        }
        .apply(held);
        if let Some(os) = next.vector_mut("OS") {
            let order = boot::resolve(os.get("BOOT").unwrap_or_default(), devices);
            let as_held = held.vector("OS").and_then(|os| os.get("BOOT"));
            match as_held.filter(|held| held.trim().eq_ignore_ascii_case(&order)) {
                Some(held) => os.set("BOOT", held),
                None if order.is_empty() => drop(os.remove("BOOT")),
                None => os.set("BOOT", order),
            }
        }
        let had = |name, key| {
            self.before
                .vector(name)
                .is_some_and(|vector| vector.get(key).is_some())
        };
        let has = |name, key| {
            after
                .vector(name)
                .is_some_and(|vector| vector.get(key).is_some())
        };
        if let Some(graphics) = next.vector_mut("GRAPHICS") {
            // The call ignores RANDOM_PASSWD, so we make the password up in the server's place.
            match (
                had("GRAPHICS", "RANDOM_PASSWD"),
                has("GRAPHICS", "RANDOM_PASSWD"),
            ) {
                (false, true) => graphics.set("PASSWD", random_password()?),
                (true, false) if !is_unclaimed && !has("GRAPHICS", "PASSWD") => {
                    drop(graphics.remove("PASSWD"))
                }
                _ => {}
            }
            graphics.remove("RANDOM_PASSWD");
            graphics.extend(
                held.vector("GRAPHICS")
                    .and_then(|held| held.get("RANDOM_PASSWD"))
                    .map(|flag| ("RANDOM_PASSWD", flag)),
            );
        }
        if held.contains(BACKUP) && !next.contains(BACKUP) {
            // The server resets the keys that a replacing call leaves out, and ignores an empty section.
            next.set_in(BACKUP, "MODE", "FULL");
        }
        match next.vector_mut("CONTEXT") {
            // The plan has said that the server cannot add one.
            Some(_) if !held.contains("CONTEXT") => drop(next.remove("CONTEXT")),
            Some(variables)
                if had("CONTEXT", "NETWORK") && !variables.get("NETWORK").is_some_and(is_yes) =>
            {
                variables.retain(|key, _| {
                    !(key.starts_with("ETH") && context::is_generated(key))
                        || after
                            .vector("CONTEXT")
                            .is_some_and(|ours| ours.get(key).is_some())
                });
            }
            _ => {}
        }
        Ok(next)
    }
}

fn random_password() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| {
        Failure::new(format!(
            "The system gave no random bytes for a password: {error}"
        ))
    })?;
    Ok(BASE64_URL_SAFE.encode(bytes))
}

/// Sends what differs between `held` and `next`, and waits for the guest to be given it.
async fn send(
    op: &Operation<'_>,
    id: VmId,
    held: &Template,
    next: &Template,
    mode: UpdateMode,
) -> Result<()> {
    let differs = |name: &str| !held.vectors(name).eq(next.vectors(name));
    if !storage::section_names().any(differs) {
        return Ok(());
    }
    let is_needed = |name: &str| {
        differs(name) || (mode == UpdateMode::Replace && !matches!(name, "CONTEXT" | BACKUP))
    };
    let mut sent: Template = next
        .all_vectors()
        .filter(|vector| is_needed(vector.name()))
        .cloned()
        .collect();
    if let Some((sent, held)) = sent.vector_mut("CONTEXT").zip(held.vector("CONTEXT")) {
        context_files::keep(op, sent, held, mode).await?;
    }
    let before = vm::wait_until_error_is_old(op, id).await?;
    let unchanged = &self::held(&before);
    let has_arrived = |client: Client| async move {
        match client.info(id).await? {
            vm if vm.is_stable() && self::held(&vm) == *unchanged => Ok(None),
            _ => Ok(Some(())),
        }
    };
    op.once(|| op.vm_update_conf(id, &sent, mode), has_arrived)
        .await
        .map_err(|error| Failure::from(error).during("change its configuration"))?;
    let after = vm::wait_until_at_rest(op, id).await?;
    match after.error().filter(|error| Some(*error) != before.error()) {
        Some(error) => Err(Failure::new(format!(
            "The server stored the change, but could not give it to the running guest: {error}"
        ))
        .advise("The guest gets it when it is next powered on.")),
        None => Ok(()),
    }
}
