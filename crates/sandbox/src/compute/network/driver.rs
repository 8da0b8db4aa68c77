//! How a network reaches the wire: its driver, bridge, device and VLANs.

use std::collections::BTreeSet;

use crate::cloud::Id;
use crate::template::{Template, Vector};
use crate::xml::Xml;

const VLAN_KEYS: [&str; 2] = ["VLAN_ID", "OUTER_VLAN_ID"];

#[derive(Clone, Default)]
pub struct Driver {
    name: String,
    bridge: String,
    bridge_type: String,
    device: String,
    /// Whether the server is 6.10, which still has ebtables.
    is_v6: bool,
    /// In the order of [`VLAN_KEYS`].
    vlans: [Vlan; 2],
}

#[derive(Clone, Default)]
struct Vlan {
    id: String,
    automatic: bool,
}

impl Driver {
    /// Reads the template of the new network `id`, and completes it. Automatic VLANs avoid those of `others`.
    pub fn new<'a>(
        template: &mut Template,
        id: Id,
        is_v6: bool,
        others: impl Iterator<Item = &'a Self>,
    ) -> Result<Self, String> {
        let mut driver = Self {
            is_v6,
            ..Self::default()
        };
        for (vlan, key) in driver.vlans.iter_mut().zip(VLAN_KEYS) {
            vlan.automatic =
                template.is_yes(&format!("AUTOMATIC_{key}")) && template.text(key).is_empty();
        }
        driver.update(template)?;
        driver.check()?;
        if driver.bridge.is_empty() {
            let [vlan, _] = &driver.vlans;
            driver.bridge = if vlan.id.is_empty() {
                format!("onebr{id}")
            } else {
                format!("onebr.{}", vlan.id)
            };
            template.set("BRIDGE", &driver.bridge);
        }
        let has_vlans = !["dummy", "bridge", "fw", "ebtables"].contains(&driver.name.as_str());
        if has_vlans && driver.vlans.iter().any(|vlan| vlan.automatic) {
            let taken: BTreeSet<Id> = others
                .flat_map(|other| &other.vlans)
                .filter_map(|vlan| vlan.id.parse().ok())
                .collect();
            let mut free = (id + 2..).filter(|candidate| !taken.contains(candidate));
            for vlan in driver.vlans.iter_mut().filter(|vlan| vlan.automatic) {
                vlan.id = free.next().unwrap_or_default().to_string();
            }
        }
        Ok(driver)
    }

    fn check(&self) -> Result<(), String> {
        let [vlan, outer] = self
            .vlans
            .each_ref()
            .map(|vlan| vlan.automatic || !vlan.id.is_empty());
        let missing = match self.name.as_str() {
            "dummy" if self.bridge.is_empty() => "BRIDGE",
            "802.1Q" | "vxlan" if self.device.is_empty() => "PHYDEV",
            "802.1Q" | "vxlan" if !vlan => "VLAN_ID (or AUTOMATIC_VLAN_ID)",
            "ovswitch_vxlan" if !outer => "OUTER_VLAN_ID (or AUTOMATIC)",
            _ => return Ok(()),
        };
        Err(format!("{missing} is mandatory for driver {}", self.name))
    }

    /// Takes what may change from a template, and writes the outcome back into it.
    pub fn update(&mut self, template: &mut Template) -> Result<(), String> {
        let name = template.text("VN_MAD");
        let bridge_types: &[&str] = match name {
            "" => return Err("No VN_MAD in template for Virtual Network.".into()),
            "ovswitch" => &["openvswitch", "openvswitch_dpdk"],
            "ebtables" if self.is_v6 => &["linux"],
            "ovswitch_vxlan" => &["openvswitch"],
            "dummy" | "bridge" | "fw" | "802.1Q" | "vxlan" | "elastic" | "nodeport" => &["linux"],
            _ => {
                return Err(format!(
                    "VN_MAD named \"{name}\" is not defined in oned.conf"
                ));
            }
        };
        self.bridge_type = match template.text("BRIDGE_TYPE") {
            sent if bridge_types.contains(&sent) => sent,
            sent if sent.is_empty() || sent == self.bridge_type => bridge_types[0],
            sent => {
                return Err(format!(
                    "BRIDGE_TYPE \"{sent}\" is not supported by VN_MAD \"{name}\""
                ));
            }
        }
        .into();
        self.name = name.into();
        self.device = template.text("PHYDEV").into();
        if !template.text("BRIDGE").is_empty() {
            self.bridge = template.text("BRIDGE").into();
        }
        for (vlan, key) in self.vlans.iter_mut().zip(VLAN_KEYS) {
            template.remove(&format!("AUTOMATIC_{key}"));
            let sent = template.take(key).unwrap_or_default();
            if !vlan.automatic {
                template.set(key, &sent);
                vlan.id = sent;
            }
        }
        template.remove("TEMPLATE_ID");
        template.set("BRIDGE", &self.bridge);
        template.set("BRIDGE_TYPE", &self.bridge_type);
        template.set("PHYDEV", &self.device);
        Ok(())
    }

    /// The driver of a reservation, whose VLANs are the parent's and so no longer automatic.
    pub fn inherited(&self, template: &mut Template) -> Self {
        let mut driver = self.clone();
        for (vlan, key) in driver.vlans.iter_mut().zip(VLAN_KEYS) {
            vlan.automatic = false;
            template.set(key, &vlan.id);
        }
        driver
    }

    pub fn describe(&self, nic: &mut Vector) {
        let [vlan, outer] = &self.vlans;
        nic.set("VN_MAD", &self.name)
            .set("BRIDGE", &self.bridge)
            .set("BRIDGE_TYPE", &self.bridge_type);
        let optional = [
            ("PHYDEV", &self.device),
            ("VLAN_ID", &vlan.id),
            ("OUTER_VLAN_ID", &outer.id),
        ];
        nic.merge(
            optional
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        );
    }

    pub fn write_bridge(&self, xml: &mut Xml) {
        xml.cdata("BRIDGE", &self.bridge)
            .cdata("BRIDGE_TYPE", &self.bridge_type);
    }

    pub fn write_device(&self, xml: &mut Xml) {
        let [vlan, outer] = &self.vlans;
        for (key, value) in [
            ("VN_MAD", &self.name),
            ("PHYDEV", &self.device),
            ("VLAN_ID", &vlan.id),
            ("OUTER_VLAN_ID", &outer.id),
        ] {
            if value.is_empty() {
                xml.empty(key)
            } else {
                xml.cdata(key, value)
            };
        }
        xml.text("VLAN_ID_AUTOMATIC", u8::from(vlan.automatic))
            .text("OUTER_VLAN_ID_AUTOMATIC", u8::from(outer.automatic));
    }
}
