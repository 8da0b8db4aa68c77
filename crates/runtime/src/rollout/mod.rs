//! Seeing a change of a security group or a network through to its VMs.
//!
//! The server answers the call first, and then goes to one VM at a time. A VM that is busy at its
//! turn is passed over, and so is one whose driver fails. Only the object's lists of VMs tell.

mod group;
mod network;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub(crate) use group::OPEN_FIREWALL;
pub use group::{await_rules, deliver_rules, resend_rules};
pub use network::{LIMITS, change_network, change_range, changed_keys, holders, resend_network};
use opennebula_client::{Client, Exclusive, Id, Kind, Object, Progress, VmId, VmState};

use crate::vm::{Vm, describe};
use crate::{Result, conditions, wait};

/// How often a change is sent in all, while VMs turn out to be busy.
const ATTEMPTS: usize = 3;
/// How long the lists may stand still before their VMs are looked at.
const STANDSTILL: Duration = Duration::from_secs(5);
/// After this, a turn that has not begun is taken for lost. Until then it may be behind oned's other work.
const LONGEST_QUEUE: Duration = Duration::from_secs(15);
/// After this, a driver's answer is taken for lost, as it is when oned restarts.
const LONGEST_TURN: Duration = Duration::from_secs(120);

/// The VMs that the last change of a security group or a network has not reached.
pub fn unreached<K: Kind>(object: &Object<K>) -> BTreeSet<VmId> {
    let lists = ["OUTDATED_VMS", "UPDATING_VMS", "ERROR_VMS"];
    lists
        .into_iter()
        .flat_map(|list| object.ids(list))
        .collect()
}

/// All the VMs of a security group or a network.
pub fn members<K: Kind>(object: &Object<K>) -> BTreeSet<VmId> {
    let mut all = unreached(object);
    all.extend(object.ids("UPDATED_VMS"));
    all
}

/// A network has its old values for as long as the server is at a change, a little beyond the last VM.
fn remembers_change<K: Kind>(object: &Object<K>) -> bool {
    object.template.contains("VNET_UPDATE")
}

/// Waits until the server has gone through the object's VMs, or never will. `vms` are those that it had.
async fn wait_for_end<K: Kind>(
    client: &Client,
    id: Id<K>,
    vms: BTreeSet<VmId>,
) -> Result<Object<K>> {
    let mut last = (Instant::now(), Progress::Done(()));
    loop {
        let looked = Instant::now();
        let judge = |seen: Option<&Object<K>>| {
            let mut progress = conditions::rollout_ended(seen);
            // The VM whose turn it is stands in no list for a while. Only time tells it from one that has left.
            if progress == Progress::Done(())
                && !vms.is_subset(&seen.map(members).unwrap_or_default())
            {
                progress = Progress::Pending("one of its VMs is in none of its lists".into());
            }
            if progress == Progress::Done(()) && seen.is_some_and(remembers_change) {
                progress = Progress::Pending("the server has yet to end the change".into());
            }
            if progress != last.1 {
                last = (Instant::now(), progress.clone());
            }
            match progress {
                Progress::Pending(_) if last.0.max(looked).elapsed() > STANDSTILL => {
                    Progress::Done(())
                }
                progress => progress,
            }
        };
        let object = wait::until(client, id, "to reach its VMs", judge).await?;
        if last.0.elapsed() >= patience(client, &object).await? {
            return Ok(object);
        }
    }
}

/// How long the lists may stand as they are before the server is known not to go on.
async fn patience<K: Kind>(client: &Client, object: &Object<K>) -> Result<Duration> {
    let updating: Vec<VmId> = object.ids("UPDATING_VMS");
    if updating.is_empty()
        && (object.field("OUTDATED_VMS/ID").is_some() || remembers_change(object))
    {
        return Ok(LONGEST_QUEUE);
    }
    // The server ignores a driver's answer for a VM that has stopped meanwhile.
    for id in updating {
        if look(client, id)
            .await?
            .is_none_or(|vm| vm.state() == VmState::Active)
        {
            return Ok(LONGEST_TURN);
        }
    }
    Ok(Duration::ZERO)
}

/// The VM, unless it is gone or this user may not see it.
async fn look(client: &Client, id: VmId) -> Result<Option<Vm>> {
    match client.find(id).await {
        Err(error) if error.is_unauthorized() => Ok(None),
        found => Ok(found?),
    }
}

/// VMs on which no driver is at work, and which this process leaves alone until this is dropped.
struct Quiet {
    /// Those of them that this user can see.
    vms: Vec<Vm>,
    _turns: Vec<Exclusive>,
}

impl Quiet {
    async fn of(client: &Client, ids: &BTreeSet<VmId>) -> Result<Self> {
        let (mut vms, mut turns) = (Vec::new(), Vec::new());
        for &id in ids {
            turns.push(client.exclusive(id).await);
            let judge = |seen: Option<&Vm>| match seen {
                Some(vm) if vm.state() == VmState::Active && !vm.is_stable() => {
                    Progress::Pending(describe(vm))
                }
                _ => Progress::Done(seen.cloned()),
            };
            match client.wait(id, "to finish what it is doing", judge).await {
                Err(error) if error.is_unauthorized() => {}
                seen => vms.extend(seen?),
            }
        }
        Ok(Self { vms, _turns: turns })
    }
}

/// The error of the driver `action`, if that is the VM's last.
fn driver_error<'a>(vm: &'a Vm, action: &str) -> Option<&'a str> {
    let is_from_it = |error: &&str| error.replace('-', "").contains(action);
    vm.error().filter(is_from_it)
}

/// A line for each of `ids`, with its last error from the driver `action`, or else its state.
async fn reasons(client: &Client, ids: &BTreeSet<VmId>, action: &str) -> Result<String> {
    const MOST: usize = 10;
    let mut lines = Vec::new();
    for &id in ids.iter().take(MOST) {
        lines.push(match look(client, id).await? {
            Some(vm) => match driver_error(&vm, action) {
                Some(error) if vm.is_running() => format!("- {vm}: {error}"),
                _ => format!("- {vm}: {}", describe(&vm)),
            },
            None => format!("- virtual machine {id}, which this user cannot see"),
        });
    }
    if ids.len() > MOST {
        lines.push(format!("- {} more", ids.len() - MOST));
    }
    Ok(lines.join("\n"))
}
