//! Runs a data source.

use std::marker::PhantomData;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::lifecycle::{Session, guarded};
use super::plan::filled;
use super::{timeouts, validate};
use crate::{DataSource, Diagnostics, Object, Outcome, Provider, Purpose, Schema, Value};

/// A [`DataSource`] without its types.
pub(crate) trait AnyDataSource: Send + Sync {
    fn schema(&self) -> &'static Schema;
    fn validate(&self, config: &Value) -> Diagnostics;
    fn read<'a>(&'a self, session: &'a Session, config: &'a Value) -> BoxFuture<'a, Outcome>;
}

pub(crate) struct Lookup<D>(pub PhantomData<fn() -> D>);

impl<D: DataSource> AnyDataSource for Lookup<D> {
    fn schema(&self) -> &'static Schema {
        D::Model::schema()
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        let mut diagnostics = validate::validate(&D::Provider::DIALECT, self.schema(), config);
        D::validate(&D::Model::from_value(config), &mut diagnostics);
        diagnostics
    }

    fn read<'a>(&'a self, session: &'a Session, config: &'a Value) -> BoxFuture<'a, Outcome> {
        let read = async move {
            let cx = session.context(Purpose::Plan, timeouts::DEFAULT)?;
            let found = guarded(D::read(&cx, &D::Model::from_value(config)))
                .await?
                .to_value();
            let state = self
                .schema()
                .object(|member| match config.get(member.name) {
                    unset if member.is_unset(unset) => filled(member, found.get(member.name)),
                    given => given.clone(),
                });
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
