//! Which of the blocks' devices each edited block keeps.
//!
//! Blocks have no names, so an edit has to be read from the two lists. In turn:
//!
//! 1. A block that names a device's target, address or name keeps that device.
//! 2. So do the unedited blocks at the top.
//! 3. Among the rest on one image or network: if each device still has a block that it meets, the
//!    blocks were only moved or added to. Otherwise, if all can keep their devices in order by
//!    changes in place, they do. So do NICs that are attached again, unless an unedited block has moved.
//! 4. Otherwise the fewest detaches decide, then the fewest changes, then the order. Of twins, the last goes.

use std::net::Ipv4Addr;

use opennebula_runtime::vm::device::{DeviceKind, holds_own_data, id_of};

use super::matching::{DesiredDevice, Device, Match, Origin};
use crate::framework::pairing::pair;

/// The costs of a pair. Each is more than all the lower ones can add up to on any real VM.
const DETACH: u32 = 1 << 30;
/// A shrink is refused, which is better than to get round it with an unedited block's disk.
const EDITED_BLOCK: u32 = 1 << 24;
const SHRINK: u32 = 1 << 18;
const EDIT: u32 = 1 << 12;
const REWORDING: u32 = 1 << 6;

/// What a block keeps.
#[derive(Clone, Debug, PartialEq)]
pub enum Partner {
    None,
    /// It depends on values that are unknown.
    Undecided,
    /// The device at this place.
    Device(usize, Match),
}

#[derive(Debug)]
pub struct Pairing {
    pub partners: Vec<Partner>,
    /// The devices that no block keeps.
    pub leaving: Vec<usize>,
    /// The devices that may leave, once all values are known.
    pub may_leave: Vec<usize>,
    /// The devices that some undecided block may keep.
    pub undecided: Vec<usize>,
    /// A device that leaves and one that stays, where the edit can also be read the other way round.
    pub ambiguity: Option<(usize, usize)>,
}

/// Blocks and devices that compete for each other, and for no others.
#[derive(Default)]
struct Group {
    blocks: Vec<usize>,
    devices: Vec<usize>,
}

struct Table<'a> {
    blocks: &'a [DesiredDevice],
    devices: &'a [Device],
    /// For each block and device.
    matches: Vec<Vec<Option<Match>>>,
}

pub fn between(blocks: &[DesiredDevice], devices: &[Device]) -> Pairing {
    let compare = |block: &DesiredDevice| devices.iter().map(|it| block.compare(it)).collect();
    let matches = blocks.iter().map(compare).collect();
    let table = Table {
        blocks,
        devices,
        matches,
    };
    let mut places = table.obvious_pairs();
    let (mut undecided, mut may_leave) = (Group::default(), Vec::new());
    for group in table.groups(&places) {
        if table.is_decidable(&group) {
            for (block, place) in group.blocks.iter().zip(table.pair_group(&group)) {
                places[*block] = place;
            }
        } else {
            may_leave.extend(table.at_risk(&group));
            undecided.blocks.extend(group.blocks);
            undecided.devices.extend(group.devices);
        }
    }
    let leaving: Vec<_> = (0..devices.len())
        .filter(|place| !places.contains(&Some(*place)) && !undecided.devices.contains(place))
        .collect();
    let partner = |(block, place): (usize, &Option<usize>)| match place
        .and_then(|place| Some((place, table.get(block, place)?)))
    {
        Some((place, found)) => Partner::Device(place, found.clone()),
        None if undecided.blocks.contains(&block) => Partner::Undecided,
        None => Partner::None,
    };
    Pairing {
        partners: places.iter().enumerate().map(partner).collect(),
        ambiguity: table.ambiguity(&places, &leaving),
        leaving,
        may_leave,
        undecided: undecided.devices,
    }
}

impl Table<'_> {
    fn get(&self, block: usize, device: usize) -> Option<&Match> {
        self.matches[block][device].as_ref()
    }

    fn is(&self, block: usize, device: usize, test: impl Fn(&Match) -> bool) -> bool {
        self.get(block, device).is_some_and(test)
    }

    /// The pairs that stand whatever the other blocks say, or will once they are known.
    fn obvious_pairs(&self) -> Vec<Option<usize>> {
        let mut places = vec![None; self.blocks.len()];
        for block in 0..self.blocks.len() {
            places[block] = (0..self.devices.len()).find(|device| {
                self.is(block, *device, |found| found.is_named && !found.may_fail)
                    && !places.contains(&Some(*device))
            });
        }
        let blocks = (0..self.blocks.len()).filter(|block| !self.blocks[*block].is_blank);
        for (block, device) in blocks.zip(0..self.devices.len()) {
            if places[block] == Some(device) {
                continue;
            }
            let may_be_named = (0..self.blocks.len()).any(|other| {
                let rival = &self.blocks[other];
                places[other].is_none()
                    && !rival.unknown.is_empty()
                    && rival.is_particular()
                    && self.get(other, device).is_some()
            });
            let is_taken = places[block].is_some() || places.contains(&Some(device));
            if is_taken || may_be_named || !self.is(block, device, Match::is_unedited) {
                break;
            }
            places[block] = Some(device);
        }
        places
    }

    /// The blocks that have no device yet, each with all that it competes with.
    fn groups(&self, places: &[Option<usize>]) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        for block in (0..self.blocks.len()).filter(|block| places[*block].is_none()) {
            let is_candidate = |device: &usize| {
                self.get(block, *device).is_some() && !places.contains(&Some(*device))
            };
            let mut group = Group {
                blocks: vec![block],
                devices: (0..self.devices.len()).filter(is_candidate).collect(),
            };
            for rival in groups.extract_if(.., |other| other.devices.iter().any(is_candidate)) {
                group.blocks.extend(rival.blocks);
                group.devices.extend(rival.devices);
            }
            group.blocks.sort_unstable();
            group.devices.sort_unstable();
            group.devices.dedup();
            groups.push(group);
        }
        groups
    }

    /// Terraform plans again at apply, and whatever was known the first time must not change.
    fn is_decidable(&self, group: &Group) -> bool {
        match (&group.blocks[..], &group.devices[..]) {
            (_, []) => true,
            ([block], [device]) => self.is(*block, *device, |found| !found.may_fail),
            (blocks, _) => blocks.iter().all(|it| self.blocks[*it].unknown.is_empty()),
        }
    }

    /// The devices that go if each unknown value turns out for the worst, and their rivals.
    fn at_risk(&self, group: &Group) -> Vec<usize> {
        let places = self.cheapest(group, |_, _, found| match found.may_fail {
            true => None,
            false => Some(0),
        });
        let mut at_risk = group.devices.clone();
        let unpaired = |device: &&usize| !places.contains(&Some(**device));
        let left: Vec<_> = group.devices.iter().filter(unpaired).collect();
        let is_sure = |block: usize, device: usize| self.is(block, device, |it| !it.may_fail);
        at_risk.retain(|device| {
            left.iter().any(|other| {
                *other == device
                    || (group.blocks.iter())
                        .any(|it| is_sure(*it, *device) && is_sure(*it, **other))
            })
        });
        at_risk
    }

    fn cheapest(
        &self,
        group: &Group,
        cost: impl Fn(usize, usize, &Match) -> Option<u32>,
    ) -> Vec<Option<usize>> {
        let places = pair(group.blocks.len(), group.devices.len(), |block, device| {
            let (block, device) = (group.blocks[block], group.devices[device]);
            cost(block, device, self.get(block, device)?)
        });
        let device = |place: Option<usize>| Some(group.devices[place?]);
        places.into_iter().map(device).collect()
    }

    fn pair_group(&self, group: &Group) -> Vec<Option<usize>> {
        let aligned = self.align(group);
        let cheapest = self.cheapest(group, |block, device, found| {
            Some(
                DETACH * u32::from(!found.tuning.is_empty() || found.has_stray_name)
                    + EDITED_BLOCK * u32::from(!found.is_unedited())
                    + SHRINK * u32::from(found.shrinks)
                    + EDIT * (found.edits.len() as u32 + u32::from(found.lacks_group))
                    + REWORDING * found.rewording
                    + u32::from(aligned[block] != Some(device)),
            )
        });
        let keeps_all = |places: &[Option<usize>], test: fn(&Match) -> bool| {
            let pairs = group.blocks.iter().zip(places);
            let good = pairs.filter(|(block, it)| it.is_some_and(|it| self.is(**block, it, test)));
            good.count() == group.devices.len()
        };
        let in_order: Vec<_> = (0..group.blocks.len())
            .map(|rank| group.devices.get(rank).copied())
            .collect();
        // A NIC keeps its address when it is attached again, so only an unedited block has a better claim.
        let mut pairs = group.blocks.iter().zip(cheapest.iter().zip(&in_order));
        let has_moved_nic = pairs.any(|(block, (place, own))| {
            place != own && place.is_some_and(|it| self.is(*block, it, Match::is_unedited))
        });
        let are_nics = (group.blocks.iter()).all(|it| self.blocks[*it].kind() != DeviceKind::Disk);
        let can_stay = if are_nics && !has_moved_nic {
            |_: &Match| true
        } else {
            Match::is_in_place
        };
        if !keeps_all(&cheapest, Match::is_unedited) && keeps_all(&in_order, can_stay) {
            return in_order;
        }
        cheapest
    }

    /// The device whose old block each block stands in place of, as a diff of the two lists would
    /// have it. It tells twins apart by their neighbours.
    fn align(&self, group: &Group) -> Vec<Option<usize>> {
        const GAP: u32 = 2;
        let replacement = |block: usize, device: usize| match self.get(block, device) {
            None => GAP,
            // Another group may have unknown values, which must not sway this one.
            Some(found) => u32::from(group.blocks.contains(&block) && !found.is_unedited()),
        };
        let (blocks, devices) = (self.blocks.len(), self.devices.len());
        // The edit distance between what is left of each list.
        let mut distance = vec![vec![0; devices + 1]; blocks + 1];
        for block in (0..=blocks).rev() {
            for device in (0..=devices).rev() {
                distance[block][device] = if block == blocks || device == devices {
                    GAP * (blocks - block + devices - device) as u32
                } else {
                    let gap = GAP + distance[block + 1][device].min(distance[block][device + 1]);
                    gap.min(replacement(block, device) + distance[block + 1][device + 1])
                };
            }
        }
        let (mut aligned, mut block, mut device) = (vec![None; blocks], 0, 0);
        while block < blocks && device < devices {
            let here = distance[block][device];
            if here == replacement(block, device) + distance[block + 1][device + 1] {
                aligned[block] = Some(device);
                (block, device) = (block + 1, device + 1);
            } else if here == GAP + distance[block + 1][device] {
                block += 1;
            } else {
                device += 1;
            }
        }
        aligned
    }

    fn ambiguity(&self, places: &[Option<usize>], leaving: &[usize]) -> Option<(usize, usize)> {
        leaving.iter().copied().find_map(|gone| {
            let mut pairs = places.iter().enumerate();
            pairs.find_map(|(block, place)| match *place {
                Some(kept) if self.could_mean(block, kept, gone) => Some((gone, kept)),
                _ => None,
            })
        })
    }

    /// Whether the block that keeps one device may have been meant for another, which is to go.
    fn could_mean(&self, block: usize, kept: usize, gone: usize) -> bool {
        let (Some(chosen), Some(rival)) = (self.get(block, kept), self.get(block, gone)) else {
            return false;
        };
        let (kept, gone) = (&self.devices[kept], &self.devices[gone]);
        let has_data = holds_own_data(&gone.held);
        if chosen.is_named {
            return false;
        }
        if kept.origin == Origin::Configured && gone.origin == Origin::Configured {
            return has_data && !chosen.is_unedited();
        }
        // Targets and addresses that the server did not give out in turn were asked for, by blocks that differed.
        let rank = |it: &Device| {
            (
                it.held.parsed::<Ipv4Addr>("IP"),
                it.held.get("TARGET").map(str::to_owned),
            )
        };
        let are_in_order = (id_of(&kept.held) < id_of(&gone.held)) == (rank(kept) < rank(gone));
        let is_as_good = rival.is_met() && rival.rewording <= chosen.rewording;
        match has_data {
            true => !chosen.is_met() || (is_as_good && (chosen.rewording > 0 || !are_in_order)),
            false => is_as_good && !are_in_order && gone.held.get("IP").is_some(),
        }
    }
}
