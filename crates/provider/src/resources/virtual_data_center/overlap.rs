//! Taking access away without taking what is granted twice.
//!
//! The server keeps one ACL rule for equal grants, and deletes it with the first of them to go.

use opennebula_client::{AclRule, GroupId, Object, Progress, VdcGrant, VdcId, VdcResource, kind};
use tokio::sync::Mutex;

use crate::framework::{Failure, Operation, Result};
use crate::resources::acl::syntax::{ALL, CLUSTER, DATASTORE, GROUP, HOST, NET, ONE};

/// One removal at a time, or one could put back what another has just taken away.
static TURN: Mutex<()> = Mutex::const_new(());

/// Takes a group out of a virtual data center.
pub async fn remove_group(op: &Operation<'_>, center: VdcId, group: GroupId) -> Result<()> {
    let is_out = |center: &Object<kind::Vdc>| !center.ids("GROUPS").contains(&group);
    keeping_other_grants(
        op,
        center,
        &[group],
        is_out,
        op.vdc_remove_group(center, group),
    )
    .await
}

/// Runs `removal` on `center`, and puts back the rules that it took from any virtual data center's other grants.
/// `groups` are those that it takes access from, and `is_shown` tells that a reading is from after it.
pub async fn keeping_other_grants(
    op: &Operation<'_>,
    center: VdcId,
    groups: &[GroupId],
    is_shown: impl Fn(&Object<kind::Vdc>) -> bool,
    removal: impl Future<Output = opennebula_client::Result<()>>,
) -> Result<()> {
    let _guard = TURN.lock().await;
    let before = match op.acl_rules().await {
        // Whoever may not read rules may not add them either.
        Err(error) if error.is_unauthorized() => return Ok(removal.await?),
        rules => rules?,
    };
    let removed = removal.await;
    let restored = async {
        // A slave takes longer to load its rules than a clean-up may last.
        let client = if op.may_lag() {
            op.finishing_client()
        } else {
            op.cleanup_client()
        };
        if op.may_lag() && removed.is_ok() {
            // By an old copy, the very right that was revoked would be put back.
            let shown = |seen: Option<&Object<kind::Vdc>>| {
                if seen.is_none_or(&is_shown) {
                    Progress::Done(())
                } else {
                    Progress::Pending("the server's copy is behind".into())
                }
            };
            client.wait(center, "to show the removal", shown).await?;
        }
        let (after, centers) = (client.acl_rules().await?, client.fresh_pool().await?);
        for (id, rule) in before {
            // A slave can still list a rule that its master has deleted.
            let may_be_gone = !after.contains_key(&id)
                || op.may_lag() && groups.iter().any(|group| is_for(*group, &rule));
            if may_be_gone && centers.iter().any(|center| grants(center, &rule)) {
                match client.acl_add(rule).await {
                    Err(error) if error.says("already exists") => {}
                    added => _ = added?,
                }
            }
        }
        Ok::<_, opennebula_client::Error>(())
    };
    let restored = restored.await;
    removed?;
    restored.map_err(|error| Failure::from(error).during("put back access that is granted twice"))
}

fn is_for(group: GroupId, rule: &AclRule) -> bool {
    rule.user == GROUP | u64::from(group.get())
}

/// Whether a virtual data center accounts for a rule. The rights are the server's to choose.
fn grants(center: &Object<kind::Vdc>, rule: &AclRule) -> bool {
    let accounts_for = |grant: &VdcGrant| {
        let (kinds, selector) = match grant.resource {
            VdcResource::Cluster => (HOST | DATASTORE | NET, CLUSTER),
            VdcResource::Host => (HOST, ONE),
            VdcResource::Datastore => (DATASTORE, ONE),
            VdcResource::Network => (NET, ONE),
        };
        let scope = u64::try_from(grant.id).map_or(ALL, |id| selector | id);
        rule.resource & !kinds == scope && rule.zone == Some(ONE | u64::from(grant.zone.get()))
    };
    let mut groups = center.ids::<kind::Group>("GROUPS").into_iter();
    groups.any(|group| is_for(group, rule)) && center.grants().iter().any(accounts_for)
}
