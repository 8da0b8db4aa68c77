//! The calls that manage an image.

use std::time::Duration;

use opennebula_client::{ImageId, ImageState, ImageType, Object, Progress, Template, kind};
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Plan};

use super::Image;
use crate::framework::{
    Context, Failure, Operation, Result, Timeouts, codec, in_use, marker, minutes, suppress_replace,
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
            wait_until_usable(op, original).await?;
            let name = self.name.text();
            return Self::allocate_named(op, name, || {
                op.image_clone(original, name, Some(datastore))
            })
            .await;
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
        Self::allocate_marked(op, &template, || op.image_allocate(&template, datastore)).await
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: ImageId,
    ) -> Result<Object<kind::Image>> {
        wait_until_usable(op, id).await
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
            self.path = image
                .field("PATH")
                .filter(|_| !self.clone_from_image.is_set())
                .into();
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
        let is_idle = |image: &Object<kind::Image>| {
            image.state() != ImageState::Clone && image.parsed("CLONING_OPS").unwrap_or(0) == 0
        };
        if !is_idle(image) {
            let judge = |seen: Option<&Object<kind::Image>>| match seen {
                Some(image) if !is_idle(image) => Progress::Pending("it is being cloned".into()),
                _ => Progress::Done(()),
            };
            op.wait(image.id, "to be free", judge).await?;
        }
        match image.state() {
            ImageState::Delete => {}
            // Only force removes an image whose copy is unfinished, or whose driver failed.
            ImageState::Locked | ImageState::Error => match op.delete(image.id).await {
                Err(error) if error.code().is_some() && !error.is_unauthorized() => {
                    op.image_force_delete(image.id).await?
                }
                outcome => outcome?,
            },
            _ => op.delete(image.id).await?,
        }
        let failure = |image: &Object<kind::Image>| {
            (image.state() == ImageState::Error).then(|| reason(image))
        };
        match Self::wait_until_deleted(op, image.id, failure).await {
            Err(_) if image.state() == ImageState::Error => {
                Ok(op.image_force_delete(image.id).await?)
            }
            outcome => outcome,
        }
    }
}

fn reason(image: &Object<kind::Image>) -> String {
    format!(
        "it is in state {}: {}",
        image.state(),
        image.error().unwrap_or("the driver gave no reason")
    )
}

pub async fn wait_until_usable(op: &Operation<'_>, id: ImageId) -> Result<Object<kind::Image>> {
    let judge = |seen: Option<&Object<kind::Image>>| match seen {
        None => Progress::Failed("it does not exist".into()),
        Some(image) if image.state().is_failure() => Progress::Failed(reason(image)),
        Some(image) if image.state().is_stable() || image.state() == ImageState::Clone => {
            Progress::Done(image.clone())
        }
        Some(image) => Progress::Pending(format!("it is in state {}", image.state())),
    };
    Ok(op.wait(id, "to be ready", judge).await?)
}
