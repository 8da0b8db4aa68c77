//! Calls on VM groups.

use crate::{Client, Result, Template, Vector, VmGroupId};

impl Client {
    /// Creates a group with the template's `ROLE` vectors.
    pub async fn vm_group_allocate(&self, template: &Template) -> Result<VmGroupId> {
        self.write("one.vmgroup.allocate", template).await
    }

    /// Adds a `ROLE`. Read the group to learn its ID.
    pub async fn vm_group_add_role(&self, id: VmGroupId, role: &Vector) -> Result<()> {
        self.write("one.vmgroup.roleadd", (id, role)).await
    }

    /// Merges attributes into a role that has no VMs.
    pub async fn vm_group_update_role(
        &self,
        id: VmGroupId,
        role: u32,
        attributes: &Vector,
    ) -> Result<()> {
        self.write_idempotent("one.vmgroup.roleupdate", (id, role, attributes))
            .await
    }

    /// Removes a role that has no VMs.
    pub async fn vm_group_delete_role(&self, id: VmGroupId, role: u32) -> Result<()> {
        self.write("one.vmgroup.roledelete", (id, role)).await
    }
}
