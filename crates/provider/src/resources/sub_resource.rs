//! The life of anything that is no object in a pool, such as a rule, a range or a VM's snapshot.

use std::marker::PhantomData;

use opennebula_client::{Id, Kind};
use tfplugin::{Attr, Diagnostics, Model, Plan, Resource};

use crate::framework::in_use::wait_to_delete;
use crate::framework::{
    Context, Failure, Operation, Provider, Result, Timeouts, image_locks, versions,
};

/// A declaration that makes all its calls itself. [`SubAdapter`] words its failures.
pub trait SubResource: Model {
    const NAME: &'static str;
    const TIMEOUTS: Timeouts = &[];
    /// The attributes that identify it for all its life. Joined by `:`, they are its import ID.
    const IDENTITY: &'static [&'static str] = &["id"];
    /// Whether its writes can start or end the use of an image, which costs the image its lock.
    const USES_IMAGES: bool = false;

    /// What messages call it: "the quotas of user 7".
    fn subject(&self) -> String;

    fn validate(&self, _diagnostics: &mut Diagnostics) {}

    /// Refines the plan. `Operation::new` fails while the provider's settings are unknown.
    fn plan(_cx: &Context, _plan: &mut Plan<Self>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Warns of what its removal will do beside removing it.
    fn plan_removal(&self, _op: &Operation<'_>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Makes the server hold what this says. `prior` is none on creation, which sets the ID as soon
    /// as there is one. After a failed update, `prior` is read back and becomes the state.
    fn write(
        &mut self,
        op: &Operation<'_>,
        prior: Option<&mut Self>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// This as the server has it; none on proof that it is gone.
    fn observe(&self, op: &Operation<'_>) -> impl Future<Output = Result<Option<Self>>> + Send;

    /// It is called again while it fails for being in use and the rest of the apply may free it.
    fn remove(&self, op: &Operation<'_>) -> impl Future<Output = Result<()>> + Send;

    /// Just enough for `observe`.
    fn from_import_id(cx: &Context, id: &str) -> Result<Self>;
}

/// The resource for a [`SubResource`].
pub struct SubAdapter<S>(PhantomData<S>);

impl<S: SubResource> Resource for SubAdapter<S> {
    type Provider = Provider;
    type Model = S;

    const NAME: &'static str = S::NAME;
    const TIMEOUTS: Timeouts = S::TIMEOUTS;
    const IDENTITY: &'static [&'static str] = S::IDENTITY;

    fn validate(config: &S, diagnostics: &mut Diagnostics) {
        config.validate(diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<S>) -> tfplugin::Result<()> {
        let subject = plan.prior.as_ref().unwrap_or(&plan.planned).subject();
        let supported = versions::check(cx, plan).await;
        let refined = supported.and(S::plan(cx, plan).await);
        refined.or_else(|failure| failure.end_plan(cx, plan, subject))
    }

    async fn plan_deletion(cx: &Context, prior: &S) {
        // A warning that cannot be worked out must not block a destroy.
        if let Ok(op) = Operation::new(cx) {
            let _ = prior.plan_removal(&op).await;
        }
    }

    async fn create(cx: &Context, planned: &mut S) -> tfplugin::Result<()> {
        let created = image_locks::keeping(cx, S::USES_IMAGES, Box::pin(create(cx, planned))).await;
        created.map_err(|failure| failure.explain("create", planned.subject()))
    }

    async fn read(cx: &Context, expected: &S) -> tfplugin::Result<Option<S>> {
        let observed = async { expected.observe(&Operation::new(cx)?).await }.await;
        observed.map_err(|failure| failure.explain("read", expected.subject()))
    }

    async fn update(cx: &Context, prior: &mut S, planned: &mut S) -> tfplugin::Result<()> {
        let updated =
            image_locks::keeping(cx, S::USES_IMAGES, Box::pin(update(cx, prior, planned))).await;
        updated.map_err(|failure| failure.explain("update", prior.subject()))
    }

    async fn delete(cx: &Context, prior: &S) -> tfplugin::Result<()> {
        let removed = image_locks::keeping(cx, S::USES_IMAGES, Box::pin(remove(cx, prior))).await;
        removed.map_err(|failure| failure.explain("delete", prior.subject()))
    }

    async fn import(cx: &Context, id: &str) -> tfplugin::Result<S> {
        S::from_import_id(cx, id).map_err(|failure| failure.explain("import", S::NAME))
    }
}

/// A part's arguments say all that it has.
impl<S: SubResource> super::Exportable for SubAdapter<S> {
    async fn unwritten(_: &Operation<'_>, _: &tfplugin::Value) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

async fn create(cx: &Context, planned: &mut impl SubResource) -> Result<()> {
    let (mut op, asked) = (Operation::to_apply(cx)?, planned.clone());
    while let Err(failure) = planned.write(&op, None).await {
        if !failure.is_for_want_of_room() || planned.to_value().get("id").as_str().is_some() {
            return Err(failure);
        }
        op.wait_for_others(failure).await?;
        planned.clone_from(&asked);
    }
    Ok(())
}

async fn update<S: SubResource>(cx: &Context, prior: &mut S, planned: &mut S) -> Result<()> {
    let mut op = Operation::to_apply(cx)?;
    loop {
        match planned.write(&op, Some(prior)).await {
            Err(failure) if failure.is_contested() => op.wait_for_others(failure).await?,
            outcome => return outcome,
        }
    }
}

async fn remove(cx: &Context, prior: &impl SubResource) -> Result<()> {
    let mut op = Operation::to_apply(cx)?;
    while let Err(failure) = prior.remove(&op).await {
        wait_to_delete(&mut op, failure).await?;
    }
    Ok(())
}

/// "group 7", or "a group" while the ID is not known.
pub fn mention<K: Kind>(id: Attr<Id<K>>) -> String {
    match id.get() {
        Some(id) => format!("{} {id}", K::NOUN),
        None => format!("a {}", K::NOUN),
    }
}

/// The value of a required argument, which is always known by the time of a call.
pub fn given<T: Clone>(argument: &Attr<T>, name: &str) -> Result<T> {
    let missing = || Failure::new(format!("`{name}` is not set.")).at(name);
    argument.value().ok_or_else(missing)
}

/// For an update that finds nothing to change.
pub fn removed_meanwhile() -> Failure {
    Failure::new("It was removed after the plan was made.").advise("Apply again to create it anew.")
}
