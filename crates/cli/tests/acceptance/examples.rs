//! The examples in the manual and the quickstart, applied as they stand but for their names.

use std::fs;
use std::path::{Path, PathBuf};

use opennebula_client::kind::Vm;
use serde_json::json;

use crate::rig::Case;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

pub fn load(path: &str, tag: &str) -> String {
    let text = fs::read_to_string(folder().join(path));
    with_own_names(
        &text.unwrap_or_else(|error| panic!("examples/{path}: {error}")),
        tag,
    )
}

/// Puts `acc-` before the name of each resource, and `tag` too so that examples can share a cloud.
pub fn with_own_names(text: &str, tag: &str) -> String {
    let mut is_resource = false;
    let rename = |line: &str| {
        if line.starts_with(char::is_alphabetic) {
            is_resource = line.starts_with("resource ");
        }
        match is_resource && line.starts_with("  name ") {
            true => line.replacen("= \"", &format!("= \"acc-{tag}"), 1),
            false => line.to_owned(),
        }
    };
    text.split_inclusive('\n').map(rename).collect()
}

/// Applies the examples as modules of one configuration, which costs three runs however many.
fn apply_together(examples: impl Iterator<Item = (&'static str, String)>) {
    let case = Case::new();
    let mut config = String::new();
    let mut names = Vec::new();
    for (number, (name, path)) in examples.enumerate() {
        fs::create_dir(case.path().join(name)).unwrap();
        let example = load(&path, &format!("{number}-"));
        case.write(&format!("{name}/main.tf"), &example);
        case.write(&format!("{name}/rig.tf"), crate::rig::REQUIRED_PROVIDERS);
        config += &format!("module {name:?} {{\n  source = \"./{name}\"\n}}\n");
        names.push(name);
    }
    case.configure(&config);
    let modules = case.command(&["get"]).output().unwrap();
    assert!(modules.status.success(), "{modules:?}");
    case.apply(&config);
    let state = case.state_file();
    for name in names {
        let mut resources = state["resources"].as_array().unwrap().iter();
        let is_shown =
            resources.any(|r| r["module"] == format!("module.{name}") && r["type"] == name);
        assert!(is_shown, "the example of {name} does not use it");
    }
}

fn apply_resource_examples(have_write_only: bool) {
    let plugin = opennebula_provider::plugin();
    // That one needs a backup, which `operations::recovery` makes for it.
    let names = plugin
        .resource_names()
        .filter(|name| *name != "opennebula_backup_restore");
    let examples = names.map(|name| (name, format!("resources/{name}/resource.tf")));
    apply_together(examples.filter(|(_, path)| load(path, "").contains("_wo ") == have_write_only));
}

#[test]
fn every_resource_example_applies() {
    apply_resource_examples(false);
}

#[test]
fn every_resource_example_that_needs_write_only_arguments_applies() {
    apply_resource_examples(true);
}

#[test]
fn every_data_source_example_applies() {
    let plugin = opennebula_provider::plugin();
    let names = plugin.data_source_names();
    apply_together(names.map(|name| (name, format!("data-sources/{name}/data-source.tf"))));
}

#[test]
fn the_provider_example_tags_what_it_makes() {
    let case = Case::new();
    let template = r#"resource "opennebula_template" "t" { name = "acc-t" }"#;
    case.apply(&(load("provider/provider.tf", "") + template));
    let object = case.object::<opennebula_client::kind::VmTemplate>("opennebula_template.t");
    assert_eq!(object.template.get("ENVIRONMENT"), Some("staging"));
}

#[test]
fn the_quickstart_gives_the_addresses_of_running_vms() {
    let case = Case::new();
    case.apply(&load("quickstart/main.tf", ""));
    let mut addresses = json!({});
    for index in 0..2 {
        let vm = case.object::<Vm>(&format!("opennebula_virtual_machine.web[{index}]"));
        assert!(vm.is_running(), "{vm} is {}", vm.state_name());
        addresses[&vm.name] = vm.field("TEMPLATE/NIC/IP").unwrap().into();
    }
    assert_eq!(case.output("addresses"), addresses);
}
