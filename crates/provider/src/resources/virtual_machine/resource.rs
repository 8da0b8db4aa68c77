//! The calls that manage a VM.

use std::time::Duration;

use opennebula_client::{Template, VmId, kind};
use opennebula_runtime::vm;
use opennebula_runtime::vm::{Termination, Vm};
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Diagnostics, Plan};

use super::from_network::leave_to_networks;
use super::model::shutdown;
use super::{VirtualMachine, over_template, persistent_copies, plan, rollback, storage, update};
use crate::framework::{
    Context, Failure, Operation, Pairs, Result, Timeouts, codec, legacy_timeout, minutes,
};
use crate::resources::pool_resource::PoolResource;

impl PoolResource for VirtualMachine {
    type Kind = kind::Vm;

    const NAME: &'static str = "opennebula_virtual_machine";
    const USES_IMAGES: bool = true;
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(20)),
        (Update, minutes(20)),
        (Delete, minutes(20)),
    ];
    const RESERVED: &'static [&'static str] = &[rollback::DONE_KEY];

    fn is_kept_apart(name: &str) -> bool {
        storage::is_outside_user_template(name)
    }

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
        self.check(diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let capacity = &plan.config.machine.capacity;
        let missing = [
            ("cpu", capacity.cpu.is_unset()),
            ("memory", capacity.memory.is_unset()),
        ]
        .into_iter()
        .find(|(_, is_unset)| *is_unset);
        if let Some((name, _)) = missing
            && plan.prior.is_none()
            && plan.config.template_id.is_unset()
        {
            return Err(
                Failure::new(format!("A VM without `template_id` needs `{name}`.")).at(name),
            );
        }
        plan::plan(cx, plan).await
    }

    async fn allocate(&mut self, op: &Operation<'_>, request: Template) -> Result<VmId> {
        self.instantiate(op, request).await
    }

    async fn wait_until_ready(&self, op: &Operation<'_>, id: VmId) -> Result<Vm> {
        self.boot(op, id).await
    }

    fn tag_source(&self, vm: &Vm) -> Template {
        self.held_tags(vm)
    }

    async fn observe(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let is_over_template = op.is_import() && self.template_id.is_unknown();
        self.read_from(op, vm).await?;
        if is_over_template {
            self.leave_to_template(op, vm).await?;
        }
        if op.cx.is_export {
            leave_to_networks(op, vm, &mut self.networking.nics).await?;
            leave_to_networks(op, vm, &mut self.networking.aliases).await?;
        }
        Ok(())
    }

    fn start_import(id: &str) -> (&str, Self) {
        let mut model = Self::default();
        let bare = id.strip_suffix(over_template::SUFFIX);
        if bare.is_some() {
            model.template_id = Attr::Unknown;
        }
        (bare.unwrap_or(id), model)
    }

    async fn unwritten(&self, op: &Operation<'_>, vm: &Vm) -> Result<Vec<String>> {
        self.unwritten_of(op, vm).await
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
        let grace = humantime::parse_duration(self.machine.shutdown_grace.text());
        let how = Termination {
            shutdown: shutdown(self.machine.hard_shutdown),
            // The hard stop needs time too.
            grace: grace.unwrap_or_default().min(op.cx.time_left() / 2),
            may_force: self.machine.recover_delete.is_true(),
        };
        vm::terminate(op, vm, how).await?;
        persistent_copies::warn_of_leftovers(op.cx, vm);
        Ok(())
    }
}
