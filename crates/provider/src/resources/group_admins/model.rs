//! The arguments of a group's administrators.

use std::collections::BTreeSet;

use opennebula_client::{GroupId, UserId};
use tfplugin::{Attr, Model};

use crate::arguments::Identity;

/// The members who administer a group: they manage its users and its objects.
#[derive(Clone, Default, Model)]
pub struct GroupAdmins {
    #[flatten]
    pub identity: Identity,
    /// The group.
    #[arg(required, on_change = Replace)]
    pub group_id: Attr<GroupId>,
    /// All its administrators, each of whom must be a member. Any other is dismissed.
    #[arg(required, on_change = Update)]
    pub users_ids: Attr<BTreeSet<UserId>>,
}
