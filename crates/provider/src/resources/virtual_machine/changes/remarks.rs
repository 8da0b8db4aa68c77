//! What a plan says of devices that no step touches.

use opennebula_client::{Template, Vector};
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::device::{describe, groups, id_of, source_of};

use super::step::{Cost, Loss};
use crate::resources::virtual_machine::devices::assignment::{Assignment, BlockPlan};
use crate::resources::virtual_machine::devices::kind::BlockKind;
use crate::resources::virtual_machine::devices::matching::Device;
use crate::resources::virtual_machine::devices::observe::suspected_duplicate;

pub fn lacking_when_rebuilt<'a>(
    replacing: impl Iterator<Item = &'a Assignment>,
    template: &Template,
) -> Option<Cost> {
    // An import does not know which devices came from the template.
    let is_like_the_templates = |held: &&Vector| {
        template
            .vectors(held.name())
            .any(|it| source_of(it) == source_of(held))
    };
    let devices: Vec<_> = replacing
        .flat_map(|it| {
            it.inherited
                .iter()
                .chain(it.released.iter().filter(is_like_the_templates))
        })
        .map(describe)
        .collect();
    if devices.is_empty() {
        return None;
    }
    let text = format!(
        "This VM keeps the template's {}, which a rebuilt VM would lack, because on a new VM blocks replace the template's devices. Set `template_devices = \"keep\"` to make them add to those.",
        listed(devices)
    );
    Some(Cost::new(Loss::Nothing, text))
}

pub fn on_devices(assignment: &Assignment) -> Vec<Cost> {
    let kind = assignment.kind;
    let mut texts = Vec::new();
    for (index, _, kept) in assignment
        .kept()
        .filter(|(it, ..)| assignment.adopting.contains(it))
    {
        let (path, held) = (kind.path(index), &kept.device.held);
        texts.push(format!("{path} adopts {}, which is attached already and matches it. From now on, removing the block detaches it.", describe(held)));
        for other in &assignment.unmanaged {
            let why = suspected_duplicate(held, other);
            texts.extend(
                why.map(|why| format!("The {} may be a duplicate. {why}", describe(other))),
            );
        }
    }
    for (index, block, kept) in assignment.kept() {
        let wanted = block.wanted.get("SECURITY_GROUPS");
        let unlisted = &groups(kept.device.imported_groups.as_deref()) - &groups(wanted);
        let (path, unlisted) = (
            kind.path(index),
            listed(unlisted.iter().map(ToString::to_string)),
        );
        match wanted {
            _ if unlisted.is_empty() => {}
            None => texts.push(format!("{path} lists no `security_groups`, so those that the import found will be left alone: {unlisted}.")),
            Some(_) => texts.push(format!("{path} loses the imported security groups that it does not list, unless its network gives them: {unlisted}.")),
        }
    }
    for device in assignment.released.iter().map(describe) {
        texts.push(format!("The imported {device} will be left alone. No block matches it, so it moves to `unmanaged_{}` and stays attached. A matching block adopts it at any time.", kind.block()));
    }
    let first_leaving = assignment
        .leaving
        .iter()
        .filter_map(|it| id_of(&it.held))
        .min();
    let held = assignment.kept().map(|(_, _, kept)| &kept.device.held);
    let moving_up = listed(
        held.filter(|held| first_leaving.is_some_and(|gone| id_of(held) > Some(gone)))
            .map(describe),
    );
    if !moving_up.is_empty() {
        texts.push(format!("It keeps {moving_up}, whatever the list above suggests: Terraform draws that by position."));
    }
    for (device, _) in &assignment.returned {
        texts.push(format!(
            "It leaves {} attached, as the template's.",
            describe(&device.held)
        ));
    }
    for (index, (block, outcome)) in assignment.blocks.iter().enumerate() {
        let differs = |held| Some((held, block.compare(&Device::without_block(held))?));
        let mut alike = assignment
            .inherited
            .iter()
            .filter(|held| source_of(held).is_some())
            .filter_map(differs);
        if matches!(outcome, BlockPlan::New)
            && let Some((held, difference)) =
                alike.find(|(_, it)| !it.tuning.is_empty() && !it.may_fail)
        {
            let arguments = listed(difference.tuning.iter().map(|it| format!("`{it}`")));
            texts.push(format!("{} gets a second {} beside the template's {}, and does not change that one, because {arguments} cannot change in place.", kind.path(index), kind.noun(), describe(held)));
        }
    }
    for device in &assignment.missing {
        let source = device
            .get(kind.source_name_key())
            .or(device.get(kind.source_key()));
        let source = source.map(|it| format!(" on {} {it}", kind.source_name_key().to_lowercase()));
        texts.push(format!(
            "It attaches the template's {}{}, which a new VM would have.",
            kind.noun(),
            source.unwrap_or_default()
        ));
    }
    let doubts = assignment
        .may_leave
        .iter()
        .map(|held| Cost::of_detach(held, false));
    doubts
        .chain(texts.into_iter().map(|text| Cost::new(Loss::Nothing, text)))
        .collect()
}
