//! The calls that manage an image.

use std::time::Duration;

use opennebula_client::{ImageId, ImageState, ImageType, Object, Progress, Template, kind};
use opennebula_runtime::{conditions, create, marker, storage, wait};
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Plan};

use super::Image;
use crate::framework::{
    Context, Failure, Operation, Result, Timeouts, codec, in_use, minutes, restore_default,
    suppress_replace,
};
use crate::resources::pool_resource::PoolResource;

const IN_USE: &str = "Remove the disks that use it and apply, then try again. To replace an image that VMs use, give the new one another name and set `create_before_destroy` in its `lifecycle` block.";

impl PoolResource for Image {
    type Kind = kind::Image;

    const NAME: &'static str = "opennebula_image";
    const TIMEOUTS: Timeouts = &[(Create, minutes(20)), (Delete, minutes(20))];
    const RESERVED: &'static [&'static str] = &[
        "FORMAT",
        "FROM_APP",
        "FROM_APP_MD5",
        "FROM_APP_NAME",
        marker::GROWN_SIZE_KEY,
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn timeout(&self) -> Option<Duration> {
        crate::framework::legacy_timeout(&self.timeout)
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let Some(prior) = &plan.prior else {
            let Self {
                path,
                clone_from_image,
                size,
                tags,
                ..
            } = &plan.config;
            if path.is_unset()
                && clone_from_image.is_unset()
                && size.is_unset()
                && tags.encode().get("SOURCE").is_none()
            {
                return Err(Failure::new(
                    "An image needs `path`, `clone_from_image` or `size`.",
                ));
            }
            return Ok(());
        };
        let (id, has_source) = (
            prior.identity.parse::<ImageId>()?,
            prior.path.is_set() || prior.clone_from_image.is_set(),
        );
        let (config, planned) = (&plan.config, &mut plan.planned);
        // A file stays a file: the server cannot make it a disk.
        let is_file = matches!(prior.r#type.text(), "KERNEL" | "RAMDISK" | "CONTEXT");
        let first_type = if is_file { prior.r#type.text() } else { "OS" };
        restore_default(&config.r#type, &mut planned.r#type, first_type);
        if !is_file && planned.r#type.text() != "CDROM" {
            restore_default(&config.dev_prefix, &mut planned.dev_prefix, "sd");
        }
        if has_source {
            suppress_replace(plan, "size");
            suppress_replace(plan, "format");
        } else if plan.replace.contains(&"size".into()) && cx.provider.is_reachable() {
            // The configuration may be catching up with a resize through a VM.
            let held = Operation::new(cx)?.info(id).await?.size();
            if plan.planned.size == Attr::Set(held.cast_signed()) {
                suppress_replace(plan, "size");
            }
        }
        Ok(())
    }

    async fn allocate(&mut self, op: &Operation<'_>, mut template: Template) -> Result<ImageId> {
        let datastore = self
            .datastore_id
            .value()
            .ok_or_else(|| Failure::new("`datastore_id` is not set."))?;
        if let Some(original) = self.clone_from_image.as_str() {
            let original = match original.parse() {
                Ok(id) => id,
                Err(_) => op
                    .id_by_name(original)
                    .await
                    .map_err(|error| Failure::from(error).at("clone_from_image"))?,
            };
            wait::until(op, original, "to be ready", conditions::image_ready).await?;
            let name = self.name.text();
            let clone =
                || create::once_named(op, name, || op.image_clone(original, name, Some(datastore)));
            return Ok(storage::once_monitored(op, datastore, clone).await?);
        }
        let size = self.size.get().map(i64::to_string);
        let persistent = if self.persistent.is_true() {
            "YES"
        } else {
            "NO"
        };
        let fixed = [
            ("PATH", self.path.as_str()),
            ("SIZE", size.as_deref()),
            ("FORMAT", self.format.as_str()),
            ("TYPE", self.r#type.as_str()),
            ("PERSISTENT", Some(persistent)),
        ];
        for (key, value) in fixed {
            // A tag of that name is written afterwards, when it is only a tag.
            template.remove(key);
            template.extend(value.map(|value| (key, value)));
        }
        Ok(storage::create_image(op, &template, datastore).await?)
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: ImageId,
    ) -> Result<Object<kind::Image>> {
        Ok(wait::until(op, id, "to be ready", conditions::image_ready).await?)
    }

    async fn observe(&mut self, _: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
        let driver = self.driver.clone();
        *self = codec::decode(self, &image.template);
        // The server drops it from a new image, and only this provider writes it again.
        if !self.driver.is_set() && driver.is_set() && !image.template.contains(marker::KEY) {
            self.driver = driver;
        }
        self.datastore_id = image.datastore_id().into();
        self.r#type = image.image_type().name().into();
        self.persistent = image.is_persistent().into();
        self.format = image.field("FORMAT").into();
        // A clone's PATH is where its original is stored.
        if !self.path.is_set() {
            self.path = if !self.clone_from_image.is_set() {
                image.field("PATH").into()
            } else {
                Attr::Unset
            };
        }
        let size = image.size().cast_signed();
        let has_grown =
            !self.path.is_set() && self.size.get().is_some_and(|expected| *expected < size);
        if !has_grown {
            self.size = size.into();
        }
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        image: &Object<kind::Image>,
        _: Option<&mut Self>,
    ) -> Result<()> {
        if let Some(wanted) =
            ImageType::from_name(self.r#type.text()).filter(|wanted| *wanted != image.image_type())
        {
            op.image_set_type(image.id, wanted)
                .await
                .map_err(|error| Failure::from(error).at("type"))?;
        }
        if self.persistent.is_true() != image.is_persistent() {
            let advice =
                "Detach it from them first: persistence cannot change while an image is in use.";
            in_use::wait_until_free(op, &image.vms(), Vec::new(), advice)
                .await
                .map_err(|failure| failure.at("persistent"))?;
            op.image_set_persistent(image.id, self.persistent.is_true())
                .await?;
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
        in_use::wait_until_free(op, &image.vms(), Vec::new(), IN_USE).await?;
        if conditions::image_idle(Some(image)) != Progress::Done(()) {
            op.wait(image.id, "to be free", conditions::image_idle)
                .await?;
        }
        match image.state() {
            ImageState::Delete => {}
            // Only force removes an image whose copy is unfinished, or whose driver failed.
            ImageState::Locked | ImageState::Error => match op.delete(image.id).await {
                Err(error) if error.code().is_some() && !error.is_unauthorized() => {
                    force_delete(op, image).await?
                }
                outcome => outcome?,
            },
            _ => op.delete(image.id).await?,
        }
        match wait::until_deleted(op, image.id, conditions::image_deleted).await {
            Err(_) if image.state() == ImageState::Error => {
                Ok(op.image_force_delete(image.id).await?)
            }
            outcome => Ok(outcome?),
        }
    }
}

/// Only an administrator may cut a copy short, so anyone else waits for its end.
async fn force_delete(op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
    match op.image_force_delete(image.id).await {
        Err(error) if error.is_unauthorized() && image.state() == ImageState::Locked => {}
        outcome => return Ok(outcome?),
    }
    let is_copied = |seen: Option<&Object<kind::Image>>| match seen {
        Some(image) if image.state() == ImageState::Locked => {
            Progress::Pending("only an administrator can delete it before then".into())
        }
        _ => Progress::Done(()),
    };
    wait::until(op, image.id, "to finish its copy", is_copied).await?;
    Ok(op.delete(image.id).await?)
}
