//! Disks and NICs that live beside a VM's own blocks.

use opennebula_client::{Vector, VmId};
use opennebula_runtime::marker::attachment_prefix;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm;
use opennebula_runtime::vm::device::{DeviceKind, id_of};
use opennebula_runtime::vm::hotplug::find_marked;
use opennebula_runtime::vm::{Power, Vm};
use tfplugin::{Diagnostic, Diagnostics, Model, Path, Plan};

use super::part::{PartId, VmPart};
use super::removal;
use crate::framework::{Context, Failure, Operation, Result, codec};
use crate::resources::virtual_machine::changes::{
    ChangeSet, Observed, Owner, Runner, has_lost_lease, replacement_for_unknown,
};
use crate::resources::virtual_machine::devices::assignment::Assignment;
use crate::resources::virtual_machine::devices::kind::BlockKind;
use crate::resources::virtual_machine::devices::lists::{
    DeviceLists, recorded, recorded_id, unknown_keys, with_outputs,
};
use crate::resources::virtual_machine::devices::matching::{DesiredDevice, Device, Origin};
use crate::resources::virtual_machine::devices::{Disk, Disks, Nic, Nics, observe};
use crate::resources::virtual_machine::record::{marked, with_edits};

/// A disk on a VM that is declared elsewhere. The VM's own `disk` blocks leave it alone.
///
/// Another image or `volatile_type` replaces this resource, which loses the disk's data unless its
/// image is persistent. Other changes keep the data, or are refused.
#[derive(Clone, Default, Model)]
pub struct DiskAttachment {
    #[flatten]
    part_id: PartId,
    #[flatten]
    disk: Disk,
}

/// A NIC on a VM that is declared elsewhere. The VM's own `nic` blocks leave it alone.
///
/// Another network or address replaces this resource. Other changes keep the address, although the
/// NIC may be attached again, which gives this resource another `id`.
#[derive(Clone, Default, Model)]
pub struct NicAttachment {
    #[flatten]
    part_id: PartId,
    #[flatten]
    nic: Nic,
}

trait Attachment: Model {
    type Kind: DeviceLists;

    const NAME: &'static str;
    const NOUN: &'static str;

    fn device(&self) -> &<Self::Kind as DeviceLists>::Block;
    fn device_mut(&mut self) -> &mut <Self::Kind as DeviceLists>::Block;
    fn check(&self, diagnostics: &mut Diagnostics);

    fn encode(&self) -> Vector {
        Self::Kind::encode(self.device())
    }

    /// Its device. An import has only the ID to go by.
    fn find<'a>(&self, vm: &'a Vm, id: u32) -> Option<&'a Vector> {
        let kind = Self::Kind::KIND;
        let record = observe::record::<Self::Kind>(self.device()).with(kind.id_key(), id);
        let mut devices = vm.template.vectors(kind.vector());
        devices.find(|device| observe::is_record_of(&record, device))
    }
}

impl Attachment for DiskAttachment {
    type Kind = Disks;

    const NAME: &'static str = "opennebula_virtual_machine_disk";
    const NOUN: &'static str = "disk";

    fn device(&self) -> &Disk {
        &self.disk
    }

    fn device_mut(&mut self) -> &mut Disk {
        &mut self.disk
    }

    fn check(&self, diagnostics: &mut Diagnostics) {
        let spec = &self.disk.spec;
        spec.validate(&Path::default(), diagnostics);
        if !spec.has_image() && spec.volatile_type.is_unset() {
            diagnostics.push(Diagnostic::invalid(
                "image_id",
                "A disk needs `image_id`, `image` or `volatile_type`.",
            ));
        }
    }
}

impl Attachment for NicAttachment {
    type Kind = Nics;

    const NAME: &'static str = "opennebula_virtual_machine_nic";
    const NOUN: &'static str = "NIC";

    fn device(&self) -> &Nic {
        &self.nic
    }

    fn device_mut(&mut self) -> &mut Nic {
        &mut self.nic
    }

    fn check(&self, diagnostics: &mut Diagnostics) {
        self.nic.spec.validate(&Path::default(), diagnostics);
        if self.nic.spec.lease.network_id.is_unset() {
            let detail = "It needs a network. The scheduler chooses one only for the NICs that a VM is made with.";
            diagnostics.push(Diagnostic::invalid("network_id", detail));
        }
    }
}

/// The change set that takes the VM from having `prior` to having `planned`.
async fn changes<A: Attachment>(
    op: &Operation<'_>,
    vm: &Vm,
    prior: Option<(&A, u32)>,
    planned: Option<&A>,
) -> Result<ChangeSet> {
    let origin = if op.cx.is_unclaimed {
        Origin::Imported
    } else {
        Origin::Configured
    };
    let device = match prior {
        Some((prior, id)) => match prior.find(vm, id) {
            Some(held) => Some(Device::of_block(held, prior.encode(), origin)),
            None if has_lost_lease(op.cx) => None,
            None => return Err(Failure::new("It is gone.").advise("Plan again with a refresh.")),
        },
        None => None,
    };
    let block = planned.map(|planned| DesiredDevice::of::<A::Kind>(planned.device()));
    let mut observed = Observed::of(op, vm).await?;
    if let Some(block) = &block {
        observed
            .look_up(op, std::slice::from_ref(&block.wanted))
            .await?;
    }
    let mut changes = ChangeSet::for_attachment(A::Kind::KIND, device, block, &observed);
    changes.mark(&attachment_prefix(vm.id));
    Ok(changes)
}

fn assignment<A: Attachment>(changes: &ChangeSet) -> &Assignment {
    match A::Kind::KIND {
        DeviceKind::Disk => &changes.disks,
        _ => &changes.nics,
    }
}

fn forget_outputs<A: Attachment>(planned: &mut A) {
    *planned.device_mut() = with_outputs(planned.device(), &planned.encode(), |_| true);
    PartId::forget_id(planned);
}

/// The arguments whose change asks for another device.
fn other_identity<A: Attachment>(prior: &A, planned: &A) -> Vec<Path> {
    let (kind, before, after) = (A::Kind::KIND, prior.to_value(), planned.to_value());
    let arguments =
        codec::arguments(kind.schema()).filter(|(key, _)| kind.identity_keys().contains(key));
    let names = arguments.map(|(_, member)| member.name);
    names
        .filter(|name| before.get(name) != after.get(name))
        .map(Path::from)
        .collect()
}

impl<A: Attachment> VmPart for A {
    const NAME: &'static str = <A as Attachment>::NAME;
    const NOUN: &'static str = <A as Attachment>::NOUN;
    const USES_IMAGES: bool = true;

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.check(diagnostics);
    }

    async fn plan_on(cx: &Context, vm: VmId, id: Option<u32>, plan: &mut Plan<Self>) -> Result<()> {
        let prior = plan.prior.clone().zip(id);
        let Ok(op) = Operation::new(cx) else {
            if let Some((prior, _)) = &prior {
                let held = recorded::<A::Kind>(prior.device());
                let device = Device::of_block(&held, prior.encode(), Origin::Configured);
                let difference =
                    DesiredDevice::of::<A::Kind>(plan.planned.device()).compare(&device);
                if difference.is_none_or(|difference| difference.may_fail) {
                    plan.replace = other_identity(prior, &plan.planned);
                }
                forget_outputs(&mut plan.planned);
            }
            return Ok(());
        };
        let Some(vm) = op.find(vm).await? else {
            return Ok(());
        };
        let before = prior.as_ref().map(|(prior, id)| (prior, *id));
        let changes = changes(&op, &vm, before, Some(&plan.planned)).await?;
        if let Some((prior, _)) = &prior {
            match assignment::<A>(&changes).kept().next() {
                Some((_, _, kept)) => {
                    let will_change = |key: &str| kept.will_change(key);
                    *plan.planned.device_mut() =
                        with_outputs(plan.planned.device(), &kept.device.held, will_change);
                    if will_change(A::Kind::KIND.id_key()) {
                        PartId::forget_id(&mut plan.planned);
                    }
                }
                None if assignment::<A>(&changes).leaving.is_empty() => {
                    forget_outputs(&mut plan.planned)
                }
                // A replacement detaches first, so a new device that cannot be attached prevents it.
                None if changes.refusals.is_empty() && !cx.provider.is_applying() => {
                    plan.replace = other_identity(prior, &plan.planned)
                }
                // If this apply then frees the new device, it is swapped in place.
                None => forget_outputs(&mut plan.planned),
            }
            let (kind, unknown) = (A::Kind::KIND, unknown_keys(plan.planned.device()));
            if !plan.replace.is_empty()
                && unknown.iter().any(|key| kind.identity_keys().contains(key))
            {
                let subject = format!("{} {} of {vm}", kind.noun(), id.unwrap_or_default());
                cx.report(replacement_for_unknown(
                    subject,
                    listed(plan.replace.iter().map(|it| format!("`{it}`"))),
                ));
            }
            if let Some(refusal) = changes.refusal() {
                return Err(refusal);
            }
        }
        changes
            .warning(&vm)
            .into_iter()
            .for_each(|warning| cx.report(warning));
        Ok(())
    }

    async fn plan_removal_from(&self, op: &Operation<'_>, vm: VmId, id: u32) -> Result<()> {
        let Some(vm) = op.look_at_whole(vm).await? else {
            return Ok(());
        };
        match Power::of(&vm) {
            Power::Running | Power::Poweroff => {}
            Power::Hold | Power::Failed => op.cx.report(removal::staying(&vm, A::Kind::KIND, id)),
            _ => {
                let warning = changes(op, &vm, Some((self, id)), None).await?.warning(&vm);
                warning
                    .into_iter()
                    .for_each(|warning| op.cx.report(warning));
            }
        }
        Ok(())
    }

    async fn add_to(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let vm = vm::wait_until_at_rest(op, vm.id).await?;
        let changes = changes(op, &vm, None, Some(self)).await?;
        let request = changes.requests_of(A::Kind::KIND, Owner::Block(0)).next();
        if let Some(request) = request {
            *self.device_mut() = marked(self.device(), request);
        }
        let mut runner = Runner::new(op, &vm, &changes);
        runner.run().await?;
        if let Some(held) = request.and_then(|request| find_marked(&runner.vm, request)) {
            let none = Vector::new(held.name());
            observe::warn_of_overrides(op.cx, &Path::default(), held, &none, &self.encode());
        }
        Ok(())
    }

    fn new_id(&self, _: &Vm, after: &Vm) -> Option<u32> {
        id_of(find_marked(
            after,
            &codec::outputs(A::Kind::KIND.vector(), self.device()),
        )?)
    }

    fn observe_on(&self, op: &Operation<'_>, vm: &Vm, id: u32) -> Option<Self> {
        let mut found = self.clone();
        let Some(held) = self.find(vm, id) else {
            // It stays in the state without its NIC, so that the next apply can ask for the address.
            let record = observe::record::<A::Kind>(self.device());
            *found.device_mut() = marked(&Default::default(), &record);
            return if has_lost_lease(op.cx) {
                Some(found)
            } else {
                None
            };
        };
        observe::warn_of_departures(op.cx, vm, &self.encode(), held);
        *found.device_mut() = match op.is_import() {
            true => observe::import(held),
            false => observe::as_held(self.device(), held),
        };
        Some(found)
    }

    fn current_id(&self) -> Option<u32> {
        recorded_id::<A::Kind>(self.device())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        vm: &Vm,
        id: u32,
        prior: &mut Self,
    ) -> Result<()> {
        let vm = vm::wait_until_at_rest(op, vm.id).await?;
        let changes = changes(op, &vm, Some((prior, id)), Some(self)).await?;
        if let Some(refusal) = changes.refusal() {
            return Err(refusal);
        }
        let mut runner = Runner::new(op, &vm, &changes);
        let outcome = runner.run().await;
        let is_there = |request: &&Vector| find_marked(&runner.vm, request).is_some();
        let attached = changes
            .requests_of(A::Kind::KIND, Owner::Block(0))
            .find(is_there);
        let old = prior.find(&vm, id);
        let is_detached = prior.find(&runner.vm, id).is_none();
        let put_back = old.and_then(|held| changes.put_back_of(held));
        // Whatever became of the steps, each side must name the device that the VM now has.
        if let Some(request) = attached {
            *self.device_mut() = marked(self.device(), request);
            *prior.device_mut() = self.device().clone();
        } else if let Some(request) = put_back.filter(|it| is_detached || is_there(it)) {
            *prior.device_mut() = marked(prior.device(), request);
        } else if let Some(held) = old {
            *prior.device_mut() = with_edits(prior.device(), self.device());
            *self.device_mut() = with_outputs(self.device(), held, |_| false);
        }
        outcome
    }

    async fn remove_from(&self, op: &Operation<'_>, vm: &Vm, id: u32) -> Result<()> {
        let detach = async |vm: &Vm| {
            let changes = changes(op, vm, Some((self, id)), None).await?;
            Runner::new(op, vm, &changes).run().await
        };
        removal::unless_stuck(op, vm, A::Kind::KIND, id, detach).await
    }
}
