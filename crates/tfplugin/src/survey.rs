//! Reading a resource's objects outside Terraform's own requests, as data sources and exports do.

use crate::Resource;
use crate::engine::lifecycle::Lifecycle;
use std::sync::Arc;

use crate::engine::lifecycle::AnyResource;
use crate::engine::session::{Session, guarded};
use crate::{Context, Outcome, Provider, Purpose, Result, Schema};

/// Reads the objects of one resource as an import does. [`Plugin::surveyor`](crate::Plugin::surveyor) makes one.
#[derive(Clone)]
pub struct Surveyor(pub(crate) Arc<dyn AnyResource>);

impl Surveyor {
    /// One for `R`, with no plugin.
    pub fn of<R: Resource>() -> Self {
        Self(Arc::new(Lifecycle::<R>::new()))
    }

    /// The resource's schema.
    pub fn schema(&self) -> &Schema {
        self.0.schema()
    }

    /// What importing `id` would give. `purpose` is [`Purpose::Survey`] or [`Purpose::Import`].
    pub async fn read<P: Provider>(
        &self,
        cx: &Context<P>,
        id: &str,
        purpose: Purpose,
    ) -> Result<Outcome> {
        let session = Session {
            provider: Some(cx.provider.clone()),
            cancellation: cx.cancellation.clone(),
        };
        guarded(self.0.import(&session, id, purpose)).await
    }
}
