//! Membership of clusters, which belongs to the member and never to the cluster.

use std::collections::BTreeSet;

use opennebula_client::{ClusterId, Kind, Object};
use tfplugin::Attr;

use crate::framework::{Failure, Operation, Result};

pub const DEFAULT: ClusterId = ClusterId::new(0);

pub type Ids = Attr<BTreeSet<ClusterId>>;

/// The cluster to create a member in.
pub fn first(ids: &Ids) -> Option<ClusterId> {
    ids.get().and_then(BTreeSet::first).copied()
}

/// The clusters that `member` is in. To an import, the default one goes without saying.
pub fn observe<K: Kind>(op: &Operation<'_>, member: &Object<K>) -> Ids {
    let held = BTreeSet::from_iter(member.ids("CLUSTERS"));
    if !op.is_import() || held != [DEFAULT].into() {
        held.into()
    } else {
        Attr::Unset
    }
}

/// Puts `member` in the clusters of `after` and no others. If the argument was taken away, that
/// is the default cluster. It joins before it leaves, so that it is never in none.
pub async fn change<K: Kind, J, L>(
    op: &Operation<'_>,
    member: &Object<K>,
    [before, after]: [&Ids; 2],
    join: impl Fn(ClusterId) -> J,
    leave: impl Fn(ClusterId) -> L,
) -> Result<()>
where
    J: Future<Output = opennebula_client::Result<()>>,
    L: Future<Output = opennebula_client::Result<()>>,
{
    let wanted = match after.value() {
        Some(wanted) => wanted,
        None if before.is_set() && !op.cx.is_unclaimed => [DEFAULT].into(),
        None => return Ok(()),
    };
    let held = BTreeSet::from_iter(member.ids("CLUSTERS"));
    let failed = |step: String| |error| Failure::from(error).during(step).at("cluster_ids");
    for cluster in wanted.difference(&held) {
        join(*cluster)
            .await
            .map_err(failed(format!("add it to cluster {cluster}")))?;
    }
    for cluster in held.difference(&wanted) {
        leave(*cluster)
            .await
            .map_err(failed(format!("take it out of cluster {cluster}")))?;
    }
    Ok(())
}
