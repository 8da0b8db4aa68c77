//! Reported faults of exports and lookups.

use opennebula_client::kind::{Router, Vm, VmTemplate};
use serde_json::json;

use super::Run;
use super::export::{adopt, export};
use crate::machines::{resource, small_vm};
use crate::rig::{Case, Workspace};

const LAN: &str = r#"
resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "br0"
}
resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 8
}
"#;

/// Exports and adopts one object, and makes it anew. Returns the export's text and where it was applied.
fn replace_by_export(case: &Case, kind: &str, name: &str) -> (String, Workspace) {
    let elsewhere = Workspace::new(&case.cloud);
    let run = export(case, &elsewhere, &[kind, "--name", &case.name(name)]).exits_with(0);
    let text = adopt(&elsewhere, &run);
    let replace = format!(
        "-replace={}",
        run.json()["objects"][0]["address"].as_str().unwrap()
    );
    std::fs::remove_file(elsewhere.path().join("imports.tf")).unwrap();
    elsewhere
        .run(&["apply", "-auto-approve", &replace])
        .succeeded();
    elsewhere.assert_empty_plan();
    (text, elsewhere)
}

fn destroy(workspace: &Workspace) {
    workspace.run(&["destroy", "-auto-approve"]).succeeded();
}

#[test]
fn a_vm_is_written_as_its_template_and_its_differences() {
    let case = Case::new();
    let script = r#"type = "CONTEXT"; datastore_id = 2; path = "/var/tmp/setup.sh""#;
    let template = r#"cpu = 0.1; memory = 64; description = "inherited"; tags = { tier = "inherited" }
        context = { FILES_DS = "$FILE[IMAGE_ID=${opennebula_image.script.id}]", HOST = "$NAME", MOTD = "inherited" }
        disk { image_id = opennebula_image.root.id }
        graphics { type = "VNC"; listen = "0.0.0.0" }"#;
    let vm = r#"template_id = opennebula_template.t.id; memory = 128; tags = { role = "own" }
        context = { ROLE = "own" }; template_devices = "keep"
        disk { volatile_type = "swap"; size = 8 }"#;
    let root = r#"type = "DATABLOCK"; datastore_id = 1; size = 8"#;
    case.apply(
        &(resource("image", "script", script)
            + &resource("image", "root", root)
            + &resource("template", "t", template)
            + &resource("virtual_machine", "vm", vm)),
    );

    let (text, elsewhere) = replace_by_export(&case, "vm", "vm");
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let words = Vec::from_iter(lines.flat_map(str::split_whitespace)).join(" ");
    for own in [
        "memory = 128",
        r#"ROLE = "own""#,
        r#"volatile_type = "swap""#,
        r#"template_devices = "keep""#,
    ] {
        assert!(words.contains(own), "no {own} in {text}");
    }
    for inherited in [
        "inherited",
        "cpu",
        "FILES_DS",
        "HOST",
        "image_id",
        "graphics",
    ] {
        assert!(!words.contains(inherited), "{inherited} in {text}");
    }
    let vm = case.cloud.object(case.cloud.named::<Vm>("vm")[0].id);
    assert_eq!(vm.disks().count(), 2);
    assert!(
        vm.field("TEMPLATE/CONTEXT/FILES_DS")
            .unwrap()
            .contains("script")
    );
    assert_eq!(vm.field("TEMPLATE/CONTEXT/MOTD"), Some("inherited"));
    destroy(&elsewhere);
}

#[test]
fn a_vm_keeps_the_address_that_its_templates_nic_leased() {
    let case = Case::new();
    let template = r#"cpu = 0.1; memory = 64; disk { volatile_type = "swap"; size = 8 }
        nic { network_id = opennebula_virtual_network_address_range.lan.virtual_network_id }"#;
    let vm = "template_id = opennebula_template.t.id";
    case.apply(
        &(resource("template", "t", template) + &resource("virtual_machine", "vm", vm) + LAN),
    );
    let (text, elsewhere) = replace_by_export(&case, "vm", "vm");
    assert!(!text.contains("disk {"), "{text}");
    let vm = case.cloud.object(case.cloud.named::<Vm>("vm")[0].id);
    let addresses = Vec::from_iter(vm.nics().map(|nic| nic.get("IP")));
    assert_eq!(
        (vm.disks().count(), addresses),
        (1, vec![Some("192.0.2.10")])
    );
    destroy(&elsewhere);
}

#[test]
fn a_vm_whose_template_is_gone_is_written_whole() {
    let case = Case::new();
    let template = format!(
        "NAME={}\nCPU=0.1\nMEMORY=32\nDISK=[TYPE=swap,SIZE=8]",
        case.name("t")
    );
    let template = case.cloud.allocate::<VmTemplate>(json!([template]));
    let vm = json!([template.get(), case.name("vm"), false, "", false]);
    let vm = case
        .cloud
        .rpc("one.template.instantiate", vm)
        .parse()
        .unwrap();
    case.cloud.wait_until::<Vm>(vm, |vm| vm.is_running());
    case.cloud.delete(template);
    let (text, elsewhere) = replace_by_export(&case, "vm", "vm");
    assert!(!text.contains("template_id"), "{text}");
    assert_eq!(case.cloud.named::<Vm>("vm")[0].disks().count(), 1);
    destroy(&elsewhere);
}

#[test]
fn a_nic_keeps_the_name_of_its_network() {
    let case = Case::new();
    let nic = r#"cpu = 0.1; memory = 64; template_section { name = "NIC"; elements = { NETWORK = opennebula_virtual_network.lan.name, NETWORK_UNAME = "oneadmin" } }"#;
    case.apply(&(resource("template", "t", nic) + LAN));
    let (_, elsewhere) = replace_by_export(&case, "template", "t");
    let template = &case.cloud.named::<VmTemplate>("t")[0];
    assert_eq!(
        template.field("TEMPLATE/NIC/NETWORK"),
        Some(&*case.name("lan"))
    );
    destroy(&elsewhere);
}

#[test]
fn an_empty_vector_changes_nothing() {
    let case = Case::new();
    case.cloud
        .allocate::<VmTemplate>(json!([format!("NAME={} SEC=[] NOTE=\"\"", case.name("t"))]));
    let elsewhere = Workspace::new(&case.cloud);
    let run = export(&case, &elsewhere, &["template", "--name", &case.name("t")]).exits_with(0);
    assert!(!adopt(&elsewhere, &run).contains("SEC"));
}

#[test]
fn kinds_have_the_short_names_of_opennebulas_commands() {
    let case = Case::new();
    let found = Run::new(&case.cloud, &["find", "secgroup", "--id", "0"]).exits_with(0);
    assert!(found.stdout.contains("default"), "{}", found.stdout);
    let none = case.name("none");
    Run::new(&case.cloud, &["find", "vm", "--name", &none]).exits_with(3);
    export(&case, &case, &["vnet", "vm", "--name", &none]).exits_with(3);
}

#[test]
fn what_a_template_does_not_set_is_null() {
    let case = Case::new();
    let lookups = r#"data "opennebula_template" "t" { name = opennebula_template.t.name }
        data "opennebula_templates" "t" { name_regex = opennebula_template.t.name }
        "#;
    let vm = "template_id = opennebula_template.t.id; vcpu = coalesce(data.opennebula_template.t.vcpu, 4)";
    case.apply(
        &(resource("template", "t", "cpu = 0.1; memory = 64")
            + &resource("virtual_machine", "vm", vm)
            + lookups),
    );
    assert_eq!(
        case.object::<Vm>("opennebula_virtual_machine.vm")
            .template
            .get("VCPU"),
        Some("4")
    );
    let listed = case.state("data.opennebula_templates.t");
    assert_eq!(
        [&listed["vcpu"], &listed["templates"][0]["vcpu"]],
        [&json!(null), &json!(-1)]
    );
}

#[test]
fn a_plan_says_which_disk_stays_in_its_one_warning() {
    let case = Case::new();
    let [small, large] =
        [100, 200].map(|size| format!(r#"disk {{ volatile_type = "fs"; size = {size} }}; "#));
    case.apply(&small_vm("vm", &(small + &large)));
    let report = case.apply(&small_vm("vm", &large));
    report.assert_warning(&[
        "detaches disk 0",
        "100 MB",
        "keeps disk 1",
        "200 MB",
        "by position",
    ]);
}

#[test]
fn a_routers_password_and_a_templates_schedule_are_named() {
    let case = Case::new();
    let instances = format!("NAME={}\nVROUTER=YES", case.name("instances"));
    let instances = case.cloud.allocate::<VmTemplate>(json!([instances]));
    let name = case.name("router");
    let router = format!("NAME={name}\nTEMPLATE_ID={instances}\nKEEPALIVED_PASSWORD=hidden");
    case.cloud.allocate::<Router>(json!([router]));
    let schedule = r#"template_section { name = "SCHED_ACTION"; elements = { ACTION = "poweroff", TIME = "+360000" } }"#;
    let template = resource(
        "template",
        "t",
        &format!("cpu = 0.1; memory = 32; {schedule}"),
    );
    case.apply(
        &(template
            + &resource(
                "virtual_machine",
                "vm",
                "template_id = opennebula_template.t.id",
            )),
    );
    let (elsewhere, ours) = (
        Workspace::new(&case.cloud),
        format!("^{}", case.cloud.prefix),
    );
    let run = export(&case, &elsewhere, &["vm", "vrouter", "--name-regex", &ours]);
    let named = run.exits_with(0).json()["not_expressed"].to_string();
    for gap in ["KEEPALIVED_PASSWORD", "template's scheduled actions"] {
        assert!(named.contains(gap), "{gap} is not in {named}");
    }
}
