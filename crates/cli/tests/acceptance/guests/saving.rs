//! Snapshots, backups and storage, with real drivers.

use opennebula_client::kind::{BackupJob, Datastore, Image, Vm};
use serde_json::json;

use super::{BOOT, LAN, booted, machine, support};
use crate::machines::{VM, resource};
use crate::rig::{Case, Guests};

#[test]
fn a_backup_job_runs_and_a_snapshot_blocks_no_destroy() {
    let guests = Guests::from_env();
    let case = Case::new();
    let datastores = case.cloud.call(case.cloud.client.fresh_pool::<Datastore>());
    let backups = datastores
        .iter()
        .find(|it| it.template.get("TYPE") == Some("BACKUP_DS"));
    let backups = backups.expect("this test needs a backup datastore").id;
    let edit = |lines: &str| {
        let job =
            format!("datastore_id = {backups}; virtual_machine_ids = [{VM}.id]; keep_last = 7");
        support(&guests)
            + &machine(&format!(
                "hard_shutdown = true; backup {{ keep_last = 2 }}; {BOOT}; nic {{ {LAN} }}; {lines}"
            ))
            + &resource("backup_job", "job", &job)
    };
    case.apply(&edit(""));
    booted(&guests);
    let (vm, job) = (
        case.id::<Vm>(VM),
        case.id::<BackupJob>("opennebula_backup_job.job"),
    );
    case.cloud.rpc("one.backupjob.backup", json!([job]));
    case.cloud.wait_until(job, |job| {
        job.field("ERROR_VMS/ID")
            .or(job.field("UPDATED_VMS/ID"))
            .is_some()
    });
    let images = case.cloud.object(vm).ids::<Image>("BACKUPS/BACKUP_IDS");
    assert_eq!(images.len(), 1);
    case.assert_empty_plan();
    case.cloud.delete(images[0]);

    let snapshot = resource(
        "virtual_machine_snapshot",
        "s",
        &format!("virtual_machine_id = {VM}.id"),
    );
    case.apply(&(edit("") + &snapshot));
    case.apply(&(edit(r#"desired_state = "poweroff""#) + &snapshot));
    case.apply("").assert_warning(&["Snapshot 0 stays"]);
}

#[test]
fn an_image_goes_into_a_datastore_of_the_same_apply() {
    let guests = Guests::from_env();
    let case = Case::new();
    let drivers = r#"type = "image"; custom { datastore = "fs"; transfer = "qcow2" }"#;
    let image = format!(
        "datastore_id = opennebula_datastore.new.id; path = {:?}",
        guests.image
    );
    case.apply(&(resource("datastore", "new", drivers) + &resource("image", "root", &image)));
    assert_eq!(case.object::<Image>("opennebula_image.root").size(), 32);
}
