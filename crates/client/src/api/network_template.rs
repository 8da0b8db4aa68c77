//! Calls on network templates.

use crate::{Client, NetworkId, NetworkTemplateId, Result, Template};

impl Client {
    /// Creates a network template.
    pub async fn network_template_allocate(
        &self,
        template: &Template,
    ) -> Result<NetworkTemplateId> {
        self.write("one.vntemplate.allocate", template).await
    }

    /// Creates a network. `extra` replaces the template's attributes, but adds to its ranges.
    pub async fn network_template_instantiate(
        &self,
        id: NetworkTemplateId,
        name: &str,
        extra: &Template,
    ) -> Result<NetworkId> {
        self.write("one.vntemplate.instantiate", (id, name, extra))
            .await
    }
}
