//! The arguments of a backup job.

use opennebula_client::{DatastoreId, VmId, check_name};
use tfplugin::{Attr, Model};

use super::schedule::Schedule;
use crate::arguments::{Access, Identity, Lock, Tags};

/// Backs up a set of VMs on a schedule. Deleting the job keeps the backups.
#[derive(Clone, Default, Model)]
pub struct BackupJob {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The VMs, in the order that they are backed up in. A VM can be in one job only.
    #[arg(key = "BACKUP_VMS", on_change = Update)]
    pub virtual_machine_ids: Attr<Vec<VmId>>,
    /// The backup datastore to write to.
    #[arg(required, key = "DATASTORE_ID", on_change = Update)]
    pub datastore_id: Attr<DatastoreId>,
    /// Whether each backup is whole, or holds the changes since the last.
    #[arg(default = "FULL", ignore_case, one_of = &["FULL", "INCREMENT"], key = "MODE", on_change = Update)]
    pub mode: Attr<String>,
    /// How changes are tracked if `mode` is `INCREMENT`. Unset, it is `CBT`.
    #[arg(ignore_case, one_of = &["CBT", "SNAPSHOT"], key = "INCREMENT_MODE", on_change = Update)]
    pub increment_mode: Attr<String>,
    /// How many backups of each VM to keep. Unset, all are kept.
    #[arg(at_least = 0, key = "KEEP_LAST", on_change = Update)]
    pub keep_last: Attr<i64>,
    /// How file systems are kept still meanwhile: by the guest's agent, or by suspending the VM.
    #[arg(default = "NONE", ignore_case, one_of = &["NONE", "AGENT", "SUSPEND"], key = "FS_FREEZE", on_change = Update)]
    pub fs_freeze: Attr<String>,
    /// Backs up volatile disks too.
    #[arg(default = false, key = "BACKUP_VOLATILE", on_change = Update)]
    pub backup_volatile: Attr<bool>,
    /// Whether the VMs are backed up one after another or all at once.
    #[arg(default = "SEQUENTIAL", ignore_case, one_of = &["SEQUENTIAL", "PARALLEL"], key = "EXECUTION", on_change = Update)]
    pub execution: Attr<String>,
    /// From 0 to 99. Jobs with a higher one go first; only administrators may set more than 50.
    #[arg(default = 50, at_least = 0, on_change = Update)]
    pub priority: Attr<i64>,
    /// When it runs. Without one, it runs only when it is started by hand.
    #[block(exact, on_change = Update)]
    pub schedule: Attr<Vec<Schedule>>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
}
