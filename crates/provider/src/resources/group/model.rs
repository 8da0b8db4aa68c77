//! The arguments of a group.

use std::collections::BTreeSet;

use opennebula_client::{UserId, check_name};
use tfplugin::{Attr, Model};

use crate::arguments::{CustomSections, Identity, Tags};
use crate::resources::acl::syntax;
use crate::resources::quotas::InlineQuotas;

/// A group of users. Left to itself, a new group may use every host, datastore and network, and
/// create nothing: see `exclude_from_default_vdc` and `can_create`.
///
/// Deleting a group takes its remaining members out of it. Those whose primary group it was move
/// to the group `users`, with a warning.
#[derive(Clone, Default, Model)]
pub struct Group {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Replace)]
    pub name: Attr<String>,
    /// Keeps it out of the default virtual data center, which every new group joins, and whose ACL
    /// rules open all hosts, datastores and networks to it. It rejoins when this is removed.
    #[arg(on_change = Update)]
    pub exclude_from_default_vdc: Attr<bool>,
    /// The kinds of object that its members may create, as `opennebula_acl` names them. They make
    /// one ACL rule, for all zones. `onegroup create` gives `VM`, `IMAGE`, `TEMPLATE`, `DOCUMENT`,
    /// `SECGROUP`, `VROUTER`, `VMGROUP` and `BACKUPJOB`.
    #[arg(ignore_case, check = |kind| syntax::union(syntax::KINDS, [kind]).map(drop), on_change = Update)]
    pub can_create: Attr<BTreeSet<String>>,
    /// Users who have it as a secondary group. Other members are left alone.
    #[arg(deprecated = "Use `groups` of opennebula_user.", on_change = Update)]
    pub users: Attr<Vec<UserId>>,
    /// All the members who administer it.
    #[arg(server_default, deprecated = "Use opennebula_group_admins.", on_change = Update)]
    pub admins: Attr<Vec<UserId>>,
    /// What its members see in Sunstone.
    #[block(set, key = "SUNSTONE", on_change = Update)]
    pub sunstone: Attr<Vec<Sunstone>>,
    /// Defaults for its members' calls.
    #[block(set, key = "OPENNEBULA", on_change = Update)]
    pub opennebula: Attr<Vec<Defaults>>,
    #[flatten]
    pub quotas: InlineQuotas,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

#[derive(Clone, Default, Model)]
pub struct Sunstone {
    /// The view that members start in.
    #[arg(key = "DEFAULT_VIEW", on_change = Update)]
    default_view: Attr<String>,
    /// The views that members may use, joined by commas.
    #[arg(key = "VIEWS", on_change = Update)]
    views: Attr<String>,
    /// The view that administrators start in.
    #[arg(key = "GROUP_ADMIN_DEFAULT_VIEW", on_change = Update)]
    group_admin_default_view: Attr<String>,
    /// The views that administrators may use, joined by commas.
    #[arg(key = "GROUP_ADMIN_VIEWS", on_change = Update)]
    group_admin_views: Attr<String>,
}

#[derive(Clone, Default, Model)]
pub struct Defaults {
    /// Whether images that are cloned or saved from a disk are persistent.
    #[arg(one_of = &["YES", "NO"], key = "DEFAULT_IMAGE_PERSISTENT", on_change = Update)]
    default_image_persistent: Attr<String>,
    /// Whether new images are persistent.
    #[arg(one_of = &["YES", "NO"], key = "DEFAULT_IMAGE_PERSISTENT_NEW", on_change = Update)]
    default_image_persistent_new: Attr<String>,
    /// The order of lists, by ID.
    #[arg(one_of = &["ASC", "DESC"], key = "API_LIST_ORDER", on_change = Update)]
    api_list_order: Attr<String>,
}
