//! What every call into the provider starts from, and the net under it.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use super::private::Private;
use crate::{Context, Diagnostic, Provider, Purpose, Result};

/// A configured provider, and the signal to stop.
pub(crate) struct Session {
    pub provider: Option<Arc<dyn Any + Send + Sync>>,
    pub cancellation: CancellationToken,
}

impl Session {
    pub fn context<P: Provider>(&self, purpose: Purpose, limit: Duration) -> Result<Context<P>> {
        let provider = self
            .provider
            .clone()
            .and_then(|provider| provider.downcast().ok());
        let unconfigured = || {
            Diagnostic::error(
                "The provider is not configured",
                "Mend the errors in its settings.",
            )
        };
        Ok(Context {
            provider: provider.ok_or_else(unconfigured)?,
            purpose,
            is_unclaimed: false,
            is_imported: false,
            is_export: false,
            cancellation: self.cancellation.clone(),
            deadline: Instant::now() + limit,
            diagnostics: Default::default(),
            notes: Default::default(),
            refusal: Default::default(),
        })
    }

    pub(super) fn context_for<P: Provider>(
        &self,
        purpose: Purpose,
        limit: Duration,
        private: &Private,
    ) -> Result<Context<P>> {
        let notes = private.notes.clone().into();
        Ok(Context {
            is_unclaimed: private.has_foreign_values(),
            is_imported: private.unclaimed,
            notes,
            ..self.context(purpose, limit)?
        })
    }
}

/// Turns a panic into an error, so that the state of everything else is still saved.
pub(crate) async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(Diagnostic::error(
                "The provider has a bug",
                format!("Please report this: {}", text.unwrap_or("a panic")),
            ))
        })
}
