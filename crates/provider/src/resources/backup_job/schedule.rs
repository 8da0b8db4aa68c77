//! When a job runs. Blocks stand for the server's scheduled actions in the order of their IDs.

use std::collections::BTreeSet;

use opennebula_client::{Client, Object, Vector, kind};
use tfplugin::{Attr, Model};

use crate::framework::{Operation, Result, time};

type BackupJob = Object<kind::BackupJob>;

/// In the order of the server's numbers for them.
const PERIODS: &[&str] = &["weekly", "monthly", "yearly", "hourly"];

#[derive(Clone, Default, Model)]
pub struct Schedule {
    /// The first run, in UTC, as in `"2030-01-05T02:00:00Z"`. A time in the past runs it at once.
    #[arg(required, check = time::check_strictly, same = time::same, on_change = Update)]
    pub time: Attr<String>,
    /// How it repeats. Unset, it runs once.
    #[arg(one_of = PERIODS, on_change = Update)]
    pub repeat: Attr<String>,
    /// The days that it runs on: 0 (Sunday) to 6 of a week, 1 to 31 of a month, or 0 to 365 of a
    /// year. For `hourly`, one number: the hours between runs, from 1 to 167.
    #[arg(on_change = Update)]
    pub days: Attr<BTreeSet<i64>>,
}

impl Schedule {
    /// What is wrong with `days`, if anything.
    pub fn days_error(&self) -> Option<String> {
        let days = Vec::from_iter(self.days.get().into_iter().flatten());
        let (range, most) = match self.repeat.text() {
            _ if self.days.is_unknown() || self.repeat.is_unknown() => return None,
            "weekly" => (0..=6, usize::MAX),
            "monthly" => (1..=31, usize::MAX),
            "yearly" => (0..=365, usize::MAX),
            "hourly" => (1..=167, 1),
            _ if days.is_empty() => return None,
            _ => return Some("It needs `repeat`.".to_owned()),
        };
        let fits = (1..=most).contains(&days.len()) && days.iter().all(|day| range.contains(*day));
        let count = if most == 1 { "one number" } else { "numbers" };
        if !fits {
            Some(format!(
                "To repeat {} it needs {count} from {} to {}.",
                self.repeat.text(),
                range.start(),
                range.end()
            ))
        } else {
            None
        }
    }

    pub fn encode(&self) -> Vector {
        let period = PERIODS
            .iter()
            .position(|period| *period == self.repeat.text());
        let days = Vec::from_iter(self.days.get().into_iter().flatten().map(i64::to_string));
        let mut action =
            Vector::new("SCHED_ACTION").with("REPEAT", period.map_or(-1, usize::cast_signed));
        action.extend(time::parse(self.time.text()).map(|time| ("TIME", time)));
        action.extend(period.map(|_| ("DAYS", days.join(","))));
        action
    }

    /// Each run moves the time of a repeating action on, which is no drift.
    fn observe(action: &Vector, expected: Option<&Self>) -> Self {
        let next = action.parsed::<u64>("TIME").unwrap_or(0);
        let has_run_since = |start: &&str| {
            action
                .parsed::<u64>("DONE")
                .zip(time::parse(start))
                .is_some_and(|(done, start)| start <= done.min(next))
        };
        let start = expected
            .and_then(|expected| expected.time.as_str())
            .filter(has_run_since);
        let held = time::print(next);
        let period = action
            .parsed("REPEAT")
            .and_then(|number: usize| PERIODS.get(number));
        let days = if period.is_some() {
            action.get("DAYS")
        } else {
            None
        };
        let days = days.unwrap_or_default().split(',');
        Self {
            time: start.unwrap_or(&held).into(),
            repeat: period.copied().into(),
            days: days
                .filter_map(|day| day.trim().parse::<i64>().ok())
                .collect(),
        }
    }
}

fn actions(backup: &BackupJob) -> Vec<(u32, &Vector)> {
    let actions = backup.template.vectors("SCHED_ACTION");
    let mut actions: Vec<_> = actions
        .filter_map(|action| Some((action.parsed("ID")?, action)))
        .collect();
    actions.sort_by_key(|(id, _)| *id);
    actions
}

pub fn observe(backup: &BackupJob, expected: &[Schedule]) -> Attr<Vec<Schedule>> {
    let actions = actions(backup).into_iter().enumerate();
    actions
        .map(|(index, (_, action))| Schedule::observe(action, expected.get(index)))
        .collect()
}

/// Makes the job's actions those of `planned`.
pub async fn change(op: &Operation<'_>, backup: &BackupJob, planned: &[Schedule]) -> Result<()> {
    let held = actions(backup);
    let has_count = |count: usize| {
        move |client: Client| async move {
            if actions(&client.info(backup.id).await?).len() == count {
                Ok(Some(()))
            } else {
                Ok(None)
            }
        }
    };
    for (index, schedule) in planned.iter().enumerate() {
        let mut wanted = schedule.encode();
        let Some((id, action)) = held.get(index) else {
            op.once(
                || op.backup_job_add_schedule(backup.id, &wanted),
                has_count(index + 1),
            )
            .await?;
            continue;
        };
        let current = Schedule::observe(action, Some(schedule)).encode();
        if current != wanted {
            // Sending a start that has passed would run the job again.
            wanted.retain(|key, value| key != "TIME" || current.get(key) != Some(value));
            op.backup_job_update_schedule(backup.id, *id, &wanted)
                .await?;
        }
    }
    for (index, (id, _)) in held.iter().enumerate().skip(planned.len()).rev() {
        op.once(
            || op.backup_job_delete_schedule(backup.id, *id),
            has_count(index),
        )
        .await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_must_say_that_it_is_in_utc() {
        let errors = |time: &str| {
            let schedule = Schedule {
                time: time.into(),
                ..Schedule::default()
            };
            Schedule::schema()
                .validate::<crate::framework::Provider>(&schedule.to_value())
                .len()
        };
        assert_eq!(errors("2030-01-05T02:00:00Z"), 0);
        assert_eq!(errors("2030-01-05 02:00:00"), 1);
    }

    #[test]
    fn only_a_run_may_move_the_start() {
        let expected = Schedule {
            time: "1970-01-01T01:00:00Z".into(),
            ..Schedule::default()
        };
        let start = |done: i64| {
            let action = Vector::new("SCHED_ACTION")
                .with("TIME", 7200)
                .with("DONE", done);
            Schedule::observe(&action, Some(&expected)).time
        };
        assert_eq!(start(3605), expected.time);
        assert_eq!(start(-1), "1970-01-01T02:00:00Z".into());
        assert_eq!(start(60), "1970-01-01T02:00:00Z".into());
    }
}
