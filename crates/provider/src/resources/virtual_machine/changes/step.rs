//! One step of an update: what it does, the power states that allow it, and what it costs.

use opennebula_client::Vector;
use opennebula_runtime::vm::Power;
use opennebula_runtime::vm::device::{DeviceKind, describe, holds_own_data};
use opennebula_runtime::vm::placement::Migration;

use crate::arguments::vm_spec::Capacity;
use crate::resources::virtual_machine::devices::kind::BlockKind;
use crate::resources::virtual_machine::pci::Replug;

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    /// The power states in which the server takes it.
    pub states: &'static [Power],
    /// Why it cannot be made on a running VM, if so.
    pub why_off: Option<&'static str>,
    pub costs: Vec<Cost>,
}

#[derive(Clone)]
pub enum Action {
    SetPower(Power),
    Migrate(Migration),
    Resize(Capacity),
    ReplugPci(Replug),
    Attach(Attach),
    /// Attaches a new disk and detaches it again, to prove that it can before data goes to make room for it.
    Try {
        owner: Owner,
        request: Vector,
    },
    Grow {
        block: usize,
        disk: u32,
        size: u64,
    },
    EditNic(NicEdit),
    Detach {
        held: Vector,
        /// What brings it back if that for which it makes room cannot be attached.
        put_back: Option<Vector>,
    },
    /// Sends the context, the boot order and the other sections.
    Reconfigure,
    Reboot,
}

#[derive(Clone)]
pub struct Attach {
    pub owner: Owner,
    pub request: Vector,
    /// A size that the server takes only once the disk is attached.
    pub grow_to: Option<u64>,
    /// The detached devices that need no putting back once this one is attached.
    pub succeeds: Vec<Vector>,
}

#[derive(Clone)]
pub struct NicEdit {
    pub owner: Owner,
    pub held: Vector,
    pub written: Vector,
    pub wanted: Vector,
    /// Whether the state has a block for the NIC, in which a failed update can record this edit.
    pub has_record: bool,
}

/// Whose device it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Block(usize),
    Template,
    Others,
}

impl Owner {
    /// `disk[1]`, or `the template's disk`.
    pub fn name(self, kind: DeviceKind) -> String {
        match self {
            Self::Block(index) => kind.path(index).to_string(),
            Self::Template => format!("the template's {}", kind.noun()),
            Self::Others => format!("someone else's {}", kind.noun()),
        }
    }
}

/// What the user gives up, or should know. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Data,
    PossibleData,
    Address,
    PossibleAddress,
    Snapshot,
    Restart,
    PossibleRestart,
    Stop,
    Start,
    Move,
    /// The guest is without a device, for a moment or for good.
    Device,
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cost {
    pub loss: Loss,
    /// Whole sentences.
    pub text: String,
}

impl Cost {
    pub fn new(loss: Loss, text: impl Into<String>) -> Self {
        Self {
            loss,
            text: text.into(),
        }
    }

    /// Of a device that goes for good. `is_sure` is false while unknown values may yet keep it.
    pub fn of_detach(held: &Vector, is_sure: bool) -> Self {
        let (sure, possible, what) = match DeviceKind::of(held) {
            _ if holds_own_data(held) => (Loss::Data, Loss::PossibleData, "Its data is lost"),
            DeviceKind::Disk => (Loss::Device, Loss::Device, "Its data stays in its image"),
            _ => (
                Loss::Address,
                Loss::PossibleAddress,
                "Its addresses are released",
            ),
        };
        let device = describe(held);
        if is_sure {
            return Self::new(sure, format!("It detaches {device}. {what}."));
        }
        let text = format!(
            "It may detach {device}, depending on values that are not known yet. {what} if so."
        );
        Self::new(possible, text)
    }
}

impl Step {
    /// The states in which the server changes a VM's record alone.
    pub const ANY_BUT_SAVED: &[Power] = &[
        Power::Hold,
        Power::Running,
        Power::Poweroff,
        Power::Undeployed,
    ];
    /// The states in which it attaches and detaches.
    pub const ON_A_HOST: &[Power] = &[Power::Running, Power::Poweroff];

    pub fn new(action: Action, states: &'static [Power]) -> Self {
        Self {
            action,
            states,
            why_off: None,
            costs: Vec::new(),
        }
    }

    pub fn only_while_off(self, why: &'static str) -> Self {
        Self {
            why_off: Some(why),
            ..self
        }
    }

    pub fn costing(mut self, cost: Cost) -> Self {
        self.costs.push(cost);
        self
    }

    pub fn is_allowed(&self, power: Power) -> bool {
        self.states.contains(&power) && (power != Power::Running || self.why_off.is_none())
    }
}
