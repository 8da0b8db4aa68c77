//! The cache that lets many lookups share one pool listing.

use std::{
    any::Any,
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Client, Error, Id, Kind, Object, Result, mutex::lock};

/// A slot for each kind. It stays locked during a download, so that others wait for that one.
#[derive(Default)]
pub(crate) struct Pools(Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Option<Download>>>>>);

/// A kind, and for documents their type.
type Key = (&'static str, Option<i32>);

struct Download {
    epoch: u64,
    ended: Instant,
    objects: Box<dyn Any + Send>,
}

impl Client {
    /// Every object of a kind that the user may see, by ID.
    ///
    /// One download serves all lookups for half a minute (see
    /// [`cache_lifetime`](crate::ClientBuilder::cache_lifetime)), or until this client next writes.
    /// Networks come without their leases, and VMs without their scheduled actions.
    pub async fn pool<K: Kind>(&self) -> Result<Arc<[Object<K>]>> {
        self.pool_no_older_than(self.shared.tuning.pool_lifetime)
            .await
    }

    /// An object as the cached [`pool`](Self::pool) has it. None proves nothing: the pool may be
    /// unreadable or older than the object, or have left out a VM's scheduled actions.
    pub async fn pooled<K: Kind>(&self, id: Id<K>) -> Option<Object<K>> {
        let pool = self.pool::<K>().await.ok()?;
        let object = pool.get(pool.binary_search_by_key(&id, |object| object.id).ok()?)?;
        if object.xml().child("SCHED_ACTIONS/ID").is_some() {
            return None;
        }
        Some(object.clone())
    }

    /// The ID of the one visible object with this name.
    pub async fn id_by_name<K: Kind>(&self, name: &str) -> Result<Id<K>> {
        let named = |pool: Arc<[Object<K>]>| -> Vec<u32> {
            pool.iter()
                .filter(|object| object.name == name)
                .map(|object| object.id.get())
                .collect()
        };
        let start = Instant::now();
        let mut matches = named(self.pool().await?);
        if matches.is_empty() {
            // Someone else may have made it since the cached download.
            matches = named(self.pool_no_older_than(start.elapsed()).await?);
        }
        match matches[..] {
            [id] => Ok(Id::new(id)),
            _ => Err(Error::Name {
                noun: K::NOUN,
                name: name.to_owned(),
                matches,
            }),
        }
    }

    async fn pool_no_older_than<K: Kind>(&self, age: Duration) -> Result<Arc<[Object<K>]>> {
        self.cached(K::DOCUMENT_TYPE, age, self.fresh_pool()).await
    }

    async fn cached<K: Kind>(
        &self,
        document_type: Option<i32>,
        age: Duration,
        download: impl Future<Output = Result<Vec<Object<K>>>>,
    ) -> Result<Arc<[Object<K>]>> {
        let (wanted_epoch, asked) = (self.shared.epoch(), Instant::now());
        let slot = lock(&self.shared.pools.0)
            .entry((K::API, document_type))
            .or_default()
            .clone();
        let mut slot = self.limited("a pool listing", slot.lock()).await?;
        if let Some(download) = &*slot
            && download.epoch >= wanted_epoch
            && asked.saturating_duration_since(download.ended) <= age
            && let Some(objects) = download.objects.downcast_ref()
        {
            return Ok(Arc::clone(objects));
        }
        *slot = None;
        let epoch = self.shared.epoch();
        let objects: Arc<[Object<K>]> = download.await?.into();
        *slot = Some(Download {
            epoch,
            ended: Instant::now(),
            objects: Box::new(objects.clone()),
        });
        Ok(objects)
    }
}
