//! One HTTP exchange with oned or OneFlow, and whether a failed one can have reached the server.

use std::{
    error::Error as _,
    net::IpAddr,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use reqwest::{RequestBuilder, Url, header::LOCATION, redirect};
use tokio::time::Instant;

use crate::{
    Error, Result, Settings,
    attempt::AttemptError,
    tls::{self, Pems},
};

/// The largest reply that is read. A pool of 10,000 VMs has about 100 MiB.
const MAX_REPLY_BYTES: usize = 512 << 20;
/// How long an endpoint that has never answered is tried.
const FIRST_CONTACT: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A server, and the means to reach it.
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    pub(crate) http: reqwest::Client,
    /// When the first request was sent.
    first_tried: OnceLock<Instant>,
    answered: AtomicBool,
}

/// A complete reply.
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) body: String,
}

impl Endpoint {
    /// Prepares to reach `address`, the value of `setting`, at `default_path` if it has no path.
    pub(crate) fn new(
        setting: &str,
        address: &str,
        default_path: &str,
        settings: &Settings,
        pems: &Pems,
    ) -> Result<Self> {
        let url = Url::parse(address.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Error::Invalid(format!(
                "`{setting}` must be an address that starts with http:// or https://"
            ))
        })?;
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(if path.is_empty() { default_path } else { &path });
        Ok(Self {
            http: connector(&url, settings, pems)?,
            url,
            first_tried: OnceLock::new(),
            answered: AtomicBool::new(false),
        })
    }

    /// The address, fit for a message.
    pub(crate) fn name(&self) -> String {
        printable(self.url.as_str())
    }

    /// A server that has answered before is having an outage; one that never has is a wrong address.
    pub(crate) fn is_worth_trying_at(&self, time: Instant) -> bool {
        let first_tried = *self.first_tried.get_or_init(Instant::now);
        self.answered.load(Ordering::Relaxed) || time < first_tried + FIRST_CONTACT
    }

    pub(crate) fn unreachable(&self, reason: String) -> Error {
        Error::Unreachable {
            endpoint: self.name(),
            reason,
        }
    }

    /// Sends a request once.
    pub(crate) async fn exchange(&self, request: RequestBuilder) -> Result<Reply, AttemptError> {
        self.first_tried.get_or_init(Instant::now);
        let mut response = request.send().await.map_err(|error| self.classify(error))?;
        let status = response.status();
        if status.is_redirection() {
            let target = response
                .headers()
                .get(LOCATION)
                .and_then(|target| target.to_str().ok());
            let target = target.and_then(|target| self.url.join(target).ok());
            let target = printable(target.as_ref().map_or("", Url::as_str));
            return Err(AttemptError::Final(self.unreachable(format!(
                "it redirects to {target}, and credentials never follow a redirect; \
                 if that is the API's address, configure it instead"
            ))));
        }
        // A gateway says these whether or not it passed the request on.
        if matches!(status.as_u16(), 502..=504) {
            return Err(AttemptError::Lost(format!("HTTP {status}")));
        }
        if status.as_u16() == 429 {
            return Err(AttemptError::NotDelivered(format!("HTTP {status}")));
        }
        let too_large =
            || AttemptError::Garbled(format!("it is larger than {} MiB", MAX_REPLY_BYTES >> 20));
        let announced = response.content_length().unwrap_or(0);
        if announced > MAX_REPLY_BYTES as u64 {
            return Err(too_large());
        }
        let mut body = Vec::with_capacity(announced as usize);
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| self.classify(error))?
        {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
        }
        self.answered.store(true, Ordering::Relaxed);
        let body = String::from_utf8(body)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(Reply {
            status: status.as_u16(),
            body,
        })
    }

    fn classify(&self, error: reqwest::Error) -> AttemptError {
        let error = error.without_url();
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let reason = causes
            .last()
            .map_or_else(|| error.to_string(), ToString::to_string);
        if let Some(advice) = tls::advice(&reason) {
            AttemptError::Final(self.unreachable(format!("{reason}; {advice}")))
        } else if error.is_connect() {
            AttemptError::NotDelivered(if error.is_timeout() {
                "connecting timed out".into()
            } else {
                reason
            })
        } else {
            AttemptError::Lost(reason)
        }
    }
}

/// An address without the parts that can hold a secret.
pub(crate) fn printable(address: &str) -> String {
    match Url::parse(address) {
        Ok(url) if url.has_host() => {
            format!("{}{}", url.origin().ascii_serialization(), url.path())
        }
        _ => "an invalid address".to_owned(),
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

fn connector(url: &Url, settings: &Settings, pems: &Pems) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("opennebula-client/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(settings.reply_timeout);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder = if url.scheme() == "https" {
        // A proxy is in front, where reuse saves handshakes. It must not be the first to hang up.
        tls::configure(builder, settings, pems)?.pool_idle_timeout(Duration::from_secs(2))
    } else {
        // An idle connection would take one of oned's 15 places. The system's roots are slow to load.
        builder.pool_max_idle_per_host(0).tls_certs_only([])
    };
    builder.build().map_err(|error| {
        let reason = error
            .source()
            .map_or_else(|| error.to_string(), ToString::to_string);
        Error::Invalid(format!("the TLS settings cannot be used: {reason}"))
    })
}
