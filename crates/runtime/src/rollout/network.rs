//! The attributes of a network or a range that its NICs follow, such as the VLAN and the MTU.
//!
//! The server forgets a change once it has gone through the VMs. `one.vn.recover` then repeats a failed
//! driver's work, but only pretends to reach a VM that was busy. For that one, the change has to be
//! taken back and made again.

use std::collections::BTreeSet;
use std::time::Duration;

use opennebula_client::kind::Network;
use opennebula_client::{
    AddressRange, CancellationToken, Client, Holder, LcmState, NetworkId, NetworkState, Object,
    Recovery, Template, UpdateMode, Vector, VmId,
};

use super::{ATTEMPTS, Quiet, look, members, reasons, remembers_change, unreached, wait_for_end};
use crate::vm::{Vm, describe};
use crate::{Error, ErrorKind, Result};

/// The attributes that limit a NIC's bandwidth.
pub const LIMITS: [&str; 6] = [
    "INBOUND_AVG_BW",
    "INBOUND_PEAK_BW",
    "INBOUND_PEAK_KB",
    "OUTBOUND_AVG_BW",
    "OUTBOUND_PEAK_BW",
    "OUTBOUND_PEAK_KB",
];
/// What else a NIC follows.
const FOLLOWED: [&str; 9] = [
    "CVLANS",
    "MTU",
    "OUTER_VLAN_ID",
    "PHYDEV",
    "QINQ_TYPE",
    "SPOOFCHK",
    "TRUST",
    "VLAN_ID",
    "VLAN_TAGGED_ID",
];
const ACTION: &str = "UPDATENIC";
const TIME_TO_HOLD_AGAIN: Duration = Duration::from_secs(25);

/// Updates the template of `network`, and waits until its VMs have whatever they follow of that.
pub async fn change_network(
    client: &Client,
    network: &Object<Network>,
    template: &Template,
    mode: UpdateMode,
) -> Result<()> {
    let (id, old, vms) = (network.id, &network.editable(), members(network));
    let is_changed = changed_keys(old, template, mode);
    let write = || client.update(id, template, mode);
    if vms.is_empty() || !FOLLOWED.into_iter().chain(LIMITS).any(is_changed) {
        return Ok(write().await?);
    }
    let take_back = || client.update(id, old, UpdateMode::Replace);
    let network = spread(client, id, &vms, write, take_back).await?;
    check(client, &(&unreached(&network) & &vms)).await
}

/// Tells whether an update with `new` gives a key of `old` another value.
pub fn changed_keys(old: &Template, new: &Template, mode: UpdateMode) -> impl Fn(&str) -> bool {
    move |key| match new.get(key) {
        None if mode == UpdateMode::Merge => false,
        value => value.unwrap_or_default() != old.get(key).unwrap_or_default(),
    }
}

/// The VMs that have an address in `range`, as far as this user can see.
pub fn holders(range: &AddressRange) -> BTreeSet<VmId> {
    let vms = range.leases.iter().filter_map(|lease| match lease.holder {
        Holder::Vm(id) => Some(id),
        _ => None,
    });
    vms.collect()
}

/// Gives a range the attributes `next`, and waits until its VMs have whatever they follow of those.
/// If one fails to, the range gets its old attributes back, since nothing else would show that.
pub async fn change_range(
    client: &Client,
    network: NetworkId,
    range: &AddressRange,
    next: &Vector,
) -> Result<()> {
    if !reaches_nics(&*client.configuration().await?, &range.attributes, next) {
        return Ok(client.network_update_range(network, next).await?);
    }
    let vms = holders(range);
    let write = || update_without_holds(client, network, range.id, next);
    if vms.is_empty() {
        return Ok(write().await?);
    }
    let take_back = || update_without_holds(client, network, range.id, &range.attributes);
    // A NIC follows only from the range's old value, so a new override starts as the network's.
    let given = client.info(network).await?.template;
    let start = &with_overridden(&range.attributes, next, &given);
    let write_start = || update_without_holds(client, network, range.id, start);
    if *start != range.attributes {
        spread(client, network, &vms, write_start, take_back).await?;
    }
    let changed = spread(client, network, &vms, write, write_start).await?;
    let Err(error) = check(client, &(&unreached(&changed) & &vms)).await else {
        return Ok(());
    };
    take_back().await?;
    see_through(client, network, &vms).await?;
    Err(error)
}

/// `old` with the network's value for each attribute that `next` is the first to override.
fn with_overridden(old: &Vector, next: &Vector, network: &Template) -> Vector {
    let mut start = old.clone();
    for (key, value) in next.iter().filter(|(key, _)| old.get(key).is_none()) {
        match network.get(key) {
            Some(given) if !given.is_empty() && given != value && key != "SECURITY_GROUPS" => {
                start.set(key, given)
            }
            _ => {}
        }
    }
    start
}

fn reaches_nics(configuration: &Template, old: &Vector, next: &Vector) -> bool {
    let mut inherited = configuration
        .singles()
        .filter(|(name, _)| *name == "INHERIT_VNET_ATTR")
        .peekable();
    // Where the server does not say which attributes NICs inherit, any but the size may be.
    match inherited.peek() {
        Some(_) => inherited.any(|(_, key)| next.get(key) != old.get(key)),
        None => next.clone().with("SIZE", 0) != old.clone().with("SIZE", 0),
    }
}

/// oned 7.4.0 takes a hold for a VM that it must tell of the change, and crashes. So the holds are
/// released for the length of the call, and put back whatever becomes of it.
async fn update_without_holds(
    client: &Client,
    network: NetworkId,
    range: u32,
    next: &Vector,
) -> opennebula_client::Result<()> {
    let holds = |client: Client| async move {
        let leases = client
            .info(network)
            .await?
            .range(range)
            .map(|it| it.leases)
            .unwrap_or_default();
        let held = leases
            .into_iter()
            .filter(|lease| lease.holder == Holder::Hold);
        Ok::<_, opennebula_client::Error>(BTreeSet::from_iter(held.filter_map(|lease| lease.mac)))
    };
    let before = holds(client.clone()).await?;
    if before.is_empty() {
        return client.network_update_range(network, next).await;
    }
    let updated = async {
        for mac in &before {
            client.network_release(network, mac, Some(range)).await?;
        }
        client.network_update_range(network, next).await
    };
    let updated = updated.await;

    let unstoppable = client.scoped(TIME_TO_HOLD_AGAIN, CancellationToken::new());
    let mut restored = Ok(());
    for mac in before.difference(&holds(unstoppable.clone()).await?) {
        let has_arrived = |client| async move { Ok(holds(client).await?.get(mac).map(drop)) };
        let hold = || unstoppable.network_hold(network, mac, Some(range));
        restored = restored.and(unstoppable.once(hold, has_arrived).await);
    }
    updated.and(restored)
}

/// Finishes a change that a driver has failed in, or that is still under way.
pub async fn resend_network(client: &Client, id: NetworkId) -> Result<()> {
    let mut network = wait_for_end(client, id, BTreeSet::new()).await?;
    let left = unreached(&network);
    let _quiet = Quiet::of(client, &left).await?;
    if network.state() == NetworkState::UpdateFailure {
        let has_arrived = |client: Client| async move {
            match client.info(id).await?.state() {
                NetworkState::UpdateFailure => Ok(None),
                _ => Ok(Some(())),
            }
        };
        client
            .once(|| client.network_recover(id, Recovery::Retry), has_arrived)
            .await?;
    } else if remembers_change(&network) {
        start_again(client, id).await?;
    }
    network = see_through(client, id, &left).await?;
    check(client, &unreached(&network)).await
}

/// Waits until the server has forgotten its last change. While it has not, a range's next change
/// is stored and its VMs are listed as updated, but no NIC gets it.
async fn see_through(
    client: &Client,
    id: NetworkId,
    vms: &BTreeSet<VmId>,
) -> Result<Object<Network>> {
    loop {
        let network = wait_for_end(client, id, vms.clone()).await?;
        if !remembers_change(&network) {
            return Ok(network);
        }
        start_again(client, id).await?;
    }
}

/// For a server that has lost its way. While it remembers the change, any update starts it again.
async fn start_again(client: &Client, id: NetworkId) -> Result<()> {
    Ok(client
        .update(id, &Template::new(), UpdateMode::Merge)
        .await?)
}

/// Runs `write` while `vms` are at rest. If one gets busy before its turn, tries again after `take_back`.
async fn spread<W, T>(
    client: &Client,
    id: NetworkId,
    vms: &BTreeSet<VmId>,
    write: impl Fn() -> W,
    take_back: impl Fn() -> T,
) -> Result<Object<Network>>
where
    W: Future<Output = opennebula_client::Result<()>>,
    T: Future<Output = opennebula_client::Result<()>>,
{
    see_through(client, id, &BTreeSet::new()).await?;
    let mut missed = BTreeSet::new();
    for attempt in 0..ATTEMPTS {
        let quiet = Quiet::of(client, vms).await?;
        if attempt > 0 {
            take_back().await?;
            see_through(client, id, vms).await?;
        }
        if let Some(vm) = quiet.vms.iter().find(|vm| is_out_of_reach(vm)) {
            let reason = format!(
                "{vm} would miss the change for good, so it was not made: {}",
                describe(vm)
            );
            return Err(Error::new(ErrorKind::NotInEffect, reason));
        }
        write().await?;
        let network = see_through(client, id, vms).await?;
        missed = passed_over(client, &network, vms).await?;
        if missed.is_empty() {
            return Ok(network);
        }
    }
    let reasons = reasons(client, &missed, ACTION).await?;
    take_back().await?;
    see_through(client, id, vms).await?;
    let reason = format!("These VMs were busy at each try:\n{reasons}\n\nThe old values are back.");
    Err(Error::new(ErrorKind::NotInEffect, reason))
}

fn is_out_of_reach(vm: &Vm) -> bool {
    vm.lcm_state() == LcmState::Unknown || (vm.is_failure() && vm.state_name().starts_with("BOOT"))
}

/// Those of `vms` whose drivers were never asked. A VM keeps `VNET_UPDATE` after its driver has failed.
async fn passed_over(
    client: &Client,
    network: &Object<Network>,
    vms: &BTreeSet<VmId>,
) -> Result<BTreeSet<VmId>> {
    let mut missed = BTreeSet::new();
    for id in &unreached(network) & vms {
        let was_asked = network.state() == NetworkState::UpdateFailure
            && (look(client, id).await?).is_none_or(|vm| vm.template.contains("VNET_UPDATE"));
        if !was_asked {
            missed.insert(id);
        }
    }
    Ok(missed)
}

async fn check(client: &Client, left: &BTreeSet<VmId>) -> Result<()> {
    if left.is_empty() {
        return Ok(());
    }
    let reasons = reasons(client, left, ACTION).await?;
    let reason = format!(
        "The change is not in effect on:\n{reasons}\n\nWhile a VM has a value that its host rejects, its next boot can fail."
    );
    Err(Error::new(ErrorKind::NotInEffect, reason))
}
