//! A restart that was cut short. The VM ran before it, so the next apply starts it again.

use opennebula_client::VmState;
use opennebula_runtime::vm::Vm;
use tfplugin::Purpose;

use crate::framework::Context;

/// The note that we powered the VM off, and have not yet seen it run again.
const PENDING_RESUME: &str = "owed_boot";

pub fn is_resume_pending(cx: &Context) -> bool {
    cx.note(PENDING_RESUME) == Some(true)
}

pub fn set_resume_pending(cx: &Context, is_pending: bool) {
    if is_resume_pending(cx) != is_pending {
        cx.set_note(PENDING_RESUME, is_pending);
    }
}

/// Drops the note once a refresh finds that someone else has started the VM, or moved it on.
pub fn observe(cx: &Context, vm: &Vm) {
    if cx.purpose == Purpose::Refresh && vm.is_stable() && vm.state() != VmState::Poweroff {
        set_resume_pending(cx, false);
    }
}
