//! What a provider implements: itself, its resources and its data sources.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::{Diagnostic, Diagnostics, Model, Path, Result, Schema, Value};

/// A configured provider.
pub trait Provider: Sized + Send + Sync + 'static {
    /// The `provider` block.
    type Settings: Model;

    /// How the server treats text.
    const DIALECT: Dialect;

    /// Builds the provider. At plan, some settings may be unknown.
    fn configure(settings: Self::Settings) -> impl Future<Output = Result<Self>> + Send;

    /// Whether enough settings are known to reach the server. If not, refreshes are skipped.
    fn is_reachable(&self) -> bool;

    /// Whether a read may be older than the write before it. If so, an object that differs or is
    /// missing just after a write is read again for some seconds, and a new one is never dropped.
    fn may_lag(&self) -> bool {
        false
    }

    /// Takes out of a resource's imported state what an export does not write. See [`EXPORTED`](crate::EXPORTED).
    fn tidy_export(_resource: &str, _state: &mut Value) {}
}

/// How a server treats the text in every argument.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// Whether it stores two texts alike.
    pub same_text: fn(&str, &str) -> bool,
    /// Whether it takes two keys of a map for one.
    pub same_key: fn(&str, &str) -> bool,
    /// Refuses what it cannot store.
    pub check_text: crate::Check,
}

/// A step of a resource's life that a `timeouts` block can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Creation.
    Create,
    /// A change in place.
    Update,
    /// Deletion.
    Delete,
    /// An action's only step.
    Invoke,
}

/// A kind of thing that Terraform manages.
///
/// The engine plans from the declarations, reads back after each write, compares, and keeps the
/// state true when a step fails. A resource only talks to its server.
pub trait Resource: 'static {
    /// The provider that it belongs to.
    type Provider: Provider;
    /// Its declaration, which has a string output named `id`.
    type Model: Model;

    /// Its type name in a configuration.
    const NAME: &'static str;
    /// The operations in its `timeouts` block, with their defaults.
    const TIMEOUTS: &'static [(Operation, Duration)] = &[];
    /// The attributes that identify an object for all its life. Joined by `:`, they are an import ID.
    const IDENTITY: &'static [&'static str] = &["id"];

    /// Checks what the declarations cannot say. Any value may be unknown.
    fn validate(_config: &Self::Model, _diagnostics: &mut Diagnostics) {}

    /// Mends state that an older version wrote, before it is fitted to the schema.
    fn upgrade(_state: &mut serde_json::Map<String, serde_json::Value>) {}

    /// A time limit from its own arguments, for operations that `timeouts` says nothing about.
    fn timeout(_model: &Self::Model) -> Option<Duration> {
        None
    }

    /// Refines the plan that the declarations gave.
    fn plan(
        _cx: &Context<Self::Provider>,
        _plan: &mut Plan<Self::Model>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Reports what a user should know before the object is deleted.
    fn plan_deletion(
        _cx: &Context<Self::Provider>,
        _prior: &Self::Model,
    ) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Creates the thing. Set `planned.id` as soon as there is one: it is saved even on failure.
    fn create(
        cx: &Context<Self::Provider>,
        planned: &mut Self::Model,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Returns `expected` overlaid with what the server holds, or `None` on proof that it is gone.
    ///
    /// Values, map keys and blocks that `expected` leaves unset may be returned freely: the engine
    /// drops them, except on import and in members declared `exact`.
    fn read(
        cx: &Context<Self::Provider>,
        expected: &Self::Model,
    ) -> impl Future<Output = Result<Option<Self::Model>>> + Send;

    /// Changes the thing. `read` then gets `planned`, or after a failure `prior`, so note the
    /// identity of any new part in both.
    fn update(
        cx: &Context<Self::Provider>,
        prior: &mut Self::Model,
        planned: &mut Self::Model,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Deletes the thing, and returns when it is gone.
    fn delete(
        cx: &Context<Self::Provider>,
        prior: &Self::Model,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Turns an import ID into just enough for `read`.
    fn import(
        cx: &Context<Self::Provider>,
        id: &str,
    ) -> impl Future<Output = Result<Self::Model>> + Send;
}

/// A data source.
pub trait DataSource: 'static {
    /// The provider that it belongs to.
    type Provider: Provider;
    /// Its declaration.
    type Model: Model;

    /// Its type name in a configuration.
    const NAME: &'static str;

    /// Checks what the declarations cannot say. Any value may be unknown.
    fn validate(_config: &Self::Model, _diagnostics: &mut Diagnostics) {}

    /// Looks the thing up. Whatever the configuration gave comes back unchanged regardless.
    fn read(
        cx: &Context<Self::Provider>,
        config: &Self::Model,
    ) -> impl Future<Output = Result<Self::Model>> + Send;
}

/// A data source whose schema is put together at run time, such as from a resource's.
pub trait DynamicDataSource: Send + Sync + 'static {
    /// The provider that it belongs to.
    type Provider: Provider;

    /// Its arguments and outputs.
    fn schema(&self) -> &Schema;

    /// Checks what the schema cannot say. Any value may be unknown.
    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics);

    /// Looks the thing up. Whatever the configuration gave comes back unchanged regardless.
    fn read(
        &self,
        cx: &Context<Self::Provider>,
        config: &Value,
    ) -> impl Future<Output = Result<Value>> + Send;
}

/// A plan in the making.
pub struct Plan<M> {
    /// The configuration.
    pub config: M,
    /// The refreshed state; none on creation.
    pub prior: Option<M>,
    /// The state to come. Only changes to values that the configuration leaves to the provider
    /// or the server have an effect.
    pub planned: M,
    /// The arguments whose change needs a replacement.
    pub replace: Vec<Path>,
}

impl<M> Plan<M> {
    /// The same plan for another declaration, such as one that is flattened into this.
    pub fn map<N>(&self, convert: impl Fn(&M) -> N) -> Plan<N> {
        Plan {
            config: convert(&self.config),
            prior: self.prior.as_ref().map(&convert),
            planned: convert(&self.planned),
            replace: self.replace.clone(),
        }
    }
}

/// Why the engine calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To plan, or for a data source.
    Plan,
    /// To refresh the state.
    Refresh,
    /// To import: `read` should return everything.
    Import,
    /// To read as an import would, but one of many, so that a listing may serve.
    Survey,
    /// To write, or to read back after a write.
    Apply,
}

/// What one request gives a resource or data source.
pub struct Context<P> {
    /// The configured provider.
    pub provider: Arc<P>,
    /// Why the engine calls.
    pub purpose: Purpose,
    /// Whether the prior state came from an import, so that what the configuration lacks is not ours to remove.
    pub is_unclaimed: bool,
    /// Whether the prior state came from an import, which cannot tell how the object was made.
    /// Unlike `is_unclaimed`, this still holds once an export's configuration has agreed with it.
    pub is_imported: bool,
    /// Whether this read is an import for an export, which wants only what a person would write.
    pub is_export: bool,
    /// Fires when Terraform asks the provider to stop.
    pub cancellation: CancellationToken,
    pub(crate) deadline: Instant,
    pub(crate) diagnostics: Mutex<Diagnostics>,
    pub(crate) notes: Mutex<serde_json::Map<String, serde_json::Value>>,
    pub(crate) refusal: Mutex<Option<Diagnostic>>,
}

impl<P> Context<P> {
    /// For reading outside a plugin, within `limit`.
    pub fn new(provider: P, limit: Duration) -> Self {
        Self {
            provider: Arc::new(provider),
            purpose: Purpose::Plan,
            is_unclaimed: false,
            is_imported: false,
            is_export: false,
            cancellation: CancellationToken::new(),
            deadline: Instant::now() + limit,
            diagnostics: Mutex::default(),
            notes: Mutex::default(),
            refusal: Mutex::default(),
        }
    }

    /// How much of the operation's time limit is left.
    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Tells the user something without stopping here.
    pub fn report(&self, diagnostic: Diagnostic) {
        self.diagnostics
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(diagnostic);
    }

    /// Says at plan that the object cannot take the planned update. The plan warns, and the apply
    /// fails before any write. A creation fails at plan.
    ///
    /// Terraform plans an update before every `destroy` and `-replace`, so an error would block those.
    pub fn refuse(&self, error: Diagnostic) {
        let mut refusal = self.refusal.lock().unwrap_or_else(PoisonError::into_inner);
        refusal.get_or_insert(error);
    }

    /// A note that [`Context::set_note`] kept beside the state.
    pub fn note<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        let notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        T::deserialize(notes.get(name)?).ok()
    }

    /// Keeps a note beside the state, where plans do not show it. Never a secret.
    pub fn set_note(&self, name: &str, note: impl Into<serde_json::Value>) {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        notes.insert(name.to_owned(), note.into());
    }

    pub(crate) fn take_diagnostics(&self) -> Diagnostics {
        std::mem::take(
            &mut self
                .diagnostics
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }
}
