//! What another `size` does to an image.

use opennebula_client::{Object, kind};
use opennebula_runtime::image;
use tfplugin::{Attr, Diagnostic, Plan};

use super::Image;
use crate::arguments::lock;
use crate::framework::{Context, Failure, Operation, Result, suppress_replace};

/// Keeps the image where it grows in place, or has that size already.
pub async fn plan(cx: &Context, plan: &mut Plan<Image>, prior: &Image) -> Result<()> {
    if !plan.replace.contains(&"size".into()) {
        return Ok(());
    }
    let (wanted, is_persistent) = (plan.planned.size, plan.planned.persistent.is_true());
    let may_grow = is_persistent && (wanted.is_unknown() || wanted.get() > prior.size.get());
    if may_grow || prior.has_source() {
        suppress_replace(plan, "size");
    }
    if !cx.provider.is_reachable() || (prior.has_source() && !may_grow) {
        return Ok(());
    }
    let held = Operation::new(cx)?
        .info::<kind::Image>(prior.identity.parse()?)
        .await?;
    let size = image::size_of(&held).cast_signed();
    if wanted == Attr::Set(size) {
        // The configuration is catching up with a resize through a VM.
        suppress_replace(plan, "size");
    } else if may_grow && wanted.get().is_none_or(|wanted| *wanted > size) {
        let detail = match held.vms().first() {
            Some(vm) => format!("It grows through virtual machine {vm}, which is not restarted."),
            None => "The server grows only a VM's disks, so a small VM is made for that and ended again. It does not boot from the image.".to_owned(),
        };
        cx.report(Diagnostic::warning(format!("This plan grows {held}"), detail).at("size"));
    }
    Ok(())
}

/// `prior` is none just after creation. A new image with a `path` keeps its file's size, as it always has.
pub async fn apply(
    op: &Operation<'_>,
    held: &Object<kind::Image>,
    prior: Option<&Image>,
    planned: &Image,
) -> Result<()> {
    let Some(wanted) = planned.size.value() else {
        return Ok(());
    };
    let before = prior.and_then(|prior| prior.size.value()).unwrap_or(wanted);
    let size = image::size_of(held).cast_signed();
    let is_short = wanted > size && (wanted != before || planned.upload.is_given());
    if planned.persistent.is_true() && (wanted > before || is_short) {
        let grown = grow(op, held, wanted.unsigned_abs()).await;
        return grown.map_err(|failure| failure.during("grow it").at("size"));
    }
    if wanted < before && wanted != size && prior.is_some_and(|prior| !prior.has_source()) {
        let advice = "Set `size` back, or give up its data with `apply -replace=ADDRESS`.";
        return Err(Failure::new("An image cannot shrink.")
            .advise(advice)
            .at("size"));
    }
    Ok(())
}

async fn grow(op: &Operation<'_>, held: &Object<kind::Image>, size: u64) -> Result<()> {
    let work = async { Ok(image::grow(op, held.id, size).await?) };
    match held.vms().first() {
        Some(vm) => lock::lifted(op, &op.info(*vm).await?, work).await,
        None => work.await,
    }
}
