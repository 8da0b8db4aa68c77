//! Its calls, in order.

use std::time::Duration;

use opennebula_client::{LcmState, Template, Vector, VmId, VmState, kind};
use tfplugin::{Attr, Diagnostic, Diagnostics, Operation, Path, Plan, Purpose};

use super::boot::{self, Bootable};
use super::configuration::{self, Reconfiguration};
use super::power::{self, Vm};
use super::{VirtualMachine, devices, plan};
use crate::cloud::{Cx, Job};
use crate::failure::{Failure, Result};
use crate::guest::context;
use crate::shared::{Managed, Pairs, codec, legacy_timeout, minutes, pairs};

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
        for (key, value) in pairs(&hardware.context) {
            if let Err(reason) = context::variables(value) {
                diagnostics.push(Diagnostic::invalid(
                    Path::from("context").key(key),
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
        self.prepare(job, &mut request, source.as_ref());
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
        let mut held = vm.editable();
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
            let comparable = vm
                .template
                .vector(expected.name())
                .filter(|_| configuration::SECTIONS.contains(&expected.name()));
            let agrees = |held: &Vector| {
                expected.iter().all(|(key, value)| {
                    held.get(key)
                        .is_some_and(|held| held.eq_ignore_ascii_case(value.trim()))
                })
            };
            match comparable {
                Some(changed) if !vm.template.vectors(expected.name()).any(agrees) => {
                    held.push(changed.clone())
                }
                None if configuration::SECTIONS.contains(&expected.name()) => {}
                _ => held.push(expected.clone()),
            }
        }
        held
    }

    async fn observe(&mut self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        devices::observe(job, vm, &mut self.machine.disks);
        self.networking.observe(job, vm);
        let devices = self.bootable().unwrap_or_default();
        let machine = &mut self.machine;
        let expected = std::mem::take(&mut machine.hardware);
        machine.hardware = codec::decode(&expected, &vm.template);
        machine.capacity = machine.capacity.as_held(vm);
        machine.placement = codec::decode(&machine.placement, vm.user_template());
        machine.state = i64::from(vm.state().number()).into();
        machine.lcmstate = i64::from(vm.lcm_state().number()).into();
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
        let Some(prior) = prior else {
            devices::finish_creation(job, vm, &mut self.machine.disks);
            self.networking.finish_creation(job, vm);
            return Ok(());
        };
        let mut vm = vm.clone();
        if prior.machine.pending.is_true()
            && !self.machine.pending.is_true()
            && vm.state() == VmState::Hold
        {
            vm = power::release(job, vm.id).await?;
        }
        let has_new_devices = devices::differ(&prior.machine.disks, &self.machine.disks)
            || prior.networking.differs(&self.networking);
        if has_new_devices {
            devices::apply(
                job,
                &mut vm,
                &mut prior.machine.disks,
                &mut self.machine.disks,
            )
            .await?;
            self.networking
                .apply(job, &mut vm, &mut prior.networking)
                .await?;
        }
        let (before, after) = (prior.sections_to_configure(), self.sections_to_configure());
        if has_new_devices || before != after {
            let mut settled = self.clone();
            devices::observe(job, &vm, &mut settled.machine.disks);
            settled.networking.observe(job, &vm);
            Reconfiguration {
                before,
                after,
                devices: &settled.bootable().unwrap_or_default(),
            }
            .apply(job, &vm)
            .await?;
        }
        self.machine.resize(job, &vm).await
    }

    async fn delete(&self, job: &Job<'_>, vm: &Vm) -> Result<()> {
        self.machine.terminate(job, vm).await
    }
}

impl VirtualMachine {
    /// Completes the `request` for a new VM, which is to be laid over the template `source`.
    pub fn prepare(&mut self, job: &Job<'_>, request: &mut Template, source: Option<&Template>) {
        self.yield_default_tags(request, source, &job.cx.provider.default_tags);
        self.machine.prepare(request, source);
        self.networking.prepare(request, source);
        if self.machine.vmgroup.is_set() {
            job.cx.set_note(plan::OWN_GROUP_NOTE, true);
        }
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
