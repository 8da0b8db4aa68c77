//! Parts of a VM that are resources of their own.

mod attachment;
mod scheduled_action;
mod snapshot;

use std::marker::PhantomData;

pub use attachment::{DiskAttachment, NicAttachment};
use opennebula_client::VmId;
pub use scheduled_action::ScheduledAction;
pub use snapshot::Snapshot;
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Plan, Resource};

use super::power::Vm;
use crate::arguments::parse_id;
use crate::framework::{Context, Failure, Operation, Provider, Result, Timeouts, minutes};

#[derive(Clone, Default, Model)]
pub struct PartId {
    /// The VM's ID and the part's, as in `7:2`.
    #[output]
    id: Attr<String>,
    /// The VM that it belongs to.
    #[arg(required, on_change = Replace)]
    virtual_machine_id: Attr<VmId>,
}

impl PartId {
    /// Plans that the part may get another ID.
    fn forget_id(part: &mut impl Model) {
        if let Some(part_id) = part.part_mut::<Self>() {
            part_id.id = Attr::Unknown;
        }
    }
}

fn split(id: &str) -> Result<(VmId, u32)> {
    let ids = id
        .split_once(':')
        .and_then(|(vm, part)| Some((parse_id(vm).ok()?, parse_id(part).ok()?)));
    ids.ok_or_else(|| {
        Failure::new(format!(
            "{id:?} is not the VM's ID and the part's with a colon between, such as \"7:2\"."
        ))
    })
}

/// A declaration that stands for a part of a VM. It flattens in [`PartId`]. Each write has the VM's turn.
pub trait VmPart: Model {
    const NAME: &'static str;
    const NOUN: &'static str;

    fn validate(&self, _diagnostics: &mut Diagnostics) {}

    /// Refines the plan of a new part, or of a change to the one with this ID.
    fn plan(
        _cx: &Context,
        _vm: VmId,
        _id: Option<u32>,
        _plan: &mut Plan<Self>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn add(&mut self, op: &Operation<'_>, vm: &Vm) -> impl Future<Output = Result<()>> + Send;

    /// The ID of what `add` made, given the VM before and after.
    fn added(&self, before: &Vm, after: &Vm) -> Option<u32>;

    /// The part with this ID as the VM has it; none if it is gone, or the ID is another's by now.
    fn observe(&self, op: &Operation<'_>, vm: &Vm, id: u32) -> Option<Self>;

    /// The ID that `observe` found it under, if it is known by more than its ID.
    fn current_id(&self) -> Option<u32> {
        None
    }

    fn change(
        &mut self,
        _job: &Operation<'_>,
        _vm: &Vm,
        _id: u32,
        _prior: &mut Self,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn remove(
        &self,
        op: &Operation<'_>,
        vm: &Vm,
        id: u32,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// The resource for a [`VmPart`].
pub struct OnVm<P>(PhantomData<P>);

fn part_id(part: &impl VmPart) -> PartId {
    part.part().cloned().unwrap_or_default()
}

fn set_id(part: &mut impl VmPart, vm: VmId, id: u32) {
    if let Some(part_id) = part.part_mut() {
        *part_id = PartId {
            id: format!("{vm}:{id}").into(),
            virtual_machine_id: vm.into(),
        };
    }
}

fn explain<P: VmPart>(verb: &str, part: &P, failure: Failure) -> Diagnostic {
    failure.explain(verb, subject(part))
}

fn subject<P: VmPart>(part: &P) -> String {
    let part_id = part_id(part);
    match (split(part_id.id.text()), part_id.virtual_machine_id.get()) {
        (Ok((vm, id)), _) => format!("{} {id} of virtual machine {vm}", P::NOUN),
        (_, Some(vm)) => format!("a {} of virtual machine {vm}", P::NOUN),
        (_, None) => format!("the {}", P::NOUN),
    }
}

impl<P: VmPart> Resource for OnVm<P> {
    type Provider = Provider;
    type Model = P;

    const NAME: &'static str = P::NAME;
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(20)),
        (Update, minutes(20)),
        (Delete, minutes(20)),
    ];

    fn validate(config: &P, diagnostics: &mut Diagnostics) {
        config.validate(diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<P>) -> tfplugin::Result<()> {
        let is_unchanged = |prior: &P| prior.to_value() == plan.planned.to_value();
        let Some(vm) = part_id(&plan.planned).virtual_machine_id.value() else {
            return Ok(());
        };
        if plan.prior.as_ref().is_some_and(is_unchanged)
            || plan.replace.contains(&"virtual_machine_id".into())
        {
            return Ok(());
        }
        let subject = subject(plan.prior.as_ref().unwrap_or(&plan.planned));
        let refined = async {
            let ids = plan
                .prior
                .as_ref()
                .map(|prior| split(part_id(prior).id.text()));
            P::plan(cx, vm, ids.transpose()?.map(|(_, id)| id), plan).await
        };
        refined
            .await
            .or_else(|failure| failure.end_plan(cx, plan, subject))
    }

    async fn create(cx: &Context, planned: &mut P) -> tfplugin::Result<()> {
        let created = async {
            let op = Operation::new(cx)?;
            let vm = part_id(planned)
                .virtual_machine_id
                .value()
                .ok_or_else(|| Failure::new("`virtual_machine_id` is not set."))?;
            let _guard = op.exclusive(vm).await;
            let before = op.info(vm).await?;
            let outcome = planned.add(&op, &before).await;
            // Whatever became of the call, a part that exists must reach the state.
            let after = op
                .retry_on_cleanup(|client| async move { client.info(vm).await })
                .await;
            let id = after
                .as_ref()
                .ok()
                .and_then(|after| planned.added(&before, after));
            id.inspect(|id| set_id(planned, vm, *id));
            outcome?;
            after?;
            id.map(drop)
                .ok_or_else(|| Failure::new("The server accepted it, but does not list it."))
        };
        created
            .await
            .map_err(|failure| explain("create", planned, failure))
    }

    async fn read(cx: &Context, expected: &P) -> tfplugin::Result<Option<P>> {
        let read = async {
            let (op, (vm, id)) = (Operation::new(cx)?, split(part_id(expected).id.text())?);
            let mut found = op
                .look(vm)
                .await?
                .and_then(|vm| expected.observe(&op, &vm, id));
            if let Some(found) = &mut found {
                set_id(found, vm, found.current_id().unwrap_or(id));
            }
            Ok(found)
        };
        read.await
            .map_err(|failure| explain("read", expected, failure))
    }

    async fn update(cx: &Context, prior: &mut P, planned: &mut P) -> tfplugin::Result<()> {
        let changed = async {
            let (op, (vm, id)) = (Operation::new(cx)?, split(part_id(prior).id.text())?);
            let _guard = op.exclusive(vm).await;
            let vm = op.info(vm).await?;
            prior.observe(&op, &vm, id).ok_or_else(|| {
                Failure::new("It was removed after the plan was made.")
                    .advise("Apply again to create it anew.")
            })?;
            set_id(planned, vm.id, id);
            planned.change(&op, &vm, id, prior).await
        };
        changed
            .await
            .map_err(|failure| explain("update", prior, failure))
    }

    async fn delete(cx: &Context, prior: &P) -> tfplugin::Result<()> {
        let removed = async {
            let (op, (vm, id)) = (Operation::new(cx)?, split(part_id(prior).id.text())?);
            let _guard = op.exclusive(vm).await;
            match op
                .find(vm)
                .await?
                .filter(|vm| prior.observe(&op, vm, id).is_some())
            {
                Some(vm) => prior.remove(&op, &vm, id).await,
                None => Ok(()),
            }
        };
        removed
            .await
            .map_err(|failure| explain("delete", prior, failure))
    }

    async fn import(_: &Context, id: &str) -> tfplugin::Result<P> {
        let mut part = P::default();
        let (vm, id) = split(id).map_err(|failure| explain("import", &part, failure))?;
        set_id(&mut part, vm, id);
        Ok(part)
    }
}

/// The ID of the one vector that `after` has and `before` has not, among those that `is_like` accepts.
fn added_id(
    before: &Vm,
    after: &Vm,
    name: &str,
    id_key: &str,
    is_like: impl Fn(&opennebula_client::Vector) -> bool,
) -> Option<u32> {
    let is_new = |vector: &&opennebula_client::Vector| {
        before
            .template
            .vectors(name)
            .all(|old| old.get(id_key) != vector.get(id_key))
    };
    after
        .template
        .vectors(name)
        .filter(is_new)
        .find(|vector| is_like(vector))?
        .parsed(id_key)
}
