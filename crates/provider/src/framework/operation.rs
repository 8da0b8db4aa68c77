//! One request's use of the cloud.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use opennebula_client::{AclRule, CancellationToken, Client, Id, Kind, Object, Version};
use tfplugin::Purpose;
use tokio::time::{sleep, timeout};

use super::Context;
use super::activity::Participant;
use crate::framework::{Failure, Result};

/// How long a clean-up may take, and how long after Ctrl-C.
const CLEANUP_TIME: Duration = Duration::from_secs(30);
const CLEANUP_TIME_WHEN_STOPPED: Duration = Duration::from_millis(700);
/// How long after Ctrl-C a host may take to make a change to a NIC, or to fail and have it taken back.
const FINISHING_TIME: Duration = Duration::from_secs(25);
/// How long one reading of a whole serves the refreshes of its parts.
const SHARING_TIME: Duration = Duration::from_secs(30);

/// One request's use of the cloud: a client that obeys its time limit and Ctrl-C.
pub struct Operation<'a> {
    pub cx: &'a Context,
    client: Client,
    participant: Participant<'a>,
}

impl<'a> Operation<'a> {
    pub fn new(cx: &'a Context) -> Result<Self> {
        let client = cx.provider.client.as_ref().ok_or_else(|| {
            Failure::new("The provider's settings are not known until apply.").advise(
                "Add `depends_on` for whatever they come from, or apply that first with `-target`.",
            )
        })?;
        Ok(Self {
            cx,
            client: client.scoped(cx.time_left(), cx.cancellation.clone()),
            participant: cx.provider.activity.join(),
        })
    }

    /// For a create, an update or a delete.
    pub fn to_apply(cx: &'a Context) -> Result<Self> {
        cx.provider.is_applying.store(true, Ordering::Relaxed);
        Self::new(cx)
    }

    /// Pauses before another try, if the rest of the apply may yet free what `failure` lacked. Otherwise gives that back.
    pub async fn wait_for_others(&mut self, failure: Failure) -> Result<()> {
        match self.participant.after_failure(Instant::now()) {
            Some(pause) if self.client.sleep(pause).await.is_ok() => {
                self.participant.begin_try();
                Ok(())
            }
            _ => Err(failure),
        }
    }

    /// A client for a clean-up, which runs even after the time limit, and for a moment after Ctrl-C.
    pub fn cleanup_client(&self) -> Client {
        self.outlasting_ctrl_c(CLEANUP_TIME, CLEANUP_TIME_WHEN_STOPPED)
    }

    /// A client for a change whose failure no later plan could see, so that it is seen through after Ctrl-C.
    pub fn finishing_client(&self) -> Client {
        self.outlasting_ctrl_c(self.cx.time_left(), FINISHING_TIME)
    }

    fn outlasting_ctrl_c(&self, limit: Duration, by: Duration) -> Client {
        let (ctrl_c, end) = (self.cx.cancellation.clone(), CancellationToken::new());
        let client = self.client.scoped(limit, end.clone());
        tokio::spawn(async move {
            if timeout(limit, ctrl_c.cancelled()).await.is_ok() {
                sleep(by).await;
                end.cancel();
            }
        });
        client
    }

    /// Runs a clean-up that is safe to repeat, such as learning the ID of what a write made. It gets
    /// one brief last try if Ctrl-C finds it waiting, or the server fails within itself.
    pub async fn retry_on_cleanup<T, F>(
        &self,
        step: impl Fn(Client) -> F,
    ) -> opennebula_client::Result<T>
    where
        F: Future<Output = opennebula_client::Result<T>>,
    {
        let first = self
            .cx
            .cancellation
            .run_until_cancelled(step(self.cleanup_client()));
        match first.await {
            Some(Err(error)) if error.is_internal() => {}
            Some(outcome) => return outcome,
            None => {}
        }
        step(self.cleanup_client()).await
    }

    pub fn is_import(&self) -> bool {
        matches!(self.cx.purpose, Purpose::Import | Purpose::Survey)
    }

    /// The object, or none on proof that it is gone. A refresh may be served by a batch.
    pub async fn look<K: Kind>(&self, id: Id<K>) -> Result<Option<Object<K>>> {
        Ok(if self.cx.purpose == Purpose::Refresh {
            self.refresh(id).await?
        } else {
            self.find(id).await?
        })
    }

    /// Like [`Operation::look`], for a whole whose other parts may be asking too.
    pub async fn look_at_whole<K: Kind>(&self, id: Id<K>) -> Result<Option<Object<K>>> {
        let readings = &self.cx.provider.readings;
        readings
            .since(id.get(), self.oldest_usable(), self.look(id))
            .await
    }

    /// Reads a whole between the changes to its parts, so that all who queue for it meanwhile share
    /// one call. The caller must not hold its `exclusive` guard.
    pub async fn look_in_turn<K: Kind>(
        &self,
        client: &Client,
        id: Id<K>,
    ) -> opennebula_client::Result<Option<Object<K>>> {
        let oldest = self.oldest_usable();
        let _guard = self.exclusive(id).await;
        self.cx
            .provider
            .readings
            .since(id.get(), oldest, client.find(id))
            .await
    }

    /// Every ACL rule, for one of them.
    pub async fn look_at_rules(&self) -> Result<Arc<BTreeMap<u32, AclRule>>> {
        let read = async { Ok(Arc::new(self.acl_rules().await?)) };
        self.cx
            .provider
            .readings
            .since(0, self.oldest_usable(), read)
            .await
    }

    /// A run that changes things takes only readings that begin from now on.
    fn oldest_usable(&self) -> Instant {
        let (now, provider) = (Instant::now(), &self.cx.provider);
        let only_reads = matches!(
            self.cx.purpose,
            Purpose::Refresh | Purpose::Survey | Purpose::Import
        );
        match only_reads && !provider.is_applying() {
            true => now.checked_sub(SHARING_TIME).unwrap_or(now),
            false => now,
        }
    }

    /// Like [`Operation::look`], but a survey takes the object from its pool, which has no leases or quotas.
    pub async fn look_in_pool<K: Kind>(&self, id: Id<K>) -> Result<Option<Object<K>>> {
        if self.cx.purpose == Purpose::Survey
            && let Some(object) = self.pooled(id).await
        {
            return Ok(Some(object));
        }
        self.look(id).await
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

impl Deref for Operation<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
