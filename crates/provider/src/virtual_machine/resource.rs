//! Its calls, in order.

use std::time::Duration;

use opennebula_client::{LcmState, Template, Vector, VmAction, VmId, VmState, kind};
use tfplugin::{Attr, Diagnostic, Diagnostics, Operation, Path, Plan, Purpose};

use super::boot::{self, Bootable};
use super::configuration::{self, Reconfiguration};
use super::power::{self, Vm};
use super::{VirtualMachine, devices, plan, steering};
use crate::cloud::{Cx, Job};
use crate::failure::{Failure, Result};
use crate::guest::context;
use crate::shared::{Managed, Pairs, codec, legacy_timeout, minutes, pairs, same_text};

/// What the server moves from a new VM's user template to its own.
pub const ELSEWHERE: &[&str] = &[
    "BACKUP_CONFIG",
    "CONTEXT",
    "CPU",
    "CPU_COST",
    "CPU_MODEL",
    "DISK",
    "DISK_COST",
    "EMULATOR",
    "FEATURES",
    "GRAPHICS",
    "HYPERV_OPTIONS",
    "INPUT",
    "MEMORY",
    "MEMORY_COST",
    "MEMORY_MAX",
    "MEMORY_RESIZE_MODE",
    "MEMORY_SLOTS",
    "NIC",
    "NIC_ALIAS",
    "NIC_DEFAULT",
    "NUMA_NODE",
    "OS",
    "PCI",
    "RAW",
    "SCHED_ACTION",
    "SPICE_OPTIONS",
    "TM_MAD_SYSTEM",
    "TOPOLOGY",
    "TPM",
    "VCPU",
    "VCPU_MAX",
    "VIDEO",
    "VMGROUP",
];

impl Managed for VirtualMachine {
    type Kind = kind::Vm;

    const NAME: &'static str = "opennebula_virtual_machine";
    const TIMEOUTS: &'static [(Operation, Duration)] = &[
        (Operation::Create, minutes(20)),
        (Operation::Update, minutes(20)),
        (Operation::Delete, minutes(20)),
    ];
    const ELSEWHERE: &'static [&'static str] = ELSEWHERE;

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.machine.name
    }

    fn render(&self) -> Template {
        codec::encode(&self.machine.placement)
    }

    fn timeout(&self) -> Option<Duration> {
        legacy_timeout(&self.machine.timeout)
    }

    fn inherited_tags(&self) -> &Attr<Pairs> {
        &self.machine.template_tags
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let hardware = &self.machine.hardware;
        hardware.validate(diagnostics);
        self.machine
            .shape
            .validate(&self.machine.capacity, diagnostics);
        self.machine.passthrough.validate(diagnostics);
        let plain = pairs(&hardware.context).map(|pair| ("context", pair));
        for (name, (key, value)) in
            plain.chain(pairs(&hardware.context_wo).map(|pair| ("context_wo", pair)))
        {
            if let Err(reason) = context::variables(value) {
                diagnostics.push(Diagnostic::invalid(
                    Path::from(name).key(key),
                    format!("{reason} {}", context::way_round(key)),
                ));
            }
        }
        if let Some(Err(entry)) = hardware
            .os
            .items()
            .first()
            .map(|os| boot::parse(os.boot.text()))
        {
            let detail = format!(
                "{entry:?} is not a device. Join entries such as disk0 and nic0 with commas."
            );
            diagnostics.push(Diagnostic::invalid(
                Path::from("os").index(0).attribute("boot"),
                detail,
            ));
        }
        self.machine.disks.validate(diagnostics);
        self.networking.validate(diagnostics);
    }

    async fn plan(cx: &Cx, plan: &mut Plan<Self>) -> Result<()> {
        let capacity = &plan.config.machine.capacity;
        let missing = [
            ("cpu", capacity.cpu.is_unset()),
            ("memory", capacity.memory.is_unset()),
        ]
        .into_iter()
        .find(|(_, is_unset)| *is_unset);
        if let Some((name, _)) =
            missing.filter(|_| plan.prior.is_none() && plan.config.template_id.is_unset())
        {
            return Err(
                Failure::new(format!("A VM without `template_id` needs `{name}`.")).at(name),
            );
        }
        plan::plan(cx, plan).await
    }

    async fn allocate(&mut self, job: &Job<'_>, mut request: Template) -> Result<VmId> {
        let source = match self.template_id.value() {
            Some(id) => Some(
                job.info(id)
                    .await
                    .map_err(|error| Failure::from(error).at("template_id"))?
                    .template,
            ),
            None => None,
        };
        self.prepare(job, &mut request, source.as_ref()).await?;
        let (name, hold) = (self.machine.name.text(), self.machine.pending.is_true());
        match self.template_id.value() {
            Some(id) => {
                Self::allocate_marked(job, &request, || {
                    job.template_instantiate(id, name, hold, &request, false)
                })
                .await
            }
            None => Self::allocate_marked(job, &request, || job.vm_allocate(&request, hold)).await,
        }
    }

    async fn settle(&self, job: &Job<'_>, id: VmId) -> Result<Vm> {
        if self.machine.pending.is_true() {
            Ok(job.info(id).await?)
        } else {
            power::booted(job, id).await
        }
    }

    fn tag_source(&self, vm: &Vm) -> Template {
        let (mut held, sections) = (vm.editable(), configuration::held(vm));
        held.extend(
            vm.template
                .singles()
                .filter(|(key, _)| ELSEWHERE.contains(key) && self.tags.encode().contains(key)),
        );
        for expected in self
            .sections
            .encode()
            .all_vectors()
            .filter(|vector| ELSEWHERE.contains(&vector.name()))
        {
            // The server respells flags, and fills in devices beyond recognition. Only what can change is compared.
            let comparable = sections.vector(expected.name());
            let agrees = |held: &Vector| {
                expected.iter().all(|(key, value)| {
                    held.get(key)
                        .is_some_and(|held| held.eq_ignore_ascii_case(value.trim()))
                })
            };
            match comparable {
                Some(changed) if !sections.vectors(expected.name()).any(agrees) => {
                    held.push(changed.clone())
                }
                None if configuration::SECTIONS.contains(&expected.name()) => {}
                _ => held.push(expected.clone()),
            }
        }
        held
    }

    async fn observe(&mut self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        super::restart::observe(job.cx, vm);
        devices::observe(job, vm, &mut self.machine.disks);
        self.networking.observe(job, vm);
        let devices = self.bootable_on(vm);
        let machine = &mut self.machine;
        let expected = std::mem::take(&mut machine.hardware);
        machine.hardware = codec::decode(&expected, &configuration::held(vm));
        machine.passthrough.observe(job, vm);
        machine.capacity = machine.capacity.as_held(vm);
        machine.placement = codec::decode(&machine.placement, vm.user_template());
        machine.state = i64::from(vm.state().number()).into();
        machine.lcmstate = i64::from(vm.lcm_state().number()).into();
        let is_placed = matches!(
            vm.state(),
            VmState::Active | VmState::Poweroff | VmState::Suspended
        );
        let host = vm.last_history().filter(|_| is_placed);
        machine.host_id = host.as_ref().map(|host| host.host_id).into();
        machine.hostname = host.map(|host| host.hostname).into();
        // A VM that is passing through a state, as for a backup, has not drifted.
        if machine.desired_state.is_set() && (vm.is_stable() || vm.state() == VmState::Pending) {
            machine.desired_state = steering::state_of(vm).into();
        }
        for (held, wanted) in machine
            .hardware
            .os
            .items_mut()
            .iter_mut()
            .zip(expected.os.items())
        {
            if held
                .boot
                .text()
                .trim()
                .eq_ignore_ascii_case(&boot::resolve(wanted.boot.text(), &devices))
            {
                held.boot = wanted.boot.clone();
            }
        }
        for (held, wanted) in machine
            .hardware
            .graphics
            .items_mut()
            .iter_mut()
            .zip(expected.graphics.items())
        {
            if wanted.random_passwd.is_true() {
                held.random_passwd = held.passwd.is_set().into();
            }
        }
        if expected.context.is_set() && !vm.template.contains("CONTEXT") {
            machine.hardware.context = expected.context;
            let detail = "It was made without one, and the server cannot add one. To give it its `context`, make a new VM with `apply -replace=ADDRESS`.";
            job.cx.report(Diagnostic::warning(
                format!("The context never reached {vm}"),
                detail,
            ));
        }
        if job.is_import() {
            self.template_id = vm.template.parsed("TEMPLATE_ID").into();
            machine.vmgroup = vm
                .template
                .vectors("VMGROUP")
                .map(codec::decode_vector)
                .collect();
            machine.shape = codec::decode(&machine.shape, &vm.template);
            machine.hardware.forget_unwritable();
            if let Attr::Set(variables) = &mut machine.hardware.context {
                variables.retain(|key, value| {
                    !context::is_generated(key) && context::variables(value).is_ok()
                });
            }
        }
        if job.cx.purpose == Purpose::Refresh
            && (vm.is_failure() || vm.lcm_state() == LcmState::Unknown)
        {
            let detail = format!(
                "OpenNebula says that {}. Recover it there, or make a new VM with `apply -replace=ADDRESS`.",
                power::describe(vm)
            );
            job.cx.report(Diagnostic::warning(
                format!("Something is wrong with {vm}"),
                detail,
            ));
        }
        Ok(())
    }

    async fn change(&mut self, job: &Job<'_>, vm: &Vm, prior: Option<&mut Self>) -> Result<()> {
        let mut vm = vm.clone();
        match prior {
            Some(prior) => self.update(job, &mut vm, prior).await?,
            None => {
                devices::finish_creation(job, &vm, &mut self.machine.disks);
                self.networking.finish_creation(job, &vm);
                self.machine.wait_for_guest(job, &vm).await?;
            }
        }
        match self.machine.desired_state.as_str() {
            Some(goal) => self.machine.steer(job, &mut vm, goal).await,
            None => Ok(()),
        }
    }

    async fn delete(&self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        self.machine.terminate(job, vm).await
    }
}

impl VirtualMachine {
    async fn update(&mut self, job: &Job<'_>, vm: &mut Vm, prior: &mut Self) -> Result<()> {
        let has_new_devices = self.has_other_devices_than(prior);
        let is_asleep = match vm.state() {
            VmState::Suspended | VmState::Stopped => self.has_other_machine_than(prior),
            VmState::Undeployed | VmState::Hold => has_new_devices,
            _ => false,
        };
        let is_released = prior.machine.pending.is_true()
            && !self.machine.pending.is_true()
            && vm.state() == VmState::Hold;
        if is_released || (is_asleep && self.machine.desired_state.is_set()) {
            self.machine.steer(job, vm, steering::RUNNING).await?;
        }
        if has_new_devices {
            devices::apply(job, vm, &mut prior.machine.disks, &mut self.machine.disks).await?;
            self.networking
                .apply(job, vm, &mut prior.networking)
                .await?;
        }
        let (mut before, mut after) = (prior.sections_to_configure(), self.sections_to_configure());
        self.machine.hardware.add_secrets(
            job.cx,
            Some(&prior.machine.hardware),
            &mut before,
            &mut after,
        );
        if has_new_devices || before != after {
            let mut settled = self.clone();
            devices::observe(job, vm, &mut settled.machine.disks);
            settled.networking.observe(job, vm);
            Reconfiguration {
                before,
                after,
                devices: &settled.bootable_on(vm),
            }
            .apply(job, vm)
            .await?;
        }
        let has_restarted = self.machine.refit(job, vm, &prior.machine).await?;
        if self.reboots_for_context(prior, job.cx) && vm.is_running() && !has_restarted {
            let action = if self.machine.hard_shutdown.is_true() {
                VmAction::RebootHard
            } else {
                VmAction::Reboot
            };
            job.vm_action(vm.id, action)
                .await
                .map_err(|error| Failure::from(error).during("reboot it"))?;
        }
        Ok(())
    }

    fn has_other_devices_than(&self, prior: &Self) -> bool {
        devices::differ(&prior.machine.disks, &self.machine.disks)
            || prior.networking.differs(&self.networking)
    }

    /// Whether anything differs that the VM's state has a say in.
    pub(super) fn has_other_machine_than(&self, prior: &Self) -> bool {
        let (before, after) = (&prior.machine, &self.machine);
        before.capacity != after.capacity
            || before.hardware != after.hardware
            || before.passthrough != after.passthrough
            || plan::moved(prior) != plan::moved(self)
            || self.has_other_devices_than(prior)
    }

    /// Whether the guest gets other variables. Claiming imported ones gives it none.
    pub(super) fn has_other_context_than(&self, prior: &Self, cx: &Cx) -> bool {
        let (before, after) = (&prior.machine.hardware, &self.machine.hardware);
        let [old, new] = [before, after].map(|hardware| {
            codec::encode(hardware)
                .vector("CONTEXT")
                .cloned()
                .unwrap_or_else(|| Vector::new("CONTEXT"))
        });
        let is_new = |(key, value): (&str, &str)| {
            !(old.get(key).is_some_and(|old| same_text(old, value))
                || (cx.is_unclaimed && context::is_rewritten(key, value)))
        };
        let loses = !cx.is_unclaimed && old.iter().any(|(key, _)| new.get(key).is_none());
        let has_new_secrets =
            !cx.is_unclaimed && before.context_wo_version != after.context_wo_version;
        after.context.is_unknown() || has_new_secrets || loses || new.iter().any(is_new)
    }

    pub(super) fn reboots_for_context(&self, prior: &Self, cx: &Cx) -> bool {
        let machine = &self.machine;
        let stays_up = machine
            .desired_state
            .as_str()
            .is_none_or(|goal| goal == steering::RUNNING);
        machine.on_context_change.text() == "reboot"
            && stays_up
            && self.has_other_context_than(prior, cx)
    }

    /// The devices that its boot order can name, those of other resources included.
    fn bootable_on(&self, vm: &Vm) -> Vec<Bootable> {
        let mut kinds = self.bootable().unwrap_or_default();
        for devices in &mut kinds {
            let id_key = format!("{}_ID", devices.kind);
            devices.ids = vm
                .template
                .vectors(devices.kind)
                .filter_map(|device| device.parsed(&id_key))
                .collect();
        }
        kinds
    }

    /// Completes the `request` for a new VM, which is to be laid over the template `source`.
    pub async fn prepare(
        &mut self,
        job: &Job<'_>,
        request: &mut Template,
        source: Option<&Template>,
    ) -> Result<()> {
        self.yield_default_tags(request, source, &job.cx.provider.default_tags);
        self.machine.prepare(job.cx, request, source);
        self.networking.prepare(request, source);
        if self.machine.vmgroup.is_set() {
            job.cx.set_note(plan::OWN_GROUP_NOTE, true);
        }
        let disks = request.vectors_mut("DISK").collect();
        Ok(devices::name_owners(job, disks).await?)
    }

    /// Its blocks and custom sections that `updateconf` changes.
    pub(super) fn sections_to_configure(&self) -> Template {
        let mut sections = configuration::sections(&self.sections.encode());
        sections.merge(codec::encode(&self.machine.hardware));
        sections
    }

    /// The devices that its boot order can name; none while that is unknown.
    pub(super) fn bootable(&self) -> Option<Vec<Bootable>> {
        let is_new = self.identity.id.is_unknown();
        Some(vec![
            devices::bootable(&self.machine.disks, is_new)?,
            devices::bootable(&self.networking.nics, is_new)?,
        ])
    }

    /// With a template, `tags_all` could not be planned: the template's attributes beat the defaults.
    fn yield_default_tags(
        &mut self,
        request: &mut Template,
        source: Option<&Template>,
        defaults: &Attr<Pairs>,
    ) {
        let inherited = source
            .into_iter()
            .flat_map(Template::singles)
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        self.tags.plan(
            None,
            defaults,
            &inherited,
            &codec::encode(&self.machine.placement),
        );
        let missing: Template = self
            .tags
            .encode()
            .into_iter()
            .filter(|tag| tag.name() != "NAME" && !request.contains(tag.name()))
            .collect();
        request.merge(missing);
    }
}
