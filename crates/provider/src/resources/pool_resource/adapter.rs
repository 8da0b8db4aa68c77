//! Turns a [`PoolResource`] into a resource of Terraform's, and words its failures.

use std::marker::PhantomData;
use std::time::Duration;

use opennebula_client::{Kind, Template};
use tfplugin::{Diagnostics, Plan, Resource, Value};

use super::lifecycle::{create, delete, id_of, read, set_id, update};
use super::{PoolResource, retagging, unwritten};
use crate::arguments::{CustomSections, Lock, Tags, parse_id};
use crate::framework::{
    Context, Operation, Provider, Result, Timeouts, codec, create_only, image_locks, versions,
};
use crate::resources::Exportable;

/// The resource for a [`PoolResource`] declaration.
pub struct PoolAdapter<M>(PhantomData<M>);

impl<M: PoolResource> Resource for PoolAdapter<M> {
    type Provider = Provider;
    type Model = M;

    const NAME: &'static str = M::NAME;
    const TIMEOUTS: Timeouts = M::TIMEOUTS;

    fn validate(config: &M, diagnostics: &mut Diagnostics) {
        if config.part::<Tags>().is_some() || config.part::<CustomSections>().is_some() {
            let arguments = codec::encode(config);
            if let Some(tags) = config.part::<Tags>() {
                tags.validate(&arguments, diagnostics);
            }
            if let Some(sections) = config.part::<CustomSections>() {
                sections.validate(&arguments, diagnostics);
            }
        }
        config.validate(diagnostics);
    }

    fn upgrade(state: &mut serde_json::Map<String, serde_json::Value>) {
        M::upgrade(state);
    }

    fn timeout(model: &M) -> Option<Duration> {
        model.timeout()
    }

    async fn plan(cx: &Context, plan: &mut Plan<M>) -> tfplugin::Result<()> {
        create_only::ignore_deleted(plan);
        let supported = versions::check(cx, plan).await;
        let refined = supported.and(M::plan(cx, plan).await);
        let (arguments, inherited) = (plan.planned.render(), plan.planned.inherited_tags().clone());
        if let Some(tags) = plan.planned.part_mut::<Tags>() {
            tags.plan(
                plan.prior.as_ref().and_then(M::part),
                &cx.provider.default_tags,
                &inherited,
                &arguments,
            );
        }
        let retagged = retagging::plan(cx, plan).await;
        let lock = plan
            .prior
            .as_ref()
            .and_then(M::part::<Lock>)
            .and_then(Lock::level);
        record_upcoming(cx, plan, &arguments);
        let subject = subject(&mut plan.planned);
        // No destroy could work either, and going on would first destroy whatever depends on it.
        if let Some(level) = lock
            && !plan.replace.is_empty()
        {
            let refusal = Lock::refusal::<M::Kind>(level).during("replace it");
            return Err(refusal.at("lock").explain("plan", subject));
        }
        refined
            .and(retagged)
            .or_else(|failure| failure.end_plan(cx, plan, subject))
    }

    async fn create(cx: &Context, planned: &mut M) -> tfplugin::Result<()> {
        image_locks::keeping(cx, M::USES_IMAGES, Box::pin(create(cx, planned)))
            .await
            .map_err(|failure| failure.explain("create", subject(planned)))
    }

    async fn read(cx: &Context, expected: &M) -> tfplugin::Result<Option<M>> {
        read(cx, expected)
            .await
            .map_err(|failure| failure.explain("read", subject(&mut expected.clone())))
    }

    async fn update(cx: &Context, prior: &mut M, planned: &mut M) -> tfplugin::Result<()> {
        image_locks::keeping(cx, M::USES_IMAGES, Box::pin(update(cx, prior, planned)))
            .await
            .map_err(|failure| failure.explain("update", subject(prior)))
    }

    async fn delete(cx: &Context, prior: &M) -> tfplugin::Result<()> {
        image_locks::keeping(cx, M::USES_IMAGES, Box::pin(delete(cx, prior)))
            .await
            .map_err(|failure| failure.explain("delete", subject(&mut prior.clone())))
    }

    async fn import(_: &Context, id: &str) -> tfplugin::Result<M> {
        let (id, mut model) = M::start_import(id);
        let id = parse_id(id).map_err(|failure| failure.explain("import", M::Kind::NOUN))?;
        set_id(&mut model, id);
        Ok(model)
    }
}

/// Tells the plans that follow of its new name, and whether its `arguments` change.
fn record_upcoming<M: PoolResource>(cx: &Context, plan: &mut Plan<M>, arguments: &Template) {
    let upcoming = &cx.provider.upcoming;
    let id = plan.prior.as_ref().and_then(|prior| id_of(prior).ok());
    if M::IS_TEMPLATE
        && let Some((id, prior)) = id.zip(plan.prior.as_ref())
    {
        upcoming.set_edited(id, prior.render() != *arguments);
    }
    let old = plan.prior.as_mut().map(|prior| prior.name().clone());
    let new = plan.planned.name();
    if old.as_ref() != Some(new) && new.is_set() {
        upcoming.expect_name(new.text(), id);
    }
}

/// `virtual machine 7 ("web")`, as far as it is known.
fn subject<M: PoolResource>(model: &mut M) -> String {
    let noun = M::Kind::NOUN;
    match (id_of(model).ok(), model.name().as_str()) {
        (Some(id), Some(name)) => format!("{noun} {id} ({name:?})"),
        (Some(id), None) => format!("{noun} {id}"),
        (None, Some(name)) => format!("{noun} {name:?}"),
        (None, None) => format!("the {noun}"),
    }
}

impl<M: PoolResource> Exportable for PoolAdapter<M> {
    async fn unwritten(op: &Operation<'_>, config: &Value) -> Result<Vec<String>> {
        unwritten::sentences(op, &M::from_value(config)).await
    }
}
