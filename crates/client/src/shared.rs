//! What all clones of a client share.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::sync::{OnceCell, Semaphore};

use crate::{
    Error, Object, Result, Settings, Template, Version,
    exclusive::ObjectLocks,
    http::Endpoint,
    kind::User,
    read::{Poller, Pools, ReadAhead},
    replica::Replication,
    scheduler::Scheduler,
    tls::Pems,
};

/// What only the builder can set.
#[derive(Clone)]
pub(crate) struct Tuning {
    pub(crate) pems: Pems,
    pub(crate) max_calls: usize,
    /// How long other people's changes may go unseen by lookups.
    pub(crate) pool_lifetime: Duration,
    /// How long what was read ahead of a refresh may be served.
    pub(crate) read_ahead_lifetime: Duration,
    pub(crate) paces_scheduler: bool,
    pub(crate) waits_for_replicas: bool,
    pub(crate) late_call_limit: Duration,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            pems: Pems::default(),
            // oned serves 15 connections at once, to all of its clients together.
            max_calls: 8,
            pool_lifetime: Duration::from_secs(30),
            read_ahead_lifetime: Duration::from_secs(120),
            paces_scheduler: true,
            waits_for_replicas: true,
            late_call_limit: Duration::from_secs(10),
        }
    }
}

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) tuning: Tuning,
    pub(crate) slots: Semaphore,
    pub(crate) locks: ObjectLocks,
    pub(crate) poller: Poller,
    pub(crate) ahead: ReadAhead,
    pub(crate) pools: Pools,
    pub(crate) scheduler: Scheduler,
    pub(crate) replication: Replication,
    pub(crate) version: OnceCell<Version>,
    pub(crate) user: OnceCell<Object<User>>,
    pub(crate) configuration: OnceCell<Arc<Template>>,
    oned: OnceLock<Result<Endpoint>>,
    flow: OnceLock<Result<Endpoint>>,
    epoch: AtomicU64,
}

impl Shared {
    pub(crate) fn new(settings: Settings, tuning: Tuning) -> Self {
        Self {
            settings,
            slots: Semaphore::new(tuning.max_calls.min(Semaphore::MAX_PERMITS)),
            tuning,
            locks: ObjectLocks::default(),
            poller: Poller::default(),
            ahead: ReadAhead::default(),
            pools: Pools::default(),
            scheduler: Scheduler::default(),
            replication: Replication::default(),
            version: OnceCell::new(),
            user: OnceCell::new(),
            configuration: OnceCell::new(),
            oned: OnceLock::new(),
            flow: OnceLock::new(),
            epoch: AtomicU64::new(0),
        }
    }

    pub(crate) fn oned(&self) -> Result<&Endpoint> {
        let open = || self.open("endpoint", &self.settings.endpoint, "/RPC2");
        self.oned.get_or_init(open).as_ref().map_err(Error::clone)
    }

    pub(crate) fn flow(&self) -> Result<&Endpoint> {
        const MISSING: &str = "services need OneFlow: set `flow_endpoint` to its address, such as http://frontend:2474";
        let open = || match self.settings.flow_endpoint.as_deref() {
            None | Some("") => Err(Error::Invalid(MISSING.to_owned())),
            Some(address) => self.open("flow_endpoint", address, "/"),
        };
        self.flow.get_or_init(open).as_ref().map_err(Error::clone)
    }

    fn open(&self, setting: &str, address: &str, default_path: &str) -> Result<Endpoint> {
        Endpoint::new(
            setting,
            address,
            default_path,
            &self.settings,
            &self.tuning.pems,
        )
    }

    /// A reply may be reused only while the epoch is the one in which it was asked for.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::SeqCst)
    }

    /// Outdates every reply that has been asked for so far.
    pub(crate) fn invalidate_caches(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
    }
}
