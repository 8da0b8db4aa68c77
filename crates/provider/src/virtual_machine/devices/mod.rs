//! Disks, NICs and aliases, known by identity and never by their values.
//!
//! `observe` ties the state to the server, `plan` ties the configuration to the state, and `apply`
//! makes the calls that the planned IDs imply. Each is written once, for every [`Kind`].

mod apply;
mod disk;
mod fit;
mod nic;
mod observe;
mod plan;
pub mod single;

pub use apply::{apply, finish_creation, prepare};
pub use disk::{Disk, Disks, name_owners};
pub use nic::{Networking, Nic, Nics};
pub use observe::observe;
use opennebula_client::{Vector, VmId};
pub use plan::{Outlook, forget, forget_deployment, plan};
use tfplugin::{Attr, Object};

use super::boot::Bootable;
use super::power::Vm;
use crate::cloud::Job;
use crate::failure::Result;
use crate::shared::codec;

/// A VM's devices of one kind, by who owns them.
pub struct Lists<B, L> {
    /// The configuration's.
    pub blocks: B,
    /// The template's.
    pub inherited: L,
    /// Other people's.
    pub unmanaged: L,
}

type Blocks<K> = Attr<Vec<<K as Kind>::Block>>;
type Entries<K> = Attr<Vec<<K as Kind>::Entry>>;

/// The declaration that holds one kind of device.
pub trait Kind: Object {
    /// One block. It flattens in [`Mark`].
    type Block: Object;
    /// One entry of the two computed lists.
    type Entry: Object;

    /// The block's name.
    const BLOCK: &'static str;
    const NOUN: &'static str;
    /// The vector's name on the server, and the key of its ID.
    const VECTOR: &'static str;
    const ID: &'static str;
    /// The key of the image or network that it stands on.
    const SOURCE: &'static str;
    /// A key that the server gives each device, and that never changes.
    const FIXED: &'static str;
    /// Keys that only one device of a VM can have a given value of.
    const UNIQUE: &'static [&'static str];
    /// Other keys that the server fills in by itself, so that clearing one asks for nothing.
    const CHOSEN: &'static [&'static str];
    /// What a detach costs the user.
    const LOSS: &'static str;

    fn lists(&self) -> Lists<&Blocks<Self>, &Entries<Self>>;
    fn lists_mut(&mut self) -> Lists<&mut Blocks<Self>, &mut Entries<Self>>;

    /// Whether a block asks for no device at all.
    fn is_blank(block: &Self::Block) -> bool {
        codec::arguments(Self::Block::schema())
            .all(|(_, member)| block.to_value().get(member.name).is_null())
    }

    /// Leaves out of an imported device what a configuration would not say.
    fn tidy_import(device: &mut Vector);

    /// A template's vector with the ID of what it names.
    fn resolve(job: &Job<'_>, device: &Vector) -> impl Future<Output = Result<Option<u32>>> + Send;

    fn attach(
        job: &Job<'_>,
        vm: VmId,
        device: &Vector,
    ) -> impl Future<Output = opennebula_client::Result<()>> + Send;

    fn detach(
        job: &Job<'_>,
        vm: VmId,
        id: u32,
    ) -> impl Future<Output = opennebula_client::Result<()>> + Send;

    /// Changes in place what can be. `written` is what we last asked of it.
    fn edit(
        job: &Job<'_>,
        vm: &mut Vm,
        held: &Vector,
        written: &Vector,
        wanted: &Vector,
    ) -> impl Future<Output = Result<()>> + Send;
}

#[derive(Clone, Default, Object)]
pub struct Mark {
    /// What tells this device from a later one with the same ID. It is empty if the provider did
    /// not attach the device.
    #[output(key = crate::shared::marker::KEY)]
    pub marker: Attr<String>,
}

/// Whether the blocks are not just as they were.
pub fn differ<K: Kind>(prior: &K, planned: &K) -> bool {
    let (before, after) = (prior.lists().blocks, planned.lists().blocks);
    after.is_unknown()
        || !before
            .items()
            .iter()
            .map(Object::to_value)
            .eq(after.items().iter().map(Object::to_value))
}

/// What a boot order can name; none while that is unknown. A new VM has only its blocks.
pub fn bootable<K: Kind>(devices: &K, is_new: bool) -> Option<Bootable> {
    let Lists {
        blocks,
        inherited,
        unmanaged,
    } = devices.lists();
    if blocks.is_unknown() || (!is_new && (inherited.is_unknown() || unmanaged.is_unknown())) {
        return None;
    }
    let blocks: Vec<_> = blocks
        .items()
        .iter()
        .filter(|block| !K::is_blank(block))
        .map(id_in::<K>)
        .collect();
    let others = inherited
        .items()
        .iter()
        .chain(unmanaged.items())
        .map(id_in::<K>);
    Some(Bootable {
        kind: K::BLOCK,
        ids: blocks.iter().copied().chain(others).flatten().collect(),
        blocks,
    })
}

/// The ID that a block or entry has on record.
fn id_in<K: Kind>(record: &impl Object) -> Option<u32> {
    id_of::<K>(&codec::outputs(K::VECTOR, record))
}

fn id_of<K: Kind>(device: &Vector) -> Option<u32> {
    device.parsed(K::ID)
}

/// `disk 2 (vdb, image "data")`.
fn describe<K: Kind>(device: &Vector) -> String {
    let source = K::SOURCE.trim_end_matches("_ID");
    let name = device
        .get(source)
        .map(|name| format!("{} {name:?}", source.to_lowercase()));
    let size = device.get("SIZE").map(|size| format!("{size} MB"));
    let place = device.get("IP").or(device.get(K::FIXED)).map(str::to_owned);
    let facts: Vec<_> = [place, name, size].into_iter().flatten().collect();
    format!(
        "{} {} ({})",
        K::NOUN,
        device.get(K::ID).unwrap_or_default(),
        facts.join(", ")
    )
}
