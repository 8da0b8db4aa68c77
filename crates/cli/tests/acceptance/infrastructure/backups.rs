//! Backup jobs.

use opennebula_client::kind::{BackupJob, Vm};
use serde_json::json;

use crate::rig::Case;

const JOB: &str = "opennebula_backup_job.nightly";

const WEEKLY: &str =
    "schedule {\n time = \"2037-01-01T02:00:00Z\"\n repeat = \"weekly\"\n days = [1, 5]\n}\n";
const ONCE: &str = "schedule {\n time = \"2037-06-01T02:00:00Z\"\n}\n";

fn job(arguments: &str) -> String {
    format!(
        r#"
resource "opennebula_datastore" "backups" {{
  name = "acc-backups"
  type = "backup"
  custom {{
    datastore = "dummy"
    transfer  = "-"
  }}
}}
resource "opennebula_virtual_machine" "db" {{
  count  = 2
  name   = "acc-db-${{count.index}}"
  cpu    = 0.1
  memory = 64
}}
resource "opennebula_backup_job" "nightly" {{
  name                = "acc-nightly"
  datastore_id        = opennebula_datastore.backups.id
  virtual_machine_ids = reverse(opennebula_virtual_machine.db[*].id)
  mode                = "increment"
  keep_last           = 7
  {arguments}
}}
"#
    )
}

#[test]
fn an_edit_keeps_the_vms_and_drift_is_undone() {
    let case = Case::new();
    case.apply(&job(&format!("tags = {{ gone = 1 }}\n{WEEKLY}{ONCE}")));
    let id = case.id::<BackupJob>(JOB);
    case.cloud.rpc("one.backupjob.priority", json!([id, 9]));
    case.cloud.rpc(
        "one.backupjob.schedadd",
        json!([id, "SCHED_ACTION=[TIME=4100000000]"]),
    );

    // Removing a tag takes a replacing update, which resets whatever it does not carry.
    case.apply(&job(ONCE));
    let held = case.cloud.object(id);
    let vms = [1, 0].map(|index| {
        case.id::<Vm>(&format!("opennebula_virtual_machine.db[{index}]"))
            .to_string()
    });
    assert_eq!(held.template.get("BACKUP_VMS"), Some(&*vms.join(",")));
    assert_eq!(
        ["GONE", "KEEP_LAST", "MODE"].map(|key| held.template.get(key)),
        [None, Some("7"), Some("INCREMENT")]
    );
    assert_eq!(held.field("PRIORITY"), Some("50"));
    let actions = held.template.vectors("SCHED_ACTION");
    let actions: Vec<_> = actions
        .map(|action| [action.get("TIME"), action.get("REPEAT")])
        .collect();
    assert_eq!(actions, [[Some("2127434400"), Some("-1")]]);

    case.plan_fails(&job(&WEEKLY.replace("5]", "7]")))
        .assert_error(&["from 0 to 6"]);
    case.configure(&job(ONCE));
}
