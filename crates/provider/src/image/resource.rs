//! Its calls.

use std::time::Duration;

use opennebula_client::{
    ImageId, ImageState, ImageType, Object as Remote, Progress, Template, kind,
};
use tfplugin::{Attr, Operation, Plan, Provider};

use super::Image;
use crate::cloud::{Cx, Job};
use crate::failure::{Failure, Result};
use crate::shared::{Managed, codec, holders, marker, minutes, spare};

const IN_USE: &str = "Remove the disks that use it and apply, then try again. To replace an image that VMs use, give the new one another name and set `create_before_destroy` in its `lifecycle` block.";

impl Managed for Image {
    type Kind = kind::Image;

    const NAME: &'static str = "opennebula_image";
    const TIMEOUTS: &'static [(Operation, Duration)] = &[
        (Operation::Create, minutes(20)),
        (Operation::Delete, minutes(20)),
    ];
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
        crate::shared::legacy_timeout(&self.timeout)
    }

    async fn plan(cx: &Cx, plan: &mut Plan<Self>) -> Result<()> {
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
            spare(plan, "size");
            spare(plan, "format");
        } else if plan.replace.contains(&"size".into()) && cx.provider.is_reachable() {
            // The configuration may be catching up with a resize through a VM.
            let held = Job::new(cx)?.info(id).await?.size();
            if plan.planned.size == Attr::Set(held.cast_signed()) {
                spare(plan, "size");
            }
        }
        Ok(())
    }

    async fn allocate(&mut self, job: &Job<'_>, mut template: Template) -> Result<ImageId> {
        let datastore = self
            .datastore_id
            .value()
            .ok_or_else(|| Failure::new("`datastore_id` is not set."))?;
        if let Some(original) = self.clone_from_image.as_str() {
            let original = match original.parse() {
                Ok(id) => id,
                Err(_) => job
                    .id_by_name(original)
                    .await
                    .map_err(|error| Failure::from(error).at("clone_from_image"))?,
            };
            wait_until_usable(job, original).await?;
            let name = self.name.text();
            return Self::allocate_named(job, name, || {
                job.image_clone(original, name, Some(datastore))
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
        Self::allocate_marked(job, &template, || job.image_allocate(&template, datastore)).await
    }

    async fn settle(&self, job: &Job<'_>, id: ImageId) -> Result<Remote<kind::Image>> {
        wait_until_usable(job, id).await
    }

    async fn observe(&mut self, _: &Job<'_>, image: &Remote<kind::Image>) -> Result<()> {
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
        job: &Job<'_>,
        image: &Remote<kind::Image>,
        _: Option<&mut Self>,
    ) -> Result<()> {
        if let Some(wanted) =
            ImageType::from_name(self.r#type.text()).filter(|wanted| *wanted != image.image_type())
        {
            job.image_set_type(image.id, wanted)
                .await
                .map_err(|error| Failure::from(error).at("type"))?;
        }
        if self.persistent.is_true() != image.is_persistent() {
            let advice =
                "Detach it from them first: persistence cannot change while an image is in use.";
            holders::wait_until_free(job, &image.vms(), Vec::new(), advice)
                .await
                .map_err(|failure| failure.at("persistent"))?;
            job.image_set_persistent(image.id, self.persistent.is_true())
                .await?;
        }
        Ok(())
    }

    async fn delete(&self, job: &Job<'_>, image: &Remote<kind::Image>) -> Result<()> {
        holders::wait_until_free(job, &image.vms(), Vec::new(), IN_USE).await?;
        let is_idle = |image: &Remote<kind::Image>| {
            image.state() != ImageState::Clone && image.parsed("CLONING_OPS").unwrap_or(0) == 0
        };
        if !is_idle(image) {
            let judge = |seen: Option<&Remote<kind::Image>>| match seen {
                Some(image) if !is_idle(image) => Progress::Pending("it is being cloned".into()),
                _ => Progress::Done(()),
            };
            job.wait(image.id, "to be free", judge).await?;
        }
        match image.state() {
            ImageState::Delete => {}
            // Only force removes an image whose copy is unfinished, or whose driver failed.
            ImageState::Locked | ImageState::Error => match job.delete(image.id).await {
                Err(error) if error.code().is_some() && !error.is_unauthorized() => {
                    job.image_force_delete(image.id).await?
                }
                outcome => outcome?,
            },
            _ => job.delete(image.id).await?,
        }
        let failure = |image: &Remote<kind::Image>| {
            (image.state() == ImageState::Error).then(|| reason(image))
        };
        match Self::wait_until_deleted(job, image.id, failure).await {
            Err(_) if image.state() == ImageState::Error => {
                Ok(job.image_force_delete(image.id).await?)
            }
            outcome => outcome,
        }
    }
}

fn reason(image: &Remote<kind::Image>) -> String {
    format!(
        "it is in state {}: {}",
        image.state(),
        image.error().unwrap_or("the driver gave no reason")
    )
}

pub async fn wait_until_usable(job: &Job<'_>, id: ImageId) -> Result<Remote<kind::Image>> {
    let judge = |seen: Option<&Remote<kind::Image>>| match seen {
        None => Progress::Failed("it does not exist".into()),
        Some(image) if image.state().is_failure() => Progress::Failed(reason(image)),
        Some(image) if image.state().is_stable() || image.state() == ImageState::Clone => {
            Progress::Done(image.clone())
        }
        Some(image) => Progress::Pending(format!("it is in state {}", image.state())),
    };
    Ok(job.wait(id, "to be ready", judge).await?)
}
