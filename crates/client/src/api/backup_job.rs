//! Calls on backup jobs.

use crate::{BackupJobId, Client, Result, Template, Vector};

impl Client {
    /// Creates a job with the template's `PRIORITY` and `SCHED_ACTION` vectors.
    pub async fn backup_job_allocate(&self, template: &Template) -> Result<BackupJobId> {
        self.write("one.backupjob.allocate", template).await
    }

    /// Sets the priority, which an update does not.
    pub async fn backup_job_set_priority(&self, id: BackupJobId, priority: u32) -> Result<()> {
        self.write_idempotent("one.backupjob.priority", (id, priority))
            .await
    }

    /// Adds a `SCHED_ACTION`.
    pub async fn backup_job_add_schedule(&self, id: BackupJobId, schedule: &Vector) -> Result<()> {
        self.write("one.backupjob.schedadd", (id, schedule)).await
    }

    /// Merges attributes into a `SCHED_ACTION`.
    pub async fn backup_job_update_schedule(
        &self,
        id: BackupJobId,
        schedule: u32,
        attributes: &Vector,
    ) -> Result<()> {
        self.write_idempotent("one.backupjob.schedupdate", (id, schedule, attributes))
            .await
    }

    /// Removes a `SCHED_ACTION`.
    pub async fn backup_job_delete_schedule(&self, id: BackupJobId, schedule: u32) -> Result<()> {
        self.write("one.backupjob.scheddelete", (id, schedule))
            .await
    }
}
