//! Deleting an image, or retiring one that VMs still run on.

use opennebula_client::{ImageState, Object, Progress, Template, UpdateMode, kind};
use opennebula_runtime::text::listed;
use opennebula_runtime::{conditions, marker, wait};
use tfplugin::Diagnostic;

use crate::arguments::lock;
use crate::framework::{Operation, Result, in_use};

const IN_USE: &str = "Remove the disks that use it and apply, then try again. To replace an image that VMs use, give the new one another name and set `create_before_destroy` in its `lifecycle` block. To let those VMs keep running on the old one, apply `retire_if_in_use = true` first.";

const GROUP_IN_USE: &str = "Terminate them or detach the disk, then try again. To replace a resource whose images VMs use, give the new one another name and set `create_before_destroy` in its `lifecycle` block.";

/// The most that a name may have.
const NAME_BYTES: usize = 128;

/// Frees its name, and takes it out of every search by `tags`.
pub async fn retire(
    op: &Operation<'_>,
    image: &Object<kind::Image>,
    tags: &Template,
) -> Result<()> {
    let prefix = format!("retired-{}-", image.id);
    let mut name = format!("{prefix}{}", image.name.trim_start_matches(&prefix));
    name.truncate(name.floor_char_boundary(NAME_BYTES));
    let mut template = image.editable();
    template
        .retain(|attribute| attribute.name() != marker::KEY && !tags.contains(attribute.name()));
    op.update(image.id, &template, UpdateMode::Replace).await?;
    op.rename(image.id, &name).await?;
    let vms = listed(image.vms().iter().map(|id| format!("virtual machine {id}")));
    op.cx.report(Diagnostic::warning(
        format!("The {image} is retired"),
        format!("It stays on the server as {name:?}, for {vms}. Once no VM uses it, delete it with `oneimage delete {}`.", image.id),
    ));
    Ok(())
}

/// Refuses before anything is deleted, if one of the objects that go together cannot.
pub async fn check_deletable(
    op: &Operation<'_>,
    images: &[Object<kind::Image>],
    templates: &[Object<kind::VmTemplate>],
) -> Result<()> {
    templates.iter().try_for_each(lock::check_unlocked)?;
    for image in images {
        lock::check_unlocked(image)?;
        let freed = in_use::wait_until_free(op, &image.vms(), Vec::new(), GROUP_IN_USE).await;
        freed.map_err(|failure| failure.concerning(image))?;
    }
    Ok(())
}

/// Deletes images and the templates that use them.
pub async fn delete_with_templates(
    op: &Operation<'_>,
    images: &[Object<kind::Image>],
    templates: &[Object<kind::VmTemplate>],
) -> Result<()> {
    check_deletable(op, images, templates).await?;
    for template in templates {
        op.delete(template.id).await?;
    }
    for image in images {
        delete(op, image).await?;
    }
    Ok(())
}

/// Deletes it, and returns when it is gone.
pub async fn delete(op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
    in_use::wait_until_free(op, &image.vms(), Vec::new(), IN_USE).await?;
    if conditions::image_idle(Some(image)) != Progress::Done(()) {
        op.wait(image.id, "to be free", conditions::image_idle)
            .await?;
    }
    match image.state() {
        ImageState::Delete => {}
        // Only force removes an image whose copy is unfinished, or whose driver failed.
        ImageState::Locked | ImageState::Error => match op.delete(image.id).await {
            Err(error) if error.code().is_some() && !error.is_unauthorized() => {
                force_delete(op, image).await?
            }
            outcome => outcome?,
        },
        _ => op.delete(image.id).await?,
    }
    match wait::until_deleted(op, image.id, conditions::image_deleted).await {
        Err(_) if image.state() == ImageState::Error => Ok(op.image_force_delete(image.id).await?),
        outcome => Ok(outcome?),
    }
}

/// Only an administrator may cut a copy short, so anyone else waits for its end.
async fn force_delete(op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
    match op.image_force_delete(image.id).await {
        Err(error) if error.is_unauthorized() && image.state() == ImageState::Locked => {}
        outcome => return Ok(outcome?),
    }
    let is_copied = |seen: Option<&Object<kind::Image>>| match seen {
        Some(image) if image.state() == ImageState::Locked => {
            Progress::Pending("only an administrator can delete it before then".into())
        }
        _ => Progress::Done(()),
    };
    wait::until(op, image.id, "to finish its copy", is_copied).await?;
    Ok(op.delete(image.id).await?)
}
