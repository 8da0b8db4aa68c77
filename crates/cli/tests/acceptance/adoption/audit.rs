//! The command `audit`.

use std::fs;

use opennebula_client::kind::{Vm, VmTemplate};
use serde_json::json;

use super::Run;
use crate::examples;
use crate::machines::{resource, small_vm};
use crate::rig::{Case, Workspace};

const ESTATE: &str = r#"
resource "opennebula_virtual_network" "lan" {
  name = "acc-lan"
  type = "dummy"
  bridge = "br0"
  ar {
    ar_type = "IP4"
    ip4     = "192.0.2.100"
    size    = 4
  }
}
resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 8
}
resource "opennebula_virtual_machine_disk" "scratch" {
  virtual_machine_id = opennebula_virtual_machine.vm.id
  volatile_type      = "fs"
  size               = 8
}
"#;

fn audit(case: &Case, states: &[&Workspace], more: &[&str]) -> Run {
    let path = |it: &&Workspace| it.path().join("terraform.tfstate").display().to_string();
    let paths: Vec<_> = states.iter().map(path).collect();
    let paths: Vec<_> = paths.iter().map(String::as_str).collect();
    Run::new(&case.cloud, &[&["audit"], more, &paths].concat())
}

/// The types of this test's objects in a list of the report. A real cloud has other tests' too.
fn listed(case: &Case, run: &Run, list: &str) -> Vec<String> {
    let report = run.json();
    let objects = report[list].as_array().unwrap().iter();
    let ours = objects.filter(|it| it["name"].as_str().unwrap().starts_with(&case.cloud.prefix));
    ours.map(|it| it["type"].as_str().unwrap().replace("opennebula_", ""))
        .collect()
}

#[test]
fn what_a_state_has_lost_is_listed_and_its_blocks_bring_it_back() {
    let case = Case::new();
    let config = small_vm("vm", "") + &resource("template", "t", "cpu = 0.1; memory = 32") + ESTATE;
    case.apply(&config);
    // These two carry the template's marker.
    let template = case.id::<VmTemplate>("opennebula_template.t").get();
    let vm = json!([template, case.name("by-hand"), true, "", false]);
    let vm = case.cloud.rpc("one.template.instantiate", vm);
    case.cloud.made_by_hand::<Vm>(vm.parse().unwrap());
    let clone = case
        .cloud
        .rpc("one.template.clone", json!([template, case.name("clone")]));
    case.cloud
        .made_by_hand::<VmTemplate>(clone.parse().unwrap());

    let run = audit(&case, &[&case], &["--json", "--unmanaged"]).exits_with(3);
    assert_eq!(listed(&case, &run, "orphans"), [""; 0]);
    assert_eq!(
        listed(&case, &run, "unmanaged"),
        ["template", "virtual_machine"]
    );

    let lost = ["virtual_network_address_range", "virtual_machine_disk"];
    let addresses = [
        format!("opennebula_{}.lan", lost[0]),
        format!("opennebula_{}.scratch", lost[1]),
    ];
    let mut forget = case.command(&["state", "rm", &addresses[0], &addresses[1]]);
    assert!(forget.output().unwrap().status.success());
    let run = audit(&case, &[&case], &["--json"]).exits_with(3);
    assert_eq!(listed(&case, &run, "orphans"), lost);
    assert_eq!(run.json()["unmanaged"], json!([]));

    let blocks = audit(&case, &[&case], &[]).exits_with(3).stdout;
    let blocks = blocks
        .split_inclusive("}\n")
        .filter(|it| it.contains(&case.cloud.prefix));
    let elsewhere = Workspace::new(&case.cloud);
    let (mut imports, mut adoption) = (String::new(), String::new());
    for (block, address) in blocks.zip(&addresses) {
        let to = block
            .split_whitespace()
            .skip_while(|it| *it != "to")
            .nth(2)
            .unwrap();
        imports += &block.replace(to, address);
        adoption += block;
    }
    elsewhere.configure(&adoption);
    elsewhere
        .run(&["plan", "-generate-config-out=generated.tf"])
        .succeeded();
    case.apply(&(config + &imports));
    let run = audit(&case, &[&case], &["--json"]);
    assert_eq!(listed(&case, &run, "orphans"), [""; 0]);
}

#[test]
fn sandbox_only_all_that_any_resource_makes_is_known_to_its_state() {
    let (case, mut calls) = (Case::new(), Vec::new());
    let empty = Workspace::new(&case.cloud);
    empty.write("terraform.tfstate", "");
    for name in [
        "marketplace_export",
        "service",
        "virtual_router_nic",
        "virtual_router_instance",
    ] {
        case.apply(&examples::load(
            &format!("resources/opennebula_{name}/resource.tf"),
            "",
        ));
        calls.extend(case.cloud.calls_during(|| {
            audit(&case, &[&empty, &case], &[]).exits_with(0);
            let run = audit(&case, &[&empty], &[]).exits_with(3);
            assert!(run.stderr.contains("is empty"), "{}", run.stderr);
            let kind = name.replace("marketplace_export", "image");
            assert!(
                run.stdout.contains(&format!("to = opennebula_{kind}.")),
                "{}",
                run.stdout
            );
        }));
        case.run(&["destroy", "-auto-approve"]).succeeded();
    }
    calls.retain(|method| !method.contains("info") && !method.starts_with("one.system."));
    assert_eq!(calls, [""; 0]);
}

#[test]
fn a_file_that_is_no_state_is_refused_by_its_cause() {
    let case = Case::new();
    for (text, cause) in [
        ("resource {}", "not a state's JSON"),
        (
            r#"{"format_version": "1.0", "values": {}}"#,
            "it is not a state. Give what",
        ),
        (r#"{"version": 3, "modules": []}"#, "version 4"),
        (r#"{"version": 3, "backend": {}}"#, "only names a backend"),
        (r#"{"encrypted_data": "x"}"#, "encrypted"),
        (r#"{"version": 4, "resources": 7}"#, "resources are damaged"),
    ] {
        case.write("terraform.tfstate", text);
        let run = audit(&case, &[&case], &[]).exits_with(1);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
    let unpulled = Run::new(&case.cloud, &["audit", "-"]).exits_with(1);
    assert!(unpulled.stderr.contains("standard input is empty"));
    let twice = Run::new(&case.cloud, &["audit", "-", "-"]).exits_with(1);
    assert!(twice.stderr.contains("only once"), "{}", twice.stderr);
    let as_powershell_writes = "\u{feff}{\"version\": 4}\r\n".encode_utf16();
    let bytes = Vec::from_iter(as_powershell_writes.flat_map(u16::to_le_bytes));
    fs::write(case.path().join("terraform.tfstate"), bytes).unwrap();
    assert!(audit(&case, &[&case], &["--json"]).json()["orphans"].is_array());
    case.write("terraform.tfstate", "");
}
