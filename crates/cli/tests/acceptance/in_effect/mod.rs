//! "Apply complete" means that the change is in effect, or else the run says what is not.

mod firewalls;
mod messages;
mod networks;
mod production;
mod values;

use opennebula_client::VmId;
use opennebula_sandbox::Guest;

use crate::machines::{VM, resource};
use crate::rig::Case;

const NETWORK: &str = "opennebula_virtual_network.lan";
/// In a `nic` block.
const LAN: &str = "network_id = opennebula_virtual_network_address_range.lan.virtual_network_id";

/// [`NETWORK`] with these lines, and a range with those.
fn lan(network: &str, range: &str) -> String {
    resource("virtual_network", "lan", network)
        + &format!(
            r#"resource "opennebula_virtual_network_address_range" "lan" {{
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 20
  {range}
}}
"#
        )
}

/// What [`VM`] really has.
fn guest(case: &Case) -> Guest {
    let id: VmId = case.id(VM);
    case.cloud.sandbox().guest(id.get()).unwrap()
}
