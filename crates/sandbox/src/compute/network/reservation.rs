//! Reservations: networks made of addresses that are leased from another.

use super::methods::{add_default_group, start};
use super::range::names_address;
use super::{Holder, Network, Range};
use crate::cloud::{Call, Cloud, Failure, Id, Meta, Reply, Right, Session};
use crate::template::Vector;

pub fn reserve(cloud: &mut Cloud, call: &Call) -> Reply {
    let (parent_id, request) = (call.int(0)?, cloud.parse(call.string(1)?)?);
    let parent = cloud.authorize::<Network>(call.session, Right::Use, parent_id)?;
    let size = request.number("SIZE").filter(|&size| size > 0);
    let size = size.ok_or_else(|| Failure::action("Reservation SIZE must be a greater than 0"))?;
    let wanted: Vector = ["IP", "IP6", "MAC"]
        .into_iter()
        .map(|key| (key, request.text(key)))
        .collect();
    let only = request.number::<Id>("AR_ID");
    if only.is_none() && names_address(&wanted) {
        return Err(Failure::action(
            "AR_ID must be specified for IP/MAC based reservations",
        ));
    }
    if parent.parent.is_some() {
        return Err(Failure::action(
            "Cannot reserve addresses from a reserved VNET",
        ));
    }
    let existing = request.number::<Id>("NETWORK_ID");
    let id = match existing {
        Some(id)
            if cloud
                .authorize::<Network>(call.session, Right::Manage, id)?
                .parent
                == Some(parent_id) =>
        {
            id
        }
        Some(_) => {
            return Err(Failure::action(
                "New reservations for virtual network have to be from the same parent network",
            ));
        }
        None => create(cloud, call.session, parent_id, request.text("NAME"))?,
    };

    let mut ranges = cloud
        .get_mut::<Network>(parent_id)?
        .ranges
        .iter_mut()
        .filter(|range| only.is_none_or(|id| id == range.id));
    let found = ranges.find_map(|range| {
        let first = range.lease(&wanted, size, Holder::Reservation(id))?;
        Some((range.id, range.slice(first, size)))
    });
    let Some((parent_range, slice)) = found else {
        if existing.is_none() {
            cloud.compute.networks.remove(id);
        }
        return Err(Failure::action(
            "Not enough free addresses in an address range",
        ));
    };
    let v6_server = cloud.is_v6();
    let range = cloud
        .get_mut::<Network>(id)?
        .add_range(slice, v6_server)
        .map_err(Failure::action)?;
    range.attributes.set("PARENT_NETWORK_AR_ID", parent_range);
    Ok(id.into())
}

fn create(cloud: &mut Cloud, session: &Session, parent_id: Id, name: &str) -> Result<Id, Failure> {
    if name.is_empty() {
        return Err(Failure::action("NAME for reservation has to be set"));
    }
    cloud
        .compute
        .networks
        .check_new_name(name, session.uid)
        .map_err(Failure::internal)?;
    let parent = cloud.get::<Network>(parent_id)?;
    let mut template = parent.meta.template.clone();
    let driver = parent.driver.inherited(&mut template);
    add_default_group(&mut template);
    let network = Network::new(
        Meta::owned(session, name, template),
        driver,
        parent.clusters.clone(),
    );
    let id = cloud.compute.networks.add(Network {
        parent: Some(parent_id),
        ..network
    });
    start(cloud, id);
    Ok(id)
}

/// Frees in the parent what a range of the reservation `id` was made of.
pub fn give_back(cloud: &mut Cloud, id: Id, parent: Option<Id>, range: &Range) {
    let parent = parent.and_then(|parent| cloud.compute.networks.get_mut(parent));
    if let Some(origin) = parent
        .into_iter()
        .flat_map(|parent| &mut parent.ranges)
        .find(|origin| Some(origin.id) == range.parent())
    {
        origin.take_back(range, Holder::Reservation(id));
    }
}
