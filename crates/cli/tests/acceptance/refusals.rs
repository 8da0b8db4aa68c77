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
