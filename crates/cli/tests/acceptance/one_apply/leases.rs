//! The address of a NIC that is detached to be attached again, while others ask for any.

use opennebula_client::kind::Vm;
use opennebula_sandbox::{Disruption, Trigger};

use super::{LAN, ON_LAN, lan};
use crate::machines::{VM, resource, small_vm, summary};
use crate::rig::Case;

const LATER: &str = "depends_on = [terraform_data.pause]";

/// The first range has one address, so whoever asks while it is free gets that.
fn network() -> String {
    lan("", "").replace("size = 16", "size = 1")
        + r#"resource "opennebula_virtual_network_address_range" "more" {
          virtual_network_id = opennebula_virtual_network_address_range.lan.virtual_network_id
          ip4 = "192.0.2.100"
          size = 16
        }
        "#
}

/// Applies `before` and then `after`, beside a VM whose NIC is away for ten seconds of that.
fn keeps_its_address(before: &str, after: &str) {
    let case = Case::new();
    let network = network();
    let vm = |model| small_vm("vm", &format!("nic {{ {ON_LAN}; model = {model:?} }}"));
    case.apply(&(network.clone() + &vm("virtio")));
    let pause = |run: u8| {
        format!(
            r#"resource "terraform_data" "pause" {{
              triggers_replace = {run}
              provisioner "local-exec" {{ command = "sleep {run}" }}
            }}
            "#
        )
    };
    case.apply(&(network.clone() + &vm("virtio") + &pause(0) + before));
    let attach = Trigger::Method("one.vm.attachnic".to_owned());
    case.cloud.sandbox().disrupt(attach, Disruption::Refuse);
    case.apply(&(network + &vm("e1000") + &pause(2) + after));
    assert_eq!(
        summary(case.object::<Vm>(VM).nics(), &["IP"]),
        ["192.0.2.10"]
    );
}

#[test]
fn sandbox_only_a_new_vm_does_not_take_it() {
    keeps_its_address(
        "",
        &small_vm("new", &format!("nic {{ {ON_LAN} }}; {LATER}")),
    );
}

#[test]
fn sandbox_only_a_reservation_does_not_take_it() {
    let lines = format!("reservation_vnet = {LAN}.id; reservation_size = 1; {LATER}");
    keeps_its_address("", &resource("virtual_network", "part", &lines));
}

#[test]
fn sandbox_only_a_router_does_not_take_it() {
    let router = resource(
        "virtual_router_instance_template",
        "router",
        "cpu = 0.1; memory = 8",
    ) + &resource(
        "virtual_router",
        "router",
        "instance_template_id = opennebula_virtual_router_instance_template.router.id",
    );
    let nic = format!(
        "resource \"opennebula_virtual_router_nic\" \"lan\" {{
          virtual_router_id = opennebula_virtual_router.router.id
          floating_ip = true
          {ON_LAN}
          {LATER}
        }}\n"
    );
    keeps_its_address(&router, &(router.clone() + &nic));
}

#[test]
fn sandbox_only_a_vm_that_has_released_one_too_does_not_take_it() {
    let other = |nics: &str| small_vm("other", &format!("keep_nic_order = true; {nics}; {LATER}"));
    let nic = |model| format!("nic {{ {ON_LAN}; ip = \"192.0.2.115\"; model = {model:?} }}");
    let added = format!("nic {{ {ON_LAN} }}; {}", nic("e1000"));
    keeps_its_address(&other(&nic("virtio")), &other(&added));
}

#[test]
fn a_new_nic_ahead_of_it_does_not_take_it() {
    let case = Case::new();
    let vm = |first: &str| {
        let kept = format!("nic {{ {ON_LAN}; name = \"kept\"; model = \"virtio\" }}");
        network() + &small_vm("vm", &format!("keep_nic_order = true; {first}; {kept}"))
    };
    case.apply(&vm(""));
    case.apply(&vm(&format!("nic {{ {ON_LAN}; name = \"added\" }}")));
    assert_eq!(
        summary(case.object::<Vm>(VM).nics(), &["IP"]),
        ["192.0.2.100", "192.0.2.10"]
    );
}

#[test]
fn a_new_nic_does_not_take_the_fixed_address_of_the_next() {
    let case = Case::new();
    case.apply(&(network() + &small_vm("vm", "")));
    let nics = format!(
        "keep_nic_order = true; nic {{ {ON_LAN} }}; nic {{ {ON_LAN}; ip = \"192.0.2.10\" }}"
    );
    case.apply(&(network() + &small_vm("vm", &nics)));
    assert_eq!(
        summary(case.object::<Vm>(VM).nics(), &["IP"]),
        ["192.0.2.100", "192.0.2.10"]
    );
}
