//! Restoring backups and reverting to snapshots.

use std::thread;
use std::time::Duration;

use opennebula_client::kind::{Image, Vm, VmTemplate};
use opennebula_client::{ImageId, VmState};
use opennebula_sandbox::DriverAction;

use super::{ROOT, back_up, image, invoke, nameless};
use crate::examples::load;
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

const OF_VM: &str = "virtual_machine_id = opennebula_virtual_machine.vm.id";
const RESTORE: &str = "60";
const DISK_REVERT: &str = "41";

fn estate(lines: &str) -> String {
    let store = r#"type = "backup"; custom { datastore = "dummy"; transfer = "-" }"#;
    resource("datastore", "backups", store)
        + &image("root", "")
        + &small_vm("vm", &format!("{ROOT}; {lines}"))
}

fn disk_snapshot(name: &str) -> String {
    resource(
        "virtual_machine_disk_snapshot",
        name,
        &format!("{OF_VM}; disk_id = 0"),
    )
}

fn rollback(label: &str, request: &str, lines: &str) -> String {
    nameless(
        "virtual_machine_rollback",
        label,
        &format!("{OF_VM}; request = {request:?}; {lines}"),
    )
}

fn backup(case: &Case) -> ImageId {
    back_up(
        &case.cloud,
        case.id(VM),
        case.id("opennebula_datastore.backups"),
    )
}

/// How often the VM's history has the action with this number.
fn count(case: &Case, action: &str) -> usize {
    let vm = case.object::<Vm>(VM);
    let actions = vm.xml().all("HISTORY_RECORDS/HISTORY");
    actions
        .filter(|it| it.field("ACTION") == Some(action))
        .count()
}

#[test]
fn only_a_new_request_rolls_a_vm_back() {
    let case = Case::new();
    case.forgo_round_trips();
    let base = estate("") + &disk_snapshot("good");
    let to = "disk_id = 0; snapshot_id = opennebula_virtual_machine_disk_snapshot.good.snapshot_id";
    case.apply(&base);
    case.apply(&(base.clone() + &rollback("r", "one", to)))
        .assert_warning(&["This plan discards data"]);
    assert_eq!(
        (
            count(&case, DISK_REVERT),
            case.object::<Vm>(VM).is_running()
        ),
        (1, true)
    );

    case.apply(&(base.clone() + &rollback("r", "one", "snapshot_id = 9")))
        .assert_warning(&["does not roll"]);
    case.apply(&(base.clone() + &rollback("renamed", "one", to)))
        .assert_warning(&["carried out", "before"]);
    assert_eq!(count(&case, DISK_REVERT), 1);

    let astray = rollback("r", "two", "disk_id = 0; snapshot_id = 9");
    case.apply_fails(&(base.clone() + &astray))
        .assert_error(&["Disk 0 has no snapshot 9, only 0"]);
    case.apply(&(base.clone() + &rollback("r", "two", to)));
    assert_eq!(count(&case, DISK_REVERT), 2);

    case.run(&["apply", "-auto-approve", &format!("-replace={VM}")])
        .succeeded();
    case.apply(&(base + &rollback("renamed", "two", to)));
    assert_eq!(count(&case, DISK_REVERT), 0);
}

#[test]
fn a_restore_drops_snapshots_only_if_it_may_and_the_next_plan_discards_nothing() {
    let case = Case::new();
    case.forgo_round_trips();
    let base = estate("") + &disk_snapshot("good");
    case.apply(&base);
    let id = backup(&case);
    let config =
        |lines: &str| base.clone() + &rollback("r", "one", &format!("backup_id = {id}; {lines}"));
    case.apply_fails(&config(""))
        .assert_error(&["drops the snapshots", "discard_snapshots = true"]);
    case.apply_fails(&config("increment_id = 1"))
        .assert_error(&["has no increments"]);
    assert_eq!(
        (count(&case, RESTORE), case.object::<Vm>(VM).is_running()),
        (0, true)
    );

    case.try_apply(&config("discard_snapshots = true"))
        .succeeded();
    assert_eq!(
        (count(&case, RESTORE), case.object::<Vm>(VM).is_running()),
        (1, true)
    );
    let next = case.apply(&config("discard_snapshots = true"));
    assert_eq!(
        Vec::from_iter(next.changes()),
        [("opennebula_virtual_machine_disk_snapshot.good", "create")]
    );
    case.cloud.delete(id);
}

#[test]
fn a_restore_never_overwrites_a_disk_that_is_not_in_the_backup() {
    let case = Case::new();
    case.forgo_round_trips();
    let with = |name: &str| {
        let disk = format!("disk {{ image_id = opennebula_image.{name}.id }}");
        estate(if name.is_empty() { "" } else { &disk })
            + &image("old", "")
            + &image("new", "")
            + &small_vm("other", ROOT)
    };
    case.apply(&with("old"));
    let own = backup(&case);
    let foreign = back_up(
        &case.cloud,
        case.id("opennebula_virtual_machine.other"),
        case.id("opennebula_datastore.backups"),
    );
    // The history counts whole seconds.
    thread::sleep(Duration::from_secs(1));
    case.apply(&with(""));
    case.apply(&with("new"));
    let restore = |lines: String| with("new") + &rollback("r", "one", &lines);
    case.apply_fails(&restore(format!("backup_id = {foreign}")))
        .assert_error(&["a backup of another VM"]);
    case.apply_fails(&restore(format!("backup_id = {own}")))
        .assert_error(&["has been detached since", "one disk at a time"]);
    case.apply(&restore(format!("backup_id = {own}; disk_id = 0")));
    assert_eq!(count(&case, RESTORE), 1);
    [own, foreign]
        .into_iter()
        .for_each(|id| case.cloud.delete(id));
}

#[test]
fn a_disk_snapshot_that_must_stay_blocks_no_destroy() {
    let case = Case::new();
    let off = |state: &str| {
        image("root", "") + &small_vm("vm", &format!("{ROOT}; desired_state = {state:?}"))
    };
    case.apply(&(off("running") + &disk_snapshot("a") + &disk_snapshot("b")));
    case.apply(&(off("undeployed") + &disk_snapshot("a") + &disk_snapshot("b")));
    case.apply("").assert_warning(&["stays on disk 0"]);
}

#[test]
fn sandbox_only_a_driver_that_cannot_delete_a_disk_snapshot_blocks_no_destroy() {
    let case = Case::new();
    case.cloud.lose_reply("one.vm.disksnapshotcreate");
    case.apply(&(estate("") + &disk_snapshot("a")));
    assert_eq!(
        case.object::<Vm>(VM)
            .xml()
            .all("SNAPSHOTS/SNAPSHOT")
            .count(),
        1
    );
    case.cloud.sandbox().fail_next(DriverAction::Snapshot);
    case.apply("")
        .assert_warning(&["stays on disk 0", "the driver failed"]);
}

#[test]
fn sandbox_only_a_backup_becomes_images_and_a_template_that_go_again() {
    let case = Case::new();
    case.forgo_round_trips();
    let base = estate(r#"backup { mode = "INCREMENT" }"#);
    case.apply(&base);
    let id = [backup(&case), backup(&case)][1];
    let lookup = format!("data \"opennebula_virtual_machine\" \"vm\" {{ id = {VM}.id }}\n");
    case.apply(&(base.clone() + &lookup));
    assert_eq!(
        case.state("data.opennebula_virtual_machine.vm")["backup_ids"],
        serde_json::json!([id.get()])
    );
    let restored = |lines: &str| {
        base.clone()
            + &resource(
                "backup_restore",
                "copy",
                &format!("backup_id = {id}; datastore_id = 1; {lines}"),
            )
    };
    case.apply_fails(&restored("increment_id = 2"))
        .assert_error(&["no increment 2, only 0 and 1"]);
    case.cloud.sandbox().fail_next(DriverAction::Restore);
    case.apply_fails(&restored(""))
        .assert_error(&["Error creating VM template"]);
    case.cloud.lose_reply("one.image.restore");
    case.apply(&restored("increment_id = 0"));
    let (template, images) = (
        case.cloud.named::<VmTemplate>("copy"),
        case.cloud.named::<Image>("copy-disk-0"),
    );
    assert_eq!(
        template[0].parsed("TEMPLATE/DISK/IMAGE_ID"),
        Some(images[0].id)
    );

    case.cloud.delete(template[0].id);
    case.apply(&restored("increment_id = 0"))
        .assert_warning(&["is gone", "template"]);
    assert_eq!(
        case.state("opennebula_backup_restore.copy")["template_id"],
        template[0].id.get()
    );

    case.apply(&restored("disk_id = 0"));
    assert_eq!(
        case.state("opennebula_backup_restore.copy")["template_id"],
        -1
    );
    case.set_env("TF_VAR_backup_id", Some(&id.to_string()));
    case.apply(&(base + &load("resources/opennebula_backup_restore/resource.tf", "")));
    case.cloud.delete(id);
    case.assert_empty_plan();
}

mod needs_actions {
    use super::*;

    #[test]
    fn a_vm_is_restored_and_reverted_on_request() {
        let case = Case::new();
        case.apply(&estate(""));
        invoke(&case, "virtual_machine_restore", OF_VM)
            .failed()
            .assert_error(&["no backup"]);
        let id = backup(&case);
        invoke(&case, "virtual_machine_restore", OF_VM).succeeded();
        assert_eq!(
            (count(&case, RESTORE), case.object::<Vm>(VM).is_running()),
            (1, true)
        );
        case.assert_empty_plan();
        case.cloud.delete(id);

        case.apply(&(estate("") + &resource("virtual_machine_snapshot", "whole", OF_VM)));
        invoke(
            &case,
            "virtual_machine_revert",
            &format!("{OF_VM}; snapshot_id = 0"),
        )
        .succeeded();
        case.assert_empty_plan();
        case.apply(&(estate(r#"desired_state = "poweroff""#) + &disk_snapshot("good")));
        invoke(
            &case,
            "virtual_machine_revert",
            &format!("{OF_VM}; snapshot_id = 0; disk_id = 0"),
        )
        .succeeded();
        assert_eq!(
            (count(&case, DISK_REVERT), case.object::<Vm>(VM).state()),
            (1, VmState::Poweroff)
        );
        case.assert_empty_plan();
    }

    #[test]
    fn sandbox_only_a_failed_restore_leaves_the_vm_off_and_a_lost_reply_repeats_none() {
        let case = Case::new();
        case.apply(&estate(""));
        let id = backup(&case);
        case.cloud.sandbox().fail_next(DriverAction::Restore);
        invoke(&case, "virtual_machine_restore", OF_VM)
            .failed()
            .assert_error(&["the driver failed", "left off"]);
        assert_eq!(case.object::<Vm>(VM).state(), VmState::Poweroff);
        case.cloud.lose_reply("one.vm.restore");
        invoke(&case, "virtual_machine_restore", OF_VM).succeeded();
        assert_eq!(count(&case, RESTORE), 2);
        case.cloud.delete(id);
    }
}
