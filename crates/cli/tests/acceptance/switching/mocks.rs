//! Modules that are tested with `mock_provider`.

use std::fs;

use crate::machines::small_vm;
use crate::rig::{Case, PROVIDER, isolated};

const PLAN: &str = r#"run "plan" {
  command = plan
  assert {
    condition     = opennebula_virtual_machine.vm.sched_requirements == null
    error_message = "it is made up"
  }
}"#;
const APPLY: &str = r#"run "apply" {
  assert {
    condition     = opennebula_virtual_machine.vm.nic[0].ip == null && opennebula_virtual_machine.vm.template_id == null && opennebula_virtual_machine.vm.id > 0
    error_message = "they are made up"
  }
}"#;
const FOR_OPENTOFU: &str = r#"mock_resource "opennebula_virtual_machine" {
  defaults = { id = "1", sched_requirements = null, template_id = null, nic = { ip = null } }
}"#;

/// Terraform has had `override_during` for as long as write-only arguments.
#[test]
fn needs_write_only_the_printed_mocks_keep_unset_arguments_null() {
    let case = Case::new();
    let vm = small_vm(
        "vm",
        r#"nic { network_id = 0 }; features { acpi = "YES" }; timeouts { create = "1m" }"#,
    );
    case.configure(&vm);
    let mocks = isolated(PROVIDER).arg("mocks").output().unwrap().stdout;
    let mocks = String::from_utf8(mocks).unwrap();
    fs::create_dir(case.path().join("mocks")).unwrap();
    case.write("mocks/opennebula.tfmock.hcl", &mocks);
    let test_with = |for_plan: &str, for_apply: &str| {
        for (name, lines, run) in [("plan", for_plan, PLAN), ("apply", for_apply, APPLY)] {
            let text = format!("mock_provider \"opennebula\" {{\n{lines}\n}}\n{run}\n");
            case.write(&format!("{name}.tftest.hcl"), &text);
        }
        let output = case.command(&["test", "-no-color"]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(test_with("", "").contains("0 passed, 2 failed"));

    let (version, source) = (
        case.command(&["version"]).output().unwrap(),
        "source = \"./mocks\"",
    );
    let said = match version.stdout.starts_with(b"OpenTofu") {
        true => test_with(FOR_OPENTOFU, FOR_OPENTOFU),
        false => test_with(&format!("{source}\noverride_during = plan"), source),
    };
    assert!(said.contains("2 passed, 0 failed"), "{said}");
}
