//! A VM's plan: whether it is replaced, what its outputs will be, and what its change set costs.

use opennebula_client::{Template, Vector};
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::device::{DeviceKind, describe, holds_own_data};
use opennebula_runtime::vm::{Power, Vm};
use tfplugin::{Attr, Model, Path, Plan};

use super::boot::Bootable;
use super::changes::{Action, ChangeSet, Observed, REPLACE, replacement_for_unknown};
use super::devices::Nic;
use super::devices::as_planned::rewind;
use super::devices::lists::DeviceLists;
use super::devices::outputs::{forget, forget_deployment, plan_outputs};
use super::{
    VirtualMachine, boot, capacity, changes, group, persistent_copies, restart, variables,
};
use crate::framework::{Context, Failure, Operation, Result, codec, suppress_replace};

pub async fn plan(cx: &Context, plan: &mut Plan<VirtualMachine>) -> Result<()> {
    let Some(prior) = plan.prior.clone() else {
        return plan_creation(cx, &mut plan.planned).await;
    };
    plan.config.machine.placement.note_configured(cx);
    group::plan(cx, plan).await?;
    decide_replacement(cx, plan, &prior);
    if plan.replace.is_empty() {
        persistent_copies::check_unchanged(cx, &prior, &plan.planned)?;
        plan_update(cx, plan, &prior).await?;
    }
    if !plan.replace.is_empty() {
        persistent_copies::warn_of_fresh_copies(cx, &prior, &plan.planned);
    }
    if !plan.replace.is_empty() && plan.planned.machine.protect_disks.is_true() {
        protect_from_replacement(cx, plan, &prior).await?;
    }
    Ok(())
}

fn subject(vm: &VirtualMachine) -> String {
    let (id, name) = (vm.identity.id.text(), vm.machine.name.text());
    format!("virtual machine {id} ({name:?})")
}

async fn plan_creation(cx: &Context, planned: &mut VirtualMachine) -> Result<()> {
    let is_automatic = |nic: &Nic| nic.spec.network_mode_auto.is_true();
    if planned.machine.placement.host_id.is_set()
        && planned.networking.nics.nic.items().iter().any(is_automatic)
    {
        let reason = "Only the scheduler can choose the network for `network_mode_auto`, so it must choose the host too.";
        return Err(Failure::new(reason).at("host_id"));
    }
    if planned.template_id.is_unset() {
        planned.machine.template_tags = Attr::Set(Default::default());
        check_first_boot(planned)?;
    }
    let source = async || match planned.template_id {
        Attr::Set(id) => Ok(Operation::new(cx)?.info(id).await?.template),
        _ => Ok(Template::new()),
    };
    if planned.template_id.is_unknown() || !cx.provider.is_reachable() {
        return Ok(());
    }
    variables::warn_of_undefined(cx, None, planned, source).await
}

/// Without a template, a new VM has only its blocks to boot from.
fn check_first_boot(planned: &VirtualMachine) -> Result<()> {
    let (disks, nics) = (&planned.machine.disks, &planned.networking.nics);
    let sections = planned.sections.encode();
    if disks.disk.is_unknown()
        || nics.nic.is_unknown()
        || sections.contains("DISK")
        || sections.contains("NIC")
    {
        return Ok(());
    }
    let devices = [
        Bootable::of(disks, &Template::new()),
        Bootable::of(nics, &Template::new()),
    ];
    let os = planned.machine.vm_sections.os.items().first();
    match os.and_then(|os| boot::dangling(os.boot.text(), &devices)) {
        Some(entry) => Err(changes::dangling_boot(&entry)),
        None => Ok(()),
    }
}

/// Corrects the replacements that the declarations alone gave.
fn decide_replacement(cx: &Context, plan: &mut Plan<VirtualMachine>, prior: &VirtualMachine) {
    // The server fills these in, so an import holds more than the configuration says.
    let [held, wanted] = [prior, &plan.config].map(|vm| codec::encode(&vm.machine.fixed_hardware));
    let is_held = |layout: &Vector| {
        layout.iter().all(|(key, value)| {
            let held = held.vector("TOPOLOGY").and_then(|held| held.get(key));
            held.is_some_and(|held| held.eq_ignore_ascii_case(value))
        })
    };
    if (cx.is_imported && wanted.vector("TOPOLOGY").is_some_and(is_held))
        || plan
            .planned
            .machine
            .fixed_hardware
            .differs_in_cores_alone(&prior.machine.fixed_hardware)
    {
        suppress_replace(plan, "topology");
    }
    if plan.planned.machine.on_context_change.text() == "recreate"
        && plan.planned.has_other_context_than(prior, cx.is_unclaimed)
    {
        if plan.planned.machine.vm_sections.context.is_unknown() {
            cx.report(replacement_for_unknown(subject(prior), "`context`"));
        }
        plan.replace
            .extend(["context", "context_wo_version"].map(Path::from));
    }
}

async fn plan_update(
    cx: &Context,
    plan: &mut Plan<VirtualMachine>,
    prior: &VirtualMachine,
) -> Result<()> {
    let planned = &mut plan.planned;
    planned
        .machine
        .vm_sections
        .keep_identity(&plan.config.machine.vm_sections, &prior.machine.vm_sections);
    if let Ok(op) = Operation::new(cx) {
        let (id, config) = (prior.identity.parse()?, &plan.config.machine.capacity);
        capacity::take_back(&op, id, config, &mut planned.machine.capacity).await?;
    }
    let is_resume_pending =
        restart::is_resume_pending(cx) && planned.machine.desired_state.is_unset();
    if is_resume_pending {
        // That plans an update, even if nothing else differs.
        (planned.machine.state, planned.machine.lcmstate) = (Attr::Unknown, Attr::Unknown);
    }
    if !is_resume_pending && !planned.needs_change_set(prior) {
        return Ok(());
    }
    let (observed, vm) = match Operation::new(cx) {
        Ok(op) => {
            let mut vm: Vm = op.info(prior.identity.parse()?).await?;
            rewind(&mut vm.template, &prior.machine.disks);
            rewind(&mut vm.template, &prior.networking.nics);
            rewind(&mut vm.template, &prior.networking.aliases);
            (
                Observed::for_update(&op, &vm, prior, planned).await?,
                Some(vm),
            )
        }
        Err(_) => {
            let may_migrate = !plan.config.machine.placement.host_id.is_unset()
                && planned
                    .machine
                    .placement
                    .moves_from(&prior.machine.placement);
            (
                Observed {
                    may_migrate,
                    ..Observed::from_state(cx, prior)
                },
                None,
            )
        }
    };
    let changes = ChangeSet::between(prior, planned, &observed);
    let recreates = planned
        .machine
        .on_disk_change
        .text()
        .eq_ignore_ascii_case("recreate");
    // A replacement destroys first, and the new VM could not be made.
    let requests = planned.machine.disks.requests();
    let lacks_image = requests
        .iter()
        .any(|disk| matches!(observed.catalog.image(disk), Some(Err(_))));
    if recreates && changes.detaches_disks() && !lacks_image {
        if changes.disks.has_unknowns() {
            let unknown = match observed.is_template_unknown {
                true => "a `disk` block, of its template or of the provider's settings",
                false => "a `disk` block",
            };
            cx.report(replacement_for_unknown(subject(prior), unknown));
        }
        plan.replace.push("disk".into());
        return Ok(());
    }
    let warning = changes.warning(subject(prior));
    let Some(vm) = vm else {
        // The state alone does not tell what the server will refuse, or what it holds.
        forget_devices(planned);
        warning.into_iter().for_each(|warning| cx.report(warning));
        return Ok(());
    };
    set_outputs(prior, planned, &changes, &observed);
    if let Some(refusal) = changes.refusal() {
        return Err(refusal);
    }
    warning.into_iter().for_each(|warning| cx.report(warning));
    variables::warn_of_undefined(cx, Some(prior), planned, async || Ok(vm.editable())).await
}

fn set_outputs(
    prior: &VirtualMachine,
    planned: &mut VirtualMachine,
    changes: &ChangeSet,
    observed: &Observed,
) {
    let (disks, networking) = (&mut planned.machine.disks, &mut planned.networking);
    plan_outputs(&prior.machine.disks, disks, &changes.disks);
    plan_outputs(&prior.networking.nics, &mut networking.nics, &changes.nics);
    plan_outputs(
        &prior.networking.aliases,
        &mut networking.aliases,
        &changes.aliases,
    );
    let plugs_aliases = changes.steps.iter().any(|step| match &step.action {
        Action::Attach(attach) => DeviceKind::of(&attach.request) == DeviceKind::Alias,
        Action::Detach { held, .. } => DeviceKind::of(held) == DeviceKind::Alias,
        _ => false,
    });
    if plugs_aliases || changes.aliases.has_unknowns() || changes.aliases.is_inherited_unknown {
        networking.forget_alias_ids();
    }
    let deploys = changes
        .steps
        .iter()
        .any(|it| matches!(it.action, Action::SetPower(_)));
    if observed.power == Power::Hold && deploys {
        forget_deployment(disks);
        forget_deployment(&mut networking.nics);
    }
    networking.sum_up_addresses();
}

fn forget_devices(planned: &mut VirtualMachine) {
    forget(&mut planned.machine.disks);
    forget(&mut planned.networking.nics);
    forget(&mut planned.networking.aliases);
    planned.networking.sum_up_addresses();
}

/// Turns a replacement that would discard data into an update that is refused. `-replace` still works.
async fn protect_from_replacement(
    cx: &Context,
    plan: &mut Plan<VirtualMachine>,
    prior: &VirtualMachine,
) -> Result<()> {
    let vm = match Operation::new(cx) {
        Ok(op) => {
            op.info::<opennebula_client::kind::Vm>(prior.identity.parse()?)
                .await?
                .template
        }
        Err(_) => Observed::from_state(cx, prior).vm,
    };
    let disks: Vec<_> = vm
        .vectors("DISK")
        .filter(|it| holds_own_data(it))
        .map(describe)
        .collect();
    if disks.is_empty() {
        return Ok(());
    }
    // Unknown values may yet make a plain update of it.
    forget_devices(&mut plan.planned);
    let arguments = listed(plan.replace.drain(..).map(|path| format!("`{path}`")));
    let reason = format!(
        "`protect_disks` is set, and this change of {arguments} would replace the VM, which discards the data of {}.",
        listed(disks)
    );
    let advice = match plan.config.to_value().is_known() {
        true => REPLACE,
        false => {
            "Some values are not known yet. If they turn out unchanged, the apply goes through. Otherwise undo the change."
        }
    };
    Err(Failure::new(reason).advise(advice).at("protect_disks"))
}
