//! A restart that was cut short. The VM ran before it, so the next apply starts it again.

use opennebula_client::VmState;
use tfplugin::Purpose;

use super::power::Vm;
use crate::cloud::Cx;

/// The note that we powered the VM off, and have not yet seen it run again.
const OWED_BOOT: &str = "owed_boot";

pub fn is_owed(cx: &Cx) -> bool {
    cx.note(OWED_BOOT) == Some(true)
}

pub fn set_owed(cx: &Cx, is_owed_now: bool) {
    if is_owed(cx) != is_owed_now {
        cx.set_note(OWED_BOOT, is_owed_now);
    }
}

/// Forgets the debt once a refresh finds that someone else has started the VM, or moved it on.
pub fn observe(cx: &Cx, vm: &Vm) {
    if cx.purpose == Purpose::Refresh && vm.is_stable() && vm.state() != VmState::Poweroff {
        set_owed(cx, false);
    }
}
