//! Makes configurations, and edits them as a person might.

mod edits;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use super::config::{Config, Kind};
use super::reading::Held;
use super::stock::Stock;

/// An edit gives none if it does not apply to the draft.
type Edit = fn(&mut Draft) -> Option<()>;

/// Each with its weight.
const EDITS: &[(&str, u32, Edit)] = &[
    ("add a disk", 12, |d| d.add(Kind::Disk)),
    ("add a twin disk", 5, |d| d.add_twin(Kind::Disk)),
    ("remove a disk", 12, |d| d.remove(Kind::Disk)),
    ("move a disk", 6, |d| d.shift(Kind::Disk)),
    ("grow a disk", 8, |d| d.grow_one()),
    ("grow every disk", 4, |d| d.grow_all()),
    ("shrink a disk", 1, |d| d.shrink()),
    ("change a disk's source", 6, |d| d.change_source(Kind::Disk)),
    ("tune a disk", 2, |d| d.tune_disk(false)),
    ("tune a persistent disk", 8, |d| d.tune_disk(true)),
    ("name a disk's target", 3, |d| d.pin(Kind::Disk)),
    ("add a NIC", 8, |d| d.add(Kind::Nic)),
    ("add a twin NIC", 3, |d| d.add_twin(Kind::Nic)),
    ("remove a NIC", 7, |d| d.remove(Kind::Nic)),
    ("move a NIC", 5, |d| d.shift(Kind::Nic)),
    ("change a NIC's network", 4, |d| d.change_source(Kind::Nic)),
    ("tune a NIC", 8, |d| d.tune_nic()),
    ("change security groups", 5, |d| d.change_groups()),
    ("fix or free an address", 3, |d| d.pin(Kind::Nic)),
    ("change an address", 3, |d| d.change_address()),
    ("add an alias", 6, |d| d.add(Kind::Alias)),
    ("remove an alias", 3, |d| d.remove(Kind::Alias)),
    ("tune an alias", 3, |d| d.tune_alias()),
    ("change memory", 2, |d| d.change_memory()),
    ("power off", 2, |d| d.power(false)),
    ("power on", 25, |d| d.power(true)),
    ("toggle template_devices", 3, |d| d.toggle_keep()),
    ("set protect_disks", 1, |d| d.flag("protect_disks", true)),
    ("unset protect_disks", 10, |d| {
        d.flag("protect_disks", false)
    }),
    ("set keep_nic_order", 2, |d| d.flag("keep_nic_order", true)),
    ("unset keep_nic_order", 4, |d| {
        d.flag("keep_nic_order", false)
    }),
];

pub struct Generator {
    pub rng: Rng,
    stock: Stock,
    identities: u32,
    /// The most that each persistent image was asked to hold, since it keeps its size.
    sizes: BTreeMap<Option<u32>, u64>,
}

/// A configuration that is being edited, by someone who can see the VM.
struct Draft<'a> {
    generator: &'a mut Generator,
    config: Config,
    held: &'a [Held],
    is_running: bool,
}

impl Generator {
    pub fn new(rng: Rng, stock: Stock) -> Self {
        Self {
            rng,
            stock,
            identities: 0,
            sizes: BTreeMap::new(),
        }
    }

    /// A new VM's configuration. For the official provider, it has only what that can apply.
    pub fn first(&mut self, has_template: bool, is_official: bool) -> Config {
        let stock = self.stock.clone();
        let mut arguments = json!({
            "name": stock.name,
            "cpu": 0.1,
            "memory": stock.memory,
            "context": { "NETWORK": "YES" },
            "hard_shutdown": true,
        });
        let keeps = has_template && !is_official && self.rng.u8(..3) == 0;
        if has_template {
            arguments["template_id"] = stock.template.into();
        }
        if keeps {
            arguments["template_devices"] = "keep".into();
        }
        let config = Config {
            arguments: arguments.as_object().unwrap().clone(),
            blocks: Vec::new(),
        };
        let mut draft = self.draft(config, &[], true);
        for (kind, most) in [(Kind::Disk, 4), (Kind::Nic, 3)] {
            if has_template && draft.rng().bool() {
                continue;
            }
            for _ in 0..draft.rng().usize(1..=most) {
                draft.add(kind);
            }
            if kind == Kind::Disk && !keeps && stock.boot.is_some() {
                let boot = draft.block(kind, stock.boot);
                draft.config.blocks.insert(0, boot);
            }
        }
        if draft.rng().u8(..3) == 0 {
            draft.add(Kind::Alias);
        }
        for block in &mut draft.config.blocks {
            if is_official && stock.is_persistent(block.kind, block.source) {
                block.set("size", None);
            }
        }
        draft.config
    }

    /// The configuration after `count` edits, and their names.
    pub fn edit(
        &mut self,
        config: &Config,
        held: &[Held],
        is_running: bool,
        count: usize,
    ) -> (Config, Vec<&'static str>) {
        let mut draft = self.draft(config.clone(), held, is_running);
        let mut names = Vec::new();
        while names.len() < count {
            let mut lot = draft.rng().u32(..EDITS.iter().map(|e| e.1).sum::<u32>());
            let mut edits = EDITS.iter().skip_while(|(_, weight, _)| {
                lot.checked_sub(*weight).map(|rest| lot = rest).is_some()
            });
            let (name, _, edit) = edits.next().unwrap();
            let before = draft.config.clone();
            match edit(&mut draft).filter(|()| draft.config.json() != before.json()) {
                Some(()) => names.push(*name),
                None => draft.config = before,
            }
        }
        (draft.config, names)
    }

    fn draft<'a>(&'a mut self, config: Config, held: &'a [Held], is_running: bool) -> Draft<'a> {
        Draft {
            generator: self,
            config,
            held,
            is_running,
        }
    }
}
