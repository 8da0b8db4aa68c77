//! One change at a time for each object.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

use crate::{Client, Id, Kind, client::lock};

/// The turn to change an object, which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the turn ends when this is dropped"]
pub struct Exclusive {
    _turn: OwnedMutexGuard<()>,
}

type Key = (&'static str, u32);

#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<Key, Weak<Turn<()>>>>);

impl Turns {
    fn of(&self, key: Key) -> Arc<Turn<()>> {
        let mut turns = lock(&self.0);
        turns.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turn = Arc::default();
            turns.retain(|_, turn| turn.strong_count() > 0);
            turns.insert(key, Arc::downgrade(&turn));
            turn
        })
    }
}

impl Client {
    /// Waits until no other clone of this client is changing the object. Turns come in the order
    /// asked for, and asking again while holding one waits for ever.
    pub async fn exclusive<K: Kind>(&self, id: Id<K>) -> Exclusive {
        Exclusive {
            _turn: self.shared.turns.of((K::API, id.get())).lock_owned().await,
        }
    }
}
