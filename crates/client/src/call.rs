//! Making a call: what is retried, and for how long.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::BoxFuture;
use quick_xml::escape::partial_escape;
use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, sleep_until};

use crate::{
    Client, Error, Result,
    client::Shared,
    http::{Endpoint, Reply},
    rpc::{self, Answer, Params},
};

/// How long a write in flight may outlast cancellation or the deadline, so that its ID is not lost.
pub(crate) const WRITE_GRACE: Duration = Duration::from_secs(1);

/// What a call does to the cloud, which decides whether it may be sent twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    None,
    Idempotent,
    Once,
}

impl Effect {
    /// The error for a reply that makes no sense.
    fn garbled(self, method: &str, reason: String) -> Error {
        match self {
            Self::None => Error::bad_reply(method, reason),
            Self::Idempotent | Self::Once => Error::OutcomeUnknown {
                method: method.to_owned(),
                reason,
            },
        }
    }
}

/// Why one attempt failed.
#[derive(Clone, Debug)]
pub(crate) enum Setback {
    /// The server certainly did not act.
    NotDelivered(String),
    /// The server may have acted, and the next attempt may go better.
    Lost(String),
    /// The server may have acted, and its reply makes no sense.
    Garbled(String),
    /// The server did not act, and never will.
    Final(Error),
}

impl Client {
    /// Makes a call that changes nothing.
    pub(crate) async fn read<T: Answer>(&self, method: &str, params: impl Params) -> Result<T> {
        self.call(Effect::None, method, params).await
    }

    /// Makes a call that must not happen twice.
    pub(crate) async fn write<T: Answer>(&self, method: &str, params: impl Params) -> Result<T> {
        self.call(Effect::Once, method, params).await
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
            (self.persist(self.shared.oned()?, effect, method, attempt)).await
        })
    }

    /// Repeats `attempt` for as long as that is safe and may help.
    pub(crate) async fn persist<T, F>(
        &self,
        endpoint: &Endpoint,
        effect: Effect,
        method: &str,
        attempt: impl Fn() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, Setback>>,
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
                Err(Setback::Final(error)) => return Err(error),
                Err(Setback::Garbled(reason)) => return Err(effect.garbled(method, reason)),
                Err(Setback::Lost(reason)) if effect == Effect::Once => {
                    return Err(unknown(reason));
                }
                Err(Setback::Lost(reason)) => {
                    maybe_written |= effect != Effect::None;
                    reason
                }
                Err(Setback::NotDelivered(reason)) => reason,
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
        exchange: impl Future<Output = Result<T, Setback>>,
    ) -> Result<T, Setback> {
        let _slot = self
            .limited(method, self.shared.slots.acquire())
            .await
            .map_err(Setback::Final)?;
        if effect == Effect::None {
            return self
                .limited(method, exchange)
                .await
                .map_err(Setback::Final)?;
        }
        if Instant::now() >= self.deadline() {
            let last = "no time was left to send it".to_owned();
            return Err(Setback::Final(Error::TimedOut {
                goal: method.to_owned(),
                last,
            }));
        }
        let _outdate = OutdateOnDrop(&self.shared);
        tokio::select! {
            outcome = exchange => outcome,
            error = self.overdue("the server", WRITE_GRACE) => Err(Setback::Lost(error.to_string())),
        }
    }
}

/// Outdates what was read before a write, however the write ends.
struct OutdateOnDrop<'a>(&'a Shared);

impl Drop for OutdateOnDrop<'_> {
    fn drop(&mut self) {
        self.0.outdate();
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

impl Shared {
    fn request(&self, method: &str, params: impl Params) -> Result<String> {
        let session = self.settings.credentials.session();
        if crate::template::check_characters(&session).is_err() {
            return Err(Error::Invalid(
                "the username or password holds a control character or an emoji, which OpenNebula cannot take".to_owned(),
            ));
        }
        rpc::request(method, (session, params))
    }

    /// Sends a read to oned once.
    pub(crate) async fn ask(&self, method: &str, params: impl Params) -> Result<String, Setback> {
        self.attempt(
            method,
            self.request(method, params).map_err(Setback::Final)?,
        )
        .await
    }

    async fn attempt(&self, method: &str, body: String) -> Result<String, Setback> {
        let oned = self.oned().map_err(Setback::Final)?;
        let request = oned
            .http
            .post(oned.url.clone())
            .header(CONTENT_TYPE, "text/xml")
            .body(body);
        let start = Instant::now();
        let reply = oned.exchange(request).await?;
        tracing::debug!(
            "{method}: {} bytes in {:.1?}",
            reply.body.len(),
            start.elapsed()
        );
        check_is_rpc(oned, &reply)?;
        rpc::response(method, &reply.body).map_err(|error| match error {
            Error::BadReply { reason, .. } if !reply.body.contains("</methodResponse>") => {
                Setback::Lost(reason)
            }
            Error::BadReply { reason, .. } => Setback::Garbled(reason),
            Error::Refused { method, code, text } => {
                refusal(method, code, self.without_secrets(&text))
            }
            other => Setback::Final(other),
        })
    }

    /// A server's words, less any echo of our credentials.
    pub(crate) fn without_secrets(&self, text: &str) -> String {
        let session = self.settings.credentials.session();
        let forms = [
            BASE64_STANDARD.encode(&session),
            partial_escape(&session).into_owned(),
            session,
        ];
        forms.iter().fold(text.to_owned(), |text, form| {
            text.replace(form, "(credentials)")
        })
    }
}

/// Tells a refusal from the passing troubles of a highly available front-end, which share its code.
fn refusal(method: String, code: i32, text: String) -> Setback {
    const INTERNAL: i32 = 8192;
    const NO_LEADER: [&str; 3] = [
        "no leader found",
        "cluster in election mode",
        "cluster is replicating log",
    ];
    // A follower passes on what its XML-RPC library said when it could not hear from the leader.
    const LEADER_LOST: [&str; 4] = [
        "RPC call timed out",
        "RPC failed",
        "Unable to transport",
        "libcurl failed",
    ];
    if code == INTERNAL
        && text.starts_with("Cannot process request")
        && NO_LEADER.iter().any(|words| text.contains(words))
    {
        Setback::NotDelivered(text)
    } else if code == INTERNAL && LEADER_LOST.iter().any(|words| text.contains(words)) {
        Setback::Lost(text)
    } else {
        Setback::Final(Error::Refused { method, code, text })
    }
}

/// Explains a reply that comes from something other than oned.
fn check_is_rpc(oned: &Endpoint, Reply { status, body }: &Reply) -> Result<(), Setback> {
    let start = body
        .chars()
        .take(256)
        .collect::<String>()
        .to_ascii_lowercase();
    let is_page = start.contains("<html") || start.contains("<!doctype html");
    let is_xml = !is_page
        && start
            .trim_start_matches('\u{FEFF}')
            .trim_start()
            .starts_with('<');
    let what = if is_page {
        "a web page"
    } else {
        "something other than XML-RPC"
    };
    let advice = "`endpoint` must be oned's XML-RPC address, usually on port 2633 and ending in /RPC2, \
                  and not that of the web interface or OneFlow";
    match status {
        200 if is_xml => Ok(()),
        200 if body.is_empty() => Err(Setback::Lost("the reply was empty".to_owned())),
        401 | 403 | 407 => Err(Setback::Final(oned.unreachable(format!(
            "it answered HTTP {status}, which oned never does: a proxy refuses the request, or this is not oned; {advice}"
        )))),
        413 => Err(Setback::Final(oned.unreachable("a proxy refuses a request this large (HTTP 413)".to_owned()))),
        400..500 => Err(Setback::Final(oned.unreachable(format!("it answered HTTP {status}; {advice}")))),
        _ => Err(Setback::Garbled(format!("{} answered HTTP {status} with {what}; {advice}", oned.name()))),
    }
}
