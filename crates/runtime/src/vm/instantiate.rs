//! Making a VM, from a template or from nothing.

use opennebula_client::{Client, Object, Template, VmId, VmTemplateId, kind};

use super::state::Vm;
use crate::{Result, create, marker};

/// A VM that is yet to be made.
#[derive(Clone, Debug)]
pub struct NewVm {
    request: Template,
    template_id: Option<VmTemplateId>,
    is_on_hold: bool,
}

impl NewVm {
    /// A VM with these attributes, its `NAME` among them.
    pub fn new(request: Template) -> Self {
        Self {
            request,
            template_id: None,
            is_on_hold: false,
        }
    }

    /// Lays it over a template. The two `CONTEXT`s are merged. Any other attribute replaces all of
    /// the template's of that name, so one `DISK` replaces every disk.
    pub fn over(mut self, template: &Object<kind::VmTemplate>) -> Self {
        inherit_context(&mut self.request, &template.template);
        self.template_id = Some(template.id);
        self
    }

    /// Keeps the scheduler from placing it until it is released.
    pub fn on_hold(self, is_on_hold: bool) -> Self {
        Self { is_on_hold, ..self }
    }

    /// Makes it exactly once, even if a reply is lost. It does not wait for it to boot.
    pub async fn create(mut self, client: &Client) -> Result<VmId> {
        if !self.request.contains(marker::KEY) {
            self.request.set(marker::KEY, marker::fresh());
        }
        create::once_marked(client, &self.request, || {
            self.send(client, self.request.clone())
        })
        .await
    }

    /// Makes it, unless this or an earlier process has made it under `key`. See [`create::ensure`].
    pub async fn ensure(self, client: &Client, key: &str) -> Result<VmId> {
        create::ensure(client, key, &self.request, |request| {
            self.send(client, request)
        })
        .await
    }

    async fn send(&self, client: &Client, request: Template) -> opennebula_client::Result<VmId> {
        let Some(id) = self.template_id else {
            return client.vm_allocate(&request, self.is_on_hold).await;
        };
        let (name, is_persistent) = (request.get("NAME").unwrap_or_default(), false);
        client
            .template_instantiate(id, name, self.is_on_hold, &request, is_persistent)
            .await
    }
}

/// Puts the variables of `template` under those of `request`. The server would replace the whole `CONTEXT`.
pub fn inherit_context(request: &mut Template, template: &Template) {
    if let Some((ours, inherited)) = request
        .vector_mut("CONTEXT")
        .zip(template.vector("CONTEXT"))
    {
        let mut merged = inherited.clone();
        merged.extend(ours.iter());
        *ours = merged;
    }
}

/// The template that `vm` was made from, as it is today; empty if there is none that this user can read.
pub async fn source_template(client: &Client, vm: &Vm) -> Result<Template> {
    let Some(id) = vm.template.parsed::<VmTemplateId>("TEMPLATE_ID") else {
        return Ok(Template::new());
    };
    match client.find(id).await {
        Err(error) if error.is_unauthorized() => Ok(Template::new()),
        found => Ok(found?.map(|found| found.template).unwrap_or_default()),
    }
}
