//! The calls that manage a VM.

use std::time::Duration;

use opennebula_client::{LcmState, Template, Vector, VmId, VmState, kind};
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Diagnostic, Diagnostics, Path, Plan, Purpose};

use super::boot::{
    Bootable, {self},
};
use super::changes::{ChangeSet, Observed, Runner};
use super::devices::creation;
use super::devices::observe::observe;
use super::differences::NOT_IN_USER_TEMPLATE;
use super::power::{
    Power, Vm, {self},
};
use super::{VirtualMachine, configuration, plan, update};
use crate::arguments::vm_spec::context;
use crate::framework::{
    Context, Failure, Operation, Pairs, Result, Timeouts, codec, legacy_timeout, minutes, pairs,
};
use crate::resources::pool_resource::PoolResource;

impl PoolResource for VirtualMachine {
    type Kind = kind::Vm;

    const NAME: &'static str = "opennebula_virtual_machine";
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(20)),
        (Update, minutes(20)),
        (Delete, minutes(20)),
    ];
    const NOT_IN_USER_TEMPLATE: &'static [&'static str] = NOT_IN_USER_TEMPLATE;

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.machine.name
    }

    fn render(&self) -> Template {
        codec::encode(&self.machine.user_template)
    }

    fn timeout(&self) -> Option<Duration> {
        legacy_timeout(&self.machine.timeout)
    }

    fn inherited_tags(&self) -> &Attr<Pairs> {
        &self.machine.template_tags
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let vm_sections = &self.machine.vm_sections;
        vm_sections.validate(diagnostics);
        self.machine
            .fixed_hardware
            .validate(&self.machine.capacity, diagnostics);
        self.machine.passthrough.validate(diagnostics);
        let plain = pairs(&vm_sections.context).map(|pair| ("context", pair));
        for (name, (key, value)) in
            plain.chain(pairs(&vm_sections.context_wo).map(|pair| ("context_wo", pair)))
        {
            if let Err(reason) = context::variables(key, value) {
                diagnostics.push(Diagnostic::invalid(
                    Path::from(name).key(key),
                    format!("{reason} {}", context::way_round(key)),
                ));
            }
        }
        if let Some(Err(entry)) = vm_sections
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

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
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

    async fn allocate(&mut self, op: &Operation<'_>, mut request: Template) -> Result<VmId> {
        let source = match self.template_id.value() {
            Some(id) => Some(
                op.info(id)
                    .await
                    .map_err(|error| Failure::from(error).at("template_id"))?
                    .template,
            ),
            None => None,
        };
        self.prepare(op, &mut request, source.as_ref()).await?;
        let (name, hold) = (self.machine.name.text(), self.machine.pending.is_true());
        match self.template_id.value() {
            Some(id) => {
                Self::allocate_marked(op, &request, || {
                    op.template_instantiate(id, name, hold, &request, false)
                })
                .await
            }
            None => Self::allocate_marked(op, &request, || op.vm_allocate(&request, hold)).await,
        }
    }

    async fn wait_until_ready(&self, op: &Operation<'_>, id: VmId) -> Result<Vm> {
        if self.machine.pending.is_true() {
            Ok(op.info(id).await?)
        } else {
            power::booted(op, id).await
        }
    }

    fn tag_source(&self, vm: &Vm) -> Template {
        let (mut held, sections) = (vm.editable(), configuration::held(vm));
        held.extend(vm.template.singles().filter(|(key, _)| {
            NOT_IN_USER_TEMPLATE.contains(key) && self.tags.encode().contains(key)
        }));
        for expected in self
            .sections
            .encode()
            .all_vectors()
            .filter(|vector| NOT_IN_USER_TEMPLATE.contains(&vector.name()))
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

    async fn observe(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        super::restart::observe(op.cx, vm);
        observe(op, vm, &mut self.machine.disks);
        self.networking.observe(op, vm);
        let devices = self.bootable_on(vm);
        let machine = &mut self.machine;
        let expected = std::mem::take(&mut machine.vm_sections);
        machine.vm_sections = codec::decode(&expected, &configuration::held(vm));
        machine.passthrough.observe(op, vm);
        machine.capacity = machine.capacity.as_held(&vm.template);
        machine.user_template = codec::decode(&machine.user_template, vm.user_template());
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
            machine.desired_state = vm.state_name().to_lowercase().into();
        }
        for (held, wanted) in machine
            .vm_sections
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
            .vm_sections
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
            machine.vm_sections.context = expected.context;
            let detail = "It was made without one, and the server cannot add one. To give it its `context`, make a new VM with `apply -replace=ADDRESS`.";
            op.cx.report(Diagnostic::warning(
                format!("The context never reached {vm}"),
                detail,
            ));
        }
        if op.is_import() {
            self.template_id = vm.template.parsed("TEMPLATE_ID").into();
            machine.vmgroup = vm
                .template
                .vectors("VMGROUP")
                .map(codec::decode_vector)
                .collect();
            machine.fixed_hardware = codec::decode(&machine.fixed_hardware, &vm.template);
            machine.vm_sections.forget_unwritable();
            if let Attr::Set(variables) = &mut machine.vm_sections.context {
                variables.retain(|key, value| {
                    !context::is_generated(key) && context::variables(key, value).is_ok()
                });
            }
        }
        if op.cx.purpose == Purpose::Refresh
            && (vm.is_failure() || vm.lcm_state() == LcmState::Unknown)
        {
            let detail = format!(
                "OpenNebula says that {}. Recover it there, or make a new VM with `apply -replace=ADDRESS`.",
                power::describe(vm)
            );
            op.cx.report(Diagnostic::warning(
                format!("Something is wrong with {vm}"),
                detail,
            ));
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        vm: &Vm,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        match prior {
            Some(prior) => update::apply(op, vm, prior, self).await,
            None => self.finish_creation(op, vm).await,
        }
    }

    async fn delete(&self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        self.machine.terminate(op, vm).await
    }
}

impl VirtualMachine {
    async fn finish_creation(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let small = creation::finish_creation(op.cx, &vm.template, &mut self.machine.disks);
        creation::finish_creation(op.cx, &vm.template, &mut self.networking.nics);
        creation::finish_creation(op.cx, &vm.template, &mut self.networking.aliases);
        let (mut vm, is_hard) = (vm.clone(), self.machine.hard_shutdown.is_true());
        if !small.is_empty() {
            let changes = ChangeSet::for_new_vm(&small, &Observed::of(op, &vm).await?);
            let mut runner = Runner::new(op, &vm, &changes);
            runner.is_hard = is_hard;
            runner.run().await?;
        }
        self.machine.wait_for_guest(op, &vm).await?;
        match Power::parse(self.machine.desired_state.text()) {
            Some(goal) => power::set_power_state(op, &mut vm, goal, is_hard).await,
            None => Ok(()),
        }
    }

    /// The devices that its boot order can name, those of other resources included.
    fn bootable_on(&self, vm: &Vm) -> [Bootable; 2] {
        [
            Bootable::of(&self.machine.disks, &vm.template),
            Bootable::of(&self.networking.nics, &vm.template),
        ]
    }

    /// Completes the `request` for a new VM, which is to be laid over the template `source`.
    pub async fn prepare(
        &mut self,
        op: &Operation<'_>,
        request: &mut Template,
        source: Option<&Template>,
    ) -> Result<()> {
        self.yield_default_tags(request, source, &op.cx.provider.default_tags);
        self.machine.prepare(op.cx, request, source);
        let base = creation::Base {
            template: source,
            keeps_devices: self.machine.keeps_template_devices(),
            is_on_hold: self.machine.pending.is_true(),
        };
        creation::prepare(op, &mut self.machine.disks, &base, request).await?;
        self.networking.prepare(op, &base, request).await?;
        if self.machine.vmgroup.is_set() {
            op.cx.set_note(plan::OWN_GROUP_NOTE, true);
        }
        op.cx.provider.wait_for_leases().await;
        Ok(())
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
            &codec::encode(&self.machine.user_template),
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
