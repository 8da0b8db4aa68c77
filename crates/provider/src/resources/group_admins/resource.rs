//! The calls that manage a group's administrators.

use opennebula_client::{GroupId, UserId};

use super::GroupAdmins;
use crate::arguments::{Identity, parse_id};
use crate::framework::{Context, Operation, Result};
use crate::resources::group::set_admins;
use crate::resources::sub_resource::{SubResource, given, mention};

impl SubResource for GroupAdmins {
    const NAME: &'static str = "opennebula_group_admins";

    fn subject(&self) -> String {
        format!("the administrators of {}", mention(self.group_id))
    }

    async fn write(&mut self, op: &Operation<'_>, _: Option<&mut Self>) -> Result<()> {
        let id = given(&self.group_id, "group_id")?;
        let _guard = op.exclusive(id).await;
        let group = op.info(id).await?;
        self.identity = Identity::of(id);
        set_admins(op, &group, &given(&self.users_ids, "users_ids")?).await?;
        Ok(op.wait_for_implied_rules().await?)
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        let id: GroupId = self.identity.parse()?;
        Ok(op.look(id).await?.map(|group| Self {
            identity: self.identity.clone(),
            group_id: id.into(),
            users_ids: group.ids("ADMINS").into_iter().collect(),
        }))
    }

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        let id: GroupId = self.identity.parse()?;
        let _guard = op.exclusive(id).await;
        let Some(group) = op.find(id).await? else {
            return Ok(());
        };
        let is_ours = |user: &UserId| self.users_ids.get().is_some_and(|ours| ours.contains(user));
        let others = group
            .ids("ADMINS")
            .into_iter()
            .filter(|user| !is_ours(user));
        set_admins(op, &group, &others.collect()).await
    }

    fn from_import_id(_: &Context, id: &str) -> Result<Self> {
        Ok(Self {
            identity: Identity::of(parse_id::<GroupId>(id)?),
            ..Self::default()
        })
    }
}
