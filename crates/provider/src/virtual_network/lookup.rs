//! Finds one.

use opennebula_client::{Object as Remote, kind};
use tfplugin::{Attr, Object};

use crate::cloud::Job;
use crate::failure::Result;
use crate::lookup::{Criteria, Lookup};

/// Finds exactly one virtual network.
#[derive(Clone, Default, Object)]
pub struct NetworkLookup {
    #[flatten]
    criteria: Criteria,
    /// The MTU on hosts.
    #[output]
    mtu: Attr<i64>,
}

impl Lookup for NetworkLookup {
    type Kind = kind::Network;

    const NAME: &'static str = "opennebula_virtual_network";

    async fn observe(&mut self, _: &Job<'_>, network: &Remote<kind::Network>) -> Result<()> {
        self.mtu = network.template.parsed("MTU").into();
        Ok(())
    }
}
