//! What a user reads when the server says no: the object, the server's reason, and what to do.

use opennebula_client::kind::{User, Vm, VmTemplate};
use opennebula_client::{LockLevel, UserId};
use serde_json::json;

use crate::machines::{VM, config, resource, small_vm};
use crate::rig::Case;

#[test]
fn a_full_quota_names_itself_and_leaves_no_vm() {
    let case = Case::as_user();
    let user: UserId = case.cloud.named::<User>("user")[0].id;
    (case.cloud).rpc("one.user.quota", json!([user.get(), "VM=[VMS=0]"]));
    let phrases = [&case.name("vm"), "limit of 0", "ask an administrator"];
    case.apply_fails(&small_vm("vm", "")).assert_error(&phrases);
    assert!(case.states().is_empty() && case.cloud.named::<Vm>("vm").is_empty());
}

#[test]
fn a_taken_address_is_explained_and_the_vm_keeps_what_it_had() {
    let case = Case::new();
    let nic = |last: u8| format!("nic {{ network_id = local.lan[0]; ip = \"10.0.0.{last}\" }}");
    let holder = small_vm("holder", &nic(7));
    case.apply(&(config(&nic(8)) + &holder));
    let both = config(&format!("{}; {}", nic(8), nic(7))) + &holder;
    let phrases = [&case.name("vm"), "nic[1]", "lease", "address is taken"];
    case.apply_fails(&both).assert_error(&phrases);
    assert_eq!(case.state(VM)["nic"].as_array().unwrap().len(), 1);
    assert_eq!(case.object::<Vm>(VM).nics().count(), 1);
}

#[test]
fn someone_elses_lock_is_named_with_the_way_out() {
    let case = Case::as_user();
    let address = "opennebula_template.base";
    let base = resource("template", "base", "cpu = 0.01; memory = 8");
    case.apply(&base);
    let (client, id) = (&case.cloud.client, case.id::<VmTemplate>(address));
    case.cloud.call(client.lock(id, LockLevel::Use));
    let phrases = [&case.name("base"), "lock", "UNLOCK"];
    case.apply_fails("").assert_error(&phrases);
    case.cloud.call(client.unlock(id));
}

#[test]
fn an_alias_whose_nic_would_go_is_refused_before_anything_is_detached() {
    let case = Case::new();
    let nic = |name: &str| format!("nic {{ network_id = local.lan[0]; name = {name:?} }}");
    let alias = r#"nic_alias { network_id = local.lan[1]; parent = "front" }"#;
    case.apply(&config(&format!("{}; {alias}", nic("front"))));
    case.update_is_refused(&config(&format!("{}; {alias}", nic("back"))))
        .assert_error(&["detaches the NIC \"front\"", "`nic` block"]);
}

/// Nothing tells Terraform to destroy the VM before the range, so the range must wait for it.
#[test]
fn a_range_waits_for_a_vm_that_the_same_apply_destroys() {
    let case = Case::new();
    // Terraform gets to the VM only when the others have gone, one after the other.
    let chain = |name, before| small_vm(name, &format!("depends_on = [{before}]"));
    case.apply(&config(""));
    case.apply(
        &(config("nic { network_id = opennebula_virtual_network.lan[0].id }")
            + &chain("second", VM)
            + &chain("third", "opennebula_virtual_machine.second")),
    );
    case.apply("");
}
