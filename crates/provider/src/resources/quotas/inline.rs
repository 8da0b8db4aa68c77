//! The deprecated `quotas` block of users and groups.

use opennebula_client::{Kind, Object, Template};
use tfplugin::{Attr, Diagnostics, Model};

use super::entries;
use super::model::{DatastoreQuota, ImageQuota, NetworkQuota, VmQuota};
use crate::framework::{Operation, Result, codec};

#[derive(Clone, Default, Model)]
pub struct InlineQuotas {
    /// Limits on what it may own. A limit of -1 follows the cloud's default quota, and -2 is
    /// unlimited.
    #[block(set, deprecated = "Use opennebula_user_quotas or opennebula_group_quotas.", on_change = Update)]
    quotas: Attr<Vec<Block>>,
}

#[derive(Clone, Default, Model)]
struct Block {
    /// Limits on one datastore.
    #[block(key = "DATASTORE", on_change = Update)]
    datastore_quotas: Attr<Vec<DatastoreQuota>>,
    /// A limit on one network.
    #[block(key = "NETWORK", on_change = Update)]
    network_quotas: Attr<Vec<NetworkQuota>>,
    /// A limit on one image.
    #[block(key = "IMAGE", on_change = Update)]
    image_quotas: Attr<Vec<ImageQuota>>,
    /// Limits on all VMs, or on those in some clusters.
    #[block(key = "VM", on_change = Update)]
    vm_quotas: Attr<Vec<VmQuota>>,
}

impl InlineQuotas {
    pub fn is_empty(&self) -> bool {
        !self.quotas.is_unknown() && self.quotas.items().is_empty()
    }

    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        entries::validate(self.quotas.items(), diagnostics);
    }

    pub fn observe<K: Kind>(&mut self, holder: &Object<K>) {
        let held = entries::held(holder);
        for block in self.quotas.items_mut() {
            *block = codec::decode(block, &entries::observe(&codec::encode(block), &held));
        }
    }

    pub async fn apply<K: Kind>(
        &self,
        op: &Operation<'_>,
        holder: &Object<K>,
        prior: Option<&Self>,
    ) -> Result<()> {
        let before = prior.map(Self::encode).unwrap_or_default();
        entries::apply(op, holder, &before, &self.encode()).await
    }

    fn encode(&self) -> Template {
        self.quotas.items().iter().flat_map(codec::encode).collect()
    }
}
