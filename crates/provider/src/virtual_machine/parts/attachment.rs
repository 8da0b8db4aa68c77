//! Disks and NICs that live beside a VM's own blocks.

use opennebula_client::Vector;
use tfplugin::{Diagnostic, Diagnostics, Object, Path, Plan};

use super::{Part, Place};
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::shared::{codec, marker};
use crate::virtual_machine::devices::{Disk, Disks, Kind, Nic, Nics, single};
use crate::virtual_machine::power::Vm;

/// A disk on a VM that is declared elsewhere. The VM's own `disk` blocks leave it alone.
///
/// A change that would attach the disk again replaces this resource, which loses the disk's data
/// unless its image is persistent.
#[derive(Clone, Default, Object)]
pub struct DiskAttachment {
    #[flatten]
    place: Place,
    #[flatten(standalone)]
    disk: Disk,
}

/// A NIC on a VM that is declared elsewhere. The VM's own `nic` blocks leave it alone.
///
/// A change that would attach the NIC again replaces this resource.
#[derive(Clone, Default, Object)]
pub struct NicAttachment {
    #[flatten]
    place: Place,
    #[flatten(standalone)]
    nic: Nic,
}

trait Attachment: Object {
    type Kind: Kind;

    const NAME: &'static str;

    fn device(&self) -> &<Self::Kind as Kind>::Block;
    fn device_mut(&mut self) -> &mut <Self::Kind as Kind>::Block;
    fn check(&self, diagnostics: &mut Diagnostics);

    fn encode(&self) -> Vector {
        codec::encode_vector(Self::Kind::VECTOR, self.device())
    }
}

impl Attachment for DiskAttachment {
    type Kind = Disks;

    const NAME: &'static str = "opennebula_virtual_machine_disk";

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

impl<A: Attachment> Part for A {
    const NAME: &'static str = <A as Attachment>::NAME;
    const NOUN: &'static str = A::Kind::NOUN;

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.check(diagnostics);
    }

    fn plan(job: &Job<'_>, vm: &Vm, id: u32, plan: &mut Plan<Self>) -> Result<()> {
        let Some(prior) = &plan.prior else {
            return Ok(());
        };
        let held = single::find::<A::Kind>(vm, id, prior.device())
            .ok_or_else(|| Failure::new("It is gone.").advise("Plan again with a refresh."))?;
        if let Some(kept) =
            single::keep::<A::Kind>(job, held, prior.device(), plan.planned.device())?
        {
            *plan.planned.device_mut() = kept;
            plan.replace.clear();
            return Ok(());
        }
        job.cx.report(single::detach_warning::<A::Kind>(vm, held));
        Ok(())
    }

    async fn add(&mut self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        single::attach::<A::Kind>(job, vm, self.device_mut()).await
    }

    fn added(&self, _: &Vm, after: &Vm) -> Option<u32> {
        let record = codec::outputs(A::Kind::VECTOR, self.device());
        let mark = record.get(marker::KEY)?;
        after
            .template
            .vectors(A::Kind::VECTOR)
            .find(|device| device.get(marker::KEY) == Some(mark))?
            .parsed(A::Kind::ID)
    }

    fn observe(&self, job: &Job<'_>, vm: &Vm, id: u32) -> Option<Self> {
        let mut found = self.clone();
        *found.device_mut() = single::read::<A::Kind>(job, vm, id, self.device())?;
        Some(found)
    }

    async fn change(&self, job: &Job<'_>, vm: &Vm, id: u32, prior: &Self) -> Result<()> {
        let Some(held) = single::find::<A::Kind>(vm, id, prior.device()) else {
            return Ok(());
        };
        let written = if job.cx.is_unclaimed {
            Vector::new(A::Kind::VECTOR)
        } else {
            prior.encode()
        };
        A::Kind::edit(job, &mut vm.clone(), held, &written, &self.encode()).await
    }

    async fn remove(&self, job: &Job<'_>, vm: &Vm, id: u32) -> Result<()> {
        single::detach::<A::Kind>(job, vm, id).await
    }
}
