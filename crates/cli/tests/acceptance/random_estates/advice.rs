//! Doing what an error says, as a user would. An error that says none of this fails the test.

use opennebula_client::kind::Vm;
use serde_json::json;

use super::estate::Estate;
use crate::rig::{Case, Report};

/// Follows the advice of one error, short of applying everything again. Returns what it was.
pub fn follow(case: &Case, report: &Report, before: &Estate, wanted: &Estate) -> &'static str {
    eprint!("{report}");
    let errors = report.errors();
    const FREE_FIRST: [&str; 3] = [
        "Detach it there first",
        "free it first",
        "apply once without its block",
    ];
    const OTHERS: [&str; 5] = [
        "UNLOCK",
        "apply -target=",
        "lan and apply again",
        "Apply again to create it anew",
        "Choose another name",
    ];
    for error in &errors {
        assert!(
            FREE_FIRST
                .iter()
                .chain(&OTHERS)
                .any(|advice| error.contains(advice)),
            "no advice to follow in: {error}"
        );
    }
    let saying =
        |phrase: &str| Vec::from_iter(errors.iter().filter(|error| error.contains(phrase)));
    let (locked, in_use) = (saying("UNLOCK"), saying("apply -target="));
    if !locked.is_empty() {
        // A VM that is to go must first come back into the configuration.
        let mut estate = before.unlocked();
        let named = vms_in(case, &locked);
        for (key, vm) in &mut estate.vms {
            vm.is_locked = before.vms[key].is_locked
                && !named.contains(&format!("opennebula_virtual_machine.v{key}"));
        }
        apply_only(case, &estate, &named);
        "advice to unlock"
    } else if !in_use.is_empty() {
        let holders = with_attachments(case, vms_in(case, &in_use));
        if apply_only(case, wanted, &holders) {
            return "advice to apply the holder first";
        }
        apply_only(case, &without_new_uses(before, wanted), &holders);
        "advice to remove only the use first"
    } else if FREE_FIRST.iter().any(|advice| !saying(advice).is_empty()) {
        case.try_apply(&without_new_uses(before, wanted).config());
        "advice to free a device first"
    } else {
        assert!(
            saying("Choose another name").is_empty(),
            "a name did not pass on: {report}"
        );
        "advice to plan again"
    }
}

/// `wanted`, in which VMs give up what they are to, and take nothing new.
fn without_new_uses(before: &Estate, wanted: &Estate) -> Estate {
    let mut freed = wanted.clone();
    for (key, vm) in &mut freed.vms {
        let old = before.vms.get(key);
        vm.disks.retain(|key, disk| {
            old.and_then(|old| old.disks.get(key))
                .is_some_and(|old| old.image == disk.image)
        });
        vm.nics
            .retain(|key, _| old.is_some_and(|old| old.nics.contains_key(key)));
    }
    freed
}

/// The addresses of the VMs that the errors name.
fn vms_in(case: &Case, errors: &[&String]) -> Vec<String> {
    let is_named = |address: &String| {
        let mention = format!("virtual machine {}", case.id::<Vm>(address));
        let mut rests = errors
            .iter()
            .flat_map(|error| error.split(&mention).skip(1));
        rests.any(|rest| !rest.starts_with(char::is_numeric))
    };
    let vms = case
        .states()
        .into_keys()
        .filter(|it| it.starts_with("opennebula_virtual_machine."));
    vms.filter(is_named).collect()
}

fn with_attachments(case: &Case, mut vms: Vec<String>) -> Vec<String> {
    let ids = Vec::from_iter(
        vms.iter()
            .map(|address| json!(case.id::<Vm>(address).get())),
    );
    let mut attachments = case.states();
    attachments.retain(|_, state| ids.contains(&state["virtual_machine_id"]));
    vms.extend(attachments.into_keys());
    vms
}

/// Says whether it succeeded. What it leaves undone shows in the apply that follows.
fn apply_only(case: &Case, estate: &Estate, addresses: &[String]) -> bool {
    assert!(!addresses.is_empty(), "the advice names nothing to apply");
    case.configure(&estate.config());
    let targets = Vec::from_iter(addresses.iter().map(|address| format!("-target={address}")));
    let arguments = ["apply", "-auto-approve"]
        .into_iter()
        .chain(targets.iter().map(String::as_str));
    let report = case.run(&Vec::from_iter(arguments));
    let is_success = report.is_success();
    if !is_success {
        eprint!("{}", report.failed());
    }
    is_success
}
