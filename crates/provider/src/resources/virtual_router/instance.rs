//! A router's VM, which is any VM but for its template and its NICs: those are the router's.

use std::time::Duration;

use opennebula_client::{Client, LcmState, RouterId, Template, VmId, VmTemplateId, kind};
use opennebula_runtime::vm::Vm;
use opennebula_runtime::{marker, vm};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Plan, Purpose};

use super::template::is_for_routers;
use super::{RouterObject, vms_of};
use crate::framework::{Context, Failure, Operation, Pairs, Result, Timeouts};
use crate::resources::pool_resource::{PoolResource, unwritten};
use crate::resources::virtual_machine::{Networking, VirtualMachine};
use opennebula_runtime::create;

/// One of a virtual router's VMs, laid over the router's template.
///
/// Whatever the configuration leaves out comes from that template, and `context` is merged with the
/// template's. It has the router's NICs. The server cannot attach or detach its disks later, nor
/// change the router's NICs while it is locked or `pending`.
#[derive(Clone, Default, Model)]
pub struct RouterInstance {
    /// The router that it belongs to.
    #[arg(required, exact, on_change = Replace)]
    virtual_router_id: Attr<RouterId>,
    #[flatten(except = is_the_routers)]
    vm: VirtualMachine,
}

fn is_the_routers(name: &str) -> bool {
    matches!(name, "template_id" | "persistent_copies")
        || Networking::schema().member(name).is_some()
}

impl PoolResource for RouterInstance {
    type Kind = kind::Vm;

    const NAME: &'static str = "opennebula_virtual_router_instance";
    const USES_IMAGES: bool = true;
    const TIMEOUTS: Timeouts = VirtualMachine::TIMEOUTS;
    const RESERVED: &'static [&'static str] = &["VROUTER", VirtualMachine::RESERVED[0]];

    fn is_kept_apart(name: &str) -> bool {
        VirtualMachine::is_kept_apart(name)
    }

    fn name(&mut self) -> &mut Attr<String> {
        self.vm.name()
    }

    fn render(&self) -> Template {
        self.vm.render()
    }

    fn timeout(&self) -> Option<Duration> {
        self.vm.timeout()
    }

    fn inherited_tags(&self) -> &Attr<Pairs> {
        self.vm.inherited_tags()
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.vm.validate(diagnostics);
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let mut inner = plan.map(|own| VirtualMachine {
            template_id: Attr::Unknown,
            ..own.vm.clone()
        });
        let outcome = VirtualMachine::plan(cx, &mut inner).await;
        (plan.planned.vm, plan.replace) = (inner.planned, inner.replace);
        outcome
    }

    async fn allocate(&mut self, op: &Operation<'_>, mut request: Template) -> Result<VmId> {
        let id = (self.virtual_router_id.value())
            .ok_or_else(|| Failure::new("`virtual_router_id` is not set."))?;
        // A NIC that came meanwhile would miss this VM.
        let _guard = op.exclusive(id).await;
        let router = op.info(id).await;
        let router = router.map_err(|error| Failure::from(error).at("virtual_router_id"))?;
        let (template_id, template) = template_of(op, &router).await?;
        self.vm.prepare(op, &mut request, Some(&template)).await?;
        let machine = &self.vm.machine;
        let (name, hold) = (machine.name.text(), machine.starts_on_hold());
        let mark = request.get(marker::KEY).unwrap_or_default();
        let router = &router;
        let made = |client: Client| async move { new_vms(&client, router, mark).await };
        let write = || async {
            let _turn = op.cx.provider.lease_turns.to_ask().await;
            op.router_instantiate(id, template_id, name, hold, &request)
                .await?;
            // The VM exists, so it is looked for even if time has run out.
            Ok(op.retry_on_cleanup(made).await?.pop())
        };
        let found = |client| async move { Ok(made(client).await?.into_iter().map(Some).collect()) };
        let (vm, twins) = create::once_with_twins(op, write, found).await?;
        warn_of_gaps(op, router);
        create::remove_twins(op, twins.into_iter().flatten()).await;
        vm.ok_or_else(|| Failure::new("The server made its VM, and something terminated it."))
    }

    async fn wait_until_ready(&self, op: &Operation<'_>, id: VmId) -> Result<Vm> {
        self.vm.wait_until_ready(op, id).await
    }

    fn tag_source(&self, vm: &Vm) -> Template {
        self.vm.tag_source(vm)
    }

    async fn observe(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let router = vm.template.parsed::<RouterId>("VROUTER_ID");
        let router = router.ok_or_else(|| {
            Failure::new("It belongs to no virtual router.")
                .advise("Import it as `opennebula_virtual_machine`.")
        })?;
        self.virtual_router_id = router.into();
        // One of the router's NICs may be arriving in the same apply.
        if op.cx.purpose == Purpose::Apply && vm.lcm_state() == LcmState::HotplugNic {
            let vm = vm::wait_until_at_rest(op, vm.id).await?;
            return self.vm.observe(op, &vm).await;
        }
        self.vm.observe(op, vm).await
    }

    async fn unwritten(&self, _: &Operation<'_>, vm: &Vm) -> Result<Vec<String>> {
        let mut sentences = unwritten::in_template(self, vm);
        if vm.nics().any(|nic| nic.get("IP").is_some()) {
            sentences.push(unwritten::TAKES_FREE_ADDRESSES.to_owned());
        }
        Ok(sentences)
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        vm: &Vm,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let prior = prior.map(|prior| &mut prior.vm);
        self.vm.change(op, vm, prior).await
    }

    async fn delete(&self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        self.vm.delete(op, vm).await
    }
}

async fn template_of(
    op: &Operation<'_>,
    router: &RouterObject,
) -> Result<(VmTemplateId, Template)> {
    const ADVICE: &str = "Set the router's `instance_template_id` to an `opennebula_virtual_router_instance_template`.";
    let refuse = |reason| Failure::new(reason).advise(ADVICE).at("virtual_router_id");
    let id = router.template.parsed::<VmTemplateId>("TEMPLATE_ID");
    let id = id.ok_or_else(|| refuse(format!("{router} names no template.")))?;
    match op.find(id).await? {
        Some(found) if is_for_routers(&found.template) => Ok((id, found.template)),
        Some(found) => Err(refuse(format!(
            "{router} names {found}, which lacks VROUTER=YES."
        ))),
        None => Err(refuse(format!(
            "{router} names template {id}, which does not exist."
        ))),
    }
}

/// The VMs with this marker, among those that the router has gained since it was as `before`.
async fn new_vms(
    client: &Client,
    before: &RouterObject,
    mark: &str,
) -> opennebula_client::Result<Vec<VmId>> {
    let mut found = Vec::new();
    let mut vms = vms_of(&client.info(before.id).await?);
    vms.retain(|id| !vms_of(before).contains(id));
    for id in vms {
        let vm = client.find(id).await?;
        if vm.is_some_and(|vm| vm.user_template().get(marker::KEY) == Some(mark)) {
            found.push(id);
        }
    }
    Ok(found)
}

fn warn_of_gaps(op: &Operation<'_>, router: &RouterObject) {
    let ids = router
        .template
        .vectors("NIC")
        .map(|nic| nic.parsed("NIC_ID"));
    if (0_u32..).zip(ids).any(|(place, id)| id != Some(place)) {
        op.cx.report(Diagnostic::warning(
            format!("This VM numbers its NICs differently from {router}"),
            "The router's NIC IDs have a gap, and a new VM's never do. The server detaches by ID, so the NICs after the gap can be removed only once this instance is destroyed.",
        ));
    }
}
