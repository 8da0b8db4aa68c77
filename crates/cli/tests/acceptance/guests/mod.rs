//! What real guests see. Run these with `cargo xtask test --live --guests`.

mod baking;
mod cases;
mod deaf;
mod firewalls;
mod moving;
mod random_edits;
mod recovery;
mod saving;
mod smoke;

use crate::machines::resource;
use crate::rig::{Guest, Guests};

const BOOT: &str = "disk { image_id = opennebula_image.boot.id }";
const LAN: &str = "network_id = opennebula_virtual_network_address_range.lan.virtual_network_id";

/// The boot image, a persistent image of 8 MB, and a network with the test's addresses.
fn support(guests: &Guests) -> String {
    support_on(guests, r#"type = "bridge""#)
}

/// The same, with these lines in the network.
fn support_on(guests: &Guests, network: &str) -> String {
    let Guests { image, bridge, .. } = guests;
    let (first, count) = (guests.address(0), Guests::ADDRESSES);
    let range = format!(
        r#"resource "opennebula_virtual_network_address_range" "lan" {{
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "{first}"
  size               = {count}
}}
"#
    );
    let virtio = r#"datastore_id = 1; dev_prefix = "vd""#;
    let data = format!("{virtio}; type = \"DATABLOCK\"; size = 8; persistent = true");
    resource("image", "boot", &format!("{virtio}; path = {image:?}"))
        + &resource("image", "data", &data)
        + &resource(
            "virtual_network",
            "lan",
            &format!("{network}; bridge = {bridge:?}"),
        )
        + &range
}

fn machine(lines: &str) -> String {
    let lines = format!("cpu = 0.1; memory = 192; {lines}");
    resource("virtual_machine", "vm", &lines)
}

fn volatile(size: u32) -> String {
    format!("disk {{ volatile_type = \"fs\"; dev_prefix = \"vd\"; size = {size} }}\n")
}

fn booted(guests: &Guests) -> Guest {
    let guest = Guest::at(guests.address(0));
    guest.wait_until_up();
    guest
}
