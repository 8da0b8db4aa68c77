//! The three lists in which a VM's state has each kind of device.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::vm::device::{DeviceKind, id_of};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Presence, Value};

use crate::framework::codec;
use crate::resources::virtual_machine::devices::kind::BlockKind;

/// A VM's devices of one kind, by who owns them.
pub struct Lists<B, L> {
    /// The configuration's.
    pub blocks: B,
    /// The template's.
    pub inherited: L,
    /// Other people's.
    pub unmanaged: L,
}

pub type Blocks<K> = Attr<Vec<<K as DeviceLists>::Block>>;
pub type Entries<K> = Attr<Vec<<K as DeviceLists>::Entry>>;

/// The declaration that holds one kind of device.
pub trait DeviceLists: Model {
    /// One block. It flattens in [`Mark`].
    type Block: Model;
    /// One entry of the two computed lists.
    type Entry: Model;

    const KIND: DeviceKind;

    fn lists(&self) -> Lists<&Blocks<Self>, &Entries<Self>>;
    fn lists_mut(&mut self) -> Lists<&mut Blocks<Self>, &mut Entries<Self>>;

    /// The devices that no block stands for.
    fn entries(&self) -> impl Iterator<Item = &Self::Entry> {
        let lists = self.lists();
        lists
            .inherited
            .items()
            .iter()
            .chain(lists.unmanaged.items())
    }

    /// Whether a block asks for no device at all.
    fn is_blank(block: &Self::Block) -> bool {
        let value = block.to_sparse_value();
        codec::arguments(Self::Block::schema()).all(|(_, member)| value.get(member.name).is_null())
    }

    /// What a block asks of the server.
    fn encode(block: &Self::Block) -> Vector {
        codec::encode_vector(Self::KIND.vector(), block)
    }

    /// What its blocks ask of the server.
    fn requests(&self) -> Vec<Vector> {
        let blocks = self.lists().blocks.items();
        blocks.iter().map(Self::encode).collect()
    }
}

#[derive(Clone, Default, Model)]
pub struct Mark {
    /// What tells this device from a later one with the same ID. It is empty if the provider did
    /// not attach the device.
    #[output(key = marker::KEY)]
    pub marker: Attr<String>,
}

pub fn set_marker(block: &mut impl Model, marker: Option<&str>) {
    if let Some(mark) = block.part_mut::<Mark>() {
        mark.marker = marker.into();
    }
}

/// A block's device, as far as the state tells.
pub fn recorded<K: DeviceLists>(block: &K::Block) -> Vector {
    let mut held = K::encode(block);
    held.extend(codec::outputs(K::KIND.vector(), block).iter());
    held
}

/// The ID that a block has on record.
pub fn recorded_id<K: DeviceLists>(block: &K::Block) -> Option<u32> {
    id_of(&codec::outputs(K::KIND.vector(), block))
}

/// The keys of a block's arguments whose values are unknown.
pub fn unknown_keys<B: Model>(block: &B) -> Vec<&'static str> {
    let value = block.to_sparse_value();
    let members = B::schema().members.iter();
    members
        .filter(|member| member.presence != Presence::Output)
        .filter(|member| *value.get(member.name) == Value::Unknown)
        .filter_map(|member| member.key?.split('=').next())
        .collect()
}

/// Whether the blocks ask for anything else than they did, or may.
pub fn differ<K: DeviceLists>(prior: &K, planned: &K) -> bool {
    let blocks = planned.lists().blocks;
    blocks.is_unknown()
        || prior.requests() != planned.requests()
        || (blocks.items().iter()).any(|block| !unknown_keys(block).is_empty())
}

/// A block with its outputs as `device` has them, and unknown for each key that `will_change`.
pub fn with_outputs<B: Model>(block: &B, device: &Vector, will_change: impl Fn(&str) -> bool) -> B {
    codec::overlay(block, |key, member, value| match member.presence {
        Presence::Output if will_change(key) => Value::Unknown,
        Presence::Output => codec::parse(member, device.get(key)),
        _ => value.clone(),
    })
}

/// Refuses two blocks that ask for one target or name. One address can be in two networks.
pub fn refuse_repeats<K: DeviceLists>(devices: &K, diagnostics: &mut Diagnostics) {
    let wanted = devices.requests();
    let arguments = codec::arguments(K::Block::schema());
    for (key, member) in arguments.filter(|(key, _)| matches!(*key, "TARGET" | "NAME")) {
        for (index, block) in wanted.iter().enumerate() {
            let Some(value) = block.get(key) else {
                continue;
            };
            let mut earlier = wanted[..index].iter();
            if let Some(twin) = earlier.position(|other| other.get(key) == Some(value)) {
                diagnostics.push(Diagnostic::invalid(
                    K::KIND.path(index).attribute(member.name),
                    format!("{} has {value:?} already.", K::KIND.path(twin)),
                ));
            }
        }
    }
}
