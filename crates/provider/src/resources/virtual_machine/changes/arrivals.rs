//! Which NICs and aliases are to be attached: the new, the changed, and those that these displace.

use opennebula_client::Vector;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::device::id_of;

use super::observed::Observed;
use super::step::Owner;
use crate::resources::virtual_machine::devices::assignment::{Assignment, BlockPlan};
use crate::resources::virtual_machine::devices::matching::{DesiredDevice, Device};

/// A device that is to be attached.
pub struct Arrival {
    pub owner: Owner,
    pub wanted: Vector,
    /// The device as it is now, if it is attached again.
    pub old: Option<Device>,
    /// Completes "It detaches NIC 0 and attaches it again, …".
    pub why: String,
    pub is_known: bool,
}

/// In the order in which to attach them. The assignments learn which devices are displaced.
pub fn find(
    nics: &mut Assignment,
    aliases: &mut Assignment,
    keeps_order: bool,
    observed: &Observed,
) -> Vec<Arrival> {
    if keeps_order {
        displace_out_of_order(nics);
    }
    let followers = follow_parents(nics, aliases, observed);
    let mut arrivals = of_kind(nics, "to keep the NICs in the order of their blocks");
    arrivals.extend(of_kind(aliases, "with its NIC"));
    arrivals.extend(followers);
    arrivals
}

/// Displaces every NIC from the first block whose device would be out of order.
fn displace_out_of_order(nics: &mut Assignment) {
    let (mut last, mut is_broken, mut may_break) = (None, false, false);
    for (_, outcome) in &mut nics.blocks {
        match outcome {
            BlockPlan::Nothing => {}
            BlockPlan::New => is_broken = true,
            BlockPlan::Undecided => may_break = true,
            BlockPlan::Keeps(kept) => {
                let id = id_of(&kept.device.held);
                kept.is_displaced = is_broken || id < last;
                is_broken = kept.is_reattached();
                may_break |= kept.difference.may_retune;
                kept.difference.may_retune = may_break;
                last = id;
            }
        }
    }
}

/// An alias goes with its NIC, and comes back with it. Returns those that come back and have no block.
fn follow_parents(
    nics: &Assignment,
    aliases: &mut Assignment,
    observed: &Observed,
) -> Vec<Arrival> {
    let (mut returning, mut unsure) = (Vec::new(), Vec::new());
    for (_, _, kept) in nics.kept() {
        if kept.is_reattached() {
            returning.push(id_of(&kept.device.held));
        } else if kept.difference.may_retune {
            unsure.push(id_of(&kept.device.held));
        }
    }
    returning.extend(nics.returned_with_tuning().map(|(nic, _)| id_of(&nic.held)));
    unsure.extend(nics.undecided.iter().map(|nic| id_of(&nic.held)));
    let gone: Vec<_> = nics.leaving.iter().map(|nic| id_of(&nic.held)).collect();
    let is_among = |alias: &Vector, parents: &[Option<u32>]| {
        // A state without the server's word has only the NIC's name.
        let mut nics = observed.vm.vectors("NIC");
        let by_name = || id_of(nics.find(|nic| nic.get("NAME") == alias.get("PARENT"))?);
        parents.contains(&alias.parsed("PARENT_ID").or_else(by_name))
    };
    for (_, outcome) in &mut aliases.blocks {
        if let BlockPlan::Keeps(kept) = outcome {
            let held = &kept.device.held;
            kept.is_displaced = is_among(held, &returning) || is_among(held, &gone);
            kept.difference.may_retune |= is_among(held, &unsure);
        }
    }
    let mut followers = Vec::new();
    for (owner, list, has_unknowns) in [
        (
            Owner::Template,
            &mut aliases.inherited,
            &mut aliases.is_inherited_unknown,
        ),
        (
            Owner::Others,
            &mut aliases.unmanaged,
            &mut aliases.is_unmanaged_unknown,
        ),
    ] {
        let orphans = list.extract_if(.., |alias| is_among(alias, &gone));
        aliases
            .leaving
            .extend(orphans.map(|alias| Device::without_block(&alias)));
        *has_unknowns |= list
            .iter()
            .any(|it| is_among(it, &returning) || is_among(it, &unsure));
        for alias in list.iter().filter(|alias| is_among(alias, &returning)) {
            followers.push(Arrival {
                owner,
                wanted: Vector::new(alias.name()),
                old: Some(Device::without_block(alias)),
                why: "with its NIC".into(),
                is_known: true,
            });
        }
    }
    followers
}

fn of_kind(assignment: &Assignment, why_displaced: &str) -> Vec<Arrival> {
    let of_block = |(index, (block, outcome)): (usize, &(DesiredDevice, BlockPlan))| {
        let (old, why) = match outcome {
            BlockPlan::New => (None, String::new()),
            BlockPlan::Keeps(kept) if !kept.difference.tuning.is_empty() => {
                let arguments = kept.difference.tuning.iter().map(|it| format!("`{it}`"));
                (
                    Some(kept.device.clone()),
                    format!("to change {}", listed(arguments)),
                )
            }
            BlockPlan::Keeps(kept) if kept.is_displaced => {
                (Some(kept.device.clone()), why_displaced.into())
            }
            _ => return None,
        };
        let (wanted, is_known) = (block.wanted.clone(), block.unknown.is_empty());
        Some(Arrival {
            owner: Owner::Block(index),
            wanted,
            old,
            why,
            is_known,
        })
    };
    let of_template = |wanted: &Vector| Arrival {
        owner: Owner::Template,
        wanted: wanted.clone(),
        old: None,
        why: String::new(),
        is_known: true,
    };
    let returned = assignment
        .returned_with_tuning()
        .map(|(device, wanted)| Arrival {
            old: Some(device.clone()),
            why: "to give it the template's settings".into(),
            ..of_template(wanted)
        });
    let blocks = assignment.blocks.iter().enumerate().filter_map(of_block);
    blocks
        .chain(returned)
        .chain(assignment.missing.iter().map(of_template))
        .collect()
}
