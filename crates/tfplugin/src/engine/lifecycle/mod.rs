//! Runs a resource through each of Terraform's requests.

mod write;

use std::marker::PhantomData;
use std::sync::{OnceLock, PoisonError};

use futures::future::BoxFuture;

use super::omissions::Omissions;
use super::plan::{self, Planner, Refinement};
use super::private::{Export, Private};
use super::reconcile::{self, Reconciler};
use super::refusal::Refusal;
use super::session::{Session, guarded};
use super::{timeouts, upgrade, validate};
use crate::export::{exported_id, plain_id};
use crate::{
    Change, Context, Diagnostic, Diagnostics, Dialect, Model, Operation, Outcome, Path, Plan,
    Provider, Purpose, Resource, Result, Schema, Value,
};

/// A [`Resource`] without its types.
pub(crate) trait AnyResource: Send + Sync {
    fn schema(&self) -> &Schema;
    fn identity(&self) -> &Schema;
    fn validate(&self, config: &Value) -> Diagnostics;
    fn upgrade(&self, stored: serde_json::Value) -> Value;
    fn read<'a>(
        &'a self,
        session: &'a Session,
        prior: &'a Value,
        private: &'a [u8],
    ) -> BoxFuture<'a, Result<Outcome>>;
    fn import<'a>(
        &'a self,
        session: &'a Session,
        id: &'a str,
        purpose: Purpose,
    ) -> BoxFuture<'a, Result<Outcome>>;
    fn plan<'a>(
        &'a self,
        session: &'a Session,
        change: &'a Change,
    ) -> BoxFuture<'a, Result<Outcome>>;
    fn apply<'a>(
        &'a self,
        session: &'a Session,
        change: &'a Change,
        planned: &'a Value,
    ) -> BoxFuture<'a, Result<Outcome>>;
}

pub(crate) struct Lifecycle<R> {
    schema: OnceLock<Schema>,
    identity: OnceLock<Schema>,
    resource: PhantomData<fn() -> R>,
}

impl<R: Resource> AnyResource for Lifecycle<R> {
    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| {
            let mut schema = R::Model::schema().clone();
            schema.members.extend(timeouts::declare(R::TIMEOUTS));
            schema
        })
    }

    fn identity(&self) -> &Schema {
        (self.identity).get_or_init(|| crate::identity::declare(self.schema(), R::IDENTITY))
    }

    fn validate(&self, config: &Value) -> Diagnostics {
        let mut diagnostics = validate::validate(&Self::DIALECT, self.schema(), config);
        R::validate(&R::Model::from_value(config), &mut diagnostics);
        diagnostics
    }

    fn upgrade(&self, mut stored: serde_json::Value) -> Value {
        if let Some(members) = stored.as_object_mut() {
            R::upgrade(members);
        }
        upgrade::fit(self.schema(), &stored)
    }

    fn read<'a>(
        &'a self,
        session: &'a Session,
        prior: &'a Value,
        private: &'a [u8],
    ) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move {
            let mut private = Private::decode(private);
            private.note_refresh();
            let cx = session.context_for::<R::Provider>(
                Purpose::Refresh,
                timeouts::DEFAULT,
                &private,
            )?;
            let state = if cx.provider.is_reachable() {
                let is_foreign = private.baseline.is_none() && !private.unclaimed;
                let filled = if is_foreign {
                    Some(upgrade::without_null_collections(self.schema(), prior))
                } else {
                    None
                };
                let prior = filled.as_ref().unwrap_or(prior);
                self.refresh(&cx, prior, &mut private).await?
            } else {
                prior.clone()
            };
            Ok(outcome(&cx, state, private))
        })
    }

    fn import<'a>(
        &'a self,
        session: &'a Session,
        id: &'a str,
        purpose: Purpose,
    ) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move {
            let (whole_id, id) = (id, plain_id(id).unwrap_or(id));
            let mut private = Private {
                unclaimed: true,
                ..Private::default()
            };
            let mut cx = session.context_for(purpose, timeouts::DEFAULT, &private)?;
            cx.is_export = id != whole_id;
            let observed = R::read(&cx, &R::import(&cx, id).await?)
                .await?
                .ok_or_else(|| {
                    Diagnostic::error(
                        "Cannot import a non-existent object",
                        format!("There is no {} with the ID {id:?}.", R::NAME),
                    )
                })?;
            let mut state = reconcile::adopt(self.schema(), &observed.to_value(), false);
            if cx.is_export {
                R::Provider::tidy_export(R::NAME, &mut state);
                state = reconcile::adopt(self.schema(), &state, false);
                if purpose == Purpose::Survey || whole_id == exported_id(id, self.schema(), &state)
                {
                    private.export = Some(Export::Importing);
                }
            }
            Ok(outcome(&cx, state, private))
        })
    }

    fn plan<'a>(
        &'a self,
        session: &'a Session,
        change: &'a Change,
    ) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move {
            let Change { prior, config, .. } = change;
            let mut private = change.private();
            if prior.is_null() && !change.private.is_empty() {
                private.replaced = Some(Private::decode(&change.private).into());
            }
            if config.is_null() {
                let cx = session.context_for(Purpose::Plan, timeouts::DEFAULT, &private)?;
                R::plan_deletion(&cx, &R::Model::from_value(prior)).await;
                return Ok(outcome(&cx, Value::Null, private));
            }
            let omissions = Omissions {
                dialect: &Self::DIALECT,
                schema: self.schema(),
                config,
                prior,
                planned: prior,
            };
            if private.unclaimed {
                omissions.check_defaults()?;
                // An import that the configuration agrees with needs no update to claim it.
                let kept = self.plan_once(session, change, &private, true).await?;
                if kept.state == *prior {
                    return Ok(kept);
                }
                if private.is_importing_export() {
                    let planned = &kept.state;
                    Omissions {
                        planned,
                        ..omissions
                    }
                    .check_export()?;
                }
            }
            let mut outcome = self.plan_once(session, change, &private, false).await?;
            if private.has_foreign_values() && outcome.replace.is_empty() {
                let planned = &outcome.state;
                let warnings = Omissions {
                    planned,
                    ..omissions
                }
                .warnings();
                outcome.diagnostics.extend(warnings);
            }
            Ok(outcome)
        })
    }

    fn apply<'a>(
        &'a self,
        session: &'a Session,
        change: &'a Change,
        planned: &'a Value,
    ) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move {
            if !planned.is_null() {
                return self.write(session, change, planned).await;
            }
            let (model, mut private) = (R::Model::from_value(&change.prior), change.private());
            let private = private.replaced.take().map_or(private, |old| *old);
            let limit = timeouts::limit::<R>(Operation::Delete, &change.prior, &model);
            let cx = session.context_for(Purpose::Apply, limit, &private)?;
            let failure = guarded(R::delete(&cx, &model)).await.err();
            let state = if failure.is_some() {
                change.prior.clone()
            } else {
                Value::Null
            };
            failure.into_iter().for_each(|error| cx.report(error));
            Ok(outcome(&cx, state, private))
        })
    }
}

impl<R: Resource> Lifecycle<R> {
    const DIALECT: Dialect = R::Provider::DIALECT;

    pub fn new() -> Self {
        Self {
            schema: OnceLock::new(),
            identity: OnceLock::new(),
            resource: PhantomData,
        }
    }

    /// The state as the server has it; null if the object is gone.
    async fn refresh(
        &self,
        cx: &Context<R::Provider>,
        expected: &Value,
        private: &mut Private,
    ) -> Result<Value> {
        let Some(observed) = guarded(R::read(cx, &R::Model::from_value(expected))).await? else {
            return Ok(Value::Null);
        };
        let dialect = Self::DIALECT;
        let mut reconciler = Reconciler::for_refresh(&dialect, private.baseline.as_ref());
        let state = reconciler.merge(self.schema(), expected, &observed.to_sparse_value());
        private.baseline = Some(reconciler.baseline);
        Ok(state.without_unknowns())
    }

    async fn plan_once(
        &self,
        session: &Session,
        change: &Change,
        private: &Private,
        keeps_imported: bool,
    ) -> Result<Outcome> {
        let (Change { prior, config, .. }, schema) = (change, self.schema());
        let config = &plan::without_outputs(schema, config);
        let cx = session.context_for(Purpose::Plan, timeouts::DEFAULT, private)?;
        let planner = Planner {
            dialect: &Self::DIALECT,
            is_unclaimed: private.unclaimed,
            keeps_imported,
            is_exported: private.export.is_some(),
            configured: &private.configured,
        };
        let mut state = planner.plan(schema, config, prior);
        let mut typed = Plan {
            config: R::Model::from_value(config),
            prior: if !prior.is_null() {
                Some(R::Model::from_value(prior))
            } else {
                None
            },
            planned: R::Model::from_value(&state),
            replace: if prior.is_null() {
                Vec::new()
            } else {
                planner.replacements(schema, prior, &state)
            },
        };
        let before = typed.planned.to_sparse_value();
        if let Err(error) = R::plan(&cx, &mut typed).await {
            cx.report(error);
        }
        plan::refine(
            schema,
            config,
            &mut state,
            &Refinement {
                before: &before,
                after: &typed.planned.to_sparse_value(),
            },
        );
        let replace: Vec<Path> = typed.replace;
        let private = Private {
            refusal: Refusal::report(&cx, prior, replace.is_empty() && state != *prior),
            ..private.clone()
        };
        Ok(Outcome {
            replace,
            ..outcome(&cx, state, private)
        })
    }
}

impl Change {
    /// A replacement hands the old object's private data to the new one, which must not keep it.
    fn private(&self) -> Private {
        if self.prior.is_null() {
            Private::default()
        } else {
            Private::decode(&self.private)
        }
    }
}

fn notes<P>(cx: &Context<P>) -> serde_json::Map<String, serde_json::Value> {
    cx.notes
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
}

fn outcome<P>(cx: &Context<P>, state: Value, private: Private) -> Outcome {
    let private = Private {
        notes: notes(cx),
        ..private
    }
    .encode();
    Outcome {
        state,
        private,
        replace: Vec::new(),
        diagnostics: cx.take_diagnostics(),
    }
}
