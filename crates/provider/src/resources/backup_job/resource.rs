//! The calls that manage a backup job.

use opennebula_client::{BackupJobId, Object, Template, kind};
use opennebula_runtime::create;
use tfplugin::{Attr, Diagnostic, Diagnostics, Path};

use super::schedule::Schedule;
use super::{BackupJob, schedule};
use crate::framework::{Failure, Operation, Result, codec};
use crate::resources::pool_resource::{PoolResource, unwritten};

impl PoolResource for BackupJob {
    type Kind = kind::BackupJob;

    const NAME: &'static str = "opennebula_backup_job";
    const RESERVED: &'static [&'static str] = &["SCHED_ACTION"];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let vms = self.virtual_machine_ids.items();
        let faults = [
            (
                "priority",
                self.priority.get().is_some_and(|priority| *priority > 99),
                "It cannot be more than 99.",
            ),
            (
                "virtual_machine_ids",
                (0..vms.len()).any(|index| vms[..index].contains(&vms[index])),
                "It names a VM twice.",
            ),
            (
                "increment_mode",
                self.increment_mode.is_set() && self.mode.text().eq_ignore_ascii_case("FULL"),
                "It needs `mode = \"INCREMENT\"`.",
            ),
        ];
        let faults = faults.into_iter().filter(|(_, is_wrong, _)| *is_wrong);
        diagnostics.extend(faults.map(|(name, _, detail)| Diagnostic::invalid(name, detail)));
        for (index, schedule) in self.schedule.items().iter().enumerate() {
            let path = Path::from("schedule").index(index).attribute("days");
            diagnostics.extend(
                schedule
                    .days_error()
                    .map(|detail| Diagnostic::invalid(path, detail)),
            );
        }
    }

    async fn allocate(
        &mut self,
        op: &Operation<'_>,
        mut template: Template,
    ) -> Result<BackupJobId> {
        template.extend(self.priority.get().map(|priority| ("PRIORITY", priority)));
        template.extend(self.schedule.items().iter().map(Schedule::encode));
        Ok(create::once_marked(op, &template, || op.backup_job_allocate(&template)).await?)
    }

    async fn observe(&mut self, _: &Operation<'_>, backup: &Object<kind::BackupJob>) -> Result<()> {
        *self = codec::decode(self, &backup.template);
        if self.mode.text() != "INCREMENT" {
            self.increment_mode = Attr::Unset;
        }
        self.priority = backup.parsed("PRIORITY").into();
        self.schedule = schedule::observe(backup, self.schedule.items());
        Ok(())
    }

    async fn unwritten(
        &self,
        _: &Operation<'_>,
        backup: &Object<kind::BackupJob>,
    ) -> Result<Vec<String>> {
        let mut sentences = unwritten::in_template(self, backup);
        // 1 is a number of runs, and 2 a date.
        let mut actions = backup.template.vectors("SCHED_ACTION");
        if actions.any(|action| matches!(action.get("END_TYPE"), Some("1" | "2"))) {
            sentences.push("Its schedule has an end, which no argument can say.".to_owned());
        }
        Ok(sentences)
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        backup: &Object<kind::BackupJob>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let priority = self
            .priority
            .value()
            .and_then(|priority| u32::try_from(priority).ok());
        if let Some(priority) =
            priority.filter(|priority| backup.parsed("PRIORITY") != Some(*priority))
        {
            let outcome = op.backup_job_set_priority(backup.id, priority).await;
            outcome.map_err(|error| Failure::from(error).at("priority"))?;
        }
        // Without a block, actions are someone else's unless we wrote them.
        let had_blocks =
            prior.is_some_and(|prior| !prior.schedule.items().is_empty() && !op.cx.is_unclaimed);
        if had_blocks || !self.schedule.items().is_empty() {
            let outcome = schedule::change(op, backup, self.schedule.items()).await;
            outcome.map_err(|failure| failure.at("schedule"))?;
        }
        Ok(())
    }
}
