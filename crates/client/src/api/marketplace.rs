//! Calls on marketplaces and their appliances.

use crate::{ApplianceId, Client, MarketplaceId, Result, Template};

impl Client {
    /// Creates a marketplace.
    pub async fn marketplace_allocate(&self, template: &Template) -> Result<MarketplaceId> {
        self.write("one.market.allocate", template).await
    }

    /// Enables or disables a marketplace. Disabling it deletes its appliances for good.
    pub async fn marketplace_enable(&self, id: MarketplaceId, enabled: bool) -> Result<()> {
        self.write_idempotent("one.market.enable", (id, enabled))
            .await
    }

    /// Creates an appliance. A call that fails can still leave one.
    pub async fn appliance_allocate(
        &self,
        template: &Template,
        marketplace: MarketplaceId,
    ) -> Result<ApplianceId> {
        self.write("one.marketapp.allocate", (template, marketplace))
            .await
    }

    /// Enables or disables an appliance. It does nothing to one that is locked or has failed.
    pub async fn appliance_enable(&self, id: ApplianceId, enabled: bool) -> Result<()> {
        self.write_idempotent("one.marketapp.enable", (id, enabled))
            .await
    }
}
