//! What the parts of a VM do alike, as sub-resources.

use opennebula_client::VmId;
use opennebula_runtime::vm::Vm;
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Diagnostics, Model, Plan};

use crate::arguments::{lock, parse_id};
use crate::framework::{Context, Failure, Operation, Result, Timeouts, minutes};
use crate::resources::sub_resource::{SubResource, given, removed_meanwhile};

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
    pub fn forget_id(part: &mut impl Model) {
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

/// A declaration that stands for a part of a VM. It flattens in [`PartId`]. Nothing else in this run
/// changes the VM during one of its writes.
pub trait VmPart: Model {
    const NAME: &'static str;
    const NOUN: &'static str;
    const USES_IMAGES: bool = false;

    fn validate(&self, _diagnostics: &mut Diagnostics) {}

    /// Refines the plan of a new part, or of a change to the one with this ID.
    fn plan_on(
        _cx: &Context,
        _vm: VmId,
        _id: Option<u32>,
        _plan: &mut Plan<Self>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Warns of what removing the part with this ID does to the VM.
    fn plan_removal_from(
        &self,
        _op: &Operation<'_>,
        _vm: VmId,
        _id: u32,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn add_to(&mut self, op: &Operation<'_>, vm: &Vm) -> impl Future<Output = Result<()>> + Send;

    /// The ID of what `add_to` made, given the VM before and after.
    fn new_id(&self, before: &Vm, after: &Vm) -> Option<u32>;

    /// The part with this ID as the VM has it; none if it is gone, or the ID is another's by now.
    fn observe_on(&self, op: &Operation<'_>, vm: &Vm, id: u32) -> Option<Self>;

    /// The ID that `observe_on` found it under, if it is known by more than its ID.
    fn current_id(&self) -> Option<u32> {
        None
    }

    fn change(
        &mut self,
        _op: &Operation<'_>,
        _vm: &Vm,
        _id: u32,
        _prior: &mut Self,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn remove_from(
        &self,
        op: &Operation<'_>,
        vm: &Vm,
        id: u32,
    ) -> impl Future<Output = Result<()>> + Send;
}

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

impl<P: VmPart> SubResource for P {
    const NAME: &'static str = <P as VmPart>::NAME;
    const USES_IMAGES: bool = <P as VmPart>::USES_IMAGES;
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(20)),
        (Update, minutes(20)),
        (Delete, minutes(20)),
    ];

    fn subject(&self) -> String {
        match (ids_of(self), part_id(self).virtual_machine_id.get()) {
            (Ok((vm, id)), _) => format!("{} {id} of virtual machine {vm}", P::NOUN),
            (_, Some(vm)) => format!("a {} of virtual machine {vm}", P::NOUN),
            (_, None) => format!("the {}", P::NOUN),
        }
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        VmPart::validate(self, diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<P>) -> Result<()> {
        let is_unchanged = |prior: &P| prior.to_value() == plan.planned.to_value();
        let Some(vm) = part_id(&plan.planned).virtual_machine_id.value() else {
            return Ok(());
        };
        if plan.prior.as_ref().is_some_and(is_unchanged)
            || plan.replace.contains(&"virtual_machine_id".into())
        {
            return Ok(());
        }
        let ids = plan.prior.as_ref().map(ids_of).transpose()?;
        P::plan_on(cx, vm, ids.map(|(_, id)| id), plan).await
    }

    async fn plan_removal(&self, op: &Operation<'_>) -> Result<()> {
        let (vm, id) = ids_of(self)?;
        self.plan_removal_from(op, vm, id).await
    }

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut P>) -> Result<()> {
        let Some(prior) = prior else {
            return create(op, self).await;
        };
        let (vm, id) = ids_of(prior)?;
        let _guard = op.exclusive(vm).await;
        let vm = op.find(vm).await?.ok_or_else(removed_meanwhile)?;
        prior
            .observe_on(op, &vm, id)
            .ok_or_else(removed_meanwhile)?;
        set_id(self, vm.id, id);
        lock::lifted(op, &vm, self.change(op, &vm, id, prior)).await
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<P>> {
        let (vm, id) = ids_of(self)?;
        let mut found = op
            .look_at_whole(vm)
            .await?
            .and_then(|vm| self.observe_on(op, &vm, id));
        if let Some(found) = &mut found {
            set_id(found, vm, found.current_id().unwrap_or(id));
        }
        Ok(found)
    }

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        let (vm, id) = ids_of(self)?;
        let _guard = op.exclusive(vm).await;
        match op.find(vm).await? {
            Some(vm) if self.observe_on(op, &vm, id).is_some() => {
                lock::check_unlocked(&vm)?;
                self.remove_from(op, &vm, id).await
            }
            _ => Ok(()),
        }
    }

    fn from_import_id(_: &Context, id: &str) -> Result<P> {
        let ((vm, id), mut part) = (split(id)?, P::default());
        set_id(&mut part, vm, id);
        Ok(part)
    }
}

fn ids_of(part: &impl VmPart) -> Result<(VmId, u32)> {
    split(part_id(part).id.text())
}

async fn create(op: &Operation<'_>, planned: &mut impl VmPart) -> Result<()> {
    let vm = given(&part_id(planned).virtual_machine_id, "virtual_machine_id")?;
    let _guard = op.exclusive(vm).await;
    let before = op.find(vm).await?.ok_or_else(|| {
        Failure::new("The VM does not exist, or was terminated.")
            .advise("If that was after the plan was made, plan and apply again.")
    })?;
    let outcome = lock::lifted(op, &before, planned.add_to(op, &before)).await;
    // Whatever became of the call, a part that exists must reach the state.
    let after = op
        .retry_on_cleanup(|client| async move { client.info(vm).await })
        .await;
    if let Ok(after) = &after
        && let Some(id) = planned.new_id(&before, after)
    {
        set_id(planned, vm, id);
        return outcome;
    }
    outcome?;
    after?;
    Err(Failure::new(
        "The server accepted it, but does not list it.",
    ))
}

/// The ID of the one vector that `after` has and `before` has not, among those that `is_like` accepts.
pub fn added_id(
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
