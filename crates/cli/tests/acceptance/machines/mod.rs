//! Virtual machines beyond the reported cases: devices, templates, states and failures.

mod day_two;
mod devices;
mod from_template;
mod parts;
mod sandbox_only;
mod states;

use opennebula_client::kind::Vm;
use opennebula_client::{Object, Vector, VmAction, VmState};

use crate::rig::Case;
use opennebula_client::kind::Host;
use serde_json::json;

pub const VM: &str = "opennebula_virtual_machine.vm";

/// Three images and two networks, as `local.image[N]` and `local.lan[N]`.
const SUPPORT: &str = r#"
resource "opennebula_image" "disk" {
  count        = 3
  name         = "acc-disk-${count.index}"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 8
  dev_prefix   = "vd"
}

resource "opennebula_virtual_network" "lan" {
  count  = 2
  name   = "acc-lan-${count.index}"
  type   = "dummy"
  bridge = "br0"
}

resource "opennebula_virtual_network_address_range" "lan" {
  count              = 2
  virtual_network_id = opennebula_virtual_network.lan[count.index].id
  ip4                = "10.${count.index}.0.1"
  size               = 250
}

locals {
  image = opennebula_image.disk[*].id
  lan   = opennebula_virtual_network_address_range.lan[*].virtual_network_id
}
"#;

/// A resource with these lines. A semicolon stands for a line break, and braces get their own.
pub fn resource(kind: &str, name: &str, lines: &str) -> String {
    let body = lines
        .replace("{ ", "{\n")
        .replace(" }", "\n}")
        .replace("; ", "\n");
    format!("resource \"opennebula_{kind}\" \"{name}\" {{\nname = \"acc-{name}\"\n{body}\n}}\n")
}

pub fn small_vm(name: &str, lines: &str) -> String {
    resource(
        "virtual_machine",
        name,
        &format!("cpu = 0.01; memory = 8; {lines}"),
    )
}

/// [`SUPPORT`] and [`VM`].
pub fn config(lines: &str) -> String {
    format!("{SUPPORT}{}", small_vm("vm", lines))
}

/// Each vector's values for `keys`, with spaces between.
pub fn summary<'a>(vectors: impl Iterator<Item = &'a Vector>, keys: &[&str]) -> Vec<String> {
    let line = |vector: &Vector| {
        let values: Vec<_> = keys
            .iter()
            .map(|key| vector.get(key).unwrap_or("-"))
            .collect();
        values.join(" ")
    };
    vectors.map(line).collect()
}

fn disks(case: &Case, keys: &[&str]) -> Vec<String> {
    summary(case.object::<Vm>(VM).disks(), keys)
}

fn nics(case: &Case, keys: &[&str]) -> Vec<String> {
    summary(case.object::<Vm>(VM).nics(), keys)
}

/// Changes a VM's state behind Terraform's back.
fn put(case: &Case, address: &str, action: VmAction, state: VmState) {
    let id = case.id::<Vm>(address);
    case.cloud.call(case.cloud.client.vm_action(id, action));
    case.cloud
        .wait_until(id, |vm: &Object<Vm>| vm.state() == state);
}

/// Makes a host with this driver, and gives the line that sends a VM there.
pub fn on_host(case: &Case, driver: &str) -> String {
    let host = json!([case.name("host"), driver, driver, -1]);
    let host = case.cloud.allocate::<Host>(host);
    format!("sched_requirements = \"ID = {host}\"")
}
