//! Changes to a network's ranges and holds. Whoever calls these holds the network's `exclusive` guard.

use std::collections::BTreeSet;

use futures::future::join_all;
use opennebula_client::{AddressRange, Client, Holder, Lease, NetworkId, Object, Vector, kind};
use opennebula_runtime::text::same_ip;
use opennebula_runtime::{marker, rollout};

use super::reach::warn_of_unreached_nics;
use crate::framework::{Failure, Operation, Result, in_use};
use tfplugin::Diagnostic;

const IN_USE: &str = "Move them off it first. To move a range and its NICs in one apply, set `create_before_destroy = true` in the `lifecycle` block of an `opennebula_virtual_network_address_range`.";

const RESERVED_IN_USE: &str = "Move them off it first. For more addresses, leave its `reservation_range` block as it was and add another.";
/// A range is updated before the VMs that refer to it.
const VMS_FIRST: &str = "If a VM gives it up in this same apply, Terraform has put this change first: apply the VM's edit without this one, and then this one.";

/// The range that was given `mark`.
pub fn marked(network: &Object<kind::Network>, mark: &str) -> Option<AddressRange> {
    let mut ranges = network.xml().all("AR_POOL/AR");
    let found = ranges.find(|range| range.field(marker::KEY) == Some(mark))?;
    network.range(found.parsed("AR_ID")?)
}

/// Adds a range exactly once. The server does not say which ID it got, so `mark` finds it.
pub async fn add(
    op: &Operation<'_>,
    network: NetworkId,
    range: Vector,
    mark: &str,
) -> Result<AddressRange> {
    send(op, network, range, mark).await?;
    let read = |client: Client| async move { client.find(network).await };
    added(op, network, mark, read).await
}

/// The first half of [`add`].
pub async fn send(op: &Operation<'_>, network: NetworkId, range: Vector, mark: &str) -> Result<()> {
    let range = range.with(marker::KEY, mark);
    let has_arrived =
        |client: Client| async move { Ok(marked(&client.info(network).await?, mark).map(drop)) };
    Ok(op
        .once(|| op.network_add_range(network, &range), has_arrived)
        .await?)
}

/// The second half, which needs no guard. The range exists by now, and must not be lost to a Ctrl-C.
pub async fn added<F>(
    op: &Operation<'_>,
    network: NetworkId,
    mark: &str,
    read: impl Fn(Client) -> F,
) -> Result<AddressRange>
where
    F: Future<Output = opennebula_client::Result<Option<Object<kind::Network>>>>,
{
    let found = op
        .retry_on_cleanup(read)
        .await?
        .and_then(|it| marked(&it, mark));
    warn_of_stale_rules(op, network).await;
    found.ok_or_else(|| Failure::new("The server accepted the range, but does not list it."))
}

/// Edits a range. The call replaces all its attributes, so those of others are sent back.
pub async fn update(
    op: &Operation<'_>,
    network: NetworkId,
    held: &AddressRange,
    before: &Vector,
    after: &Vector,
) -> Result<()> {
    let mut next = held.attributes.clone();
    next.retain(|key, _| {
        op.cx.is_unclaimed || before.get(key).is_none() || after.get(key).is_some()
    });
    next.extend(
        after
            .iter()
            .filter(|(key, _)| !matches!(*key, "TYPE" | "IP" | "IP6" | "MAC")),
    );
    if next != held.attributes {
        let advice = format!("An address beyond the new size is in use. {VMS_FIRST}");
        let changed = rollout::change_range(op, network, held, &next).await;
        changed.map_err(|error| Failure::from(error).advise_on("used leases", &advice))?;
        warn_of_unreached_nics(op, network, held, &next).await;
    }
    if ["SIZE", "GLOBAL_PREFIX", "ULA_PREFIX"]
        .iter()
        .any(|key| next.get(key) != held.attributes.get(key))
    {
        warn_of_stale_rules(op, network).await;
    }
    Ok(())
}

/// Removes a range and its holds. It is never forced: a VM would keep an address that nobody tracks.
pub async fn remove(
    op: &Operation<'_>,
    network: &Object<kind::Network>,
    range: &AddressRange,
) -> Result<()> {
    let (id, is_reservation) = (network.id, network.parent().is_some());
    let advice = if is_reservation {
        RESERVED_IN_USE
    } else {
        IN_USE
    };
    release_holds(op, id, std::slice::from_ref(range), advice).await?;
    let remove = || async move {
        if is_reservation {
            op.network_free_range(id, range.id).await
        } else {
            op.network_remove_range(id, range.id).await
        }
    };
    let is_gone = |client: Client| async move {
        if client.info(id).await?.range(range.id).is_none() {
            Ok(Some(()))
        } else {
            Ok(None)
        }
    };
    op.once(remove, is_gone).await?;
    warn_of_stale_rules(op, id).await;
    Ok(())
}

/// Releases the holds in `ranges`, unless something else has a lease there too.
pub async fn release_holds(
    op: &Operation<'_>,
    network: NetworkId,
    ranges: &[AddressRange],
    advice: &str,
) -> Result<()> {
    let (mut vms, mut others) = (BTreeSet::new(), BTreeSet::new());
    for range in ranges {
        for lease in &range.leases {
            match lease.holder {
                Holder::Hold => {}
                Holder::Vm(id) => drop(vms.insert(id)),
                other => drop(others.insert(other.to_string())),
            }
        }
    }
    in_use::wait_until_free(op, &Vec::from_iter(vms), Vec::from_iter(others), advice).await?;
    let mut releases = Vec::new();
    for range in ranges {
        for address in holds(range).filter_map(|lease| address(lease).or(lease.mac.as_deref())) {
            releases.push(op.network_release(network, address, Some(range.id)));
        }
    }
    Ok(write_all(op, releases).await?)
}

/// A follower makes each write wait for its copy. These need no order, so there they wait together.
async fn write_all<E>(
    op: &Operation<'_>,
    writes: Vec<impl Future<Output = std::result::Result<(), E>>>,
) -> std::result::Result<(), E> {
    const TOGETHER: usize = 50;
    let mut writes = writes.into_iter();
    while writes.len() > 0 {
        let count = if op.may_lag() { TOGETHER } else { 1 };
        for outcome in join_all(writes.by_ref().take(count)).await {
            outcome?;
        }
    }
    Ok(())
}

fn holds(range: &AddressRange) -> impl Iterator<Item = &Lease> {
    range
        .leases
        .iter()
        .filter(|lease| lease.holder == Holder::Hold)
}

fn address(lease: &Lease) -> Option<&str> {
    lease.ip.as_deref().or(lease.ip6.as_deref())
}

/// Every address on hold in `range`.
pub fn held_addresses(range: &AddressRange) -> impl Iterator<Item = String> {
    holds(range).filter_map(address).map(str::to_owned)
}

pub fn is_held(ranges: &[AddressRange], address: &str) -> bool {
    let mut addresses = ranges
        .iter()
        .flat_map(holds)
        .flat_map(|lease| [&lease.ip, &lease.ip6])
        .flatten();
    addresses.any(|held| same_ip(held, address))
}

/// Releases each address of `before` that `after` drops, and holds each of `after`.
/// With `only`, a range's ID, they are looked for there alone.
pub async fn hold(
    op: &Operation<'_>,
    network: NetworkId,
    only: Option<u32>,
    before: &[&String],
    after: &[&String],
) -> Result<()> {
    if before.is_empty() && after.is_empty() {
        return Ok(());
    }
    let now = ranges(op, network, only).await?;
    let is_dropped =
        |address: &str| !op.cx.is_unclaimed && !after.iter().any(|kept| same_ip(kept, address));
    let releases = before
        .iter()
        .filter(|address| is_dropped(address) && is_held(&now, address))
        .map(|address| op.network_release(network, address, only));
    write_all(op, releases.collect()).await?;
    let free = after.iter().filter(|address| !is_held(&now, address));
    hold_free(op, network, only, &Vec::from_iter(free.copied())).await
}

async fn ranges(
    client: &Client,
    network: NetworkId,
    only: Option<u32>,
) -> opennebula_client::Result<Vec<AddressRange>> {
    let network = client.info(network).await?;
    Ok(only.map_or_else(|| network.ranges(), |id| Vec::from_iter(network.range(id))))
}

/// Holds addresses that are known not to be on hold.
pub async fn hold_free(
    op: &Operation<'_>,
    network: NetworkId,
    only: Option<u32>,
    addresses: &[&String],
) -> Result<()> {
    let holds = addresses.iter().map(|address| async move {
        let has_arrived = |client| async move {
            if is_held(&ranges(&client, network, only).await?, address) {
                Ok(Some(()))
            } else {
                Ok(None)
            }
        };
        op.once(|| op.network_hold(network, address, only), has_arrived)
            .await
            .map_err(|error| {
                let advice = error.code().map(|_| {
                    format!("The address must be free, and inside the range. {VMS_FIRST}")
                });
                let failure = Failure::from(error)
                    .during(format!("hold {address}"))
                    .at("hold_ips");
                advice.into_iter().fold(failure, Failure::advise)
            })
    });
    write_all(op, holds.collect()).await
}

/// A VM gets the ranges that a rule's network has when the rules are sent, and never hears of later ones.
async fn warn_of_stale_rules(op: &Operation<'_>, network: NetworkId) {
    // The range has changed by now, so a failure here must not fail the apply.
    for group in op
        .pool::<kind::SecurityGroup>()
        .await
        .iter()
        .flat_map(|pool| pool.iter())
    {
        if !group.vms().is_empty()
            && group
                .rules()
                .any(|rule| rule.parsed("NETWORK_ID") == Some(network))
        {
            op.cx.report(Diagnostic::warning(
                format!("The VMs of {group} keep the old addresses of virtual network {network}"),
                format!("One of its rules names that network. Run `onesecgroup commit {}` to send them the new ones.", group.id),
            ));
        }
    }
}
