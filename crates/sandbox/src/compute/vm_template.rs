//! VM templates.

use super::{Image, Vm, image, vm};
use crate::cloud::{
    Call, Cloud, Code, Failure, Id, Kind, Meta, Methods, Object, Reply, Right, Session, View, now,
    shared, stored,
};
use crate::rpc::Value;
use crate::template::Template;
use crate::xml::Xml;

#[derive(Clone)]
pub struct VmTemplate {
    pub meta: Meta,
    registered: u64,
}

stored!(VmTemplate, Kind::Template, compute.templates);

impl VmTemplate {
    fn images(&self, cloud: &Cloud) -> Vec<Id> {
        let images = self
            .meta
            .template
            .vectors("DISK")
            .filter_map(|disk| Image::of_disk(cloud, disk, self.meta.uid).ok()?);
        images.map(|image| image.meta.id).collect()
    }
}

impl Object for VmTemplate {
    const RESTRICTED: &[&str] = Vm::RESTRICTED;
    const ENCRYPTED: &[&str] = Vm::ENCRYPTED;

    fn write(&self, view: &View, xml: &mut Xml) {
        self.meta.write_head(xml);
        xml.text("REGTIME", self.registered);
        view.write_template::<Self>(xml, "TEMPLATE", &self.meta.template);
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<VmTemplate>();
    methods.verb::<VmTemplate>("allocate", allocate);
    methods.verb::<VmTemplate>("info", info);
    methods.verb::<VmTemplate>("chmod", chmod);
    methods.verb::<VmTemplate>("delete", delete);
    methods.verb::<VmTemplate>("instantiate", instantiate);
    methods.verb::<VmTemplate>("clone", |cloud, call| {
        let (id, name, with_images) = (call.int(0)?, call.string(1)?, call.flag(2)?);
        let template = cloud
            .authorize::<VmTemplate>(call.session, Right::Use, id)?
            .meta
            .template
            .clone();
        let copy = create(cloud, call.session, name, template)?;
        if with_images {
            clone_images(cloud, call.session, copy, false)?;
        }
        Ok(copy.into())
    });
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    call.session.check_restricted::<VmTemplate>(&template)?;
    let name = template.take("NAME").unwrap_or_default();
    Ok(create(cloud, call.session, &name, template)?.into())
}

fn create(
    cloud: &mut Cloud,
    session: &Session,
    name: &str,
    mut template: Template,
) -> Result<Id, Failure> {
    cloud.authorize_create(session, Kind::Template)?;
    let pool = &mut cloud.compute.templates;
    pool.check_new_name(name, session.uid)
        .map_err(Failure::internal)?;
    if !template.is_storable() {
        pool.abandon_id();
        return Err(Failure::internal("Error transforming the Template to XML."));
    }
    template.drop_empty_vectors();
    template.encrypt(VmTemplate::ENCRYPTED);
    Ok(pool.add(VmTemplate {
        meta: Meta::owned(session, name, template),
        registered: now(),
    }))
}

fn info(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, extended, decrypt) = (call.int(0)?, call.flag(1)?, call.flag(2)?);
    let mut template = cloud
        .authorize_despite_lock::<VmTemplate>(call.session, Right::Use, id)?
        .clone();
    if extended {
        for (disk_id, disk) in template.meta.template.vectors_mut("DISK").enumerate() {
            disk.set("DISK_ID", disk_id);
            if let Ok(Some(image)) = Image::of_disk(cloud, disk, call.session.uid) {
                cloud.authorize_despite_lock::<Image>(call.session, Right::Use, image.meta.id)?;
                vm::describe_disk(cloud, image, disk);
            }
        }
    }
    Ok(shared::document(cloud, call, &template, decrypt).into())
}

fn chmod(cloud: &mut Cloud, call: &Call) -> Reply {
    let reply = shared::chmod::<VmTemplate>(cloud, call)?;
    if call.flag(10)? {
        for image in cloud.get::<VmTemplate>(call.int(0)?)?.images(cloud) {
            let bits = (1..=9).map(|index| call.int(index).map(Value::Int));
            let params = [Ok(image.into())]
                .into_iter()
                .chain(bits)
                .collect::<Result<Vec<_>, _>>()?;
            cloud.invoke(call.session, "one.image.chmod", &params)?;
        }
    }
    Ok(reply)
}

fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, with_images) = (call.int(0)?, call.flag(1)?);
    let images = cloud
        .authorize::<VmTemplate>(call.session, Right::Manage, id)?
        .images(cloud);
    cloud.compute.templates.remove(id);
    crate::platform::forget(cloud, Kind::Template, id);
    let mut reply = Ok(id.into());
    if with_images {
        for image in images {
            if let Err(failure) = image::delete(cloud, call.session, image, false) {
                reply = Err(Failure::action(format!(
                    "Cannot delete image [{image}]. {}",
                    failure.text()
                )));
            }
        }
    }
    reply
}

/// Gives a new template copies of its images. If that fails, the template is deleted.
fn clone_images(
    cloud: &mut Cloud,
    session: &Session,
    id: Id,
    persistent: bool,
) -> Result<(), Failure> {
    let Some(mut owner) = cloud.compute.templates.remove(id) else {
        return Ok(());
    };
    for (index, disk) in owner.meta.template.vectors_mut("DISK").enumerate() {
        let Some(original) = Image::of_disk(cloud, disk, session.uid).map_err(Failure::action)?
        else {
            continue;
        };
        let copy = image::clone(
            cloud,
            session,
            original.meta.id,
            &format!("{}-disk-{index}", owner.meta.name),
            -1,
        )?;
        cloud.get_mut::<Image>(copy)?.persistent |= persistent;
        disk.retain(|key| !["IMAGE", "IMAGE_UID", "IMAGE_UNAME"].contains(&key));
        disk.set("IMAGE_ID", copy);
    }
    cloud.compute.templates.restore(owner);
    Ok(())
}

fn instantiate(cloud: &mut Cloud, call: &Call) -> Reply {
    let (mut id, name, hold) = (call.int(0)?, call.string(1)?, call.flag(2)?);
    let (extra, persistent) = (call.string_or_empty(3)?, call.flag(4)?);
    if cloud.get::<VmTemplate>(id)?.meta.template.is_yes("VROUTER") {
        return Err(Failure::action(
            "Virtual router templates cannot be instantiated",
        ));
    }
    let mut template = merged(cloud, call.session, id, extra)?;
    if persistent {
        let original = &cloud.get::<VmTemplate>(id)?.meta.name;
        let copy = if name.is_empty() {
            format!("{original}-copy")
        } else {
            name.into()
        };
        template.remove("NAME");
        let original = id;
        id = create(cloud, call.session, &copy, template)?;
        clone_images(cloud, call.session, id, true)?;
        template = cloud.get::<VmTemplate>(id)?.meta.template.clone();
        template.set("CLONING_TEMPLATE_ID", original);
    }
    Ok(launch(cloud, call.session, id, name, template, hold)?.into())
}

/// A template's attributes, where each name in `extra` replaces all the values of that name.
pub fn merged(cloud: &Cloud, session: &Session, id: Id, extra: &str) -> Result<Template, Failure> {
    let base = &cloud
        .authorize::<VmTemplate>(session, Right::Use, id)?
        .meta
        .template;
    let mut template = base.clone();
    template.merge(cloud.parse(extra)?);
    // An empty vector is how an instantiation removes what the template has.
    template.drop_empty_vectors();
    if let Some(name) = session.restricted_change::<Vm>(base, &mut template) {
        return Err(Failure::forbidden(
            session.uid,
            format!("User Template includes a restricted attribute {name}"),
        ));
    }
    if !extra.is_empty() {
        cloud.authorize_create(session, Kind::Template)?;
    }
    Ok(template)
}

/// Creates a VM from what [`merged`] made of the template `id`.
pub fn launch(
    cloud: &mut Cloud,
    session: &Session,
    id: Id,
    name: &str,
    mut template: Template,
    hold: bool,
) -> Result<Id, Failure> {
    template.set("NAME", name);
    template.set("TEMPLATE_NAME", &cloud.get::<VmTemplate>(id)?.meta.name);
    template.set("TEMPLATE_ID", id);
    vm::create(cloud, session, template, hold).map_err(|failure| match failure {
        Failure::Refused {
            code: Code::Internal,
            text,
            ..
        } => Failure::allocate(Kind::Template, text),
        other => other,
    })
}
