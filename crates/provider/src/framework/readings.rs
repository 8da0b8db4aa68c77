//! One reading of a whole, such as a network, for all of its parts.
//!
//! The server describes a range only with its network, and a rule only with all rules. If each
//! part read for itself, a plan would grow with the square of their number.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// Bounds the memory of a run whose wholes have one part each.
const MOST_KEPT: usize = 256;

/// It stays locked during a read, so that others wait for that one.
type Slot = Arc<tokio::sync::Mutex<Option<Reading>>>;

#[derive(Default)]
pub struct Readings(Mutex<HashMap<(TypeId, u32), (Instant, Slot)>>);

struct Reading {
    began: Instant,
    value: Box<dyn Any + Send>,
}

impl Readings {
    /// The last reading of this type and ID if it began after `oldest`, and otherwise that of `read`.
    pub async fn since<T: Any + Clone + Send, E>(
        &self,
        id: u32,
        oldest: Instant,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let slot = self.slot((TypeId::of::<T>(), id));
        let mut last = slot.lock().await;
        let recent = last.as_ref().filter(|last| last.began > oldest);
        if let Some(value) = recent.and_then(|last| last.value.downcast_ref::<T>()) {
            return Ok(value.clone());
        }
        let began = Instant::now();
        let value = read.await?;
        *last = Some(Reading {
            began,
            value: Box::new(value.clone()),
        });
        Ok(value)
    }

    fn slot(&self, key: (TypeId, u32)) -> Slot {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if slots.len() >= MOST_KEPT
            && let Some((&idlest, _)) = slots.iter().min_by_key(|(_, (used, _))| *used)
        {
            slots.remove(&idlest);
        }
        let (used, slot) = (slots.entry(key)).or_insert_with(|| (Instant::now(), Slot::default()));
        *used = Instant::now();
        slot.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_reading_serves_only_those_who_asked_before_it_began() {
        let readings = Readings::default();
        let read = async |id, oldest, value: Result<u8, ()>| {
            readings.since(id, oldest, async { value }).await
        };
        let before = Instant::now() - Duration::from_secs(1);
        assert_eq!(read(1, before, Err(())).await, Err(()));
        assert_eq!(read(1, before, Ok(1)).await, Ok(1));
        assert_eq!(read(1, before, Ok(2)).await, Ok(1));
        assert_eq!(read(2, before, Ok(3)).await, Ok(3));
        assert_eq!(read(1, Instant::now(), Ok(4)).await, Ok(4));
    }
}
