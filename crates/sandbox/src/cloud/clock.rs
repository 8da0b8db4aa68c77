//! Work that happens later.
//!
//! Nothing runs in the background. Each call first does the work that has come due, in order and
//! at its own time, which no client can tell from a server that did it punctually.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::Cloud;
use crate::DriverAction;

type Job = Box<dyn FnOnce(&mut Cloud) + Send>;

pub struct Clock {
    started: Instant,
    skipped: Duration,
    /// The time of the call or job in progress, since the start.
    present: Duration,
    /// The time up to which jobs are being run.
    horizon: Duration,
    jobs: BTreeMap<(Duration, u64), Job>,
    sequence: u64,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            skipped: Duration::ZERO,
            present: Duration::ZERO,
            horizon: Duration::ZERO,
            jobs: BTreeMap::new(),
            sequence: 0,
        }
    }
}

/// Seconds since the epoch, for timestamps.
pub fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |time| time.as_secs())
}

/// A message as the server stores it in ERROR and SCHED_MESSAGE, after the date.
pub fn dated(message: &str) -> String {
    // From "Fri, 25 Dec 2026 11:39:40 GMT" to "Fri Dec 25 11:39:40 2026".
    let date = httpdate::fmt_http_date(SystemTime::now());
    let part = |range| date.get(range).unwrap_or_default();
    format!(
        "{} {} {} {} {}: {message}",
        part(0..3),
        part(8..11),
        part(5..7),
        part(17..25),
        part(12..16)
    )
}

impl Cloud {
    pub fn after(&mut self, delay: Duration, job: impl FnOnce(&mut Self) + Send + 'static) {
        let clock = &mut self.clock;
        clock.sequence += 1;
        // Never at the present instant, so that a job which repeats itself lets the clock catch up.
        let due = clock
            .present
            .saturating_add(delay.max(Duration::from_micros(50)));
        clock.jobs.insert((due, clock.sequence), Box::new(job));
    }

    /// Runs a job after the usual delay of a transient state.
    pub fn later(&mut self, job: impl FnOnce(&mut Self) + Send + 'static) {
        self.after(self.options.delay, job);
    }

    /// For a job that repeats until a call changes something: it skips the time in which no call came.
    pub fn retry_later(&mut self, job: impl FnOnce(&mut Self) + Send + 'static) {
        let idle = self.clock.horizon.saturating_sub(self.clock.present);
        self.after(idle + Duration::from_millis(100), job);
    }

    /// Starts a driver action, and later tells `done` whether it worked.
    pub fn drive(
        &mut self,
        action: DriverAction,
        done: impl FnOnce(&mut Self, bool) + Send + 'static,
    ) {
        let delay = self
            .options
            .delays
            .get(&action)
            .copied()
            .unwrap_or(self.options.delay);
        let works = self.attempt(action);
        self.after(delay, move |cloud| done(cloud, works));
    }

    /// Whether a driver action that starts now works.
    pub fn attempt(&mut self, action: DriverAction) -> bool {
        let works = !self.will_fail(action);
        if let Some(index) = self.failing_once.iter().position(|&once| once == action) {
            self.failing_once.remove(index);
        }
        works
    }

    pub fn will_fail(&self, action: DriverAction) -> bool {
        self.options.failing.contains(&action) || self.failing_once.contains(&action)
    }

    /// What decides how a detach from a running VM ends: the guest's answer, or the driver's work.
    pub fn unplugging(&self, detach: DriverAction) -> DriverAction {
        let is_slow = self.options.delays.contains_key(&DriverAction::Unplug);
        if self.will_fail(DriverAction::Unplug) || is_slow && !self.will_fail(detach) {
            DriverAction::Unplug
        } else {
            detach
        }
    }

    /// The time of the call or job in progress, since the start.
    pub fn uptime(&self) -> Duration {
        self.clock.present
    }

    pub fn skip(&mut self, time: Duration) {
        self.clock.skipped = self.clock.skipped.saturating_add(time);
        self.catch_up();
    }

    pub fn catch_up(&mut self) {
        let target = self
            .clock
            .started
            .elapsed()
            .saturating_add(self.clock.skipped);
        self.clock.horizon = target;
        while let Some(next) = self
            .clock
            .jobs
            .first_entry()
            .filter(|next| next.key().0 <= target)
        {
            let ((due, _), job) = next.remove_entry();
            self.clock.present = due;
            self.remember();
            job(self);
            crate::flow::settle(self);
        }
        self.clock.present = target;
        crate::flow::settle(self);
    }
}
