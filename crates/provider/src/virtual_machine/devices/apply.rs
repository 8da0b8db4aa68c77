//! The calls that a plan implies: a block with an ID keeps that device, and one without gets a new one.

use std::marker::PhantomData;

use opennebula_client::{Template, Vector};
use tfplugin::{Diagnostic, Object, Path};

use super::fit::agree;
use super::observe::locate;
use super::{Kind, Mark, describe, id_in, id_of, plan};
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::shared::{codec, marker};
use crate::virtual_machine::power::{HOTPLUG_SIGN, Step, Vm};

/// Gives a block a fresh marker, and returns the vector to send for it.
pub fn mark<K: Kind>(block: &mut K::Block, prefix: &str) -> Vector {
    let fresh = format!("{prefix}{}", marker::fresh());
    if let Some(mark) = block.part_mut::<Mark>() {
        mark.marker = fresh.clone().into();
    }
    codec::encode_vector(K::VECTOR, block).with(marker::KEY, fresh)
}

/// Adds the blocks to the request for a new VM, in order.
pub fn prepare<K: Kind>(devices: &mut K, request: &mut Template, has_template: bool) {
    let blocks = devices.lists_mut().blocks;
    let vectors: Vec<_> = blocks
        .items_mut()
        .iter_mut()
        .filter(|block| !K::is_blank(block))
        .map(|block| mark::<K>(block, ""))
        .collect();
    if vectors.is_empty() && blocks.is_set() && has_template {
        request.clear(K::VECTOR);
    }
    request.extend(vectors);
}

/// Notes that whatever a new VM has beside its blocks came from its template.
pub fn finish_creation<K: Kind>(job: &Job<'_>, vm: &Vm, devices: &mut K) {
    let located = locate(vm, devices);
    let lists = devices.lists_mut();
    for (index, (block, held)) in lists.blocks.items().iter().zip(located.blocks).enumerate() {
        held.inspect(|held| {
            warn_of_overrides::<K>(
                job,
                &Path::from(K::BLOCK).index(index),
                held,
                &Vector::new(K::VECTOR),
                &codec::encode_vector(K::VECTOR, block),
            )
        });
    }
    *lists.inherited = located
        .unmanaged
        .into_iter()
        .map(codec::decode_vector)
        .collect();
}

pub async fn apply<K: Kind>(
    job: &Job<'_>,
    vm: &mut Vm,
    prior: &mut K,
    planned: &mut K,
) -> Result<()> {
    let changes = Changes::new(job, vm, prior, planned).await?;
    changes.detach(job, vm).await?;
    changes.build(job, vm, prior, planned).await
}

/// What is to be done to one kind of device.
pub struct Changes<K> {
    leaving: Vec<Vector>,
    /// For each block that keeps a device: that device, and what we last asked of it.
    kept: Vec<Option<(Vector, Vector)>>,
    /// The template's devices to attach again.
    restored: Vec<Vector>,
    kind: PhantomData<K>,
}

impl<K: Kind> Changes<K> {
    pub async fn new(job: &Job<'_>, vm: &Vm, prior: &K, planned: &mut K) -> Result<Self> {
        let before = locate(vm, prior);
        let ours: Vec<_> = before
            .blocks
            .iter()
            .flatten()
            .chain(&before.inherited)
            .copied()
            .collect();
        let mut restored = Vec::new();
        let lists = planned.lists_mut();
        if lists.blocks.is_unset()
            && prior.lists().blocks.is_set()
            && !job.cx.is_unclaimed
            && before.inherited.is_empty()
        {
            let kept;
            (kept, restored) = plan::restore::<K>(job, vm, &ours).await?;
            *lists.inherited = kept.into_iter().map(codec::decode_vector).collect();
        } else if lists.inherited.is_unknown() {
            // Only some of an entry's outputs were unknown.
            let stays = lists.blocks.is_unset() || prior.lists().blocks.is_set();
            *lists.inherited = before
                .inherited
                .iter()
                .copied()
                .filter(|_| stays)
                .map(codec::decode_vector)
                .collect();
        }
        let after = locate(vm, planned);
        let mut kept = Vec::new();
        for (index, (block, held)) in planned
            .lists()
            .blocks
            .items()
            .iter()
            .zip(&after.blocks)
            .enumerate()
        {
            if held.is_none() && id_in::<K>(block).is_some() {
                return Err(Failure::new(format!(
                    "The {} of {}[{index}] was detached after the plan was made.",
                    K::NOUN,
                    K::BLOCK
                ))
                .advise("Plan and apply again."));
            }
            let place = before
                .blocks
                .iter()
                .position(|old| old == held)
                .filter(|_| !job.cx.is_unclaimed);
            let written = place.map_or(Vector::new(K::VECTOR), |place| {
                codec::encode_vector(K::VECTOR, &prior.lists().blocks.items()[place])
            });
            kept.push(held.map(|held| (held.clone(), written)));
        }
        // What was imported is released, not detached.
        let is_leaving =
            |device: &&Vector| !job.cx.is_unclaimed && after.unmanaged.contains(device);
        Ok(Self {
            leaving: ours.into_iter().filter(is_leaving).cloned().collect(),
            kept,
            restored,
            kind: PhantomData,
        })
    }

    pub async fn detach(&self, job: &Job<'_>, vm: &mut Vm) -> Result<()> {
        for (device, id) in self
            .leaving
            .iter()
            .filter_map(|device| Some((device, id_of::<K>(device)?)))
        {
            detach::<K>(job, vm, id)
                .await
                .map_err(|failure| failure.during(format!("detach {}", describe::<K>(device))))?;
        }
        Ok(())
    }

    /// Edits and attaches, in the order of the blocks. `prior` learns of each new device before
    /// its call, so that no failure can lose it.
    pub async fn build(
        &self,
        job: &Job<'_>,
        vm: &mut Vm,
        prior: &mut K,
        planned: &mut K,
    ) -> Result<()> {
        let lists = planned.lists_mut();
        for (index, (block, kept)) in lists
            .blocks
            .items_mut()
            .iter_mut()
            .zip(&self.kept)
            .enumerate()
        {
            let (path, wanted) = (
                Path::from(K::BLOCK).index(index),
                codec::encode_vector(K::VECTOR, block),
            );
            let blame = |verb: &str, failure: Failure| {
                failure.during(format!("{verb} {path}")).at(path.clone())
            };
            match kept {
                Some((held, written)) => {
                    K::edit(job, vm, held, written, &wanted)
                        .await
                        .map_err(|failure| blame("change", failure))?;
                    warn_of_overrides::<K>(job, &path, held, written, &wanted);
                }
                None if K::is_blank(block) => {}
                None => {
                    let device = mark::<K>(block, "");
                    prior
                        .lists_mut()
                        .blocks
                        .push(super::observe::with_outputs::<K>(
                            block,
                            &only_marker(&device),
                            |_| false,
                        ));
                    let held = attach::<K>(job, vm, &device)
                        .await
                        .map_err(|failure| blame("attach", failure))?;
                    warn_of_overrides::<K>(job, &path, &held, &Vector::new(K::VECTOR), &wanted);
                }
            }
        }
        for device in &self.restored {
            let attached =
                attach::<K>(job, vm, &device.clone().with(marker::KEY, marker::fresh())).await;
            let entry: K::Entry =
                codec::decode_vector(&attached.map_err(|failure| {
                    failure.during(format!("attach the template's {}", K::NOUN))
                })?);
            prior.lists_mut().inherited.push(entry.clone());
            lists.inherited.push(entry);
        }
        Ok(())
    }
}

fn only_marker(device: &Vector) -> Vector {
    let mut marked = device.clone();
    marked.retain(|key, _| key == marker::KEY);
    marked
}

pub async fn detach<K: Kind>(job: &Job<'_>, vm: &mut Vm, id: u32) -> Result<()> {
    let is_done = |vm: &Vm| {
        !vm.template
            .vectors(K::VECTOR)
            .any(|held| id_of::<K>(held) == Some(id))
    };
    let (goal, vm_id) = (format!("to detach its {}", K::NOUN), vm.id);
    *vm = Step {
        goal: &goal,
        is_done: &is_done,
        first_sign: HOTPLUG_SIGN,
    }
    .run(job, vm_id, || K::detach(job, vm_id, id))
    .await?;
    Ok(())
}

/// Attaches a marked device, and returns it as the server holds it.
pub async fn attach<K: Kind>(job: &Job<'_>, vm: &mut Vm, device: &Vector) -> Result<Vector> {
    let find = |vm: &Vm| {
        vm.template
            .vectors(K::VECTOR)
            .find(|held| held.get(marker::KEY) == device.get(marker::KEY))
            .cloned()
    };
    let (goal, id) = (format!("to attach its {}", K::NOUN), vm.id);
    *vm = Step {
        goal: &goal,
        is_done: &|vm| find(vm).is_some(),
        first_sign: HOTPLUG_SIGN,
    }
    .run(job, id, || K::attach(job, id, device))
    .await?;
    find(vm).ok_or_else(|| Failure::new("It was detached again at once."))
}

/// Warns of each newly asked value that the server is known to override, and did.
pub fn warn_of_overrides<K: Kind>(
    job: &Job<'_>,
    block: &Path,
    held: &Vector,
    written: &Vector,
    wanted: &Vector,
) {
    for (key, member) in codec::arguments(K::Block::schema()) {
        let (Some(reason), Some(value)) = (member.overridden, wanted.get(key)) else {
            continue;
        };
        if written.get(key) != Some(value) && !agree(member, Some(value), held.get(key)) {
            let path = block.attribute(member.name);
            let detail = format!(
                "The configuration says {value:?}, but the server holds {:?}. {reason}",
                held.get(key).unwrap_or_default()
            );
            job.cx.report(
                Diagnostic::warning(format!("The server overrode {path}"), detail).at(path),
            );
        }
    }
}
