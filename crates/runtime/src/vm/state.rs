//! What a VM's record says of its power, its guest and its disks.

use std::net::IpAddr;

use opennebula_client::{LcmState, Object, Vector, VmState, kind};

use crate::text::is_yes;

/// A VM as the server describes it.
pub type Vm = Object<kind::Vm>;

/// The states in which a VM stays until someone acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    /// The scheduler leaves it alone.
    Hold,
    /// It runs, or is on its way to.
    Running,
    /// It is off, and keeps its place on its host.
    Poweroff,
    /// Its memory is saved on its host.
    Suspended,
    /// It is off, and on no host.
    Undeployed,
    /// Its memory is saved, and it is on no host.
    Stopped,
    /// It needs recovering, or its host does not answer.
    Failed,
}

impl Power {
    /// The names of those that can be asked for.
    pub const NAMES: &[&str] = &["running", "poweroff", "suspended", "undeployed", "stopped"];

    /// What messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hold => "on hold",
            Self::Running => "running",
            Self::Poweroff => "poweroff",
            Self::Suspended => "suspended",
            Self::Undeployed => "undeployed",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }

    /// One of [`NAMES`](Self::NAMES).
    pub fn parse(name: &str) -> Option<Self> {
        let all = [
            Self::Running,
            Self::Poweroff,
            Self::Suspended,
            Self::Undeployed,
            Self::Stopped,
        ];
        all.into_iter().find(|power| power.name() == name)
    }

    /// The state that the VM is in, or is on its way to.
    pub fn of(vm: &Vm) -> Self {
        if vm.is_failure() || (vm.state() == VmState::Active && vm.lcm_state() == LcmState::Unknown)
        {
            return Self::Failed;
        }
        let name = vm.state_name();
        if vm.state() == VmState::Active && name.ends_with("_POWEROFF") && !name.starts_with("BOOT")
        {
            return Self::Poweroff;
        }
        Self::from_state(vm.state())
    }

    /// What a state means, if no more is known.
    pub fn from_state(state: VmState) -> Self {
        match state {
            VmState::Hold => Self::Hold,
            VmState::Poweroff => Self::Poweroff,
            VmState::Suspended => Self::Suspended,
            VmState::Undeployed => Self::Undeployed,
            VmState::Stopped => Self::Stopped,
            _ => Self::Running,
        }
    }
}

/// Its state, with the server's reason for it.
pub fn describe(vm: &Vm) -> String {
    let reason = match vm.state() {
        VmState::Pending => vm.scheduler_message(),
        _ if vm.is_failure() => vm.error(),
        _ => None,
    };
    match reason {
        Some(reason) => format!("it is {}: {reason}", vm.state_name()),
        None => format!("it is {}", vm.state_name()),
    }
}

/// Why the scheduler has no place for it, unless that may only be that this round was full.
///
/// A stock scheduler gives a host one VM in a round, and leaves a message on those that it puts off.
pub fn scheduler_refusal(vm: &Vm) -> Option<&str> {
    // The second is all that 6.10 says of a full round, and 7.x says it for a moment before the first.
    const PUT_OFF: [&str; 2] = ["Dispatch limit reached", "Cannot dispatch VM to any Host"];
    vm.scheduler_message()
        .filter(|message| !PUT_OFF.iter().any(|words| message.contains(words)))
}

/// The addresses that the guest has reported through its agent or OneGate, but for link-local ones.
pub fn reported_addresses(vm: &Vm) -> impl Iterator<Item = &str> {
    let paths = [
        "MONITORING/GUEST_IP",
        "MONITORING/GUEST_IP_ADDRESSES",
        "USER_TEMPLATE/GUEST_IP",
    ];
    paths
        .into_iter()
        .filter_map(|path| vm.field(path))
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|address| !address.is_empty() && !is_link_local(address))
}

/// A guest has such an address before its network is set up, and nobody else can use it.
fn is_link_local(address: &str) -> bool {
    // Windows adds the interface, as in `fe80::1%4`.
    match address.split('%').next().map(str::parse) {
        Some(Ok(IpAddr::V4(address))) => address.is_link_local(),
        Some(Ok(IpAddr::V6(address))) => address.is_unicast_link_local(),
        _ => false,
    }
}

/// Whether the guest was given a token, with which it can set its own attributes.
pub(crate) fn can_use_onegate(vm: &Vm) -> bool {
    vm.context("TOKEN").is_some_and(is_yes)
}

pub(super) fn is_saved_at_the_end(disk: &&Vector) -> bool {
    disk.get("SAVE") == Some("YES")
}

/// Whether its host may have the only current copy of an image. That is so from its first boot on.
pub fn has_unsaved_disks(vm: &Vm) -> bool {
    let never_ran = vm.last_history().is_none()
        || matches!(
            vm.lcm_state(),
            LcmState::PrologFailure | LcmState::BootFailure
        );
    !never_ran && vm.disks().any(|disk| is_saved_at_the_end(&disk))
}
