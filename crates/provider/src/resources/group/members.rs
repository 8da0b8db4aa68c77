//! A group's members and administrators.

use std::collections::BTreeSet;

use opennebula_client::{GroupId, Object, UserId, kind};
use opennebula_runtime::text::listed;
use tfplugin::Diagnostic;

use crate::framework::{Failure, Operation, Result};

/// The group `users`, which cannot be deleted.
const ORDINARY_USERS: GroupId = GroupId::new(1);

/// Makes `wanted` its only administrators.
pub async fn set_admins(
    op: &Operation<'_>,
    group: &Object<kind::Group>,
    wanted: &BTreeSet<UserId>,
) -> Result<()> {
    let held: BTreeSet<UserId> = group.ids("ADMINS").into_iter().collect();
    for user in wanted.difference(&held) {
        match op.group_add_admin(group.id, *user).await {
            Err(error) if error.says("not part of") => {
                return Err(Failure::from(error).advise(
                    "Only a member can administer a group. Name the group in the user's `primary_group` or `groups`.",
                ));
            }
            added => added?,
        }
    }
    for user in held.difference(wanted) {
        op.group_remove_admin(group.id, *user).await?;
    }
    Ok(())
}

/// Adds the users of `after`, and takes out those that only `before` has.
pub async fn set_users(
    op: &Operation<'_>,
    group: &Object<kind::Group>,
    before: &[UserId],
    after: &[UserId],
) -> Result<()> {
    let held = group.ids("USERS");
    for user in after.iter().filter(|user| !held.contains(user)) {
        op.user_add_group(*user, group.id).await?;
    }
    for user in before
        .iter()
        .filter(|user| held.contains(user) && !after.contains(user))
    {
        // A primary group is the user's own to change.
        if !is_primary(op, group.id, *user).await? {
            op.user_remove_group(*user, group.id).await?;
        }
    }
    Ok(())
}

/// Takes everyone out, since the server deletes only empty groups.
pub async fn empty(op: &Operation<'_>, group: &Object<kind::Group>) -> Result<()> {
    let mut moved = Vec::new();
    for user in group.ids("USERS") {
        let left = async {
            if is_primary(op, group.id, user).await? {
                op.user_set_primary_group(user, ORDINARY_USERS).await?;
                moved.push(user);
            }
            op.user_remove_group(user, group.id).await
        };
        match left.await {
            Err(error) if error.is_not_found() => {}
            left => left?,
        }
    }
    if !moved.is_empty() {
        op.cx.report(Diagnostic::warning(
            format!("Members of {group} moved to the group users"),
            format!(
                "Every user needs a primary group, so these now have that group's rights until they are given another: user {}.",
                listed(moved)
            ),
        ));
    }
    Ok(())
}

async fn is_primary(
    op: &Operation<'_>,
    group: GroupId,
    user: UserId,
) -> opennebula_client::Result<bool> {
    Ok(op.info(user).await?.parsed("GID") == Some(group))
}
