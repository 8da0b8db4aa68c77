//! Reading VMs ahead of a large refresh.
//!
//! VMs that are managed together were mostly created together, so a VM that is asked for predicts
//! its neighbours by ID. They are fetched a page at a time, and kept until they are asked for.
//! They are also much alike, so each is kept compressed against the first. A refresh of 1,000 VMs
//! in random order holds most of them at once: 4.1 MB as text, and 0.3 MB compressed.

use std::{collections::HashMap, ops::RangeInclusive, sync::Mutex};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use tokio::time::Instant;

use super::{ANY, VISIBLE};
use crate::{Client, Error, Result, VmId, mutex::lock};

/// A refresh of more VMs than this is evidently large.
const SMALL_REFRESH: usize = 10;
/// How many VMs a page should hold at least. Larger pages mean fewer calls and more memory.
const PAGE: u64 = 32;
const LAST_ID: u32 = i32::MAX as u32;

#[derive(Default)]
pub(crate) struct ReadAhead {
    cache: Mutex<Option<ReadAheadCache>>,
    /// Held while a page is fetched, since it may bring what the next reader wants.
    fetching: tokio::sync::Mutex<()>,
}

/// What has been asked for and fetched since the last write.
struct ReadAheadCache {
    epoch: u64,
    since: Instant,
    asked: usize,
    fetched: u64,
    pages: Vec<RangeInclusive<u32>>,
    /// The text of the first VM.
    dictionary: Vec<u8>,
    vms: HashMap<VmId, Box<[u8]>>,
}

enum Lookup {
    Hit(Box<str>),
    Fetch(RangeInclusive<u32>),
    Miss,
}

impl Client {
    /// A VM's text from a page of its neighbours, if reading ahead pays and finds it.
    pub(super) async fn read_ahead(&self, id: VmId) -> Result<Option<Box<str>>> {
        const METHOD: &str = "one.vmpool.infoextended";
        let mut lookup = self.with_cache(|cache| {
            cache.asked += 1;
            cache.look_up(id)
        });
        if let Lookup::Fetch(_) = lookup {
            let _fetching = self
                .limited(METHOD, self.shared.ahead.fetching.lock())
                .await?;
            lookup = self.with_cache(|cache| cache.look_up(id));
            if let Lookup::Fetch(page) = lookup {
                let epoch = self.shared.epoch();
                let pool = match self
                    .read(METHOD, (VISIBLE, *page.start(), *page.end(), ANY))
                    .await
                {
                    // One VM that the server cannot print spoils its page, but not its neighbours.
                    Err(Error::Refused { .. } | Error::BadReply { .. }) => String::new(),
                    pool => pool?,
                };
                lookup = self.with_cache(|cache| {
                    if cache.epoch == epoch {
                        cache.store(page, &pool);
                    }
                    cache.look_up(id)
                });
            }
        }
        Ok(match lookup {
            Lookup::Hit(xml) => Some(xml),
            Lookup::Fetch(_) | Lookup::Miss => None,
        })
    }

    fn with_cache<T>(&self, work: impl FnOnce(&mut ReadAheadCache) -> T) -> T {
        let mut cache = lock(&self.shared.ahead.cache);
        let epoch = self.shared.epoch();
        let lifetime = self.shared.tuning.read_ahead_lifetime;
        cache.take_if(|cache| cache.epoch != epoch || cache.since.elapsed() >= lifetime);
        work(cache.get_or_insert_with(|| ReadAheadCache {
            epoch,
            since: Instant::now(),
            asked: 0,
            fetched: 0,
            pages: Vec::new(),
            dictionary: Vec::new(),
            vms: HashMap::new(),
        }))
    }
}

impl ReadAheadCache {
    fn look_up(&mut self, id: VmId) -> Lookup {
        if let Some(xml) = self.take(id) {
            return Lookup::Hit(xml);
        }
        // A few VMs scattered over a large cloud must not pull all of it in, so what may be
        // fetched grows with the evidence: 800 VMs after 20 requests, and 5,000 after 50.
        let affordable = self.fetched < (self.asked as u64).saturating_pow(2).saturating_mul(2);
        if self.asked <= SMALL_REFRESH || !affordable || self.covers(id) || id.get() > LAST_ID {
            return Lookup::Miss;
        }
        // Aligned pages leave no slivers between them, in whatever order VMs are asked for.
        let mask = self.next_width() - 1;
        Lookup::Fetch(id.get() & !mask..=id.get() | mask)
    }

    /// How many IDs the next page spans: a power of two, wider where VMs have proved sparse.
    fn next_width(&self) -> u32 {
        let width = |page: &RangeInclusive<u32>| u64::from(page.end() - page.start()) + 1;
        // Rounding down may halve this.
        let wanted = (2 * PAGE - 1).max(self.fetched / 32);
        let spanned: u64 = self.pages.iter().map(width).sum();
        let widest = self.pages.last().map_or(PAGE, |last| width(last) * 4);
        let next = (wanted.saturating_mul(spanned) / self.fetched.max(1)).clamp(PAGE, widest);
        1 << next.ilog2().min(31)
    }

    fn take(&mut self, id: VmId) -> Option<Box<str>> {
        let xml = decompress_size_prepended_with_dict(&self.vms.remove(&id)?, &self.dictionary);
        Some(String::from_utf8(xml.ok()?).ok()?.into())
    }

    fn covers(&self, id: VmId) -> bool {
        self.pages.iter().any(|page| page.contains(&id.get()))
    }

    fn store(&mut self, page: RangeInclusive<u32>, pool: &str) {
        for (id, xml) in super::vms_in(pool) {
            if !self.covers(id) {
                self.fetched += 1;
                if self.dictionary.is_empty() {
                    self.dictionary = xml.into();
                }
                let packed = compress_prepend_size_with_dict(xml.as_bytes(), &self.dictionary);
                self.vms.insert(id, packed.as_slice().into());
            }
        }
        self.pages.push(page);
    }
}
