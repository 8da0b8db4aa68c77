//! What a virtual data center's description says.

use std::collections::BTreeSet;

use super::Object;
use crate::{VdcGrant, VdcResource, kind::Vdc};

impl Object<Vdc> {
    /// All that it gives its groups.
    pub fn grants(&self) -> BTreeSet<VdcGrant> {
        let mut grants = BTreeSet::new();
        for resource in VdcResource::ALL {
            let name = resource.element();
            let (path, key) = (format!("{name}S/{name}"), format!("{name}_ID"));
            grants.extend(self.xml().all(&path).filter_map(|member| {
                let (zone, id) = (member.parsed("ZONE_ID")?, member.parsed(&key)?);
                Some(VdcGrant { zone, resource, id })
            }));
        }
        grants
    }
}
