//! A reservation's further ranges. They are known by their first MAC, since IDs are reused.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use opennebula_client::{AddressRange, Client, NetworkId, Object, Template, kind};
use opennebula_runtime::text::same_ip;
use tfplugin::Attr;

use super::Network;
use super::model::ReservedRange;
use crate::framework::{Failure, Operation, Result, pairing};
use crate::resources::address_range::calls;

impl ReservedRange {
    pub fn of(range: &AddressRange) -> Self {
        let held = &range.attributes;
        Self {
            size: held.parsed("SIZE").into(),
            ar_id: held.parsed("PARENT_NETWORK_AR_ID").into(),
            first_ip: held.get("IP").into(),
            first_ip6: held.get("IP6").into(),
            computed_ip: held.get("IP").into(),
            computed_mac: held.get("MAC").into(),
        }
    }

    /// What the server's reserve call takes, but for where the addresses go.
    pub fn request(&self) -> Template {
        let mut request = Template::new();
        request.extend(self.size.get().map(|size| ("SIZE", size)));
        request.extend(self.ar_id.get().map(|range| ("AR_ID", range)));
        request.extend(self.first_ip.get().map(|ip| ("IP", ip)));
        request.extend(self.first_ip6.get().map(|ip| ("IP6", ip)));
        request
    }

    /// Whether `held` is all that this asks for.
    fn accepts(&self, held: &Self) -> bool {
        let starts = |wanted: &Attr<String>, held: &Attr<String>| {
            wanted
                .as_str()
                .is_none_or(|wanted| same_ip(wanted, held.text()))
        };
        self.size == held.size
            && (!self.ar_id.is_set() || self.ar_id == held.ar_id)
            && starts(&self.first_ip, &held.first_ip)
            && starts(&self.first_ip6, &held.first_ip6)
    }

    fn is(&self, range: &AddressRange) -> bool {
        self.computed_mac.is_set() && self.computed_mac.as_str() == range.attributes.get("MAC")
    }

    fn identify(&mut self, range: &AddressRange) {
        let held = Self::of(range);
        (self.computed_ip, self.computed_mac) = (held.computed_ip, held.computed_mac);
    }
}

/// The blocks whose ranges are still there. Nothing about a reserved range can change.
pub fn observe(blocks: &[ReservedRange], ranges: &[AddressRange]) -> Attr<Vec<ReservedRange>> {
    let blocks = blocks
        .iter()
        .filter(|block| ranges.iter().any(|range| block.is(range)));
    blocks.cloned().collect()
}

/// Returns ranges to the parent and reserves others. `known` gains each new one at once, in case a
/// later step fails.
pub async fn change(
    op: &Operation<'_>,
    network: &Object<kind::Network>,
    known: &mut Attr<Vec<ReservedRange>>,
    planned: &mut [ReservedRange],
) -> Result<()> {
    let Some(parent) = network.parent() else {
        return Ok(());
    };
    let mut ours = network.ranges();
    ours.retain(|range| known.items().iter().any(|block| block.is(range)));
    let kept = pairing::pair(planned.len(), ours.len(), |block, range| {
        let (block, range) = (&planned[block], &ours[range]);
        let fits = block.is(range)
            || (!block.computed_mac.is_set() && block.accepts(&ReservedRange::of(range)));
        if fits { Some(0) } else { None }
    });
    let dropped =
        (0..ours.len()).filter(|place| !op.cx.is_unclaimed && !kept.contains(&Some(*place)));
    for range in dropped.map(|place| &ours[place]) {
        let outcome = calls::remove(op, network, range).await;
        outcome.map_err(|failure| {
            failure
                .during(format!("give back address range {}", range.id))
                .at("reservation_range")
        })?;
    }
    // Those that name their addresses go first, or another could take them.
    let mut blocks: Vec<_> = planned.iter_mut().zip(kept).collect();
    blocks.sort_by_key(|(block, _)| !block.first_ip.is_set() && !block.first_ip6.is_set());
    for (block, place) in blocks {
        if let Some(place) = place {
            block.identify(&ours[place]);
            continue;
        }
        let range = reserve(op, parent, network.id, block.request())
            .await
            .map_err(|failure| failure.at("reservation_range"))?;
        block.identify(&range);
        known.push(block.clone());
    }
    Ok(())
}

/// Reserves what the reservation lacks of its `reservation_size`, beside its `reservation_range` blocks.
pub async fn grow(op: &Operation<'_>, id: NetworkId, planned: &Network) -> Result<()> {
    let network = op.info(id).await?;
    let mut ranges = network.ranges();
    ranges.retain(|range| {
        !planned
            .reservation_range
            .items()
            .iter()
            .any(|block| block.is(range))
    });
    let held: u32 = ranges
        .iter()
        .filter_map(|range| range.attributes.parsed::<u32>("SIZE"))
        .sum();
    let lacking = planned.reservation_size.value().unwrap_or_default() - i64::from(held);
    let Some(parent) = network.parent().filter(|_| lacking > 0) else {
        return Ok(());
    };
    // A first address asks for one unbroken run.
    let next = |first: &Attr<String>| match first.text().trim().parse().ok()? {
        IpAddr::V4(ip) => Some(Ipv4Addr::from(ip.to_bits().checked_add(held)?).to_string()),
        IpAddr::V6(ip) => Some(Ipv6Addr::from(ip.to_bits().checked_add(held.into())?).to_string()),
    };
    let more = ReservedRange {
        size: lacking.into(),
        ar_id: planned.reservation_ar_id,
        first_ip: next(&planned.reservation_first_ip).into(),
        first_ip6: next(&planned.reservation_first_ip6).into(),
        ..ReservedRange::default()
    };
    let added = reserve(op, parent, id, more.request()).await;
    added.map(drop).map_err(|failure| match more.first_ip.get().or(more.first_ip6.get()) {
        Some(next) => failure.at("reservation_size").advise_on("Not enough free", &format!(
            "A reservation with a first address grows in one run, so those from {next} on must be free. To take others, keep the size and add a `reservation_range` block."
        )),
        None => failure.at("reservation_size"),
    })
}

/// Adds a range of `parent` to the reservation `network`.
async fn reserve(
    op: &Operation<'_>,
    parent: NetworkId,
    network: NetworkId,
    request: Template,
) -> Result<AddressRange> {
    let _guard = op.exclusive(parent).await;
    let (before, request) = (
        &op.info(network).await?.ranges(),
        request.with("NETWORK_ID", network),
    );
    let added = |client: Client| async move {
        let ranges = client.info(network).await?.ranges();
        Ok(ranges
            .into_iter()
            .find(|range| before.iter().all(|old| old.id != range.id)))
    };
    let has_arrived = |client| async move { Ok(added(client).await?.map(|_| network)) };
    let _turn = op.cx.provider.lease_turns.to_ask().await;
    let outcome = op
        .once(|| op.network_reserve(parent, &request), has_arrived)
        .await;
    outcome.map_err(|error| Failure::from(error).during("reserve a range"))?;
    op.retry_on_cleanup(&added)
        .await?
        .ok_or_else(|| Failure::new("The server reserved the range, but does not list it."))
}
