//! The life of any object that has an ID in one of OpenNebula's pools.
//!
//! A kind of object implements [`Managed`] and says only what is its own. [`Standard`] adds its name,
//! its template, and whichever of [`Access`], [`Lock`], [`Tags`] and [`Sections`] it flattens in.

use std::marker::PhantomData;
use std::time::Duration;

use opennebula_client::{Client, Id, Kind, Object as Remote, Progress, Template};
use tfplugin::{
    Attr, Diagnostics, Member, Object, OnChange, Operation, Plan, Presence, Resource, Value,
};

use super::holders::Patience;
use super::{Access, Lock, Pairs, Patch, Sections, Tags, codec, marker};
use crate::cloud::{Cloud, Cx, Job};
use crate::failure::{Failure, Result};

#[derive(Clone, Default, Object)]
pub struct Identity {
    /// Its ID.
    #[output]
    pub id: Attr<String>,
}

impl Identity {
    pub fn of(id: impl ToString) -> Self {
        Self {
            id: id.to_string().into(),
        }
    }

    pub fn parse<T: From<u32>>(&self) -> Result<T> {
        parse_id(self.id.text())
    }
}

pub fn parse_id<T: From<u32>>(text: &str) -> Result<T> {
    let id = text.trim().parse::<u32>().map(T::from);
    id.map_err(|_| {
        Failure::new(format!(
            "{text:?} is not an ID, which is a whole number such as 42."
        ))
    })
}

/// A declaration that stands for an object in a pool. It flattens in [`Identity`].
pub trait Managed: Object {
    type Kind: Kind;

    const NAME: &'static str;
    const TIMEOUTS: &'static [(Operation, Duration)] = &[];
    /// Attributes that the server or this resource keeps in the template, beside the keyed arguments.
    /// An import does not take them for tags or sections.
    const RESERVED: &'static [&'static str] = &[];
    /// Tags and sections that the server moves out of that template at creation. `change` sees to them.
    const ELSEWHERE: &'static [&'static str] = &[];

    fn name(&mut self) -> &mut Attr<String>;

    /// The arguments that live in the template which `update` writes.
    fn render(&self) -> Template {
        codec::encode(self)
    }

    /// Adds write-only values to the renderings on the two sides of a change.
    fn add_secrets(
        &self,
        _cx: &Cx,
        _prior: Option<&Self>,
        _before: &mut Template,
        _after: &mut Template,
    ) {
    }

    fn validate(&self, _diagnostics: &mut Diagnostics) {}

    /// Mends state that an older version wrote.
    fn upgrade(_state: &mut serde_json::Map<String, serde_json::Value>) {}

    /// A time limit from its own arguments.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// Refines the plan. `Job::new` fails while the provider's settings are unknown.
    fn plan(_cx: &Cx, _plan: &mut Plan<Self>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Tags that beat the provider's defaults, and show again where a tag of ours goes.
    fn inherited_tags(&self) -> &Attr<Pairs> {
        &Attr::Unset
    }

    /// Makes the object, exactly once. `template` has its name, rendering, tags, sections and marker.
    fn allocate(
        &mut self,
        job: &Job<'_>,
        template: Template,
    ) -> impl Future<Output = Result<Id<Self::Kind>>> + Send;

    /// Waits until a new object can be used.
    fn settle(
        &self,
        job: &Job<'_>,
        id: Id<Self::Kind>,
    ) -> impl Future<Output = Result<Remote<Self::Kind>>> + Send {
        async move { Ok(job.info(id).await?) }
    }

    /// Overlays its own arguments and outputs with what the server holds.
    fn observe(
        &mut self,
        _job: &Job<'_>,
        object: &Remote<Self::Kind>,
    ) -> impl Future<Output = Result<()>> + Send {
        *self = codec::decode(self, &object.template);
        async { Ok(()) }
    }

    /// Where its tags and sections are read from.
    fn tag_source(&self, object: &Remote<Self::Kind>) -> Template {
        object.editable()
    }

    /// Makes the calls beyond name, template, access and lock. `prior` is none just after creation.
    /// `object` was read before any of them.
    fn change(
        &mut self,
        _job: &Job<'_>,
        _object: &Remote<Self::Kind>,
        _prior: Option<&mut Self>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Deletes the object, and returns when it is gone.
    fn delete(
        &self,
        job: &Job<'_>,
        object: &Remote<Self::Kind>,
    ) -> impl Future<Output = Result<()>> + Send {
        async move { Ok(job.delete(object.id).await?) }
    }

    /// Runs `write`, which sends `template`. If its reply is lost, the template's marker tells
    /// whether it arrived.
    fn allocate_marked<W>(
        job: &Job<'_>,
        template: &Template,
        write: impl Fn() -> W + Send,
    ) -> impl Future<Output = Result<Id<Self::Kind>>> + Send
    where
        W: Future<Output = opennebula_client::Result<Id<Self::Kind>>> + Send,
    {
        let mark = template.get(marker::KEY).unwrap_or_default();
        async move {
            Ok(job
                .once(write, |client: Client| async move {
                    marker::find(&client, mark).await
                })
                .await?)
        }
    }

    /// Runs `write`, a call that takes no marker and makes an object called `name`. If its reply is
    /// lost, only a single new object of ours with that name is taken for its result.
    fn allocate_named<W>(
        job: &Job<'_>,
        name: &str,
        write: impl Fn() -> W + Send,
    ) -> impl Future<Output = Result<Id<Self::Kind>>> + Send
    where
        W: Future<Output = opennebula_client::Result<Id<Self::Kind>>> + Send,
    {
        async move {
            let before = &marker::named::<Self::Kind>(job, name).await?;
            Ok(job
                .once(write, |client: Client| async move {
                    marker::find_new(&client, name, before).await
                })
                .await?)
        }
    }

    /// Waits for an asynchronous deletion. `failure` says why an object that is still there will stay.
    fn wait_until_deleted(
        job: &Job<'_>,
        id: Id<Self::Kind>,
        failure: impl Fn(&Remote<Self::Kind>) -> Option<String> + Send,
    ) -> impl Future<Output = Result<()>> + Send {
        let judge = move |seen: Option<&Remote<Self::Kind>>| match seen.map(&failure) {
            None => Progress::Done(()),
            Some(Some(reason)) => Progress::Failed(reason),
            Some(None) => Progress::Pending("it is still there".into()),
        };
        async move { Ok(job.wait(id, "to be deleted", judge).await?) }
    }
}

/// The resource for a [`Managed`] declaration.
pub struct Standard<M>(PhantomData<M>);

impl<M: Managed> Resource for Standard<M> {
    type Provider = Cloud;
    type Model = M;

    const NAME: &'static str = M::NAME;
    const TIMEOUTS: &'static [(Operation, Duration)] = M::TIMEOUTS;

    fn validate(config: &M, diagnostics: &mut Diagnostics) {
        if config.part::<Tags>().is_some() || config.part::<Sections>().is_some() {
            let arguments = codec::encode(config);
            config
                .part::<Tags>()
                .inspect(|tags| tags.validate(&arguments, diagnostics));
            config
                .part::<Sections>()
                .inspect(|sections| sections.validate(&arguments, diagnostics));
        }
        config.validate(diagnostics);
    }

    fn upgrade(state: &mut serde_json::Map<String, serde_json::Value>) {
        M::upgrade(state);
    }

    fn timeout(model: &M) -> Option<Duration> {
        model.timeout()
    }

    async fn plan(cx: &Cx, plan: &mut Plan<M>) -> tfplugin::Result<()> {
        let refined = M::plan(cx, plan).await;
        let (arguments, inherited) = (plan.planned.render(), plan.planned.inherited_tags().clone());
        if let Some(tags) = plan.planned.part_mut::<Tags>() {
            tags.plan(
                plan.prior.as_ref().and_then(M::part),
                &cx.provider.default_tags,
                &inherited,
                &arguments,
            );
        }
        let lock = plan
            .prior
            .as_ref()
            .and_then(M::part::<Lock>)
            .and_then(Lock::level);
        announce(cx, plan, &arguments);
        let subject = subject(&mut plan.planned);
        // No destroy could work either, and going on would first destroy whatever depends on it.
        if let Some(level) = lock.filter(|_| !plan.replace.is_empty()) {
            let refusal = Lock::refusal::<M::Kind>(level).during("replace it");
            return Err(refusal.at("lock").explain("plan", subject));
        }
        refined.or_else(|failure| failure.end_plan(cx, plan, subject))
    }

    async fn create(cx: &Cx, planned: &mut M) -> tfplugin::Result<()> {
        create(cx, planned)
            .await
            .map_err(|failure| failure.explain("create", subject(planned)))
    }

    async fn read(cx: &Cx, expected: &M) -> tfplugin::Result<Option<M>> {
        read(cx, expected)
            .await
            .map_err(|failure| failure.explain("read", subject(&mut expected.clone())))
    }

    async fn update(cx: &Cx, prior: &mut M, planned: &mut M) -> tfplugin::Result<()> {
        update(cx, prior, planned)
            .await
            .map_err(|failure| failure.explain("update", subject(prior)))
    }

    async fn delete(cx: &Cx, prior: &M) -> tfplugin::Result<()> {
        delete(cx, prior)
            .await
            .map_err(|failure| failure.explain("delete", subject(&mut prior.clone())))
    }

    async fn import(_: &Cx, id: &str) -> tfplugin::Result<M> {
        let id = parse_id(id).map_err(|failure| failure.explain("import", M::Kind::NOUN))?;
        let mut model = M::default();
        set_id(&mut model, id);
        Ok(model)
    }
}

/// Tells the plans that follow of its new name, and whether its `arguments` change.
fn announce<M: Managed>(cx: &Cx, plan: &mut Plan<M>, arguments: &Template) {
    let upcoming = &cx.provider.upcoming;
    let id = plan.prior.as_ref().and_then(|prior| id_of(prior).ok());
    if let Some((id, prior)) = id.zip(plan.prior.as_ref()) {
        upcoming.set_edited(id, prior.render() != *arguments);
    }
    let old = plan.prior.as_mut().map(|prior| prior.name().clone());
    let new = plan.planned.name();
    if old.as_ref() != Some(new) && new.is_set() {
        upcoming.expect_name(new.text(), id);
    }
}

/// `virtual machine 7 ("web")`, as far as it is known.
fn subject<M: Managed>(model: &mut M) -> String {
    let noun = M::Kind::NOUN;
    match (id_of(model).ok(), model.name().as_str()) {
        (Some(id), Some(name)) => format!("{noun} {id} ({name:?})"),
        (Some(id), None) => format!("{noun} {id}"),
        (None, Some(name)) => format!("{noun} {name:?}"),
        (None, None) => format!("the {noun}"),
    }
}

fn id_of<M: Managed>(model: &M) -> Result<Id<M::Kind>> {
    parse_id(
        model
            .part::<Identity>()
            .map_or("", |identity| identity.id.text()),
    )
}

fn set_id<M: Managed>(model: &mut M, id: Id<M::Kind>) {
    if let Some(identity) = model.part_mut::<Identity>() {
        identity.id = id.to_string().into();
    }
}

/// All that we keep in the object's template.
fn rendering<M: Managed>(model: &M) -> Template {
    let mut template = model.part().map(Tags::encode).unwrap_or_default();
    template.merge(model.part().map(Sections::encode).unwrap_or_default());
    template.merge(model.render());
    template
}

async fn create<M: Managed>(cx: &Cx, planned: &mut M) -> Result<()> {
    let job = Job::new(cx)?;
    let mut template = rendering(planned).with(marker::KEY, marker::fresh());
    planned.add_secrets(cx, None, &mut Template::new(), &mut template);
    template.remove("NAME");
    template.extend(planned.name().as_str().map(|name| ("NAME", name)));
    let id = planned.allocate(&job, template).await?;
    set_id(planned, id);
    let object = planned.settle(&job, id).await?;
    converge(&job, &object, None, planned).await?;
    if let Some(level) = planned.part().and_then(Lock::level) {
        job.lock(id, level).await?;
    }
    Ok(())
}

async fn read<M: Managed>(cx: &Cx, expected: &M) -> Result<Option<M>> {
    let job = Job::new(cx)?;
    let Some(object) = job.look_in_pool(id_of(expected)?).await? else {
        return Ok(None);
    };
    let mut model = expected.clone();
    *model.name() = object.name.as_str().into();
    if let Some(access) = model.part_mut() {
        *access = Access::of(&object);
    }
    if let Some(lock) = model.part_mut() {
        *lock = Lock::of(&object, lock);
    }
    let held = model.tag_source(&object);
    let is_free = |key: &str| {
        key != "NAME"
            && !M::RESERVED.contains(&key)
            && !codec::keyed(M::schema()).any(|(taken, _)| taken == key)
    };
    if let Some(tags) = model.part_mut::<Tags>() {
        tags.observe(
            &held,
            &cx.provider.default_tags,
            job.is_import().then_some(&is_free),
        );
    }
    match model.part_mut::<Sections>() {
        Some(sections) if job.is_import() => *sections = Sections::import(&held, &is_free),
        Some(sections) => sections.observe(&held),
        None => {}
    }
    model.observe(&job, &object).await?;
    Ok(Some(model))
}

async fn update<M: Managed>(cx: &Cx, prior: &mut M, planned: &mut M) -> Result<()> {
    let (job, id) = (Job::new(cx)?, id_of(prior)?);
    cx.provider.upcoming.set_edited(id, false);
    let _turn = job.exclusive(id).await;
    let object = job.find(id).await?.ok_or_else(|| {
        Failure::new("It was deleted after the plan was made.")
            .advise("Apply again to create it anew.")
    })?;
    let before = prior.part::<Lock>().cloned().unwrap_or_default();
    let after = planned.part::<Lock>().cloned().unwrap_or_default();
    let is_ours = after.lock.is_set() || (before.lock.is_set() && !cx.is_unclaimed);
    let sends = sends_anything(prior, planned);
    if !is_ours || (after.is(object.lock) && !sends) {
        return converge(&job, &object, Some(prior), planned).await;
    }
    if object.lock.is_some() {
        job.unlock(id).await?;
    }
    let outcome = converge(&job, &object, Some(prior), planned).await;
    let locked = match (&outcome, after.level(), object.lock) {
        (Ok(()), Some(level), _) | (Err(_), _, Some(level)) => {
            job.insist(|client| async move { client.lock(id, level).await })
                .await
        }
        _ => Ok(()),
    };
    outcome.and(locked.map_err(|error| Failure::from(error).during("lock it again")))
}

fn sends_anything<M: Managed>(prior: &M, planned: &M) -> bool {
    let (before, after) = (prior.to_value(), planned.to_value());
    let calls_for_write = |member: &Member| match member.presence {
        // An output is unknown only if the update can change it.
        Presence::Output => *after.get(member.name) == Value::Unknown,
        _ => {
            member.on_change != OnChange::Nothing
                && before.get(member.name) != after.get(member.name)
        }
    };
    M::schema().members.iter().any(calls_for_write) || rendering(prior) != rendering(planned)
}

/// Makes the object what `planned` says, but for its lock.
async fn converge<M: Managed>(
    job: &Job<'_>,
    object: &Remote<M::Kind>,
    mut prior: Option<&mut M>,
    planned: &mut M,
) -> Result<()> {
    if let Some(name) = planned.name().as_str().filter(|name| *name != object.name) {
        job.rename(object.id, name).await?;
    }
    let (mut before, mut after) = (
        prior.as_deref().map(rendering).unwrap_or_default(),
        rendering(planned),
    );
    if prior.is_some() {
        planned.add_secrets(job.cx, prior.as_deref(), &mut before, &mut after);
    }
    for side in [&mut before, &mut after] {
        side.retain(|attribute| !M::ELSEWHERE.contains(&attribute.name()));
    }
    let sides = prior.as_deref().into_iter().chain([&*planned]);
    let patch = Patch {
        sections: &sides
            .filter_map(M::part)
            .flat_map(Sections::encode)
            .collect(),
        schema: M::schema(),
        before: &before,
        after: &after,
        beneath: &super::pairs(planned.inherited_tags()).collect(),
        is_unclaimed: job.cx.is_unclaimed,
    };
    let editable = object.editable();
    let next = patch.apply(&editable);
    if let Some((template, mode)) = Patch::narrowest(&editable, next) {
        job.update(object.id, &template, mode).await?;
    }
    // If a later step fails, the state must have these, or taking the edit back would leave them.
    let recorded = prior.as_deref_mut().and_then(M::part_mut::<Sections>);
    if let Some((recorded, written)) = recorded.zip(planned.part::<Sections>()) {
        recorded.take_from(written, |name| !M::ELSEWHERE.contains(&name));
    }
    planned.change(job, object, prior).await?;
    match planned.part::<Access>() {
        Some(access) => access.apply(job, object).await,
        None => Ok(()),
    }
}

async fn delete<M: Managed>(cx: &Cx, prior: &M) -> Result<()> {
    let (mut job, mut patience) = (Job::new(cx)?, Patience::new());
    while let Err(failure) = try_to_delete(&job, prior).await {
        patience.bear(&mut job, failure).await?;
    }
    Ok(())
}

async fn try_to_delete<M: Managed>(job: &Job<'_>, prior: &M) -> Result<()> {
    let id = id_of(prior)?;
    let _turn = job.exclusive(id).await;
    match job.find(id).await? {
        None => Ok(()),
        Some(Remote {
            lock: Some(level), ..
        }) => Err(Lock::refusal::<M::Kind>(level)),
        Some(object) => prior.delete(job, &object).await,
    }
}
