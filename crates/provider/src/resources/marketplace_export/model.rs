//! The arguments of an export from a marketplace.

use opennebula_client::{ApplianceId, DatastoreId, ImageId, VmTemplateId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{Identity, Tags};
use crate::framework::checks;

/// An image appliance, downloaded into a datastore, and a VM template that boots from it.
///
/// Its ID is the image's. Destroying it deletes both. The tags go on the image. Edits that
/// others make to the template's name and content are left alone.
#[derive(Clone, Default, Model)]
pub struct MarketplaceExport {
    #[flatten]
    pub identity: Identity,
    /// The name of the image and of the template.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The appliance, which must be of type `IMAGE`.
    #[arg(required, on_change = Replace)]
    pub appliance_id: Attr<ApplianceId>,
    /// The datastore to download it into.
    #[arg(required, on_change = Replace)]
    pub datastore_id: Attr<DatastoreId>,
    /// Whether to make the template. It has what the appliance prescribes, and the image as a disk.
    #[arg(default = true, on_change = Update)]
    pub with_template: Attr<bool>,
    /// What the owner, the group and others may do with both, as three digits such as `"640"`.
    /// Unset, it is left as it is.
    #[arg(sticky, check = checks::permissions, on_change = Update)]
    pub permissions: Attr<String>,
    /// The name of the user who owns both. Unset, the owner is left as it is.
    #[arg(sticky, on_change = Update)]
    pub owner: Attr<String>,
    /// The name of the group that both belong to. Unset, the group is left as it is.
    #[arg(sticky, on_change = Update)]
    pub group: Attr<String>,
    /// The ID of the image.
    #[output]
    pub image_id: Attr<ImageId>,
    /// The ID of the template, or -1 without one.
    #[output(follows(with_template))]
    pub template_id: Attr<VmTemplateId>,
    #[flatten]
    pub tags: Tags,
}
