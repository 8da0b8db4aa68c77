//! The arguments of a group's place in a data center.

use opennebula_client::{GroupId, VdcId};
use tfplugin::{Attr, Model};

use crate::arguments::Identity;

/// One group's membership of a virtual data center that other configurations share. Leave that
/// one's `group_ids` unset, or each will undo the other.
#[derive(Clone, Default, Model)]
pub struct VirtualDataCenterGroup {
    #[flatten]
    pub identity: Identity,
    /// The virtual data center.
    #[arg(required, on_change = Replace)]
    pub virtual_data_center_id: Attr<VdcId>,
    /// The group. If it is a member already, that membership is taken over.
    #[arg(required, on_change = Replace)]
    pub group_id: Attr<GroupId>,
}
