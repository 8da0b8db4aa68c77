//! Marketplace appliances.

use super::marketplace::Marketplace;

use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Object, Reply, Right, Session, View, dated, now,
    stored,
};
use crate::template::Template;
use crate::xml::Xml;

/// Uploading an image takes this many times as long as other transient states.
const UPLOAD_DELAYS: u32 = 100;
/// The server's own attributes, which a template cannot set.
const DERIVED: [&str; 6] = ["SOURCE", "SIZE", "MD5", "FORMAT", "REGTIME", "ORIGIN_ID"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready = 1,
    Locked = 2,
    Error = 3,
    Disabled = 4,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Unknown = 0,
    Image = 1,
    VmTemplate = 2,
    ServiceTemplate = 3,
}

/// What is known of an image once it has been uploaded.
#[derive(Clone, Default)]
struct Upload {
    source: String,
    md5: String,
    size: i64,
    format: String,
}

#[derive(Clone)]
pub struct Appliance {
    meta: Meta,
    upload: Upload,
    marketplace: Id,
    /// False while it is being deleted.
    listed: bool,
    content: Content,
    origin: Id,
    state: State,
    version: String,
    registered: u64,
}

stored!(Appliance, Kind::Appliance, platform.appliances);

impl Object for Appliance {
    fn write(&self, view: &View, xml: &mut Xml) {
        let Self { meta, upload, .. } = self;
        let marketplace = view
            .cloud
            .platform
            .marketplaces
            .get(self.marketplace)
            .map_or("", |marketplace| &marketplace.meta.name);
        xml.text("ID", meta.id)
            .text("UID", meta.uid)
            .text("GID", meta.gid)
            .text("UNAME", &meta.uname)
            .text("GNAME", &meta.gname);
        meta.write_lock(xml);
        xml.text("REGTIME", self.registered)
            .text("NAME", &meta.name)
            .cdata("ZONE_ID", 0)
            .cdata("ORIGIN_ID", self.origin);
        xml.cdata("SOURCE", &upload.source)
            .cdata("MD5", &upload.md5)
            .text("SIZE", upload.size);
        xml.cdata("DESCRIPTION", meta.template.text("DESCRIPTION"))
            .cdata("VERSION", &self.version)
            .cdata("FORMAT", &upload.format);
        xml.cdata("APPTEMPLATE64", meta.template.text("APPTEMPLATE64"));
        xml.text("MARKETPLACE_ID", self.marketplace)
            .text("MARKETPLACE", marketplace)
            .text("STATE", self.state as i32)
            .text("TYPE", self.content as i32);
        meta.permissions.write(xml);
        meta.template.write(xml, "TEMPLATE");
    }

    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        DERIVED.iter().for_each(|key| _ = template.remove(key));
        let appliance = cloud.get_mut::<Self>(id)?;
        appliance.version = template.text("VERSION").into();
        appliance.meta.template = template;
        Ok(())
    }
}

pub fn listed_in(cloud: &Cloud, marketplace: Id) -> Vec<Id> {
    let listed = cloud
        .platform
        .appliances
        .iter()
        .filter(|appliance| appliance.listed && appliance.marketplace == marketplace);
    listed.map(|appliance| appliance.meta.id).collect()
}

/// Fills in the template of an image that is made `FROM_APP`, even if the upload has not ended.
pub fn export_appliance(cloud: &Cloud, id: Id, image: &mut Template) -> Result<(), Failure> {
    let Appliance { meta, upload, .. } = cloud
        .get(id)
        .map_err(|_| Failure::internal("Cannot determine image SIZE."))?;
    image.merge(Template::from_iter([
        ("PATH", &upload.source),
        ("FORMAT", &upload.format),
        ("FROM_APP_MD5", &upload.md5),
        ("FROM_APP_NAME", &meta.name),
    ]));
    image.set("SIZE", upload.size);
    Ok(())
}

pub fn register(methods: &mut Methods) {
    methods.owned::<Appliance>();
    methods.verb::<Appliance>("allocate", allocate);
    methods.verb::<Appliance>("enable", enable);
    methods.verb::<Appliance>("delete", delete);
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let (mut template, marketplace) = (cloud.parse(call.string(0)?)?, call.int(1)?);
    cloud.authorize_create(call.session, Kind::Appliance)?;
    let market = cloud.get::<Marketplace>(marketplace).map_err(|_| {
        Failure::internal(format!(
            "Cannot find associated MARKETPLACE ID = {marketplace}"
        ))
    })?;
    if !market.is_writable(cloud) {
        return Err(Failure::action(format!(
            "Create disabled for market: {}",
            market.meta.name
        )));
    }
    let refuse = |reason: &str| Failure::allocate(Kind::Appliance, reason);
    let name = template.take("NAME").unwrap_or_default();
    cloud
        .platform
        .appliances
        .check_new_name(&name, call.session.uid)
        .map_err(|reason| refuse(reason.trim_end_matches('.')))?;
    let origin = template
        .number("ORIGIN_ID")
        .ok_or_else(|| refuse("Missing ORIGIN_ID for the MARKETPLACEAPP"))?;
    DERIVED
        .iter()
        .chain(&["ZONE_ID"])
        .for_each(|key| _ = template.remove(key));
    let content = match template.text("TYPE").to_uppercase().as_str() {
        "" | "IMAGE" => Content::Image,
        "VMTEMPLATE" => Content::VmTemplate,
        "SERVICE_TEMPLATE" => Content::ServiceTemplate,
        _ => Content::Unknown,
    };
    let version = template
        .get("VERSION")
        .filter(|version| !version.is_empty())
        .unwrap_or("0.0")
        .into();
    let meta = Meta::owned(call.session, name, template);
    let appliance = Appliance {
        meta,
        upload: Upload::default(),
        marketplace,
        listed: true,
        content,
        origin,
        state: State::Ready,
        version,
        registered: now(),
    };
    let id = cloud.platform.appliances.add(appliance);
    let started = match content {
        Content::Image => start_upload(cloud, id, origin),
        Content::Unknown => Err(Failure::internal("Marketplace app type not supported.")),
        Content::VmTemplate | Content::ServiceTemplate => Ok(()),
    };
    if let Err(failure) = &started {
        // The call fails, and yet the appliance stays.
        let appliance = cloud.get_mut::<Appliance>(id)?;
        appliance.state = State::Error;
        appliance.meta.template.set("ERROR", dated(failure.text()));
    }
    started.map(|()| id.into())
}

fn start_upload(cloud: &mut Cloud, id: Id, image: Id) -> Result<(), Failure> {
    let image = cloud
        .compute
        .images
        .get(image)
        .ok_or_else(|| Failure::internal("Image does not exist."))?;
    let md5 = format!("{:032x}", fastrand::u128(..));
    let upload = Upload {
        source: format!("dummy://{md5}"),
        md5,
        size: image.size,
        format: image.format.clone(),
    };
    cloud.get_mut::<Appliance>(id)?.state = State::Locked;
    cloud.after(
        cloud.options.delay.saturating_mul(UPLOAD_DELAYS),
        move |cloud| {
            if let Some(appliance) = cloud.platform.appliances.get_mut(id) {
                (appliance.state, appliance.upload) = (State::Ready, upload);
            }
        },
    );
    Ok(())
}

/// Succeeds without effect on an appliance that is locked or has failed.
fn enable(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, enabled) = (call.int(0)?, call.bool(1)?);
    if matches!(
        cloud
            .authorize::<Appliance>(call.session, Right::Manage, id)?
            .state,
        State::Ready | State::Disabled
    ) {
        cloud.get_mut::<Appliance>(id)?.state = if enabled {
            State::Ready
        } else {
            State::Disabled
        };
    }
    Ok(id.into())
}

fn delete(cloud: &mut Cloud, call: &Call) -> Reply {
    let id = call.int(0)?;
    cloud.authorize::<Appliance>(call.session, Right::Manage, id)?;
    cloud.get_mut::<Appliance>(id)?.listed = false;
    super::forget(cloud, Kind::Appliance, id);
    cloud.later(move |cloud| _ = cloud.platform.appliances.remove(id));
    Ok(id.into())
}
