//! Calls on security groups.

use crate::{Client, Result, SecurityGroupId, Template};

impl Client {
    /// Creates a security group.
    pub async fn security_group_allocate(&self, template: &Template) -> Result<SecurityGroupId> {
        self.write("one.secgroup.allocate", template).await
    }

    /// Copies a security group.
    pub async fn security_group_clone(
        &self,
        id: SecurityGroupId,
        name: &str,
    ) -> Result<SecurityGroupId> {
        self.write("one.secgroup.clone", (id, name)).await
    }

    /// Sends the rules to the group's VMs: to all, or only to those that are outdated or failed.
    pub async fn security_group_commit(
        &self,
        id: SecurityGroupId,
        only_outdated: bool,
    ) -> Result<()> {
        self.write_idempotent("one.secgroup.commit", (id, only_outdated))
            .await
    }
}
