//! Runs a data source.

use std::marker::PhantomData;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::plan::filled;
use super::session::{Session, guarded};
use super::{timeouts, validate};
use crate::{
    Context, DataSource, Diagnostics, DynamicDataSource, Model, Outcome, Provider, Purpose, Result,
    Schema, Value,
};

/// A [`DataSource`] without its types.
pub(crate) trait AnyDataSource: Send + Sync {
    fn schema(&self) -> &Schema;
    fn validate(&self, config: &Value) -> Diagnostics;
    fn read<'a>(&'a self, session: &'a Session, config: &'a Value) -> BoxFuture<'a, Outcome>;
}

/// A [`DataSource`], whose schema is its declaration.
pub(crate) struct Typed<D>(pub PhantomData<fn() -> D>);

impl<D: DataSource> DynamicDataSource for Typed<D> {
    type Provider = D::Provider;

    fn schema(&self) -> &Schema {
        D::Model::schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        D::validate(&D::Model::from_value(config), diagnostics);
    }

    async fn read(&self, cx: &Context<D::Provider>, config: &Value) -> Result<Value> {
        Ok(D::read(cx, &D::Model::from_value(config)).await?.to_value())
    }
}

impl<D: DynamicDataSource> AnyDataSource for D {
    fn schema(&self) -> &Schema {
        DynamicDataSource::schema(self)
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        let mut diagnostics = validate::validate(
            &D::Provider::DIALECT,
            DynamicDataSource::schema(self),
            config,
        );
        DynamicDataSource::validate(self, config, &mut diagnostics);
        diagnostics
    }

    fn read<'a>(&'a self, session: &'a Session, config: &'a Value) -> BoxFuture<'a, Outcome> {
        let read = async move {
            let cx = session.context(Purpose::Plan, timeouts::DEFAULT)?;
            let found = guarded(DynamicDataSource::read(self, &cx, config)).await?;
            let state = answer(DynamicDataSource::schema(self), config, &found);
            Ok(Outcome {
                state,
                diagnostics: cx.take_diagnostics(),
                ..Outcome::default()
            })
        };
        read.map(|outcome| outcome.unwrap_or_else(Outcome::failed))
            .boxed()
    }
}

/// What was `found`, with whatever the configuration gave unchanged.
pub(crate) fn answer(schema: &Schema, config: &Value, found: &Value) -> Value {
    schema.object(|member| match config.get(member.name) {
        unset if member.is_unset(unset) => filled(member, found.get(member.name)),
        given => given.clone(),
    })
}
