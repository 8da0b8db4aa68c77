//! What a resource says of itself, if its object has an ID in one of OpenNebula's pools.

use std::time::Duration;

use opennebula_client::{Client, Id, Kind, Object, Progress, Template};
use tfplugin::{Attr, Diagnostics, Model, Plan};

use crate::framework::{Context, Operation, Pairs, Result, Timeouts, codec, marker};

/// A declaration that stands for an object in a pool. It flattens in [`Identity`].
pub trait PoolResource: Model {
    type Kind: Kind;

    const NAME: &'static str;
    const TIMEOUTS: Timeouts = &[];
    /// Attributes that the server or this resource keeps in the template, beside the keyed arguments.
    /// An import does not take them for tags or sections.
    const RESERVED: &'static [&'static str] = &[];
    /// Tags and sections that the server moves out of that template at creation. `change` sees to them.
    const NOT_IN_USER_TEMPLATE: &'static [&'static str] = &[];

    fn name(&mut self) -> &mut Attr<String>;

    /// The arguments that live in the template which `update` writes.
    fn render(&self) -> Template {
        codec::encode(self)
    }

    /// Adds write-only values to the renderings on the two sides of a change.
    fn add_secrets(
        &self,
        _cx: &Context,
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

    /// Refines the plan. `Operation::new` fails while the provider's settings are unknown.
    fn plan(_cx: &Context, _plan: &mut Plan<Self>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Tags that beat the provider's defaults, and show again where a tag of ours goes.
    fn inherited_tags(&self) -> &Attr<Pairs> {
        &Attr::Unset
    }

    /// Makes the object, exactly once. `template` has its name, rendering, tags, sections and marker.
    fn allocate(
        &mut self,
        op: &Operation<'_>,
        template: Template,
    ) -> impl Future<Output = Result<Id<Self::Kind>>> + Send;

    /// Waits until a new object can be used.
    fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: Id<Self::Kind>,
    ) -> impl Future<Output = Result<Object<Self::Kind>>> + Send {
        async move { Ok(op.info(id).await?) }
    }

    /// Overlays its own arguments and outputs with what the server holds.
    fn observe(
        &mut self,
        _job: &Operation<'_>,
        object: &Object<Self::Kind>,
    ) -> impl Future<Output = Result<()>> + Send {
        *self = codec::decode(self, &object.template);
        async { Ok(()) }
    }

    /// Where its tags and sections are read from.
    fn tag_source(&self, object: &Object<Self::Kind>) -> Template {
        object.editable()
    }

    /// Makes the calls beyond name, template, access and lock. `prior` is none just after creation.
    /// `object` was read before any of them.
    fn change(
        &mut self,
        _job: &Operation<'_>,
        _object: &Object<Self::Kind>,
        _prior: Option<&mut Self>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Deletes the object, and returns when it is gone.
    fn delete(
        &self,
        op: &Operation<'_>,
        object: &Object<Self::Kind>,
    ) -> impl Future<Output = Result<()>> + Send {
        async move { Ok(op.delete(object.id).await?) }
    }

    /// Runs `write`, which sends `template`. If its reply is lost, the template's marker tells
    /// whether it arrived.
    fn allocate_marked<W>(
        op: &Operation<'_>,
        template: &Template,
        write: impl Fn() -> W + Send,
    ) -> impl Future<Output = Result<Id<Self::Kind>>> + Send
    where
        W: Future<Output = opennebula_client::Result<Id<Self::Kind>>> + Send,
    {
        let mark = template.get(marker::KEY).unwrap_or_default();
        async move {
            Ok(op
                .once(write, |client: Client| async move {
                    marker::find(&client, mark).await
                })
                .await?)
        }
    }

    /// Runs `write`, a call that takes no marker and makes an object called `name`. If its reply is
    /// lost, only a single new object of ours with that name is taken for its result.
    fn allocate_named<W>(
        op: &Operation<'_>,
        name: &str,
        write: impl Fn() -> W + Send,
    ) -> impl Future<Output = Result<Id<Self::Kind>>> + Send
    where
        W: Future<Output = opennebula_client::Result<Id<Self::Kind>>> + Send,
    {
        async move {
            let before = &marker::named::<Self::Kind>(op, name).await?;
            Ok(op
                .once(write, |client: Client| async move {
                    marker::find_new(&client, name, before).await
                })
                .await?)
        }
    }

    /// Waits for an asynchronous deletion. `failure` says why an object that is still there will stay.
    fn wait_until_deleted(
        op: &Operation<'_>,
        id: Id<Self::Kind>,
        failure: impl Fn(&Object<Self::Kind>) -> Option<String> + Send,
    ) -> impl Future<Output = Result<()>> + Send {
        let judge = move |seen: Option<&Object<Self::Kind>>| match seen.map(&failure) {
            None => Progress::Done(()),
            Some(Some(reason)) => Progress::Failed(reason),
            Some(None) => Progress::Pending("it is still there".into()),
        };
        async move { Ok(op.wait(id, "to be deleted", judge).await?) }
    }
}
