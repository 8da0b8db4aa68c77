//! From the state to the server: which device is which.

use opennebula_client::{Template, Vector};
use opennebula_runtime::marker;
use opennebula_runtime::marker::is_attachment;
use opennebula_runtime::text::same_text;
use opennebula_runtime::vm::Vm;
use opennebula_runtime::vm::device::{
    DeviceKind, describe, groups, id_of, is_automatic, source_of,
};
use tfplugin::{Diagnostic, Model, Path, Presence, Purpose, Value};

use super::lists::{DeviceLists, Lists, with_outputs};
use super::matching::{DesiredDevice, agree, group_list};
use crate::arguments::firewall;
use crate::framework::{Context, Operation, codec, pairing};
use crate::resources::virtual_machine::devices::kind::BlockKind;

/// A VM's devices of one kind, sorted by owner.
pub struct Located<'a> {
    /// Each block's device, if it is still there.
    pub blocks: Vec<Option<&'a Vector>>,
    pub inherited: Vec<&'a Vector>,
    pub unmanaged: Vec<&'a Vector>,
}

/// What a block has on record of its device.
pub fn record<K: DeviceLists>(block: &K::Block) -> Vector {
    let mut record = K::encode(block);
    record.retain(|key, _| key == K::KIND.source_key());
    record.extend(codec::outputs(K::KIND.vector(), block).iter());
    record
}

/// Whether a record was never matched with a device, so that its ID means nothing.
pub fn was_never_matched(record: &Vector) -> bool {
    record.get(marker::KEY).is_none() && record.get(DeviceKind::of(record).fixed_key()).is_none()
}

/// The server reuses IDs, so more than the ID must agree. A device that is put back keeps its marker alone.
pub fn is_record_of(record: &Vector, device: &Vector) -> bool {
    let agrees = |key| {
        let held = device.get(key).unwrap_or_default();
        record
            .get(key)
            .is_none_or(|value| held.eq_ignore_ascii_case(value))
    };
    let kind = DeviceKind::of(record);
    let keys = [kind.id_key(), kind.source_key(), kind.fixed_key()];
    match record.get(marker::KEY) {
        Some(_) => agrees(marker::KEY),
        None => id_of(record).is_some() && keys.into_iter().all(agrees),
    }
}

pub fn locate<'a, K: DeviceLists>(vm: &'a Template, devices: &K) -> Located<'a> {
    let Lists {
        blocks, inherited, ..
    } = devices.lists();
    let mut free: Vec<_> = vm.vectors(K::KIND.vector()).collect();

    free.sort_by_key(|device| id_of(device));
    let mut take = |record: &Vector, may_look_attached: bool| {
        let is_free = |device: &Vector| may_look_attached || !is_attachment(vm, device);
        let place = free
            .iter()
            .position(|it| is_record_of(record, it) && is_free(it))?;
        Some(free.remove(place))
    };
    let records: Vec<_> = blocks.items().iter().map(record::<K>).collect();
    let mut found = vec![None; records.len()];
    // Marked records go first: a device that was attached again can look just like its old, unmarked self.
    for is_marked in [true, false] {
        for (record, found) in records.iter().zip(&mut found) {
            if record.get(marker::KEY).is_some() == is_marked && !was_never_matched(record) {
                *found = take(record, false);
            }
        }
    }
    // A template that was saved from another VM has the marks of that one's attachments.
    let entries = inherited.items().iter();
    let inherited =
        entries.filter_map(|entry| take(&codec::outputs(K::KIND.vector(), entry), true));
    let inherited = inherited.collect();
    free.retain(|device| !is_attachment(vm, device));
    // Other tools stored blocks that they never matched. A planned block, whose ID is unknown, has no device yet.
    let lost: Vec<_> = (records.iter().zip(blocks.items()).enumerate())
        .filter(|(_, (record, _))| was_never_matched(record) && id_of(record).is_some())
        .map(|(index, (_, block))| (index, DesiredDevice::of::<K>(block)))
        .collect();
    let places = pairing::pair(lost.len(), free.len(), |block, device| {
        let found = lost[block].1.take_over(free[device])?;
        Some(1_000 * u32::from(!found.is_named) + found.edits.len() as u32)
    });
    for ((index, _), place) in lost.iter().zip(places) {
        found[*index] = place.map(|place| free[place]);
    }
    free.retain(|device| !found.contains(&Some(device)));
    Located {
        blocks: found,
        inherited,
        unmanaged: free,
    }
}

/// Overlays the three lists with what the server holds. A block whose device is gone is dropped.
pub fn observe<K: DeviceLists>(op: &Operation<'_>, vm: &Vm, devices: &mut K) {
    let located = locate(&vm.template, devices);
    let Lists {
        blocks,
        inherited,
        unmanaged,
    } = devices.lists_mut();
    if op.is_import() {
        *blocks = located.unmanaged.into_iter().map(import).collect();
        return;
    }
    let mut observed = Vec::new();
    for (block, device) in blocks.items().iter().zip(located.blocks) {
        let Some(device) = device else {
            if K::is_blank(block) {
                observed.push(with_outputs(block, &Vector::new(K::KIND.vector()), |_| {
                    false
                }));
            }
            continue;
        };
        if op.cx.purpose == Purpose::Refresh && was_never_matched(&record::<K>(block)) {
            warn_of_find(op.cx, vm, device, &located.unmanaged);
        }
        warn_of_departures(op.cx, vm, &K::encode(block), device);
        observed.push(as_held(block, device));
    }
    *blocks = observed.into();
    *inherited = located
        .inherited
        .into_iter()
        .map(codec::decode_vector)
        .collect();
    *unmanaged = located
        .unmanaged
        .into_iter()
        .map(codec::decode_vector)
        .collect();
}

fn warn_of_find(cx: &Context, vm: &Vm, device: &Vector, others: &[&Vector]) {
    let kind = DeviceKind::of(device);
    if device.get(kind.fixed_key()).is_some() {
        let detail = format!(
            "The state had lost track of which {} a block stood for. Nothing changes in the cloud.",
            kind.noun()
        );
        let summary = format!("Found {} of {vm} again", describe(device));
        cx.report(Diagnostic::warning(summary, detail));
    }
    for other in others {
        if let Some(detail) = suspected_duplicate(device, other) {
            let summary = format!("{} of {vm} may be a duplicate", describe(other));
            cx.report(Diagnostic::warning(summary, detail));
        }
    }
}

/// Why `other` may be a duplicate, if it stands on the same image or network as a device just taken over.
pub fn suspected_duplicate(taken: &Vector, other: &Vector) -> Option<String> {
    if source_of(other).is_none() || source_of(other) != source_of(taken) {
        return None;
    }
    Some(format!(
        "It is like {}, and no block asks for it. A provider that had lost track of that one may have attached it. It stays attached, and is listed in `unmanaged_{}`. If nothing uses it, detach it in OpenNebula.",
        describe(taken),
        DeviceKind::of(taken).block()
    ))
}

/// Warns where a device is not all that `wanted` asks for, and no update would make it so.
pub fn warn_of_departures(cx: &Context, vm: &Vm, wanted: &Vector, device: &Vector) {
    if DeviceKind::of(device) == DeviceKind::Nic && wanted.get("SECURITY_GROUPS").is_some() {
        firewall::check_nic(cx, format!("{} of {vm}", describe(device)), wanted, device);
    }
    if let Some((wanted, held)) = wanted
        .parsed::<u64>("SIZE")
        .zip(device.parsed::<u64>("SIZE"))
        && held > wanted
        && cx.purpose == Purpose::Refresh
    {
        cx.report(Diagnostic::warning(
            format!("The {} of {vm} is larger than its `size`", describe(device)),
            format!("It has been grown beyond {wanted} MB, and a disk cannot shrink, so it stays as it is. Set `size = {held}` to end this warning."),
        ));
    }
}

/// Warns of each newly asked value that the server is known to override, and did.
pub fn warn_of_overrides(
    cx: &Context,
    block: &Path,
    held: &Vector,
    written: &Vector,
    wanted: &Vector,
) {
    for (key, member) in codec::arguments(DeviceKind::of(held).schema()) {
        let (Some(reason), Some(value)) = (member.overridden, wanted.get(key)) else {
            continue;
        };
        if written.get(key) != Some(value) && !agree(member, Some(value), held.get(key)) {
            let path = block.attribute(member.name);
            let detail = format!(
                "The configuration says {value:?}, but the server holds {:?}. {reason}",
                held.get(key).unwrap_or_default()
            );
            cx.report(Diagnostic::warning(format!("The server overrode {path}"), detail).at(path));
        }
    }
}

/// A block for `device`, without what a configuration would not say.
pub fn import<B: Model>(device: &Vector) -> B {
    let mut tidied = device.clone();
    if DeviceKind::of(device) != DeviceKind::Disk {
        // The default group comes with the network.
        let all = groups(device.get("SECURITY_GROUPS")).into_iter();
        tidied.set(
            "SECURITY_GROUPS",
            group_list(all.filter(|id| id.get() != 0)),
        );
        if is_automatic(device) {
            tidied.remove("NETWORK_ID");
        }
        if DeviceKind::of(device) == DeviceKind::Nic {
            tidied.remove("NETWORK");
        }
    } else if source_of(device).is_some() {
        tidied.retain(|key, _| !matches!(key, "TYPE" | "FORMAT" | "FS" | "IMAGE" | "IMAGE_UNAME"));
    }
    with_outputs(&codec::decode_vector(&tidied), device, |_| false)
}

/// A block with its outputs, and each argument that it sets, as `device` has them.
pub fn as_held<B: Model>(block: &B, device: &Vector) -> B {
    let mut value = block.to_sparse_value();
    if let Some(member) = codec::others(B::schema()) {
        let is_held = |(key, wanted): &(&String, &Value)| {
            same_text(
                device.get(key).unwrap_or_default(),
                wanted.as_str().unwrap_or_default(),
            )
        };
        let held = value.get(member.name).entries().filter(is_held);
        let held = held.map(|(key, wanted)| (key.clone(), wanted.clone()));
        value.set(member.name, Value::Map(held.collect()));
    }
    let held = codec::overlay_object(B::schema(), &value, &mut |key, member, expected| {
        let (held, text) = (
            codec::parse(member, device.get(key)),
            codec::text(member, expected),
        );
        let stands = match key {
            // A disk cannot shrink, so one that has outgrown its block has not drifted.
            "SIZE" => device.parsed::<u64>(key) >= text.as_deref().and_then(|it| it.parse().ok()),
            // A device never changes its source, and keeps the name that that had.
            "IMAGE" | "IMAGE_UNAME" | "NETWORK" => true,
            _ => member.overridden.is_some() || agree(member, text.as_deref(), device.get(key)),
        };
        match expected {
            _ if member.presence == Presence::Output => held,
            Value::Null => Value::Null,
            // The network adds groups of its own.
            Value::List(groups) => {
                let attached = groups.iter().filter(|group| held.items().contains(group));
                Value::List(attached.cloned().collect())
            }
            _ if stands => expected.clone(),
            _ => held,
        }
    });
    B::from_value(&held)
}
