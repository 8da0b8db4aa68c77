//! States that the official binary and our releases wrote, in `states/WRITER/RESOURCE.json`.
//!
//! A release's folder never changes. `cargo xtask test --save-states NAME` writes to `unreleased`.
//! Their cloud is gone, so they are planned without a refresh.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::round_trip::changes;
use crate::rig::{Case, Workspace};

const OFFICIAL: &str = "official-1.5.0";
const UNRELEASED: &str = "unreleased";

#[derive(Serialize, Deserialize)]
pub struct Saved {
    files: BTreeMap<String, String>,
    state: Value,
    /// The resources that may plan an update: the cloud differed, or only a refresh completes them.
    pub changed: BTreeSet<String>,
}

impl Saved {
    pub fn of(case: &Case) -> Self {
        let read = |name| {
            let text = fs::read_to_string(case.path().join(name)).unwrap();
            text.replace(&case.cloud.prefix, "acc-")
        };
        let files = ["main.tf.json", "locals.tf.json", "support.tf"];
        Self {
            files: files.map(|name| (name.to_owned(), read(name))).into(),
            state: read("terraform.tfstate").parse().unwrap(),
            changed: BTreeSet::new(),
        }
    }

    /// As ours, in place of any that is not released yet.
    pub fn save(&self, resource: &str) {
        self.write(&file(UNRELEASED, resource));
    }

    /// As the official binary's, unless there is one.
    pub fn save_as_official(&self, resource: &str) {
        let file = file(OFFICIAL, resource);
        if !file.exists() {
            self.write(&file);
        }
    }

    fn write(&self, file: &Path) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let text = serde_json::to_string(self).unwrap();
        fs::write(file, text.replace("{\"mode\":", "\n{\"mode\":") + "\n").unwrap();
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/acceptance/switching/states")
}

pub fn is_wanted() -> bool {
    env::var_os("ACCEPTANCE_SAVE_STATES").is_some()
}

fn file(writer: &str, resource: &str) -> PathBuf {
    folder().join(writer).join(format!("{resource}.json"))
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())
}

/// A state whose resource is gone or renamed would no longer be opened by any test.
#[test]
fn each_is_of_a_resource() {
    let plugin = opennebula_provider::plugin();
    for writer in names_in(&folder()) {
        for name in names_in(&folder().join(&writer)) {
            let schema = plugin.resource_schema(name.trim_end_matches(".json"));
            assert!(schema.is_ok(), "{writer}/{name} is of no resource");
        }
    }
}

/// Demands that each state of `resource` plans empty, that one of them is ours, and that one is the
/// official binary's if that has the resource.
pub fn check(resource: &str) {
    let case = Case::new();
    // Unknown settings keep the provider from the cloud.
    let offline = "resource \"terraform_data\" \"later\" {}\n\
                   provider \"opennebula\" { endpoint = terraform_data.later.id }\n";
    let writers = names_in(&folder()).filter(|writer| file(writer, resource).exists());
    let writers = Vec::from_iter(writers);
    for writer in &writers {
        let text = fs::read_to_string(file(writer, resource)).unwrap();
        let saved: Saved = serde_json::from_str(&text).unwrap();
        let workspace = Workspace::new(&case.cloud);
        workspace.configure(offline);
        // OpenTofu takes Terraform's registry for its own, but not the other way round.
        let state = saved
            .state
            .to_string()
            .replace("registry.opentofu.org", "registry.terraform.io");
        let state = ("terraform.tfstate".to_owned(), state);
        for (name, text) in saved.files.into_iter().chain([state]) {
            fs::write(workspace.path().join(name), text).unwrap();
        }
        let mut changes = changes(&workspace, &[]).unwrap_or_else(|report| panic!("{report}"));
        changes.retain(|address, change| !(change.is_update && saved.changed.contains(address)));
        let changes = BTreeMap::from_iter(changes.into_iter().map(|(at, it)| (at, it.values)));
        assert!(changes.is_empty(), "{writer}: {changes:#?}");
    }
    let name = resource.trim_start_matches("opennebula_");
    assert!(
        writers.iter().any(|writer| writer != OFFICIAL),
        "there is no state of {resource}; run `cargo xtask test --save-states {name}`"
    );
    let official: Value = include_str!("../official/schema.json").parse().unwrap();
    assert!(
        official["resources"].get(resource).is_none() || file(OFFICIAL, resource).exists(),
        "{OFFICIAL} has no state of {resource}; run `cargo xtask test --official PATH --save-states {name}`"
    );
}
