//! Older tools and older states, and the way back.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::machines::resource;
use crate::rig::{Case, PROVIDER, isolated};

#[test]
fn a_flat_state_says_how_to_convert_it() {
    let case = Case::new();
    let instance = json!({ "schema_version": 0, "attributes_flat": { "id": "24", "name": "t" } });
    let template = json!({ "mode": "managed", "type": "opennebula_template", "name": "t",
        "provider": "provider[\"opennebula/opennebula\"]", "instances": [instance] });
    let state = json!({ "version": 4, "terraform_version": "0.13.7", "serial": 1, "lineage": "x", "resources": [template] });
    case.write("terraform.tfstate", &state.to_string());
    let report = case.plan_fails(&resource("template", "t", ""));
    case.write("terraform.tfstate", "");
    report.assert_error(&["Terraform 0.11", "apply -refresh-only"]);
}

#[test]
fn a_write_only_argument_may_be_null_by_a_variable() {
    let secrets = "variable \"secrets\" {\ntype = map(string)\ndefault = null\n}\n";
    let lines = "context_wo = var.secrets; context_wo_version = var.secrets == null ? null : 1";
    Case::new().apply(&(resource("template", "t", lines) + secrets));
}

#[test]
fn stripping_identities_changes_nothing_else() {
    let case = Case::new();
    let exact = "resource \"terraform_data\" \"exact\" { input = 0.12345678901234567890123 }\n";
    case.apply(&(resource("template", "t", "") + exact));
    // A tool that stores none is given one.
    let mut before = case.state_file();
    let text = fs::read_to_string(case.path().join("terraform.tfstate")).unwrap();
    if before["resources"][0]["instances"][0]["identity"].is_null() {
        let with_identity =
            text.replacen("\"attributes\":", "\"identity\": {}, \"attributes\":", 1);
        fs::write(case.path().join("pulled"), with_identity).unwrap();
    } else {
        fs::write(case.path().join("pulled"), text).unwrap();
    }
    let mut strip = isolated(PROVIDER);
    strip
        .arg("strip-identities")
        .arg(case.path().join("pulled"));
    let mut strip = strip
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut push = case.command(&["state", "push", "-"]);
    let pushed = push.stdin(strip.stdout.take().unwrap()).output().unwrap();
    assert!(
        strip.wait().unwrap().success() && pushed.status.success(),
        "{pushed:?}"
    );

    let instance = before["resources"][0]["instances"][0]
        .as_object_mut()
        .unwrap();
    instance.remove("identity");
    assert_eq!(case.state_file()["resources"], before["resources"]);
    case.assert_empty_plan();
}
