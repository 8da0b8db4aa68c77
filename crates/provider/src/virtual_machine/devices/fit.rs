//! Whether a device can be what a block asks for, without being detached.

use opennebula_client::Vector;
use tfplugin::{Diagnostic, Diagnostics, Member, Object, OnChange, Path, Presence, Value};

use super::Kind;
use crate::shared::{codec, same_text};

/// A block that names a device's address or target must get it before any that merely could.
const UNNAMED: u32 = 1_000;
/// A shrink is refused, but only when no other pairing avoids it.
pub const SHRINK: u32 = 1_000_000;

/// A device on the server.
#[derive(Clone)]
pub struct Device<'a> {
    pub held: &'a Vector,
    /// What its block asked for until now, if it has one.
    pub written: Option<Vector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    No,
    /// It depends on a value that is unknown.
    Maybe,
    /// It can, at this cost in changes.
    Yes(u32),
}

impl Fit {
    pub fn cost(self) -> Option<u32> {
        match self {
            Self::Yes(cost) => Some(cost),
            _ => None,
        }
    }

    /// Whether the block asks for nothing new.
    pub fn is_perfect(self) -> bool {
        matches!(self, Self::Yes(0 | UNNAMED))
    }
}

/// What a block asks for.
pub struct Wish {
    pub wanted: Vector,
    /// The keys whose values are unknown.
    pub unknown: Vec<&'static str>,
}

impl Wish {
    pub fn of<K: Kind>(block: &K::Block) -> Self {
        let value = block.to_value();
        let arguments = K::Block::schema()
            .members
            .iter()
            .filter(|member| member.presence != Presence::Output);
        let unknown = arguments.filter(|member| *value.get(member.name) == Value::Unknown);
        Self {
            wanted: codec::encode_vector(K::VECTOR, block),
            unknown: unknown
                .filter_map(|member| member.key?.split('=').next())
                .collect(),
        }
    }

    /// Whether it names, or may yet name, one device in particular.
    pub fn is_particular<K: Kind>(&self) -> bool {
        K::UNIQUE
            .iter()
            .any(|key| self.wanted.get(key).is_some() || self.unknown.contains(key))
    }

    /// `is_unclaimed` says that what the device's block asked for was imported, not written by us.
    pub fn fit<K: Kind>(&self, device: &Device, is_unclaimed: bool) -> Fit {
        let (mut cost, mut is_open) = (
            if self.is_particular::<K>() {
                0
            } else {
                UNNAMED
            },
            false,
        );
        for (key, member) in codec::arguments(K::Block::schema()) {
            let (wanted, held) = (self.wanted.get(key), device.held.get(key));
            let written = device.written.as_ref().and_then(|written| written.get(key));
            if self.unknown.contains(&key) {
                is_open |= member.on_change == OnChange::Reattach;
                continue;
            }
            cost += u32::from(!agree(
                member,
                wanted,
                if device.written.is_some() {
                    written
                } else {
                    wanted.and(held)
                },
            ));
            let fits = match wanted {
                Some(_) if key == "SIZE" => {
                    let shrinks = self.wanted.parsed::<u64>(key) < device.held.parsed(key);
                    cost += if shrinks { SHRINK } else { 0 };
                    true
                }
                _ if member.on_change != OnChange::Reattach => true,
                Some(_) => {
                    let is_overridden = member.overridden.is_some()
                        && (is_unclaimed || agree(member, wanted, written));
                    agree(member, wanted, held) || is_overridden
                }
                // It may come by its image or network in other ways.
                None if key == K::SOURCE => {
                    held.is_none()
                        || ["IMAGE", "NETWORK", "NETWORK_MODE"]
                            .iter()
                            .any(|key| self.wanted.get(key).is_some() || self.unknown.contains(key))
                }
                None => {
                    written.is_none()
                        || is_unclaimed
                        || K::UNIQUE.contains(&key)
                        || K::CHOSEN.contains(&key)
                }
            };
            if !fits {
                return Fit::No;
            }
        }
        let is_other = |(key, _): &(&str, &str)| codec::is_other(K::Block::schema(), key);
        let has =
            |(key, value): (&str, &str)| same_text(device.held.get(key).unwrap_or_default(), value);
        let mut written = device
            .written
            .iter()
            .flat_map(Vector::iter)
            .filter(is_other);
        let drops = written.any(|(key, _)| self.wanted.get(key).is_none());
        if self.unknown.contains(&"*") {
            is_open = true;
        } else if !self.wanted.iter().filter(is_other).all(has) || (drops && !is_unclaimed) {
            return Fit::No;
        }
        if is_open { Fit::Maybe } else { Fit::Yes(cost) }
    }

    /// Whether the attribute `key` of a device that it keeps changes in place.
    pub fn edits<K: Kind>(&self, key: &str, held: &Vector, written: &Vector) -> bool {
        let is_editable = |(editable, member): (&str, &Member)| {
            editable == key && member.on_change == OnChange::Update && member.overridden.is_none()
        };
        match key {
            _ if !codec::arguments(K::Block::schema()).any(is_editable) => false,
            _ if self.unknown.contains(&key) => true,
            "SIZE" => self
                .wanted
                .get(key)
                .is_some_and(|size| held.get(key) != Some(size)),
            _ => self.wanted.get(key) != written.get(key),
        }
    }

    /// The cost of taking over a device that no block has; none if it cannot be.
    pub fn adoption<K: Kind>(&self, held: &Vector) -> Option<u32> {
        self.fit::<K>(
            &Device {
                held,
                written: None,
            },
            false,
        )
        .cost()
        .filter(|cost| *cost < SHRINK)
    }
}

pub fn agree(member: &Member, a: Option<&str>, b: Option<&str>) -> bool {
    let (a, b) = (a.unwrap_or_default(), b.unwrap_or_default());
    let is_flag = member.key.is_some_and(|key| key.contains('='));
    member.is_same_text(a, b) || same_text(a, b) || (is_flag && a.eq_ignore_ascii_case(b))
}

/// Refuses two blocks that ask for one target, name or address.
pub fn refuse_repeats<K: Kind>(devices: &K, diagnostics: &mut Diagnostics) {
    let wanted: Vec<_> = devices
        .lists()
        .blocks
        .items()
        .iter()
        .map(|block| codec::encode_vector(K::VECTOR, block))
        .collect();
    // One address can be in two networks, and a shared range leases it twice.
    for (key, member) in
        codec::arguments(K::Block::schema()).filter(|(key, _)| matches!(*key, "TARGET" | "NAME"))
    {
        for (index, value) in wanted
            .iter()
            .enumerate()
            .filter_map(|(index, block)| Some((index, block.get(key)?)))
        {
            if let Some(twin) = wanted[..index]
                .iter()
                .position(|other| other.get(key) == Some(value))
            {
                let path = Path::from(K::BLOCK).index(index).attribute(member.name);
                diagnostics.push(Diagnostic::invalid(
                    path,
                    format!("{}[{twin}] has {value:?} already.", K::BLOCK),
                ));
            }
        }
    }
}
