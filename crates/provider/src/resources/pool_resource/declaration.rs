//! What a resource says of itself, if its object has an ID in one of OpenNebula's pools.

use std::time::Duration;

use opennebula_client::{Id, Kind, Object, Template, UpdateMode};
use opennebula_runtime::marker;
use tfplugin::{Attr, Diagnostics, Model, Plan};

use crate::framework::{Context, Operation, Pairs, Result, Timeouts, codec};

/// A declaration that stands for an object in a pool. It flattens in [`Identity`].
pub trait PoolResource: Model {
    type Kind: Kind;

    const NAME: &'static str;
    const TIMEOUTS: Timeouts = &[];
    /// Attributes that the server or this resource keeps in the template, beside the keyed arguments.
    /// An import does not take them for tags or sections.
    const RESERVED: &'static [&'static str] = &[];
    /// Whether the plans of VMs need to know that it is about to be edited.
    const IS_TEMPLATE: bool = false;
    /// Whether its writes can start or end the use of an image, which costs the image its lock.
    const USES_IMAGES: bool = false;

    /// Whether the server moves a tag or section of this name out of that template at creation.
    /// `change` sees to those.
    fn is_kept_apart(_name: &str) -> bool {
        false
    }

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
        _op: &Operation<'_>,
        object: &Object<Self::Kind>,
    ) -> impl Future<Output = Result<()>> + Send {
        *self = codec::decode(self, &object.template);
        async { Ok(()) }
    }

    /// The object's number in an import's ID, and the model that its first reading overlays.
    fn start_import(id: &str) -> (&str, Self) {
        (id, Self::default())
    }

    /// What `object` has and a new one with these arguments would lack, a sentence each.
    fn unwritten(
        &self,
        _op: &Operation<'_>,
        object: &Object<Self::Kind>,
    ) -> impl Future<Output = Result<Vec<String>>> + Send {
        async { Ok(super::unwritten::in_template(self, object)) }
    }

    /// The marker that the object was made with, if it still has it.
    fn marker(object: &Object<Self::Kind>) -> Option<String> {
        object.editable().get(marker::KEY).map(str::to_owned)
    }

    /// Where its tags and sections are read from.
    fn tag_source(&self, object: &Object<Self::Kind>) -> Template {
        object.editable()
    }

    /// Why the server takes no change of its template as things stand, in a sentence.
    fn why_template_is_fixed(_object: &Object<Self::Kind>) -> Option<String> {
        None
    }

    /// Sends a change of its template, and returns when that is in effect.
    fn write_template(
        op: &Operation<'_>,
        object: &Object<Self::Kind>,
        template: &Template,
        mode: UpdateMode,
    ) -> impl Future<Output = Result<()>> + Send {
        async move { Ok(op.update(object.id, template, mode).await?) }
    }

    /// Makes the calls beyond name, template, access and lock. `prior` is none just after creation.
    /// `object` was read before any of them.
    fn change(
        &mut self,
        _op: &Operation<'_>,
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
}
