//! Going back to the official provider, by the steps that `uninstall` prints.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use super::round_trip;
use crate::machines::{resource, small_vm};
use crate::rig::{Case, PROVIDER, Workspace, isolated};

/// Takes the identities out of the state, if the tool has stored any.
pub fn strip_identities(workspace: &Workspace) {
    let state = fs::read_to_string(workspace.path().join("terraform.tfstate")).unwrap();
    if state.contains("\"identity\":") {
        workspace.write("pulled", &state);
        push_stripped(workspace);
    }
}

/// Pushes the state in the file `pulled`, through `strip-identities`.
fn push_stripped(workspace: &Workspace) {
    let mut strip = isolated(PROVIDER);
    strip
        .arg("strip-identities")
        .arg(workspace.path().join("pulled"));
    let mut strip = strip
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut push = workspace.command(&["state", "push", "-"]);
    let pushed = push.stdin(strip.stdout.take().unwrap()).output().unwrap();
    assert!(
        strip.wait().unwrap().success() && pushed.status.success(),
        "{pushed:?}"
    );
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
    push_stripped(&case);

    let instance = before["resources"][0]["instances"][0]
        .as_object_mut()
        .unwrap();
    instance.remove("identity");
    assert_eq!(case.state_file()["resources"], before["resources"]);
    case.assert_empty_plan();
}

#[test]
#[ignore = "it needs `cargo xtask test --official PATH`"]
fn the_official_provider_shows_and_plans_our_state() {
    let case = Case::new();
    case.apply(&(resource("template", "t", "cpu = 1; memory = 64") + &small_vm("vm", "")));
    case.use_provider(&round_trip::official().unwrap());
    strip_identities(&case);
    case.run(&["apply", "-refresh-only", "-auto-approve"])
        .succeeded();
    let shown = case.command(&["show", "-json"]).output().unwrap();
    assert!(shown.status.success(), "{shown:?}");
    assert!(String::from_utf8_lossy(&shown.stdout).contains(&case.name("vm")));
    case.assert_empty_plan();
    case.use_provider(Path::new(PROVIDER));
}
