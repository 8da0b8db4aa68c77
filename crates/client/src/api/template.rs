//! Calls on VM templates.

use crate::{Client, Result, Template, Vector, VmId, VmTemplateId};

impl Client {
    /// Creates a template.
    pub async fn template_allocate(&self, template: &Template) -> Result<VmTemplateId> {
        self.write("one.template.allocate", template).await
    }

    /// Copies a template, but not its images.
    pub async fn template_clone(&self, id: VmTemplateId, name: &str) -> Result<VmTemplateId> {
        let with_images = false;
        self.write("one.template.clone", (id, name, with_images))
            .await
    }

    /// Creates a VM from a template. The server chooses a name if `name` is empty.
    ///
    /// Each name in `extra` replaces all of the template's attributes of that name, and one that
    /// was [cleared](Template::clear) removes them. `persistent` first copies the template and its
    /// images, as objects of their own.
    ///
    /// It can wait for the scheduler, as [`vm_allocate`](Self::vm_allocate) does.
    pub async fn template_instantiate(
        &self,
        id: VmTemplateId,
        name: &str,
        hold: bool,
        extra: &Template,
        persistent: bool,
    ) -> Result<VmId> {
        let extra = overlay(extra)?;
        let params = (id, name, hold, extra, persistent);
        let call = self.write("one.template.instantiate", params);
        self.submit(hold, call).await
    }
}

/// The attributes to lay over a template. Only the text syntax can say `DISK=[]`.
pub(super) fn overlay(extra: &Template) -> Result<String> {
    if extra.is_empty() || extra.all_vectors().any(Vector::is_empty) {
        extra.to_text()
    } else {
        extra.to_xml()
    }
}
