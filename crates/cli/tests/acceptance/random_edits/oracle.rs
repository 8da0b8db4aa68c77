//! Judges what an apply did to a VM's devices, knowing nothing of how the provider plans.
//!
//! It takes only one thing from the state: the ID of each block's device.

use std::collections::BTreeSet;

use serde_json::Value;

use super::config::{Block, Config, Kind};
use super::counts::Counts;
use super::devices::Device;
use super::reading::{Family, Held};
use super::stock::Stock;

/// What is wrong, if anything.
pub type Verdict<T = ()> = Result<T, String>;

macro_rules! demand {
    ($condition:expr, $($fault:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($fault)+));
        }
    };
}
pub(super) use demand;

/// What there is to see after an apply.
pub struct Scene<'a> {
    pub config: &'a Config,
    pub state: &'a Value,
    pub devices: &'a [Device],
}

impl Scene<'_> {
    fn has(&self, device: &Device) -> bool {
        self.devices.iter().any(|other| other.data == device.data)
    }

    /// Each block in the state, with the device that it names.
    fn claims(&self, kind: Kind) -> Verdict<Vec<(&Value, &Device)>> {
        let mut left = Vec::from_iter(self.devices.iter().filter(|device| device.kind == kind));
        let mut claims = Vec::new();
        for block in self.state[kind.name()].as_array().into_iter().flatten() {
            let id = &block[kind.id_key()];
            let place = left.iter().position(|device| *id == device.id());
            let fault = || format!("the state's {} {id} has no device of its own", kind.name());
            claims.push((block, left.remove(place.ok_or_else(fault)?)));
        }
        Ok(claims)
    }

    /// Whether the template has a say in the devices of this kind.
    fn follows_template(&self, kind: Kind) -> bool {
        let config = self.config;
        config.has("template_id")
            && (config.has("template_devices") || config.of(kind).next().is_none())
    }
}

pub struct Oracle {
    stock: Stock,
    pub held: Vec<Held>,
    /// The template's devices that no block has taken over by a whole apply.
    spare: Vec<Device>,
    /// The attachments that the template made, whoever has them now.
    from_template: BTreeSet<u32>,
    /// Whether the state is still the official provider's.
    is_official: bool,
}

impl Oracle {
    /// Starts from a new VM. Its state need not be ours.
    pub fn new(stock: Stock, scene: &Scene, is_official: bool) -> Verdict<Self> {
        let mut oracle = Self {
            stock,
            held: Vec::new(),
            spare: Vec::new(),
            from_template: BTreeSet::new(),
            is_official,
        };
        let mut held = oracle.match_config(scene, false)?;
        for kind in Kind::ALL {
            let states = scene.claims(kind)?;
            let of_kind = held.iter_mut().filter(|held| held.block.kind == kind);
            for (held, (state, _)) in of_kind.zip(states) {
                let recorded = Block::from_state(0, kind, state);
                let keys = held.block.settings.keys().copied();
                // The official provider records a name even after its line is deleted.
                let is_unrecorded = |key: &&str| recorded.get(key).is_none() || *key == "name";
                held.unrecorded = keys
                    .filter(|key| is_official && is_unrecorded(key))
                    .collect();
            }
        }
        oracle.settle(scene, held)?;
        Ok(oracle)
    }

    /// The rule under which the provider may refuse this configuration, if there is one.
    pub fn ground_for_refusal(&self, config: &Config) -> Option<&'static str> {
        let is_protected = config.has("protect_disks");
        Family::all(&self.held, &config.blocks).find_map(|family| {
            if self.is_official && family.drops_an_unordered_nic() {
                Some("a NIC that official state cannot tell from another")
            } else {
                family.ground_for_refusal(is_protected)
            }
        })
    }

    pub fn after_success(&mut self, scene: &Scene, reverts: bool, counts: &mut Counts) -> Verdict {
        self.check_promised(scene, counts)?;
        let held = self.match_config(scene, reverts)?;
        let outlasts =
            |it: &&Held| !(it.unrecorded.iter()).all(|key| it.device.obeys(&it.block, key));
        let why = "a template's setting, or one that official state lacks, outlasts its line";
        counts.add(
            "settings excused",
            why,
            held.iter().filter(outlasts).count(),
        );
        for family in Family::all(&self.held, &scene.config.blocks) {
            let has = |block: &Block, data: &str| {
                (held.iter()).any(|h| h.block.identity == block.identity && h.device.data == data)
            };
            let meant = family.meant();
            let taken = family.reading(|old, new| has(new, &old.device.data));
            if meant.is_subset(&taken) {
                if taken != meant && family.is_perishable() {
                    let why = "a removal and an addition read as a change in place";
                    counts.add("other readings accepted", why, 1);
                }
                continue;
            }
            let mut missed = meant.difference(&taken).map(|&(o, _)| family.old[o]);
            let lost = missed.clone().find(|old| !scene.has(&old.device));
            let Held { block, device, .. } = lost.or(missed.next()).unwrap();
            // Whatever its text can mean, a revert must not cost the data that was there before.
            let is_excusable = !(reverts && lost.is_some() && family.is_perishable());
            match family.excuse(&taken, lost.is_some()) {
                Some(why) if is_excusable => counts.add("other readings accepted", why, 1),
                _ if lost.is_some() => return Err(format!("LOST: {device}, of {block}")),
                _ => return Err(format!("SWAPPED: {block} no longer has {device}")),
            }
        }
        self.is_official = false;
        self.settle(scene, held)
    }

    /// After a failure, the state's blocks are the text that the next edit starts from.
    pub fn after_failure(
        &mut self,
        scene: &Scene,
        is_single: bool,
        counts: &mut Counts,
    ) -> Verdict {
        self.check_promised(scene, counts)?;
        for family in Family::all(&self.held, &scene.config.blocks) {
            let is_gone = |&o: &usize| !scene.has(&family.old[o].device);
            let gone = Vec::from_iter((0..family.old.len()).filter(is_gone));
            for &place in &gone {
                let Held { block, device, .. } = family.old[place];
                if family.meant().iter().any(|pair| pair.0 == place) {
                    demand!(family.may_drop(&gone), "LOST: {device}, of {block}");
                    counts.add("other readings accepted", "halfway, a like block went", 1);
                }
                // Only a disk whose target is needed must go first and cannot come back.
                let is_in_the_way = device.is_perishable() && block.get("target").is_some();
                let mut like = scene.devices.iter().filter(|new| new.kind == device.kind);
                let is_replaced =
                    like.any(|new| self.owner_of(new).is_none() && !self.is_spare(new));
                demand!(
                    !is_single || is_in_the_way || is_replaced,
                    "LOST: {device}, although what was to replace it failed"
                );
            }
        }
        let mut held = Vec::new();
        for kind in Kind::ALL {
            for (state, device) in scene.claims(kind)? {
                let mut block = Block::from_state(u32::MAX - device.attachment, kind, state);
                let is_true = |key: &&str| *key == "size" || device.obeys(&block, key);
                demand!(
                    block.source == device.source() && block.settings.keys().all(is_true),
                    "the state has {block} for {device}"
                );
                let old = self.owner_of(device);
                let is_unplaced = |new: &&Block| {
                    let mut known = self.held.iter().chain(&held);
                    !known.any(|known: &Held| known.block.identity == new.identity)
                };
                let is_alike = |new: &&Block| new.json() == block.json();
                let new = scene.config.of(kind).filter(is_alike).find(is_unplaced);
                block.identity = (old.map(|old| &old.block).or(new).unwrap_or(&block)).identity;
                held.push(Held {
                    block,
                    device: device.clone(),
                    unrecorded: old.map_or(Vec::new(), |old| old.unrecorded.clone()),
                });
            }
        }
        for device in unclaimed(scene, &held) {
            let in_template = self.stock.in_template(device.kind);
            demand!(
                scene.config.has("template_id") && in_template.contains(&device.source()),
                "the state has no block for {device}"
            );
        }
        // Once an old device has gone, what the template gave in its place stays.
        if self.held.iter().any(|old| !scene.has(&old.device)) {
            self.spare.extend(unclaimed(scene, &held).cloned());
        }
        self.held = held;
        Ok(())
    }

    fn owner_of(&self, device: &Device) -> Option<&Held> {
        self.held.iter().find(|old| old.device.data == device.data)
    }

    fn is_spare(&self, device: &Device) -> bool {
        self.spare.iter().any(|old| old.data == device.data)
    }

    /// What must stay under any reading, and whether or not the apply got to its end.
    fn check_promised(&self, scene: &Scene, counts: &mut Counts) -> Verdict {
        for device in &self.spare {
            demand!(scene.has(device), "LOST: the template's {device}");
        }
        for Held { device, .. } in self.held.iter().filter(|old| !scene.has(&old.device)) {
            demand!(
                !(device.is_perishable() && scene.config.has("protect_disks")),
                "LOST: {device}, under protect_disks"
            );
            demand!(
                !(self.from_template.contains(&device.attachment)
                    && scene.follows_template(device.kind)
                    && !scene.config.blocks.iter().any(|new| displaces(new, device))),
                "LOST: {device}, which was to go back to the template"
            );
        }
        for device in self.held.iter().map(|old| &old.device).chain(&self.spare) {
            let (topic, detail) = match (device.kind, scene.has(device)) {
                (Kind::Disk, true) => ("disks checked", "kept"),
                (Kind::Disk, false) => ("disks checked", "given up"),
                (_, true) => ("addresses checked", "kept"),
                (_, false) => ("addresses checked", "given up"),
            };
            counts.add(topic, detail, 1);
        }
        Ok(())
    }

    /// Pairs the configuration's blocks with their devices, which must be as the blocks say.
    fn match_config(&self, scene: &Scene, reverts: bool) -> Verdict<Vec<Held>> {
        let mut held = Vec::new();
        for kind in Kind::ALL {
            let claims = scene.claims(kind)?;
            let (count, name) = (claims.len(), kind.name());
            demand!(
                count == scene.config.of(kind).count(),
                "the state has {count} blocks of {name}"
            );
            for (block, (_, device)) in scene.config.of(kind).zip(claims) {
                let old = self.owner_of(device);
                let mut unrecorded = old.map_or(Vec::new(), |old| old.unrecorded.clone());
                // A disk that went back to the template has kept its earlier block's tuning.
                if device.is_perishable() && old.is_none() && self.is_spare(device) {
                    let is_left = |key: &&str| device.setting(key).is_some();
                    unrecorded.extend(["cache", "discard"].into_iter().filter(is_left));
                }
                // From now on our state has whatever is set.
                unrecorded.retain(|key| block.get(key).is_none());
                // A disk cannot shrink back after a failed apply grew it.
                let stays_larger = old.is_some_and(|old| {
                    (reverts || old.block.size() == block.size())
                        && old.device.size() == device.size()
                        && block.size() < Some(device.size())
                });
                let is_right = |key: &&str| {
                    device.obeys(block, key)
                        || unrecorded.contains(key)
                        || (*key == "size" && stays_larger)
                };
                demand!(
                    block.source == device.source() && kind.settings().iter().all(is_right),
                    "{block} has {device}"
                );
                held.push(Held {
                    block: block.clone(),
                    device: device.clone(),
                    unrecorded,
                });
            }
        }
        Ok(held)
    }

    /// Takes `held` for the truth from now on. The other devices must be the template's.
    fn settle(&mut self, scene: &Scene, held: Vec<Held>) -> Verdict {
        let spare = Vec::from_iter(unclaimed(scene, &held).cloned());
        for kind in Kind::ALL {
            let mut sources = self.stock.in_template(kind);
            let follows = scene.follows_template(kind);
            let has_any = scene.devices.iter().any(|device| device.kind == kind);
            demand!(
                has_any || !follows || sources.is_empty(),
                "the VM lacks the template's {}",
                kind.name()
            );
            for device in spare.iter().filter(|device| device.kind == kind) {
                let place = sources.iter().position(|id| *id == device.source());
                let is_in_template = place.map(|place| sources.remove(place)).is_some();
                demand!(
                    self.is_spare(device) || (follows && is_in_template),
                    "nothing asks for {device}"
                );
            }
        }
        let is_ordered = |held: &[Held]| {
            let nics = held.iter().filter(|held| held.block.kind == Kind::Nic);
            nics.is_sorted_by_key(|nic| nic.device.id())
        };
        demand!(
            !scene.config.has("keep_nic_order") || !is_ordered(&self.held) || is_ordered(&held),
            "the NICs are out of order under keep_nic_order"
        );
        (self.from_template).extend(spare.iter().map(|device| device.attachment));
        (self.held, self.spare) = (held, spare);
        Ok(())
    }
}

fn unclaimed<'a>(scene: &Scene<'a>, held: &'a [Held]) -> impl Iterator<Item = &'a Device> {
    let is_claimed = |device: &Device| held.iter().any(|held| held.device.data == device.data);
    (scene.devices.iter()).filter(move |device| !is_claimed(device))
}

/// Whether a block asks for the device's target, or can be read as giving it another address.
fn displaces(block: &Block, device: &Device) -> bool {
    let pin = block.get(block.kind.pin_key());
    match device.kind {
        _ if block.kind != device.kind || pin.is_none() => false,
        Kind::Disk => device.obeys(block, "target"),
        _ => block.source == device.source(),
    }
}
