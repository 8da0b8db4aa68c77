//! Calls on virtual routers.

use crate::{Client, Result, RouterId, Template, Vector, VmTemplateId};

impl Client {
    /// Creates a router, with no VM yet.
    pub async fn router_allocate(&self, template: &Template) -> Result<RouterId> {
        self.write("one.vrouter.allocate", template).await
    }

    /// Gives a router one more VM, as [`Client::template_instantiate`] would make it. The server
    /// does not say which VM that is.
    pub async fn router_instantiate(
        &self,
        id: RouterId,
        template: VmTemplateId,
        name: &str,
        hold: bool,
        extra: &Template,
    ) -> Result<()> {
        let (count, extra) = (1, super::template::overlay(extra)?);
        self.write(
            "one.vrouter.instantiate",
            (id, count, template, name, hold, extra),
        )
        .await
    }

    /// Adds a NIC to a router, and then to each of its VMs. A failure undoes nothing.
    pub async fn router_attach_nic(&self, id: RouterId, nic: &Vector) -> Result<()> {
        let template: Template = [nic.clone()].into_iter().collect();
        self.write("one.vrouter.attachnic", (id, &template)).await
    }

    /// Takes a NIC from a router, and then the NIC with that same ID from each of its VMs.
    pub async fn router_detach_nic(&self, id: RouterId, nic: u32) -> Result<()> {
        self.write("one.vrouter.detachnic", (id, nic)).await
    }
}
