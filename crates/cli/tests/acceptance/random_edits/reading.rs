//! What an edit meant, and what else its text can mean.
//!
//! The provider sees two texts and no identities. Where it reads them otherwise than they were
//! meant, this says whether the text allows that. Blocks of different sources are never confused,
//! so each source is judged by itself.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use super::config::{Block, Kind};
use super::devices::Device;

/// A block and the device that it has.
#[derive(Clone, Debug)]
pub struct Held {
    pub block: Block,
    pub device: Device,
    /// Settings that may outlast their lines: a template's, or those that official state garbles.
    pub unrecorded: Vec<&'static str>,
}

impl Held {
    /// The settings in which another block asks for something else. Writing down what the device
    /// has already is no change.
    pub fn changes(&self, new: &Block) -> Vec<&'static str> {
        let differs = |key: &&str| match new.get(key) {
            wanted if wanted == self.block.get(key) => false,
            Some(_) => !self.device.obeys(new, key),
            None => !self.unrecorded.contains(key),
        };
        let keys = self.block.kind.settings().iter().copied();
        keys.filter(differs).collect()
    }

    fn is_named_by(&self, new: &Block) -> bool {
        let key = new.kind.pin_key();
        new.get(key).is_some() && self.device.obeys(new, key)
    }
}

/// Pairs of an old block's place and a new one's.
pub type Reading = BTreeSet<(usize, usize)>;

/// The blocks of one kind and one source, before and after an edit.
pub struct Family<'a> {
    pub old: Vec<&'a Held>,
    pub new: Vec<&'a Block>,
}

impl<'a> Family<'a> {
    pub fn all(old: &'a [Held], new: &'a [Block]) -> impl Iterator<Item = Self> {
        let key = |block: &Block| (block.kind, block.source);
        let keys = BTreeSet::from_iter(old.iter().map(|held| key(&held.block)));
        keys.into_iter().map(move |wanted| Self {
            old: old.iter().filter(|h| key(&h.block) == wanted).collect(),
            new: new.iter().filter(|block| key(block) == wanted).collect(),
        })
    }

    pub fn reading(&self, is_pair: impl Fn(&Held, &Block) -> bool) -> Reading {
        let pairs = (0..self.old.len()).flat_map(|o| (0..self.new.len()).map(move |n| (o, n)));
        (pairs.filter(|&(o, n)| is_pair(self.old[o], self.new[n]))).collect()
    }

    pub fn meant(&self) -> Reading {
        self.reading(|old, new| old.block.identity == new.identity && old.device.obeys(new, "ip"))
    }

    pub fn is_perishable(&self) -> bool {
        self.old[0].device.is_perishable()
    }

    pub fn has_removal(&self) -> bool {
        self.meant().len() < self.old.len()
    }

    /// Why the text allows a reading that was not meant, if it does. `has_loss` says that a device
    /// went whose block was meant to stay.
    pub fn excuse(&self, taken: &Reading, has_loss: bool) -> Option<&'static str> {
        let meant = self.meant();
        let is_full = taken.len() == self.old.len().min(self.new.len());
        let is_plain = |pair: &(usize, usize)| self.is_plain(pair.0, pair.1);
        // Data may go only by a reading that needs no guess.
        let is_costly = has_loss && self.is_perishable();
        if self.texts(taken) == self.texts(&meant)
            && (!is_costly || taken.difference(&meant).all(is_plain))
        {
            return Some("identical twins");
        }
        if is_full && taken.iter().all(is_plain) {
            return Some("reads as a pure removal, insertion or reordering");
        }
        let unedited = |reading: &Reading| reading.iter().filter(|pair| is_plain(pair)).count();
        if is_full && !has_loss && !self.is_perishable() && unedited(taken) > unedited(&meant) {
            return Some("a block that reads as unedited keeps its device, and nothing is lost");
        }
        if is_costly || (self.is_in_order(&meant) && self.old.len() == self.new.len()) {
            return None;
        }
        if self.is_in_order(taken) {
            return Some("reads as changes in place, in order");
        }
        let costs = self.costs(taken).into_iter().zip(self.costs(&meant));
        let is_as_short = costs.into_iter().any(|(taken, meant)| taken <= meant);
        if !is_as_short {
            return None;
        }
        Some(match has_loss {
            true => "a NIC goes beside a change, and another reading is as short",
            false => "another reading is as short, and loses nothing",
        })
    }

    /// Whether the text can mean that these old blocks are the ones to go.
    pub fn may_drop(&self, gone: &[usize]) -> bool {
        let dropped = self.old.len() - self.meant().len();
        let left = Vec::from_iter((0..self.old.len()).filter(|o| !gone.contains(o)));
        let is_twin_of_dropped = |&o: &usize| {
            let stays = |other| self.meant().iter().any(|pair| pair.0 == other);
            (0..self.old.len()).any(|other| {
                !stays(other) && self.old[other].changes(&self.old[o].block).is_empty()
            })
        };
        gone.len() <= dropped
            && (!self.is_perishable()
                || gone.iter().all(is_twin_of_dropped)
                || self.fits_plainly(0, &left))
    }

    /// Whether a NIC goes from among several whose addresses do not ascend with their IDs.
    pub fn drops_an_unordered_nic(&self) -> bool {
        let address = |old: &&Held| old.device.vector.parsed::<Ipv4Addr>("IP");
        self.has_removal() && !self.old.iter().map(address).is_sorted()
    }

    /// Which of the rules allows the provider to refuse this edit, if any does.
    pub fn ground_for_refusal(&self, is_protected: bool) -> Option<&'static str> {
        if self.old[0].block.kind != Kind::Disk {
            return None;
        }
        let meant = self.meant();
        let mut pairs = meant.iter().map(|&(o, n)| (self.old[o], self.new[n]));
        let is_tuned = |(old, new): (&Held, &Block)| {
            let mut changes = old.changes(new).into_iter();
            changes.any(|key| key != "size" && !old.device.obeys(new, key))
        };
        let shrinks = |(old, new): (&Held, &Block)| {
            new.size() != old.block.size() && new.size().is_some_and(|s| s < old.device.size())
        };
        let is_pure =
            meant.len() == self.new.len() && meant.iter().all(|p| self.is_plain(p.0, p.1));
        let discards = self.is_perishable() && self.has_removal();
        if discards && is_protected {
            Some("a discard under protect_disks")
        } else if self.is_perishable() && pairs.clone().any(is_tuned) {
            Some("tuning of a disk that is not persistent")
        } else if discards && !is_pure {
            Some("a discard beside a change on the same source")
        } else if pairs.any(shrinks) {
            Some("a shrink")
        } else {
            None
        }
    }

    /// Whether the new block is the old one word for word, or names its device.
    fn is_plain(&self, old: usize, new: usize) -> bool {
        let (old, new) = (self.old[old], self.new[new]);
        old.changes(new).is_empty() || old.is_named_by(new)
    }

    /// Whether each new block from `new` on is plainly one of `left`.
    fn fits_plainly(&self, new: usize, left: &[usize]) -> bool {
        new == self.new.len()
            || left.iter().any(|&old| {
                let rest = Vec::from_iter(left.iter().copied().filter(|&other| other != old));
                self.is_plain(old, new) && self.fits_plainly(new + 1, &rest)
            })
    }

    /// Whether each old block keeps its place, so that any new ones come last.
    fn is_in_order(&self, reading: &Reading) -> bool {
        let count = reading.iter().filter(|(old, new)| old == new).count();
        count == self.old.len()
    }

    fn texts(&self, reading: &Reading) -> Vec<String> {
        let text = |&(o, n): &(usize, usize)| {
            format!("{}{}", self.old[o].block.json(), self.new[n].json())
        };
        let mut texts = Vec::from_iter(reading.iter().map(text));
        texts.sort();
        texts
    }

    /// How long a reading is to tell: in blocks that it touches, and in settings.
    fn costs(&self, reading: &Reading) -> [(usize, usize); 2] {
        let unpaired = self.old.len() + self.new.len() - 2 * reading.len();
        let changes = reading
            .iter()
            .map(|&(o, n)| self.old[o].changes(self.new[n]));
        let counts = changes.map(|changes| changes.len());
        let blocks = counts.clone().filter(|&count| count > 0).count();
        [(unpaired, blocks), (unpaired, counts.sum())]
    }
}
