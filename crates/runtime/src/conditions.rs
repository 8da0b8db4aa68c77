//! What there is to wait for, as pure functions of one look at an object. `None` means that it is gone.
//!
//! [`wait::until`](crate::wait::until) polls with one. A controller calls it on what it has just
//! read, and comes back later if the answer is [`Progress::Pending`].

use opennebula_client::kind::{Appliance, Datastore, Host, Image, Network};
use opennebula_client::{ImageState, Kind, NetworkState, Object, Progress, VmId, VmState};

use crate::text::{is_yes, listed};
use crate::vm::state::{Vm, can_use_onegate, describe, has_unsaved_disks, reported_addresses};

const NO_REASON: &str = "the driver gave no reason";
const APPLIANCE_READY: i32 = 1;
const APPLIANCE_ERROR: i32 = 3;
const APPLIANCE_DISABLED: i32 = 4;

/// Judges a VM that exists. Nothing can be waited for on one that is gone.
pub(crate) fn if_present(
    seen: Option<&Vm>,
    judge: impl FnOnce(&Vm) -> Progress<()>,
) -> Progress<()> {
    seen.map_or_else(|| Progress::Failed("it was terminated".into()), judge)
}

/// The VM is not in the middle of anything. No read before that can be trusted.
pub fn vm_at_rest(seen: Option<&Vm>) -> Progress<()> {
    if_present(seen, |vm| {
        if vm.is_stable() {
            Progress::Done(())
        } else {
            Progress::Pending(describe(vm))
        }
    })
}

/// A new or released VM has booted.
pub fn vm_booted(seen: Option<&Vm>) -> Progress<()> {
    if_present(seen, |vm| match vm.state() {
        // A guest may have run and shut itself down between two looks.
        VmState::Poweroff => Progress::Done(()),
        _ if vm.is_running() => Progress::Done(()),
        _ if vm.is_failure() => Progress::Failed(describe(vm)),
        _ => Progress::Pending(describe(vm)),
    })
}

/// The VM has ended. That fails if its persistent disks could not be saved.
pub fn vm_gone(seen: Option<&Vm>) -> Progress<()> {
    match seen {
        None => Progress::Done(()),
        Some(vm) if vm.is_failure() && has_unsaved_disks(vm) => Progress::Failed(describe(vm)),
        Some(vm) => Progress::Pending(describe(vm)),
    }
}

/// The guest has reported READY through OneGate.
pub fn guest_ready(seen: Option<&Vm>) -> Progress<()> {
    guest_reports(seen, |vm| {
        vm.user_template().get("READY").is_some_and(is_yes)
    })
}

/// The guest has reported an address, through its agent or OneGate. Only the VM's own `info` shows that.
pub fn guest_has_address(seen: Option<&Vm>) -> Progress<()> {
    const UNASKED: &str = "its host does not ask guest agents, since `:enabled:` is false in the probes' guestagent.conf";
    let is_unasked = |vm: &Vm| {
        let answer = vm.field("MONITORING/VM_QEMU_PING");
        answer.is_some_and(|answer| answer.contains("monitoring disabled"))
    };
    let progress = guest_reports(seen, |vm| reported_addresses(vm).next().is_some());
    match (progress, seen) {
        (Progress::Pending(_), Some(vm)) if is_unasked(vm) => match can_use_onegate(vm) {
            true => Progress::Pending(format!(
                "it has set no GUEST_IP through OneGate, and {UNASKED}"
            )),
            false => Progress::Failed(UNASKED.into()),
        },
        (progress, _) => progress,
    }
}

fn guest_reports(seen: Option<&Vm>, has_reported: fn(&Vm) -> bool) -> Progress<()> {
    if_present(seen, |vm| match vm.state() {
        _ if has_reported(vm) => Progress::Done(()),
        VmState::Active if !vm.is_failure() => {
            Progress::Pending("the guest has not reported yet".into())
        }
        _ => Progress::Failed(describe(vm)),
    })
}

/// The image can be given to a VM.
pub fn image_ready(seen: Option<&Object<Image>>) -> Progress<()> {
    match seen {
        None => Progress::Failed("it does not exist".into()),
        Some(image) if image.state().is_failure() => {
            Progress::Failed(failed_in(image.state(), image.error()))
        }
        Some(image) if image.state().is_stable() || image.state() == ImageState::Clone => {
            Progress::Done(())
        }
        Some(image) => Progress::Pending(format!("it is in state {}", image.state())),
    }
}

/// Nothing is being copied from the image.
pub fn image_idle(seen: Option<&Object<Image>>) -> Progress<()> {
    match seen {
        Some(image)
            if image.state() == ImageState::Clone
                || image.parsed("CLONING_OPS").unwrap_or(0) != 0 =>
        {
            Progress::Pending("it is being cloned".into())
        }
        _ => Progress::Done(()),
    }
}

/// The image's driver has deleted it.
pub fn image_deleted(seen: Option<&Object<Image>>) -> Progress<()> {
    deleted(seen, |image| match image.state() {
        ImageState::Error => Some(failed_in(image.state(), image.error())),
        _ => None,
    })
}

/// The network's driver has set it up.
pub fn network_ready(seen: Option<&Object<Network>>) -> Progress<()> {
    match seen {
        None => Progress::Failed("it was deleted".into()),
        Some(network) if network.state() == NetworkState::Ready => Progress::Done(()),
        Some(network) => match network_failure(network) {
            Some(reason) => Progress::Failed(reason),
            None => Progress::Pending(format!("it is in state {}", network.state())),
        },
    }
}

/// The network's driver has deleted it.
pub fn network_deleted(seen: Option<&Object<Network>>) -> Progress<()> {
    deleted(seen, network_failure)
}

fn network_failure(network: &Object<Network>) -> Option<String> {
    if network.state().is_failure() {
        Some(failed_in(network.state(), network.error()))
    } else {
        None
    }
}

/// No VM is waiting for the last change of a security group or a network. Some may have missed it.
pub fn rollout_ended<K: Kind>(seen: Option<&Object<K>>) -> Progress<()> {
    let Some(object) = seen else {
        return Progress::Failed("it was deleted".into());
    };
    let mut waiting: Vec<VmId> = object.ids("UPDATING_VMS");
    waiting.extend(object.ids("OUTDATED_VMS"));
    if waiting.is_empty() {
        return Progress::Done(());
    }
    let vms = listed(waiting.iter().map(|id| format!("virtual machine {id}")));
    Progress::Pending(format!("it has yet to reach {vms}"))
}

/// The datastore's driver has measured it. Until then it has no space.
pub fn datastore_monitored(seen: Option<&Object<Datastore>>) -> Progress<()> {
    match seen.map(|datastore| datastore.parsed::<u64>("TOTAL_MB")) {
        None => Progress::Failed("it does not exist".into()),
        Some(Some(1..)) => Progress::Done(()),
        Some(_) => {
            Progress::Pending("it shows 0 MB. If its driver has failed, oned.log says why".into())
        }
    }
}

/// The host has reported its capacity.
pub fn host_monitored(seen: Option<&Object<Host>>) -> Progress<()> {
    let Some(host) = seen else {
        return Progress::Failed("it was deleted".into());
    };
    let has_cpus = host
        .parsed::<i64>("HOST_SHARE/TOTAL_CPU")
        .is_some_and(|total| total > 0);
    match host.state() {
        state if state.is_failure() => Progress::Failed(failed_in("ERROR", host.error())),
        state if has_cpus && !state.is_init() => Progress::Done(()),
        _ => Progress::Pending("it has not reported yet".into()),
    }
}

/// The appliance has been uploaded to its marketplace.
pub fn appliance_ready(seen: Option<&Object<Appliance>>) -> Progress<()> {
    let Some(appliance) = seen else {
        return Progress::Failed("it does not exist".into());
    };
    match appliance_failure(appliance) {
        Some(reason) => Progress::Failed(reason),
        None if matches!(
            appliance.parsed("STATE"),
            Some(APPLIANCE_READY | APPLIANCE_DISABLED)
        ) =>
        {
            Progress::Done(())
        }
        None => Progress::Pending("it is being uploaded".into()),
    }
}

/// The marketplace's driver has deleted the appliance.
pub fn appliance_deleted(seen: Option<&Object<Appliance>>) -> Progress<()> {
    deleted(seen, appliance_failure)
}

fn appliance_failure(appliance: &Object<Appliance>) -> Option<String> {
    match appliance.parsed("STATE") {
        Some(APPLIANCE_ERROR) => Some(failed_in("ERROR", appliance.error())),
        _ => None,
    }
}

/// The object is gone. `failure` says why one that is still there will stay.
pub fn deleted<K>(
    seen: Option<&Object<K>>,
    failure: impl FnOnce(&Object<K>) -> Option<String>,
) -> Progress<()> {
    match seen.map(failure) {
        None => Progress::Done(()),
        Some(Some(reason)) => Progress::Failed(reason),
        Some(None) => Progress::Pending("it is still there".into()),
    }
}

fn failed_in(state: impl std::fmt::Display, error: Option<&str>) -> String {
    format!("it is in state {state}: {}", error.unwrap_or(NO_REASON))
}
