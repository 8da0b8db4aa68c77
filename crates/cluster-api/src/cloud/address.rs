//! Taking an address from one range. A NIC cannot ask the server for a range, only for an address.

use std::collections::HashSet;
use std::net::IpAddr;

use opennebula_client::{AddressRange, Client, NetworkId, Template};

use crate::problem::{Doing, Problem, Result};

/// The key under which both the range and a NIC have their address.
pub fn address_key(range: &AddressRange) -> Option<&'static str> {
    let is_given = |key: &&str| range.attributes.parsed::<IpAddr>(key).is_some();
    ["IP", "IP6"].into_iter().find(is_given)
}

/// Gives each NIC that has an `AR_ID` a free address of that range in its place. True if there was any.
pub async fn choose_addresses(client: &Client, request: &mut Template) -> Result<bool> {
    let mut has_chosen = false;
    for nic in request.vectors_mut("NIC") {
        let network = nic.parsed::<NetworkId>("NETWORK_ID");
        let Some((network, id)) = network.zip(nic.parsed("AR_ID")) else {
            continue;
        };
        let network = client.info(network).await.doing("read the leases")?;
        let Some((key, address)) = network.range(id).as_ref().and_then(free_address) else {
            let reason = format!("Range {id} of {network} has no free address.");
            return Err(Problem::failed("NoFreeAddress", reason));
        };
        nic.remove("AR_ID");
        nic.set(key, address);
        has_chosen = true;
    }
    Ok(has_chosen)
}

/// The address that is `n` after the range's first.
pub fn nth_address(range: &AddressRange, n: u64) -> Option<IpAddr> {
    Some(match range.attributes.parsed(address_key(range)?)? {
        IpAddr::V4(ip) => IpAddr::V4(ip.to_bits().checked_add(n.try_into().ok()?)?.into()),
        IpAddr::V6(ip) => IpAddr::V6(ip.to_bits().checked_add(n.into())?.into()),
    })
}

/// A random one, because a user cannot see other users' leases, and must not try the same one each time.
fn free_address(range: &AddressRange) -> Option<(&'static str, IpAddr)> {
    let (key, size) = (address_key(range)?, range.attributes.parsed::<u64>("SIZE")?);
    if range.used_leases >= size {
        return None;
    }
    let leased = range
        .leases
        .iter()
        .flat_map(|it| [&it.ip, &it.ip6])
        .flatten();
    let taken: HashSet<IpAddr> = leased.filter_map(|it| it.parse().ok()).collect();
    let start = fastrand::u64(..size);
    let mut addresses = (start..size)
        .chain(0..start)
        .map_while(|n| nth_address(range, n));
    Some((key, addresses.find(|it| !taken.contains(it))?))
}
