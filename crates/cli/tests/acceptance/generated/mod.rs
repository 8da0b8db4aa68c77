//! Tests made from a resource's declarations and its [fixture](crate::fixtures).
//!
//! Each argument has an instance of its own in one configuration, so a resource costs the same few
//! runs however many arguments it has. An instance is named after its argument: `os-arch`.

mod evidence;
mod keys;
mod traces;
mod trial;

use std::io::{self, Write};

use serde_json::{Map, Value, json};

pub use self::trial::Trial;
use crate::fixtures::Fixture;
use crate::rig::{Case, Workspace};

fn config(resource: &str, trials: &[Trial], arguments: impl Fn(&Trial) -> Value) -> String {
    let instances = trials.iter().map(|trial| (trial.label(), arguments(trial)));
    json!({ "resource": { resource: Map::from_iter(instances) } }).to_string()
}

pub fn prepare(resource: &str, fixture: &Fixture) -> (Case, Vec<Trial>) {
    let (case, mut trials) = prepare_all(resource, fixture);
    trials.retain(|trial| !trial.is_from_unset);
    (case, trials)
}

fn prepare_all(resource: &str, fixture: &Fixture) -> (Case, Vec<Trial>) {
    let plugin = opennebula_provider::plugin();
    let mut trials = trial::plan(plugin.resource_schema(resource).unwrap(), fixture);
    let case = Case::new();
    // These configurations make theirs in `switching::arguments`, one argument at a time.
    case.forgo_round_trips();
    trials.retain(|trial| {
        let applies = trial.sample.needs.is_none_or(|meets| meets(&case.cloud));
        if !applies {
            // Unlike `eprintln!`, this shows when the test passes.
            let address = trial.address(resource);
            writeln!(io::stderr(), "not applicable to this cloud: {address}").unwrap();
        }
        applies
    });
    case.cloud.new_user("owner");
    let locals = json!({ "locals": (fixture.by_hand)(&case.cloud) });
    case.write("locals.tf.json", &locals.to_string());
    case.write("support.tf", &fixture.support);
    (case, trials)
}

/// Sets each argument that changes in place, sees it on the server, and takes it back, which must leave no trace.
pub fn change_each_argument(resource: &str, fixture: &Fixture) {
    let (case, trials) = prepare_all(resource, fixture);
    if trials.is_empty() {
        // Each has been reported as not applicable, which none may be to the sandbox.
        assert!(case.cloud.is_real());
        return;
    }
    let apply = |arguments: fn(&Trial) -> Value| {
        let report = case.apply(&config(resource, &trials, arguments));
        let mut changes = report.changes();
        for trial in trials.iter().filter(|trial| trial.replaces()) {
            changes.remove(trial.address(resource).as_str());
        }
        let replaced = changes.into_iter().filter(|c| c.1 == "replace");
        assert_eq!(replaced.collect::<Vec<_>>(), []);
        let mut states = case.states();
        let observe = |trial: &Trial| {
            let state = states.remove(&trial.address(resource)).unwrap();
            ((fixture.observe)(&case.cloud, &state), state)
        };
        (trials.iter().map(observe).collect::<Vec<_>>(), report)
    };
    let (before, _) = apply(|trial| trial.before.clone());
    if trials.iter().any(|trial| trial.sample.refusal.is_some()) {
        let refused = |trial: &Trial| match trial.sample.refusal {
            Some(_) => trial.after.clone(),
            None => trial.before.clone(),
        };
        let report = case.update_is_refused(&config(resource, &trials, refused));
        for trial in &trials {
            if let Some(phrase) = trial.sample.refusal {
                report.assert_error(&[&format!("{}:", trial.address(resource)), phrase]);
            }
        }
    }
    let (changed, report) = apply(|trial| match trial.sample.refusal {
        Some(_) => trial.before.clone(),
        None => trial.after.clone(),
    });
    let (restored, _) = apply(|trial| trial.before.clone());

    let mut faults = Vec::new();
    for (index, trial) in trials.iter().enumerate() {
        if trial.sample.refusal.is_some() {
            continue;
        }
        if trial.sample.is_overridden {
            let address = format!("{}:", trial.address(resource));
            report.assert_warning(&[&address, trial.path.last().unwrap()]);
            continue;
        }
        let servers = [&before, &changed, &restored].map(|step| &step[index].0);
        let expected = evidence::expected(trial, &changed[index].1);
        let counts = expected
            .iter()
            .map(|sign| servers.map(|xml| sign.count_in(xml)));
        let counts: Vec<_> = counts.collect();
        let path = trial.path.join(".");
        if counts.iter().all(|[before, changed, _]| changed <= before) {
            faults.push(format!("{path}: none of {expected:?} is new on the server"));
        }
        let may_stay = traces::is_meant_to_stay(resource, trial);
        for (sign, [before, changed, restored]) in expected.iter().zip(counts) {
            if changed == 0 {
                faults.push(format!("{path}: the server lacks {sign:?}"));
            } else if restored > before && !may_stay {
                faults.push(format!("{path}: the server keeps {sign:?}"));
            }
        }
        let traces = traces::differences(servers[0], servers[2]);
        if !traces.is_empty() && !may_stay {
            faults.push(format!(
                "{}: once it is taken back, the server {}",
                trial.label(),
                traces.join(", ")
            ));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Creates an instance with each argument, and imports them all with a generated configuration.
pub fn import_by_id(resource: &str, fixture: &Fixture) {
    if let Some(phrase) = fixture.import_refusal {
        let case = Case::new();
        case.configure(&format!(
            "import {{\n  to = {resource}.it\n  id = \"1\"\n}}\n"
        ));
        let generate = ["plan", "-generate-config-out=generated.tf"];
        case.run(&generate).failed().assert_error(&[phrase]);
        return;
    }
    let (case, trials) = prepare(resource, fixture);
    case.apply(&config(resource, &trials, |trial| trial.after.clone()));
    let states = case.states();

    let elsewhere = Workspace::new(&case.cloud);
    let import = |trial: &Trial| {
        let address = trial.address(resource);
        let id = (fixture.import_id)(&states[&address]);
        format!("import {{\n  to = {address}\n  id = {id:?}\n}}\n")
    };
    let imports: String = trials.iter().map(import).collect();
    elsewhere.configure(&imports);
    let generate = ["plan", "-generate-config-out=generated.tf"];
    elsewhere.run(&generate).succeeded();
    let plan = elsewhere.plan(&imports);

    let mut faults = Vec::new();
    for trial in &trials {
        let (address, path) = (trial.address(resource), trial.path.join("."));
        let (state, change) = (&states[&address], plan.change(&address));
        if change["actions"] != json!(["no-op"]) {
            let [before, after] = [&change["before"], &change["after"]];
            let mut names = before.as_object().unwrap().keys();
            let name = names.find(|name| before[name] != after[name]);
            let shown = name.map(|name| format!("{name} {} -> {}", before[name], after[name]));
            faults.push(format!(
                "{path}: the plan is {} {shown:?}",
                change["actions"]
            ));
        }
        if trial.sample.is_overridden {
            continue;
        }
        let server = (fixture.observe)(&case.cloud, state);
        let imported = evidence::expected(trial, &change["before"]);
        for sign in evidence::expected(trial, state) {
            if sign.count_in(&server) == 0 {
                faults.push(format!("{path}: created without {sign:?}"));
            } else if trial.is_imported() && !imported.iter().any(|other| other.is_like(&sign)) {
                faults.push(format!("{path}: imported without {sign:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    unlock(&case, resource, &trials);
}

/// Lifts the lock that an instance was created with, which a destroy never does.
pub fn unlock(case: &Case, resource: &str, trials: &[Trial]) {
    if let Some(locked) = trials.iter().find(|trial| trial.path == ["lock"]) {
        let unlocked = |trial: &Trial| match trial.path[..] {
            ["lock"] => trial.before.clone(),
            _ => trial.after.clone(),
        };
        case.configure(&config(resource, trials, unlocked));
        let target = format!("-target={}", locked.address(resource));
        case.run(&["apply", "-auto-approve", &target]).succeeded();
        case.mark_settled();
    }
}
