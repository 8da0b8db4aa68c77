//! The step that moves a VM, and what the plan says of it.

use opennebula_runtime::vm::Power;
use opennebula_runtime::vm::placement::Method;

use super::observed::Observed;
use super::route::{Goal, dropped_snapshots};
use super::{Action, Cost, Draft, Loss, Step};

/// It comes first, since the other steps may need the room that the new host has.
pub fn draft(observed: &Observed, goal: Goal, draft: &mut Draft) {
    if matches!(goal.state, Some(Power::Undeployed | Power::Stopped)) {
        return;
    }
    if observed.may_migrate {
        let text = "It may migrate the VM, depending on values that are not known yet. One with PCI devices is restarted for that.";
        draft.remarks.push(Cost::new(Loss::Move, text));
    }
    if let Some(migration) = &observed.migration {
        let states = &[Power::Running, Power::Poweroff, Power::Suspended];
        let step = Step::new(Action::Migrate(migration.clone()), states);
        draft.steps.push(match migration.method() {
            Method::Off(reason) => Step {
                states: Step::ON_A_HOST,
                ..step.only_while_off(reason)
            },
            _ => step,
        });
    }
}

/// How it goes depends on the power state that the route has given the step.
pub fn word(steps: &mut [Step], observed: &Observed) {
    let mut power = observed.power;
    for Step { action, costs, .. } in steps {
        let migration = match action {
            Action::SetPower(next) => {
                power = *next;
                continue;
            }
            Action::Migrate(migration) => migration,
            _ => continue,
        };
        let how = match (power, migration.method()) {
            (Power::Running, Method::Paused(reason)) => {
                format!("not live, because {reason}. The guest is paused meanwhile")
            }
            (Power::Running, _) => "live. The guest keeps running".to_owned(),
            (Power::Suspended, _) => "while it is suspended".to_owned(),
            _ => "while it is off".to_owned(),
        };
        let to = migration.destination();
        let datastore = to.datastore.map(|id| format!(" and datastore {id}"));
        let text = format!(
            "It migrates the VM to host {}{}, {how}.",
            to.host,
            datastore.unwrap_or_default()
        );
        costs.push(Cost::new(Loss::Move, text));
        if power == observed.power {
            costs.extend(dropped_snapshots(observed, "drops"));
        }
    }
}
