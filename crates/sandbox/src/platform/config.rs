//! The server's configuration, which also says how each driver behaves.

use crate::Version;
use crate::cloud::{Cloud, Methods, Object};
use crate::compute::{Vm, network};
use crate::template::{Attribute, Template, Vector};
use crate::xml::Xml;

pub fn stock(version: Version) -> Template {
    let mut config = Template::parse(include_str!("oned.conf"), version).unwrap_or_default();
    if version == Version::V6_10 {
        let newer = [
            "saml",
            "local",
            "netapp",
            "purefa",
            "virtiofs",
            "interactive",
        ];
        for table in ["AUTH_MAD_CONF", "DS_MAD_CONF", "TM_MAD_CONF"] {
            config.retain_vectors(table, |driver| !newer.contains(&driver.text("NAME")));
        }
    }
    for &path in Vm::RESTRICTED {
        config.push("VM_RESTRICTED_ATTR", Attribute::Single(path.into()));
    }
    for &key in network::INHERITED.iter().chain(network::BANDWIDTH) {
        config.push("INHERIT_VNET_ATTR", Attribute::Single(key.into()));
    }
    config
}

impl Cloud {
    /// Whether a hypervisor's driver has an ability, such as `LIVE_RESIZE`.
    pub fn hypervisor_can(&self, name: &str, ability: &str) -> bool {
        driver(&self.platform.config, "VM_MAD", name).is_some_and(|driver| driver.is_yes(ability))
    }
}

/// The settings of a driver in a table such as `TM_MAD_CONF`.
pub fn driver<'a>(config: &'a Template, table: &str, name: &str) -> Option<&'a Vector> {
    config
        .vectors(table)
        .find(|driver| driver.text("NAME") == name)
}

/// The first attribute that a driver needs and a template lacks.
pub fn missing_attribute<'a>(driver: &'a Vector, template: &Template) -> Option<&'a str> {
    driver
        .filled("REQUIRED_ATTRS")?
        .split(',')
        .find(|name| template.text(name).is_empty())
}

pub fn register(methods: &mut Methods) {
    methods.add("one.system.config", |cloud: &mut Cloud, _| {
        Ok(Xml::document("OPENNEBULA_CONFIGURATION", |xml| {
            cloud.platform.config.write_attributes(xml)
        })
        .into())
    });
}
