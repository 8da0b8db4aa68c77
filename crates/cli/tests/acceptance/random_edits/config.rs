//! One VM's configuration, as data.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Disk,
    Nic,
    Alias,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Disk, Self::Nic, Self::Alias];

    /// The name of its block, and of its vector on the server.
    pub fn name(self) -> &'static str {
        match self {
            Self::Disk => "disk",
            Self::Nic => "nic",
            Self::Alias => "nic_alias",
        }
    }

    pub fn id_key(self) -> &'static str {
        match self {
            Self::Disk => "disk_id",
            _ => "nic_id",
        }
    }

    pub fn source_key(self) -> &'static str {
        match self {
            Self::Disk => "image_id",
            _ => "network_id",
        }
    }

    /// The argument by which a block can name one device among its like.
    pub fn pin_key(self) -> &'static str {
        match self {
            Self::Disk => "target",
            _ => "ip",
        }
    }

    /// The arguments that edits change on one source. The server's keys have the same names.
    pub fn settings(self) -> &'static [&'static str] {
        match self {
            Self::Disk => &["size", "target", "cache", "discard"],
            Self::Nic => &["ip", "name", "dns", "model", "security_groups"],
            Self::Alias => &["ip", "parent", "dns"],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// Which block its author takes it for. The provider never learns this. A new source or a
    /// new address gives a new identity, since it gives up what the block had.
    pub identity: u32,
    pub kind: Kind,
    /// Its image or network; none for a volatile disk.
    pub source: Option<u32>,
    pub settings: BTreeMap<&'static str, Value>,
}

impl Block {
    /// A block as a state has it, where zero values stand for unset ones.
    pub fn from_state(identity: u32, kind: Kind, state: &Value) -> Self {
        let unset = [Value::Null, json!(""), json!(0), json!([])];
        let settings = kind.settings().iter().map(|&key| (key, state[key].clone()));
        Self {
            identity,
            kind,
            source: state[kind.source_key()].as_u64().map(|id| id as u32),
            settings: settings.filter(|(_, v)| !unset.contains(v)).collect(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.settings.get(key)
    }

    pub fn set(&mut self, key: &'static str, value: Option<Value>) {
        match value {
            Some(value) => self.settings.insert(key, value),
            None => self.settings.remove(key),
        };
    }

    pub fn size(&self) -> Option<u64> {
        self.get("size")?.as_u64()
    }

    pub fn json(&self) -> Value {
        let mut block = match self.source {
            Some(id) => json!({ self.kind.source_key(): id }),
            None => json!({ "volatile_type": "fs", "dev_prefix": "vd" }),
        };
        for (key, value) in &self.settings {
            block[key] = value.clone();
        }
        block
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub arguments: Map<String, Value>,
    /// Only the order within a kind means anything.
    pub blocks: Vec<Block>,
}

impl Config {
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn has(&self, argument: &str) -> bool {
        self.arguments.contains_key(argument)
    }

    /// The resource's body in Terraform's JSON syntax.
    pub fn json(&self) -> Value {
        let mut body = Value::Object(self.arguments.clone());
        for kind in Kind::ALL {
            if self.of(kind).next().is_some() {
                body[kind.name()] = self.of(kind).map(Block::json).collect();
            }
        }
        body
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} #{} {}", self.kind.name(), self.identity, self.json())
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}", Value::Object(self.arguments.clone()))?;
        let mut blocks = Kind::ALL.into_iter().flat_map(|kind| self.of(kind));
        blocks.try_for_each(|block| writeln!(f, "  {block}"))
    }
}
