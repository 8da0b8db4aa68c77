//! What a security group's description says.

use super::Object;
use crate::{Vector, VmId, kind::SecurityGroup};

impl Object<SecurityGroup> {
    /// Its rules, in order.
    pub fn rules(&self) -> impl Iterator<Item = &Vector> {
        self.template.vectors("RULE")
    }

    /// The VMs that use it, whether or not its latest rules have reached them.
    pub fn vms(&self) -> Vec<VmId> {
        let lists = ["UPDATED_VMS", "OUTDATED_VMS", "UPDATING_VMS", "ERROR_VMS"];
        let mut vms: Vec<_> = lists.into_iter().flat_map(|list| self.ids(list)).collect();
        vms.sort();
        vms.dedup();
        vms
    }
}
