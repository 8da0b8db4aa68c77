//! The images and templates that clusters declare.
//!
//! They are known by name, so several clusters may declare the same one. Each cluster signs it with
//! an attribute of its own, which the server merges without a race, and the last to leave deletes it.

use std::collections::BTreeSet;

use opennebula_client::{Client, ImageState, Kind, Object, Progress, Template, UpdateMode, kind};
use opennebula_runtime::text::listed;
use opennebula_runtime::{conditions, create, marker, wait};

use super::identity::{Identity, digest};
use super::is_own;
use crate::api::{DeclaredImage, DeclaredTemplate, ONEClusterSpec};
use crate::problem::{Doing, Problem, Result};

/// Starts the key of each cluster's signature.
const SIGNATURE: &str = "CAPI_CLUSTER_";
/// Holds a digest of the declared content.
const CONTENT: &str = "CAPI_CONTENT";
/// CAPONE puts it on the templates that it makes.
const CAPONE_MARK: &str = "CLUSTER_UID";

/// An entry that a template's variables left blank stands for nothing.
pub fn images(spec: &ONEClusterSpec) -> impl Iterator<Item = &DeclaredImage> {
    let images = spec.images.iter();
    images.filter(|it| !it.image_name.is_empty() && !it.image_content.is_empty())
}

pub fn templates(spec: &ONEClusterSpec) -> impl Iterator<Item = &DeclaredTemplate> {
    let templates = spec.templates.iter();
    templates.filter(|it| !it.template_name.is_empty() && !it.template_content.is_empty())
}

/// Fails if a declared template's name is that of one which the user made by other means.
pub async fn check_names(client: &Client, spec: &ONEClusterSpec) -> Result<()> {
    for DeclaredTemplate { template_name, .. } in templates(spec) {
        let outcome = declared_template(client, template_name).await;
        outcome.doing(format_args!("make template {template_name:?}"))?;
    }
    Ok(())
}

/// The IDs that clusters use, whether or not they declare them.
#[derive(Default)]
pub struct InUse {
    pub templates: BTreeSet<u32>,
    pub images: BTreeSet<u32>,
}

/// One cluster's part in them.
pub struct Declarations<'a> {
    pub client: &'a Client,
    pub identity: &'a Identity,
    /// When the ONECluster was made, in seconds since 1970.
    pub created: i64,
}

impl Declarations<'_> {
    /// Makes or signs each one. It does not wait for images.
    pub async fn ensure(&self, spec: &ONEClusterSpec) -> Result<()> {
        for image in images(spec) {
            let outcome = self.ensure_image(image).await;
            outcome.doing(format_args!("make image {:?}", image.image_name))?;
        }
        for template in templates(spec) {
            let outcome = self.ensure_template(template).await;
            outcome.doing(format_args!("make template {:?}", template.template_name))?;
        }
        Ok(())
    }

    /// Fails until every image can be used.
    pub async fn check_images(&self, spec: &ONEClusterSpec) -> Result<()> {
        for DeclaredImage { image_name, .. } in images(spec) {
            let image = self.image_named(image_name).await?;
            let say = |state| format!("Image {image_name:?} is not ready: {state}.");
            match conditions::image_ready(image.as_ref()) {
                Progress::Done(()) => {}
                Progress::Pending(state) => {
                    return Err(Problem::in_progress("WaitingForImages", say(state)));
                }
                Progress::Failed(reason) => {
                    return Err(Problem::failed("ImageFailed", say(reason)));
                }
            }
        }
        Ok(())
    }

    /// Signs what CAPONE made, and makes nothing.
    pub async fn adopt(&self, spec: &ONEClusterSpec) -> Result<()> {
        for declared in images(spec) {
            if let Some(image) = self.image_named(&declared.image_name).await?
                && self.is_from_capone(&image)
            {
                self.sign(&image, Some(&declared.image_content)).await?;
            }
        }
        for declared in templates(spec) {
            if let Some(template) = template_named(self.client, &declared.template_name).await?
                && template.template.contains(CAPONE_MARK)
            {
                self.sign(&template, None).await?;
            }
        }
        Ok(())
    }

    /// Gives up all that `spec` no longer declares, or all if the cluster is going. Says what had to
    /// stay because others use it.
    pub async fn release(
        &self,
        spec: Option<&ONEClusterSpec>,
        in_use: &InUse,
    ) -> Result<Vec<String>> {
        let (client, mut kept) = (self.client, Vec::new());
        // A cluster that stays keeps its signature on what is in use, and deletes that later.
        let is_staying = spec.is_some();
        let mut remaining = Vec::new();
        for template in client
            .pool::<kind::VmTemplate>()
            .await
            .doing("list the templates")?
            .iter()
        {
            let is_declared = spec
                .into_iter()
                .flat_map(templates)
                .any(|it| it.template_name == template.name);
            let is_used = in_use.templates.contains(&template.id.get());
            let is_wanted = is_declared || (is_used && is_staying);
            if is_wanted || !self.leave(template, is_used, &mut kept).await? {
                remaining.push(template.clone());
            } else {
                let outcome = super::delete(client, template).await;
                outcome.doing(format_args!("delete {template}"))?;
            }
        }
        for image in client
            .pool::<kind::Image>()
            .await
            .doing("list the images")?
            .iter()
        {
            let is_declared = spec
                .into_iter()
                .flat_map(images)
                .any(|it| it.image_name == image.name);
            let mut disks = remaining.iter().flat_map(|it| it.template.vectors("DISK"));
            let is_used = in_use.images.contains(&image.id.get())
                || !image.vms().is_empty()
                || disks.any(|disk| {
                    disk.get("IMAGE") == Some(&image.name)
                        || disk.parsed("IMAGE_ID") == Some(image.id)
                });
            let is_wanted = is_declared || (is_used && is_staying);
            if !is_wanted && self.leave(image, is_used, &mut kept).await? {
                let outcome = delete_image(client, image).await;
                outcome.doing(format_args!("delete {image}"))?;
            }
        }
        Ok(kept)
    }

    async fn ensure_image(&self, declared: &DeclaredImage) -> Result<()> {
        let (client, content) = (self.client, &declared.image_content);
        let Some(image) = self.image_named(&declared.image_name).await? else {
            let request = self.request(&declared.image_name, content)?;
            let datastore = declared.image_datastore_id.into();
            let allocate = || client.image_allocate(&request, datastore);
            return Ok(create::once_marked(client, &request, allocate)
                .await
                .map(drop)?);
        };
        if self.is_from_capone(&image) {
            return self.sign(&image, Some(content)).await;
        }
        if !is_managed(client, &image) {
            return Ok(());
        }
        if image.template.get(CONTENT) != Some(&digest(content)) {
            let message = "it was made from other content. Give the new image a new name.";
            return Err(Problem::failed("NameTaken", message));
        }
        self.sign(&image, None).await
    }

    async fn ensure_template(&self, declared: &DeclaredTemplate) -> Result<()> {
        let (client, content) = (self.client, &declared.template_content);
        let request = self.request(&declared.template_name, content)?;
        let Some(template) = declared_template(client, &declared.template_name).await? else {
            let allocate = || client.template_allocate(&request);
            return Ok(create::once_marked(client, &request, allocate)
                .await
                .map(drop)?);
        };
        if template.template.get(CONTENT) == Some(&digest(content)) {
            return self.sign(&template, None).await;
        }
        let others = self.other_signers(&template);
        if !others.is_empty() {
            let others = listed(others);
            let message =
                format!("it is declared with other content by {others}. Give it a new name.");
            return Err(Problem::failed("NameTaken", message));
        }
        let mut request = request;
        request.remove("NAME");
        Ok(client
            .update(template.id, &request, UpdateMode::Replace)
            .await?)
    }

    /// The user's own, or else anyone's.
    async fn image_named(&self, name: &str) -> Result<Option<Object<kind::Image>>> {
        let pool = self.client.pool::<kind::Image>().await?;
        let named = pool.iter().filter(|image| image.name == name);
        Ok(named
            .max_by_key(|image| is_own(self.client, image))
            .cloned())
    }

    /// CAPONE does not mark its images, but makes them after the ONECluster.
    fn is_from_capone(&self, image: &Object<kind::Image>) -> bool {
        self.identity.is_adopted
            && is_own(self.client, image)
            && !image.template.contains(marker::KEY)
            && image
                .parsed("REGTIME")
                .is_some_and(|made: i64| made >= self.created)
    }

    fn signature_key(&self) -> String {
        format!(
            "{SIGNATURE}{}",
            digest(&self.identity.marker()).to_uppercase()
        )
    }

    fn has_signed<K: Kind>(&self, object: &Object<K>) -> bool {
        let signature = object.template.get(&self.signature_key());
        is_managed(self.client, object) && signature.is_some_and(|it| !it.is_empty())
    }

    fn other_signers<'a, K: Kind>(&self, object: &'a Object<K>) -> Vec<&'a str> {
        let ours = self.signature_key();
        let is_other = |(key, signer): &(&str, &str)| {
            key.starts_with(SIGNATURE) && *key != ours && !signer.is_empty()
        };
        let signatures = object.template.singles().filter(is_other);
        signatures.map(|(_, signer)| signer).collect()
    }

    fn signature(&self, name: &str, content: Option<&str>) -> Template {
        let mut signature = Template::new().with(marker::KEY, mark(name));
        if let Some(content) = content {
            signature.set(CONTENT, digest(content));
        }
        signature.with(&self.signature_key(), self.identity.path())
    }

    fn request(&self, name: &str, content: &str) -> Result<Template> {
        let mut request = Template::from_text(content)?.with("NAME", name);
        request.merge(self.signature(name, Some(content)));
        Ok(request)
    }

    async fn sign<K: Kind>(&self, object: &Object<K>, content: Option<&str>) -> Result<()> {
        if self.has_signed(object) {
            return Ok(());
        }
        let signature = self.signature(&object.name, content);
        Ok(self
            .client
            .update(object.id, &signature, UpdateMode::Merge)
            .await?)
    }

    /// True if the object is to be deleted. The signature then stays to the end, so that a new process finds it.
    async fn leave<K: Kind>(
        &self,
        object: &Object<K>,
        is_used: bool,
        kept: &mut Vec<String>,
    ) -> Result<bool> {
        if !self.has_signed(object) {
            return Ok(false);
        }
        if self.other_signers(object).is_empty() {
            if !is_used {
                return Ok(true);
            }
            kept.push(object.to_string());
        }
        let blank = Template::new().with(&self.signature_key(), "");
        let outcome = self
            .client
            .update(object.id, &blank, UpdateMode::Merge)
            .await;
        outcome.doing(format_args!("give up {object}"))?;
        Ok(false)
    }
}

async fn template_named(client: &Client, name: &str) -> Result<Option<Object<kind::VmTemplate>>> {
    let pool = client.pool::<kind::VmTemplate>().await?;
    let mut own = pool.iter().filter(|it| is_own(client, it));
    Ok(own.find(|template| template.name == name).cloned())
}

/// The template of this name, which a cluster must have made.
async fn declared_template(
    client: &Client,
    name: &str,
) -> Result<Option<Object<kind::VmTemplate>>> {
    match template_named(client, name).await? {
        Some(it) if !is_managed(client, &it) && !it.template.contains(CAPONE_MARK) => {
            let message = "this user has one of that name, which no cluster made. To use it, remove the entry from `templates`.";
            Err(Problem::failed("NameTaken", message))
        }
        found => Ok(found),
    }
}

/// The marker has the name in it, so that a user's copy does not count.
fn is_managed<K: Kind>(client: &Client, object: &Object<K>) -> bool {
    is_own(client, object) && marker::is_on(object, &mark(&object.name))
}

fn mark(name: &str) -> String {
    format!("cluster-api-{}", digest(name))
}

async fn delete_image(
    client: &Client,
    image: &Object<kind::Image>,
) -> opennebula_runtime::Result<()> {
    if image.state() != ImageState::Delete {
        super::delete(client, image).await?;
    }
    wait::until_deleted(client, image.id, conditions::image_deleted).await
}
