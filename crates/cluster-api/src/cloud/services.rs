//! What OpenNebula's cloud provider makes for a cluster's Services, and never deletes with the cluster.

use opennebula_client::{Client, Holder, Object, kind};
use opennebula_runtime::{conditions, wait};

use super::address::nth_address;
use super::{is_own, router};
use crate::problem::{Doing, Result};

/// The cloud provider reserves an address or two at a time, so a far larger range is not its own.
const LARGEST_RANGE: u64 = 256;

/// Deletes the router and the reservations that are named after `cluster`, and says what had to stay.
pub async fn delete(client: &Client, cluster: &str) -> Result<Vec<String>> {
    let names = [format!("{cluster}-lb"), format!("{cluster}-vr")];
    let mut routers = client
        .fresh_pool::<kind::Router>()
        .await
        .doing("list the routers")?;
    routers.retain(|router| is_own(client, router));
    // Ours is gone by now, so this is a namesake's, to which the same names belong.
    if routers.iter().any(|it| it.name == router::name(cluster)) {
        return Ok(Vec::new());
    }
    for router in routers.iter().filter(|router| router.name == names[0]) {
        router::delete(client, router).await?;
    }
    let mut kept = Vec::new();
    for network in client
        .fresh_pool::<kind::Network>()
        .await
        .doing("list the networks")?
    {
        if names.contains(&network.name) && network.parent().is_some() && is_own(client, &network) {
            let outcome = delete_reservation(client, &network).await;
            if !outcome.doing(format_args!("delete {network}"))? {
                kept.push(network.to_string());
            }
        }
    }
    Ok(kept)
}

/// False if something still has an address from it.
async fn delete_reservation(
    client: &Client,
    listed: &Object<kind::Network>,
) -> opennebula_runtime::Result<bool> {
    // A listing has no leases.
    let Some(network) = client.find(listed.id).await? else {
        return Ok(true);
    };
    let ranges = network.ranges();
    let mut leases = ranges.iter().flat_map(|range| &range.leases);
    if leases.any(|lease| lease.holder != Holder::Hold) {
        return Ok(false);
    }
    // Only administrators see holds. Releasing an address that has none does nothing.
    for range in ranges.iter().filter(|range| range.used_leases > 0) {
        let size = range
            .attributes
            .parsed("SIZE")
            .unwrap_or(0)
            .min(LARGEST_RANGE);
        for address in (0..size).map_while(|n| nth_address(range, n)) {
            client
                .network_release(network.id, &address.to_string(), None)
                .await?;
        }
    }
    if client.info(network.id).await?.used_leases() > 0 {
        return Ok(false);
    }
    super::delete(client, &network).await?;
    wait::until_deleted(client, network.id, conditions::network_deleted).await?;
    Ok(true)
}
