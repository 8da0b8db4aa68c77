//! Reading VMs ahead of a large refresh.
//!
//! VMs that are managed together were mostly created together, so a VM that is asked for predicts
//! its neighbours by ID. They are fetched a page at a time, and kept until they are asked for.
//! They are also much alike, so each is kept compressed against the first.

use std::{collections::HashMap, ops::RangeInclusive, sync::Mutex, time::Duration};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use tokio::time::Instant;

use super::{ANY, VISIBLE};
use crate::{Client, Error, Result, VmId, client::lock};

/// A refresh of more VMs than this is evidently large.
const SMALL_REFRESH: usize = 10;
/// How many VMs a page should hold at least. Larger pages mean fewer calls and more memory.
const PAGE: u64 = 32;
/// How long what was read ahead may be served.
const LIFETIME: Duration = Duration::from_secs(120);
const LAST_ID: u32 = i32::MAX as u32;

#[derive(Default)]
pub(crate) struct ReadAhead {
    shelf: Mutex<Option<Shelf>>,
    /// Held while a page is fetched, since it may bring what the next reader wants.
    fetching: tokio::sync::Mutex<()>,
}

/// What has been asked for and fetched since the last write.
struct Shelf {
    epoch: u64,
    since: Instant,
    asked: usize,
    fetched: u64,
    pages: Vec<RangeInclusive<u32>>,
    /// The text of the first VM.
    dictionary: Vec<u8>,
    vms: HashMap<VmId, Box<[u8]>>,
}

enum Advice {
    Serve(Box<str>),
    Fetch(RangeInclusive<u32>),
    AskAlone,
}

impl Client {
    /// A VM's text from a page of its neighbours, if reading ahead pays and finds it.
    pub(super) async fn read_ahead(&self, id: VmId) -> Result<Option<Box<str>>> {
        const METHOD: &str = "one.vmpool.infoextended";
        let mut advice = self.with_shelf(|shelf| {
            shelf.asked += 1;
            shelf.advise(id)
        });
        if let Advice::Fetch(_) = advice {
            let _fetching = self
                .limited(METHOD, self.shared.ahead.fetching.lock())
                .await?;
            advice = self.with_shelf(|shelf| shelf.advise(id));
            if let Advice::Fetch(page) = advice {
                let epoch = self.shared.epoch();
                let pool = match self
                    .read(METHOD, (VISIBLE, *page.start(), *page.end(), ANY))
                    .await
                {
                    // One VM that the server cannot print spoils its page, but not its neighbours.
                    Err(Error::Refused { .. } | Error::BadReply { .. }) => String::new(),
                    pool => pool?,
                };
                advice = self.with_shelf(|shelf| {
                    if shelf.epoch == epoch {
                        shelf.stock(page, &pool);
                    }
                    shelf.advise(id)
                });
            }
        }
        Ok(match advice {
            Advice::Serve(xml) => Some(xml),
            Advice::Fetch(_) | Advice::AskAlone => None,
        })
    }

    fn with_shelf<T>(&self, work: impl FnOnce(&mut Shelf) -> T) -> T {
        let mut shelf = lock(&self.shared.ahead.shelf);
        let epoch = self.shared.epoch();
        shelf.take_if(|shelf| shelf.epoch != epoch || shelf.since.elapsed() > LIFETIME);
        work(shelf.get_or_insert_with(|| Shelf {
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

impl Shelf {
    fn advise(&mut self, id: VmId) -> Advice {
        if let Some(xml) = self.take(id) {
            return Advice::Serve(xml);
        }
        // A few VMs scattered over a large cloud must not pull all of it in, so what may be
        // fetched grows with the evidence: 800 VMs after 20 requests, and 5,000 after 50.
        let affordable = self.fetched < (self.asked as u64).saturating_pow(2).saturating_mul(2);
        if self.asked <= SMALL_REFRESH || !affordable || self.covers(id) || id.get() > LAST_ID {
            return Advice::AskAlone;
        }
        // Aligned pages leave no slivers between them, in whatever order VMs are asked for.
        let mask = self.next_width() - 1;
        Advice::Fetch(id.get() & !mask..=id.get() | mask)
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

    fn stock(&mut self, page: RangeInclusive<u32>, pool: &str) {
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
