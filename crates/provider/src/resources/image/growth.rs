//! What another `size` does to an image.

use opennebula_client::{Object, kind};
use opennebula_runtime::image;
use tfplugin::{Attr, Diagnostic, Plan};

use super::Image;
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
            Some(vm) => format!("It grows through virtual machine {vm}, which keeps running."),
            None => "The server grows only a VM's disks, so a small VM is made for that and ended again. It does not boot from the image.".to_owned(),
        };
        cx.report(Diagnostic::warning(format!("This plan grows {held}"), detail).at("size"));
    }
    Ok(())
}

pub async fn apply(
    op: &Operation<'_>,
    held: &Object<kind::Image>,
    prior: &Image,
    planned: &Image,
) -> Result<()> {
    let (Some(before), Some(wanted)) = (prior.size.value(), planned.size.value()) else {
        return Ok(());
    };
    if wanted > before && planned.persistent.is_true() {
        let grown = image::grow(op, held.id, wanted.unsigned_abs()).await;
        return grown.map_err(|error| Failure::from(error).during("grow it").at("size"));
    }
    if wanted < before && !prior.has_source() && wanted.unsigned_abs() != image::size_of(held) {
        let advice = "Set `size` back, or give up its data with `apply -replace=ADDRESS`.";
        return Err(Failure::new("An image cannot shrink.")
            .advise(advice)
            .at("size"));
    }
    Ok(())
}
