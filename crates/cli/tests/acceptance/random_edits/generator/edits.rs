//! Each edit that the generator knows.

use fastrand::Rng;
use serde_json::{Value, json};

use super::Draft;
use crate::random_edits::config::{Block, Kind};
use crate::random_edits::devices::Device;
use crate::random_edits::stock::IMAGE_SIZE;

/// In MB. Few sizes, so that a grown disk often looks like another.
const STEP: u64 = 8;

/// Settings that need an attach, each with the values that it takes beside none.
const DISK_TUNING: [(&str, &[&str]); 2] = [
    ("cache", &["writeback", "writethrough"]),
    ("discard", &["unmap"]),
];
const NIC_TUNING: [(&str, &[&str]); 2] = [
    ("dns", &["192.0.2.53", "192.0.2.54"]),
    ("model", &["virtio"]),
];

impl Draft<'_> {
    pub fn add(&mut self, kind: Kind) -> Option<()> {
        let source = self.source(kind)?;
        let mut block = self.block(kind, source);
        if kind == Kind::Disk && (source.is_none() || self.rng().bool()) {
            let size = self.least_size(&block) + STEP * self.rng().u64(..3);
            self.resize(&mut block, size);
        }
        if kind != Kind::Disk && self.rng().u8(..4) == 0 {
            block.set("ip", self.free_address(source));
        }
        if kind == Kind::Nic && self.rng().u8(..4) == 0 {
            block.set("security_groups", self.groups());
        }
        match kind {
            Kind::Alias => block.set("parent", Some(self.parent()?)),
            _ if self.rng().u8(..4) != 0 => {}
            Kind::Disk => self.tune(&mut block, &DISK_TUNING),
            Kind::Nic => self.tune(&mut block, &NIC_TUNING),
        }
        self.insert(block)
    }

    pub fn add_twin(&mut self, kind: Kind) -> Option<()> {
        let (_, model) = self.pick(kind)?;
        if self.is_persistent(&model) {
            return None;
        }
        let mut twin = self.block(kind, model.source);
        twin.settings = model.settings;
        twin.set(kind.pin_key(), None);
        twin.set("name", None);
        self.insert(twin)
    }

    pub fn remove(&mut self, kind: Kind) -> Option<()> {
        let (place, block) = self.pick(kind)?;
        // A real guest must stay within reach.
        let is_only_nic = kind == Kind::Nic && self.config.of(kind).count() == 1;
        let is_guest = self.generator.stock.boot.is_some();
        if is_only_nic && is_guest && !self.config.has("template_id") {
            return None;
        }
        self.config.blocks.remove(place);
        if let Some(name) = block.get("name") {
            (self.config.blocks).retain(|alias| alias.get("parent") != Some(name));
        }
        Some(())
    }

    pub fn shift(&mut self, kind: Kind) -> Option<()> {
        let (place, block) = self.pick(kind)?;
        self.config.blocks.remove(place);
        self.insert(block)
    }

    pub fn grow_one(&mut self) -> Option<()> {
        let (place, _) = self.pick(Kind::Disk)?;
        self.grow(place);
        Some(())
    }

    pub fn grow_all(&mut self) -> Option<()> {
        let places = self.places(Kind::Disk);
        places.into_iter().for_each(|place| self.grow(place));
        Some(())
    }

    pub fn shrink(&mut self) -> Option<()> {
        self.change(Kind::Disk, |draft, block| {
            let size = draft.device(block)?.size().checked_sub(STEP / 2)?;
            if size < IMAGE_SIZE {
                return None;
            }
            block.set("size", Some(size.into()));
            Some(())
        })
    }

    pub fn change_source(&mut self, kind: Kind) -> Option<()> {
        self.change(kind, |draft, block| {
            let source = draft.source(kind).filter(|new| *new != block.source)?;
            (block.identity, block.source) = (draft.identity(), source);
            block.set("ip", None);
            if kind == Kind::Disk && (source.is_none() || block.size().is_some()) {
                let size = draft.least_size(block).max(block.size().unwrap_or(0));
                draft.resize(block, size);
            }
            Some(())
        })
    }

    pub fn tune_disk(&mut self, is_persistent: bool) -> Option<()> {
        self.change(Kind::Disk, |draft, block| {
            if draft.is_persistent(block) != is_persistent {
                return None;
            }
            draft.tune(block, &DISK_TUNING);
            Some(())
        })
    }

    pub fn tune_nic(&mut self) -> Option<()> {
        self.change(Kind::Nic, |draft, block| {
            if draft.rng().u8(..3) != 0 {
                draft.tune(block, &NIC_TUNING);
                return Some(());
            }
            let name = draft.name();
            if let Some(old) = block.settings.insert("name", name.clone()) {
                let blocks = draft.config.blocks.iter_mut();
                let aliases = blocks.filter(|alias| alias.get("parent") == Some(&old));
                aliases.for_each(|alias| alias.set("parent", Some(name.clone())));
            }
            Some(())
        })
    }

    pub fn tune_alias(&mut self) -> Option<()> {
        self.change(Kind::Alias, |draft, block| {
            match draft.rng().bool() {
                true => block.set("parent", Some(draft.parent()?)),
                false => draft.tune(block, &NIC_TUNING[..1]),
            }
            Some(())
        })
    }

    pub fn change_groups(&mut self) -> Option<()> {
        self.change(Kind::Nic, |draft, block| {
            block.set("security_groups", draft.groups());
            Some(())
        })
    }

    /// Writes down the target or the address that a device has, or deletes that line.
    pub fn pin(&mut self, kind: Kind) -> Option<()> {
        self.change(kind, |draft, block| {
            let held = draft.device(block)?.setting(kind.pin_key());
            let is_unset = block.get(kind.pin_key()).is_none();
            block.set(kind.pin_key(), if is_unset { held } else { None });
            Some(())
        })
    }

    pub fn change_address(&mut self) -> Option<()> {
        let kind = [Kind::Nic, Kind::Alias][self.rng().usize(..2)];
        self.change(kind, |draft, block| {
            block.set("ip", Some(draft.free_address(block.source)?));
            block.identity = draft.identity();
            Some(())
        })
    }

    pub fn change_memory(&mut self) -> Option<()> {
        let memory = self.generator.stock.memory + 16 * self.rng().u64(..3);
        self.config.arguments["memory"] = memory.into();
        Some(())
    }

    pub fn power(&mut self, is_on: bool) -> Option<()> {
        if self.is_running == is_on {
            return None;
        }
        let state = if is_on { "running" } else { "poweroff" };
        (self.config.arguments).insert("desired_state".into(), state.into());
        Some(())
    }

    pub fn toggle_keep(&mut self) -> Option<()> {
        if !self.config.has("template_id") {
            return None;
        }
        if self.config.arguments.remove("template_devices").is_none() {
            (self.config.arguments).insert("template_devices".into(), "keep".into());
        }
        Some(())
    }

    pub fn flag(&mut self, argument: &str, is_set: bool) -> Option<()> {
        match is_set {
            true => self.config.arguments.insert(argument.into(), true.into()),
            false => self.config.arguments.remove(argument),
        };
        Some(())
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.generator.rng
    }

    pub fn block(&mut self, kind: Kind, source: Option<u32>) -> Block {
        Block {
            identity: self.identity(),
            kind,
            source,
            settings: Default::default(),
        }
    }

    fn identity(&mut self) -> u32 {
        self.generator.identities += 1;
        self.generator.identities
    }

    fn name(&mut self) -> Value {
        format!("port{}", self.identity()).into()
    }

    /// Where the blocks of a kind are, but for a real guest's boot disk.
    fn places(&self, kind: Kind) -> Vec<usize> {
        let boot = if kind == Kind::Disk {
            self.generator.stock.boot
        } else {
            None
        };
        let is_open =
            |block: &Block| block.kind == kind && (boot.is_none() || block.source != boot);
        let blocks = self.config.blocks.iter().enumerate();
        let open = blocks.filter(|(_, block)| is_open(block));
        open.map(|(place, _)| place).collect()
    }

    fn pick(&mut self, kind: Kind) -> Option<(usize, Block)> {
        let places = self.places(kind);
        let place = self.rng().choice(places)?;
        Some((place, self.config.blocks[place].clone()))
    }

    fn change(
        &mut self,
        kind: Kind,
        change: impl FnOnce(&mut Self, &mut Block) -> Option<()>,
    ) -> Option<()> {
        let (place, mut block) = self.pick(kind)?;
        change(self, &mut block)?;
        self.config.blocks[place] = block;
        Some(())
    }

    fn insert(&mut self, block: Block) -> Option<()> {
        let most = match block.kind {
            Kind::Disk => 5,
            Kind::Nic => 3,
            Kind::Alias => 2,
        };
        if self.config.of(block.kind).count() >= most {
            return None;
        }
        let count = self.config.blocks.len();
        let place = self.rng().usize(..=count);
        self.config.blocks.insert(place, block);
        Some(())
    }

    fn device(&self, block: &Block) -> Option<&Device> {
        let mut held = self.held.iter();
        Some(&held.find(|h| h.block.identity == block.identity)?.device)
    }

    fn is_persistent(&self, block: &Block) -> bool {
        (self.generator.stock).is_persistent(block.kind, block.source)
    }

    fn source(&mut self, kind: Kind) -> Option<Option<u32>> {
        let stock = &self.generator.stock;
        let sources = match kind {
            Kind::Disk => {
                let [a, b] = stock.images.map(Some);
                let is_free = |id: &Option<u32>| self.config.of(kind).all(|d| d.source != *id);
                let persistent = stock.persistent.map(Some).into_iter().filter(is_free);
                persistent.chain([a, a, b, None, None]).collect()
            }
            _ => stock.networks.map(Some).to_vec(),
        };
        self.rng().choice(sources)
    }

    fn least_size(&self, block: &Block) -> u64 {
        *(self.generator.sizes.get(&block.source)).unwrap_or(&IMAGE_SIZE)
    }

    fn resize(&mut self, block: &mut Block, size: u64) {
        block.set("size", Some(size.into()));
        if self.is_persistent(block) {
            self.generator.sizes.insert(block.source, size);
        }
    }

    fn grow(&mut self, place: usize) {
        let mut block = self.config.blocks[place].clone();
        let sizes = [block.size(), self.device(&block).map(Device::size)];
        let size = (sizes.into_iter().flatten()).fold(self.least_size(&block), u64::max);
        self.resize(&mut block, size + STEP);
        self.config.blocks[place] = block;
    }

    fn tune(&mut self, block: &mut Block, choices: &[(&'static str, &[&str])]) {
        let (key, values) = *self.rng().choice(choices).unwrap();
        let values = values.iter().map(|value| Some(json!(value))).chain([None]);
        let others = Vec::from_iter(values.filter(|value| value.as_ref() != block.get(key)));
        block.set(key, self.rng().choice(others).flatten());
    }

    fn groups(&mut self) -> Option<Value> {
        let [a, b] = self.generator.stock.groups;
        let choices = [json!([a]), json!([b]), json!([a, b])].map(Some);
        choices.get(self.rng().usize(..4)).cloned().flatten()
    }

    fn free_address(&mut self, network: Option<u32>) -> Option<Value> {
        let leased = self.held.iter().map(|held| held.device.setting("ip"));
        let asked = self.config.blocks.iter().map(|b| b.get("ip").cloned());
        let taken = Vec::from_iter(leased.chain(asked).flatten());
        let addresses = self.generator.stock.fixed_addresses(network);
        let addresses = addresses.map(|address| json!(address.to_string()));
        let free = Vec::from_iter(addresses.filter(|address| !taken.contains(address)));
        self.rng().choice(free)
    }

    /// The name of some NIC, which gets one if it has none.
    fn parent(&mut self) -> Option<Value> {
        let ((place, _), name) = (self.pick(Kind::Nic)?, self.name());
        let settings = &mut self.config.blocks[place].settings;
        Some(settings.entry("name").or_insert(name).clone())
    }
}
