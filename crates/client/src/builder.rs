//! Making a client step by step.

use std::{fmt, time::Duration};

use crate::{Client, Credentials, Error, Result, Settings, shared::Tuning, tls};

/// Makes a [`Client`]. Start from [`Client::builder`], or convert [`Settings`] into one.
///
/// ```
/// use opennebula_client::{Client, Credentials};
///
/// let client = Client::builder()
///     .endpoint("http://frontend:2633/RPC2")
///     .credentials(Credentials::new("ann", "secret"))
///     .max_calls(4)
///     .build()?;
/// # Ok::<(), opennebula_client::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    settings: Settings,
    tuning: Tuning,
}

impl Client {
    /// A builder, which needs at least an endpoint and credentials.
    pub fn builder() -> ClientBuilder {
        Settings::new("", Credentials::new("", "")).into()
    }
}

impl From<Settings> for ClientBuilder {
    fn from(settings: Settings) -> Self {
        let tuning = Tuning::default();
        Self { settings, tuning }
    }
}

impl ClientBuilder {
    /// oned's XML-RPC address. Without a path, `/RPC2` is meant.
    pub fn endpoint(mut self, address: impl Into<String>) -> Self {
        self.settings.endpoint = address.into();
        self
    }

    /// OneFlow's address, which only services need.
    pub fn flow_endpoint(mut self, address: impl Into<String>) -> Self {
        self.settings.flow_endpoint = Some(address.into());
        self
    }

    /// Who to sign in as.
    pub fn credentials(mut self, credentials: Credentials) -> Self {
        self.settings.credentials = credentials;
        self
    }

    /// The authorities to trust, in PEM, instead of the system's or those of
    /// [`ca_file`](Settings::ca_file).
    pub fn ca_pem(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.tuning.pems.authorities = Some(tls::normalize(pem.as_ref()));
        self
    }

    /// A certificate to show to the server and its unencrypted key, in PEM, instead of
    /// [`client_certificate`](Settings::client_certificate).
    pub fn identity_pem(mut self, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        let pem = [certificate.as_ref(), key.as_ref()].map(tls::normalize);
        self.tuning.pems.identity = Some(pem.concat().into());
        self
    }

    /// Whether to accept any server certificate.
    pub fn insecure(mut self, insecure: bool) -> Self {
        self.settings.insecure = insecure;
        self
    }

    /// How long the server may stay silent before a reply counts as lost. The default is 90 s.
    pub fn reply_timeout(mut self, timeout: Duration) -> Self {
        self.settings.reply_timeout = timeout;
        self
    }

    /// How many calls may be in flight at once. The default is 8, since oned as shipped serves
    /// 15 connections to all of its clients together.
    pub fn max_calls(mut self, limit: usize) -> Self {
        self.tuning.max_calls = limit;
        self
    }

    /// How long other people's changes may go unseen by [`pool`](Client::pool) (by default 30 s)
    /// and [`refresh`](Client::refresh) (120 s). Zero turns both caches off.
    pub fn cache_lifetime(mut self, lifetime: Duration) -> Self {
        self.tuning.pool_lifetime = lifetime;
        self.tuning.read_ahead_lifetime = lifetime;
        self
    }

    /// Whether a new VM may wait before it is sent, which is the default.
    ///
    /// From version 7, each new VM stops the scheduler until a window of them is full or old. So
    /// while this client's earlier VMs are being placed, it holds new ones back to send them
    /// together. It stops once nothing has been placed for half of `SCHED_MAX_WND_TIME`, which is
    /// 5 s as shipped. It learns of placements from its own reads, so turn this off if it does not
    /// wait for the VMs that it makes.
    pub fn scheduler_pacing(mut self, enabled: bool) -> Self {
        self.tuning.paces_scheduler = enabled;
        self
    }

    /// Whether a write to a Raft follower or a federation's slave returns only once reads show it,
    /// which is the default. To know the server, the client reads its settings before the first write.
    pub fn wait_for_replicas(mut self, enabled: bool) -> Self {
        self.tuning.waits_for_replicas = enabled;
        self
    }

    /// How long [`once`](Client::once) looks for a write whose reply was lost, before it sends it
    /// again. A gateway that has given up may still deliver it. The default is 10 s.
    pub fn late_call_limit(mut self, limit: Duration) -> Self {
        self.tuning.late_call_limit = limit;
        self
    }

    /// Makes the client, or says which setting cannot be used. Nothing is sent.
    pub fn build(self) -> Result<Client> {
        if self.settings.credentials.username.is_empty() {
            return Err(Error::Invalid("a client needs `credentials`".to_owned()));
        }
        if self.tuning.max_calls == 0 {
            return Err(Error::Invalid("`max_calls` must be at least 1".to_owned()));
        }
        let has_flow = !matches!(self.settings.flow_endpoint.as_deref(), None | Some(""));
        let client = Client::tuned(self.settings, self.tuning);
        client.shared.oned()?;
        if has_flow {
            client.shared.flow()?;
        }
        Ok(client)
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ClientBuilder")
            .field(&self.settings)
            .finish()
    }
}
