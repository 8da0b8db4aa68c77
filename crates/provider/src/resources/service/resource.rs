use opennebula_client::{Client, Object, ServiceId, ServiceTemplateId, Template, kind};
use opennebula_runtime::marker;
use serde_json::Value;
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Plan};

use super::model::Role;
use super::{Service, extra, launch, scale, status, teardown};
use crate::framework::{Context, Failure, Operation, Result, Timeouts, minutes};
use crate::resources::pool_resource::{PoolResource, unwritten};
use crate::resources::service_template::creation::marker_of;
use crate::resources::service_template::{ServiceAccess, json};

impl PoolResource for Service {
    type Kind = kind::Service;

    const NAME: &'static str = "opennebula_service";
    const USES_IMAGES: bool = true;
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(20)),
        (Update, minutes(20)),
        (Delete, minutes(20)),
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let after = &plan.planned.extra_template;
        if let Some(before) = plan.prior.as_ref().map(|prior| &prior.extra_template) {
            if before == after && plan.replace.is_empty() {
                return Ok(());
            }
            // An import cannot tell what the service was started with.
            let is_in_place = cx.is_imported
                || (!after.is_unknown() && extra::is_scaling(before.text(), after.text()));
            if !is_in_place {
                plan.replace.push("extra_template".into());
            }
        }
        Ok(Operation::new(cx).map_or(Ok(()), |op| op.require_flow())?)
    }

    async fn allocate(&mut self, op: &Operation<'_>, template: Template) -> Result<ServiceId> {
        self.instantiate(op, template.get(marker::KEY).unwrap_or_default())
            .await
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: ServiceId,
    ) -> Result<Object<kind::Service>> {
        let service = status::wait_until_up(op, id, "to run").await?;
        launch::check_nics(&service)?;
        Ok(service)
    }

    async fn observe(&mut self, op: &Operation<'_>, service: &Object<kind::Service>) -> Result<()> {
        let status = service.status()?;
        self.access = ServiceAccess::of(service);
        self.state = i64::from(status.state.number()).into();
        self.roles = status.roles.iter().map(Role::from).collect();
        let networks = status.networks.into_iter();
        self.networks = networks
            .filter_map(|network| Some((network.name, network.id?)))
            .collect();
        if let Some(held) = extra::drifted(
            self.extra_template.text(),
            &status.roles,
            &service.flow_body()?,
        ) {
            self.extra_template = held.into();
        }
        if op.is_import() {
            self.template_id = origin(op, &service.flow_body()?).await?.into();
        }
        Ok(())
    }

    fn marker(service: &Object<kind::Service>) -> Option<String> {
        marker_of(service)
    }

    async fn unwritten(&self, _: &Operation<'_>, _: &Object<kind::Service>) -> Result<Vec<String>> {
        let sentence = "The networks, inputs and sizes that it was started with are not known. Give them to a new service in `extra_template`.";
        Ok([sentence, unwritten::TAKES_FREE_ADDRESSES]
            .map(str::to_owned)
            .into())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        service: &Object<kind::Service>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let access = prior.as_ref().map(|prior| prior.access.clone());
        if let Some(prior) = prior.filter(|prior| prior.extra_template != self.extra_template) {
            scale::apply(op, service, prior, self).await?;
        }
        self.set_owners(op, service, access.as_ref()).await
    }

    async fn delete(&self, op: &Operation<'_>, service: &Object<kind::Service>) -> Result<()> {
        teardown::delete(op, service, &[]).await
    }
}

impl Service {
    async fn set_owners(
        &self,
        op: &Operation<'_>,
        service: &Object<kind::Service>,
        prior: Option<&ServiceAccess>,
    ) -> Result<()> {
        let (user, group) = self.access.prepare(op, service, prior).await?;
        if user.is_none() && group.is_none() {
            return Ok(());
        }
        let Some(owner) = &service.owner else {
            return Ok(());
        };
        op.require_same_in_flow(service).await?;
        // OneFlow leaves the networks behind, and adds VMs in the name of the new owner.
        for network in service.status()?.networks {
            if let Some(id) = network.id
                && network.is_owned
            {
                let handed = op.chown(id, user, group).await;
                handed.map_err(|error| {
                    Failure::from(error).during(format!("hand over its network {id}"))
                })?;
            }
        }
        let (id, user, group) = (
            service.id,
            user.unwrap_or(owner.uid),
            group.unwrap_or(owner.gid),
        );
        let is_done = |client: Client| async move {
            let owner = client.info(id).await?.owner;
            Ok(owner
                .filter(|owner| (owner.uid, owner.gid) == (user, group))
                .map(drop))
        };
        Ok(op
            .once(|| op.service_chown(id, user, group), is_done)
            .await?)
    }
}

/// The template that a service came from. OneFlow notes only when that template was registered.
async fn origin(op: &Operation<'_>, service: &Value) -> Result<Option<ServiceTemplateId>> {
    if let Some(id) = json::number(&service[launch::ORIGIN]) {
        return Ok(Some(id.into()));
    }
    let is_origin = |body: Value| {
        body["registration_time"] == service["registration_time"]
            && extra::role_names(&body) == extra::role_names(service)
    };
    let pool = op.pool::<kind::ServiceTemplate>().await?;
    let mut found = pool
        .iter()
        .filter(|template| template.flow_body().is_ok_and(is_origin));
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(Some(only.id)),
        _ => Ok(None),
    }
}
