use opennebula_client::{Object, ServiceTemplateId, Template, kind};
use opennebula_runtime::marker;
use serde_json::{Value, json};
use tfplugin::{Attr, Plan};

use super::creation::MARKER;
use super::form::Form;
use super::{ServiceAccess, ServiceTemplate, contents, creation, form, json};
use crate::framework::{Context, Failure, Operation, Result};
use crate::resources::pool_resource::PoolResource;

impl PoolResource for ServiceTemplate {
    type Kind = kind::ServiceTemplate;

    const NAME: &'static str = "opennebula_service_template";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let planned = &plan.planned;
        let is_sent = (plan.prior.as_ref()).is_none_or(|prior| prior.template != planned.template);
        let (true, Ok(op)) = (is_sent, Operation::new(cx)) else {
            return Ok(());
        };
        op.require_flow()?;
        if planned.template.is_set() {
            let body = planned.body(&op).await?;
            contents::warn_of_changed_values(cx, "template", &body, &body);
        }
        Ok(())
    }

    async fn allocate(
        &mut self,
        op: &Operation<'_>,
        template: Template,
    ) -> Result<ServiceTemplateId> {
        let mark = template.get(marker::KEY).unwrap_or_default();
        let mut body = self.body(op).await?;
        json::insert(&mut body, MARKER, mark);
        let write = || op.service_template_allocate(&body);
        let (id, twins) = creation::create(op, mark, write).await?;
        self.identity.id = id.to_string().into();
        for twin in twins {
            op.delete(twin).await?;
        }
        Ok(id)
    }

    async fn observe(&mut self, _: &Operation<'_>, object: &Object<Self::Kind>) -> Result<()> {
        let body = form::without_stamps(object.flow_body()?);
        self.template = json!({ "TEMPLATE": { "BODY": body } }).to_string().into();
        self.access = ServiceAccess::of(object);
        Ok(())
    }

    /// Its JSON is written whole.
    async fn unwritten(&self, _: &Operation<'_>, _: &Object<Self::Kind>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        object: &Object<Self::Kind>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        // After creation this drops the marker, which services and clones would inherit.
        let prior = prior.as_deref();
        if prior.is_none_or(|prior| prior.template != self.template) {
            op.require_same_in_flow(object).await?;
            op.service_template_replace(object.id, &self.body(op).await?)
                .await?;
        }
        // OneFlow's own chown reports no error, and moves a template to group 0.
        let (user, group) = self
            .access
            .prepare(op, object, prior.map(|prior| &prior.access))
            .await?;
        if user.is_some() || group.is_some() {
            op.chown(object.id, user, group).await?;
        }
        Ok(())
    }
}

impl ServiceTemplate {
    /// What to send to this server.
    async fn body(&self, op: &Operation<'_>) -> Result<Value> {
        let form = Form::of(op.version().await?);
        let body = form::parse(self.template.text()).and_then(|body| form.convert(body));
        body.map_err(|reason| Failure::new(reason).at("template"))
    }
}
