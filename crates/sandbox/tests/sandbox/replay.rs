//! Replays what was recorded from real servers, and demands the same replies.
//!
//! The sandbox's clock is moved by hand, so the outcome does not depend on the machine's speed.

use std::time::Duration;

use opennebula_sandbox::{Options, Sandbox, Version};
use serde_json::Value;

use crate::{client, compare, flow_replay};

const DELAY: Duration = Duration::from_secs(3600);
/// On the recorded server, a driver action lasted for about this many calls.
const CALLS_PER_DELAY: u32 = 8;
/// A request to OneFlow took much longer than a call.
const REQUESTS_PER_DELAY: u32 = 2;
const MAX_POLLS: u32 = 400;

/// Each reply that is known to differ: its recording, its line, and the one element that differs.
const KNOWN_DIFFERENCES: &[(&str, usize, &str)] = &[
    // 6.10 leaves the scheduler's complaint on a VM that it placed later. The sandbox removes it.
    ("oneflow-6.10", 86, "VM/USER_TEMPLATE/SCHED_MESSAGE"),
    ("oneflow-6.10", 207, "VM/USER_TEMPLATE/SCHED_MESSAGE"),
];

/// Replays a recording on a fresh cloud. Fails if a reply differs that is not known to, or agrees
/// although it is listed.
pub fn replay(name: &str, version: Version) {
    let sandbox = Sandbox::start(Options {
        delay: DELAY,
        version,
        ..Options::default()
    })
    .unwrap();
    let path = format!(
        "{}/tests/recordings/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    );
    let known = KNOWN_DIFFERENCES.iter().filter(|known| known.0 == name);
    let mut unmet = Vec::from_iter(known.map(|&(_, line, element)| (line, element)));
    let (mut total, mut faults) = (0, Vec::new());
    for (index, line) in std::fs::read_to_string(path).unwrap().lines().enumerate() {
        let step: Value = serde_json::from_str(line).unwrap();
        let Some(method) = step["call"].as_str().or(step["path"].as_str()) else {
            continue;
        };
        let reply = perform(&sandbox, method, &step);
        let differences = match step.get("http") {
            Some(_) => flow_replay::differences(&step, &reply),
            None => compare::replies(&step["reply"], &reply),
        };
        total += 1;
        let number = index + 1;
        for difference in differences.iter().take(12) {
            let is_it = |&(line, element): &(usize, &str)| {
                line == number && difference.starts_with(&format!("{element}:"))
            };
            match unmet.iter().position(is_it) {
                Some(position) => _ = unmet.remove(position),
                None => faults.push(format!("{name}:{number} {method}: {difference}")),
            }
        }
        if let Some(wording) = compare::wording(&step["reply"], &reply) {
            println!("{name}:{number} {method}: (wording only) {wording}");
        }
    }
    for (line, element) in unmet {
        faults.push(format!(
            "{name}:{line}: {element} agrees now, so take it off the list"
        ));
    }
    assert!(total > 0, "{name} has no calls");
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn perform(sandbox: &Sandbox, method: &str, step: &Value) -> Value {
    let session = step["session"].as_str().unwrap_or(client::ADMIN);
    let mut reply = Value::Null;
    for _ in 0..MAX_POLLS {
        reply = if step.get("http").is_some() {
            sandbox.advance(DELAY / REQUESTS_PER_DELAY);
            flow_replay::request(sandbox, step)
        } else {
            sandbox.advance(DELAY / CALLS_PER_DELAY);
            client::call(sandbox, session, method, &step["params"])
        };
        if has_settled(step, &reply) {
            break;
        }
    }
    reply
}

fn has_settled(step: &Value, reply: &Value) -> bool {
    if step.get("http").is_some() {
        return flow_replay::has_settled(step, reply);
    }
    if let Some(conditions) = step["until"].as_object() {
        let holds =
            |xml, path, value: &Value| client::texts(xml, path).iter().any(|text| value == text);
        return reply[0] == true
            && reply[1].as_str().is_some_and(|xml| {
                conditions
                    .iter()
                    .all(|(path, value)| holds(xml, path, value))
            });
    }
    let awaits_error = step.get("until_error").is_some() || step["reply"][2] == 1024;
    !awaits_error || reply[0] == false
}

macro_rules! recordings {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            replay(&stringify!($name).replace('_', "-"), Version::V7_4);
        }
    )*};
}

recordings!(
    template_language,
    vm_lifecycle,
    vm_disks,
    vm_nics_and_context,
    images_and_security_groups,
    networks,
    errors_and_pools,
    users_groups_quotas_acls,
    clusters_hosts_datastores_vdcs,
    routers_and_marketplaces,
    oneflow
);

#[test]
fn oneflow_on_6_10() {
    replay("oneflow-6.10", Version::V6_10);
}
