//! Its calls. The server has no call for an export: a client makes the two objects.

use std::time::Duration;

use opennebula_client::{
    ApplianceId, ImageId, Kind, Object as Remote, Template, Vector, VmTemplateId, kind,
};
use tfplugin::{Attr, Operation};

use super::Export;
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::image::{self, Image};
use crate::marketplace_appliance as appliance;
use crate::shared::{Access, Managed, codec, holders, marker, minutes};
use crate::template::VmTemplate;

const IN_USE: &str = "Terminate them or detach the disk, then try again. To replace an export that VMs use, give the new one another name and set `create_before_destroy` in its `lifecycle` block.";

impl Managed for Export {
    type Kind = kind::Image;

    const NAME: &'static str = "opennebula_marketplace_export";
    const TIMEOUTS: &'static [(Operation, Duration)] = &[
        (Operation::Create, minutes(60)),
        (Operation::Delete, minutes(20)),
    ];
    const RESERVED: &'static [&'static str] = &[
        "DEV_PREFIX",
        "DRIVER",
        "FORMAT",
        "FROM_APP",
        "FROM_APP_MD5",
        "FROM_APP_NAME",
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    async fn allocate(&mut self, job: &Job<'_>, ours: Template) -> Result<ImageId> {
        let datastore = self
            .datastore_id
            .value()
            .ok_or_else(|| Failure::new("`datastore_id` is not set."))?;
        let source = self
            .source(job)
            .await
            .map_err(|failure| failure.at("appliance_id"))?;
        let mut template = embedded(&source, "APPTEMPLATE64")?;
        template.merge(ours.with("FROM_APP", source.id));
        Self::allocate_marked(job, &template, || job.image_allocate(&template, datastore)).await
    }

    async fn settle(&self, job: &Job<'_>, id: ImageId) -> Result<Remote<kind::Image>> {
        image::wait_until_usable(job, id).await
    }

    async fn observe(&mut self, job: &Job<'_>, image: &Remote<kind::Image>) -> Result<()> {
        let template = if job.is_import() {
            if !image.template.contains("FROM_APP") {
                return Err(Failure::new("It was not exported from an appliance.")
                    .advise("Import it as an `opennebula_image`."));
            }
            companion(job, image).await?
        } else {
            self.template(job).await?
        };
        // An update by hand can drop the attribute, and the image is no other for that.
        self.appliance_id = image
            .template
            .parsed("FROM_APP")
            .or(self.appliance_id.value())
            .into();
        self.datastore_id = image.datastore_id().into();
        self.image_id = image.id.into();
        self.template_id = template.as_ref().map(|template| template.id).into();
        self.with_template = template.is_some().into();
        // An argument has drifted if either object differs from it.
        let of_image = Access::of(image);
        let of_template = template
            .as_ref()
            .map_or_else(|| of_image.clone(), Access::of);
        for (expected, image, template) in [
            (
                &mut self.permissions,
                of_image.permissions,
                of_template.permissions,
            ),
            (&mut self.owner, of_image.owner, of_template.owner),
            (&mut self.group, of_image.group, of_template.group),
        ] {
            *expected = if *expected == image { template } else { image };
        }
        Ok(())
    }

    async fn change(
        &mut self,
        job: &Job<'_>,
        image: &Remote<kind::Image>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let mut fresh = Self::default();
        let prior = prior.unwrap_or(&mut fresh);
        let template = match (prior.template(job).await?, self.with_template.is_true()) {
            (None, true) => {
                let id = self
                    .make_template(job, image)
                    .await
                    .map_err(|failure| failure.during("make the template"))?;
                (prior.template_id, self.template_id) = (id.into(), id.into());
                Some(job.info(id).await?)
            }
            (Some(template), false) => {
                job.delete(template.id).await?;
                None
            }
            (template, _) => template,
        };
        self.template_id = template.as_ref().map(|template| template.id).into();
        if let Some(template) = template {
            if template.name == image.name && image.name != self.name.text() {
                job.rename(template.id, self.name.text()).await?;
            }
            self.share(job, &template).await?;
        }
        self.share(job, image).await
    }

    async fn delete(&self, job: &Job<'_>, image: &Remote<kind::Image>) -> Result<()> {
        holders::wait_until_free(job, &image.vms(), Vec::new(), IN_USE).await?;
        if let Some(template) = self.template(job).await? {
            job.delete(template.id).await?;
        }
        Image::default().delete(job, image).await
    }
}

impl Export {
    /// The appliance, once it is uploaded: the server would export half of one without a word.
    async fn source(&self, job: &Job<'_>) -> Result<Remote<kind::Appliance>> {
        let source = appliance::wait_until_uploaded(job, self.appliance()?).await?;
        match appliance::content(&source) {
            _ if appliance::is_disabled(&source) => {
                Err(Failure::new(format!("{source} is disabled.")))
            }
            Some("IMAGE") => Ok(source),
            _ => Err(Failure::new(format!("{source} is not of type IMAGE."))
                .advise("Export the image appliances that it names, one by one.")),
        }
    }

    fn appliance(&self) -> Result<ApplianceId> {
        self.appliance_id
            .value()
            .ok_or_else(|| Failure::new("`appliance_id` is not set."))
    }

    async fn template(&self, job: &Job<'_>) -> Result<Option<Remote<kind::VmTemplate>>> {
        match self.template_id.value() {
            Some(id) => job.look(id).await,
            None => Ok(None),
        }
    }

    async fn make_template(
        &self,
        job: &Job<'_>,
        image: &Remote<kind::Image>,
    ) -> Result<VmTemplateId> {
        let mut template = embedded(&job.info(self.appliance()?).await?, "VMTEMPLATE64")?;
        template.set("NAME", self.name.text());
        template.set(marker::KEY, marker::fresh());
        template.push(Vector::new("DISK").with("IMAGE_ID", image.id));
        VmTemplate::allocate_marked(job, &template, || job.template_allocate(&template)).await
    }

    async fn share<K: Kind>(&self, job: &Job<'_>, object: &Remote<K>) -> Result<()> {
        let access = Access {
            permissions: self.permissions.clone(),
            owner: self.owner.clone(),
            group: self.group.clone(),
            ..Access::default()
        };
        access.apply(job, object).await
    }
}

/// The template that an appliance keeps in Base64 under `key`; an empty one if it has none.
fn embedded(source: &Remote<kind::Appliance>, key: &str) -> Result<Template> {
    let encoded = source
        .template
        .get(key)
        .or(source.field(key))
        .unwrap_or_default();
    let text = codec::from_base64(encoded).and_then(|bytes| String::from_utf8(bytes).ok());
    let unreadable =
        |reason: String| Failure::new(format!("The {key} of {source} cannot be read: {reason}"));
    let text = text.ok_or_else(|| unreadable("it is not text in Base64".into()))?;
    text.parse()
        .map_err(|error: opennebula_client::Error| unreadable(error.to_string()))
}

/// The template that an export made beside `image`: it has the image's name, and boots from it.
async fn companion(
    job: &Job<'_>,
    image: &Remote<kind::Image>,
) -> Result<Option<Remote<kind::VmTemplate>>> {
    let uses_it = |disk: &Vector| disk.parsed("IMAGE_ID") == Some(image.id);
    let pool = job.pool::<kind::VmTemplate>().await?;
    Ok(pool
        .iter()
        .find(|template| {
            template.name == image.name && template.template.vectors("DISK").any(uses_it)
        })
        .cloned())
}
