//! The calls that manage a virtual router.

use opennebula_client::{Permissions, RouterId, Template, Version, kind};
use opennebula_runtime::create;
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::{wait_until_gone, wait_until_safe_to_end};
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::{Router, RouterObject, vms_of};
use crate::framework::{Context, Failure, Operation, Result};
use crate::resources::pool_resource::{PoolResource, unwritten};

const PASSWORD: &str = "KEEPALIVED_PASSWORD";

impl PoolResource for Router {
    type Kind = kind::Router;

    const NAME: &'static str = "opennebula_virtual_router";
    const USES_IMAGES: bool = true;
    const RESERVED: &'static [&'static str] = &["NIC", PASSWORD];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        if self.sections.encode().contains("NIC") {
            diagnostics.push(Diagnostic::warning(
                "A router's NIC section cannot be changed later",
                "No update reaches a router's NICs. Use `opennebula_virtual_router_nic`.",
            ));
        }
    }

    async fn unwritten(&self, _: &Operation<'_>, router: &RouterObject) -> Result<Vec<String>> {
        let mut sentences = unwritten::in_template(self, router);
        if router.template.contains(PASSWORD) {
            sentences.push(format!("Not written, as a secret: {PASSWORD}."));
        }
        Ok(sentences)
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if !cx.provider.is_reachable() {
            return Ok(());
        }
        let Some(prior) = &plan.prior else {
            return Ok(());
        };
        let (before, after) = (&prior.access, &plan.planned.access);
        let permissions = after.permissions.as_str();
        let permissions = if after.permissions != before.permissions {
            permissions
        } else {
            None
        };
        let is_handed_over = [(&before.owner, &after.owner), (&before.group, &after.group)]
            .into_iter()
            .any(|(before, after)| !after.is_unset() && before != after);
        if permissions.is_none() && !is_handed_over {
            return Ok(());
        }
        let op = Operation::new(cx)?;
        let router: RouterObject = op.info(prior.identity.parse()?).await?;
        if is_handed_over && !vms_of(&router).is_empty() {
            cx.report(Diagnostic::warning(
                format!("The VMs of {router} change hands with it"),
                "The server gives them its new owner or group. If its instances set `owner` or `group`, change those too.",
            ));
        }
        match permissions {
            Some(permissions) => check_other_routers(&op, &router, permissions.parse()?).await,
            None => Ok(()),
        }
    }

    async fn allocate(&mut self, op: &Operation<'_>, template: Template) -> Result<RouterId> {
        Ok(create::once_marked(op, &template, || op.router_allocate(&template)).await?)
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        router: &RouterObject,
        _: Option<&mut Self>,
    ) -> Result<()> {
        // Taken, so that the common code makes no plain `chmod` of its own.
        let Attr::Set(wanted) = std::mem::take(&mut self.access.permissions) else {
            return Ok(());
        };
        match wanted.parse()? {
            wanted if Some(wanted) == router.permissions => Ok(()),
            wanted => chmod(op, router, wanted).await,
        }
    }

    async fn delete(&self, op: &Operation<'_>, router: &RouterObject) -> Result<()> {
        for id in vms_of(router) {
            if let Some(vm) = op.find(id).await?.filter(|vm| vm.lock.is_some()) {
                return Err(
                    Failure::new(format!("That would terminate {vm}, which is locked."))
                        .advise("Unlock the VM first."),
                );
            }
            wait_until_safe_to_end(op, id).await?;
        }
        op.delete(router.id).await?;
        // Their leases would keep its networks from being deleted next.
        for id in vms_of(router) {
            wait_until_gone(op, id).await?;
        }
        Ok(())
    }
}

/// Changes the router's permissions alone. The server means to give them to its VMs too: 6.10
/// does, and 7.x reports a failure after it has changed the router.
async fn chmod(op: &Operation<'_>, router: &RouterObject, wanted: Permissions) -> Result<()> {
    check_other_routers(op, router, wanted).await?;
    let mut vms = Vec::new();
    for id in vms_of(router) {
        vms.extend(op.find(id).await?);
    }
    let outcome = op.chmod(router.id, wanted).await;
    for vm in vms {
        let now = op.find(vm.id).await?.and_then(|vm| vm.permissions);
        if let Some(own) = vm
            .permissions
            .filter(|own| now.is_some_and(|now| now != *own))
        {
            op.chmod(vm.id, own).await?;
        }
    }
    match outcome {
        Err(error) if op.info(router.id).await?.permissions != Some(wanted) => Err(error.into()),
        _ => Ok(()),
    }
}

/// 7.x takes the IDs of a router's VMs for those of routers, and changes their permissions instead.
async fn check_other_routers(
    op: &Operation<'_>,
    router: &RouterObject,
    wanted: Permissions,
) -> Result<()> {
    if op.version().await? < Version::new(7, 0) {
        return Ok(());
    }
    let mut bystanders = Vec::new();
    let twins = vms_of(router).into_iter().map(|vm| RouterId::new(vm.get()));
    for id in twins.filter(|id| *id != router.id) {
        match op.find(id).await {
            Err(error) if error.is_unauthorized() => {}
            found => bystanders.extend(found?.filter(|other| other.permissions != Some(wanted))),
        }
    }
    if bystanders.is_empty() {
        return Ok(());
    }
    Err(Failure::new(format!(
        "This server would give the same permissions to {}, because it takes the IDs of a router's VMs for those of routers.",
        listed(bystanders)
    ))
    .advise("Replace this router's instances first, which gives them new IDs.")
    .at("permissions"))
}
