//! The calls that manage an image.

use std::time::Duration;

use opennebula_client::{DatastoreId, ImageId, ImageState, ImageType, Object, Template, kind};
use opennebula_runtime::{conditions, image, marker, storage, wait};
use tfplugin::Operation::{Create, Delete, Update};
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::model::SourceDisk;
use super::{Image, growth, removal, upload};
use crate::arguments::{Identity, lock};
use crate::framework::{
    Context, Failure, Operation, Result, Timeouts, codec, edited, in_use, minutes, restore_default,
    suppress_replace,
};
use crate::resources::pool_resource::{PoolResource, unwritten};
use crate::resources::sub_resource::given;

impl PoolResource for Image {
    type Kind = kind::Image;

    const NAME: &'static str = "opennebula_image";
    const USES_IMAGES: bool = true;
    const TIMEOUTS: Timeouts = &[
        (Create, minutes(20)),
        (Update, minutes(20)),
        (Delete, minutes(20)),
    ];
    const RESERVED: &'static [&'static str] = &[
        "FORMAT",
        "FROM_APP",
        "FROM_APP_MD5",
        "FROM_APP_NAME",
        "SAVED_DISK_ID",
        "SAVED_IMAGE_ID",
        "SAVED_VM_ID",
        marker::GROWN_SIZE_KEY,
    ];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn timeout(&self) -> Option<Duration> {
        crate::framework::legacy_timeout(&self.timeout)
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        if self
            .path
            .as_str()
            .is_some_and(|path| !path.starts_with('/') && !path.contains("://"))
        {
            let detail = "The front-end reads `path`, and does not know Terraform's working directory. To send a file from this machine, use `source_file`.";
            diagnostics.push(Diagnostic::warning("`path` is relative", detail).at("path"));
        }
        if self.retire_if_in_use.is_true() && self.persistent.is_true() {
            diagnostics.push(Diagnostic::invalid(
                "retire_if_in_use",
                "A persistent image cannot be retired.",
            ));
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        let Some(prior) = plan.prior.clone() else {
            return plan
                .config
                .check_new()
                .and(upload::check_new(cx, &plan.config.upload));
        };
        let (config, planned) = (&plan.config, &mut plan.planned);
        // A file stays a file: the server cannot make it a disk.
        let is_file = matches!(prior.r#type.text(), "KERNEL" | "RAMDISK" | "CONTEXT");
        let first_type = if is_file { prior.r#type.text() } else { "OS" };
        restore_default(&config.r#type, &mut planned.r#type, first_type);
        if !is_file && planned.r#type.text() != "CDROM" {
            restore_default(&config.dev_prefix, &mut planned.dev_prefix, "sd");
        }
        restore_default(&config.disabled, &mut planned.disabled, false);
        if prior.has_source() {
            suppress_replace(plan, "format");
        }
        growth::plan(cx, plan, &prior).await?;
        upload::plan(cx, plan).await
    }

    async fn allocate(&mut self, op: &Operation<'_>, template: Template) -> Result<ImageId> {
        let mut made = None;
        let outcome = self.make(op, template, &mut made).await;
        if let Some(id) = made {
            self.identity = Identity::of(id);
        }
        outcome?;
        self.identity.parse()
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
        self.disabled = (image.state() == ImageState::Disabled).into();
        // A clone's PATH is where its original is stored, and an upload's leads nowhere any more.
        let is_copy = self.clone_from_image.is_set() || image.template.contains("SAVED_VM_ID");
        if !self.path.is_set() {
            self.path = if is_copy || self.upload.source_sha256.is_set() {
                Attr::Unset
            } else {
                image.field("PATH").into()
            };
        }
        let size = image.size().cast_signed();
        let has_grown =
            !self.path.is_set() && self.size.get().is_some_and(|expected| *expected < size);
        if !has_grown && self.size != Attr::Set(image::size_of(image).cast_signed()) {
            self.size = size.into();
        }
        Ok(())
    }

    async fn unwritten(
        &self,
        _: &Operation<'_>,
        image: &Object<kind::Image>,
    ) -> Result<Vec<String>> {
        let mut sentences = unwritten::in_template(self, image);
        if !self.has_source() {
            sentences.push(
                "Its data has no `path` to come from, so a new image would be empty.".to_owned(),
            );
        } else if image.is_persistent() {
            sentences.push("A new image would lack what has been written to this one.".to_owned());
        }
        Ok(sentences)
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        image: &Object<kind::Image>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let prior = prior.as_deref();
        let is_disabled = image.state() == ImageState::Disabled;
        let disables = edited(
            prior.map(|prior| &prior.disabled),
            &self.disabled,
            &is_disabled,
        );
        match disables {
            Some(true) => {
                let advice = "The server disables only an image that no VM uses. To phase one out under running VMs, see `retire_if_in_use`.";
                let freed = in_use::wait_until_free(op, &image.vms(), Vec::new(), advice).await;
                freed.map_err(|failure| failure.at("disabled"))?;
            }
            Some(false) => op.image_enable(image.id, true).await?,
            None => {}
        }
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
        growth::apply(op, image, prior, self).await?;
        if prior.is_some() {
            self.upload.adopt(op, image.id).await?;
        }
        if disables == Some(true) {
            op.image_enable(image.id, false).await?;
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, image: &Object<kind::Image>) -> Result<()> {
        match removal::delete(op, image).await {
            Err(failure)
                if failure.is_in_use()
                    && self.retire_if_in_use.is_true()
                    && !image.is_persistent() =>
            {
                removal::retire(op, image, &self.tags.encode()).await
            }
            outcome => outcome,
        }
    }
}

impl Image {
    fn check_new(&self) -> Result<()> {
        let is_saved = self.source_disk.is_unknown() || !self.source_disk.items().is_empty();
        if self.datastore_id.is_unset() && !is_saved {
            return Err(Failure::new(
                "An image needs `datastore_id`, unless it has `source_disk`.",
            )
            .at("datastore_id"));
        }
        if !self.has_source() && self.size.is_unset() && self.tags.encode().get("SOURCE").is_none()
        {
            return Err(Failure::new(
                "An image needs `path`, `source_file`, `content`, `source_disk`, `clone_from_image` or `size`.",
            ));
        }
        Ok(())
    }

    /// Leaves the ID in `made` as soon as there is one.
    async fn make(
        &self,
        op: &Operation<'_>,
        template: Template,
        made: &mut Option<ImageId>,
    ) -> Result<()> {
        if let [source] = self.source_disk.items() {
            let saved = self.save(op, source, made).await;
            return saved.map_err(|failure| failure.at("source_disk"));
        }
        let datastore: DatastoreId = given(&self.datastore_id, "datastore_id")?;
        if let Some(original) = self.clone_from_image.as_str() {
            let original = match original.parse() {
                Ok(id) => id,
                Err(_) => op
                    .id_by_name(original)
                    .await
                    .map_err(|error| Failure::from(error).at("clone_from_image"))?,
            };
            *made = Some(image::clone(op, original, self.name.text(), Some(datastore)).await?);
            op.cx.provider.image_locks.note_copy(original).await;
            return Ok(());
        }
        let request = self.with_fixed(template);
        match self.upload.content() {
            Some(content) => {
                let route = &op.cx.provider.upload_route;
                let sent = image::upload(op, &content, route, request, datastore, made).await;
                let advice = "The server cannot tell the size of a compressed file that it downloads. Unpack it, or set `no_decompress = true` on the datastore to store it as it is.";
                sent.map_err(|error| {
                    Failure::from(error).advise_on("Unsupported remote image format", advice)
                })?
            }
            None => *made = Some(storage::create_image(op, &request, datastore).await?),
        }
        Ok(())
    }

    async fn save(
        &self,
        op: &Operation<'_>,
        source: &SourceDisk,
        made: &mut Option<ImageId>,
    ) -> Result<()> {
        let source = image::SourceDisk {
            vm: given(&source.virtual_machine_id, "source_disk")?,
            disk: source.disk_id.value().unwrap_or_default(),
            snapshot: source.snapshot_id.value(),
        };
        let _guard = op.exclusive(source.vm).await;
        let vm = op.find(source.vm).await?;
        let vm = vm.ok_or_else(|| {
            Failure::new(format!("Virtual machine {} does not exist.", source.vm))
        })?;
        let (name, datastore) = (self.name.text(), self.datastore_id.value());
        let save = async { Ok(image::save_disk(op, source, name, datastore, made).await?) };
        lock::lifted(op, &vm, save).await
    }

    /// `template` with what the server reads only from a new image's.
    fn with_fixed(&self, mut template: Template) -> Template {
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
        template
    }
}
