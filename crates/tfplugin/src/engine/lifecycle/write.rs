//! Creates or updates a resource, and finds out what the server then holds.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::AnyResource;
use super::{Lifecycle, notes, outcome};
use crate::diagnostics::has_errors;
use crate::engine::private::Private;
use crate::engine::reconcile::{self, Difference, Reconciler};
use crate::engine::session::{Session, guarded};
use crate::engine::{plan, timeouts};
use crate::{
    Change, Context, Diagnostic, Diagnostics, Model, Operation, Outcome, Provider, Purpose,
    Resource, Result, Value,
};

/// How long the look at what a failed write left behind may take, and how long after a stop.
const AFTERMATH: Duration = Duration::from_secs(10);
const AFTERMATH_WHEN_STOPPED: Duration = Duration::from_millis(500);
/// How long a server that lags may take to show a write, and the pause between looks.
const CATCHING_UP: Duration = Duration::from_secs(10);
const CATCHING_UP_PAUSE: Duration = Duration::from_millis(500);

impl<R: Resource> Lifecycle<R> {
    /// Creates or updates, and reads back.
    pub(super) async fn write(
        &self,
        session: &Session,
        change: &Change,
        planned: &Value,
    ) -> Result<Outcome> {
        let is_new = change.prior.is_null();
        let mut private = change.private();
        if let Some(refusal) = private.refusal.take() {
            return Ok(refusal.into_outcome(&change.prior, private.encode()));
        }
        let mut before = R::Model::from_value(&change.prior);
        let mut after = R::Model::from_value(&plan::with_write_only(
            self.schema(),
            planned,
            &change.config,
        ));
        let operation = if is_new {
            Operation::Create
        } else {
            Operation::Update
        };
        let cx = session.context_for(
            Purpose::Apply,
            timeouts::limit::<R>(operation, planned, &after),
            &private,
        )?;
        let promised = plan::promised(self.schema(), planned, &change.config);
        let written = guarded(async {
            if is_new {
                R::create(&cx, &mut after).await?
            } else {
                R::update(&cx, &mut before, &mut after).await?
            }
            self.read_back(&cx, &after, &promised)
                .await?
                .ok_or_else(|| {
                    Diagnostic::error(
                        format!("The {} vanished", R::NAME),
                        "Something else deleted it during this apply.",
                    )
                })
        });
        let configured = plan::configured(self.schema(), &change.config);
        let observed = match written.await {
            Ok(observed) => observed,
            Err(error) => {
                cx.report(error);
                private.configured.extend(configured);
                let state = if is_new {
                    self.salvage_creation(&cx, planned, &after, &mut private)
                        .await
                } else {
                    let known = self.with_typed(&change.prior, &before);
                    let expected = reconcile::widen(&Self::DIALECT, self.schema(), &known, planned);
                    self.salvage(&cx, &expected, &mut private)
                        .await
                        .filter(|state| !state.is_null())
                        .unwrap_or(known)
                };
                return Ok(outcome(&cx, state, private));
            }
        };
        let dialect = Self::DIALECT;
        let mut reconciler = Reconciler::after_write(&dialect, private.baseline.as_ref());
        let merged = reconciler.merge(self.schema(), &promised, &observed);
        let Reconciler {
            baseline,
            differences,
            ..
        } = reconciler;
        let mut from_prior = Vec::new();
        if !is_new && !differences.is_empty() {
            let mut reconciler = Reconciler::after_write(&dialect, None);
            reconciler.merge(self.schema(), &change.prior, &observed);
            from_prior = reconciler.differences;
        }
        let differences: Diagnostics = differences
            .into_iter()
            .map(|difference| difference.into_diagnostic(&from_prior))
            .collect();
        let has_failed = has_errors(&differences);
        if !has_failed {
            (private.unclaimed, private.export) = (false, None);
        }
        let state = if has_failed {
            merged
        } else {
            reconcile::settle(&dialect, self.schema(), planned, &merged)
        };
        differences
            .into_iter()
            .for_each(|difference| cx.report(difference));
        Ok(outcome(
            &cx,
            state.without_unknowns(),
            Private {
                baseline: Some(baseline),
                configured,
                ..private
            },
        ))
    }

    /// The object after a write; none if it is gone.
    async fn read_back(
        &self,
        cx: &Context<R::Provider>,
        written: &R::Model,
        promised: &Value,
    ) -> Result<Option<Value>> {
        let (dialect, start) = (Self::DIALECT, Instant::now());
        let is_as_promised = |observed: &Value| {
            let mut reconciler = Reconciler::after_write(&dialect, None);
            reconciler.merge(self.schema(), promised, observed);
            reconciler.differences.iter().all(Difference::is_override)
        };
        let warnings = cx.take_diagnostics();
        loop {
            // Only the last read's own warnings count.
            cx.take_diagnostics();
            warnings
                .iter()
                .for_each(|warning| cx.report(warning.clone()));
            let observed = R::read(cx, written).await?.map(|it| it.to_value());
            let may_be_old = cx.provider.may_lag() && start.elapsed() < CATCHING_UP;
            if !may_be_old || observed.as_ref().is_some_and(is_as_promised) {
                return Ok(observed);
            }
            tokio::time::sleep(CATCHING_UP_PAUSE).await;
        }
    }

    async fn salvage_creation(
        &self,
        cx: &Context<R::Provider>,
        planned: &Value,
        made: &R::Model,
        private: &mut Private,
    ) -> Value {
        let known = self.with_typed(planned, made);
        if known.get("id").as_str().is_none_or(str::is_empty) {
            return Value::Null;
        }
        let seen = self.salvage(cx, &known, private).await;
        seen.filter(|state| !state.is_null() || !cx.provider.may_lag())
            .unwrap_or(known)
    }

    /// Looks at what a failed write left, briefly, and even if time ran out or the user stopped us.
    async fn salvage(
        &self,
        cx: &Context<R::Provider>,
        expected: &Value,
        private: &mut Private,
    ) -> Option<Value> {
        let limit = if cx.cancellation.is_cancelled() {
            AFTERMATH_WHEN_STOPPED
        } else {
            AFTERMATH
        };
        let session = Session {
            provider: Some(cx.provider.clone()),
            cancellation: CancellationToken::new(),
        };
        private.notes = notes(cx);
        let cx = session.context_for(Purpose::Apply, limit, private).ok()?;
        tokio::time::timeout(limit, self.refresh(&cx, expected, private))
            .await
            .ok()?
            .ok()
    }

    /// `state` with whatever the resource changed in its typed form.
    fn with_typed(&self, state: &Value, typed: &R::Model) -> Value {
        let (before, after) = (R::Model::from_value(state).to_value(), typed.to_value());
        let state = self.schema().object(|member| match after.get(member.name) {
            value if value == before.get(member.name) => state.get(member.name).clone(),
            value => plan::filled(member, value),
        });
        plan::with_write_only(self.schema(), &state, &Value::Null).without_unknowns()
    }
}
