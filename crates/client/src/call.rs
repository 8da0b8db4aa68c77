//! Making a call: what is retried, and for how long.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::future::BoxFuture;
use tokio::time::{Instant, sleep_until};

use crate::{
    Client, Error, Result,
    attempt::{AttemptError, Effect},
    http::Endpoint,
    rpc::{Answer, Params},
    shared::Shared,
};

/// How long a write in flight may outlast cancellation or the deadline, so that its ID is not lost.
pub(crate) const WRITE_GRACE: Duration = Duration::from_secs(1);

impl Client {
    /// Makes a call that changes nothing.
    pub(crate) async fn read<T: Answer>(&self, method: &str, params: impl Params) -> Result<T> {
        self.call(Effect::None, method, params).await
    }

    /// Makes a call that must not happen twice.
    pub(crate) async fn write<T: Answer>(&self, method: &str, params: impl Params) -> Result<T> {
        let answer: T = self.call(Effect::Once, method, params).await?;
        if let Some((api, id)) = answer.object() {
            self.wait_until_known(api, id).await;
        }
        Ok(answer)
    }

    /// Makes a call that has the same effect and answer however often it is made.
    pub(crate) async fn write_idempotent<T: Answer>(
        &self,
        method: &str,
        params: impl Params,
    ) -> Result<T> {
        self.call(Effect::Idempotent, method, params).await
    }

    async fn call<T: Answer>(
        &self,
        effect: Effect,
        method: &str,
        params: impl Params,
    ) -> Result<T> {
        let body = self.shared.request(method, params)?;
        let value = self.send(effect, method, body).await?;
        T::decode(value).map_err(|reason| effect.garbled(method, reason))
    }

    /// Boxed, so that it is compiled once and not into each of the hundreds of calls.
    fn send<'a>(
        &'a self,
        effect: Effect,
        method: &'a str,
        body: String,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let attempt =
                || self.in_slot(effect, method, self.shared.attempt(method, body.clone()));
            let exchange = self.retry(self.shared.oned()?, effect, method, attempt);
            self.in_step(effect, method, exchange).await
        })
    }

    /// Repeats `attempt` for as long as that is safe and may help.
    pub(crate) async fn retry<T, F>(
        &self,
        endpoint: &Endpoint,
        effect: Effect,
        method: &str,
        attempt: impl Fn() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, AttemptError>>,
    {
        let deadline = self.deadline();
        let unknown = |reason| Error::OutcomeUnknown {
            method: method.to_owned(),
            reason,
        };
        let mut pauses = retry_pauses();
        let mut maybe_written = false;
        loop {
            let reason = match attempt().await {
                Ok(value) => return Ok(value),
                Err(AttemptError::Final(error)) => return Err(error),
                Err(AttemptError::Garbled(reason)) => return Err(effect.garbled(method, reason)),
                Err(AttemptError::Lost(reason)) if effect == Effect::Once => {
                    return Err(unknown(reason));
                }
                Err(AttemptError::Lost(reason)) => {
                    maybe_written |= effect != Effect::None;
                    reason
                }
                Err(AttemptError::NotDelivered(reason)) => reason,
            };
            let resume = Instant::now() + pauses.next().unwrap_or_default();
            if resume >= deadline || !endpoint.is_worth_trying_at(resume) {
                return Err(if maybe_written {
                    unknown(reason)
                } else {
                    endpoint.unreachable(reason)
                });
            }
            tracing::warn!("{method} will be tried again: {reason}");
            if self
                .cancel
                .run_until_cancelled(sleep_until(resume))
                .await
                .is_none()
            {
                return Err(if maybe_written {
                    unknown(reason)
                } else {
                    Error::Cancelled
                });
            }
        }
    }

    /// Runs one exchange when there is room for it, within this handle's limits.
    pub(crate) async fn in_slot<T>(
        &self,
        effect: Effect,
        method: &str,
        exchange: impl Future<Output = Result<T, AttemptError>>,
    ) -> Result<T, AttemptError> {
        let _slot = self
            .limited(method, self.shared.slots.acquire())
            .await
            .map_err(AttemptError::Final)?;
        if effect == Effect::None {
            return self
                .limited(method, exchange)
                .await
                .map_err(AttemptError::Final)?;
        }
        if Instant::now() >= self.deadline() {
            let last = "no time was left to send it".to_owned();
            return Err(AttemptError::Final(Error::TimedOut {
                goal: method.to_owned(),
                last,
            }));
        }
        let _invalidate = InvalidateOnDrop(&self.shared);
        tokio::select! {
            outcome = exchange => outcome,
            error = self.expired("the server", WRITE_GRACE) => Err(AttemptError::Lost(error.to_string())),
        }
    }
}

/// Outdates what was read before a write, however the write ends.
struct InvalidateOnDrop<'a>(&'a Shared);

impl Drop for InvalidateOnDrop<'_> {
    fn drop(&mut self) {
        self.0.invalidate_caches();
    }
}

pub(crate) fn retry_pauses() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(2))
        .with_jitter()
        .without_max_times()
        .build()
}
