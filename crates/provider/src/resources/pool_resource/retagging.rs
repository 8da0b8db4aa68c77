//! New default tags for an object that cannot take them. Nobody edited its resource, so it must not fail the apply.

use opennebula_client::Object;
use tfplugin::{Diagnostic, Plan};

use super::PoolResource;
use super::lifecycle::id_of;
use crate::arguments::{Lock, Tags, lock};
use crate::framework::{Context, Operation, Result};

/// `planned` with the tags of `prior`, if they differ only by the provider's defaults.
fn with_old_defaults<M: PoolResource>(prior: &M, planned: &M) -> Option<M> {
    let (before, after) = prior.part::<Tags>().zip(planned.part::<Tags>())?;
    if before.tags != after.tags || before.tags_all == after.tags_all {
        return None;
    }
    let mut kept = planned.clone();
    *kept.part_mut::<Tags>()? = before.clone();
    Some(kept)
}

fn obstacle<M: PoolResource>(
    object: &Object<M::Kind>,
    prior: &M,
    planned: &M,
) -> Option<Diagnostic> {
    let sets_lock = |model: &M| model.part::<Lock>().is_some_and(|it| it.lock.is_set());
    let reason = if lock::forbids_changes(object) && !sets_lock(prior) && !sets_lock(planned) {
        "It has a lock that this configuration did not set.".to_owned()
    } else {
        M::why_template_is_fixed(object)?
    };
    Some(Diagnostic::warning(
        format!("The new default tags do not reach {object}"),
        format!("{reason} It gets them from the first apply after that has changed."),
    ))
}

pub async fn plan<M: PoolResource>(cx: &Context, plan: &mut Plan<M>) -> Result<()> {
    let (Some(prior), Ok(op)) = (&plan.prior, Operation::new(cx)) else {
        return Ok(());
    };
    // An update that was planned must stay one. Its apply leaves the tags out.
    if !plan.replace.is_empty() || cx.provider.is_applying() {
        return Ok(());
    }
    if let Some(kept) = with_old_defaults(prior, &plan.planned)
        && let Some(object) = op.find(id_of(prior)?).await?
        && let Some(warning) = obstacle(&object, prior, &plan.planned)
    {
        cx.report(warning);
        if kept.to_value() == prior.to_value() {
            plan.planned = kept;
        }
    }
    Ok(())
}

pub fn skip_if_refused<M: PoolResource>(
    cx: &Context,
    object: &Object<M::Kind>,
    prior: &M,
    planned: &mut M,
) {
    if let Some(kept) = with_old_defaults(prior, planned)
        && let Some(warning) = obstacle(object, prior, planned)
    {
        cx.report(warning);
        *planned = kept;
    }
}
