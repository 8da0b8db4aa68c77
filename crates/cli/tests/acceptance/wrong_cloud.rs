//! A state meets other objects under its IDs, as it does in another cloud.

use std::thread;
use std::time::Duration;

use opennebula_client::kind::{SecurityGroup, Service, Vm, VmTemplate};
use opennebula_client::{Kind, Template, UpdateMode};
use opennebula_sandbox::Options;

use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;
use crate::services;

const MARKER: &str = "TF_MARKER";
const GROUP: &str = "opennebula_security_group.web";

/// Gives the object this marker, or none, and returns its template from before.
fn mark<K: Kind>(case: &Case, address: &str, marker: Option<&str>) -> Template {
    let before = case.object::<K>(address).editable();
    let mut template = before.clone();
    template.remove(MARKER);
    template.extend(marker.map(|marker| (MARKER, marker)));
    write::<K>(case, address, &template);
    before
}

fn write<K: Kind>(case: &Case, address: &str, template: &Template) {
    let (client, id) = (&case.cloud.client, case.id::<K>(address));
    (case.cloud).call(client.update(id, template, UpdateMode::Replace));
}

fn rename<K: Kind>(case: &Case, address: &str, name: &str) {
    let (client, id) = (&case.cloud.client, case.id::<K>(address));
    case.cloud.call(client.rename(id, &case.name(name)));
}

/// With or without a refresh, no edit, replacement or destroy reaches the object.
fn assert_untouchable<K: Kind>(case: &Case, address: &str, edited: &str) {
    let phrases = ["is not the one in the state", "endpoint", "state rm"];
    let before = case.object::<K>(address);
    case.plan_fails(edited).assert_error(&phrases);
    let replace = format!("-replace={address}");
    for command in [&["apply"][..], &["apply", &replace], &["destroy"]] {
        let report = case.run(&[command, &["-auto-approve", "-refresh=false"]].concat());
        report.failed().assert_error(&phrases);
    }
    let after = case.object::<K>(address);
    assert_eq!(after.editable(), before.editable());
    assert_eq!(after.name, before.name);
}

fn group(description: &str) -> String {
    let rule = r#"rule { protocol = "ALL"; rule_type = "OUTBOUND" }"#;
    let body = format!("description = {description:?}; {rule}");
    resource("security_group", "web", &body)
}

#[test]
fn a_vm_with_another_marker_is_left_alone() {
    let case = Case::new();
    case.apply(&small_vm("vm", ""));
    let own = mark::<Vm>(&case, VM, Some("0123456789abcdef"));
    assert_untouchable::<Vm>(&case, VM, &small_vm("vm", r#"tags = { a = "b" }"#));
    write::<Vm>(&case, VM, &own);
    case.apply(&small_vm("vm", ""));
}

#[test]
fn an_object_with_no_marker_and_another_name_is_left_alone_until_it_is_imported() {
    let case = Case::new();
    case.apply(&group("ours"));
    let id = case.id::<SecurityGroup>(GROUP).to_string();
    mark::<SecurityGroup>(&case, GROUP, None);
    rename::<SecurityGroup>(&case, GROUP, "theirs");
    assert_untouchable::<SecurityGroup>(&case, GROUP, &group("edited"));
    for command in [["state", "rm", GROUP], ["import", GROUP, &id]] {
        let output = case.command(&command).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    case.apply(&group("edited"));
    assert_eq!(case.object::<SecurityGroup>(GROUP).name, case.name("web"));
}

#[test]
fn a_new_name_or_a_lost_marker_alone_is_drift() {
    let case = Case::new();
    let address = "opennebula_template.base";
    let base = resource("template", "base", "cpu = 0.01; memory = 8");
    case.apply(&base);
    let is_renamed_back = || {
        rename::<VmTemplate>(&case, address, "renamed");
        case.apply(&base);
        case.object::<VmTemplate>(address).name == case.name("base")
    };
    assert!(is_renamed_back());
    mark::<VmTemplate>(&case, address, None);
    case.apply(&base);
    assert!(is_renamed_back());
}

/// Fills two clouds alike, a second apart, and gives the later one the state of the earlier.
fn swap_states<K: Kind>(config: &str, address: &str, prepare: impl Fn(&Case), difference: &str) {
    let [earlier, later] = [(); 2].map(|()| Case::on_sandbox(Options::default()));
    earlier.apply(config);
    prepare(&earlier);
    thread::sleep(Duration::from_secs(1));
    later.apply(config);
    assert_eq!(earlier.id::<K>(address), later.id::<K>(address));
    let own = later.state_file().to_string();
    let mut foreign = earlier.state_file();
    let resources = foreign["resources"].as_array_mut().unwrap();
    resources.retain(|it| address.split('.').next() == it["type"].as_str());
    later.write("terraform.tfstate", &foreign.to_string());
    let report = later.run(&["destroy", "-auto-approve"]).failed();
    report.assert_error(&["is not the one in the state", difference]);
    later.write("terraform.tfstate", &own);
    later.assert_empty_plan();
}

#[test]
fn sandbox_only_a_vm_without_a_marker_is_known_by_when_it_was_made() {
    let vm = small_vm("vm", "");
    let unmark = |case: &Case| {
        mark::<Vm>(case, VM, None);
        case.apply(&vm);
    };
    swap_states::<Vm>(&vm, VM, unmark, "another time");
}

#[test]
fn sandbox_only_a_service_is_known_by_its_marker() {
    swap_states::<Service>(
        &services::with_service(""),
        services::SERVICE,
        |_| {},
        MARKER,
    );
}
