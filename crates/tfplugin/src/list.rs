//! List resources, which `terraform query` runs to find what could be imported.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{StreamExt, stream};

use crate::engine::session::{Session, guarded};
use crate::engine::{timeouts, validate::validate};
use crate::{
    Context, Diagnostics, Outcome, Plugin, Provider, Purpose, Result, Schema, Value, identity,
};

/// How many objects are read at a time.
const READS: usize = 8;

/// Finds objects of one resource. The engine adds each one's identity and, if asked, its state.
pub trait ListResource: Send + Sync + 'static {
    /// The provider that it belongs to.
    type Provider: Provider;

    /// The criteria in its `config` block.
    fn schema(&self) -> &Schema;

    /// Checks what the schema cannot say. Any value may be unknown.
    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    /// Every object that meets the criteria, in the order to show them.
    fn list(
        &self,
        cx: &Context<Self::Provider>,
        config: &Value,
    ) -> impl Future<Output = Result<Vec<Listed>>> + Send;
}

/// One object that a [`ListResource`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// The ID that imports it, with a part for each of [`Resource::IDENTITY`](crate::Resource::IDENTITY).
    pub import_id: String,
    /// What people call it.
    pub name: String,
}

/// A [`ListResource`] without its types.
pub(crate) trait AnyList: Send + Sync {
    fn criteria(&self) -> &Schema;
    fn check(&self, config: &Value) -> Diagnostics;
    fn find<'a>(
        &'a self,
        session: &'a Session,
        config: &'a Value,
    ) -> BoxFuture<'a, Result<(Vec<Listed>, Diagnostics)>>;
}

impl<L: ListResource> AnyList for L {
    fn criteria(&self) -> &Schema {
        self.schema()
    }

    fn check(&self, config: &Value) -> Diagnostics {
        let mut diagnostics = validate(&L::Provider::DIALECT, self.schema(), config);
        self.validate(config, &mut diagnostics);
        diagnostics
    }

    fn find<'a>(
        &'a self,
        session: &'a Session,
        config: &'a Value,
    ) -> BoxFuture<'a, Result<(Vec<Listed>, Diagnostics)>> {
        Box::pin(guarded(async move {
            let cx = session.context(Purpose::Plan, timeouts::DEFAULT)?;
            Ok((self.list(&cx, config).await?, cx.take_diagnostics()))
        }))
    }
}

/// What a query asks beside its criteria.
pub(crate) struct Query {
    pub limit: usize,
    pub wants_state: bool,
}

/// One result of a query. It has no identity if it only carries diagnostics.
#[derive(Default)]
pub(crate) struct Row {
    pub identity: Value,
    pub name: String,
    pub outcome: Outcome,
}

impl Plugin {
    /// Registers how to list the objects of the resource called `name`.
    pub fn list_resource(mut self, name: &'static str, list: impl ListResource) -> Self {
        self.lists.entries.insert(name, Arc::new(list));
        self
    }

    /// The list resources' type names, sorted, with their criteria.
    pub fn list_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        (self.lists.entries.iter()).map(|(name, list)| (*name, list.criteria()))
    }

    pub(crate) async fn list(&self, name: &str, config: &Value, query: Query) -> Result<Vec<Row>> {
        let schema = self.identity_schema(name)?;
        let (found, warnings) = self.lists.find(name)?.find(&self.session(), config).await?;
        let row = async |listed: Listed| Row {
            identity: identity::of_import_id(schema, &listed.import_id),
            name: listed.name,
            outcome: match query.wants_state {
                true => self.import(name, &listed.import_id).await,
                false => Outcome::default(),
            },
        };
        let rows: Vec<_> = found.into_iter().take(query.limit).map(&row).collect();
        let mut rows: Vec<Row> = stream::iter(rows).buffered(READS).collect().await;
        // Terraform takes a result with no identity for a fault, unless it has an error.
        if let Some(first) = rows.first_mut() {
            first.outcome.diagnostics.extend(warnings);
        }
        Ok(rows)
    }
}
