//! The power states that an update passes through, so that the server takes each of its steps.

use opennebula_runtime::text::listed;
use opennebula_runtime::vm::Power;

use super::observed::Observed;
use super::step::{Action, Cost, Loss, Step};
use crate::framework::{Failure, Result};

/// What the configuration says of the VM's power.
#[derive(Clone, Copy, Default)]
pub struct Goal {
    /// The state to leave it in, if not the one that it has.
    pub state: Option<Power>,
    /// Whether it may be started for a step. Without `desired_state`, its power is not ours.
    pub may_start: bool,
    /// Whether it is stopped without asking its guest.
    pub is_hard: bool,
}

/// `steps` with the changes of power around them.
pub fn route(mut steps: Vec<Step>, goal: Goal, observed: &Observed) -> Result<Vec<Step>> {
    let current = observed.power;
    let target = match goal.state {
        None if observed.is_resume_pending && current == Power::Poweroff => Power::Running,
        state => state.unwrap_or(current),
    };
    let mut route = Vec::new();
    if matches!(current, Power::Hold | Power::Undeployed) {
        // Before it boots, a resize needs no restart.
        route.extend(steps.extract_if(.., |step| matches!(step.action, Action::Resize(_))));
    }
    let working = working_state(&steps, current, target, goal.may_start)
        .ok_or_else(|| refusal(&steps, observed))?;
    let mut reasons: Vec<_> = steps.iter().filter_map(|step| step.why_off).collect();
    reasons.dedup();
    let set_power = |power| Step::new(Action::SetPower(power), &[]);
    if working != current {
        route.push(set_power(working));
    }
    route.extend(steps);
    if target != working {
        route.push(set_power(target));
    }
    let costs = costs(current, working, target, &reasons, goal, observed);
    if let Some(first) = route
        .iter_mut()
        .find(|it| matches!(it.action, Action::SetPower(_)))
    {
        first.costs = costs;
    }
    Ok(route)
}

/// The state in which to make the steps. A VM that is off, or is to be, is changed while off, where no guest has to agree.
fn working_state(steps: &[Step], current: Power, target: Power, may_start: bool) -> Option<Power> {
    let all_allow = |power| steps.iter().all(|step| step.is_allowed(power));
    let unplugs =
        (steps.iter()).any(|it| matches!(it.action, Action::Detach { .. } | Action::Try { .. }));
    Some(match current {
        _ if steps.is_empty() => current,
        Power::Running => match target {
            Power::Undeployed if all_allow(target) => target,
            Power::Poweroff | Power::Undeployed => Power::Poweroff,
            _ if all_allow(current) => current,
            _ => Power::Poweroff,
        },
        _ if all_allow(current) => current,
        Power::Failed => return None,
        _ if !may_start => return None,
        // A guest that has only just been started cannot answer an unplug.
        Power::Hold | Power::Undeployed if unplugs => Power::Poweroff,
        _ => return working_state(steps, Power::Running, target, may_start),
    })
}

fn refusal(steps: &[Step], observed: &Observed) -> Failure {
    let needs_host = |step: &Step| !step.states.contains(&Power::Hold);
    let what = match steps.iter().any(needs_host) {
        true => "attach, detach or resize devices",
        false => "change its hardware or context",
    };
    let advice = match observed.power {
        Power::Hold => "Release it first, or set `pending = false` in the same apply.",
        Power::Failed => {
            "Recover it in OpenNebula first, or make a new VM with `apply -replace=ADDRESS`."
        }
        _ => "Resume it first, or set `desired_state`, which lets the provider do so.",
    };
    let state = &observed.state_name;
    Failure::new(format!("The server cannot {what} while it is {state}.")).advise(advice)
}

fn costs(
    current: Power,
    working: Power,
    target: Power,
    reasons: &[&str],
    goal: Goal,
    observed: &Observed,
) -> Vec<Cost> {
    let has_memory = |power| matches!(power, Power::Running | Power::Suspended | Power::Stopped);
    let mut costs = Vec::new();
    if has_memory(current) && has_memory(target) && !has_memory(working) {
        let text = format!("It restarts the VM, because {}.", listed(reasons));
        costs.push(Cost::new(Loss::Restart, text));
    } else if current == Power::Running && target != current {
        let text = format!(
            "It stops the VM, since `desired_state` is {}.",
            target.name()
        );
        costs.push(Cost::new(Loss::Stop, text));
    } else if target == Power::Running && goal.state.is_none() {
        let text = "It starts the VM. An earlier apply powered it off for a change, and ended before it ran again. To keep it off, set `desired_state = \"poweroff\"`.";
        costs.push(Cost::new(Loss::Start, text));
    } else if working != current && target != Power::Running {
        let state = &observed.state_name;
        let text = format!(
            "It runs the VM for a while, since the server cannot make this change while it is {state}. Afterwards the VM is {}.",
            target.name()
        );
        costs.push(Cost::new(Loss::Start, text));
    }
    let is_off = |power| matches!(power, Power::Poweroff | Power::Undeployed);
    let is_shut_down = has_memory(current) && (is_off(working) || is_off(target));
    if is_shut_down && !goal.is_hard {
        let text = "The guest is asked to shut down. If it has not by its host's own limit (SHUTDOWN_TIMEOUT, 180 s unless changed), the host cuts its power and reports success.";
        costs.push(Cost::new(Loss::Nothing, text));
    }
    let leaves_running = [working, target]
        .iter()
        .any(|power| ![current, Power::Running].contains(power))
        || (working == Power::Running && target != working);
    if leaves_running {
        costs.extend(dropped_snapshots(observed, "drops"));
    }
    costs
}

/// What a power-off costs beside the restart. `verb` follows "It".
pub fn dropped_snapshots(observed: &Observed, verb: &str) -> Vec<Cost> {
    if observed.driver.keeps_snapshots {
        return Vec::new();
    }
    let cost = |name| {
        let text = format!(
            "It {verb} the snapshot {name:?}, which this hypervisor does not keep once the VM stops."
        );
        Cost::new(Loss::Snapshot, text)
    };
    let snapshots = observed.vm.vectors("SNAPSHOT");
    snapshots
        .map(|it| cost(it.get("NAME").unwrap_or_default()))
        .collect()
}
