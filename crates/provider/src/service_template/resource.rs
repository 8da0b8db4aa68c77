use opennebula_client::{Object as Remote, ServiceTemplateId, Template, kind};
use serde_json::{Value, json};
use tfplugin::{Attr, Diagnostic, Plan};

use super::creation::{self, MARKER};
use super::form::{self, Form};
use super::{Ownership, ServiceTemplate, contents};
use crate::cloud::{Cx, Job};
use crate::failure::{Failure, Result};
use crate::shared::{Managed, marker};

impl Managed for ServiceTemplate {
    type Kind = kind::ServiceTemplate;

    const NAME: &'static str = "opennebula_service_template";

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn plan(cx: &Cx, plan: &mut Plan<Self>) -> Result<()> {
        let planned = &plan.planned;
        let is_sent = (plan.prior.as_ref()).is_none_or(|prior| prior.template != planned.template);
        let (true, Ok(job)) = (is_sent, Job::new(cx)) else {
            return Ok(());
        };
        job.require_flow()?;
        if planned.template.is_set() {
            let body = planned.body(&job).await?;
            for place in contents::multiline_values(&body) {
                let detail = format!(
                    "OneFlow 7 puts a comma before each line break in {place}. Use one line, or a key such as START_SCRIPT_BASE64."
                );
                cx.report(
                    Diagnostic::warning("A value will not reach the VMs as it is", detail)
                        .at("template"),
                );
            }
        }
        Ok(())
    }

    async fn allocate(&mut self, job: &Job<'_>, template: Template) -> Result<ServiceTemplateId> {
        let mark = template.get(marker::KEY).unwrap_or_default();
        let mut body = self.body(job).await?;
        form::insert(&mut body, MARKER, mark);
        let write = || job.service_template_allocate(&body);
        let (id, twins) = creation::create(job, mark, write).await?;
        self.identity.id = id.to_string().into();
        for twin in twins {
            job.delete(twin.id).await?;
        }
        Ok(id)
    }

    async fn observe(&mut self, _: &Job<'_>, object: &Remote<Self::Kind>) -> Result<()> {
        let body = form::without_stamps(object.flow_body()?);
        self.template = json!({ "TEMPLATE": { "BODY": body } }).to_string().into();
        self.ownership = Ownership::of(object);
        Ok(())
    }

    async fn change(
        &mut self,
        job: &Job<'_>,
        object: &Remote<Self::Kind>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        // After creation this drops the marker, which services and clones would inherit.
        if prior.is_none_or(|prior| prior.template != self.template) {
            job.require_same_in_flow(object).await?;
            job.service_template_replace(object.id, &self.body(job).await?)
                .await?;
        }
        // OneFlow's own chown reports no error, and moves a template to group 0.
        let (user, group) = self.ownership.prepare(job, object).await?;
        if user.is_some() || group.is_some() {
            job.chown(object.id, user, group).await?;
        }
        Ok(())
    }
}

impl ServiceTemplate {
    /// What to send to this server.
    async fn body(&self, job: &Job<'_>) -> Result<Value> {
        let form = Form::of(job.version().await?);
        let body = form::parse(self.template.text()).and_then(|body| form.convert(body));
        body.map_err(|reason| Failure::new(reason).at("template"))
    }
}
