//! From the state to the server: which device is which.

use opennebula_client::Vector;
use tfplugin::{Diagnostic, Object, Presence, Purpose, Value};

use super::fit::{Wish, agree};
use super::{Kind, Lists, describe, id_of};
use crate::cloud::Job;
use crate::shared::{codec, marker, pairing, same_text};
use crate::virtual_machine::power::Vm;

/// A VM's devices of one kind, sorted by owner.
pub struct Located<'a> {
    /// Each block's device, if it is still there.
    pub blocks: Vec<Option<&'a Vector>>,
    pub inherited: Vec<&'a Vector>,
    pub unmanaged: Vec<&'a Vector>,
}

/// What a block has on record of its device.
pub fn record<K: Kind>(block: &K::Block) -> Vector {
    let mut record = codec::encode_vector(K::VECTOR, block);
    record.retain(|key, _| key == K::SOURCE);
    record.extend(codec::outputs(K::VECTOR, block).iter());
    record
}

/// Whether a record was never matched with a device, so that its ID means nothing.
fn is_void<K: Kind>(record: &Vector) -> bool {
    record.get(marker::KEY).is_none() && record.get(K::FIXED).is_none()
}

/// The server reuses IDs, so more than the ID must agree.
pub fn is_record_of<K: Kind>(record: &Vector, device: &Vector) -> bool {
    let agrees = |key| {
        record.get(key).is_none_or(|value| {
            device
                .get(key)
                .is_some_and(|held| held.eq_ignore_ascii_case(value))
        })
    };
    match record.get(marker::KEY) {
        Some(_) => agrees(marker::KEY) && agrees(K::ID),
        None => record.get(K::ID).is_some() && [K::ID, K::SOURCE, K::FIXED].into_iter().all(agrees),
    }
}

pub fn locate<'a, K: Kind>(vm: &'a Vm, devices: &K) -> Located<'a> {
    let Lists {
        blocks, inherited, ..
    } = devices.lists();
    let mut free: Vec<_> = vm.template.vectors(K::VECTOR).collect();
    free.retain(|device| !super::single::is_attachment(device));
    free.sort_by_key(|device| id_of::<K>(device));
    let mut take = |record: &Vector| {
        Some(
            free.remove(
                free.iter()
                    .position(|device| is_record_of::<K>(record, device))?,
            ),
        )
    };
    let records: Vec<_> = blocks.items().iter().map(record::<K>).collect();
    let mut found: Vec<_> = records
        .iter()
        .map(|record| {
            if is_void::<K>(record) {
                None
            } else {
                take(record)
            }
        })
        .collect();
    let inherited = inherited
        .items()
        .iter()
        .filter_map(|entry| take(&codec::outputs(K::VECTOR, entry)))
        .collect();
    // Other tools stored blocks that they never matched. A planned block, whose ID is unknown, has no device yet.
    let is_lost = |index: &usize| {
        is_void::<K>(&records[*index])
            && records[*index].get(K::ID).is_some()
            && !K::is_blank(&blocks.items()[*index])
    };
    let lost: Vec<_> = (0..records.len()).filter(is_lost).collect();
    let wishes: Vec<_> = lost
        .iter()
        .map(|index| Wish::of::<K>(&blocks.items()[*index]))
        .collect();
    for (index, place) in lost
        .iter()
        .zip(pairing::pair(lost.len(), free.len(), |wish, device| {
            wishes[wish].adoption::<K>(free[device])
        }))
    {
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
pub fn observe<K: Kind>(job: &Job<'_>, vm: &Vm, devices: &mut K) {
    let located = locate(vm, devices);
    let Lists {
        blocks,
        inherited,
        unmanaged,
    } = devices.lists_mut();
    if job.is_import() {
        *blocks = located.unmanaged.into_iter().map(import::<K>).collect();
        return;
    }
    if job.cx.purpose == Purpose::Refresh {
        let paired = blocks.items().iter().zip(&located.blocks);
        let lost = paired.filter(|(block, _)| is_void::<K>(&record::<K>(block)));
        let found: Vec<_> = lost.filter_map(|(_, device)| *device).collect();
        for warning in duplicate_warnings::<K>(vm, &found, &located.unmanaged) {
            job.cx.report(warning);
        }
    }
    let observe = |(block, device): (&K::Block, Option<&Vector>)| match device {
        Some(device) => {
            if job.cx.purpose == Purpose::Refresh
                && is_void::<K>(&record::<K>(block))
                && device.get(K::FIXED).is_some()
            {
                let detail = format!(
                    "The state had lost track of which {} a block stood for. Nothing changes in the cloud.",
                    K::NOUN
                );
                job.cx.report(Diagnostic::warning(
                    format!("Found {} of {vm} again", describe::<K>(device)),
                    detail,
                ));
            }
            Some(as_held::<K>(block, device))
        }
        None => {
            K::is_blank(block).then(|| with_outputs::<K>(block, &Vector::new(K::VECTOR), |_| false))
        }
    };
    *blocks = blocks
        .items()
        .iter()
        .zip(located.blocks)
        .filter_map(observe)
        .collect();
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

/// Reports those of `others` that stand on the same image or network as a device just taken over.
pub fn duplicate_warnings<K: Kind>(
    vm: &Vm,
    taken: &[&Vector],
    others: &[&Vector],
) -> Vec<Diagnostic> {
    let warning = |other: &&Vector| {
        let source = other.get(K::SOURCE)?;
        let twin = taken.iter().find(|it| it.get(K::SOURCE) == Some(source))?;
        let detail = format!(
            "It is like {}, and no block asks for it. A provider that had lost track of that one may have attached it. It stays attached, and is listed in `unmanaged_{}`. If nothing uses it, detach it in OpenNebula.",
            describe::<K>(twin),
            K::BLOCK
        );
        let summary = format!("{} of {vm} may be a duplicate", describe::<K>(other));
        Some(Diagnostic::warning(summary, detail))
    };
    others.iter().filter_map(warning).collect()
}

pub fn import<K: Kind>(device: &Vector) -> K::Block {
    let mut tidied = device.clone();
    K::tidy_import(&mut tidied);
    with_outputs::<K>(&codec::decode_vector(&tidied), device, |_| false)
}

/// A block with its outputs as `device` has them, and unknown for each key that `will_change`.
pub fn with_outputs<K: Kind>(
    block: &K::Block,
    device: &Vector,
    will_change: impl Fn(&str) -> bool,
) -> K::Block {
    codec::overlay(block, |key, member, value| match member.presence {
        Presence::Output if will_change(key) => Value::Unknown,
        Presence::Output => codec::parse(member, device.get(key)),
        _ => value.clone(),
    })
}

/// A block with its outputs, and each argument that it sets, as `device` has them.
pub fn as_held<K: Kind>(block: &K::Block, device: &Vector) -> K::Block {
    let mut value = block.to_value();
    if let Some(member) = codec::others(K::Block::schema()) {
        let is_held = |(key, wanted): &(&String, &Value)| {
            same_text(
                device.get(key).unwrap_or_default(),
                wanted.as_str().unwrap_or_default(),
            )
        };
        let held = value
            .get(member.name)
            .entries()
            .filter(is_held)
            .map(|(key, wanted)| (key.clone(), wanted.clone()));
        value.set(member.name, Value::Map(held.collect()));
    }
    codec::overlay(&K::Block::from_value(&value), |key, member, expected| {
        let held = codec::parse(member, device.get(key));
        match expected {
            _ if member.presence == Presence::Output => held,
            Value::Null => Value::Null,
            // The network adds groups of its own.
            Value::List(groups) => Value::List(
                groups
                    .iter()
                    .filter(|group| held.items().contains(group))
                    .cloned()
                    .collect(),
            ),
            _ if member.overridden.is_some()
                || agree(
                    member,
                    codec::text(member, expected).as_deref(),
                    device.get(key),
                ) =>
            {
                expected.clone()
            }
            _ => held,
        }
    })
}
