//! The arguments of an appliance.

use opennebula_client::{MarketplaceId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Access, CustomSections, Identity, Lock, Tags};
use crate::framework::checks;

/// In the order of the server's numbers for them, which start at 1.
pub const TYPES: &[&str] = &["IMAGE", "VMTEMPLATE", "SERVICE_TEMPLATE"];

/// An image or a template that is published in a marketplace.
#[derive(Clone, Default, Model)]
pub struct Appliance {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The marketplace that it is published in.
    #[arg(required, on_change = Replace)]
    pub market_id: Attr<MarketplaceId>,
    /// What it holds.
    #[arg(required, one_of = TYPES, on_change = Replace)]
    pub r#type: Attr<String>,
    /// The ID of what it is made from. For type `IMAGE`, that image is uploaded.
    #[arg(on_change = Replace)]
    pub origin_id: Attr<u32>,
    /// Free text.
    #[arg(key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    /// Who publishes it.
    #[arg(exact, key = "PUBLISHER", on_change = Update)]
    pub publisher: Attr<String>,
    /// Its version.
    #[arg(server_default, key = "VERSION", on_change = Update)]
    pub version: Attr<String>,
    /// The attributes of what an export makes of it, in Base64.
    #[arg(server_default, check = checks::base64, key = "APPTEMPLATE64", on_change = Update)]
    pub apptemplate64: Attr<String>,
    /// The VM template that an export makes beside the image, in Base64.
    #[arg(exact, check = checks::base64, key = "VMTEMPLATE64", on_change = Update)]
    pub vmtemplate64: Attr<String>,
    /// Keeps it from being exported.
    #[arg(default = false, on_change = Update)]
    pub disabled: Attr<bool>,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}
