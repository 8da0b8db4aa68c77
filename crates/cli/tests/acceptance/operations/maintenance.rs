//! Disabling things, draining hosts, commands in guests, and limits.

use opennebula_client::kind::{Datastore, Group, Host, User, Vm};
use opennebula_client::{HostId, HostState, UserId};
use opennebula_sandbox::{DriverAction, Options, Version};

use super::{invoke, is_at_least, nameless, spare_host};
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

fn ann(lines: &str) -> String {
    resource(
        "user",
        "ann",
        &format!(r#"password = "secret"; primary_group = 1; {lines}"#),
    )
}

#[test]
fn a_user_who_was_disabled_by_hand_stays_so_unless_the_configuration_says_otherwise() {
    let case = Case::new();
    case.apply(&ann(""));
    let id: UserId = case.id("opennebula_user.ann");
    let is_enabled = || case.cloud.object(id).field("ENABLED") == Some("1");
    case.cloud.call(case.cloud.client.user_enable(id, false));
    case.apply(&ann("tags = { round = 2 }"));
    assert!(!is_enabled());
    for (lines, expected) in [
        ("disabled = false", true),
        ("disabled = true", false),
        ("", true),
    ] {
        case.apply(&ann(lines));
        assert_eq!(is_enabled(), expected, "{lines}");
    }
}

#[test]
fn a_host_and_a_system_datastore_go_out_of_service_and_come_back() {
    let case = Case::new();
    let config = |status: &str, disabled: &str| {
        let rack = "opennebula_cluster.rack.id";
        let store = format!(
            r#"type = "system"; cluster_ids = [opennebula_cluster.shelf.id]; custom {{ transfer = "dummy" }}; {disabled}"#
        );
        let host = spare_host("host").replace(
            r#"status = "disabled""#,
            &format!("cluster_id = {rack}\n{status}"),
        );
        resource("cluster", "rack", "")
            + &resource("cluster", "shelf", "")
            + &host
            + &resource("datastore", "store", &store)
    };
    let states = || {
        let store = case.object::<Datastore>("opennebula_datastore.store");
        (
            case.object::<Host>("opennebula_host.host").state(),
            store.parsed::<u8>("STATE").unwrap(),
        )
    };
    case.apply(&config(r#"status = "offline""#, "disabled = true"));
    assert_eq!(states(), (HostState::Offline, 1));
    case.apply(&config(r#"status = "disabled""#, "disabled = true"));
    assert_eq!(states(), (HostState::Disabled, 1));
    case.apply(&config("", ""));
    assert_eq!(states(), (HostState::Monitored, 0));
    case.plan_fails(&resource(
        "datastore",
        "other",
        r#"type = "image"; disabled = true"#,
    ))
    .assert_error(&["only a system datastore"]);
}

#[test]
fn a_gpu_quota_of_none_holds_and_one_set_by_hand_is_left_alone() {
    let case = Case::new();
    let config = |pci: &str| {
        ann("")
            + &nameless(
                "user_quotas",
                "q",
                &format!("user_id = opennebula_user.ann.id; vm {{ vms = 3; {pci} }}"),
            )
    };
    if !is_at_least(&case, 7, 2) {
        case.plan_fails(&config("pci { devices = 0 }"))
            .assert_error(&["`pci` needs OpenNebula 7.2"]);
        return;
    }
    let limit = || {
        case.object::<User>("opennebula_user.ann")
            .parsed::<i64>("VM_QUOTA/VM/PCI_DEV")
    };
    case.apply(&config("pci { devices = 0 }"));
    assert_eq!(limit(), Some(0));
    case.apply(&config(""));
    assert_eq!(limit(), Some(-1));
    let by_hand = "VM=[VMS=9, PCI_DEV=2]".parse().unwrap();
    case.cloud.call(
        case.cloud
            .client
            .set_quotas(case.id::<User>("opennebula_user.ann"), &by_hand),
    );
    case.apply(&config(""));
    assert_eq!(limit(), Some(2));
}

#[test]
fn default_quotas_come_and_go() {
    let case = Case::new();
    let config = |lines: &str| {
        nameless(
            "default_quotas",
            "q",
            &format!(r#"applies_to = "groups"; vm {{ {lines} }}"#),
        )
    };
    let limits = || {
        let defaults = case.cloud.call(case.cloud.client.default_quotas::<Group>());
        ["VMS", "MEMORY"].map(|key| {
            defaults
                .parsed::<i64>(&format!("VM_QUOTA/VM/{key}"))
                .unwrap_or(-2)
        })
    };
    case.apply(&config("vms = 9000; memory = 9000000"));
    assert_eq!(limits(), [9000, 9_000_000]);
    case.apply(&config("vms = 9001"));
    assert_eq!(limits(), [9001, -2]);
    case.apply(&config("vms = -2; memory = 9000000"));
    assert_eq!(limits(), [-2, 9_000_000]);
    case.apply("");
    assert_eq!(limits(), [-2, -2]);
}

mod needs_actions {
    use super::*;

    const OF_VM: &str = "virtual_machine_id = opennebula_virtual_machine.vm.id";

    /// Another host in the default cluster.
    fn second_host(case: &Case) -> HostId {
        let arguments = serde_json::json!([case.name("spare"), "dummy", "dummy", -1]);
        let id = case.cloud.allocate::<Host>(arguments);
        case.cloud
            .wait_until(id, |host| host.state() == HostState::Monitored);
        id
    }

    #[test]
    fn a_host_is_drained_to_another_or_by_the_scheduler() {
        let case = Case::new();
        let hosts = spare_host("a") + &spare_host("b");
        let vms = |lines: &str| {
            let lines = format!("depends_on = [opennebula_host.a, opennebula_host.b]; {lines}");
            hosts.clone()
                + &small_vm("vm", &lines)
                + &small_vm("off", &format!(r#"desired_state = "poweroff"; {lines}"#))
        };
        case.apply(&vms("host_id = opennebula_host.a.id"));
        case.apply(&vms(""));
        let counts = || {
            ["a", "b"].map(|name| {
                case.object::<Host>(&format!("opennebula_host.{name}"))
                    .vms()
                    .len()
            })
        };
        invoke(
            &case,
            "host_drain",
            "host_id = opennebula_host.a.id; to_host_id = opennebula_host.b.id",
        )
        .succeeded();
        assert_eq!(counts(), [0, 2]);
        invoke(&case, "host_drain", "host_id = opennebula_host.b.id").succeeded();
        assert_eq!(
            (counts(), case.object::<Vm>(VM).is_running()),
            ([0, 0], true)
        );
        case.assert_empty_plan();
    }

    #[test]
    fn sandbox_only_a_vm_that_cannot_move_is_named_and_holds_up_no_other() {
        let case = Case::new();
        case.apply(&(small_vm("vm", r#"sched_requirements = "ID = 0""#) + &small_vm("free", "")));
        let spare = second_host(&case);
        let stuck = format!("virtual machine {}:", case.id::<Vm>(VM));
        invoke(&case, "host_drain", "host_id = 0")
            .failed()
            .assert_error(&[&stuck, "SCHED_REQUIREMENTS"]);
        assert_eq!(
            case.cloud.object(spare).vms(),
            [case.id("opennebula_virtual_machine.free")]
        );
        assert_eq!(case.object::<Vm>(VM).field("RESCHED"), Some("0"));
    }

    #[test]
    fn a_suspended_vm_is_drained_only_to_a_named_host() {
        let case = Case::new();
        let lines = r#"desired_state = "suspended"; host_id = opennebula_host.a.id"#;
        case.apply(&(spare_host("a") + &spare_host("b") + &small_vm("vm", lines)));
        let from = "host_id = opennebula_host.a.id";
        invoke(&case, "host_drain", from)
            .failed()
            .assert_error(&["It is suspended", "name a host"]);
        let to = format!("{from}; to_host_id = opennebula_host.b.id");
        invoke(&case, "host_drain", &to).succeeded();
        assert_eq!(
            case.object::<Host>("opennebula_host.b").vms(),
            [case.id(VM)]
        );
    }

    #[test]
    fn sandbox_only_a_drain_waits_for_the_schedulers_next_round() {
        for version in [Version::V6_10, Version::V7_4] {
            let case = Case::on_sandbox(Options {
                version,
                ..Options::default()
            });
            case.apply(&small_vm("vm", ""));
            let spare = second_host(&case);
            for _ in 0..20 {
                case.cloud.sandbox().fail_next(DriverAction::Dispatch);
            }
            invoke(&case, "host_drain", "host_id = 0").succeeded();
            assert_eq!(case.cloud.object(spare).vms(), [case.id(VM)]);
        }
    }

    #[test]
    fn sandbox_only_a_command_runs_once_and_fails_the_action_if_it_fails() {
        let case = Case::new();
        case.apply(&small_vm("vm", ""));
        let exec = |lines: &str| {
            invoke(
                &case,
                "virtual_machine_exec",
                &format!("{OF_VM}; command = \"true\"; {lines}"),
            )
        };
        case.cloud.lose_reply("one.vm.exec");
        let calls = case.cloud.calls_during(|| drop(exec("").succeeded()));
        assert_eq!(
            calls.iter().filter(|call| *call == "one.vm.exec").count(),
            1
        );
        case.assert_empty_plan();

        case.cloud.sandbox().fail_next(DriverAction::GuestCommand);
        exec("")
            .failed()
            .assert_error(&["status 1", "the command failed"]);
        case.cloud.sandbox().fail_next(DriverAction::Exec);
        exec("").failed().assert_error(&["QEMU agent"]);
        exec(r#"interpreter = ["it's"]"#)
            .failed()
            .assert_error(&["only words"]);
    }

    #[test]
    fn sandbox_only_an_old_server_is_named_for_a_command() {
        let case = Case::on_sandbox(Options {
            version: Version::V6_10,
            ..Options::default()
        });
        case.apply(&small_vm("vm", ""));
        invoke(
            &case,
            "virtual_machine_exec",
            &format!("{OF_VM}; command = \"true\""),
        )
        .failed()
        .assert_error(&["needs OpenNebula 7.2", "6.10"]);
    }

    #[test]
    fn each_example_of_these_actions_plans() {
        let case = Case::new();
        for name in [
            "host_drain",
            "virtual_machine_exec",
            "virtual_machine_restore",
            "virtual_machine_revert",
        ] {
            let example =
                crate::examples::load(&format!("actions/opennebula_{name}/action.tf"), "");
            assert!(example.contains(&format!("action \"opennebula_{name}\"")));
            case.plan(&example);
        }
    }
}
