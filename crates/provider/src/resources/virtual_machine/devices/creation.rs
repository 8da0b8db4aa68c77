//! The devices that a new VM is asked to have.

use opennebula_client::{Template, Vector};
use opennebula_runtime::marker;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::device::{DeviceKind, source_of};
use opennebula_runtime::vm::source::name_source_owner;
use tfplugin::Path;

use super::catalog::Catalog;
use super::lists::{DeviceLists, set_marker};
use super::matching::DesiredDevice;
use super::observe::{locate, warn_of_overrides};
use super::taken_over::TakenOver;
use crate::framework::pairing::pair;
use crate::framework::{Context, Failure, Operation, Result, codec};
use crate::resources::virtual_machine::devices::kind::BlockKind;
use opennebula_runtime::vm::device::id_of;

/// What a new VM's devices are laid over.
pub struct Base<'a> {
    pub template: Option<&'a Template>,
    /// Whether blocks add to the template's devices, and do not replace them.
    pub keeps_devices: bool,
    pub is_on_hold: bool,
}

/// Marks the blocks, and adds their devices to `request`. The server replaces a template's whole list.
pub async fn prepare<K: DeviceLists>(
    op: &Operation<'_>,
    devices: &mut K,
    base: &Base<'_>,
    request: &mut Template,
) -> Result<()> {
    let (kind, blocks) = (K::KIND, devices.lists_mut().blocks);
    if !blocks.is_set() {
        return Ok(());
    }
    let inherited = base
        .template
        .into_iter()
        .flat_map(|it| it.vectors(kind.vector()));
    let inherited: Vec<_> = inherited.collect();
    let mut catalog = Catalog::default();
    if !inherited.is_empty() {
        catalog.learn_rights(op).await?;
    }
    let has_limit = |device: &&Vector| {
        device
            .iter()
            .any(|(key, _)| catalog.is_restricted(device, key))
    };
    let keeps_limits = catalog.is_ordinary_user && inherited.iter().any(has_limit);
    let matches_template = keeps_limits || (base.keeps_devices && !inherited.is_empty());

    let mut own = Vec::new();
    for (index, block) in blocks.items_mut().iter_mut().enumerate() {
        let mut desired = DesiredDevice::of::<K>(block);
        if desired.is_blank {
            continue;
        }
        if matches_template || desired.wanted.get("SIZE").is_some() {
            catalog.look_up(op, &desired.wanted).await?;
            desired.named_source = catalog.source_id(&desired.wanted);
        }
        let (mut device, mark) = (desired.wanted.clone(), marker::fresh());
        set_marker(block, Some(&mark));
        device.set(marker::KEY, mark);
        name_source_owner(op, &mut device).await?;
        if kind == DeviceKind::Disk && catalog.defer_size(&mut device).is_some() && base.is_on_hold
        {
            return Err(cannot_grow_on_hold(kind.path(index)));
        }
        own.push((desired, device));
    }
    let mut resolved = Vec::new();
    if matches_template {
        for device in inherited {
            resolved.push(catalog.resolve(op, device).await?);
        }
    }
    let all = if base.keeps_devices {
        let all = add_to(&resolved, own, &catalog);
        let mut taken = TakenOver::load(op.cx);
        let is_overridden = |(device, base): &(&Vector, &Vector)| device != base;
        for (device, _) in all.iter().zip(&resolved).filter(is_overridden) {
            taken.add(device);
        }
        taken.save(op.cx);
        all
    } else {
        replace(&resolved, own, &catalog)?
    };
    if all.is_empty() && base.template.is_some() {
        request.clear(kind.vector());
    }
    request.extend(all);
    Ok(())
}

fn cannot_grow_on_hold(block: Path) -> Failure {
    Failure::new("A persistent image grows only on a VM that has been deployed.")
        .advise("Leave `size` out until `pending` is false.")
        .at(block.attribute("size"))
}

/// The template's devices with the blocks that would take them over laid on top, and then the other blocks.
fn add_to(
    inherited: &[Vector],
    own: Vec<(DesiredDevice, Vector)>,
    catalog: &Catalog,
) -> Vec<Vector> {
    let places = pair(own.len(), inherited.len(), |block, device| {
        let (desired, mut expected) = (&own[block].0, inherited[device].clone());
        // As it will be once the server has filled it in.
        for key in ["DEV_PREFIX", "FORMAT"] {
            if let (None, Some(value)) = (expected.get(key), desired.wanted.get(key)) {
                expected.set(key, value);
            }
        }
        if catalog
            .found_image(&desired.wanted)
            .is_some_and(|it| it.is_persistent())
        {
            expected.set("PERSISTENT", "YES");
        }
        Some(u32::from(!desired.take_over(&expected)?.is_named))
    });
    let mut all = inherited.to_vec();
    for ((_, device), place) in own.into_iter().zip(places) {
        match place {
            Some(place) => all[place].extend(device.iter()),
            None => all.push(device),
        }
    }
    all
}

/// The blocks alone. The server lets an ordinary user replace a template's devices only if all that
/// is restricted in them stays, so each such device passes that on to the block that stands in for it.
fn replace(
    inherited: &[Vector],
    own: Vec<(DesiredDevice, Vector)>,
    catalog: &Catalog,
) -> Result<Vec<Vector>> {
    let limits = |device: &Vector| {
        let mut limits = device.clone();
        limits.retain(|key, _| catalog.is_restricted(device, key));
        limits
    };
    let limited: Vec<_> = inherited
        .iter()
        .filter(|it| !limits(it).is_empty())
        .collect();
    let places = pair(limited.len(), own.len(), |device, block| {
        let desired = &own[block].0;
        let source = source_of(&desired.wanted).or(desired.named_source);
        let repeats_limits = limits(&desired.wanted) == limits(limited[device]);
        Some(2 * u32::from(!repeats_limits) + u32::from(source != source_of(limited[device])))
    });
    let mut all: Vec<_> = own.into_iter().map(|(_, device)| device).collect();
    for (device, place) in limited.into_iter().zip(places) {
        let (mut limits, kind) = (limits(device), DeviceKind::of(device));
        match place {
            Some(place) => {
                limits.retain(|key, _| all[place].get(key).is_none());
                all[place].extend(limits.iter());
            }
            None if all.is_empty() => {}
            None => {
                let keys = listed(limits.iter().map(|(key, _)| key));
                let (noun, block) = (kind.noun(), kind.block());
                return Err(Failure::new(format!("The template has a {noun} with {keys}, which only an administrator may remove, and no `{block}` block is left to stand in for it."))
                    .advise("Add a block for it, or set `template_devices = \"keep\"`.")
                    .at(block));
            }
        }
    }
    Ok(all)
}

/// Notes that whatever a new VM has beside its blocks came from its template. Returns the disks that
/// are still to be grown, each by its block, its ID and its size.
pub fn finish_creation<K: DeviceLists>(
    cx: &Context,
    vm: &Template,
    devices: &mut K,
) -> Vec<(usize, u32, u64)> {
    let blocks = locate(vm, devices).blocks;
    let mut others: Vec<_> = vm.vectors(K::KIND.vector()).collect();
    others.retain(|device| !blocks.contains(&Some(device)));
    others.sort_by_key(|device| id_of(device));
    let mut small = Vec::new();
    for (index, (wanted, held)) in devices.requests().iter().zip(blocks).enumerate() {
        let Some(held) = held else { continue };
        warn_of_overrides(
            cx,
            &K::KIND.path(index),
            held,
            &Vector::new(held.name()),
            wanted,
        );
        let size = wanted.parsed::<u64>("SIZE");
        if let Some((id, size)) = held.parsed("DISK_ID").zip(size)
            && Some(size) > held.parsed("SIZE")
        {
            small.push((index, id, size));
        }
    }
    *devices.lists_mut().inherited = others.into_iter().map(codec::decode_vector).collect();
    small
}
