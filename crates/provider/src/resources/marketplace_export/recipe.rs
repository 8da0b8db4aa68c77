//! What an appliance is made of. One for a template or a service only names other appliances.

use std::collections::BTreeMap;

use opennebula_client::{ApplianceId, ImageId, Object, Template, Vector, VmTemplateId, kind};
use opennebula_runtime::{conditions, wait};
use serde_json::Value;

use crate::framework::{Failure, Operation, Result, checks};
use crate::resources::marketplace_appliance as appliance;
use crate::resources::service_template::form::{self, Form};
use crate::resources::service_template::json::roles_mut;

pub type Appliance = Object<kind::Appliance>;

pub struct Recipe {
    /// Each image appliance once. The first is a disk.
    pub images: Vec<Appliance>,
    /// One for each of a service's appliances, and otherwise one in all.
    pub machines: Vec<Machine>,
    pub service: Option<Appliance>,
}

/// A VM template.
pub struct Machine {
    /// Its appliance's name.
    pub name: String,
    content: Template,
    images: Vec<Appliance>,
}

impl Recipe {
    pub async fn of(op: &Operation<'_>, id: ApplianceId) -> Result<Self> {
        let top = ready(op, id).await?;
        let is_service = appliance::content(&top) == Some("SERVICE_TEMPLATE");
        let sources = if is_service {
            named_in(op, &top, "ROLE").await?
        } else {
            vec![top.clone()]
        };
        let (mut machines, mut images) = (Vec::<Machine>::new(), Vec::<Appliance>::new());
        for source in sources {
            if machines.iter().all(|machine| machine.name != source.name) {
                machines.push(Machine::of(op, source).await?);
            }
        }
        for image in machines.iter().flat_map(|machine| &machine.images) {
            if images.iter().all(|other| other.id != image.id) {
                images.push(image.clone());
            }
        }
        images.sort_by_key(is_file);
        let is_image = appliance::content(&top) == Some("IMAGE");
        if !is_image && images.first().is_none_or(is_file) {
            return Err(
                Failure::new(format!("{top} has no disk to download.")).advise(
                    "Write it as an `opennebula_template` or an `opennebula_service_template`.",
                ),
            );
        }
        Ok(Self {
            images,
            machines,
            service: if is_service { Some(top) } else { None },
        })
    }

    /// The body of the service template, with these VM templates for its roles.
    pub async fn service_body(
        op: &Operation<'_>,
        service: &Appliance,
        name: &str,
        templates: &BTreeMap<String, VmTemplateId>,
    ) -> Result<Value> {
        let unusable =
            |reason| Failure::new(format!("The service in {service} cannot be used: {reason}"));
        let mut body = form::parse(&embedded_text(service, "APPTEMPLATE64")?).map_err(unusable)?;
        body["name"] = name.into();
        for role in roles_mut(&mut body) {
            let name = role.get("name").and_then(Value::as_str).unwrap_or_default();
            let mut parts = service.template.vectors("ROLE");
            let source = parts
                .find(|part| part.get("NAME") == Some(name))
                .and_then(|part| part.get("APP"));
            let id = source.and_then(|source| templates.get(source));
            let id = id
                .ok_or_else(|| unusable(format!("it names no appliance for the role {name:?}.")))?;
            role.shift_remove("template_id");
            role.insert("vm_template".into(), id.get().into());
        }
        Form::of(op.version().await?)
            .convert(body)
            .map_err(unusable)
    }
}

impl Machine {
    async fn of(op: &Operation<'_>, source: Appliance) -> Result<Self> {
        let (key, images) = match appliance::content(&source) {
            Some("IMAGE") => ("VMTEMPLATE64", vec![source.clone()]),
            Some("VMTEMPLATE") => ("APPTEMPLATE64", named_in(op, &source, "DISK").await?),
            _ => {
                return Err(Failure::new(format!(
                    "{source} is neither an image nor a VM template."
                )));
            }
        };
        if let Some(other) = images
            .iter()
            .find(|it| appliance::content(it) != Some("IMAGE"))
        {
            return Err(Failure::new(format!(
                "{source} has {other} for a disk, which is no image."
            )));
        }
        Ok(Self {
            content: embedded(&source, key)?,
            name: source.name,
            images,
        })
    }

    pub fn uses(&self, image: &str) -> bool {
        self.images.iter().any(|own| own.name == image)
    }

    /// Its attributes, with the images that `ids` has by the names of their appliances.
    pub fn template(&self, ids: &BTreeMap<String, ImageId>) -> Template {
        let (mut template, mut files) = (self.content.clone(), Vec::new());
        for (image, id) in self
            .images
            .iter()
            .filter_map(|it| Some((it, ids.get(&it.name)?)))
        {
            let file = format!("$FILE[IMAGE_ID={id}]");
            match image_type(image).as_str() {
                "KERNEL" => template.set_in("OS", "KERNEL_DS", file),
                "RAMDISK" => template.set_in("OS", "INITRD_DS", file),
                "CONTEXT" => files.push(file),
                _ => template.push(Vector::new("DISK").with("IMAGE_ID", id)),
            }
        }
        if !files.is_empty() {
            template.set_in("CONTEXT", "FILES_DS", files.join(" "));
        }
        template
    }
}

fn image_type(image: &Appliance) -> String {
    let attributes = embedded(image, "APPTEMPLATE64").unwrap_or_default();
    attributes.get("TYPE").unwrap_or_default().to_uppercase()
}

/// Whether it belongs in a file datastore.
pub fn is_file(image: &Appliance) -> bool {
    matches!(image_type(image).as_str(), "KERNEL" | "RAMDISK" | "CONTEXT")
}

/// The appliance, once it is uploaded: the server would export half of one without a word.
async fn ready(op: &Operation<'_>, id: ApplianceId) -> Result<Appliance> {
    match wait::until(op, id, "to be ready", conditions::appliance_ready).await? {
        source if appliance::is_disabled(&source) => {
            Err(Failure::new(format!("{source} is disabled.")))
        }
        source => Ok(source),
    }
}

/// The appliances that the sections of `whole` name. One in its own marketplace beats those in others.
async fn named_in(op: &Operation<'_>, whole: &Appliance, section: &str) -> Result<Vec<Appliance>> {
    let (pool, mut parts) = (op.pool::<kind::Appliance>().await?, Vec::new());
    let is_beside = |it: &&Appliance| it.field("MARKETPLACE_ID") == whole.field("MARKETPLACE_ID");
    for name in whole
        .template
        .vectors(section)
        .filter_map(|part| part.get("APP"))
    {
        let mut named = Vec::from_iter(pool.iter().filter(|it| it.name == name));
        if named.iter().any(is_beside) {
            named.retain(is_beside);
        }
        let [only] = named[..] else {
            let count = named.len();
            return Err(Failure::new(format!(
                "{whole} needs the appliance {name:?}, and this user sees {count} of that name."
            )));
        };
        parts.push(ready(op, only.id).await?);
    }
    Ok(parts)
}

fn embedded_text(source: &Appliance, key: &str) -> Result<String> {
    let encoded = source
        .template
        .get(key)
        .or(source.field(key))
        .unwrap_or_default();
    let text = checks::from_base64(encoded).and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| {
        Failure::new(format!(
            "The {key} of {source} cannot be read: it is not text in Base64"
        ))
    })
}

/// The template that an appliance keeps in Base64 under `key`; an empty one if it has none.
pub fn embedded(source: &Appliance, key: &str) -> Result<Template> {
    let parsed = embedded_text(source, key)?.parse();
    parsed.map_err(|error: opennebula_client::Error| {
        Failure::new(format!("The {key} of {source} cannot be read: {error}"))
    })
}
