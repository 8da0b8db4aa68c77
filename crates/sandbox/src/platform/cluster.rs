//! Clusters. A host is in exactly one; a datastore or a network is in any number.

use std::collections::BTreeSet;

use super::{Datastore, FIRST_FREE_ID, Host};
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Pool, Reply, Right, Session,
    View, stored,
};
use crate::compute::Network;
use crate::template::Template;
use crate::xml::Xml;

#[derive(Clone)]
pub struct Cluster {
    pub meta: Meta,
}

stored!(Cluster, Kind::Cluster, platform.clusters);

impl Cluster {
    fn new(name: &str) -> Self {
        Self {
            meta: Meta::unowned(
                name,
                Template::from_iter([("RESERVED_CPU", ""), ("RESERVED_MEM", "")]),
            ),
        }
    }

    fn members(&self, cloud: &Cloud) -> [(&'static str, Vec<Id>); 3] {
        let id = self.meta.id;
        let hosts = cloud
            .platform
            .hosts
            .iter()
            .filter(|host| host.cluster == id);
        let datastores = cloud
            .platform
            .datastores
            .iter()
            .filter(|datastore| datastore.clusters.contains(&id));
        let networks = cloud
            .compute
            .networks
            .iter()
            .filter(|network| network.clusters.contains(&id));
        [
            ("HOSTS", hosts.map(|host| host.meta.id).collect()),
            (
                "DATASTORES",
                datastores.map(|datastore| datastore.meta.id).collect(),
            ),
            ("VNETS", networks.map(|network| network.meta.id).collect()),
        ]
    }
}

impl Object for Cluster {
    const NAMES: Names = Names::Unique;

    fn write(&self, view: &View, xml: &mut Xml) {
        xml.text("ID", self.meta.id).text("NAME", &self.meta.name);
        for (name, ids) in self.members(view.cloud) {
            xml.ids(name, ids);
        }
        self.meta.template.write(xml, "TEMPLATE");
    }
}

pub fn built_in() -> Pool<Cluster> {
    Pool::new([Cluster::new("default")], FIRST_FREE_ID)
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<Cluster>();
    methods.verb::<Cluster>("allocate", allocate);
    methods.verb::<Cluster>("delete", delete);
    methods.verb::<Cluster>("addhost", |cloud, call| {
        move_host(cloud, call, call.int(0)?)
    });
    // The cluster that the call names is not looked at.
    methods.verb::<Cluster>("delhost", |cloud, call| move_host(cloud, call, 0));
    for (verb, joins) in [("add", true), ("del", false)] {
        methods.verb::<Cluster>(&format!("{verb}datastore"), move |cloud, call| {
            set_membership::<Datastore>(cloud, call, |datastore| &mut datastore.clusters, joins)
        });
        methods.verb::<Cluster>(&format!("{verb}vnet"), move |cloud, call| {
            set_membership::<Network>(cloud, call, |network| &mut network.clusters, joins)
        });
    }
}

/// The cluster for a new host or datastore, where -1 stands for the default one.
pub fn for_new_member(
    cloud: &Cloud,
    session: &Session,
    kind: Kind,
    cluster: Id,
) -> Result<Id, Failure> {
    let cluster = if cluster == -1 { 0 } else { cluster };
    cloud.get::<Cluster>(cluster)?;
    cloud.authorize_create(session, kind)?;
    cloud.authorize::<Cluster>(session, Right::Admin, cluster)?;
    Ok(cluster)
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let name = call.string(0)?;
    cloud.authorize_create(call.session, Kind::Cluster)?;
    let pool = &mut cloud.platform.clusters;
    pool.check_new_name(name, -1)
        .map_err(|reason| Failure::allocate(Kind::Cluster, reason))?;
    Ok(pool.add(Cluster::new(name)).into())
}

fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    super::delete::<Cluster>(cloud, call, Right::Admin, |cloud, cluster| {
        match cluster.meta.id {
            ..FIRST_FREE_ID => Some("System Clusters (ID < 100) cannot be deleted.".into()),
            id => {
                let (name, ids) = cluster
                    .members(cloud)
                    .into_iter()
                    .find(|(_, ids)| !ids.is_empty())?;
                Some(format!(
                    "Cluster {id} is not empty, it contains {} {}.",
                    ids.len(),
                    name.to_lowercase()
                ))
            }
        }
    })
}

fn move_host(cloud: &mut Cloud, call: &Call, cluster: Id) -> Reply {
    let (named, host) = (call.int(0)?, call.int(1)?);
    cloud.authorize::<Cluster>(call.session, Right::Admin, cluster)?;
    cloud.authorize::<Host>(call.session, Right::Admin, host)?;
    cloud.get_mut::<Host>(host)?.cluster = cluster;
    Ok(if cloud.is_v6() { cluster } else { named }.into())
}

fn set_membership<T: Object>(
    cloud: &mut Cloud,
    call: &Call,
    clusters_of: fn(&mut T) -> &mut BTreeSet<Id>,
    joins: bool,
) -> Reply {
    let (cluster, member) = (call.int(0)?, call.int(1)?);
    cloud.authorize::<Cluster>(call.session, Right::Admin, cluster)?;
    cloud.authorize::<T>(call.session, Right::Admin, member)?;
    let clusters = clusters_of(cloud.get_mut(member)?);
    if joins {
        clusters.insert(cluster);
    } else {
        clusters.remove(&cluster);
    }
    Ok(cluster.into())
}
