//! The handle through which everything is done.

use std::{fmt, sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Result, Settings,
    shared::{Shared, Tuning},
};

/// The time for each call or wait on a handle that has no deadline.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Stands in for a timeout too long to add to the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A handle on one zone of a cloud. Clones are cheap, and share connections, batches and caches.
#[derive(Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    deadline: Option<Instant>,
    pub(crate) cancel: CancellationToken,
}

impl Client {
    /// A client for these settings. They are not looked at until the first call.
    ///
    /// [`builder`](Self::builder) offers more, and checks the settings at once.
    pub fn new(settings: Settings) -> Self {
        Self::tuned(settings, Tuning::default())
    }

    pub(crate) fn tuned(settings: Settings, tuning: Tuning) -> Self {
        Self {
            shared: Arc::new(Shared::new(settings, tuning)),
            deadline: None,
            cancel: CancellationToken::new(),
        }
    }

    /// A handle whose calls and waits end after `timeout` from now, or when `cancel` fires.
    ///
    /// These replace this handle's own limits, so that work can be tidied up after they have run
    /// out. Without a scope, each call or wait has five minutes.
    #[must_use]
    pub fn scoped(&self, timeout: Duration, cancel: CancellationToken) -> Self {
        let deadline = Some(Instant::now() + timeout.min(LONGEST_TIMEOUT));
        Self {
            shared: self.shared.clone(),
            deadline,
            cancel,
        }
    }

    /// A handle for one step of the work, which ends after `timeout` if this one has not by then.
    #[must_use]
    pub fn within(&self, timeout: Duration) -> Self {
        let mut step = self.scoped(timeout, self.cancel.clone());
        step.deadline = step.deadline.into_iter().chain(self.deadline).min();
        step
    }

    /// The settings that the client was made with.
    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// The name that the client signs in with.
    pub fn username(&self) -> &str {
        &self.settings().credentials.username
    }

    /// When work that starts now must end.
    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
            .unwrap_or_else(|| Instant::now() + DEFAULT_TIMEOUT)
    }

    /// This handle with its deadline fixed, for work of several steps.
    pub(crate) fn started(&self) -> Self {
        Self {
            deadline: Some(self.deadline()),
            ..self.clone()
        }
    }

    /// Ends `grace` after the deadline or cancellation, and says which it was.
    pub(crate) async fn expired(&self, goal: &str, grace: Duration) -> Error {
        let Err(error) = self
            .limited(goal, std::future::pending::<std::convert::Infallible>())
            .await;
        tokio::time::sleep(grace).await;
        error
    }

    /// Runs work that is safe to abandon, until the deadline or cancellation.
    pub(crate) async fn limited<T>(&self, goal: &str, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Error::Cancelled),
            done = work => Ok(done),
            () = tokio::time::sleep_until(self.deadline()) => Err(Error::TimedOut {
                goal: goal.to_owned(),
                last: "no answer came".to_owned(),
            }),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(self.settings()).finish()
    }
}
