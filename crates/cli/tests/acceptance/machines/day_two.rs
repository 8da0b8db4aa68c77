//! Power, resizing, waiting for the guest, PCI devices and write-only secrets.

use opennebula_client::kind::{Vm, VmTemplate};
use opennebula_client::{VmAction, VmState};
use serde_json::json;

use super::{VM, put, resource, small_vm, summary};
use crate::rig::Case;

const STATES: [&str; 5] = ["running", "poweroff", "suspended", "undeployed", "stopped"];

#[test]
fn each_desired_state_is_reached_from_every_other() {
    let case = Case::new();
    // Between them, the four VMs make all twenty moves.
    let goal = |stride: usize, round: usize| STATES[stride * (round + 1) % 5];
    for round in 0..6 {
        let vm = |stride| {
            small_vm(
                &format!("vm{stride}"),
                &format!("desired_state = {:?}", goal(stride, round)),
            )
        };
        case.apply(&(1..5).map(vm).collect::<String>());
        for stride in 1..5 {
            let vm = case.object::<Vm>(&format!("{VM}{stride}"));
            assert_eq!(vm.state_name().to_lowercase(), goal(stride, round));
        }
    }
}

#[test]
fn a_desired_state_undoes_drift_and_lets_a_sleeping_vm_change() {
    let case = Case::new();
    let running = small_vm("vm", r#"desired_state = "running""#);
    case.apply(&running);
    assert_eq!(
        (&case.state(VM)["host_id"], &case.state(VM)["hostname"]),
        (&json!(0), &json!("dummy"))
    );
    put(&case, VM, VmAction::Suspend, VmState::Suspended);
    assert_eq!(
        case.plan(&running).report.changes(),
        [(VM, "update")].into()
    );
    let changed = small_vm(
        "vm",
        r#"desired_state = "suspended"; disk { volatile_type = "swap"; size = 8 }"#,
    );
    case.apply(&changed).assert_warning(&["for a while"]);
    let vm = case.object::<Vm>(VM);
    assert_eq!((vm.state(), vm.disks().count()), (VmState::Suspended, 1));
}

#[test]
fn a_vm_with_room_is_resized_without_a_restart_if_its_driver_can() {
    let case = Case::new();
    let vm = |vcpu: u8, memory: u8| {
        resource(
            "virtual_machine",
            "vm",
            &format!("cpu = 0.01; vcpu = {vcpu}; memory = {memory}; vcpu_max = 4; memory_max = 64"),
        )
    };
    case.apply(&vm(1, 8));
    let is_live = case
        .cloud
        .call(case.cloud.client.resizes_live(&case.object(VM)));
    let warnings = case.apply(&vm(2, 32)).warnings();
    assert_eq!(
        warnings.iter().any(|warning| warning.contains("restarts")),
        !is_live
    );
    let held = case.object::<Vm>(VM);
    assert_eq!(
        [held.field("TEMPLATE/VCPU"), held.field("TEMPLATE/MEMORY")],
        [Some("2"), Some("32")]
    );
    const POWEROFF: &str = "19";
    let mut records = held.xml().all("HISTORY_RECORDS/HISTORY");
    assert_eq!(
        records.all(|record| record.field("ACTION") != Some(POWEROFF)),
        is_live
    );
    case.plan_fails(&vm(8, 32)).assert_error(&["vcpu_max"]);
}

#[test]
fn creation_waits_for_the_guests_report() {
    let case = Case::new();
    // Without one, a stock host is known never to report. A real cloud may have no OneGate to give one for.
    let token = if case.cloud.is_real() { "NO" } else { "YES" };
    let vm = |name: &str, limit: &str| {
        small_vm(
            name,
            &format!(
                r#"wait_for = "{name}"; context = {{ TOKEN = "{token}" }}; timeouts {{ create = "{limit}" }}"#
            ),
        )
    };
    case.apply_fails(&vm("ready", "5s"))
        .assert_error(&["REPORT_READY"]);
    let silent = case.id::<Vm>("opennebula_virtual_machine.ready");
    let cloud = &case.cloud;
    std::thread::scope(|scope| {
        // As OneGate would for the guests.
        scope.spawn(|| {
            for (name, report) in [("ready", "READY=YES"), ("address", "GUEST_IP=192.0.2.7")] {
                let booted = || {
                    cloud
                        .named::<Vm>(name)
                        .into_iter()
                        .find(|vm| vm.id != silent && vm.is_running())
                };
                let pause = |_| std::thread::sleep(std::time::Duration::from_millis(200));
                let vm = (0..900).map(pause).find_map(|()| booted()).unwrap();
                cloud.rpc("one.vm.update", json!([vm.id.get(), report, 1]));
            }
        });
        case.try_apply(&(vm("ready", "3m") + &vm("address", "3m")))
            .succeeded();
        let reports = [("ready", "READY"), ("address", "GUEST_IP")];
        assert!(
            reports
                .iter()
                .all(|(name, key)| cloud.named::<Vm>(name)[0].user_template().contains(key))
        );
    });
    case.assert_empty_plan();
}

#[test]
fn a_change_of_context_reboots_or_recreates_when_asked_to() {
    let case = Case::new();
    let vm = |way: &str, context: &str| {
        small_vm("vm", &format!("on_context_change = {way:?}; {context}"))
    };
    case.apply(&vm("recreate", ""));
    assert_eq!(
        case.apply(&vm("recreate", "context = { A = 1 }")).changes(),
        [(VM, "replace")].into()
    );
    let report = case.apply(&vm("reboot", "context = { A = 2 }"));
    assert_eq!(
        report.assert_warning(&["reboots"]).changes(),
        [(VM, "update")].into()
    );
    assert_eq!(case.object::<Vm>(VM).field("TEMPLATE/CONTEXT/A"), Some("2"));
}

/// It takes the dummy host's two USB controllers, so no other test may.
#[test]
fn pci_devices_come_and_go_with_an_announced_restart() {
    let case = Case::new();
    let vm = |addresses: &[&str]| {
        let blocks: Vec<_> = addresses
            .iter()
            .map(|address| format!("pci {{ short_address = {address:?} }}"))
            .collect();
        small_vm("vm", &blocks.join("; "))
    };
    case.apply(&vm(&["00:06.0"]));
    for addresses in [&["00:06.1", "00:06.0"][..], &["00:06.1"]] {
        case.apply(&vm(addresses))
            .assert_warning(&["restarts", "`pci`"]);
        let held = case.object::<Vm>(VM);
        let mut attached = summary(held.template.vectors("PCI"), &["SHORT_ADDRESS"]);
        attached.reverse();
        assert_eq!(
            (attached, held.is_running()),
            (addresses.iter().map(ToString::to_string).collect(), true)
        );
    }
}

#[test]
fn needs_write_only_values_reach_the_server_and_nothing_else() {
    let case = Case::new();
    let config = |version: u8, key: &str, plain: u8| {
        let lines = format!(
            r#"cpu = 0.01; memory = 8; context = {{ PLAIN = {plain} }}; context_wo = {{ {key} = "${{var.secret}}{version}" }}; context_wo_version = {version}
            graphics {{ type = "VNC"; listen = "0.0.0.0"; password_wo = "${{var.secret}}{version}"; password_wo_version = {version} }}"#
        );
        let lookups = ["virtual_machine", "template"].map(|kind| {
            format!("data \"opennebula_{kind}\" \"it\" {{ id = opennebula_{kind}.vm.id }}\n")
        });
        let resources = ["virtual_machine", "template"].map(|kind| resource(kind, "vm", &lines));
        format!(
            "variable \"secret\" {{ ephemeral = true }}\n{}{}",
            resources.concat(),
            lookups.concat()
        )
    };
    case.set_env("TF_VAR_secret", Some("hunter"));
    let held = || {
        let templates = [
            case.object::<Vm>(VM).template,
            case.object::<VmTemplate>("opennebula_template.vm").template,
        ];
        let paths = [
            ("CONTEXT", "OLD"),
            ("CONTEXT", "NEW"),
            ("GRAPHICS", "PASSWD"),
        ];
        templates.map(|template| {
            paths
                .map(|(name, key)| template.vector(name).unwrap().get(key).unwrap_or("-"))
                .join(" ")
        })
    };
    case.apply(&config(1, "old", 1));
    case.apply(&config(1, "old", 2));
    assert_eq!(held(), ["hunter1 - hunter1"; 2]);
    assert!(
        !case.plan(&config(2, "new", 2)).json["resource_changes"]
            .to_string()
            .contains("hunter")
    );
    case.apply(&config(2, "new", 2));
    assert_eq!(held(), ["- hunter2 hunter2"; 2]);
    assert!(!case.state_file().to_string().contains("hunter"));
}
