//! A VM's state, from what the server holds.

use opennebula_client::{LcmState, Template, Vector, VmState};
use opennebula_runtime::vm;
use opennebula_runtime::vm::Vm;
use tfplugin::{Attr, Diagnostic, Purpose};

use super::boot::Bootable;
use super::devices::observe::observe;
use super::{VirtualMachine, boot, configuration, group, storage, variables};
use crate::arguments::vm_spec::context;
use crate::framework::{Operation, Result, codec};

impl VirtualMachine {
    pub(super) fn held_tags(&self, vm: &Vm) -> Template {
        let (mut held, sections) = (vm.editable(), configuration::held(vm));
        held.extend(vm.template.singles().filter(|(key, _)| {
            storage::is_outside_user_template(key) && self.tags.encode().contains(key)
        }));
        for expected in self
            .sections
            .encode()
            .all_vectors()
            .filter(|vector| storage::is_outside_user_template(vector.name()))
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
                None if storage::is_section(expected.name()) => {}
                _ => held.push(expected.clone()),
            }
        }
        held
    }

    pub(super) async fn read_from(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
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
        machine.placement.observe(op.cx, vm);
        group::observe(op, vm, &mut machine.vmgroup).await?;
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
        if let Some(job) = configuration::backup_job(vm)
            && expected.backup.is_set()
            && !op.is_import()
        {
            machine.vm_sections.backup = expected.backup;
            if op.cx.purpose == Purpose::Apply {
                op.cx.report(Diagnostic::warning(
                    format!("Backup job {job} overrides the `backup` block of {vm}"),
                    "Each run of the job gives the VM the job's own settings. That is not taken for drift.",
                ));
            }
        }
        if op.cx.is_export && configuration::backup_job(vm).is_some() {
            machine.vm_sections.backup = Attr::Unset;
        }
        variables::warn_of_overridden(op.cx, vm, &expected.context);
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
            machine.fixed_hardware = codec::decode(&machine.fixed_hardware, &vm.template);
            machine.vm_sections.forget_unwritable(vm.user_template());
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
                vm::describe(vm)
            );
            op.cx.report(Diagnostic::warning(
                format!("Something is wrong with {vm}"),
                detail,
            ));
        }
        Ok(())
    }

    /// The devices that its boot order can name, those of other resources included.
    fn bootable_on(&self, vm: &Vm) -> [Bootable; 2] {
        [
            Bootable::of(&self.machine.disks, &vm.template),
            Bootable::of(&self.networking.nics, &vm.template),
        ]
    }
}
