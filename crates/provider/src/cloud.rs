//! The configured provider, and one request's use of it.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use opennebula_client::{
    CancellationToken, Client, Id, Kind, Object as Remote, Version, check_value,
};
use tfplugin::{Attr, Context, Dialect, Provider, Purpose};
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio::time::{sleep, timeout};

use crate::failure::{Failure, Result};
use crate::settings::Settings;
use crate::shared::upcoming::Upcoming;
use crate::shared::{Pairs, same_text};

/// How long an owed step may take, and how long after Ctrl-C.
const OWED_TIME: Duration = Duration::from_secs(30);
const OWED_TIME_WHEN_STOPPED: Duration = Duration::from_millis(700);

/// The configured provider.
pub struct Cloud {
    /// None while a setting is unknown.
    client: Option<Client>,
    pub default_tags: Attr<Pairs>,
    pub upcoming: Upcoming,
    /// How many jobs are under way, apart from those that only wait for others.
    at_work: AtomicUsize,
    /// Read while an address is released for a moment.
    leases: RwLock<()>,
}

impl Provider for Cloud {
    type Settings = Settings;

    const DIALECT: Dialect = Dialect {
        same_text,
        same_key: str::eq_ignore_ascii_case,
        check_text: check_value,
    };

    async fn configure(settings: Settings) -> tfplugin::Result<Self> {
        let client = if settings.is_known() {
            Some(settings.connect().await?)
        } else {
            None
        };
        Ok(Self {
            client,
            default_tags: settings.default_tags(),
            at_work: AtomicUsize::new(0),
            leases: RwLock::default(),
            upcoming: Upcoming::default(),
        })
    }

    fn is_reachable(&self) -> bool {
        self.client.is_some()
    }
}

impl Cloud {
    /// Says that an address is released and about to be asked for again. The server cannot hold it meanwhile.
    pub async fn reserve_leases(&self) -> RwLockReadGuard<'_, ()> {
        self.leases.read().await
    }

    /// Waits until no address is released like that, so that a new NIC is not given one.
    pub async fn wait_for_leases(&self) {
        drop(self.leases.write().await);
    }
}

/// What a request gives a resource.
pub type Cx = Context<Cloud>;

/// One request's use of the cloud: a client that obeys its time limit and Ctrl-C.
pub struct Job<'a> {
    pub cx: &'a Cx,
    client: Client,
    presence: Option<Presence<'a>>,
}

/// Counts among those at work for as long as it lasts.
struct Presence<'a>(&'a AtomicUsize);

impl<'a> Presence<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl<'a> Job<'a> {
    pub fn new(cx: &'a Cx) -> Result<Self> {
        let client = cx.provider.client.as_ref().ok_or_else(|| {
            Failure::new("The provider's settings are not known until apply.").advise(
                "Add `depends_on` for whatever they come from, or apply that first with `-target`.",
            )
        })?;
        Ok(Self {
            cx,
            client: client.scoped(cx.time_left(), cx.cancellation.clone()),
            presence: Some(Presence::new(&cx.provider.at_work)),
        })
    }

    /// Says that this job now only waits for others, and whether any of them is at work.
    pub fn stand_by(&mut self) -> bool {
        self.presence = None;
        self.cx.provider.at_work.load(Ordering::Relaxed) > 0
    }

    /// A client for a step that is owed even after the time limit, and for a moment after Ctrl-C.
    pub fn owed(&self) -> Client {
        let (ctrl_c, end) = (self.cx.cancellation.clone(), CancellationToken::new());
        let client = self.client.scoped(OWED_TIME, end.clone());
        tokio::spawn(async move {
            if timeout(OWED_TIME, ctrl_c.cancelled()).await.is_ok() {
                sleep(OWED_TIME_WHEN_STOPPED).await;
                end.cancel();
            }
        });
        client
    }

    /// Runs an owed step that is safe to repeat, such as learning the ID of what a write made. It gets
    /// one brief last try if Ctrl-C finds it waiting, or the server fails within itself.
    pub async fn insist<T, F>(&self, step: impl Fn(Client) -> F) -> opennebula_client::Result<T>
    where
        F: Future<Output = opennebula_client::Result<T>>,
    {
        let first = self.cx.cancellation.run_until_cancelled(step(self.owed()));
        match first.await {
            Some(Err(error)) if error.is_internal() => {}
            Some(outcome) => return outcome,
            None => {}
        }
        step(self.owed()).await
    }

    pub fn is_import(&self) -> bool {
        matches!(self.cx.purpose, Purpose::Import | Purpose::Survey)
    }

    /// The object, or none on proof that it is gone. A refresh may be served by a batch.
    pub async fn look<K: Kind>(&self, id: Id<K>) -> Result<Option<Remote<K>>> {
        Ok(if self.cx.purpose == Purpose::Refresh {
            self.refresh(id).await?
        } else {
            self.find(id).await?
        })
    }

    /// Like [`Job::look`], but a survey takes the object from its pool, which has no leases or quotas.
    pub async fn look_in_pool<K: Kind>(&self, id: Id<K>) -> Result<Option<Remote<K>>> {
        if self.cx.purpose == Purpose::Survey
            && let Some(object) = self.pooled(id).await
        {
            return Ok(Some(object));
        }
        self.look(id).await
    }

    /// Refuses the argument at `path` on a server older than `needed`.
    pub async fn require_version(&self, needed: Version, path: &str) -> Result<()> {
        let version = self.version().await?;
        if version >= needed {
            return Ok(());
        }
        Err(Failure::new(format!(
            "`{path}` needs OpenNebula {needed} or later, and this server is {version}."
        ))
        .at(path))
    }

    /// Refuses `feature`, which starts a sentence, on a server as new as `dropped`.
    pub async fn refuse_since(&self, dropped: Version, feature: &str) -> Result<()> {
        let version = self.version().await?;
        if version < dropped {
            return Ok(());
        }
        Err(Failure::new(format!(
            "{feature} is not in OpenNebula {dropped} or later, and this server is {version}."
        )))
    }
}

impl Deref for Job<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
