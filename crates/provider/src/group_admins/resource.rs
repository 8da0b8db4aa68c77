//! Its calls.

use opennebula_client::{GroupId, UserId};

use super::GroupAdmins;
use crate::cloud::Job;
use crate::failure::Result;
use crate::group::set_admins;
use crate::shared::{Identity, Part, given, mention, parse_id};

impl Part for GroupAdmins {
    const NAME: &'static str = "opennebula_group_admins";

    fn subject(&self) -> String {
        format!("the administrators of {}", mention(self.group_id))
    }

    async fn write(&mut self, job: &Job<'_>, _: Option<&Self>) -> Result<()> {
        let id = given(&self.group_id, "group_id")?;
        let _turn = job.exclusive(id).await;
        let group = job.info(id).await?;
        self.identity = Identity::of(id);
        set_admins(job, &group, &given(&self.users_ids, "users_ids")?).await
    }

    async fn observe(&self, job: &Job<'_>) -> Result<Option<Self>> {
        let id: GroupId = self.identity.parse()?;
        Ok(job.look(id).await?.map(|group| Self {
            identity: self.identity.clone(),
            group_id: id.into(),
            users_ids: group.ids("ADMINS").into_iter().collect(),
        }))
    }

    async fn remove(&self, job: &Job<'_>) -> Result<()> {
        let id: GroupId = self.identity.parse()?;
        let _turn = job.exclusive(id).await;
        let Some(group) = job.find(id).await? else {
            return Ok(());
        };
        let is_ours = |user: &UserId| self.users_ids.get().is_some_and(|ours| ours.contains(user));
        let others = group
            .ids("ADMINS")
            .into_iter()
            .filter(|user| !is_ours(user));
        set_admins(job, &group, &others.collect()).await
    }

    fn from_import_id(id: &str) -> Result<Self> {
        Ok(Self {
            identity: Identity::of(parse_id::<GroupId>(id)?),
            ..Self::default()
        })
    }
}
