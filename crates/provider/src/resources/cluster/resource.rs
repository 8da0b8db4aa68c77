//! The calls that manage a cluster.

use opennebula_client::{ClusterId, Kind, Object, Template, kind};
use opennebula_runtime::create;
use opennebula_runtime::text::listed;
use tfplugin::Attr;

use super::Cluster;
use crate::framework::{Failure, Operation, Result};
use crate::resources::pool_resource::PoolResource;

const NOT_EMPTY: &str = "Move them to another cluster and apply, then try again. To do both in one apply, first apply `create_before_destroy = true` in the cluster's `lifecycle` block.";

impl PoolResource for Cluster {
    type Kind = kind::Cluster;

    const NAME: &'static str = "opennebula_cluster";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn allocate(&mut self, op: &Operation<'_>, _: Template) -> Result<ClusterId> {
        let name = self.name.text();
        Ok(create::once_named(op, name, || op.cluster_allocate(name)).await?)
    }

    /// The server gives every cluster an empty `RESERVED_CPU` and `RESERVED_MEM`.
    fn tag_source(&self, cluster: &Object<kind::Cluster>) -> Template {
        let mut template = cluster.editable();
        for key in ["RESERVED_CPU", "RESERVED_MEM"] {
            if template.get(key) == Some("") {
                template.remove(key);
            }
        }
        template
    }

    async fn observe(&mut self, _: &Operation<'_>, cluster: &Object<kind::Cluster>) -> Result<()> {
        self.hosts = cluster.ids("HOSTS").into_iter().collect();
        self.datastores = cluster.ids("DATASTORES").into_iter().collect();
        self.virtual_networks = cluster.ids("VNETS").into_iter().collect();
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, cluster: &Object<kind::Cluster>) -> Result<()> {
        let members = [
            members::<kind::Host>(cluster, "HOSTS"),
            members::<kind::Datastore>(cluster, "DATASTORES"),
            members::<kind::Network>(cluster, "VNETS"),
        ]
        .concat();
        if !members.is_empty() {
            return Err(
                Failure::new(format!("It still has {}.", listed(members))).advise(NOT_EMPTY)
            );
        }
        Ok(op.delete(cluster.id).await?)
    }
}

fn members<K: Kind>(cluster: &Object<kind::Cluster>, list: &str) -> Vec<String> {
    let ids = cluster.ids::<K>(list).into_iter();
    ids.map(|id| format!("{} {id}", K::NOUN)).collect()
}
