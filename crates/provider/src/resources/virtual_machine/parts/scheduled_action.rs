//! Actions that the server runs on a VM at set times.

use opennebula_client::{Client, Vector};
use opennebula_runtime::vm::Vm;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model};

use super::part::{PartId, VmPart, added_id};
use crate::framework::{Operation, Result, codec, time};

const VECTOR: &str = "SCHED_ACTION";

/// In the order of the server's numbers.
const REPEATS: &[&str] = &["weekly", "monthly", "yearly", "hourly"];
const ENDS_NEVER: i32 = 0;
const ENDS_AFTER: i32 = 1;
const ENDS_AT: i32 = 2;

const ACTIONS: &[&str] = &[
    "backup",
    "disk-snapshot-create",
    "disk-snapshot-delete",
    "disk-snapshot-revert",
    "hold",
    "poweroff",
    "poweroff-hard",
    "reboot",
    "reboot-hard",
    "release",
    "resume",
    "snapshot-create",
    "snapshot-delete",
    "snapshot-revert",
    "stop",
    "suspend",
    "terminate",
    "terminate-hard",
    "undeploy",
    "undeploy-hard",
];

/// An action that OpenNebula runs on a VM at a set time, once or repeatedly.
///
/// Leave the VM's `desired_state` unset if the action changes its state.
#[derive(Clone, Default, Model)]
pub struct ScheduledAction {
    #[flatten]
    part_id: PartId,
    /// What to do.
    #[arg(required, one_of = ACTIONS, key = "ACTION", on_change = Update)]
    action: Attr<String>,
    /// Its arguments, joined by commas: for `backup` the datastore's ID, and for `snapshot-create` a name.
    #[arg(key = "ARGS", on_change = Update)]
    args: Attr<String>,
    /// When it first runs: a time in UTC such as `2030-01-31T02:00:00Z`, or `+` and the seconds since the VM was made.
    #[arg(required, check = check_time, same = same_time, on_change = Update)]
    time: Attr<String>,
    /// How it repeats. It needs `days`.
    #[arg(one_of = REPEATS, on_change = Update)]
    repeat: Attr<String>,
    /// The days of the week (0 is Sunday), month or year on which it repeats, or for `hourly` the hours between runs.
    #[arg(at_least = 0, key = "DAYS", on_change = Update)]
    days: Attr<Vec<i64>>,
    /// How many times it runs.
    #[arg(at_least = 1, conflicts_with(end_time), on_change = Update)]
    end_after: Attr<i64>,
    /// When it stops repeating, as a time in UTC.
    #[arg(check = time::check, same = same_time, on_change = Update)]
    end_time: Attr<String>,
    /// What the server said when it last failed to run it.
    #[output(key = "MESSAGE")]
    message: Attr<String>,
}

/// A time as the server takes it.
fn encode_time(text: &str) -> Option<String> {
    match text.strip_prefix('+') {
        Some(seconds) => seconds
            .parse::<u32>()
            .ok()
            .map(|seconds| format!("+{seconds}")),
        None => time::parse(text).map(|seconds| seconds.to_string()),
    }
}

fn decode_time(text: &str) -> Option<String> {
    match text.starts_with('+') {
        true => Some(text.to_owned()),
        false => text.parse().ok().map(time::print),
    }
}

fn check_time(text: &str) -> std::result::Result<(), String> {
    encode_time(text).map(drop).ok_or_else(|| format!("{text:?} is neither a time in UTC such as \"2030-01-31T02:00:00Z\" nor seconds such as \"+3600\"."))
}

fn same_time(a: &str, b: &str) -> bool {
    encode_time(a).is_some_and(|a| Some(a) == encode_time(b))
}

fn find(vm: &Vm, id: u32) -> Option<&Vector> {
    vm.template
        .vectors(VECTOR)
        .find(|action| action.parsed("ID") == Some(id))
}

impl ScheduledAction {
    /// Every key, since an update keeps those that it is not sent.
    fn encode(&self) -> Vector {
        let mut action = Vector::new(VECTOR).with("ARGS", "").with("DAYS", "");
        action.extend(codec::encode_vector(VECTOR, self).iter());
        let repeat = REPEATS
            .iter()
            .position(|repeat| *repeat == self.repeat.text());
        let (end_type, end_value) =
            match (self.end_after.value(), time::parse(self.end_time.text())) {
                (Some(runs), _) => (ENDS_AFTER, runs.to_string()),
                (_, Some(time)) => (ENDS_AT, time.to_string()),
                _ => (
                    if repeat.is_some() { ENDS_NEVER } else { -1 },
                    "-1".to_owned(),
                ),
            };
        (action.with("TIME", encode_time(self.time.text()).unwrap_or_default()))
            .with(
                "REPEAT",
                repeat.map_or("-1".to_owned(), |repeat| repeat.to_string()),
            )
            .with("END_TYPE", end_type)
            .with("END_VALUE", end_value)
    }
}

impl VmPart for ScheduledAction {
    const NAME: &'static str = "opennebula_scheduled_action";
    const NOUN: &'static str = "scheduled action";

    fn validate(&self, diagnostics: &mut Diagnostics) {
        if self.repeat.is_set() && self.days.is_unset() {
            diagnostics.push(Diagnostic::invalid(
                "days",
                "An action that repeats needs `days`.",
            ));
        }
        if self.repeat.is_unset()
            && (self.days.is_set() || self.end_after.is_set() || self.end_time.is_set())
        {
            diagnostics.push(Diagnostic::invalid(
                "repeat",
                "`days`, `end_after` and `end_time` need `repeat`.",
            ));
        }
    }

    async fn add_to(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let (this, action) = (&*self, self.encode());
        let has_arrived =
            |client: Client| async move { Ok(this.new_id(vm, &client.info(vm.id).await?)) };
        Ok(op
            .once(|| op.vm_add_scheduled_action(vm.id, &action), has_arrived)
            .await
            .map(drop)?)
    }

    fn new_id(&self, before: &Vm, after: &Vm) -> Option<u32> {
        added_id(before, after, VECTOR, "ID", |action| {
            action.get("ACTION") == self.action.as_str()
        })
    }

    fn observe_on(&self, op: &Operation<'_>, vm: &Vm, id: u32) -> Option<Self> {
        let action = find(vm, id)?;
        let ends = |end_type| {
            if action.parsed("END_TYPE") == Some(end_type) {
                action.get("END_VALUE")
            } else {
                None
            }
        };
        let mut held = Self {
            time: action.get("TIME").and_then(decode_time).into(),
            repeat: action
                .parsed::<usize>("REPEAT")
                .and_then(|repeat| REPEATS.get(repeat).copied())
                .into(),
            end_after: ends(ENDS_AFTER).and_then(|runs| runs.parse().ok()).into(),
            end_time: ends(ENDS_AT).and_then(decode_time).into(),
            ..codec::decode_vector(action)
        };
        // Each run moves the time on and counts the runs down.
        let has_run = action.parsed::<i64>("DONE").is_some_and(|time| time > 0);
        if !op.is_import() && (has_run || self.time.text().starts_with('+')) {
            held.time = self.time.clone();
        }
        if !op.is_import() && has_run && ends(ENDS_AFTER).is_some() {
            held.end_after = self.end_after;
        }
        Some(held)
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        vm: &Vm,
        id: u32,
        prior: &mut Self,
    ) -> Result<()> {
        let (before, mut changes) = (prior.encode(), self.encode());
        let is_new = |key: &str, value: &str| before.get(key) != Some(value);
        let has_new_repeat = changes
            .get("REPEAT")
            .is_some_and(|repeat| is_new("REPEAT", repeat));
        let has_new_end = changes
            .get("END_TYPE")
            .is_some_and(|end| is_new("END_TYPE", end));
        changes.retain(|key, value| {
            is_new(key, value)
                || (key == "DAYS" && has_new_repeat)
                || (key == "END_VALUE" && has_new_end)
        });
        if !changes.is_empty() {
            op.vm_update_scheduled_action(vm.id, id, &changes).await?;
        }
        Ok(())
    }

    async fn remove_from(&self, op: &Operation<'_>, vm: &Vm, id: u32) -> Result<()> {
        let is_gone = |client: Client| async move {
            if find(&client.info(vm.id).await?, id).is_none() {
                Ok(Some(()))
            } else {
                Ok(None)
            }
        };
        Ok(op
            .once(|| op.vm_delete_scheduled_action(vm.id, id), is_gone)
            .await?)
    }
}
