//! The handle through which everything is done.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::{OnceCell, Semaphore},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Element, Error, Object, Result, Settings, Template, Version,
    exclusive::Turns,
    http::Endpoint,
    kind::User,
    read::{Poller, Pools, ReadAhead},
    scheduler::Scheduler,
};

/// oned serves 15 connections at once, to all of its clients together.
const MAX_CALLS_IN_FLIGHT: usize = 8;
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

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) slots: Semaphore,
    pub(crate) turns: Turns,
    pub(crate) poller: Poller,
    pub(crate) ahead: ReadAhead,
    pub(crate) pools: Pools,
    pub(crate) scheduler: Scheduler,
    oned: OnceLock<Result<Endpoint>>,
    flow: OnceLock<Result<Endpoint>>,
    version: OnceCell<Version>,
    user: OnceCell<Object<User>>,
    configuration: OnceCell<Arc<Template>>,
    epoch: AtomicU64,
}

impl Client {
    /// A client for these settings. They are not looked at until the first call.
    pub fn new(settings: Settings) -> Self {
        let shared = Shared {
            settings,
            slots: Semaphore::new(MAX_CALLS_IN_FLIGHT),
            turns: Turns::default(),
            poller: Poller::default(),
            ahead: ReadAhead::default(),
            pools: Pools::default(),
            scheduler: Scheduler::default(),
            oned: OnceLock::new(),
            flow: OnceLock::new(),
            version: OnceCell::new(),
            user: OnceCell::new(),
            configuration: OnceCell::new(),
            epoch: AtomicU64::new(0),
        };
        Self {
            shared: Arc::new(shared),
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

    /// The server's version, asked for once.
    pub async fn version(&self) -> Result<Version> {
        const METHOD: &str = "one.system.version";
        let ask = || async {
            let text: String = self.read(METHOD, ()).await?;
            text.parse()
                .map_err(|error: Error| Error::bad_reply(METHOD, error.to_string()))
        };
        self.limited(
            "the server's version",
            self.shared.version.get_or_try_init(ask),
        )
        .await?
        .copied()
    }

    /// The user that the client signs in as, asked for once.
    pub async fn whoami(&self) -> Result<Object<User>> {
        let ask = || async {
            Object::from_xml(&self.read::<String>("one.user.info", (-1, false)).await?)
        };
        self.limited("the user's details", self.shared.user.get_or_try_init(ask))
            .await?
            .cloned()
    }

    /// The server's settings from oned.conf, asked for once. They are empty if it will not say.
    pub async fn configuration(&self) -> Result<Arc<Template>> {
        let ask = || async {
            match self.read::<Element>("one.system.config", ()).await {
                Ok(configuration) => Ok(Arc::new(Template::from(&configuration))),
                Err(Error::Refused { .. }) => Ok(Arc::default()),
                Err(error) => Err(error),
            }
        };
        let configuration = self.shared.configuration.get_or_try_init(ask);
        self.limited("the server's settings", configuration)
            .await?
            .cloned()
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
    pub(crate) async fn overdue(&self, goal: &str, grace: Duration) -> Error {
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

impl Shared {
    pub(crate) fn oned(&self) -> Result<&Endpoint> {
        let open = || Endpoint::new("endpoint", &self.settings.endpoint, "/RPC2", &self.settings);
        self.oned.get_or_init(open).as_ref().map_err(Error::clone)
    }

    pub(crate) fn flow(&self) -> Result<&Endpoint> {
        let open = || {
            match self.settings.flow_endpoint.as_deref() {
            None | Some("") => Err(Error::Invalid(
                "services need OneFlow: set `flow_endpoint` to its address, such as http://frontend:2474".to_owned(),
            )),
            Some(address) => Endpoint::new("flow_endpoint", address, "/", &self.settings),
        }
        };
        self.flow.get_or_init(open).as_ref().map_err(Error::clone)
    }

    /// A reply may be reused only while the epoch is the one in which it was asked for.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::SeqCst)
    }

    /// Outdates every reply that has been asked for so far.
    pub(crate) fn outdate(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(self.settings()).finish()
    }
}

/// Locks a mutex whose content is valid after every step, and so cannot be poisoned.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
