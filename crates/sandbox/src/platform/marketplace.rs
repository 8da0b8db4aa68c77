//! Marketplaces. The public ones are there, and stay empty.

use super::{FIRST_FREE_ID, appliance, config};
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Permissions, Pool, Reply, Right,
    Session, View, shared, stored,
};
use crate::template::Template;
use crate::xml::Xml;

#[derive(Clone)]
pub struct Marketplace {
    pub meta: Meta,
    pub enabled: bool,
}

stored!(Marketplace, Kind::Marketplace, platform.marketplaces);

impl Marketplace {
    fn driver(&self) -> &str {
        self.meta.template.text("MARKET_MAD")
    }

    /// Whether its driver lets appliances be created and deleted.
    pub fn is_writable(&self, cloud: &Cloud) -> bool {
        config::driver(&cloud.platform.config, "MARKET_MAD_CONF", self.driver())
            .is_some_and(|driver| !driver.is_yes("PUBLIC"))
    }
}

fn check_driver(cloud: &Cloud, template: &Template) -> Result<(), String> {
    let name = template.text("MARKET_MAD");
    let driver = config::driver(&cloud.platform.config, "MARKET_MAD_CONF", name).ok_or_else(
        || match name {
            "" => "No marketplace driver (MARKET_MAD) in template.".into(),
            _ => format!("MARKET_MAD_CONF named \"{name}\" is not defined in oned.conf"),
        },
    )?;
    match config::missing_attribute(driver, template) {
        Some(key) => Err(format!(
            "MarketPlace template is missing the \"{key}\" attribute or it's empty."
        )),
        None => Ok(()),
    }
}

impl Object for Marketplace {
    const NAMES: Names = Names::Unique;

    fn write(&self, view: &View, xml: &mut Xml) {
        self.meta.write_identity(xml);
        xml.text("STATE", u8::from(!self.enabled))
            .cdata("MARKET_MAD", self.driver())
            .cdata("ZONE_ID", 0);
        xml.text("TOTAL_MB", 0)
            .text("FREE_MB", 0)
            .text("USED_MB", 0)
            .ids(
                "MARKETPLACEAPPS",
                appliance::listed_in(view.cloud, self.meta.id),
            );
        self.meta.permissions.write(xml);
        self.meta.template.write(xml, "TEMPLATE");
    }

    /// An update that does not name the driver may drop what the driver needs.
    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        if template.text("MARKET_MAD").is_empty() {
            template.set("MARKET_MAD", cloud.get::<Self>(id)?.driver());
        } else {
            check_driver(cloud, &template).map_err(Failure::update)?;
        }
        cloud.get_mut::<Self>(id)?.meta.template = template;
        Ok(())
    }
}

pub fn built_in() -> Pool<Marketplace> {
    let public = |name: &str, driver: &str, description: &str, enabled| {
        let meta = Meta::owned(
            &Session::oneadmin(),
            name,
            Template::from_iter([("MARKET_MAD", driver), ("DESCRIPTION", description)]),
        );
        Marketplace {
            meta: Meta {
                permissions: Permissions(0o744),
                ..meta
            },
            enabled,
        }
    };
    let containers =
        "MarketPlace for the public image server fo LXC & LXD hosted at linuxcontainers.org";
    let marketplaces = [
        public(
            "OpenNebula Public",
            "one",
            "OpenNebula Systems MarketPlace",
            true,
        ),
        public("Linux Containers", "linuxcontainers", containers, false),
    ];
    Pool::new(marketplaces, FIRST_FREE_ID)
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<Marketplace>();
    methods.verb::<Marketplace>("chmod", shared::chmod::<Marketplace>);
    methods.verb::<Marketplace>("chown", shared::chown::<Marketplace>);
    methods.verb::<Marketplace>("allocate", allocate);
    methods.verb::<Marketplace>("enable", enable);
    methods.verb::<Marketplace>("delete", |cloud, call| {
        super::delete::<Marketplace>(cloud, call, Right::Manage, |cloud, marketplace| {
            let id = marketplace.meta.id;
            if !appliance::listed_in(cloud, id).is_empty() {
                Some(format!("marketplace  {id} is not empty."))
            } else {
                None
            }
        })
    });
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    cloud.authorize_create(call.session, Kind::Marketplace)?;
    let refuse = |reason: &str| Failure::allocate(Kind::Marketplace, reason);
    let name = template.take("NAME").unwrap_or_default();
    cloud
        .platform
        .marketplaces
        .check_new_name(&name, -1)
        .map_err(|reason| refuse(reason.trim_end_matches('.')))?;
    check_driver(cloud, &template).map_err(|reason| refuse(&reason))?;
    template.remove("ZONE_ID");
    let enabled = !template
        .take("STATE")
        .is_some_and(|state| state.eq_ignore_ascii_case("disabled"));
    Ok(cloud
        .platform
        .marketplaces
        .add(Marketplace {
            meta: Meta::owned(call.session, name, template),
            enabled,
        })
        .into())
}

/// Disabling a marketplace drops its appliances for good.
fn enable(cloud: &mut Cloud, call: &Call) -> Reply {
    let (id, enabled) = (call.int(0)?, call.bool(1)?);
    if cloud
        .authorize::<Marketplace>(call.session, Right::Manage, id)?
        .enabled
        && !enabled
    {
        for appliance in appliance::listed_in(cloud, id) {
            cloud.platform.appliances.remove(appliance);
        }
    }
    cloud.get_mut::<Marketplace>(id)?.enabled = enabled;
    Ok(id.into())
}
