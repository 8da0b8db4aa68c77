//! What it would take to make one device what one block asks for.

use opennebula_client::{SecurityGroupId, Vector};
use opennebula_runtime::text::same_text;
use opennebula_runtime::vm::device::{DeviceKind, groups, is_automatic, source_of};
use tfplugin::{Member, OnChange};

use super::kind::{ADDRESSES, is_numbered};
use super::lists::{DeviceLists, unknown_keys};
use crate::framework::codec;
use crate::resources::virtual_machine::devices::kind::BlockKind;

/// What a block asks for.
#[derive(Clone, Debug)]
pub struct DesiredDevice {
    pub wanted: Vector,
    /// The keys whose values are unknown.
    pub unknown: Vec<&'static str>,
    /// The ID of the image or network that it gives by name, if that could be looked up.
    pub named_source: Option<u32>,
    /// It asks for no device at all.
    pub is_blank: bool,
}

/// A device on the server.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    pub held: Vector,
    /// What its block is known to have asked for. That is ours to undo.
    pub written: Vector,
    pub origin: Origin,
    /// Where the state does not say what its block asked for: the keys that tell it from its like.
    pub traits: Vec<&'static str>,
    /// The security groups that an import found.
    pub imported_groups: Option<String>,
}

/// Where the state's block for a device came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// From the configuration, word for word.
    Configured,
    /// From the official provider, which stores the arguments of the first block that fits.
    Official,
    Imported,
    /// There is none: the device is the template's, or someone else's.
    NoBlock,
}

/// How a device differs from a block that could keep it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Match {
    /// The arguments that only attaching it again can change.
    pub tuning: Vec<&'static str>,
    /// The keys that change in place.
    pub edits: Vec<&'static str>,
    /// The block asks for a smaller size than the disk has, and than it was given.
    pub shrinks: bool,
    /// How many of the block's arguments are not those of the device's block until now.
    pub rewording: u32,
    /// The block names the device's own target, address or name.
    pub is_named: bool,
    /// The device has a name that some block once gave it, and this one gives none.
    pub has_stray_name: bool,
    /// The device was imported without a security group that the block lists.
    pub lacks_group: bool,
    /// An unknown value may yet ask for another device.
    pub may_fail: bool,
    /// An unknown value may yet need it attached again.
    pub may_retune: bool,
}

impl Match {
    pub fn is_in_place(&self) -> bool {
        self.tuning.is_empty() && !self.shrinks
    }

    /// Whether the device is what the block asks for already.
    pub fn is_met(&self) -> bool {
        self.is_in_place() && self.edits.is_empty() && !self.may_fail && !self.may_retune
    }

    /// Whether the block reads just as the device's did.
    pub fn is_unedited(&self) -> bool {
        self.is_met() && self.rewording == 0
    }
}

impl Device {
    /// Whether its name goes if its block stops giving one. The official provider stores names unasked.
    pub fn has_name_from_block(&self) -> bool {
        let name = self.written.get("NAME");
        self.origin == Origin::Configured && name.is_some_and(|name| !is_numbered(name))
    }

    /// What is ours to undo for `wanted`. A block that lists security groups takes over those that an import found.
    pub fn written_before(&self, wanted: &Vector) -> Vector {
        let mut written = self.written.clone();
        if let (Some(groups), Some(_)) = (&self.imported_groups, wanted.get("SECURITY_GROUPS")) {
            written.set("SECURITY_GROUPS", groups);
        }
        written
    }

    pub fn without_block(held: &Vector) -> Self {
        Self {
            held: held.clone(),
            written: Vector::new(held.name()),
            origin: Origin::NoBlock,
            traits: Vec::new(),
            imported_groups: None,
        }
    }
}

impl DesiredDevice {
    pub fn of<K: DeviceLists>(block: &K::Block) -> Self {
        Self {
            wanted: K::encode(block),
            unknown: unknown_keys(block),
            named_source: None,
            is_blank: K::is_blank(block),
        }
    }

    /// For a template's device, which has no block.
    pub fn asking_for(wanted: Vector) -> Self {
        Self {
            wanted,
            unknown: Vec::new(),
            named_source: None,
            is_blank: false,
        }
    }

    pub fn kind(&self) -> DeviceKind {
        DeviceKind::of(&self.wanted)
    }

    /// Whether it names, or may yet name, one device in particular.
    pub fn is_particular(&self) -> bool {
        let mut keys = self.kind().unique_keys().iter();
        keys.any(|key| self.wanted.get(key).is_some() || self.unknown.contains(key))
    }

    /// None if the block asks for other data or another address than the device has.
    pub fn compare(&self, device: &Device) -> Option<Match> {
        let kind = self.kind();
        let has_unknowns = |key: &&str| self.unknown.contains(key);
        let mut source_keys = kind
            .identity_keys()
            .iter()
            .filter(|key| !ADDRESSES.contains(key));
        if self.is_blank || !(source_keys.any(has_unknowns) || self.has_source_of(device)) {
            return None;
        }
        let mut found = Match {
            may_fail: kind.identity_keys().iter().any(has_unknowns),
            ..Match::default()
        };
        for (key, member) in codec::arguments(kind.schema()) {
            let (wanted, held) = (self.wanted.get(key), device.held.get(key));
            let is_held = wanted.is_some() && agree(member, wanted, held);
            found.is_named |= is_held && kind.unique_keys().contains(&key);
            if ADDRESSES.contains(&key) && wanted.is_some() && !is_held {
                return None;
            }
            if self.unknown.contains(&key) {
                match member.on_change {
                    OnChange::Reattach => found.may_retune = true,
                    _ if member.overridden.is_some() => {}
                    _ => found.edits.push(key),
                }
                continue;
            }
            let is_identity = kind.identity_keys().contains(&key);
            let is_source = is_identity && !ADDRESSES.contains(&key);
            found.rewording += u32::from(match device.origin {
                _ if is_source => false,
                Origin::Configured => !agree(member, wanted, device.written.get(key)),
                _ => wanted.is_none() && device.traits.contains(&key),
            });
            if !is_identity {
                self.compare_setting(key, member, device, &mut found);
            }
        }
        self.compare_other_attributes(device, &mut found);
        Some(found)
    }

    fn has_source_of(&self, device: &Device) -> bool {
        let (kind, held) = (self.kind(), &device.held);
        let name_key = kind.source_name_key();
        if let Some(id) = source_of(&self.wanted) {
            return source_of(held) == Some(id);
        }
        if self.wanted.get(name_key).is_some() {
            let owner_key = format!("{name_key}_UNAME");
            let is_as = |other: &Vector, key: &str| self.wanted.get(key) == other.get(key);
            // A device keeps the name that its source had when it was attached.
            return (is_as(&device.written, name_key) && is_as(&device.written, &owner_key))
                || match self.named_source {
                    Some(id) => source_of(held) == Some(id),
                    None => is_as(held, name_key),
                };
        }
        if is_automatic(&self.wanted) {
            return is_automatic(held);
        }
        let [wanted, has] = [&self.wanted, held].map(|it| it.get("TYPE").unwrap_or_default());
        source_of(held).is_none() && (kind != DeviceKind::Disk || wanted.eq_ignore_ascii_case(has))
    }

    fn compare_setting(
        &self,
        key: &'static str,
        member: &Member,
        device: &Device,
        found: &mut Match,
    ) {
        let [wanted, written, held] =
            [&self.wanted, &device.written, &device.held].map(|it| it.get(key));
        let differs = match key {
            "SIZE" => {
                let [wanted, written, held] =
                    [wanted, written, held].map(|size| size?.parse::<u64>().ok());
                // A disk that someone has grown beyond its block's size is not asked to shrink.
                let was_grown = written.is_some() && written <= wanted;
                found.shrinks = wanted.is_some() && wanted < held && !was_grown;
                wanted > held
            }
            "SECURITY_GROUPS" => {
                let written = device.written_before(&self.wanted);
                let [wanted, written, held] = [wanted, written.get(key), held].map(groups);
                found.lacks_group = device.origin == Origin::Imported && !wanted.is_subset(&held);
                !wanted.is_subset(&held) || !(&written - &wanted).is_disjoint(&held)
            }
            _ if member.overridden.is_some() && member.on_change != OnChange::Reattach => false,
            _ if wanted.is_some() => {
                let was_overridden = member.overridden.is_some()
                    && (device.origin == Origin::Imported || agree(member, wanted, written));
                !agree(member, wanted, held) && !was_overridden
            }
            "NAME" => {
                found.has_stray_name = written.is_some_and(|name| !is_numbered(name));
                device.has_name_from_block()
            }
            _ => written.is_some() && held.is_some() && !self.kind().chosen_keys().contains(&key),
        };
        if differs && member.on_change == OnChange::Reattach {
            found.tuning.push(member.name);
        } else if differs {
            found.edits.push(key);
        }
    }

    fn compare_other_attributes(&self, device: &Device, found: &mut Match) {
        if self.unknown.contains(&"*") {
            found.may_retune = true;
            return;
        }
        let is_other = |(key, _): &(&str, &str)| codec::is_other(self.kind().schema(), key);
        let lacks = |(key, value): (&str, &str)| {
            !same_text(device.held.get(key).unwrap_or_default(), value)
        };
        let mut written = device.written.iter().filter(is_other);
        if self.wanted.iter().filter(is_other).any(lacks)
            || written.any(|(key, _)| self.wanted.get(key).is_none())
        {
            found.tuning.push("attributes");
        }
    }

    /// How it would take over a device that has no block; none if it would rather get a new one.
    pub fn take_over(&self, held: &Vector) -> Option<Match> {
        let found = self.compare(&Device::without_block(held))?;
        let is_volatile = self.kind() == DeviceKind::Disk && source_of(held).is_none();
        // No second device can have that name or address, or that persistent image.
        let has_no_second = found.is_named || held.get("PERSISTENT") == Some("YES");
        // A volatile disk has only its size to be known by.
        let is_alike = !is_volatile || found.edits.is_empty() || self.unknown.contains(&"SIZE");
        if has_no_second || (found.is_in_place() && is_alike) {
            return Some(found);
        }
        None
    }
}

pub fn agree(member: &Member, a: Option<&str>, b: Option<&str>) -> bool {
    let (a, b) = (a.unwrap_or_default(), b.unwrap_or_default());
    let is_flag = member.key.is_some_and(|key| key.contains('='));
    member.is_same_text(a, b) || same_text(a, b) || (is_flag && a.eq_ignore_ascii_case(b))
}

pub fn group_list(groups: impl IntoIterator<Item = SecurityGroupId>) -> String {
    let ids: Vec<_> = groups.into_iter().map(|id| id.to_string()).collect();
    ids.join(",")
}
