//! A VM whose disks are persistent copies of its template's.
//!
//! The server's own option also copies the template, and the images of the VM's blocks. So we make the copies.

use opennebula_client::kind::Image;
use opennebula_client::{ImageId, ImageType, Template, Vector};
use opennebula_runtime::image;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::device::id_of;
use opennebula_runtime::vm::source::Reference;
use opennebula_runtime::vm::{Vm, hotplug};
use tfplugin::{Diagnostic, Diagnostics};

use super::VirtualMachine;
use super::changes::REPLACE;
use super::model::Machine;
use crate::framework::{Context, Failure, Operation, Result};

const ARGUMENT: &str = "persistent_copies";
/// On the disk of a copy: the size in MB that its template asks for, or 0.
const COPY_KEY: &str = "TF_COPY_SIZE";

pub fn validate(vm: &VirtualMachine, diagnostics: &mut Diagnostics) {
    let machine = &vm.machine;
    let replaces_disks = !machine.disks.disk.items().is_empty()
        && !machine.keeps_template_devices()
        && !machine.template_devices.is_unknown();
    let detail = if !vm.persistent_copies.is_true() {
        return;
    } else if vm.template_id.is_unset() {
        "It needs `template_id`."
    } else if machine.name.is_unset() {
        "It needs `name`, after which the copies are called."
    } else if replaces_disks {
        "`disk` blocks replace the template's disks, which leaves nothing to copy. Set `template_devices = \"keep\"`."
    } else {
        return;
    };
    diagnostics.push(Diagnostic::invalid(ARGUMENT, detail));
}

pub fn check_unchanged(
    cx: &Context,
    prior: &VirtualMachine,
    planned: &VirtualMachine,
) -> Result<()> {
    if planned.persistent_copies.is_true() && !prior.persistent_copies.is_true() && !cx.is_imported
    {
        return Err(
            Failure::new("Only a new VM can be given persistent copies.")
                .advise(REPLACE)
                .at(ARGUMENT),
        );
    }
    Ok(())
}

/// Makes the disks of `template` use copies, whose IDs it adds to `copies`. Nothing writes to a CD, so that needs none.
pub async fn make(
    op: &Operation<'_>,
    machine: &Machine,
    template: &mut Template,
    copies: &mut Vec<ImageId>,
) -> Result<()> {
    for (index, disk) in Vec::from_iter(template.vectors_mut("DISK"))
        .into_iter()
        .enumerate()
    {
        let Some(reference) = Reference::of(disk) else {
            continue;
        };
        let original = op.info(reference.resolve::<Image>(op).await?).await?;
        if original.image_type() == ImageType::Cdrom {
            continue;
        }
        if machine.pending.is_true() && disk.parsed("SIZE") > Some(original.size()) {
            let reason = "The template asks for a disk that is larger than its image, and a persistent copy grows only on a VM that has been deployed.";
            return Err(Failure::new(reason)
                .advise("Leave `pending` out.")
                .at(ARGUMENT));
        }
        let name = format!("{}-disk-{index}", machine.name.text());
        let copy = image::persistent_copy(op, original.id, &name).await;
        let copy = copy.map_err(|error| {
            Failure::from(error)
                .during(format!("copy {original}"))
                .at(ARGUMENT)
        })?;
        copies.push(copy);
        // The server attaches a persistent image only as it is.
        let size = disk.remove("SIZE").unwrap_or_else(|| "0".into());
        disk.retain(|key, _| !matches!(key, "IMAGE" | "IMAGE_UID" | "IMAGE_UNAME"));
        disk.set("IMAGE_ID", copy);
        disk.set(COPY_KEY, size);
    }
    Ok(())
}

/// Gives each copy the size that the template asks for.
pub async fn grow(op: &Operation<'_>, vm: &mut Vm) -> Result<()> {
    let lack = |disk: &Vector| {
        let size = disk.parsed::<u64>(COPY_KEY)?;
        if Some(size) > disk.parsed("SIZE") {
            Some((id_of(disk)?, size))
        } else {
            None
        }
    };
    for (disk, size) in Vec::from_iter(vm.disks().filter_map(lack)) {
        let grown = hotplug::grow(op, vm, disk, size).await;
        grown.map_err(|error| Failure::from(error).during(format!("grow disk {disk}")))?;
    }
    Ok(())
}

/// A replacement finds the copies by its name, so they follow that.
pub async fn rename(op: &Operation<'_>, vm: &Vm, name: &str) -> Result<()> {
    for id in copies_of(vm) {
        let held = op.info(id).await?.name;
        let Some((old, rest)) = held
            .rsplit_once("-disk-")
            .filter(|(_, rest)| rest.contains("-of-"))
        else {
            continue;
        };
        if old != name {
            let renamed = op.rename(id, &format!("{name}-disk-{rest}")).await;
            renamed.map_err(|error| {
                Failure::from(error).during(format!("rename its copy, image {id}"))
            })?;
        }
    }
    Ok(())
}

/// For the plan of a replacement.
pub fn warn_of_fresh_copies(cx: &Context, prior: &VirtualMachine, planned: &VirtualMachine) {
    let keeps_them =
        planned.persistent_copies.is_true() && prior.machine.name == planned.machine.name;
    if prior.persistent_copies.is_true() && !keeps_them {
        cx.report(Diagnostic::warning(
            format!("The replacement of {:?} starts from fresh disks", prior.machine.name.text()),
            "It gets the old VM's persistent copies only under the same name, and with `persistent_copies` still set. They stay on the server. To keep them in use, rename the VM in an apply of its own first.",
        ));
    }
}

fn copies_of(vm: &Vm) -> Vec<ImageId> {
    let is_copy =
        |disk: &&Vector| disk.get(COPY_KEY).is_some() && disk.get("PERSISTENT") == Some("YES");
    vm.disks()
        .filter(is_copy)
        .filter_map(|disk| disk.parsed("IMAGE_ID"))
        .collect()
}

fn stay(copies: &[ImageId]) -> String {
    let images = listed(copies.iter().map(|id| format!("image {id}")));
    format!(
        "No state has its persistent copies: {images}. The next VM of this name gets them again. If their data can go, delete them with `oneimage delete`."
    )
}

pub fn mention(failure: Failure, copies: &[ImageId]) -> Failure {
    if copies.is_empty() {
        failure
    } else {
        failure.also(stay(copies))
    }
}

pub fn warn_of_leftovers(cx: &Context, vm: &Vm) {
    let copies = copies_of(vm);
    if !copies.is_empty() {
        cx.report(Diagnostic::warning(
            format!("The disks of {vm} outlive it"),
            stay(&copies),
        ));
    }
}
