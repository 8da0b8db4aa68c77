//! The calls that manage a group's place in a data center.

use opennebula_client::{GroupId, VdcId};

use super::VirtualDataCenterGroup;
use crate::arguments::{Identity, parse_id};
use crate::framework::{Context, Failure, Operation, Result};
use crate::resources::sub_resource::{SubResource, given, mention};
use crate::resources::virtual_data_center::remove_group;

impl SubResource for VirtualDataCenterGroup {
    const NAME: &'static str = "opennebula_virtual_data_center_group";

    fn subject(&self) -> String {
        let (group, center) = (mention(self.group_id), mention(self.virtual_data_center_id));
        format!("the membership of {group} in {center}")
    }

    async fn write(&mut self, op: &Operation<'_>, _: Option<&mut Self>) -> Result<()> {
        let (center, group) = self.ids()?;
        let guard = op.exclusive(center).await;
        op.vdc_add_group(center, group).await?;
        *self = Self::of(center, group);
        drop(guard);
        Ok(op.wait_for_implied_rules().await?)
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        let (center, group) = self.ids()?;
        let held = op.look_at_whole(center).await?;
        let is_member = held.is_some_and(|center| center.ids("GROUPS").contains(&group));
        Ok(if is_member { Some(self.clone()) } else { None })
    }

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        let (center, group) = self.ids()?;
        let _guard = op.exclusive(center).await;
        match self.observe(op).await? {
            Some(_) => remove_group(op, center, group).await,
            None => Ok(()),
        }
    }

    fn from_import_id(_: &Context, id: &str) -> Result<Self> {
        let parse = |(center, group)| Some(Self::of(parse_id(center).ok()?, parse_id(group).ok()?));
        id.split_once(':').and_then(parse).ok_or_else(|| {
            Failure::new(format!(
                "{id:?} is not of the form VIRTUAL_DATA_CENTER_ID:GROUP_ID, such as \"100:101\"."
            ))
        })
    }
}

impl VirtualDataCenterGroup {
    fn of(center: VdcId, group: GroupId) -> Self {
        Self {
            identity: Identity::of(format!("{center}:{group}")),
            virtual_data_center_id: center.into(),
            group_id: group.into(),
        }
    }

    fn ids(&self) -> Result<(VdcId, GroupId)> {
        Ok((
            given(&self.virtual_data_center_id, "virtual_data_center_id")?,
            given(&self.group_id, "group_id")?,
        ))
    }
}
