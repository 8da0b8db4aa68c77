//! The arguments of a cluster.

use std::collections::BTreeSet;

use opennebula_client::{DatastoreId, HostId, NetworkId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{CustomSections, Identity, Tags};

/// Hosts that share datastores and networks. Each member names its cluster itself.
#[derive(Clone, Default, Model)]
pub struct Cluster {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The hosts in it, as of the last refresh.
    #[output]
    pub hosts: Attr<BTreeSet<HostId>>,
    /// The datastores in it, as of the last refresh.
    #[output]
    pub datastores: Attr<BTreeSet<DatastoreId>>,
    /// The networks in it, as of the last refresh.
    #[output]
    pub virtual_networks: Attr<BTreeSet<NetworkId>>,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}
