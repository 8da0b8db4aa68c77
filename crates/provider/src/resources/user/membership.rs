//! The groups that a user is in.

use std::collections::BTreeSet;

use opennebula_client::{GroupId, Object, kind};

use super::User;
use crate::framework::{Operation, Result};
use crate::resources::sub_resource::given;

impl User {
    /// Its groups, with the primary one first.
    pub(super) fn all_groups(&self) -> Result<Vec<GroupId>> {
        let primary = given(&self.primary_group, "primary_group")?;
        let others = self.other_groups().filter(|group| *group != primary);
        Ok([primary].into_iter().chain(others).collect())
    }

    fn other_groups(&self) -> impl Iterator<Item = GroupId> {
        self.groups.get().into_iter().flatten().copied()
    }

    /// The primary group counts among `groups` only where the configuration lists it there.
    pub(super) fn observe_groups(&mut self, user: &Object<kind::User>) {
        let primary = user.parsed("GID");
        let is_listed = |group: &GroupId| self.other_groups().any(|listed| listed == *group);
        let held = user.ids("GROUPS").into_iter();
        self.groups = held
            .filter(|group| Some(*group) != primary || is_listed(group))
            .collect();
        self.primary_group = primary.into();
    }

    pub(super) async fn apply_groups(
        &self,
        op: &Operation<'_>,
        user: &Object<kind::User>,
        prior: &Self,
    ) -> Result<()> {
        let primary = given(&self.primary_group, "primary_group")?;
        let (wanted, old_primary) = (self.all_groups()?, user.parsed("GID"));
        let held: BTreeSet<GroupId> = user.ids("GROUPS").into_iter().collect();
        // Joining the new primary group first keeps the user in the old one, and an administrator
        // of it, until we say otherwise.
        for group in wanted.iter().filter(|group| !held.contains(group)) {
            op.user_add_group(user.id, *group).await?;
        }
        if old_primary != Some(primary) {
            op.user_set_primary_group(user.id, primary).await?;
        }
        let is_ours = |group: GroupId| {
            self.groups.is_set()
                || old_primary == Some(group)
                || (!op.cx.is_unclaimed && prior.other_groups().any(|was| was == group))
        };
        for group in held {
            if !wanted.contains(&group) && is_ours(group) {
                op.user_remove_group(user.id, group).await?;
            }
        }
        Ok(())
    }
}
