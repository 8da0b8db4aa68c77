//! The calls that manage a restore into new images.

use std::collections::BTreeMap;

use opennebula_client::{Object, kind};
use opennebula_runtime::image::{self, Extraction, Restored};
use opennebula_runtime::text::listed;
use tfplugin::Diagnostic;
use tfplugin::Operation::{Create, Delete};

use super::BackupRestore;
use crate::arguments::Identity;
use crate::framework::{Context, Failure, Operation, Result, Timeouts, minutes};
use crate::resources::image::delete_with_templates;
use crate::resources::sub_resource::{SubResource, given};

impl SubResource for BackupRestore {
    const NAME: &'static str = "opennebula_backup_restore";
    const TIMEOUTS: Timeouts = &[(Create, minutes(120)), (Delete, minutes(20))];

    fn subject(&self) -> String {
        format!("the restored backup {:?}", self.name.text())
    }

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
        if let Some(prior) = prior {
            return prior.rename(op, self.name.text()).await;
        }
        let what = Extraction {
            backup: given(&self.backup_id, "backup_id")?,
            name: self.name.text().trim(),
            datastore: given(&self.datastore_id, "datastore_id")?,
            increment: self.increment_id.value(),
            disk: self.disk_id.value(),
            keeps_addresses: self.keep_addresses.is_true(),
        };
        let mut made = Restored::default();
        let outcome = image::restore(op, what, &mut made).await;
        if let Some(first) = made.images.values().next() {
            self.identity = Identity::of(first);
            self.image_ids = made
                .images
                .iter()
                .map(|(disk, id)| (disk.to_string(), *id))
                .collect();
            self.template_id = made.template.into();
        }
        Ok(outcome?)
    }

    /// The IDs of parts that are gone stay: restoring anew would delete the rest, and another ID would replace its VMs.
    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        let (images, template) = (self.images(op).await?, self.template(op).await?);
        if images.is_empty() && template.is_none() {
            return Ok(None);
        }
        let mut recorded = self.image_ids.value().unwrap_or_default();
        recorded.retain(|disk, _| !images.contains_key(disk));
        let mut gone = Vec::from_iter(recorded.values().map(|id| format!("image {id}")));
        if let (Some(id), None) = (self.template_id.get(), template) {
            gone.push(format!("template {id}"));
        }
        if !gone.is_empty() {
            op.cx.report(Diagnostic::warning(
                format!("A part of {} is gone", self.subject()),
                format!("Someone has deleted {}. The rest stays. To restore it all anew, use `apply -replace=ADDRESS`.", listed(gone)),
            ));
        }
        Ok(Some(self.clone()))
    }

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        let images = Vec::from_iter(self.images(op).await?.into_values());
        delete_with_templates(op, &images, &Vec::from_iter(self.template(op).await?)).await
    }

    fn from_import_id(_: &Context, _: &str) -> Result<Self> {
        Err(Failure::new("The server does not record which backup an image came from.")
            .advise("Import its images as `opennebula_image`, and its template as `opennebula_template`."))
    }
}

impl BackupRestore {
    async fn images(&self, op: &Operation<'_>) -> Result<BTreeMap<String, Object<kind::Image>>> {
        let mut images = BTreeMap::new();
        for (disk, id) in self.image_ids.get().into_iter().flatten() {
            images.extend(op.look(*id).await?.map(|image| (disk.clone(), image)));
        }
        Ok(images)
    }

    async fn template(&self, op: &Operation<'_>) -> Result<Option<Object<kind::VmTemplate>>> {
        match self.template_id.value() {
            Some(id) => op.look(id).await,
            None => Ok(None),
        }
    }

    async fn rename(&self, op: &Operation<'_>, name: &str) -> Result<()> {
        for (disk, image) in self.images(op).await? {
            op.rename(image.id, &format!("{name}-disk-{disk}")).await?;
        }
        if let Some(template) = self.template(op).await? {
            op.rename(template.id, name).await?;
        }
        Ok(())
    }
}
