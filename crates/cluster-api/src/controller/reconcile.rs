//! What every reconciliation has in common: reading the object, reporting on it, and coming back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::{ObjectRef, Store};
use serde::Serialize;
use tokio::time::Instant;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::Context;
use super::clouds::lock;
use super::session::{Session, title};
use super::watch::{Object, Queue, Target};
use crate::api::Conditions;
use crate::problem::{Nature, Problem, Result};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub trait Reconciled: Object {
    type Status: Clone + Default + PartialEq + Serialize;

    /// How often it is looked at even though nothing is known to have changed.
    const RESYNC: Duration;

    fn status(&self) -> Option<&Self::Status>;
    fn conditions(status: &mut Self::Status) -> &mut Conditions;
    fn target(&self) -> Target;

    /// The token, if the status has a copy.
    fn token(_: &Self::Status) -> Option<&String> {
        None
    }

    async fn reconcile(session: &mut Session<'_, Self>) -> Result<Outcome>;
}

pub enum Outcome {
    /// It is as it should be, which the message says.
    Ready(String),
    /// It is paused, or not ours to judge.
    Skipped,
    /// It has been let go.
    Gone,
}

/// Reconciles each object that comes through the queue, never one twice at a time.
pub async fn all<K: Reconciled>(cx: &Arc<Context>, store: &Store<K>, queue: Queue<K>, limit: u16) {
    let failures = &Mutex::new(HashMap::<ObjectRef<K>, u32>::new());
    let reconcile = |object: Arc<K>, cx: Arc<Context>| {
        Box::pin(async move {
            let (key, started) = (ObjectRef::from_obj(&*object), Instant::now());
            let outcome = once(&cx, &*object).await;
            let nature = outcome.as_ref().err().map(|problem| problem.nature);
            cx.metrics.record(&K::kind(&()), nature, started.elapsed());
            let mut failures = lock(failures);
            let count = failures.remove(&key).unwrap_or(0);
            Ok::<_, Infallible>(match outcome {
                Ok(Outcome::Gone) => Action::await_change(),
                Err(problem) if problem.nature != Nature::Waiting => {
                    failures.insert(key, count + 1);
                    Action::requeue(retry_pause(problem.nature, count))
                }
                _ => Action::requeue(K::RESYNC.mul_f64(0.9 + fastrand::f64() / 5.0)),
            })
        })
    };
    let queue = UnboundedReceiverStream::new(queue).map(Ok::<_, Infallible>);
    let config = controller::Config::default().concurrency(limit);
    let on_error = |_, _: &Infallible, _| Action::await_change();
    controller::applier(
        reconcile,
        on_error,
        cx.clone(),
        store.clone(),
        queue,
        config,
    )
    .for_each(|outcome| async move {
        if let Err(controller::Error::ObjectNotFound(gone)) = outcome {
            let is_it =
                |key: &ObjectRef<K>| key.name == gone.name && key.namespace == gone.namespace;
            lock(failures).retain(|key, _| !is_it(key));
        }
    })
    .await;
}

fn retry_pause(nature: Nature, earlier_tries: u32) -> Duration {
    let pause = match nature {
        // The poll tells neither of a step on the way, nor of the scheduler's reason for a delay.
        Nature::Polled => LONGEST_RETRY / 2,
        Nature::InProgress => FIRST_RETRY.saturating_mul(earlier_tries + 1),
        _ => FIRST_RETRY.saturating_mul(2_u32.saturating_pow(earlier_tries)),
    };
    pause.min(LONGEST_RETRY)
}

async fn once<K: Reconciled>(cx: &Context, cached: &K) -> Result<Outcome> {
    cx.clouds.forget(&cached.target());
    let log = |problem: &Problem| tracing::warn!(object = title(cached), "{problem}");
    // The store may not have our own last write yet.
    let Some(mut session) = Session::open(cx, cached).await.inspect_err(log)? else {
        return Ok(Outcome::Gone);
    };
    let outcome = K::reconcile(&mut session).await;
    match &outcome {
        Ok(Outcome::Gone) => return outcome,
        Ok(Outcome::Skipped) => {}
        Ok(Outcome::Ready(message)) => session.set_ready(message),
        Err(problem) if problem.is_conflict() => return outcome,
        Err(problem) => session.set_not_ready(problem),
    }
    session.save().await.inspect_err(log)?;
    outcome
}
