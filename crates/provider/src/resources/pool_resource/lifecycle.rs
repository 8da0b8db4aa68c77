//! Creating, reading, updating and deleting an object in a pool.

use opennebula_client::{Client, Id, Object, Template};
use opennebula_runtime::marker;
use tfplugin::{Member, OnChange, Presence, Value};

use super::recognition::recognize;
use super::{PoolResource, renaming, retagging};
use crate::arguments::{Access, CustomSections, Identity, Lock, Tags, parse_id};
use crate::framework::in_use::wait_to_delete;
use crate::framework::{Context, Failure, Operation, Patch, Result, codec};

pub fn id_of<M: PoolResource>(model: &M) -> Result<Id<M::Kind>> {
    parse_id(
        model
            .part::<Identity>()
            .map_or("", |identity| identity.id.text()),
    )
}

pub fn set_id<M: PoolResource>(model: &mut M, id: Id<M::Kind>) {
    if let Some(identity) = model.part_mut::<Identity>() {
        identity.id = id.to_string().into();
    }
}

/// All that we keep in the object's template.
pub fn rendering<M: PoolResource>(model: &M) -> Template {
    let mut template = model.part().map(Tags::encode).unwrap_or_default();
    template.merge(model.part().map(CustomSections::encode).unwrap_or_default());
    template.merge(model.render());
    template
}

pub async fn create<M: PoolResource>(cx: &Context, planned: &mut M) -> Result<()> {
    let mut op = Operation::to_apply(cx)?;
    let id = allocate(&mut op, planned).await?;
    set_id(planned, id);
    let object = planned.wait_until_ready(&op, id).await?;
    converge(&op, &object, None, planned).await?;
    if let Some(level) = planned.part().and_then(Lock::level) {
        op.lock(id, level).await?;
        cx.provider.image_locks.note(id, Some(level)).await;
    }
    Ok(())
}

async fn allocate<M: PoolResource>(op: &mut Operation<'_>, planned: &mut M) -> Result<Id<M::Kind>> {
    let mut template = rendering(planned).with(marker::KEY, marker::fresh());
    planned.add_secrets(op.cx, None, &mut Template::new(), &mut template);
    template.remove("NAME");
    template.extend(planned.name().as_str().map(|name| ("NAME", name)));
    let asked = planned.clone();
    loop {
        match planned.allocate(op, template.clone()).await {
            Err(failure) if failure.is_for_want_of_room() && id_of(planned).is_err() => {
                op.wait_for_others(failure).await?
            }
            outcome => return outcome,
        }
        planned.clone_from(&asked);
    }
}

pub async fn read<M: PoolResource>(cx: &Context, expected: &M) -> Result<Option<M>> {
    let op = Operation::new(cx)?;
    let Some(object) = op.look_in_pool(id_of(expected)?).await? else {
        return Ok(None);
    };
    let mut model = expected.clone();
    recognize(cx, &mut model, &object)?;
    *model.name() = object.name.as_str().into();
    if let Some(access) = model.part_mut() {
        *access = Access::of(&object);
    }
    if let Some(lock) = model.part_mut() {
        *lock = Lock::of(&object, lock);
    }
    let held = model.tag_source(&object);
    let is_free = |key: &str| {
        key != "NAME"
            && !M::RESERVED.contains(&key)
            && !codec::keyed(M::schema()).any(|(taken, _)| taken == key)
    };
    if let Some(tags) = model.part_mut::<Tags>() {
        tags.observe(
            &held,
            &cx.provider.default_tags,
            if op.is_import() { Some(&is_free) } else { None },
        );
    }
    match model.part_mut::<CustomSections>() {
        Some(sections) if op.is_import() => *sections = CustomSections::import(&held, &is_free),
        Some(sections) => sections.observe(&held),
        None => {}
    }
    model.observe(&op, &object).await?;
    Ok(Some(model))
}

pub async fn update<M: PoolResource>(cx: &Context, prior: &mut M, planned: &mut M) -> Result<()> {
    let (mut op, id) = (Operation::to_apply(cx)?, id_of(prior)?);
    cx.provider.upcoming.set_edited(id, false);
    loop {
        let failure = match try_to_update(&op, id, prior, planned).await {
            Err(failure) if failure.is_contested() => failure,
            outcome => return outcome,
        };
        if let Err(failure) = op.wait_for_others(failure).await {
            renaming::step_back(&op, id, prior.name().text()).await;
            return Err(failure);
        }
    }
}

async fn try_to_update<M: PoolResource>(
    op: &Operation<'_>,
    id: Id<M::Kind>,
    prior: &mut M,
    planned: &mut M,
) -> Result<()> {
    let _guard = op.exclusive(id).await;
    let object = op.find(id).await?.ok_or_else(|| {
        Failure::new("It was deleted after the plan was made.")
            .advise("Apply again to create it anew.")
    })?;
    recognize(op.cx, prior, &object)?;
    retagging::skip_if_refused(op.cx, &object, prior, planned);
    let before = prior.part::<Lock>().cloned().unwrap_or_default();
    let after = planned.part::<Lock>().cloned().unwrap_or_default();
    let is_ours = after.lock.is_set() || (before.lock.is_set() && !op.cx.is_unclaimed);
    let sends = sends_anything(prior, planned);
    if !is_ours || (after.is(object.lock) && !sends) {
        return converge(op, &object, Some(prior), planned).await;
    }
    let image_locks = &op.cx.provider.image_locks;
    image_locks.note(id, None).await;
    if object.lock.is_some() {
        op.unlock(id).await?;
        // The run's first reading of the locks may have come in between.
        image_locks.note(id, None).await;
    }
    let outcome = converge(op, &object, Some(prior), planned).await;
    let locked = match (&outcome, after.level(), object.lock) {
        (Ok(()), Some(level), _) | (Err(_), _, Some(level)) => {
            let lock = |client: Client| async move { client.lock(id, level).await };
            let locked = op.retry_on_cleanup(lock).await;
            image_locks.note(id, Some(level)).await;
            locked
        }
        _ => Ok(()),
    };
    outcome.and(locked.map_err(|error| Failure::from(error).during("lock it again")))
}

fn sends_anything<M: PoolResource>(prior: &M, planned: &M) -> bool {
    let (before, after) = (prior.to_value(), planned.to_value());
    let calls_for_write = |member: &Member| match member.presence {
        // An output is unknown only if the update can change it.
        Presence::Output => *after.get(member.name) == Value::Unknown,
        _ => {
            member.on_change != OnChange::Nothing
                && before.get(member.name) != after.get(member.name)
        }
    };
    M::schema().members.iter().any(calls_for_write) || rendering(prior) != rendering(planned)
}

/// Makes the object what `planned` says, but for its lock.
async fn converge<M: PoolResource>(
    op: &Operation<'_>,
    object: &Object<M::Kind>,
    mut prior: Option<&mut M>,
    planned: &mut M,
) -> Result<()> {
    if let Some(name) = planned.name().as_str().filter(|name| *name != object.name) {
        renaming::rename(op, object, name).await?;
    }
    let (mut before, mut after) = (
        prior.as_deref().map(rendering).unwrap_or_default(),
        rendering(planned),
    );
    if prior.is_some() {
        planned.add_secrets(op.cx, prior.as_deref(), &mut before, &mut after);
    }
    for side in [&mut before, &mut after] {
        side.retain(|attribute| !M::is_kept_apart(attribute.name()));
    }
    let sides = prior.as_deref().into_iter().chain([&*planned]);
    let patch = Patch {
        sections: &sides
            .filter_map(M::part)
            .flat_map(CustomSections::encode)
            .collect(),
        schema: M::schema(),
        before: &before,
        after: &after,
        beneath: &crate::framework::pairs(planned.inherited_tags()).collect(),
        is_unclaimed: op.cx.is_unclaimed,
    };
    let editable = object.editable();
    let next = patch.apply(&editable);
    if let Some((template, mode)) = Patch::narrowest(&editable, next) {
        M::write_template(op, object, &template, mode).await?;
    }
    // If a later step fails, the state must have these, or taking the edit back would leave them.
    let recorded = prior.as_deref_mut().and_then(M::part_mut::<CustomSections>);
    if let Some((recorded, written)) = recorded.zip(planned.part::<CustomSections>()) {
        recorded.take_from(written, |name| !M::is_kept_apart(name));
    }
    let before = prior.as_deref().and_then(M::part::<Access>);
    if let Some((before, access)) = before.zip(planned.part_mut::<Access>()) {
        access
            .take_back_permissions::<M::Kind>(op, &before.permissions)
            .await?;
    }
    planned.change(op, object, prior).await?;
    match planned.part::<Access>() {
        Some(access) => access.apply(op, object).await,
        None => Ok(()),
    }
}

pub async fn delete<M: PoolResource>(cx: &Context, prior: &M) -> Result<()> {
    let mut op = Operation::to_apply(cx)?;
    while let Err(failure) = try_to_delete(&op, prior).await {
        wait_to_delete(&mut op, failure).await?;
    }
    Ok(())
}

async fn try_to_delete<M: PoolResource>(op: &Operation<'_>, prior: &M) -> Result<()> {
    let id = id_of(prior)?;
    let _guard = op.exclusive(id).await;
    let Some(object) = op.find(id).await? else {
        return Ok(());
    };
    recognize(op.cx, &mut prior.clone(), &object)?;
    match object.lock {
        Some(level) => Err(Lock::refusal::<M::Kind>(level)),
        None => prior.delete(op, &object).await,
    }
}
