//! The life of anything that is no object in a pool, such as a rule or a membership.

use std::marker::PhantomData;

use opennebula_client::{Id, Kind};
use tfplugin::{Attr, Diagnostics, Model, Plan, Resource};

use crate::framework::{Context, Failure, Operation, Provider, Result};

/// A declaration that makes all its calls itself. [`SubAdapter`] explains its failures.
pub trait SubResource: Model {
    const NAME: &'static str;

    /// What messages call it: "the quotas of user 7".
    fn subject(&self) -> String;

    fn validate(&self, _diagnostics: &mut Diagnostics) {}

    /// Checks a plan against the server. It is skipped while the provider's settings are unknown.
    fn check(&self, _job: &Operation<'_>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Makes the server hold what this says, and sets its ID. `prior` is none on creation.
    fn write(
        &mut self,
        op: &Operation<'_>,
        prior: Option<&Self>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// This as the server has it; none on proof that it is gone.
    fn observe(&self, op: &Operation<'_>) -> impl Future<Output = Result<Option<Self>>> + Send;

    fn remove(&self, op: &Operation<'_>) -> impl Future<Output = Result<()>> + Send;

    /// Just enough for `observe`.
    fn from_import_id(id: &str) -> Result<Self>;
}

/// The resource for a [`SubResource`].
pub struct SubAdapter<P>(PhantomData<P>);

impl<P: SubResource> Resource for SubAdapter<P> {
    type Provider = Provider;
    type Model = P;

    const NAME: &'static str = P::NAME;

    fn validate(config: &P, diagnostics: &mut Diagnostics) {
        config.validate(diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<P>) -> tfplugin::Result<()> {
        let Ok(op) = Operation::new(cx) else {
            return Ok(());
        };
        let checked = plan.planned.check(&op).await;
        checked.or_else(|failure| failure.end_plan(cx, plan, plan.planned.subject()))
    }

    async fn create(cx: &Context, planned: &mut P) -> tfplugin::Result<()> {
        let created = async { planned.write(&Operation::new(cx)?, None).await }.await;
        created.map_err(|failure| failure.explain("create", planned.subject()))
    }

    async fn read(cx: &Context, expected: &P) -> tfplugin::Result<Option<P>> {
        let observed = async { expected.observe(&Operation::new(cx)?).await }.await;
        observed.map_err(|failure| failure.explain("read", expected.subject()))
    }

    async fn update(cx: &Context, prior: &mut P, planned: &mut P) -> tfplugin::Result<()> {
        let updated = async { planned.write(&Operation::new(cx)?, Some(prior)).await }.await;
        updated.map_err(|failure| failure.explain("update", prior.subject()))
    }

    async fn delete(cx: &Context, prior: &P) -> tfplugin::Result<()> {
        let removed = async { prior.remove(&Operation::new(cx)?).await }.await;
        removed.map_err(|failure| failure.explain("delete", prior.subject()))
    }

    async fn import(_: &Context, id: &str) -> tfplugin::Result<P> {
        P::from_import_id(id).map_err(|failure| failure.explain("import", P::NAME))
    }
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
