//! The cases whose steps are in the folders.

use opennebula_client::kind::{Image, SecurityGroup, User, Vm};
use opennebula_client::{Recovery, VmState};
use opennebula_sandbox::DriverAction;
use serde_json::{Value, json};

use super::{
    DELETE, KEEP, RECREATE, assert_no_warning, assert_refused, context, destroy, detaches, disks,
    fails_harmlessly, file, history, nics, preview, replace, step, vm,
};
use crate::machines::{VM, summary};
use crate::rig::Case;

for_both_roles!(
    context_edit_with_template_file,
    context_file_refused,
    destroy_blocked_by_grown_disk,
    detach_hot_although_powering_off,
    detach_while_undeployed_races_boot,
    disk_swap_unknown_image,
    disk_tuning_wipes_root,
    first_disk_block_loses_root,
    half_failed_update_keeps_security_group,
    nic_setting_changes_address,
    persistent_disk_reattach_with_size,
    persistent_disk_size_at_create,
    replace_blocked_by_first_context,
    resize_drops_snapshot,
    sandbox_only_destroy_after_failed_save,
    sandbox_only_neither_detach_asks_the_guest,
    switch_removes_wrong_disk,
    two_disks_grown_swap,
    unknown_dynamic_disk_no_warning,
    unknown_provider_recreate,
    vm_cpumodel_empty,
    vm_more_cores_replaces,
);

fn keeps_its_file(case: &Case, name: &str) {
    let warnings = case.apply(&step(name, 1)).warnings();
    assert!(warnings.is_empty(), "{warnings:#?}");
    let before = vm(case);
    let files = context(&before, "FILES_DS").unwrap();
    assert!(files.contains(&case.name("setup.sh")), "{files}");

    assert_no_warning(&case.apply(&step(name, 2)), "FILES_DS");
    let after = case.cloud.object(before.id);
    assert_eq!(context(&after, "ROLE"), Some("b"));
    assert_eq!(context(&after, "FILES_DS"), Some(files));
}

fn context_edit_with_template_file(case: &Case) {
    keeps_its_file(case, "context-edit-with-template-file");
}

fn context_file_refused(case: &Case) {
    keeps_its_file(case, "context-file-refused");
}

fn sandbox_only_destroy_after_failed_save(case: &Case) {
    let config = step("destroy-after-failed-save", 1);
    case.apply(&config);
    let (id, sandbox) = (case.id::<Vm>(VM), case.cloud.sandbox());
    sandbox.set_failing(DriverAction::Epilog, true);
    // The second destroy finds the VM in its failure state.
    for _ in 0..2 {
        let report = destroy(case, &config).failed();
        report.assert_error(&["the driver failed", "onevm recover --retry"]);
        assert_eq!(vm(case).state_name(), "EPILOG_FAILURE");
    }

    sandbox.set_failing(DriverAction::Epilog, false);
    (case.cloud).call(case.cloud.client.vm_recover(id, Recovery::Retry));
    destroy(case, &config).succeeded();
    assert!(history(&case.cloud.object(id), &[DELETE]).is_empty());
}

fn destroy_blocked_by_grown_disk(case: &Case) {
    let config = step("destroy-blocked-by-grown-disk", 1);
    case.apply(&config);
    let id = case.id::<Vm>(VM);
    case.cloud.call(case.cloud.client.vm_resize_disk(id, 0, 32));
    case.cloud.wait_until(id, |vm| vm.is_running());

    let plan = preview(case, &config);
    assert!(plan.assert_warning(&["32"]).changes().is_empty());
    destroy(case, &config).succeeded();
    assert_eq!(case.cloud.object(id).state(), VmState::Done);
}

fn detaches_while_off(case: &Case, name: &str, state: VmState) {
    case.apply(&step(name, 1));
    case.apply(&step(name, 2));
    assert_eq!(vm(case).state(), state);
    assert_eq!(disks(case, &["IMAGE"]), [case.name("root")]);
}

fn detach_hot_although_powering_off(case: &Case) {
    detaches_while_off(case, "detach-hot-although-powering-off", VmState::Poweroff);
}

fn detach_while_undeployed_races_boot(case: &Case) {
    let name = "detach-while-undeployed-races-boot";
    detaches_while_off(case, name, VmState::Undeployed);
}

fn sandbox_only_neither_detach_asks_the_guest(case: &Case) {
    case.cloud.sandbox().set_failing(DriverAction::Unplug, true);
    detach_hot_although_powering_off(case);
    case.apply("");
    detach_while_undeployed_races_boot(case);
}

fn disk_swap_unknown_image(case: &Case) {
    let step = |number| step("disk-swap-unknown-image", number);
    case.apply(&step(1));
    fails_harmlessly(case, VM, &step(2)).assert_error(&["rooot"]);
    assert!(case.apply(&step(1)).changes().is_empty());
}

fn disk_tuning_wipes_root(case: &Case) {
    let step = |number| step("disk-tuning-wipes-root", number);
    case.apply(&step(1));
    assert_refused(case, &step(2), &[RECREATE, "-replace"]);

    let advised = step(2).replace("memory = 64", &format!("memory = 64\n{RECREATE}"));
    assert_eq!(case.apply(&advised).changes(), [(VM, "replace")].into());
    assert_eq!(disks(case, &["DISCARD"]), ["unmap"]);
}

fn first_disk_block_loses_root(case: &Case) {
    let step = |number| step("first-disk-block-loses-root", number);
    case.apply(&step(1));
    let report = case.apply(&step(2));
    report.assert_warning(&[KEEP]);
    assert_eq!(report.changes(), [(VM, "update")].into());
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 64", "1 32"]);
    assert_eq!(detaches(case), 0);
}

fn half_failed_update_keeps_security_group(case: &Case) {
    let step = |number| step("half-failed-update-keeps-security-group", number);
    case.apply(&step(1));
    case.apply_fails(&step(2));
    case.apply(&step(1));
    let group = case.id::<SecurityGroup>("opennebula_security_group.s");
    assert_eq!(nics(case, &["SECURITY_GROUPS"]), [group.to_string()]);
    assert!(vm(case).is_running());
}

fn nic_setting_changes_address(case: &Case) {
    let step = |number| step("nic-setting-changes-address", number);
    case.apply(&step(1));
    let mac = nics(case, &["MAC"]);
    case.apply(&step(2));
    assert_eq!(nics(case, &["IP", "DNS"]), ["192.0.2.10 192.0.2.53"]);
    assert_eq!(nics(case, &["MAC"]), mac);
}

fn persistent_disk_reattach_with_size(case: &Case) {
    let step = |number| step("persistent-disk-reattach-with-size", number);
    case.apply(&step(1));
    assert_no_warning(&case.apply(&step(2)), "data is lost");
    assert_eq!(
        disks(case, &["IMAGE", "SIZE", "CACHE", "TARGET"])[1],
        case.name("data") + " 16 writeback vdb"
    );
    assert_eq!(detaches(case), 1);
}

fn persistent_disk_size_at_create(case: &Case) {
    case.apply(&step("persistent-disk-size-at-create", 1));
    assert_eq!(disks(case, &["SIZE", "PERSISTENT"]), ["64 YES"]);
}

fn replace_blocked_by_first_context(case: &Case) {
    let step = |number| step("replace-blocked-by-first-context", number);
    case.apply(&step(1));
    assert_eq!(case.apply(&step(2)).changes()[VM], "replace");
    assert_eq!(context(&vm(case), "STAGE"), Some("two"));

    // Without the trigger, only the command asks for a new VM.
    let untriggered = step(2).replace("input = 2", "input = 1");
    case.apply(&step(1));
    replace(case, &untriggered, VM);
    assert_eq!(context(&vm(case), "STAGE"), Some("two"));

    destroy(case, &untriggered).succeeded();
    case.apply(&step(1));
    destroy(case, &step(2)).succeeded();
}

fn resize_drops_snapshot(case: &Case) {
    let step = |number| step("resize-drops-snapshot", number);
    case.apply(&step(1));
    let plan = preview(case, &step(2));
    plan.assert_warning(&["restarts"]);
    case.try_apply(&step(2)).succeeded();

    // Whether it goes is up to the host's driver.
    if vm(case).template.contains("SNAPSHOT") {
        assert_no_warning(&plan, "drops the snapshot");
    } else {
        plan.assert_warning(&["drops the snapshot \"before\""]);
    }
    assert_eq!(vm(case).template.get("MEMORY"), Some("128"));
}

/// Makes by hand what the official provider made of step 1, and takes the state that it wrote.
fn apply_as_official(case: &Case, name: &str) {
    let (cloud, root) = (&case.cloud, case.name("root"));
    let image = format!("NAME={root}\nTYPE=DATABLOCK\nSIZE=64\nPERSISTENT=NO");
    let image = cloud.allocate::<Image>(json!([image, 1]));
    cloud.wait_until(image, |image| image.field("STATE") == Some("1"));
    let disks = "DISK=[TYPE=fs,SIZE=100]\nDISK=[TYPE=fs,SIZE=200]";
    let vm = case.name("vm");
    let vm = format!("NAME={vm}\nCPU=0.1\nMEMORY=64\nDISK=[IMAGE_ID={image}]\n{disks}");
    let vm = cloud.allocate::<Vm>(json!([vm, false]));
    cloud.wait_until(vm, |vm| vm.is_running());
    for user in cloud.named::<User>("user") {
        cloud.rpc("one.image.chown", json!([image, user.id, 1]));
        cloud.rpc("one.vm.chown", json!([vm, user.id, 1]));
    }

    let mut state: Value = file(name, "official-1.5.0.json").parse().unwrap();
    for (resource, path, id) in [
        (0, "id", json!(image.to_string())),
        (1, "id", json!(vm.to_string())),
        (1, "disk/0/image_id", json!(image)),
    ] {
        let path = format!("/resources/{resource}/instances/0/attributes/{path}");
        *state.pointer_mut(&path).unwrap() = id;
    }
    case.write("terraform.tfstate", &state.to_string());
}

fn switch_removes_wrong_disk(case: &Case) {
    let name = "switch-removes-wrong-disk";
    apply_as_official(case, name);
    let report = case.apply(&step(name, 2));
    report.assert_warning(&["detaches disk 1", "data is lost"]);
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 64", "2 200"]);
    assert_eq!(detaches(case), 1);
}

/// The case brings its own ordinary user.
#[test]
fn tenant_grows_throttled_disk() {
    let case = Case::new();
    let step = |number| step("tenant-grows-throttled-disk", number);
    case.apply(&step(1));
    case.apply(&step(2));
    assert_eq!(disks(&case, &["SIZE", "TOTAL_IOPS_SEC"]), ["64 500"]);
    assert_eq!(vm(&case).field("UNAME"), Some(&*case.name("ann")));
}

fn two_disks_grown_swap(case: &Case) {
    case.apply(&step("two-disks-grown-swap", 1));
    case.apply(&step("two-disks-grown-swap", 2));
    assert_eq!(disks(case, &["TARGET", "SIZE"]), ["sda 200", "sdb 400"]);
    let blocks = &case.state(VM)["disk"];
    assert_eq!([&blocks[0]["disk_id"], &blocks[1]["disk_id"]], [0, 1]);
    assert_eq!(detaches(case), 0);
}

fn unknown_dynamic_disk_no_warning(case: &Case) {
    let step = |number| step("unknown-dynamic-disk-no-warning", number);
    case.apply(&step(1));
    case.plan(&step(2)).report.assert_warning(&["may detach"]);
    case.run(&["apply", "plan"]).succeeded();
    case.assert_empty_plan();
    assert_eq!(disks(case, &["DISK_ID", "SIZE"]), ["0 16"]);
}

fn unknown_provider_recreate(case: &Case) {
    let login = case.cloud.user.as_ref().unwrap_or(&case.cloud.admin);
    let step = |n| step("unknown-provider-recreate", n).replace("oneadmin", &login.username);
    case.apply(&step(1));
    assert_eq!(case.apply(&step(2)).changes()[VM], "replace");
    assert_eq!(disks(case, &["TYPE"]), ["swap"]);
}

fn vm_cpumodel_empty(case: &Case) {
    case.apply(&step("vm-cpumodel-empty", 1));
    assert!(!vm(case).template.contains("CPU_MODEL"));
}

fn vm_more_cores_replaces(case: &Case) {
    case.apply(&step("vm-more-cores-replaces", 1));
    let report = case.apply(&step("vm-more-cores-replaces", 2));
    report.assert_warning(&["restarts"]);
    assert_eq!(report.changes(), [(VM, "update")].into());
    let vm = vm(case);
    let topology = vm.template.vectors("TOPOLOGY");
    assert_eq!(summary(topology, &["SOCKETS", "CORES"]), ["1 4"]);
    assert!(vm.is_running() && vm.template.get("VCPU") == Some("4"));
}
