//! Who has each device of one kind after an update: a block, the template, someone else or nobody.

use opennebula_client::Vector;
use opennebula_runtime::vm::device::{DeviceKind, id_of, source_of};

use super::kind::{ADDRESSES, DERIVED_ADDRESSES};
use super::matching::{DesiredDevice, Device, Match};
use super::pairing;
use super::pairing::Partner;
use super::recorded::Recorded;
use super::taken_over::TakenOver;
use crate::framework::pairing::pair;

/// What becomes of one block.
#[derive(Clone, Debug)]
pub enum BlockPlan {
    /// It has no device, and gets none.
    Nothing,
    /// It depends on values that are unknown.
    Undecided,
    New,
    Keeps(Box<Kept>),
}

#[derive(Clone, Debug)]
pub struct Kept {
    pub device: Device,
    pub difference: Match,
    /// Another device's change makes it go and come back: its NIC's, or one earlier in the order.
    pub is_displaced: bool,
}

impl Kept {
    pub fn is_reattached(&self) -> bool {
        self.is_displaced || !self.difference.tuning.is_empty()
    }

    /// Whether the update can change what the server holds for `key`.
    pub fn will_change(&self, key: &str) -> bool {
        if !self.is_reattached() && !self.difference.may_retune {
            return self.difference.edits.contains(&key);
        }
        let is_address = ADDRESSES.contains(&key) || DERIVED_ADDRESSES.contains(&key);
        !is_address || source_of(&self.device.held).is_none()
    }
}

impl BlockPlan {
    pub fn keeping(device: Device, difference: Match) -> Self {
        Self::Keeps(Box::new(Kept {
            device,
            difference,
            is_displaced: false,
        }))
    }

    pub fn kept(&self) -> Option<&Kept> {
        match self {
            Self::Keeps(kept) => Some(kept),
            _ => None,
        }
    }
}

/// What the configuration says of one kind of device.
pub struct Desired<'a> {
    /// None while even their number is unknown.
    pub blocks: Option<Vec<DesiredDevice>>,
    pub is_edited: bool,
    /// Whether a new VM would have had the template's devices before this edit.
    pub used_template: bool,
    /// Whether it would have them now.
    pub uses_template: bool,
    /// The template's devices as they are today, with the IDs of their sources.
    pub template: Vec<&'a Vector>,
    /// Whether they may be others by the time of the apply.
    pub is_template_unknown: bool,
    pub taken_over: &'a TakenOver,
    /// Whether the state came from an import, so that what no block keeps is left alone.
    pub is_imported: bool,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub kind: DeviceKind,
    pub is_edited: bool,
    pub blocks: Vec<(DesiredDevice, BlockPlan)>,
    pub leaving: Vec<Device>,
    /// The devices that may leave, once all values are known.
    pub may_leave: Vec<Vector>,
    /// The devices that a block will keep or not, once all values are known.
    pub undecided: Vec<Device>,
    /// A device that leaves and one that stays, where the edit can also be read the other way round.
    pub ambiguity: Option<(Vector, Vector)>,
    pub inherited: Vec<Vector>,
    pub unmanaged: Vec<Vector>,
    /// Whether the entries of `inherited` cannot be known before the apply.
    pub is_inherited_unknown: bool,
    pub is_unmanaged_unknown: bool,
    /// The devices that go back from a block to the template, each with the template's vector.
    pub returned: Vec<(Device, Vector)>,
    /// The template's devices that the VM lacks, and is to get.
    pub missing: Vec<Vector>,
    /// The imported devices that no block keeps.
    pub released: Vec<Vector>,
    /// The blocks that take over someone else's device.
    pub adopting: Vec<usize>,
}

impl Assignment {
    pub fn empty(kind: DeviceKind) -> Self {
        Self {
            kind,
            is_edited: false,
            blocks: Vec::new(),
            leaving: Vec::new(),
            may_leave: Vec::new(),
            undecided: Vec::new(),
            ambiguity: None,
            inherited: Vec::new(),
            unmanaged: Vec::new(),
            is_inherited_unknown: false,
            is_unmanaged_unknown: false,
            returned: Vec::new(),
            missing: Vec::new(),
            released: Vec::new(),
            adopting: Vec::new(),
        }
    }

    pub fn new(kind: DeviceKind, recorded: Recorded, desired: Desired) -> Self {
        let mut assignment = Self {
            is_edited: desired.is_edited,
            inherited: recorded.inherited,
            unmanaged: recorded.unmanaged,
            ..Self::empty(kind)
        };
        let own = recorded.blocks.iter().flatten();
        let taken = own.filter(|device| desired.taken_over.contains(&device.held));
        let from_template = assignment.inherited.len() + taken.count();
        match &desired.blocks {
            None => {
                assignment.undecided = recorded.blocks.into_iter().flatten().collect();
                let undecided = assignment.undecided.iter();
                assignment.may_leave = undecided.map(|device| device.held.clone()).collect();
                (
                    assignment.is_inherited_unknown,
                    assignment.is_unmanaged_unknown,
                ) = (true, true);
                return assignment;
            }
            Some(blocks) if desired.is_edited => {
                let devices: Vec<_> = recorded.blocks.into_iter().flatten().collect();
                assignment.pair_blocks(blocks, &devices);
                assignment.take_over();
            }
            Some(blocks) => {
                let keep = |device: Option<Device>| {
                    device.map_or(BlockPlan::Nothing, |it| {
                        BlockPlan::keeping(it, Match::default())
                    })
                };
                let outcomes = recorded.blocks.into_iter().map(keep);
                assignment.blocks = blocks.iter().cloned().zip(outcomes).collect();
            }
        }
        if desired.is_imported {
            assignment.release();
        } else if desired.uses_template {
            assignment.apply_template(&desired, from_template);
        }
        assignment.inherited.sort_by_key(id_of);
        assignment.unmanaged.sort_by_key(id_of);
        assignment
    }

    /// The blocks that keep a device, each with its place.
    pub fn kept(&self) -> impl Iterator<Item = (usize, &DesiredDevice, &Kept)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.filter_map(|(index, (block, outcome))| Some((index, block, outcome.kept()?)))
    }

    /// Whether unknown values may yet attach or detach anything.
    pub fn has_unknowns(&self) -> bool {
        !self.undecided.is_empty()
            || (self.blocks.iter()).any(|(_, outcome)| matches!(outcome, BlockPlan::Undecided))
            || self.kept().any(|(_, _, kept)| kept.difference.may_retune)
    }

    fn pair_blocks(&mut self, blocks: &[DesiredDevice], devices: &[Device]) {
        let pairing = pairing::between(blocks, devices);
        let device = |place: usize| devices[place].clone();
        let held = |place: usize| devices[place].held.clone();
        for (block, partner) in blocks.iter().zip(pairing.partners) {
            let outcome = match partner {
                Partner::Device(place, difference) => BlockPlan::keeping(device(place), difference),
                Partner::Undecided => BlockPlan::Undecided,
                Partner::None if block.is_blank => BlockPlan::Nothing,
                Partner::None => BlockPlan::New,
            };
            self.blocks.push((block.clone(), outcome));
        }
        self.leaving = pairing.leaving.into_iter().map(device).collect();
        self.undecided = pairing.undecided.into_iter().map(device).collect();
        self.may_leave = pairing.may_leave.into_iter().map(held).collect();
        self.ambiguity = pairing
            .ambiguity
            .map(|(gone, kept)| (held(gone), held(kept)));
    }

    /// Gives each block that has no device one that matches it: the template's, or else nobody's.
    fn take_over(&mut self) {
        let free: Vec<_> = self
            .inherited
            .iter()
            .chain(&self.unmanaged)
            .cloned()
            .collect();
        let could_take =
            |block: &DesiredDevice| free.iter().any(|it| block.take_over(it).is_some());
        let has_unknowns = self.blocks.iter().any(|(block, outcome)| match outcome {
            BlockPlan::Undecided => could_take(block),
            BlockPlan::New => !block.unknown.is_empty() && could_take(block),
            _ => false,
        });
        if has_unknowns {
            self.is_inherited_unknown = !self.inherited.is_empty();
            self.is_unmanaged_unknown = !self.unmanaged.is_empty();
            for (block, outcome) in &mut self.blocks {
                if matches!(outcome, BlockPlan::New) && could_take(block) {
                    *outcome = BlockPlan::Undecided;
                }
            }
            return;
        }
        let offer = |block: usize, device: usize| match &self.blocks[block] {
            (block, BlockPlan::New) => block.take_over(&free[device]),
            _ => None,
        };
        let places = pair(self.blocks.len(), free.len(), |block, device| {
            let found = offer(block, device)?;
            let is_others = device >= self.inherited.len();
            Some(
                1_000 * u32::from(!found.is_named)
                    + 100 * u32::from(is_others)
                    + found.edits.len() as u32,
            )
        });
        let taken: Vec<_> = (places.into_iter().enumerate())
            .filter_map(|(block, place)| Some((block, &free[place?], offer(block, place?)?)))
            .collect();
        for (block, held, difference) in taken {
            if self.unmanaged.contains(held) {
                self.adopting.push(block);
            }
            self.inherited.retain(|other| other != held);
            self.unmanaged.retain(|other| other != held);
            self.blocks[block].1 = BlockPlan::keeping(Device::without_block(held), difference);
        }
    }

    fn release(&mut self) {
        self.released = self.leaving.drain(..).map(|device| device.held).collect();
        self.unmanaged.extend(self.released.iter().cloned());
        self.is_unmanaged_unknown |= !std::mem::take(&mut self.may_leave).is_empty();
        self.ambiguity = None;
    }
}
