//! What a change to a VM will take, said before it is made.

use opennebula_client::{Attribute, LcmState, Template, Vector, VmState};
use tfplugin::{Attr, Diagnostic, Object, Path, Plan, Provider};

use super::devices::{self, Outlook};
use super::power::Vm;
use super::resource::ELSEWHERE;
use super::{VirtualMachine, boot, configuration, steering};
use crate::cloud::{Cx, Job};
use crate::failure::{Failure, Result, listed};
use crate::guest::{self, context};
use crate::shared::{codec, pairs, spare};

/// Set when we put the VM in its group, as opposed to its template or an import.
pub const OWN_GROUP_NOTE: &str = "joined_vmgroup";

const REPLACE: &str = "Undo the change, or make a new VM with `apply -replace=ADDRESS`, which loses its non-persistent disks.";

/// What the server has for every VM, and so can expand in its context.
const BUILT_IN_VARIABLES: [&str; 11] = [
    "NAME",
    "VMID",
    "UID",
    "UNAME",
    "GID",
    "GNAME",
    "CPU",
    "VCPU",
    "MEMORY",
    "TEMPLATE",
    "TEMPLATE_ID",
];

pub async fn plan(cx: &Cx, plan: &mut Plan<VirtualMachine>) -> Result<()> {
    if plan.config.machine.vmgroup.is_unset() && cx.note::<bool>(OWN_GROUP_NOTE).is_none() {
        spare(plan, "vmgroup");
    }
    let asked = |vm: &VirtualMachine| -> Template {
        vm.networking
            .encode()
            .into_iter()
            .chain(codec::encode(&vm.machine.shape))
            .collect()
    };
    guest::require_versions(cx, plan.prior.as_ref().map(asked), &asked(&plan.planned)).await?;
    let Some(prior) = plan.prior.clone() else {
        return plan_creation(cx, &mut plan.planned).await;
    };
    if cx.is_unclaimed {
        // The server fills these in, so an import holds more than the configuration says.
        let [held, wanted] = [&prior, &plan.config].map(|vm| codec::encode(&vm.machine.shape));
        let is_held = |layout: &Vector| {
            layout.iter().all(|(key, value)| {
                held.vector("TOPOLOGY")
                    .and_then(|held| held.get(key))
                    .is_some_and(|held| held.eq_ignore_ascii_case(value))
            })
        };
        if wanted.vector("TOPOLOGY").is_some_and(is_held) {
            spare(plan, "topology");
        }
    }
    let planned = &mut plan.planned;
    if planned.machine.on_context_change.text() == "recreate"
        && planned.has_other_context_than(&prior, cx)
    {
        plan.replace
            .extend(["context", "context_wo_version"].map(Path::from));
    }
    let is_running = prior.machine.lcmstate == Attr::Set(LcmState::Running.number().into());
    let goal = planned.machine.desired_state.as_str();
    if let Some(goal) =
        goal.filter(|goal| is_running && *goal != steering::RUNNING && plan.replace.is_empty())
    {
        let summary = format!(
            "This plan stops virtual machine {} ({:?})",
            prior.identity.id.text(),
            prior.machine.name.text()
        );
        cx.report(Diagnostic::warning(
            summary,
            format!("It is running, and `desired_state` is {goal}."),
        ));
    }
    if plan.replace.is_empty() {
        planned.machine.plan_owed_boot(cx);
    }
    let touches_machine = planned.has_other_machine_than(&prior);
    let is_released = prior.machine.pending.is_true() && !planned.machine.pending.is_true();
    if !plan.replace.is_empty() || !(touches_machine || is_released) {
        return Ok(());
    }
    if !cx.provider.is_reachable() {
        devices::forget(&mut planned.machine.disks);
        planned.networking.forget();
        return Ok(());
    }
    let job = Job::new(cx)?;
    let vm: Vm = job.info(prior.identity.parse()?).await?;
    let is_released = is_released && vm.state() == VmState::Hold;
    let disks = devices::plan(
        &job,
        &vm,
        &prior.machine.disks,
        &mut planned.machine.disks,
        &Outlook::default(),
        false,
    )
    .await?;
    if planned
        .machine
        .on_disk_change
        .text()
        .eq_ignore_ascii_case("recreate")
        && !disks.leaving.is_empty()
    {
        plan.replace.push("disk".into());
        return Ok(());
    }
    if disks.plugs && vm.template.contains("VROUTER_ID") {
        let reason = "The server cannot attach or detach the disks of a router's VM.";
        return Err(Failure::new(reason).advise(REPLACE).at("disk"));
    }
    let nics = planned
        .networking
        .plan(&job, &vm, &prior.networking)
        .await?;
    if is_released {
        devices::forget_deployment(&mut planned.machine.disks);
        planned.networking.forget_deployment();
    }
    check_boot(planned, Some(&vm))?;
    check_fixed(cx, &vm, &prior, planned)?;
    warn_of_variables(cx, Some(&prior), planned, async || Ok(vm.editable())).await?;
    let (before, after) = (
        prior.sections_to_configure(),
        planned.sections_to_configure(),
    );
    let reconfigures = |name: &&str| {
        !before.vectors(name).eq(after.vectors(name)) && (after.contains(name) || !cx.is_unclaimed)
    };
    let sections: Vec<_> = configuration::SECTIONS
        .into_iter()
        .filter(reconfigures)
        .collect();
    let replugs = !planned
        .machine
        .passthrough
        .replug(&prior.machine.passthrough, &vm, cx.is_unclaimed)
        .is_empty();
    let needs = Needs {
        hot_plug: disks.plugs || nics.plugs || (replugs && vm.state() != VmState::Undeployed),
        disk_resize: disks.resizes,
        change: nics.edits
            || !sections.is_empty()
            || planned.has_other_context_than(&prior, cx)
            || !planned.machine.capacity.changes(&vm).is_empty(),
    };
    match needs.check(&vm) {
        _ if is_released => {}
        Err(_) if planned.machine.desired_state.is_set() && vm.state() != VmState::Active => {
            let detail = format!(
                "The server cannot make this change while it is {}. Afterwards it is put in its `desired_state`.",
                vm.state_name()
            );
            cx.report(Diagnostic::warning(
                format!("This plan runs {vm} for a while"),
                detail,
            ));
        }
        checked => checked?,
    }
    disks
        .warnings
        .into_iter()
        .chain(nics.warnings)
        .for_each(|warning| cx.report(warning));
    let capacity = &planned.machine.capacity;
    let may_resize = vm.is_running() && !capacity.to_value().is_known();
    let at_next_boot: Vec<_> = sections
        .into_iter()
        .filter(|name| !matches!(*name, "CONTEXT" | configuration::BACKUP))
        .collect();
    if capacity.needs_restart(&job, &vm).await? || may_resize {
        let detail = "It is powered off, resized and powered on again, because it cannot grow while it runs. That takes `vcpu_max` or `memory_max`, and a hypervisor driver with LIVE_RESIZE.";
        cx.report(Diagnostic::warning(
            format!("This resize restarts {vm}"),
            detail,
        ));
    } else if vm.is_running() && (replugs || planned.machine.passthrough.pci.is_unknown()) {
        let detail = "PCI devices are attached and detached only while it is powered off.";
        cx.report(Diagnostic::warning(
            format!("This change of `pci` restarts {vm}"),
            detail,
        ));
    } else if vm.is_running() && planned.reboots_for_context(&prior, cx) {
        cx.report(Diagnostic::warning(
            format!("This change of context reboots {vm}"),
            "`on_context_change` is \"reboot\".",
        ));
    } else if vm.is_running() && !at_next_boot.is_empty() {
        let detail = format!(
            "The server stores the new {} now. The guest gets that when it is next powered off and on.",
            listed(at_next_boot)
        );
        cx.report(Diagnostic::warning(
            format!("A change to {vm} waits for its next boot"),
            detail,
        ));
    }
    Ok(())
}

async fn plan_creation(cx: &Cx, planned: &mut VirtualMachine) -> Result<()> {
    if planned.template_id.is_unset() {
        planned.machine.template_tags = Attr::Set(Default::default());
        check_boot(planned, None)?;
    }
    let source = async || match planned.template_id {
        Attr::Set(id) => Ok(Job::new(cx)?.info(id).await?.template),
        _ => Ok(Template::new()),
    };
    if planned.template_id.is_unknown() || !cx.provider.is_reachable() {
        return Ok(());
    }
    warn_of_variables(cx, None, planned, source).await
}

/// Its tags and sections that the server keeps outside the user template.
pub fn moved(vm: &VirtualMachine) -> Template {
    let all = vm.tags.encode().into_iter().chain(vm.sections.encode());
    let mut moved: Vec<Attribute> = all
        .filter(|attribute| ELSEWHERE.contains(&attribute.name()))
        .collect();
    moved.sort_by_key(|attribute| attribute.name().to_owned());
    moved.into_iter().collect()
}

fn check_boot(planned: &VirtualMachine, vm: Option<&Vm>) -> Result<()> {
    let order = planned
        .machine
        .hardware
        .os
        .items()
        .first()
        .map_or("", |os| os.boot.text());
    let has_device_sections = ["DISK", "NIC"]
        .iter()
        .any(|name| planned.sections.encode().contains(name));
    let mut kinds = planned.bootable();
    for (devices, vm) in kinds
        .iter_mut()
        .flatten()
        .filter_map(|devices| Some((devices, vm?)))
    {
        let attachments = vm
            .template
            .vectors(devices.kind)
            .filter(|device| devices::single::is_attachment(device));
        let id_key = format!("{}_ID", devices.kind);
        devices
            .ids
            .extend(attachments.filter_map(|device| device.parsed::<u32>(&id_key)));
    }
    match kinds
        .filter(|_| !has_device_sections)
        .and_then(|devices| boot::dangling(order, &devices))
    {
        Some(entry) => Err(Failure::new(format!(
            "The boot order names {entry}, and the VM will have no such device."
        ))
        .advise("Devices are numbered from 0, in the order of their blocks.")
        .at(Path::from("os").index(0).attribute("boot"))),
        None => Ok(()),
    }
}

/// Refuses changes to what only a new VM can have.
fn check_fixed(cx: &Cx, vm: &Vm, prior: &VirtualMachine, planned: &VirtualMachine) -> Result<()> {
    let refuse = |path: Path, what: String| {
        Err(
            Failure::new(format!("The server cannot {what} once a VM exists."))
                .advise(REPLACE)
                .at(path),
        )
    };
    let (before, after) = (
        prior.sections_to_configure(),
        planned.sections_to_configure(),
    );
    let has_context = |sections: &Template, vm: &VirtualMachine| {
        sections.contains("CONTEXT") || vm.machine.hardware.context_wo_version.is_set()
    };
    if has_context(&after, planned)
        && !has_context(&before, prior)
        && !vm.template.contains("CONTEXT")
    {
        let advice = format!("{REPLACE} `on_context_change = \"recreate\"` does that by itself.");
        return refuse("context".into(), "add a first context".into())
            .map_err(|failure: Failure| failure.advise(advice));
    }
    for (block, name, section, key) in [
        ("os", "kernel_ds", "OS", "KERNEL_DS"),
        ("os", "initrd_ds", "OS", "INITRD_DS"),
        ("os", "firmware_secure", "OS", "FIRMWARE_SECURE"),
        ("graphics", "port", "GRAPHICS", "PORT"),
    ] {
        let [before, after, held] = [&before, &after, &vm.template]
            .map(|template| template.vector(section).and_then(|vector| vector.get(key)));
        let is_removed = after.is_none() && before.is_some() && block == "os" && !cx.is_unclaimed;
        let is_held = after == held || (after == Some("YES") && held.is_some_and(codec::is_yes));
        if is_removed || (after.is_some() && after != before && !is_held) {
            return refuse(
                Path::from(block).index(0).attribute(name),
                format!("change `{name}`"),
            );
        }
    }
    let asks = |template: &Template, key| {
        template
            .vector("GRAPHICS")
            .is_some_and(|graphics| graphics.get(key).is_some())
    };
    let wants_no_password = after.contains("GRAPHICS")
        && !asks(&after, "RANDOM_PASSWD")
        && !asks(&after, "PASSWD")
        && planned
            .machine
            .hardware
            .graphics
            .items()
            .iter()
            .all(|graphics| graphics.password_wo_version.is_unset());
    let makes_one_up = vm
        .template
        .vector("GRAPHICS")
        .and_then(|graphics| graphics.get("RANDOM_PASSWD"))
        .is_some_and(codec::is_yes);
    if wants_no_password && makes_one_up && asks(&before, "RANDOM_PASSWD") && !cx.is_unclaimed {
        return refuse(
            Path::from("graphics").index(0).attribute("random_passwd"),
            "stop making up a password, unless `passwd` is set,".into(),
        );
    }
    if planned.tags.tags.is_unknown() || !planned.sections.to_value().is_known() || cx.is_unclaimed
    {
        return Ok(());
    }
    let (before, after) = (moved(prior), moved(planned));
    let lacks = |template: &Template, attribute: &Attribute| {
        !template.iter().any(|other| other == attribute)
    };
    let mut changed = before
        .iter()
        .filter(|old| lacks(&after, old))
        .chain(after.iter().filter(|new| lacks(&before, new)));
    match changed.find(|attribute| !configuration::SECTIONS.contains(&attribute.name())) {
        Some(Attribute::Vector(vector)) => refuse(
            "template_section".into(),
            format!("change the section {}", vector.name()),
        ),
        Some(single) => refuse("tags".into(), format!("change {}", single.name())),
        None => Ok(()),
    }
}

/// Warns of each new `$NAME` that the server would replace with nothing.
async fn warn_of_variables(
    cx: &Cx,
    prior: Option<&VirtualMachine>,
    planned: &VirtualMachine,
    attributes: impl AsyncFnOnce() -> Result<Template>,
) -> Result<()> {
    let is_new = |(key, value): &(&String, &String)| {
        prior.and_then(|prior| prior.machine.hardware.context.get()?.get(*key)) != Some(value)
    };
    let mut ours = planned.tags.encode();
    ours.extend(pairs(&cx.provider.default_tags));
    ours.merge(codec::encode(&planned.machine.placement));
    let mut strangers = Vec::new();
    for (key, value) in pairs(&planned.machine.hardware.context).filter(is_new) {
        let names = context::variables(value).unwrap_or_default().into_iter();
        let is_known = |name: &str| {
            BUILT_IN_VARIABLES.contains(&name.to_uppercase().as_str()) || ours.contains(name)
        };
        strangers.extend(names.filter(|name| !is_known(name)).map(|name| (key, name)));
    }
    if strangers.is_empty() || planned.tags.tags.is_unknown() {
        return Ok(());
    }
    let attributes = attributes().await?;
    for (key, name) in strangers
        .into_iter()
        .filter(|(_, name)| !attributes.contains(name))
    {
        let path = Path::from("context").key(key);
        let detail = format!(
            "The server replaces ${name} with the VM's attribute of that name, and it has none. {}",
            context::way_round(key)
        );
        cx.report(
            Diagnostic::warning(format!("${name} in {path} will become empty"), detail).at(path),
        );
    }
    Ok(())
}

/// What a plan asks of the VM's state.
struct Needs {
    hot_plug: bool,
    disk_resize: bool,
    change: bool,
}

impl Needs {
    fn check(&self, vm: &Vm) -> Result<()> {
        let is_lost = vm.is_failure() || vm.lcm_state() == LcmState::Unknown;
        let (what, is_refused) = match vm.state() {
            VmState::Suspended | VmState::Stopped => (
                "change its hardware or context",
                self.hot_plug || self.disk_resize || self.change,
            ),
            VmState::Undeployed => ("attach or detach devices", self.hot_plug),
            VmState::Hold => (
                "attach, detach or resize devices",
                self.hot_plug || self.disk_resize,
            ),
            _ => (
                "attach, detach or resize devices",
                is_lost && (self.hot_plug || self.disk_resize),
            ),
        };
        let advice = match vm.state() {
            VmState::Hold => "Release it first, or set `pending = false` in the same apply.",
            _ if is_lost => {
                "Recover it in OpenNebula first, or make a new VM with `apply -replace=ADDRESS`."
            }
            _ => "Resume it first, or set `desired_state`, which lets the provider do so.",
        };
        if is_refused {
            return Err(Failure::new(format!(
                "The server cannot {what} while it is {}.",
                vm.state_name()
            ))
            .advise(advice));
        }
        Ok(())
    }
}
