//! The round trip for each argument of a resource, with the instances of its generated tests.

use std::collections::BTreeSet;
use std::path::Path;

use opennebula_client::Object;
use opennebula_client::kind::Host;
use serde_json::Value;

use super::round_trip::{Trip, changes, official, tally};
use super::saved::{self, Saved};
use crate::fixtures::Fixture;
use crate::generated::{Trial, prepare, unlock};
use crate::rig::{Case, PROVIDER, Report};

/// The line of the first instance in [`config`].
const FIRST_LINE: usize = 2;

/// Without the official binary, opens the states that were saved. With it, makes the round trip.
pub fn switch(resource: &str, fixture: &Fixture) {
    if saved::is_wanted() {
        save_ours(resource, fixture);
    }
    match official() {
        Some(official) => round_trip(resource, fixture, &official),
        None => saved::check(resource),
    }
}

fn save_ours(resource: &str, fixture: &Fixture) {
    let (case, mut trials) = instances(resource, fixture);
    // Every tool must be able to open the state.
    trials.retain(|trial| trial.members.iter().all(|member| !member.is_write_only));
    case.try_apply(&config(resource, &trials, |trial| &trial.after))
        .succeeded();
    Saved::of(&case).save(resource);
    unlock(&case, resource, &trials);
}

/// One instance to a line, so that an error's line tells which.
fn config(resource: &str, trials: &[Trial], arguments: fn(&Trial) -> &Value) -> String {
    let line = |trial: &Trial| format!("{:?}: {}", trial.label(), arguments(trial));
    let lines = Vec::from_iter(trials.iter().map(line)).join(",\n");
    format!("{{\"resource\": {{{resource:?}: {{\n{lines}\n}}}}}}")
}

/// One for each argument, or a plain one if the resource has no argument to vary.
fn instances(resource: &str, fixture: &Fixture) -> (Case, Vec<Trial>) {
    let (case, mut trials) = prepare(resource, fixture);
    if trials.is_empty() {
        let base: Value = fixture
            .base
            .to_string()
            .replace("{n}", "1")
            .parse()
            .unwrap();
        trials.push(Trial {
            is_from_unset: false,
            path: vec!["base"],
            members: Vec::new(),
            sample: Default::default(),
            before: base.clone(),
            after: base,
        });
    }
    (case, trials)
}

fn round_trip(resource: &str, fixture: &Fixture, official: &Path) {
    let (case, mut theirs) = instances(resource, fixture);
    keep_official_time_limits(resource, &mut theirs);
    let all = |trials: &[Trial]| config(resource, trials, |trial| &trial.after);
    let trip = loop {
        match Trip::start(&case, official, &all(&theirs)) {
            Ok(trip) => break Some(trip),
            Err(report) if drop_refused(&mut theirs, &report) => {}
            Err(report) => {
                let errors = report.errors();
                let is_unknown = errors.iter().any(|it| it.contains("Invalid resource type"));
                assert!(is_unknown, "the official binary fails to {report}");
                tally("resources that it lacks", 1, "");
                break None;
            }
        }
    };
    let mut faults = Vec::new();
    if let Some(mut trip) = trip {
        if resource == "opennebula_host" {
            // It sets `overcommit` against a size of 0, which shows only once the host has reported.
            for address in case.states().keys().filter(|it| it.starts_with(resource)) {
                let has_size =
                    |host: &Object<Host>| host.field("HOST_SHARE/TOTAL_MEM") != Some("0");
                case.cloud.wait_until(case.id(address), has_size);
            }
            trip.note_unsettled();
        }
        let mut state = Saved::of(&case);
        trip.plan_with_ours();
        state.changed = trip.changed.clone();
        if saved::is_wanted() {
            let unrefreshed = changes(&case, &["-refresh=false"]);
            (state.changed).extend(
                unrefreshed
                    .unwrap_or_else(|report| panic!("{report}"))
                    .into_keys(),
            );
            state.save_as_official(resource);
        }
        trip.apply_with_ours(&config(resource, &theirs, |trial| {
            match is_for_good(trial) {
                true => &trial.after,
                false => &trial.before,
            }
        }));
        trip.apply_with_ours(&all(&theirs));
        trip.plan_with_official();

        // State that is ours from the start.
        case.sweep_after_official();
        case.try_apply(&all(&theirs)).succeeded();
        trip.plan_with_official();
        faults = trip.faults;
        if faults.is_empty() {
            tally("resources that made the round trip", 1, "");
            tally("arguments that made the round trip", theirs.len(), "");
        } else {
            tally("resources that FAILED", 1, &faults.join("; "));
        }
    } else {
        case.use_provider(Path::new(PROVIDER));
    }
    case.sweep_after_official();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Every instance has all of our `timeouts`, some of which the official binary would refuse.
fn keep_official_time_limits(resource: &str, trials: &mut [Trial]) {
    let schema = crate::official::schema();
    let known =
        &schema["resources"][resource]["block"]["blocks"]["timeouts"]["block"]["attributes"];
    for trial in trials {
        for arguments in [&mut trial.before, &mut trial.after] {
            match (known.as_object(), arguments["timeouts"].as_object_mut()) {
                (Some(known), Some(limits)) => limits.retain(|name, _| known.contains_key(name)),
                _ => drop(arguments.as_object_mut().unwrap().remove("timeouts")),
            }
        }
    }
}

/// Whether an instance that was created with the argument cannot lose it in place.
fn is_for_good(trial: &Trial) -> bool {
    trial.replaces() || trial.sample.refusal.is_some() || trial.label() == "graphics-random_passwd"
}

/// Drops the instances that the official binary has refused. False if that cannot help.
fn drop_refused(trials: &mut Vec<Trial>, report: &Report) -> bool {
    let diagnostics = report.messages.iter().map(|message| &message["diagnostic"]);
    let errors = diagnostics
        .filter(|it| it["severity"] == "error" && it["range"]["filename"] == "main.tf.json");
    let mut refused = BTreeSet::new();
    for error in errors {
        let line = error["range"]["start"]["line"].as_u64().unwrap() as usize;
        let trial = line.checked_sub(FIRST_LINE).and_then(|at| trials.get(at));
        if let Some(label) = trial.map(Trial::label).filter(|it| !refused.contains(it)) {
            let said = format!("{label}: {} {}", error["summary"], error["detail"]);
            tally("arguments that it lacks or cannot apply", 1, &said);
            refused.insert(label);
        }
    }
    trials.retain(|trial| !refused.contains(&trial.label()));
    !refused.is_empty() && !trials.is_empty()
}
