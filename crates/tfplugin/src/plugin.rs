//! A provider with its resources and data sources, behind one untyped interface.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::action::AnyAction;
use crate::engine::lifecycle::{AnyResource, Lifecycle};
use crate::engine::lookup::{AnyDataSource, Typed};
use crate::engine::session::{Session, guarded};
use crate::engine::validate::validate;
use crate::ephemeral::AnyEphemeral;
use crate::function::AnyFunction;
use crate::list::AnyList;
use crate::registry::Registry;
use crate::{
    Change, Context, DataSource, Diagnostic, Diagnostics, Dialect, DynamicDataSource, Model,
    Outcome, Provider, Purpose, Resource, Result, Schema, Surveyor, Value,
};

type AnyProvider = Arc<dyn Any + Send + Sync>;

/// Everything that one plugin serves. Schemas are built when they are first asked for.
pub struct Plugin {
    settings: fn() -> &'static Schema,
    configure: fn(&Value) -> BoxFuture<'static, Result<AnyProvider>>,
    pub(crate) resources: Registry<dyn AnyResource>,
    data_sources: Registry<dyn AnyDataSource>,
    pub(crate) lists: Registry<dyn AnyList>,
    pub(crate) functions: Registry<AnyFunction>,
    pub(crate) ephemerals: Registry<dyn AnyEphemeral>,
    pub(crate) actions: Registry<dyn AnyAction>,
    /// The ephemeral resources that are open, each with its type name.
    pub(crate) opened: std::sync::Mutex<Vec<(String, Value)>>,
    provider: RwLock<Option<AnyProvider>>,
    cancellation: RwLock<CancellationToken>,
}

impl Plugin {
    /// A plugin for provider `P`, with nothing registered yet.
    pub fn new<P: Provider>() -> Self {
        Self {
            settings: P::Settings::schema,
            configure: |config| {
                let settings = P::Settings::from_value(config);
                Box::pin(async { Ok(Arc::new(P::configure(settings).await?) as AnyProvider) })
            },
            resources: Registry::new("resource"),
            data_sources: Registry::new("data source"),
            lists: Registry::new("list resource"),
            functions: Registry::new("function"),
            ephemerals: Registry::new("ephemeral resource"),
            actions: Registry::new("action"),
            opened: Default::default(),
            provider: RwLock::default(),
            cancellation: RwLock::default(),
        }
    }

    /// Registers a resource.
    pub fn resource<R: Resource>(mut self) -> Self {
        self.resources
            .entries
            .insert(R::NAME, Arc::new(Lifecycle::<R>::new()));
        self
    }

    /// Registers a data source.
    pub fn data_source<D: DataSource>(self) -> Self {
        self.dynamic_data_source(D::NAME, Typed::<D>(PhantomData))
    }

    /// Registers a data source whose schema is put together at run time.
    pub fn dynamic_data_source(
        mut self,
        name: &'static str,
        source: impl DynamicDataSource,
    ) -> Self {
        self.data_sources.entries.insert(name, Arc::new(source));
        self
    }

    /// Gives it a provider that is configured already.
    pub fn with_provider<P: Provider>(self, provider: Arc<P>) -> Self {
        Self {
            provider: RwLock::new(Some(provider)),
            ..self
        }
    }

    /// What reads the objects of a registered resource.
    pub fn surveyor(&self, name: &str) -> Option<Surveyor> {
        self.resources.entries.get(name).cloned().map(Surveyor)
    }

    /// The configured provider, for work that Terraform did not ask for.
    pub fn context<P: Provider>(&self, limit: Duration) -> Result<Context<P>> {
        self.session().context(Purpose::Plan, limit)
    }

    /// The schema of the `provider` block.
    pub fn provider_schema(&self) -> &Schema {
        (self.settings)()
    }

    /// The resources' type names, sorted.
    pub fn resource_names(&self) -> impl Iterator<Item = &'static str> {
        self.resources.names()
    }

    /// The data sources' type names, sorted.
    pub fn data_source_names(&self) -> impl Iterator<Item = &'static str> {
        self.data_sources.names()
    }

    /// The schema of a resource.
    pub fn resource_schema(&self, name: &str) -> Result<&Schema> {
        Ok(self.resources.find(name)?.schema())
    }

    /// The schema of a data source.
    pub fn data_source_schema(&self, name: &str) -> Result<&Schema> {
        Ok(self.data_sources.find(name)?.schema())
    }

    /// Checks the `provider` block.
    pub fn validate_provider(&self, config: &Value) -> Diagnostics {
        // Settings are not stored on the server, so its rules for text do not apply.
        let literal = Dialect {
            same_text: str::eq,
            same_key: str::eq,
            check_text: |_| Ok(()),
        };
        validate(&literal, self.provider_schema(), config)
    }

    /// Checks a resource's configuration.
    pub fn validate_resource(&self, name: &str, config: &Value) -> Diagnostics {
        self.resources
            .find(name)
            .map_or_else(|error| vec![error], |resource| resource.validate(config))
    }

    /// Checks a data source's configuration.
    pub fn validate_data_source(&self, name: &str, config: &Value) -> Diagnostics {
        self.data_sources
            .find(name)
            .map_or_else(|error| vec![error], |lookup| lookup.validate(config))
    }

    /// Configures the provider. In reattach mode, each run does so again.
    pub async fn configure(&self, config: &Value) -> Diagnostics {
        let configured = guarded((self.configure)(config)).await;
        *self
            .provider
            .write()
            .unwrap_or_else(PoisonError::into_inner) = configured.as_ref().ok().cloned();
        let mut cancellation = self
            .cancellation
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        if cancellation.is_cancelled() {
            *cancellation = CancellationToken::new();
        }
        configured.err().into_iter().collect()
    }

    /// Fits a resource's stored JSON state to the schema.
    pub fn upgrade(&self, name: &str, stored: &[u8]) -> Result<Value> {
        // Terraform sends the older form in another field.
        if stored.is_empty() {
            return Err(Diagnostic::error(
                format!("The state of a {name} is in the flat form of Terraform 0.11"),
                "Run `terraform apply -refresh-only` once with the provider that wrote it, which stores it as JSON. Then switch.",
            ));
        }
        let stored = serde_json::from_slice(stored).map_err(|error| {
            Diagnostic::error(
                format!("Cannot open the state of a {name}"),
                error.to_string(),
            )
        })?;
        Ok(self.resources.find(name)?.upgrade(stored))
    }

    /// Refreshes a resource.
    pub async fn read(&self, name: &str, prior: &Value, private: &[u8]) -> Outcome {
        let read = guarded(async {
            self.resources
                .find(name)?
                .read(&self.session(), prior, private)
                .await
        });
        read.await
            .unwrap_or_else(|error| Outcome::unchanged(prior, private, error))
    }

    /// Imports a resource.
    pub async fn import(&self, name: &str, id: &str) -> Outcome {
        let import = guarded(async {
            self.resources
                .find(name)?
                .import(&self.session(), id, Purpose::Import)
                .await
        });
        import.await.unwrap_or_else(Outcome::failed)
    }

    /// Plans a change.
    pub async fn plan(&self, name: &str, change: &Change) -> Outcome {
        let plan = guarded(async {
            self.resources
                .find(name)?
                .plan(&self.session(), change)
                .await
        });
        plan.await
            .unwrap_or_else(|error| Outcome::unchanged(&change.prior, &change.private, error))
    }

    /// Carries out a plan. `planned` is null for a deletion.
    pub async fn apply(&self, name: &str, change: &Change, planned: &Value) -> Outcome {
        let apply = guarded(async {
            self.resources
                .find(name)?
                .apply(&self.session(), change, planned)
                .await
        });
        apply
            .await
            .unwrap_or_else(|error| Outcome::unchanged(&change.prior, &change.private, error))
    }

    /// Runs a data source.
    pub async fn read_data(&self, name: &str, config: &Value) -> Outcome {
        match self.data_sources.find(name) {
            Ok(lookup) => lookup.read(&self.session(), config).await,
            Err(error) => Outcome::failed(error),
        }
    }

    /// Asks all work in progress to end.
    pub fn stop(&self) {
        self.session().cancellation.cancel();
    }

    pub(crate) fn session(&self) -> Session {
        Session {
            provider: self
                .provider
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .clone(),
            cancellation: self
                .cancellation
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .clone(),
        }
    }
}
