//! One device by itself, for the resources that attach one to a VM declared elsewhere.

use opennebula_client::Vector;
use tfplugin::{Diagnostic, Path};

use super::fit::{Device, SHRINK, Wish};
use super::{Kind, apply, id_of, observe, plan};
use crate::cloud::Job;
use crate::failure::Result;
use crate::shared::{codec, marker};
use crate::virtual_machine::power::Vm;

/// What the marker of such a device starts with, so that the VM's own resource passes it over.
const PREFIX: &str = "attachment-";

pub fn is_attachment(device: &Vector) -> bool {
    device
        .get(marker::KEY)
        .is_some_and(|mark| mark.starts_with(PREFIX))
}

/// The device with this ID, if it is the one that `block` has on record. An import has no record yet.
pub fn find<'a, K: Kind>(vm: &'a Vm, id: u32, block: &K::Block) -> Option<&'a Vector> {
    let record = observe::record::<K>(block).with(K::ID, id);
    vm.template.vectors(K::VECTOR).find(|device| {
        id_of::<K>(device) == Some(id) && observe::is_record_of::<K>(&record, device)
    })
}

pub fn read<K: Kind>(job: &Job<'_>, vm: &Vm, id: u32, block: &K::Block) -> Option<K::Block> {
    let device = find::<K>(vm, id, block)?;
    Some(if job.is_import() {
        observe::import::<K>(device)
    } else {
        observe::as_held::<K>(block, device)
    })
}

/// The planned block if `held` can become it in place.
pub fn keep<K: Kind>(
    job: &Job<'_>,
    held: &Vector,
    prior: &K::Block,
    planned: &K::Block,
) -> Result<Option<K::Block>> {
    let (wish, written) = (
        Wish::of::<K>(planned),
        codec::encode_vector(K::VECTOR, prior),
    );
    match wish
        .fit::<K>(
            &Device {
                held,
                written: Some(written.clone()),
            },
            job.cx.is_unclaimed,
        )
        .cost()
    {
        Some(cost) if cost >= SHRINK => Err(plan::shrink::<K>(&Path::default(), &wish, held)),
        Some(_) => Ok(Some(observe::with_outputs::<K>(planned, held, |key| {
            wish.edits::<K>(key, held, &written)
        }))),
        None => Ok(None),
    }
}

pub fn detach_warning<K: Kind>(vm: &Vm, device: &Vector) -> Diagnostic {
    let summary = format!(
        "This plan detaches {} from {vm}",
        super::describe::<K>(device)
    );
    Diagnostic::warning(
        summary,
        format!("The change cannot be made in place. {}", K::LOSS),
    )
}

pub async fn attach<K: Kind>(job: &Job<'_>, vm: &Vm, block: &mut K::Block) -> Result<()> {
    let device = apply::mark::<K>(block, PREFIX);
    let held = apply::attach::<K>(job, &mut vm.clone(), &device).await?;
    apply::warn_of_overrides::<K>(
        job,
        &Path::default(),
        &held,
        &Vector::new(K::VECTOR),
        &device,
    );
    Ok(())
}

pub async fn detach<K: Kind>(job: &Job<'_>, vm: &Vm, id: u32) -> Result<()> {
    apply::detach::<K>(job, &mut vm.clone(), id).await
}
