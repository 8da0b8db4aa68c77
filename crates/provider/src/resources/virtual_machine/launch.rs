//! Making a VM: its request, and the steps after its first boot.

use opennebula_client::{Template, VmId};
use opennebula_runtime::vm::{NewVm, Power, Vm, placement};
use opennebula_runtime::{marker, vm};
use tfplugin::Attr;

use super::changes::{ChangeSet, Observed, Runner};
use super::devices::creation;
use super::model::{Machine, shutdown};
use super::{VirtualMachine, group, persistent_copies};
use crate::framework::{Context, Failure, Operation, Pairs, Result, codec};

impl VirtualMachine {
    pub(super) async fn instantiate(
        &mut self,
        op: &Operation<'_>,
        mut request: Template,
    ) -> Result<VmId> {
        let mut source = match self.template_id.value() {
            Some(id) => Some(
                op.info(id)
                    .await
                    .map_err(|error| Failure::from(error).at("template_id"))?,
            ),
            None => None,
        };
        let mut copies = Vec::new();
        let made = async {
            if let (Some(source), true) = (&mut source, self.persistent_copies.is_true()) {
                persistent_copies::make(op, &self.machine, &mut source.template, &mut copies)
                    .await?;
            }
            let base = source.as_ref().map(|source| &source.template);
            self.prepare(op, &mut request, base).await?;
            if !copies.is_empty() && !request.contains("DISK") {
                request.extend(
                    base.into_iter()
                        .flat_map(|base| base.vectors("DISK"))
                        .cloned(),
                );
            }
            let mut new = NewVm::new(request).on_hold(self.machine.starts_on_hold());
            if let Some(source) = &source {
                new = new.over(source);
            }
            let _turn = op.cx.provider.lease_turns.to_ask().await;
            Ok(new.create(op).await?)
        };
        let made = made.await;
        made.map_err(|failure| persistent_copies::mention(failure, &copies))
    }

    pub(super) async fn boot(&self, op: &Operation<'_>, id: VmId) -> Result<Vm> {
        match self.machine.placement.destination(op.cx) {
            _ if self.machine.pending.is_true() => Ok(op.info(id).await?),
            Some(destination) => {
                let deployed = placement::deploy(op, id, destination).await;
                deployed.map_err(super::placement::deployment_failure)
            }
            None => Ok(vm::boot(op, id).await?),
        }
    }

    pub(super) async fn finish_creation(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let small = creation::finish_creation(op.cx, &vm.template, &mut self.machine.disks);
        creation::finish_creation(op.cx, &vm.template, &mut self.networking.nics);
        creation::finish_creation(op.cx, &vm.template, &mut self.networking.aliases);
        let (mut vm, shutdown) = (vm.clone(), shutdown(self.machine.hard_shutdown));
        if !small.is_empty() {
            let changes = ChangeSet::for_new_vm(&small, &Observed::of(op, &vm).await?);
            let mut runner = Runner::new(op, &vm, &changes);
            runner.shutdown = shutdown;
            runner.run().await?;
        }
        if !self.machine.pending.is_true() {
            persistent_copies::grow(op, &mut vm).await?;
        }
        self.machine.wait_for_guest(op, &vm).await?;
        match Power::parse(self.machine.desired_state.text()) {
            Some(goal) => Ok(vm::set_power_state(op, &mut vm, goal, shutdown).await?),
            None => Ok(()),
        }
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
        self.machine.placement.note_new(op.cx);
        let base = creation::Base {
            template: source,
            keeps_devices: self.machine.keeps_template_devices(),
            is_on_hold: self.machine.pending.is_true(),
        };
        creation::prepare(op, &mut self.machine.disks, &base, request).await?;
        self.networking.prepare(op, &base, request).await?;
        if self.machine.vmgroup.is_set() {
            op.cx.set_note(group::OWN_GROUP_NOTE, true);
        }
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

impl Machine {
    /// The scheduler must leave alone a VM that we are to deploy.
    pub fn starts_on_hold(&self) -> bool {
        self.pending.is_true() || self.placement.host_id.is_set()
    }

    /// Adds its own attributes to `request`, which is to be laid over `source`, and notes what that has.
    pub fn prepare(&mut self, cx: &Context, request: &mut Template, source: Option<&Template>) {
        request.merge(codec::encode(self));
        self.vm_sections
            .add_secrets(cx, None, &mut Template::new(), request);
        if let Some(source) = source {
            vm::inherit_context(request, source);
        }
        if let Some(os) = request.vector_mut("OS") {
            let order: String = os
                .remove("BOOT")
                .unwrap_or_default()
                .split_whitespace()
                .collect();
            if !order.is_empty() {
                os.set("BOOT", order);
            }
        }
        self.note_template(source);
    }

    pub fn note_template(&mut self, source: Option<&Template>) {
        let singles = source
            .into_iter()
            .flat_map(Template::singles)
            .filter(|(key, _)| *key != marker::KEY);
        self.template_tags = singles
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let vectors = source.into_iter().flat_map(Template::all_vectors);
        self.template_section_names = vectors
            .map(|vector| (vector.name().to_owned(), String::new()))
            .collect();
    }
}
