//! One change at a time for each object.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::{Client, Id, Kind, mutex::lock};

/// The turn to change an object, which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the turn ends when this is dropped"]
pub struct Exclusive {
    _guard: OwnedMutexGuard<()>,
}

type Key = (&'static str, u32);

#[derive(Default)]
pub(crate) struct ObjectLocks(Mutex<HashMap<Key, Weak<AsyncMutex<()>>>>);

impl ObjectLocks {
    fn of(&self, key: Key) -> Arc<AsyncMutex<()>> {
        let mut locks = lock(&self.0);
        locks.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let mutex = Arc::default();
            locks.retain(|_, mutex| mutex.strong_count() > 0);
            locks.insert(key, Arc::downgrade(&mutex));
            mutex
        })
    }
}

impl Client {
    /// Waits until no other clone of this client is changing the object. Turns come in the order
    /// asked for, and asking again while holding one waits for ever.
    pub async fn exclusive<K: Kind>(&self, id: Id<K>) -> Exclusive {
        Exclusive {
            _guard: self.shared.locks.of((K::API, id.get())).lock_owned().await,
        }
    }
}
