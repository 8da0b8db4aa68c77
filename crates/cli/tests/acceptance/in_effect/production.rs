//! What a cloud with tenants, backup jobs and its own settings does.

use std::time::Duration;

use opennebula_client::kind::{BackupJob, Group, Image, Network, User, Vm, VmTemplate};
use opennebula_sandbox::DriverAction::CreateImage;
use serde_json::json;

use super::{LAN, NETWORK, lan};
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

#[test]
fn sandbox_only_vms_that_the_server_holds_are_released() {
    let case = Case::new();
    case.cloud.sandbox().set_submit_on_hold(true);
    let limit = r#"timeouts { create = "60s" }"#;
    let role = r#"{ name = "web", cardinality = 2, vm_template = opennebula_template.web.id }"#;
    let service = format!(
        r#"resource "opennebula_service_template" "app" {{
  template = jsonencode({{ name = "acc-app", roles = [{role}] }})
}}
"#
    );
    let config = small_vm("vm", limit)
        + &small_vm("held", "pending = true")
        + &resource("template", "web", "cpu = 0.01; memory = 8")
        + &service
        + &resource(
            "service",
            "app",
            &format!("template_id = opennebula_service_template.app.id; {limit}"),
        );
    case.apply(&config);
    assert!(case.object::<Vm>(VM).is_running());
    assert_eq!(
        case.object::<Vm>("opennebula_virtual_machine.held")
            .state_name(),
        "HOLD"
    );
}

/// `onevm save` copies each NIC into the new template, with its marker.
#[test]
fn a_saved_templates_markers_hide_no_device() {
    let case = Case::new();
    let attachment = format!(
        "resource \"opennebula_virtual_machine_nic\" \"it\" {{\nvirtual_machine_id = {VM}.id\n{LAN}\n}}\n"
    );
    let original = lan("", "") + &small_vm("vm", "") + &attachment;
    case.apply(&original);
    let (vm, network) = (case.object::<Vm>(VM), case.id::<Network>(NETWORK));
    let marks = [
        vm.nics().next().unwrap().get("TF_MARKER").unwrap(),
        "attachment-0123456789abcdef",
    ];
    let nics = marks
        .map(|mark| format!("NIC=[NETWORK_ID={network}, TF_MARKER=\"{mark}\"] "))
        .concat();
    let saved = format!("NAME={} CPU=0.01 MEMORY=8 {nics}", case.name("saved"));
    let saved = case.cloud.allocate::<VmTemplate>(json!([saved]));

    let copy = format!(
        "template_id = {saved}; depends_on = [opennebula_virtual_network_address_range.lan]"
    );
    case.apply(&(original + &resource("virtual_machine", "copy", &copy)));
    let state = case.state("opennebula_virtual_machine.copy");
    assert_eq!(state["template_nic"].as_array().unwrap().len(), 2);
    assert_eq!(state["ip"], "192.0.2.11");
}

#[test]
fn sandbox_only_a_tenant_replaces_an_image_that_is_still_downloading() {
    let case = Case::as_user();
    let sandbox = case.cloud.sandbox();
    let edit = |limit: &str| {
        resource(
            "image",
            "root",
            &format!(r#"datastore_id = 1; path = "/var/tmp/a"; timeouts {{ create = "{limit}" }}"#),
        )
    };
    sandbox.set_action_delay(CreateImage, Duration::from_secs(3600));
    case.apply_fails(&edit("1s")).assert_error(&["LOCKED"]);
    let first = case.id::<Image>("opennebula_image.root");

    sandbox.set_action_delay(CreateImage, Duration::ZERO);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // The second is the one with force.
            let deletions = || {
                sandbox
                    .calls()
                    .into_iter()
                    .filter(|call| call.method == "one.image.delete")
            };
            let mut tries = 0..2400;
            while deletions().count() < 2 && tries.next().is_some() {
                std::thread::sleep(Duration::from_millis(50));
            }
            sandbox.advance(Duration::from_secs(3600));
        });
        case.apply(&edit("1m"));
    });
    assert_ne!(case.id::<Image>("opennebula_image.root"), first);
}

#[test]
fn a_backup_jobs_run_is_no_drift() {
    let case = Case::new();
    let edit = |context: &str| {
        let job = format!(
            "datastore_id = opennebula_datastore.backups.id; virtual_machine_ids = [{VM}.id]; keep_last = 7"
        );
        resource(
            "datastore",
            "backups",
            r#"type = "backup"; custom { datastore = "dummy"; transfer = "-" }"#,
        ) + &small_vm(
            "vm",
            &format!(r#"backup {{ keep_last = 2 }}; context = {{ A = "{context}" }}"#),
        ) + &resource("backup_job", "job", &job)
    };
    case.apply(&edit("1"));
    let (vm, job) = (
        case.id::<Vm>(VM),
        case.id::<BackupJob>("opennebula_backup_job.job"),
    );
    case.cloud.rpc("one.backupjob.backup", json!([job]));
    case.cloud
        .wait_until(job, |job| job.ids("UPDATED_VMS") == [vm]);
    case.assert_empty_plan();

    case.apply(&edit("2"))
        .assert_warning(&["overrides the `backup` block"]);
    let held = case.cloud.object(vm);
    assert_eq!(held.field("BACKUPS/BACKUP_CONFIG/KEEP_LAST"), Some("7"));
    for image in held.ids::<Image>("BACKUPS/BACKUP_IDS") {
        case.cloud.delete(image);
    }
}

#[test]
fn a_user_who_may_not_create_templates_is_told_why_that_matters() {
    let case = Case::new();
    let group = case.cloud.allocate::<Group>(json!([case.name("team")]));
    let name = case.name("ann");
    case.cloud
        .allocate::<User>(json!([name, "not-a-secret", "core", [group]]));
    let template = format!("NAME={} CPU=0.01 MEMORY=8", case.name("base"));
    let template = case.cloud.allocate::<VmTemplate>(json!([template]));
    case.cloud.rpc(
        "one.template.chmod",
        json!([template, 1, 1, 0, 0, 0, 0, 1, 0, 0]),
    );
    case.set_env("OPENNEBULA_USERNAME", Some(&name));
    case.set_env("OPENNEBULA_PASSWORD", Some("not-a-secret"));
    let report = case.apply_fails(&resource(
        "virtual_machine",
        "vm",
        &format!("template_id = {template}"),
    ));
    report.assert_error(&["CREATE on TEMPLATE"]);
}
