//! The arguments of an export from a marketplace.

use std::collections::BTreeMap;

use opennebula_client::{
    ApplianceId, DatastoreId, ImageId, ServiceTemplateId, VmTemplateId, check_name,
};
use tfplugin::{Attr, Model};

use crate::arguments::{Identity, Tags};
use crate::framework::checks;

/// An appliance, downloaded into a datastore: an image with a VM template that boots from it, a VM template with
/// its images, or a service template with the VM templates and images of its roles.
///
/// Its ID is that of its first image, which gets the tags. Destroying it deletes all that it made, and any other
/// part that someone deletes is made again. A template then has a new ID, which replaces the VMs and services that are
/// made from it. Edits that others make to a template's name and content are left alone.
#[derive(Clone, Default, Model)]
pub struct MarketplaceExport {
    #[flatten]
    pub identity: Identity,
    /// The name of the first image, and of the template or the service template. Other parts are called `NAME - APPLIANCE`.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// The appliance. One for a service needs `flow_endpoint`.
    #[arg(required, on_change = Replace)]
    pub appliance_id: Attr<ApplianceId>,
    /// The datastore to download it into. Kernels and context files go into the first file datastore.
    #[arg(required, on_change = Replace)]
    pub datastore_id: Attr<DatastoreId>,
    /// Whether to make the templates. They have what the appliances prescribe, and the images as disks.
    #[arg(default = true, on_change = Update)]
    pub with_template: Attr<bool>,
    /// What the owner, the group and others may do with each part, as three digits such as `"640"`.
    /// Unset, it is left as it is.
    #[arg(sticky, check = checks::permissions, on_change = Update)]
    pub permissions: Attr<String>,
    /// The name of the user who owns each part. Unset, the owner is left as it is.
    #[arg(sticky, on_change = Update)]
    pub owner: Attr<String>,
    /// The name of the group that each part belongs to. Unset, the group is left as it is.
    #[arg(sticky, on_change = Update)]
    pub group: Attr<String>,
    /// The ID of the first image.
    #[output]
    pub image_id: Attr<ImageId>,
    /// The ID of the VM template, or -1 without one. A service has those of `role_template_ids` instead.
    #[output(follows(with_template))]
    pub template_id: Attr<VmTemplateId>,
    /// The IDs of the other images, by the names of their appliances.
    #[output]
    pub other_image_ids: Attr<BTreeMap<String, ImageId>>,
    /// The IDs of the VM templates of a service's roles, by the names of their appliances.
    #[output(follows(with_template))]
    pub role_template_ids: Attr<BTreeMap<String, VmTemplateId>>,
    /// The ID of the service template, or -1 without one.
    #[output(follows(with_template))]
    pub service_template_id: Attr<ServiceTemplateId>,
    #[flatten]
    pub tags: Tags,
}
