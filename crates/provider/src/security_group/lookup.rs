//! Finds one.

use opennebula_client::kind;
use tfplugin::Object;

use crate::lookup::{Criteria, Lookup};

/// Finds exactly one security group.
#[derive(Clone, Default, Object)]
pub struct SecurityGroupLookup {
    #[flatten]
    criteria: Criteria,
}

impl Lookup for SecurityGroupLookup {
    type Kind = kind::SecurityGroup;

    const NAME: &'static str = "opennebula_security_group";
}
