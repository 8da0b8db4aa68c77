//! Waiting until a condition holds.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{
    Client, Error, Id, Kind, Object, Result, call::WRITE_GRACE, once::LAST_PROBE, read::Reader,
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How often the log repeats what is being waited for.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// What one look at the thing waited for has shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress<T> {
    /// The goal is reached.
    Done(T),
    /// Not yet: what is seen instead, with the server's reason if it gives one.
    Pending(String),
    /// The goal can no longer be reached, and why.
    Failed(String),
}

impl Client {
    /// Reads an object until `condition` is satisfied. It sees `None` once the object is gone.
    ///
    /// `goal` completes "waiting for virtual machine 7 …", as in "to boot".
    pub async fn wait<K: Kind, T>(
        &self,
        id: Id<K>,
        goal: &str,
        mut condition: impl FnMut(Option<&Object<K>>) -> Progress<T>,
    ) -> Result<T> {
        let client = self.started();
        let mut state = WaitState::new(format!("{} {id} {goal}", K::NOUN));
        let mut reader = Reader::new(&client, id);
        loop {
            let seen = reader.find(state.pause()).await;
            if let Some(end) = state.record(seen.map(|seen| condition(seen.as_ref()))) {
                self.shared.poller.reset_backoff();
                return end;
            }
        }
    }

    /// Runs `probe` until it is satisfied. `goal` completes "waiting for …".
    pub async fn wait_for<T, F>(&self, goal: &str, mut probe: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<Progress<T>>>,
    {
        let client = self.started();
        let mut state = WaitState::new(goal.to_owned());
        loop {
            let progress = match client.sleep(state.pause()).await {
                Ok(()) => {
                    self.shared.invalidate_caches();
                    // The probe may be in the middle of a write, which has its grace.
                    tokio::select! {
                        biased;
                        progress = probe() => progress,
                        error = client.expired(goal, WRITE_GRACE + LAST_PROBE) => Err(error),
                    }
                }
                Err(error) => Err(error),
            };
            if let Some(end) = state.record(progress) {
                return end;
            }
        }
    }

    /// Pauses, unless the deadline or cancellation comes first.
    pub async fn sleep(&self, pause: Duration) -> Result<()> {
        let goal = "a pause to end";
        if pause.is_zero() {
            return self.limited(goal, async {}).await;
        }
        self.limited(goal, sleep(pause)).await
    }
}

/// An eighth of the time waited so far, which bounds what polling can add to it.
pub(crate) fn pause_after(waited: Duration) -> Duration {
    (waited / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// The pace and the log of one wait.
struct WaitState {
    goal: String,
    /// When the wait began, or last saw a change.
    start: Instant,
    last: Option<String>,
    logged: Instant,
}

impl WaitState {
    fn new(goal: String) -> Self {
        let now = Instant::now();
        Self {
            goal,
            start: now,
            last: None,
            logged: now,
        }
    }

    fn pause(&self) -> Duration {
        match self.last {
            None => Duration::ZERO,
            Some(_) => pause_after(self.start.elapsed()),
        }
    }

    /// Takes in a look, and gives the wait's result if that ends it.
    fn record<T>(&mut self, progress: Result<Progress<T>>) -> Option<Result<T>> {
        let goal = || self.goal.clone();
        match progress {
            Ok(Progress::Done(value)) => Some(Ok(value)),
            Ok(Progress::Failed(reason)) => Some(Err(Error::Failed {
                goal: goal(),
                reason,
            })),
            Ok(Progress::Pending(seen)) => {
                if self.last.as_ref() != Some(&seen) || self.logged.elapsed() >= LOG_INTERVAL {
                    tracing::info!("waiting for {}: {seen}", self.goal);
                    self.logged = Instant::now();
                }
                // One change is often followed by another: a VM that is placed boots soon after.
                if self.last.as_ref().is_some_and(|last| *last != seen) {
                    self.start = Instant::now();
                }
                self.last = Some(seen);
                None
            }
            Err(Error::TimedOut { last, .. }) => Some(Err(Error::TimedOut {
                goal: goal(),
                last: self.last.take().unwrap_or(last),
            })),
            Err(error) => Some(Err(error)),
        }
    }
}
