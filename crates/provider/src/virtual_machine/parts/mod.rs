//! Parts of a VM that are resources of their own.

mod attachment;
mod scheduled_action;
mod snapshot;

use std::marker::PhantomData;
use std::time::Duration;

pub use attachment::{DiskAttachment, NicAttachment};
use opennebula_client::VmId;
pub use scheduled_action::ScheduledAction;
pub use snapshot::Snapshot;
use tfplugin::{Attr, Diagnostic, Diagnostics, Object, Operation, Plan, Resource};

use super::power::Vm;
use crate::cloud::{Cloud, Cx, Job};
use crate::failure::{Failure, Result};
use crate::shared::{minutes, parse_id};

#[derive(Clone, Default, Object)]
pub struct Place {
    /// The VM's ID and the part's, as in `7:2`.
    #[output]
    id: Attr<String>,
    /// The VM that it belongs to.
    #[arg(required, on_change = Replace)]
    virtual_machine_id: Attr<VmId>,
}

impl Place {
    /// Plans that the part may get another ID.
    fn forget_id(part: &mut impl Object) {
        if let Some(place) = part.part_mut::<Self>() {
            place.id = Attr::Unknown;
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

/// A declaration that stands for a part of a VM. It flattens in [`Place`]. Each write has the VM's turn.
pub trait Part: Object {
    const NAME: &'static str;
    const NOUN: &'static str;

    fn validate(&self, _diagnostics: &mut Diagnostics) {}

    /// Refines the plan of a new part, or of a change to the one with this ID.
    fn plan(
        _cx: &Cx,
        _vm: VmId,
        _id: Option<u32>,
        _plan: &mut Plan<Self>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn add(&mut self, job: &Job<'_>, vm: &Vm) -> impl Future<Output = Result<()>> + Send;

    /// The ID of what `add` made, given the VM before and after.
    fn added(&self, before: &Vm, after: &Vm) -> Option<u32>;

    /// The part with this ID as the VM has it; none if it is gone, or the ID is another's by now.
    fn observe(&self, job: &Job<'_>, vm: &Vm, id: u32) -> Option<Self>;

    /// The ID that `observe` found it under, if it is known by more than its ID.
    fn current_id(&self) -> Option<u32> {
        None
    }

    fn change(
        &mut self,
        _job: &Job<'_>,
        _vm: &Vm,
        _id: u32,
        _prior: &mut Self,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn remove(&self, job: &Job<'_>, vm: &Vm, id: u32) -> impl Future<Output = Result<()>> + Send;
}

/// The resource for a [`Part`].
pub struct OnVm<P>(PhantomData<P>);

fn place(part: &impl Part) -> Place {
    part.part().cloned().unwrap_or_default()
}

fn settle_in(part: &mut impl Part, vm: VmId, id: u32) {
    if let Some(place) = part.part_mut() {
        *place = Place {
            id: format!("{vm}:{id}").into(),
            virtual_machine_id: vm.into(),
        };
    }
}

fn explain<P: Part>(verb: &str, part: &P, failure: Failure) -> Diagnostic {
    failure.explain(verb, subject(part))
}

fn subject<P: Part>(part: &P) -> String {
    let place = place(part);
    match (split(place.id.text()), place.virtual_machine_id.get()) {
        (Ok((vm, id)), _) => format!("{} {id} of virtual machine {vm}", P::NOUN),
        (_, Some(vm)) => format!("a {} of virtual machine {vm}", P::NOUN),
        (_, None) => format!("the {}", P::NOUN),
    }
}

impl<P: Part> Resource for OnVm<P> {
    type Provider = Cloud;
    type Model = P;

    const NAME: &'static str = P::NAME;
    const TIMEOUTS: &'static [(Operation, Duration)] = &[
        (Operation::Create, minutes(20)),
        (Operation::Update, minutes(20)),
        (Operation::Delete, minutes(20)),
    ];

    fn validate(config: &P, diagnostics: &mut Diagnostics) {
        config.validate(diagnostics);
    }

    async fn plan(cx: &Cx, plan: &mut Plan<P>) -> tfplugin::Result<()> {
        let is_unchanged = |prior: &P| prior.to_value() == plan.planned.to_value();
        let Some(vm) = place(&plan.planned).virtual_machine_id.value() else {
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
                .map(|prior| split(place(prior).id.text()));
            P::plan(cx, vm, ids.transpose()?.map(|(_, id)| id), plan).await
        };
        refined
            .await
            .or_else(|failure| failure.end_plan(cx, plan, subject))
    }

    async fn create(cx: &Cx, planned: &mut P) -> tfplugin::Result<()> {
        let created = async {
            let job = Job::new(cx)?;
            let vm = place(planned)
                .virtual_machine_id
                .value()
                .ok_or_else(|| Failure::new("`virtual_machine_id` is not set."))?;
            let _turn = job.exclusive(vm).await;
            let before = job.info(vm).await?;
            let outcome = planned.add(&job, &before).await;
            // Whatever became of the call, a part that exists must reach the state.
            let after = job
                .insist(|client| async move { client.info(vm).await })
                .await;
            let id = after
                .as_ref()
                .ok()
                .and_then(|after| planned.added(&before, after));
            id.inspect(|id| settle_in(planned, vm, *id));
            outcome?;
            after?;
            id.map(drop)
                .ok_or_else(|| Failure::new("The server accepted it, but does not list it."))
        };
        created
            .await
            .map_err(|failure| explain("create", planned, failure))
    }

    async fn read(cx: &Cx, expected: &P) -> tfplugin::Result<Option<P>> {
        let read = async {
            let (job, (vm, id)) = (Job::new(cx)?, split(place(expected).id.text())?);
            let mut found = job
                .look(vm)
                .await?
                .and_then(|vm| expected.observe(&job, &vm, id));
            if let Some(found) = &mut found {
                settle_in(found, vm, found.current_id().unwrap_or(id));
            }
            Ok(found)
        };
        read.await
            .map_err(|failure| explain("read", expected, failure))
    }

    async fn update(cx: &Cx, prior: &mut P, planned: &mut P) -> tfplugin::Result<()> {
        let changed = async {
            let (job, (vm, id)) = (Job::new(cx)?, split(place(prior).id.text())?);
            let _turn = job.exclusive(vm).await;
            let vm = job.info(vm).await?;
            prior.observe(&job, &vm, id).ok_or_else(|| {
                Failure::new("It was removed after the plan was made.")
                    .advise("Apply again to create it anew.")
            })?;
            settle_in(planned, vm.id, id);
            planned.change(&job, &vm, id, prior).await
        };
        changed
            .await
            .map_err(|failure| explain("update", prior, failure))
    }

    async fn delete(cx: &Cx, prior: &P) -> tfplugin::Result<()> {
        let removed = async {
            let (job, (vm, id)) = (Job::new(cx)?, split(place(prior).id.text())?);
            let _turn = job.exclusive(vm).await;
            match job
                .find(vm)
                .await?
                .filter(|vm| prior.observe(&job, vm, id).is_some())
            {
                Some(vm) => prior.remove(&job, &vm, id).await,
                None => Ok(()),
            }
        };
        removed
            .await
            .map_err(|failure| explain("delete", prior, failure))
    }

    async fn import(_: &Cx, id: &str) -> tfplugin::Result<P> {
        let mut part = P::default();
        let (vm, id) = split(id).map_err(|failure| explain("import", &part, failure))?;
        settle_in(&mut part, vm, id);
        Ok(part)
    }
}

/// The ID of the one vector that `after` has and `before` has not, among those that `is_like` accepts.
fn newcomer(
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
