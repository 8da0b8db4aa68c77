//! Actions: things done on request, which change no state.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::BoxFuture;

use crate::engine::session::{Session, guarded};
use crate::engine::{timeouts, validate::validate};
use crate::{
    Context, Diagnostics, Model, Operation, Plugin, Provider, Purpose, Result, Schema, Value,
};

/// Shows the user one line about an action under way.
pub type Narrator<'a> = &'a (dyn Fn(String) + Send + Sync);

/// Something that `-invoke` or a resource's `action_trigger` asks for.
pub trait Action: Model {
    /// The provider that it belongs to.
    type Provider: Provider;

    /// Its type name in a configuration.
    const NAME: &'static str;
    /// The default in its `timeouts` block.
    const TIMEOUT: Duration = timeouts::DEFAULT;

    /// Does it, and returns when it is done.
    fn invoke(
        &self,
        cx: &Context<Self::Provider>,
        say: Narrator<'_>,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// An [`Action`] without its types.
pub(crate) trait AnyAction: Send + Sync {
    fn schema(&self) -> &Schema;
    fn validate(&self, config: &Value) -> Diagnostics;
    fn invoke<'a>(
        &'a self,
        session: Session,
        config: &'a Value,
        say: Narrator<'a>,
    ) -> BoxFuture<'a, Result<Diagnostics>>;
}

struct Typed<A>(OnceLock<Schema>, PhantomData<fn() -> A>);

impl<A: Action> AnyAction for Typed<A> {
    fn schema(&self) -> &Schema {
        self.0.get_or_init(|| {
            let mut schema = A::schema().clone();
            let limits = timeouts::declare(&[(Operation::Invoke, A::TIMEOUT)]);
            schema.members.extend(limits);
            schema
        })
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        validate(&A::Provider::DIALECT, self.schema(), config)
    }

    fn invoke<'a>(
        &'a self,
        session: Session,
        config: &'a Value,
        say: Narrator<'a>,
    ) -> BoxFuture<'a, Result<Diagnostics>> {
        Box::pin(guarded(async move {
            let limit = timeouts::configured(Operation::Invoke, config).unwrap_or(A::TIMEOUT);
            let cx = session.context(Purpose::Apply, limit)?;
            if let Err(error) = A::from_value(config).invoke(&cx, say).await {
                cx.report(error);
            }
            Ok(cx.take_diagnostics())
        }))
    }
}

impl Plugin {
    /// Registers an action.
    pub fn action<A: Action>(mut self) -> Self {
        let typed = Arc::new(Typed::<A>(OnceLock::new(), PhantomData));
        self.actions.entries.insert(A::NAME, typed);
        self
    }

    /// The actions' type names, sorted, with their schemas.
    pub fn action_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        (self.actions.entries.iter()).map(|(name, action)| (*name, action.schema()))
    }
}
