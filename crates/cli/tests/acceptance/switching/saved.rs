//! States that the official binary and our releases wrote, in `states/WRITER/RESOURCE.json`.
//!
//! Their cloud is gone, so they are planned without a refresh.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::round_trip::changes;
use crate::rig::{Case, Workspace};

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

    pub fn into_json(self) -> Value {
        serde_json::to_value(self).unwrap()
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/acceptance/switching/states")
}

pub fn is_wanted() -> bool {
    env::var_os("ACCEPTANCE_SAVE_STATES").is_some()
}

pub fn save(resource: &str, by_writer: Map<String, Value>) {
    for (writer, saved) in by_writer {
        let folder = folder().join(writer);
        fs::create_dir_all(&folder).unwrap();
        let lines = saved.to_string().replace("{\"mode\":", "\n{\"mode\":");
        fs::write(folder.join(format!("{resource}.json")), lines + "\n").unwrap();
    }
}

/// Demands that each state of `resource` plans empty, and that there is one of the official binary's.
pub fn check(resource: &str) {
    let case = Case::new();
    // Unknown settings keep the provider from the cloud.
    let offline = "resource \"terraform_data\" \"later\" {}\n\
                   provider \"opennebula\" { endpoint = terraform_data.later.id }\n";
    let mut writers = Vec::new();
    for writer in fs::read_dir(folder()).unwrap().map(|it| it.unwrap().path()) {
        let Ok(text) = fs::read_to_string(writer.join(format!("{resource}.json"))) else {
            continue;
        };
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
        assert!(changes.is_empty(), "{}: {changes:#?}", writer.display());
        writers.push(writer.file_name().unwrap().to_str().unwrap().to_owned());
    }
    let official: Value = include_str!("../official/schema.json").parse().unwrap();
    let is_official = official["resources"].get(resource).is_some();
    let expected = [env!("CARGO_PKG_VERSION"), "official-1.5.0"];
    for writer in &expected[..1 + usize::from(is_official)] {
        assert!(
            writers.iter().any(|it| it == writer),
            "{writer} has no state of {resource}; run `cargo xtask test --official PATH --save-states {resource}`"
        );
    }
}
