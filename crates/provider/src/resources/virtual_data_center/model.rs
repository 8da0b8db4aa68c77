//! The arguments of a virtual data center.

use std::collections::BTreeSet;

use opennebula_client::{GroupId, VdcGrant, VdcResource, ZoneId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::Identity;

/// Clusters, hosts, datastores and networks, and the groups that may use them. A group has these
/// beside what the default virtual data center gives it, until it is taken out of that one with
/// `exclude_from_default_vdc`.
///
/// The server turns them into plain ACL rules, and removing one also removes an equal rule from
/// elsewhere. The provider puts back those that a virtual data center still grants.
#[derive(Clone, Default, Model)]
pub struct VirtualDataCenter {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// All its groups. Leave it unset to add them with `opennebula_virtual_data_center_group`.
    #[arg(server_default, on_change = Update)]
    pub group_ids: Attr<BTreeSet<GroupId>>,
    /// What it holds in one zone. In each list, -10 alone stands for every object of the kind.
    /// With any such block, whatever someone else adds is drift.
    #[block(set, exact, on_change = Update)]
    pub zones: Attr<Vec<Zone>>,
}

#[derive(Clone, Default, Model)]
pub struct Zone {
    /// The zone that the IDs here belong to. In a federation, set it also for the provider's own zone.
    #[arg(default = 0, on_change = Update)]
    pub id: Attr<ZoneId>,
    /// Clusters, each with all its hosts, datastores and networks.
    #[arg(on_change = Update)]
    cluster_ids: Attr<BTreeSet<i64>>,
    /// Hosts.
    #[arg(on_change = Update)]
    host_ids: Attr<BTreeSet<i64>>,
    /// Datastores.
    #[arg(on_change = Update)]
    datastore_ids: Attr<BTreeSet<i64>>,
    /// Virtual networks.
    #[arg(on_change = Update)]
    vnet_ids: Attr<BTreeSet<i64>>,
}

impl Zone {
    /// The block that says what `grants` hold in the zone `id`.
    pub fn of(id: ZoneId, grants: &BTreeSet<VdcGrant>) -> Self {
        let ids = |resource| {
            let here = grants
                .iter()
                .filter(|grant| (grant.zone, grant.resource) == (id, resource));
            here.map(|grant| i64::from(grant.id)).collect()
        };
        Self {
            id: id.into(),
            cluster_ids: ids(VdcResource::Cluster),
            host_ids: ids(VdcResource::Host),
            datastore_ids: ids(VdcResource::Datastore),
            vnet_ids: ids(VdcResource::Network),
        }
    }

    /// Each list that is set, with its name and its kind.
    pub fn lists(&self) -> impl Iterator<Item = (&str, VdcResource, &BTreeSet<i64>)> {
        let lists = [
            ("cluster_ids", VdcResource::Cluster, &self.cluster_ids),
            ("host_ids", VdcResource::Host, &self.host_ids),
            ("datastore_ids", VdcResource::Datastore, &self.datastore_ids),
            ("vnet_ids", VdcResource::Network, &self.vnet_ids),
        ];
        (lists.into_iter()).filter_map(|(name, resource, ids)| Some((name, resource, ids.get()?)))
    }

    pub fn grants(&self) -> impl Iterator<Item = VdcGrant> {
        self.lists().flat_map(move |(_, resource, ids)| {
            ids.iter().filter_map(move |id| {
                let (zone, id) = (self.id.value()?, i32::try_from(*id).ok()?);
                Some(VdcGrant { zone, resource, id })
            })
        })
    }
}
