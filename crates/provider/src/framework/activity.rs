//! Whether anything else in this run may yet free what an operation waits for.
//!
//! Terraform does not order two resources that do not refer to each other, even if one needs the
//! name, address or image that the other gives up.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long Terraform may take between two of its requests.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Activity(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    /// A new round begins whenever an operation ends, since it may have freed something.
    round: u64,
    running: usize,
    /// How many of those have failed in a try that began in this round.
    stuck: usize,
}

impl Activity {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn join(&self) -> Participant<'_> {
        let mut counts = self.counts();
        counts.running += 1;
        Participant {
            activity: self,
            tried_in: counts.round,
            stuck_in: None,
            hopeless_since: None,
            pause: Duration::ZERO,
            has_given_up: false,
        }
    }
}

/// One operation, for as long as it lasts.
pub struct Participant<'a> {
    activity: &'a Activity,
    tried_in: u64,
    stuck_in: Option<u64>,
    hopeless_since: Option<Instant>,
    pause: Duration,
    has_given_up: bool,
}

impl Participant<'_> {
    /// Says that a try has failed, and gives the pause before the next; none if only those who wait are left.
    pub fn after_failure(&mut self, now: Instant) -> Option<Duration> {
        let mut counts = self.activity.counts();
        if self.tried_in == counts.round && self.stuck_in != Some(counts.round) {
            self.stuck_in = Some(counts.round);
            self.hopeless_since = None;
            counts.stuck += 1;
        }
        if counts.stuck < counts.running {
            self.hopeless_since = None;
        } else if now - *self.hopeless_since.get_or_insert(now) >= IDLE_LIMIT {
            self.has_given_up = true;
            return None;
        }
        self.pause = (self.pause + PAUSE).min(IDLE_LIMIT / 2);
        Some(self.pause)
    }

    pub fn begin_try(&mut self) {
        self.tried_in = self.activity.counts().round;
    }
}

impl Drop for Participant<'_> {
    fn drop(&mut self) {
        let mut counts = self.activity.counts();
        counts.running -= 1;
        if !self.has_given_up {
            (counts.round, counts.stuck) = (counts.round + 1, 0);
        } else if self.stuck_in == Some(counts.round) {
            counts.stuck -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it still waits after failing twice, a long time apart.
    fn holds_on(participant: &mut Participant<'_>) -> bool {
        let now = Instant::now();
        [now, now + IDLE_LIMIT].into_iter().all(|time| {
            participant.begin_try();
            participant.after_failure(time).is_some()
        })
    }

    #[test]
    fn those_who_only_wait_for_each_other_give_up() {
        let activity = Activity::default();
        let (mut first, mut second) = (activity.join(), activity.join());
        assert!(holds_on(&mut first));
        assert!(!holds_on(&mut second));
        drop(second);
        assert!(!holds_on(&mut first));
    }

    #[test]
    fn one_that_was_freed_is_waited_for_in_its_turn() {
        let activity = Activity::default();
        let (holder, mut middle, mut last) = (activity.join(), activity.join(), activity.join());
        assert!(holds_on(&mut middle) && holds_on(&mut last));
        drop(holder);
        middle.begin_try();
        assert!(holds_on(&mut last));
    }
}
