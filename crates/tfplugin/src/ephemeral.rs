//! Ephemeral resources, which last for one plan or apply and never reach its files.

use std::marker::PhantomData;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::{BoxFuture, join_all};

use crate::engine::session::{Session, guarded};
use crate::engine::{lookup::answer, timeouts, validate::validate};
use crate::{
    Context, Diagnostics, Model, Outcome, Plugin, Provider, Purpose, Result, Schema, Value,
};

/// How long closing may take. It goes ahead after a stop too.
const CLOSING: Duration = Duration::from_secs(10);

/// Something that Terraform opens when it is needed, and closes afterwards.
pub trait EphemeralResource: Model {
    /// The provider that it belongs to.
    type Provider: Provider;

    /// Its type name in a configuration.
    const NAME: &'static str;

    /// Makes the thing, and sets the outputs.
    fn open(&mut self, cx: &Context<Self::Provider>) -> impl Future<Output = Result<()>> + Send;

    /// Undoes `open`. `self` is as that left it.
    fn close(&self, cx: &Context<Self::Provider>) -> impl Future<Output = Result<()>> + Send;
}

/// An [`EphemeralResource`] without its types.
pub(crate) trait AnyEphemeral: Send + Sync {
    fn schema(&self) -> &Schema;
    fn validate(&self, config: &Value) -> Diagnostics;
    fn open<'a>(&'a self, session: Session, config: &'a Value) -> BoxFuture<'a, Result<Outcome>>;
    fn close<'a>(
        &'a self,
        session: Session,
        opened: &'a Value,
    ) -> BoxFuture<'a, Result<Diagnostics>>;
}

struct Typed<E>(PhantomData<fn() -> E>);

impl<E: EphemeralResource> AnyEphemeral for Typed<E> {
    fn schema(&self) -> &Schema {
        E::schema()
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        validate(&E::Provider::DIALECT, E::schema(), config)
    }

    fn open<'a>(&'a self, session: Session, config: &'a Value) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(guarded(async move {
            let cx = session.context(Purpose::Apply, timeouts::DEFAULT)?;
            let mut opened = E::from_value(config);
            opened.open(&cx).await?;
            Ok(Outcome {
                state: answer(E::schema(), config, &opened.to_value()),
                diagnostics: cx.take_diagnostics(),
                ..Outcome::default()
            })
        }))
    }

    fn close<'a>(
        &'a self,
        mut session: Session,
        opened: &'a Value,
    ) -> BoxFuture<'a, Result<Diagnostics>> {
        session.cancellation = Default::default();
        Box::pin(guarded(async move {
            let cx = session.context(Purpose::Apply, CLOSING)?;
            E::from_value(opened).close(&cx).await?;
            Ok(cx.take_diagnostics())
        }))
    }
}

impl Plugin {
    /// Registers an ephemeral resource.
    pub fn ephemeral_resource<E: EphemeralResource>(mut self) -> Self {
        let typed = Arc::new(Typed::<E>(PhantomData));
        self.ephemerals.entries.insert(E::NAME, typed);
        self
    }

    /// The ephemeral resources' type names, sorted, with their schemas.
    pub fn ephemeral_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        (self.ephemerals.entries.iter()).map(|(name, ephemeral)| (*name, ephemeral.schema()))
    }

    /// Opens an ephemeral resource, and keeps it in mind until it is closed.
    pub(crate) async fn open_ephemeral(&self, name: &str, config: &Value) -> Result<Outcome> {
        let outcome = self
            .ephemerals
            .find(name)?
            .open(self.session(), config)
            .await?;
        self.open_ephemerals()
            .push((name.to_owned(), outcome.state.clone()));
        Ok(outcome)
    }

    pub(crate) async fn close_ephemeral(&self, name: &str, opened: &Value) -> Result<Diagnostics> {
        let said = self
            .ephemerals
            .find(name)?
            .close(self.session(), opened)
            .await?;
        self.open_ephemerals().retain(|(_, state)| state != opened);
        Ok(said)
    }

    /// Closes what is still open. Once it is interrupted, Terraform closes nothing.
    pub(crate) async fn close_ephemerals(&self) {
        let open = self.open_ephemerals().clone();
        let closing = open
            .iter()
            .map(|(name, opened)| self.close_ephemeral(name, opened));
        for error in join_all(closing).await.into_iter().filter_map(Result::err) {
            tracing::warn!("{}: {}", error.summary, error.detail);
        }
    }

    fn open_ephemerals(&self) -> MutexGuard<'_, Vec<(String, Value)>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
