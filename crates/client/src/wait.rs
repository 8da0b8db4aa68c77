//! The one waiter, and writes that happen exactly once.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{
    Client, Error, Id, Kind, Object, Result,
    call::{WRITE_GRACE, retry_pauses},
    read::Reader,
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How often the log repeats what is being waited for.
const REMINDER: Duration = Duration::from_secs(30);

/// The pauses before each look for a write whose reply was lost. The server may still be at work
/// on it, so one look that finds nothing is not enough.
const SETTLING: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_millis(300),
    Duration::from_millis(1200),
];
/// The time for one last look when the work was cancelled or timed out.
const LAST_LOOK: Duration = Duration::from_millis(500);
/// How often a write is sent in all, if its reply is lost each time.
const MAX_SENDS: usize = 5;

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
    /// Reads an object until `judge` is satisfied. It sees `None` once the object is gone.
    ///
    /// `goal` completes "waiting for virtual machine 7 …", as in "to boot".
    pub async fn wait<K: Kind, T>(
        &self,
        id: Id<K>,
        goal: &str,
        mut judge: impl FnMut(Option<&Object<K>>) -> Progress<T>,
    ) -> Result<T> {
        let client = self.started();
        let mut watch = Watch::new(format!("{} {id} {goal}", K::NOUN));
        let mut reader = Reader::new(&client, id);
        loop {
            let seen = reader.find(watch.pause()).await;
            if let Some(end) = watch.note(seen.map(|seen| judge(seen.as_ref()))) {
                self.shared.poller.reward();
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
        let mut watch = Watch::new(goal.to_owned());
        loop {
            let progress = match client.sleep(watch.pause()).await {
                Ok(()) => {
                    self.shared.outdate();
                    // The probe may be in the middle of a write, which has its grace.
                    tokio::select! {
                        biased;
                        progress = probe() => progress,
                        error = client.overdue(goal, WRITE_GRACE + LAST_LOOK) => Err(error),
                    }
                }
                Err(error) => Err(error),
            };
            if let Some(end) = watch.note(progress) {
                return end;
            }
        }
    }

    /// Makes a write happen exactly once. If its reply is lost, `probe` says whether it happened,
    /// by finding its result, and only if it did not is it sent again.
    ///
    /// The probe should read through the handle that it is given, which lasts a moment beyond
    /// cancellation so that what was made is not forgotten.
    pub async fn once<T, W, P>(
        &self,
        mut write: impl FnMut() -> W,
        mut probe: impl FnMut(Client) -> P,
    ) -> Result<T>
    where
        W: Future<Output = Result<T>>,
        P: Future<Output = Result<Option<T>>>,
    {
        let client = self.started();
        let mut pauses = retry_pauses().take(MAX_SENDS - 1);
        let mut repeated = false;
        loop {
            let lost = match write().await {
                Err(error) if error.is_outcome_unknown() => error,
                // A repeat is refused if the first one has arrived after all.
                Err(refusal) if repeated => {
                    return client.look(&mut probe).await.ok().flatten().ok_or(refusal);
                }
                settled => return settled,
            };
            tracing::warn!("{lost}; finding out which");
            for pause in SETTLING {
                let in_time = client.sleep(pause).await.is_ok();
                match client.look(&mut probe).await {
                    Ok(Some(found)) => return Ok(found),
                    Ok(None) if in_time => {}
                    Ok(None)
                    | Err(Error::Cancelled | Error::TimedOut { .. } | Error::Unreachable { .. }) => {
                        return Err(lost);
                    }
                    Err(error) => return Err(error),
                }
            }
            client.sleep(pauses.next().ok_or(lost)?).await?;
            repeated = true;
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

    /// Runs a probe on fresh data, briefly even if this handle's time is over.
    async fn look<T, P>(&self, probe: &mut impl FnMut(Client) -> P) -> Result<Option<T>>
    where
        P: Future<Output = Result<Option<T>>>,
    {
        self.shared.outdate();
        match probe(self.clone()).await {
            Err(Error::Cancelled | Error::TimedOut { .. }) => {}
            found => return found,
        }
        probe(self.scoped(LAST_LOOK, crate::CancellationToken::new())).await
    }
}

/// An eighth of the time waited so far, which bounds what polling can add to it.
pub(crate) fn pause_after(waited: Duration) -> Duration {
    (waited / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// The pace and the log of one wait.
struct Watch {
    goal: String,
    /// When the wait began, or last saw a change.
    start: Instant,
    last: Option<String>,
    logged: Instant,
}

impl Watch {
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
    fn note<T>(&mut self, progress: Result<Progress<T>>) -> Option<Result<T>> {
        let goal = || self.goal.clone();
        match progress {
            Ok(Progress::Done(value)) => Some(Ok(value)),
            Ok(Progress::Failed(reason)) => Some(Err(Error::Failed {
                goal: goal(),
                reason,
            })),
            Ok(Progress::Pending(seen)) => {
                if self.last.as_ref() != Some(&seen) || self.logged.elapsed() >= REMINDER {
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
