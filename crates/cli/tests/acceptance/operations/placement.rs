//! Choosing a VM's host, datastore and VM group, and changing them.

use opennebula_client::kind::{Host, Vm, VmGroup};
use opennebula_client::{HostId, VmState};
use opennebula_sandbox::DriverAction;

use super::{is_at_least, spare_host};
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

fn on(host: &str, lines: &str) -> String {
    let place = match host {
        "" => String::new(),
        host => format!("host_id = opennebula_host.{host}.id"),
    };
    let after_hosts = "depends_on = [opennebula_host.a, opennebula_host.b]";
    spare_host("a")
        + &spare_host("b")
        + &small_vm("vm", &format!("{place}; {after_hosts}; {lines}"))
}

#[track_caller]
fn assert_on(case: &Case, host: &str, state: VmState) {
    let (vm, host) = (
        case.object::<Vm>(VM),
        case.object::<Host>(&format!("opennebula_host.{host}")),
    );
    assert_eq!(
        (vm.last_history().unwrap().host_id, vm.state()),
        (host.id, state)
    );
    assert_eq!(case.state(VM)["hostname"], host.name);
}

fn move_by_hand(case: &Case, host: HostId) {
    case.cloud
        .call(case.cloud.client.vm_migrate(case.id(VM), host, true, None));
    case.cloud
        .wait_until(host, |host| host.vms().contains(&case.id(VM)));
    case.cloud
        .wait_until(case.id::<Vm>(VM), |vm| vm.is_running());
}

#[test]
fn a_vm_starts_on_its_host_and_follows_each_change() {
    let case = Case::new();
    case.apply(&on("a", ""));
    assert_on(&case, "a", VmState::Active);
    let id = case.id::<Vm>(VM);
    case.apply(&on("b", ""))
        .assert_warning(&["This plan migrates", "live. The guest keeps running"]);
    assert_on(&case, "b", VmState::Active);

    move_by_hand(&case, case.id("opennebula_host.a"));
    assert_eq!(case.apply(&on("b", "")).changes()[VM], "update");
    assert_on(&case, "b", VmState::Active);

    case.apply(&on("a", r#"desired_state = "poweroff""#))
        .assert_warning(&["while it is off"]);
    assert_on(&case, "a", VmState::Poweroff);
    case.apply(&on("a", r#"desired_state = "undeployed""#));
    case.apply(&on("b", r#"desired_state = "undeployed""#));
    case.apply(&on("b", r#"desired_state = "running""#));
    assert_on(&case, "b", VmState::Active);

    case.apply(&on("", ""));
    move_by_hand(&case, case.id("opennebula_host.a"));
    case.assert_empty_plan();
    assert_eq!(case.id(VM), id);
}

#[test]
fn an_ordinary_user_is_told_to_leave_the_host_to_the_scheduler() {
    let case = Case::as_user();
    case.apply_fails(&small_vm("vm", "host_id = 0"))
        .assert_error(&["Remove `host_id`"]);
    case.apply(&small_vm("vm", r#"sched_requirements = "ID = 0""#));
}

#[test]
fn a_held_vm_is_released_onto_its_host() {
    let case = Case::new();
    case.apply(&on("a", "pending = true"));
    assert_eq!(case.object::<Vm>(VM).state(), VmState::Hold);
    case.apply(&on("b", "pending = false"));
    assert_on(&case, "b", VmState::Active);
}

#[test]
fn a_vm_changes_its_host_and_datastore_in_one_apply() {
    let case = Case::new();
    let store = |name| {
        resource(
            "datastore",
            name,
            r#"type = "system"; disabled = true; custom { transfer = "dummy" }"#,
        )
    };
    let config = |host, datastore: &str| {
        store("one")
            + &store("two")
            + &on(
                host,
                &format!("system_datastore_id = opennebula_datastore.{datastore}.id"),
            )
    };
    for (host, datastore) in [("a", "one"), ("b", "two"), ("b", "one")] {
        case.apply(&config(host, datastore));
        assert_on(&case, host, VmState::Active);
        let held = case.object::<Vm>(VM).last_history().unwrap().datastore_id;
        assert_eq!(
            held,
            Some(case.id(&format!("opennebula_datastore.{datastore}")))
        );
    }
    case.plan_fails(&small_vm("other", "system_datastore_id = 0"))
        .assert_error(&["needs `host_id`"]);
    case.plan_fails(&small_vm(
        "other",
        "host_id = 0; nic { network_mode_auto = true }",
    ))
    .assert_error(&["must choose the host too"]);
}

#[test]
fn a_vm_changes_its_group_in_place_where_the_server_can() {
    let case = Case::new();
    let group = |name| {
        resource(
            "virtual_machine_group",
            name,
            r#"role { name = "web"; policy = "NONE" }"#,
        )
    };
    let config = |name: &str| {
        let block = match name {
            "" => String::new(),
            name => format!(
                "vmgroup {{ vmgroup_id = opennebula_virtual_machine_group.{name}.id; role = \"web\" }}"
            ),
        };
        let after =
            "depends_on = [opennebula_virtual_machine_group.a, opennebula_virtual_machine_group.b]";
        group("a") + &group("b") + &small_vm("vm", &format!("{block}; {after}"))
    };
    let members = || {
        ["a", "b"].map(|name| {
            let group = case.object::<VmGroup>(&format!("opennebula_virtual_machine_group.{name}"));
            group
                .field("ROLES/ROLE/VMS")
                .is_some_and(|vms| !vms.is_empty())
        })
    };
    let action = if is_at_least(&case, 7, 4) {
        "update"
    } else {
        "replace"
    };
    case.apply(&config(""));
    for (name, expected) in [
        ("a", [true, false]),
        ("b", [false, true]),
        ("", [false, false]),
    ] {
        assert_eq!(case.apply(&config(name)).changes()[VM], action);
        assert_eq!(members(), expected);
    }
}

for_both_roles!(a_nic_names_a_shared_network_and_its_vm_is_found_by_address);

fn a_nic_names_a_shared_network_and_its_vm_is_found_by_address(case: &Case) {
    let lan = format!(
        "NAME={}\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=IP4,IP=10.77.0.1,SIZE=9]",
        case.name("lan")
    );
    let lan = case
        .cloud
        .allocate::<opennebula_client::kind::Network>(serde_json::json!([lan, -1]));
    case.cloud
        .call(case.cloud.client.chmod(lan, "644".parse().unwrap()));
    let lookup = format!(
        "data \"opennebula_virtual_machines\" \"all\" {{\nname_regex = \"acc-\"\nip_address = {VM}.ip\n}}\n"
    );
    let config = |nics: &str| {
        small_vm("vm", nics) + &small_vm("other", r#"nic { network_name = "acc-lan" }"#) + &lookup
    };
    case.apply(&config(r#"nic { network_name = "acc-lan" }"#));
    let found = &case.state("data.opennebula_virtual_machines.all")["virtual_machines"];
    assert_eq!(
        (found.as_array().unwrap().len(), &found[0]["name"]),
        (1, &case.name("vm").into())
    );

    let before = case.object::<Vm>(VM);
    case.apply(&config(&format!(
        "nic {{ network_id = {lan} }}; nic {{ network_name = \"acc-lan\" }}"
    )));
    let after = case.object::<Vm>(VM);
    assert_eq!(
        (after.nics().next(), after.nics().count()),
        (before.nics().next(), 2)
    );
    case.update_is_refused(&config(r#"nic { network_name = "acc-none" }"#))
        .assert_error(&["none"]);
}

#[test]
fn sandbox_only_a_move_happens_once_and_a_failed_one_stays_in_the_plan() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    sandbox.set_failing(DriverAction::Schedule, true);
    case.cloud.lose_reply("one.vm.deploy");
    case.apply(&on("a", ""));
    sandbox.fail_next(DriverAction::Migrate);
    case.apply_fails(&on("b", ""))
        .assert_error(&["Could not migrate it", "the driver failed"]);
    assert_on(&case, "a", VmState::Active);
    case.cloud.lose_reply("one.vm.migrate");
    case.apply(&on("b", ""));
    assert_on(&case, "b", VmState::Active);
}

#[test]
fn sandbox_only_a_vm_with_a_pci_device_is_restarted_for_a_move() {
    let case = Case::new();
    let class = case.cloud.object(HostId::new(0));
    let device = format!(
        "pci {{ class = {:?} }}",
        class.field("HOST_SHARE/PCI_DEVICES/PCI/CLASS").unwrap()
    );
    case.apply(&on("a", &device));
    case.apply(&on("b", &device)).assert_warning(&[
        "This plan restarts",
        "PCI devices",
        "while it is off",
    ]);
    assert_on(&case, "b", VmState::Active);
}
