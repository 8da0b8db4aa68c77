//! Apply with the official binary, plan and change something with ours, and plan with it again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, thread};

use serde_json::Value;

use super::way_back::strip_identities;
use crate::rig::{PROVIDER, Report, Workspace};

const NEW_TAG: &str = r#"provider "opennebula" {
  default_tags { tags = { switched = "yes" } }
}"#;

/// Arguments for which our first plan is rightly not empty, as `TYPE.PATH` or `.PATH`, with the reason.
const REALLY_DIFFERENT: &[(&str, &str)] = &[
    (
        "opennebula_template.context.WINPATH",
        "The official binary doubles backslashes.",
    ),
    (
        "opennebula_marketplace_appliance.group",
        "The official binary does not send it.",
    ),
    (
        "opennebula_virtual_network.reservation_first_ip",
        "The official binary stores it unasked, and plans to drop it too. Only the state changes.",
    ),
    (
        ".unmanaged_disk",
        "A block adopts the disk that the official binary lost track of.",
    ),
];
/// Likewise for the official binary's plan after ours has applied. The guide to switching lists them.
const SEEN_ON_THE_WAY_BACK: &[(&str, &str)] = &[
    (
        "opennebula_marketplace_appliance.version",
        "The server gives a new appliance 0.0, which only the official binary erases.",
    ),
    (
        "opennebula_virtual_machine_group.role.name",
        "It reads roles by ID, and one that we add or rename comes last.",
    ),
    (
        "opennebula_virtual_machine_group.tags_all.switched",
        "The server refuses to update a group that has VMs, so the new default tag waits.",
    ),
    (
        ".os.firmware_secure",
        "The server takes only YES, and the official binary reads only true.",
    ),
    ("opennebula_datastore.ceph.local_storage", CEPH),
    ("opennebula_datastore.ceph.trash", CEPH),
    (".os.machine", FILLED_IN),
    (".os.kernel", FILLED_IN),
    (".os.initrd", FILLED_IN),
];
const FILLED_IN: &str = "It wants to clear what the server filled in, on VMs of its own too.";
const CEPH: &str = "It does not read `local_storage`, so the whole block differs.";

fn listed(list: &[(&str, &'static str)], address: &str, path: &str) -> Option<&'static str> {
    let kind = address
        .split('.')
        .find(|it| it.starts_with("opennebula_"))?;
    let entry = list
        .iter()
        .find(|it| it.0 == path || it.0 == format!("{kind}{path}"));
    entry.map(|(_, reason)| *reason)
}

pub fn official() -> Option<PathBuf> {
    env::var_os("ACCEPTANCE_OFFICIAL").map(PathBuf::from)
}

/// Adds a line to what `cargo xtask test` counts.
pub fn tally(outcome: &str, count: usize, detail: &str) {
    let (thread, file) = (thread::current(), env::var_os("ACCEPTANCE_TALLY"));
    let (test, detail) = (thread.name().unwrap(), detail.replace('\n', " "));
    let line = format!("{outcome}\t{count}\t{test}\t{detail}\n");
    eprint!("{line}");
    if let Some(file) = file {
        let file = OpenOptions::new().create(true).append(true).open(file);
        file.unwrap().write_all(line.as_bytes()).unwrap();
    }
}

/// What a plan would do to one resource.
pub struct Change {
    pub is_update: bool,
    /// The values before and after, by path.
    pub values: BTreeMap<String, String>,
}

pub type Changes = BTreeMap<String, Change>;

/// Plans the current configuration.
pub fn changes(workspace: &Workspace, options: &[&str]) -> Result<Changes, Report> {
    let pace = pace(&workspace.state_file().to_string());
    let report = workspace.run(&[&["plan", "-out=plan", pace], options].concat());
    if !report.is_success() {
        return Err(report);
    }
    let is_ours = |address: &str| !address.starts_with("data.") && address.contains("opennebula_");
    if !report.changes().into_keys().any(is_ours) {
        return Ok(Changes::new());
    }
    let plan = workspace.run(&["show", "plan"]).messages.pop().unwrap();
    let mut changes = Changes::new();
    for resource in plan["resource_changes"].as_array().unwrap() {
        let change = &resource["change"];
        if !is_ours(resource["address"].as_str().unwrap()) {
            continue;
        }
        // Only the state learns that a secret is sensitive, or no longer is.
        let only_marks = change["actions"][0] == "update"
            && change["before"] == change["after"]
            && change["before_sensitive"] != change["after_sensitive"];
        if only_marks {
            tally(
                "updates of nothing but sensitivity",
                1,
                &resource["address"].to_string(),
            );
        } else if resource["mode"] == "managed" && change["actions"][0] != "no-op" {
            let mut values = BTreeMap::new();
            let shown = match &change["replace_paths"] {
                Value::Null => change["actions"].to_string(),
                paths => format!("replaced for {paths}"),
            };
            let is_update = change["actions"][0] == "update";
            if is_update || !change["replace_paths"].is_null() {
                let sides = ["before", "after", "after_unknown"].map(|side| &change[side]);
                differences("", sides, &mut values);
            }
            if !is_update || values.is_empty() {
                values.insert(String::new(), shown);
            }
            let address = resource["address"].as_str().unwrap().to_owned();
            changes.insert(address, Change { is_update, values });
        }
    }
    Ok(changes)
}

/// How many resources of a configuration or a state to work on at once.
fn pace(resources: &str) -> &'static str {
    // The official binary sleeps for seconds after each call. But it cannot start two services from
    // one template at once, and now and then it crashes when it reads several from OneFlow.
    match resources.contains("\"opennebula_service") {
        true => "-parallelism=1",
        false => "-parallelism=40",
    }
}

/// The known values that differ. A path leaves out the index of the first block.
fn differences(path: &str, sides: [&Value; 3], found: &mut BTreeMap<String, String>) {
    match sides {
        [before, after, unknown] if before == after || *unknown == true => {}
        [Value::Object(before), Value::Object(after), _] => {
            for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
                differences(&format!("{path}.{key}"), sides.map(|it| &it[key]), found);
            }
        }
        [Value::Array(before), Value::Array(after), _] if before.len() == after.len() => {
            (0..before.len()).for_each(|at| differences(path, sides.map(|it| &it[at]), found));
        }
        [before, after, _] => drop(found.insert(path.to_owned(), format!("{before} -> {after}"))),
    }
}

pub struct Trip<'a> {
    workspace: &'a Workspace,
    official: &'a Path,
    /// What the official binary plans for its own fresh state. We need not do better.
    unsettled: Changes,
    pub faults: Vec<String>,
    /// The resources whose first plan under us is not empty.
    pub changed: BTreeSet<String>,
}

impl<'a> Trip<'a> {
    /// Applies with the official binary, unless it cannot.
    pub fn start(
        workspace: &'a Workspace,
        official: &'a Path,
        config: &str,
    ) -> Result<Self, Report> {
        workspace.use_provider(official);
        workspace.configure(config);
        let report = workspace.run(&["apply", "-auto-approve", pace(config)]);
        if !report.is_success() {
            return Err(report);
        }
        Ok(Self {
            unsettled: changes(workspace, &[])?,
            workspace,
            official,
            faults: Vec::new(),
            changed: BTreeSet::new(),
        })
    }

    /// Takes anew what the official binary plans for its own work.
    pub fn note_unsettled(&mut self) {
        self.unsettled = changes(self.workspace, &[]).unwrap_or_else(|report| panic!("{report}"));
    }

    pub fn plan_with_ours(&mut self) {
        self.workspace.use_provider(Path::new(PROVIDER));
        for (address, change) in self.plan("ours") {
            for (path, values) in &change.values {
                let reason = listed(REALLY_DIFFERENT, &address, path);
                // Whatever the official binary plans, we clear nothing that nobody configured.
                let excuse = if values.ends_with("-> \"\"") {
                    None
                } else {
                    self.excuse(&address, path)
                };
                let said = format!("{address}{path}: {values}");
                match reason.or(excuse) {
                    Some(reason) if change.is_update => {
                        tally(
                            "arguments that really differ",
                            1,
                            &format!("{said}. {reason}"),
                        );
                    }
                    _ => self.faults.push(format!("ours plans {said}")),
                }
            }
            self.changed.insert(address);
        }
    }

    pub fn apply_with_ours(&mut self, config: &str) {
        self.workspace.use_provider(Path::new(PROVIDER));
        let report = self.workspace.try_apply(config);
        if !report.is_success() {
            self.faults.push(format!("ours fails to {report}"));
        }
        let changes = report.changes().into_iter();
        let replaced = changes.filter(|(_, action)| !["update", "read"].contains(action));
        (self.faults)
            .extend(replaced.map(|(address, action)| format!("ours did {action} {address}")));
    }

    pub fn plan_with_official(&mut self) {
        self.workspace.use_provider(self.official);
        strip_identities(self.workspace);
        for (address, change) in self.plan("the official binary") {
            for (path, values) in change.values {
                if let Some(reason) = listed(SEEN_ON_THE_WAY_BACK, &address, &path) {
                    let said = format!("{address}{path}: {values}. {reason}");
                    tally("known differences on the way back", 1, &said);
                } else if self.excuse(&address, &path).is_none() {
                    (self.faults).push(format!(
                        "the official binary plans {address}{path}: {values}"
                    ));
                }
            }
        }
        self.workspace.use_provider(Path::new(PROVIDER));
    }

    fn excuse(&self, address: &str, path: &str) -> Option<&'static str> {
        let is_theirs = self.unsettled.get(address)?.values.contains_key(path);
        if is_theirs {
            Some("The official binary plans this for its own state too.")
        } else {
            None
        }
    }

    fn plan(&mut self, who: &str) -> Changes {
        changes(self.workspace, &[]).unwrap_or_else(|report| {
            self.faults.push(format!("{who} fails to {report}"));
            Changes::new()
        })
    }
}

/// Takes a configuration that a test has applied on the round trip, and returns the faults.
pub fn repeat(workspace: &Workspace, official: &Path, config: &str) -> Vec<String> {
    let mut trip = match Trip::start(workspace, official, config) {
        Ok(trip) => trip,
        Err(report) => {
            let reason = report.errors().into_iter().next().unwrap_or_default();
            tally("configurations that it cannot apply", 1, &reason);
            workspace.use_provider(Path::new(PROVIDER));
            return Vec::new();
        }
    };
    trip.plan_with_ours();
    // Before 1.0 there were no default tags; then our change is only to rewrite the state.
    let has_defaults = workspace.state_file().to_string().contains("default_tags");
    let name = match config.contains("provider \"opennebula\"") {
        true => "tag_override.tf",
        false => "tag.tf",
    };
    workspace.write(name, if has_defaults { NEW_TAG } else { "" });
    trip.apply_with_ours(config);
    trip.plan_with_official();
    workspace.write(name, "");
    let outcome = match trip.faults.is_empty() {
        true => "configurations that made the round trip",
        false => "configurations that FAILED",
    };
    tally(outcome, 1, &trip.faults.join("; "));
    trip.faults
}
