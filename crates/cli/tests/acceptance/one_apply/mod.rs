//! One apply is enough, whatever interrupts it or changes along with it.

mod attachments;
mod handovers;
mod interruptions;
mod leases;
mod locks;
mod replicas;
mod saved_plans;
mod services;
mod together;

use crate::machines::resource;

const LAN: &str = "opennebula_virtual_network.lan";
/// The line of a NIC on [`lan`].
const ON_LAN: &str = "network_id = opennebula_virtual_network_address_range.lan.virtual_network_id";

/// [`LAN`], and a range of 16 addresses from 192.0.2.10, each with more lines.
fn lan(network: &str, range: &str) -> String {
    format!(
        "{}resource \"opennebula_virtual_network_address_range\" \"lan\" {{\nvirtual_network_id = {LAN}.id\nip4 = \"192.0.2.10\"\nsize = 16\n{}\n}}\n",
        resource("virtual_network", "lan", network),
        range.replace("; ", "\n")
    )
}

fn image(name: &str, lines: &str) -> String {
    resource(
        "image",
        name,
        &format!("datastore_id = 1; type = \"DATABLOCK\"; size = 8; {lines}"),
    )
}
