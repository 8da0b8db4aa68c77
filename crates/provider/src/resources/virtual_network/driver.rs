//! Network drivers: which a server has, and what each needs.

use opennebula_client::Version;
use tfplugin::Attr;

use super::model::Link;
use crate::framework::{Context, Failure, Operation, Result};

/// Refuses a change to a driver that the server no longer has. What already uses it is left alone.
pub async fn check_driver(
    cx: &Context,
    prior: Option<&Attr<String>>,
    planned: &Attr<String>,
) -> Result<()> {
    if planned.text() != "ebtables" || prior == Some(planned) || !cx.provider.is_reachable() {
        return Ok(());
    }
    let outcome = Operation::new(cx)?
        .refuse_since(Version::new(7, 0), "The ebtables driver")
        .await;
    outcome.map_err(|failure| failure.advise("Use `802.1Q` or `vxlan` to keep networks apart, or `fw` for security groups alone.").at("type"))
}

/// Refuses a new network that lacks what its driver needs.
pub fn check_link(link: &Link) -> Result<()> {
    let has = |id: &Attr<String>, automatic: &Attr<bool>| {
        !id.is_unset() || automatic.is_true() || automatic.is_unknown()
    };
    let driver = link.r#type.text();
    let (name, needs) = match driver {
        "dummy" if link.bridge.is_unset() => ("bridge", "`bridge`"),
        "802.1Q" | "vxlan" if link.physical_device.is_unset() => {
            ("physical_device", "`physical_device`")
        }
        "802.1Q" | "vxlan" if !has(&link.vlan_id, &link.automatic_vlan_id) => {
            ("vlan_id", "`vlan_id` or `automatic_vlan_id`")
        }
        "ovswitch_vxlan" if !has(&link.outer_vlan_id, &link.automatic_outer_vlan_id) => (
            "outer_vlan_id",
            "`outer_vlan_id` or `automatic_outer_vlan_id`",
        ),
        _ => return Ok(()),
    };
    Err(Failure::new(format!("A network of type {driver} needs {needs}.")).at(name))
}
