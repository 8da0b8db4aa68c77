//! The deprecated `ar` blocks.

use opennebula_client::{AddressRange, Object, Vector, kind};
use opennebula_runtime::marker;
use tfplugin::Attr;

use super::model::InlineRange;
use crate::framework::{Operation, Result, pairing};
use crate::resources::address_range::calls;

impl InlineRange {
    fn encode(&self) -> Vector {
        let mut range = self.addresses.encode();
        range.extend(self.mac.as_str().map(|mac| ("MAC", mac)));
        range
    }

    /// Whether `range` could be this one, going by what never changes.
    fn starts(&self, range: &AddressRange) -> bool {
        let mac = range.attributes.get("MAC").unwrap_or_default();
        self.addresses.starts(&range.attributes)
            && self
                .mac
                .as_str()
                .is_none_or(|wanted| wanted.eq_ignore_ascii_case(mac))
    }
}

/// The place in `ranges` of each block's range. A block with an ID can only be the range with that ID.
fn locate(blocks: &[InlineRange], ranges: &[AddressRange]) -> Vec<Option<usize>> {
    pairing::pair(blocks.len(), ranges.len(), |block, range| {
        let (block, range) = (&blocks[block], &ranges[range]);
        let has_id = block
            .id
            .as_str()
            .is_none_or(|id| id == range.id.to_string());
        let is_resized = block.addresses.size != range.attributes.parsed("SIZE").into();
        if has_id && block.starts(range) {
            Some(u32::from(is_resized) + u32::from(!block.id.is_set()))
        } else {
            None
        }
    })
}

pub fn observe(blocks: &[InlineRange], ranges: &[AddressRange]) -> Attr<Vec<InlineRange>> {
    let observe = |(block, place): (&InlineRange, Option<usize>)| {
        let AddressRange { id, attributes, .. } = &ranges[place?];
        Some(InlineRange {
            addresses: block.addresses.observe(attributes),
            mac: block.mac.clone(),
            id: id.to_string().into(),
            computed_mac: attributes.get("MAC").into(),
            computed_ip6: attributes.get("IP6").into(),
            computed_global_prefix: attributes.get("GLOBAL_PREFIX").into(),
            computed_ula_prefix: attributes.get("ULA_PREFIX").into(),
        })
    };
    blocks
        .iter()
        .zip(locate(blocks, ranges))
        .filter_map(observe)
        .collect()
}

/// Removes, edits and adds ranges. `known` gains each new range at once, in case a later step fails.
pub async fn change(
    op: &Operation<'_>,
    network: &Object<kind::Network>,
    known: &mut Attr<Vec<InlineRange>>,
    planned: &mut [InlineRange],
) -> Result<()> {
    let (ranges, before) = (network.ranges(), known.items().to_vec());
    let ours = locate(&before, &ranges);
    // An import leaves `ar` unset, so the blocks take over the ranges that are there.
    let is_candidate = |place: &usize| op.cx.is_unclaimed || ours.contains(&Some(*place));
    let places: Vec<_> = (0..ranges.len()).filter(is_candidate).collect();
    let candidates: Vec<_> = places.iter().map(|place| ranges[*place].clone()).collect();
    let kept: Vec<_> = locate(planned, &candidates)
        .into_iter()
        .map(|found| Some(places[found?]))
        .collect();
    for place in ours
        .iter()
        .flatten()
        .filter(|place| !kept.contains(&Some(**place)))
    {
        let range = &ranges[*place];
        calls::remove(op, network, range).await.map_err(|failure| {
            failure
                .during(format!("remove address range {}", range.id))
                .at("ar")
        })?;
    }
    for (block, place) in planned.iter_mut().zip(kept) {
        if let Some(place) = place {
            let written = ours
                .iter()
                .position(|ours| *ours == Some(place))
                .map_or(Vector::new("AR"), |at| before[at].encode());
            calls::update(op, network.id, &ranges[place], &written, &block.encode()).await?;
            block.id = ranges[place].id.to_string().into();
        } else {
            let added = calls::add(op, network.id, block.encode(), &marker::fresh()).await;
            block.id = added
                .map_err(|failure| failure.during("add an address range").at("ar"))?
                .id
                .to_string()
                .into();
            known.push(block.clone());
        }
    }
    Ok(())
}
