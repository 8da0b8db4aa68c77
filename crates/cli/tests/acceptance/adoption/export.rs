//! The command `export`.

use std::collections::BTreeSet;
use std::fs;

use opennebula_client::Template;
use opennebula_client::kind::{BackupJob, Marketplace, SecurityGroup, VmTemplate};
use opennebula_provider::ObjectKind;
use serde_json::json;

use super::{Run, by_hand};
use crate::rig::{Case, Workspace};

/// Resources that an export has no use for, each with the reason.
const NOT_EXPORTED: &[(&str, &str)] = &[
    (
        "opennebula_virtual_data_center_group",
        "The data center's own `group_ids` says it.",
    ),
    (
        "opennebula_marketplace_export",
        "What it made is exported as images and templates.",
    ),
    (
        "opennebula_backup_restore",
        "What it made is exported as images and a template.",
    ),
    (
        "opennebula_virtual_machine_rollback",
        "It is an event, and no object.",
    ),
];

pub fn export(case: &Case, into: &Workspace, arguments: &[&str]) -> Run {
    let folder = into.path().to_str().unwrap();
    Run::new(
        &case.cloud,
        &[&["export", "--json", "--out", folder], arguments].concat(),
    )
}

/// Demands that the export is formatted, imports all that it lists, and changes nothing.
/// Returns the text of its files.
pub fn adopt(workspace: &Workspace, run: &Run) -> String {
    let report = run.json();
    let files = report["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|name| name.as_str().unwrap());
    let read = |name| fs::read_to_string(workspace.path().join(name)).unwrap();
    let text: String = files.clone().map(read).collect();
    let mut format = workspace.command(&["fmt", "-check", "-diff"]);
    let format = format.args(files).output().unwrap();
    assert!(format.status.success(), "{format:?}");

    let imports = read("imports.tf");
    assert_eq!(
        imports.matches("/exported-").count(),
        imports.matches("import {").count(),
        "{imports}"
    );

    let applied = workspace.run(&["apply", "-auto-approve"]).succeeded();
    let objects = report["objects"].as_array().unwrap().iter();
    let imports = objects.map(|object| (object["address"].as_str().unwrap(), "import"));
    let mut changes = applied.changes();
    // Terraform calls it an update that a value becomes sensitive.
    if text.contains("_secret_") {
        let updated = changes
            .iter_mut()
            .filter(|(address, _)| address.starts_with("opennebula_service_template."));
        updated.for_each(|(_, action)| *action = "import");
    }
    // Terraform 1.5 does so even for a variable that is left unset.
    let version = workspace.state_file()["terraform_version"].to_string();
    if version.starts_with("\"1.5.") && text.contains("variable \"") {
        let has_secret = |address: &str| {
            ["_bucket", "_ann_lee_example_com"]
                .iter()
                .any(|it| address.ends_with(it))
        };
        let updated = changes
            .iter_mut()
            .filter(|(address, _)| has_secret(address));
        updated.for_each(|(_, action)| *action = "import");
    }
    assert_eq!(changes, imports.collect());
    workspace.assert_empty_plan();
    text
}

#[test]
fn every_resource_can_be_exported() {
    let known: Vec<_> = ObjectKind::all()
        .map(|kind| format!("opennebula_{}", kind.name()))
        .collect();
    let plugin = opennebula_provider::plugin();
    let is_missing = |name: &&str| {
        !known.iter().any(|it| it == name) && NOT_EXPORTED.iter().all(|(it, _)| it != name)
    };
    let missing: Vec<_> = plugin.resource_names().filter(is_missing).collect();
    assert!(
        missing.is_empty(),
        "say in the provider's data_sources/kinds how to list {missing:?}"
    );
}

#[test]
fn a_cloud_made_by_hand_imports_with_no_change() {
    let case = Case::new();
    let _made = by_hand::everything(&case);
    let workspace = Workspace::new(&case.cloud);
    let run = export(&case, &workspace, &["--name-regex", &case.cloud.prefix]).exits_with(0);
    let text = adopt(&workspace, &run);

    // Rules and defaults have no name to be chosen by, and a device that was attached by hand is its VM's block.
    let absent = [
        "acl",
        "default_quotas",
        "virtual_machine_disk",
        "virtual_machine_nic",
    ];
    let kinds =
        ObjectKind::all().filter(|kind| kind.is_exportable() && !absent.contains(&kind.name()));
    let expected: BTreeSet<_> = kinds
        .map(|kind| format!("opennebula_{}", kind.name()))
        .collect();
    let states = workspace.states();
    let found = states
        .keys()
        .map(|address| address.split('.').next().unwrap().to_owned());
    assert_eq!(found.collect::<BTreeSet<_>>(), expected);

    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for reference in [
        "image_id = opennebula_image.",
        "network_id = opennebula_virtual_network.",
        "template_id = opennebula_template.",
        "owner = opennebula_user.",
        "secret_access_key = var.",
    ] {
        assert!(words.contains(reference), "no {reference} in {text}");
    }
    let words = words.replace("default = null", "");
    for noise in [
        by_hand::SECRET,
        "= -1",
        "= null",
        "persistent = false",
        "TF_MARKER",
        "SCHED_ACTION",
        "timeout",
        "\"600\"",
    ] {
        assert!(!words.contains(noise), "{noise} in {text}");
    }
    let is_awkward = |state: &serde_json::Value| state["tags"]["AWKWARD"] == by_hand::AWKWARD;
    assert!(states.values().filter(|state| is_awkward(state)).count() >= 8);

    let again = export(&case, &workspace, &["--name-regex", &case.cloud.prefix]).exits_with(1);
    assert!(
        again.stderr.contains("exists, so nothing was written"),
        "{}",
        again.stderr
    );
}

#[test]
fn the_end_of_a_backup_schedule_is_named_as_unwritten() {
    let case = Case::new();
    let action = "TIME=2100000000, REPEAT=3, DAYS=6, END_TYPE=1, END_VALUE=5";
    let job = format!(
        "NAME={}\nDATASTORE_ID=1\nSCHED_ACTION=[{action}]",
        case.name("job")
    );
    (case.cloud).allocate::<opennebula_client::kind::BackupJob>(serde_json::json!([job]));
    let workspace = Workspace::new(&case.cloud);
    let run = export(&case, &workspace, &["--name-regex", &case.cloud.prefix]).exits_with(0);
    assert!(run.stdout.contains("schedule has an end"), "{}", run.stdout);
}

#[test]
fn sandbox_only_a_whole_cloud_exports_without_what_is_built_in() {
    let case = Case::new();
    let workspace = Workspace::new(&case.cloud);
    let fresh = export(&case, &Workspace::new(&case.cloud), &[])
        .exits_with(0)
        .json();
    assert_eq!(
        fresh["objects"],
        json!([{ "address": "opennebula_host.dummy", "id": "0" }])
    );

    let _made = by_hand::everything(&case);
    let mut run = None;
    let mut calls = case
        .cloud
        .calls_during(|| run = Some(export(&case, &workspace, &[]).exits_with(0)));
    calls.retain(|method| {
        !["info", "one.system.", "GET "]
            .iter()
            .any(|read| method.contains(read))
    });
    assert_eq!(calls, [""; 0]);
    let text = adopt(&workspace, &run.unwrap());
    assert_eq!(
        text.matches("resource \"opennebula_acl\"").count(),
        1,
        "{text}"
    );
}

#[test]
fn what_no_configuration_can_say_is_left_out_with_the_reason() {
    let case = Case::as_user();
    let named = |name| format!("NAME=\"{}\"", case.name(name));
    let group = case
        .cloud
        .allocate::<SecurityGroup>(json!([named("no-rules")]));
    let job = case
        .cloud
        .allocate::<BackupJob>(json!([named("no-datastore")]));
    let template = case.cloud.allocate::<VmTemplate>(json!([named("plain")]));
    let me = case.cloud.named::<opennebula_client::kind::User>("user")[0]
        .id
        .get();
    case.cloud
        .rpc("one.secgroup.chown", json!([group.get(), me, 1]));
    case.cloud
        .rpc("one.template.chown", json!([template.get(), me, 1]));
    case.cloud
        .rpc("one.backupjob.chown", json!([job.get(), me, 1]));

    let workspace = Workspace::new(&case.cloud);
    let run = export(&case, &workspace, &["--owner", &case.name("user")]).exits_with(5);
    let left_out = run.json()["left_out"].to_string();
    for phrase in [
        "no-rules",
        "number of `rule` blocks",
        "no-datastore",
        "no `datastore_id`",
    ] {
        assert!(left_out.contains(phrase), "{left_out}");
    }
    assert!(!adopt(&workspace, &run).contains("owner"));
    export(&case, &workspace, &["image", "--name", &case.name("none")]).exits_with(3);
}

#[test]
fn sandbox_only_many_vms_are_read_from_their_pool() {
    let case = Case::new();
    let template = case
        .cloud
        .allocate::<VmTemplate>(json!(["NAME=small\nCPU=0.1\nMEMORY=32"]));
    let request = Template::new()
        .with("NAME", "twin")
        .with("CPU", 1)
        .with("MEMORY", 32)
        .with("TEMPLATE_ID", template);
    for _ in 0..200 {
        let vm = case
            .cloud
            .call(case.cloud.client.vm_allocate(&request, true));
        case.cloud.made_by_hand(vm);
    }
    let workspace = Workspace::new(&case.cloud);
    let calls = case.cloud.calls_during(|| {
        let report = export(&case, &workspace, &["virtual_machine"])
            .exits_with(0)
            .json();
        let addresses = report["objects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["address"].to_string());
        assert_eq!(addresses.collect::<BTreeSet<_>>().len(), 200);
    });
    assert!(calls.len() < 10, "{calls:?}");
}

#[test]
fn a_secret_that_a_replacement_would_need_becomes_a_variable() {
    let case = Case::new();
    let template = format!(
        "NAME={}\nMARKET_MAD=s3\nACCESS_KEY_ID=key\nSECRET_ACCESS_KEY={}\nBUCKET=apps\nREGION=north",
        case.name("bucket"),
        by_hand::SECRET
    );
    let id = case.cloud.allocate::<Marketplace>(json!([template]));
    let secret = || {
        let held = case.cloud.object(id).template;
        held.get("SECRET_ACCESS_KEY").unwrap().to_owned()
    };
    let workspace = Workspace::new(&case.cloud);
    let arguments = ["marketplace", "--name", &case.name("bucket")];
    let text = adopt(
        &workspace,
        &export(&case, &workspace, &arguments).exits_with(0),
    );
    assert!(!text.contains(by_hand::SECRET));
    assert_eq!(secret(), by_hand::SECRET);

    let (_, rest) = text.split_once("variable \"").unwrap();
    let (variable, _) = rest.split_once('"').unwrap();
    workspace.set_env(&format!("TF_VAR_{variable}"), Some("rotated"));
    workspace.run(&["apply", "-auto-approve"]).succeeded();
    workspace.assert_empty_plan();
    assert_eq!(secret(), "rotated");
}

#[test]
fn a_secret_in_a_block_is_kept_by_a_plain_import() {
    let case = Case::new();
    let command = "root=http://app:hush@boot.example.com/";
    let template = format!(
        "NAME={}\nOS=[ARCH=x86_64,KERNEL_CMD={command:?}]",
        case.name("base")
    );
    let id = case.cloud.allocate::<VmTemplate>(json!([template]));
    let workspace = Workspace::new(&case.cloud);
    export(
        &case,
        &workspace,
        &["template", "--name", &case.name("base")],
    )
    .exits_with(0);
    let read = |name| fs::read_to_string(workspace.path().join(name)).unwrap();
    assert!(!read("template.tf").contains("hush"));
    assert!(read("imports.tf").contains(&format!("\"{id}\"")));

    workspace.run(&["apply", "-auto-approve"]).succeeded();
    workspace.assert_empty_plan();
    let held = case.cloud.object(id);
    assert_eq!(held.field("TEMPLATE/OS/KERNEL_CMD"), Some(command));
}

#[test]
fn a_file_in_place_of_the_folder_is_left_as_it_is() {
    let case = Case::new();
    case.write("cloud", "mine");
    let file = case.path().join("cloud");
    let arguments = [
        "export",
        "host",
        "--name",
        "dummy",
        "--out",
        file.to_str().unwrap(),
    ];
    let run = Run::new(&case.cloud, &arguments).exits_with(1);
    assert!(run.stderr.contains("takes a folder"), "{}", run.stderr);
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn secrets_are_withheld_by_their_names_and_forms() {
    let case = Case::new();
    let template = format!(
        r#"NAME={} MYSQL_PWD=hush1 CREDENTIALS=hush2 DATABASE="postgres://app:hush3@db/app" PASSTHROUGH=shown1
        USER_INPUTS=[ROOT="M|password|Root||hush4", DB_PASSWORD="M|password|shown2"]
        ROOT=hush6 CONTEXT=[ROOT=hush7]"#,
        case.name("base")
    );
    let template = case.cloud.allocate::<VmTemplate>(json!([template]));
    let body = json!({ "name": case.name("app"), "custom_attrs": { "ROOT": "M|password|Root||hush5" },
        "roles": [{ "name": "web", "vm_template": template }] });
    case.apply(&format!(
        "resource \"opennebula_service_template\" \"app\" {{\ntemplate = {:?}\n}}\n",
        body.to_string()
    ));

    let names = ["--name-regex", &format!("^{}", case.cloud.prefix)];
    let elsewhere = Workspace::new(&case.cloud);
    let run = export(&case, &elsewhere, &names).exits_with(0);
    let variable = format!(
        "TF_VAR_service_template_{}app_secret_1",
        case.cloud.prefix.replace('-', "_")
    );
    elsewhere.set_env(&variable, Some("M|password|Root||hush5"));
    let exported = adopt(&elsewhere, &run);
    let find = |kind| {
        Run::new(
            &case.cloud,
            &[&["find", kind, "--json"], &names[..]].concat(),
        )
        .exits_with(0)
        .stdout
    };
    for text in [exported, find("template") + &find("service_template")] {
        assert!(
            !text.contains("hush") && text.contains("shown1") && text.contains("shown2"),
            "{text}"
        );
    }
}
