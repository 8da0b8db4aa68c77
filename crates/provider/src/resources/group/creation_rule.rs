//! The ACL rule behind `can_create`. Rules have no owner, so ours is known by what it says.

use std::collections::BTreeSet;

use opennebula_client::{AclRule, GroupId};
use tfplugin::Attr;

use crate::framework::{Failure, Operation, Result};
use crate::resources::acl::syntax;
use crate::resources::acl::syntax::{ALL, CREATE, GROUP, KINDS, SCOPE};

type Kinds = Attr<BTreeSet<String>>;

fn rule(group: GroupId, kinds: &Kinds) -> Result<AclRule> {
    let names = kinds.get().into_iter().flatten().map(String::as_str);
    Ok(AclRule {
        user: GROUP | u64::from(group.get()),
        resource: syntax::union(KINDS, names).map_err(Failure::new)? | ALL,
        rights: CREATE,
        zone: Some(ALL),
    })
}

/// Whether `held` is a rule that the group's `can_create` can say.
pub fn is_of(group: GroupId, held: &AclRule) -> bool {
    let resource = held.resource & SCOPE;
    rule(group, &Attr::Unset).is_ok_and(|form| form == AclRule { resource, ..*held })
}

/// `expected` if its rule is there. An import takes the oldest rule of that form.
pub async fn observe(op: &Operation<'_>, group: GroupId, expected: &Kinds) -> Result<Kinds> {
    let wanted = rule(group, expected)?;
    let rules = op.look_at_rules().await?;
    let mut rules = rules.values().copied();
    if !op.is_import() {
        let is_there = rules.any(|held| held == wanted);
        return Ok(if is_there {
            expected.value().into()
        } else {
            Attr::Unset
        });
    }
    let kinds = |held: AclRule| {
        syntax::names(KINDS, held.resource)
            .map(str::to_owned)
            .collect()
    };
    Ok(rules.find(|held| is_of(group, held)).map(kinds).into())
}

/// Adds the new rule before it deletes the old, so that members never lack what both allow.
pub async fn apply(
    op: &Operation<'_>,
    group: GroupId,
    before: &Kinds,
    after: &Kinds,
) -> Result<()> {
    let (old, new) = (rule(group, before)?, rule(group, after)?);
    if old == new {
        return Ok(());
    }
    let rules = op.acl_rules().await?;
    if after.is_set() && !rules.values().any(|held| *held == new) {
        op.acl_add(new).await?;
    }
    if let Some((id, _)) = rules.iter().find(|(_, held)| **held == old) {
        op.acl_delete(*id).await?;
    }
    Ok(())
}
