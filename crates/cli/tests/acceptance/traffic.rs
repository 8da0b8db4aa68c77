//! How much the provider asks of the server: calls and bytes, never times.

use std::thread;
use std::time::{Duration, Instant};

use opennebula_client::kind::Vm;
use opennebula_sandbox::{CallRecord, DriverAction, Options};
use serde_json::json;

use crate::machines::resource;
use crate::rig::Case;

fn vms(count: usize, more: &str) -> String {
    format!(
        "resource \"opennebula_virtual_machine\" \"vm\" {{\n count = {count}\n \
         name = \"acc-${{count.index}}\"\n cpu = 0.01\n memory = 8\n {more}\n}}\n"
    )
}

fn empty_plan(case: &Case) -> Vec<CallRecord> {
    let before = case.cloud.sandbox().call_count();
    case.assert_empty_plan();
    let mut calls = case.cloud.sandbox().calls();
    calls.retain(|call| call.number > before);
    calls
}

fn bytes(calls: &[CallRecord]) -> usize {
    let each = calls.iter().map(|c| c.request_bytes + c.reply_bytes);
    each.sum()
}

#[test]
fn sandbox_only_a_plan_reads_what_it_manages_in_few_calls() {
    let case = Case::new();
    let on_hold = "pending = true";
    case.try_apply(&vms(1, on_hold)).succeeded();
    let alone = bytes(&empty_plan(&case));

    let mut state = case.state_file();
    let first = state["resources"][0]["instances"][0].clone();
    let allocate = |index| {
        let template = format!(
            "NAME={}\nCPU=0.01\nMEMORY=8",
            case.name(&format!("{index}"))
        );
        let mut copy = first.clone();
        copy["index_key"] = json!(index);
        let id = case.cloud.allocate::<Vm>(json!([template, true]));
        copy["attributes"]["id"] = json!(id.to_string());
        copy
    };
    let others: Vec<_> = (1..200).map(allocate).collect();
    let crowded = bytes(&empty_plan(&case));
    assert!(crowded <= alone * 2, "{crowded} bytes against {alone}");

    let own_state = std::fs::read(case.path().join("terraform.tfstate")).unwrap();
    let instances = state["resources"][0]["instances"].as_array_mut().unwrap();
    instances.extend(others);
    let write_state = |text: &[u8]| std::fs::write(case.path().join("terraform.tfstate"), text);
    write_state(state.to_string().as_bytes()).unwrap();
    case.configure(&vms(200, on_hold));
    let calls = empty_plan(&case);
    assert!(calls.len() <= 20, "{calls:#?}");
    // A few VMs are read twice, while the reading ahead starts.
    assert!(bytes(&calls) <= alone * 250, "{calls:#?}");
    write_state(&own_state).unwrap();
}

#[test]
fn sandbox_only_waiting_vms_share_their_polls() {
    let case = Case::on_sandbox(Options {
        delays: [(DriverAction::Deploy, Duration::from_secs(3))].into(),
        ..Options::default()
    });
    case.configure(&vms(20, ""));
    let mut methods = case.cloud.calls_during(|| {
        case.run(&["apply", "-auto-approve", "-parallelism=20"])
            .succeeded();
    });
    methods.retain(|method| method != "one.vm.allocate");
    // Each VM polling for itself would make about 30 calls.
    assert!(
        methods.len() <= 20 * 6,
        "{} calls: {methods:?}",
        methods.len()
    );
    case.try_apply(&vms(0, "")).succeeded();
}

/// `count` of each kind of part, all of one kind in one whole.
fn parts(count: usize) -> String {
    let vm = "virtual_machine_id = opennebula_virtual_machine.vm.id";
    let network = r#"resource "opennebula_virtual_network" "lan" {
      name = "acc-lan"
      type = "dummy"
      bridge = "br0"
    }
    resource "opennebula_virtual_data_center" "all" { name = "acc-all" }
    "#;
    let each = [
        ("virtual_network_address_range", r#"virtual_network_id = opennebula_virtual_network.lan.id
            ip4 = "10.0.${count.index}.1"
            size = 100
            hold_ips = [for host in range(1, 11) : "10.0.${count.index}.${host}"]"#.to_owned()),
        ("group", "name = \"acc-${count.index}\"\ncan_create = [\"vm\"]\nexclude_from_default_vdc = true".to_owned()),
        ("group_quotas", "group_id = opennebula_group.it[count.index].id\nvm { vms = 1 }".to_owned()),
        ("virtual_data_center_group", "group_id = opennebula_group.it[count.index].id\nvirtual_data_center_id = opennebula_virtual_data_center.all.id".to_owned()),
        ("acl", "user = \"@1\"\nresource = \"IMAGE/#${count.index}\"\nrights = \"USE\"".to_owned()),
        ("virtual_machine_disk", format!("{vm}\nvolatile_type = \"swap\"\nsize = 1")),
        ("virtual_machine_snapshot", format!("{vm}\nname = \"s${{count.index}}\"\ndepends_on = [opennebula_virtual_machine_disk.it]")),
        ("scheduled_action", format!("{vm}\naction = \"reboot\"\ntime = \"2036-01-01T00:00:00Z\"")),
    ];
    let resources = each.map(|(kind, lines)| {
        format!("resource \"opennebula_{kind}\" \"it\" {{\ncount = {count}\n{lines}\n}}\n")
    });
    crate::machines::small_vm("vm", "") + network + &resources.concat()
}

#[test]
fn sandbox_only_a_plan_reads_each_whole_once_for_all_its_parts() {
    let case = Case::new();
    case.try_apply(&parts(20)).succeeded();
    let calls = empty_plan(&case);
    let count = |method: &str| calls.iter().filter(|call| call.method == method).count();
    // The resource of the whole reads it too, and the groups share the default data center.
    for (method, most) in [
        ("one.vn.info", 2),
        ("one.vm.info", 2),
        ("one.acl.info", 1),
        ("one.vdc.info", 3),
        ("one.group.info", 40),
    ] {
        assert!(
            (1..=most).contains(&count(method)),
            "{} of {method}",
            count(method)
        );
    }
    // One at a time, each would read its network three times.
    let calls = case.cloud.sandbox().calls();
    let reads = calls
        .iter()
        .filter(|call| call.method == "one.vn.info")
        .count();
    assert!(reads <= 3 * 20 + 6, "{reads}");
    case.mark_settled();
}

#[test]
fn sandbox_only_vms_share_their_look_at_locked_images() {
    let case = Case::new();
    let lines = r#"type = "DATABLOCK"; datastore_id = 1; size = 8; lock = "MANAGE""#;
    let image = resource("image", "base", lines);
    case.apply(&image);
    case.configure(&(image.clone() + &vms(30, "")));
    let (sandbox, boot) = (case.cloud.sandbox(), Duration::from_secs(120));
    sandbox.set_action_delay(DriverAction::Deploy, boot);
    let count = |method: &str| {
        let calls = sandbox.calls();
        calls.iter().filter(|call| call.method == method).count()
    };
    let before = count("one.imagepool.info");
    thread::scope(|scope| {
        // All VMs end their boot at once, however slowly the tool starts them.
        scope.spawn(|| {
            let start = Instant::now();
            while count("one.vm.allocate") < 30 && start.elapsed() < boot {
                thread::sleep(Duration::from_millis(100));
            }
            thread::sleep(Duration::from_secs(1));
            sandbox.advance(boot);
        });
        case.run(&["apply", "-auto-approve", "-parallelism=30"])
            .succeeded();
    });
    let downloads = count("one.imagepool.info") - before;
    assert!(downloads <= 20, "{downloads} downloads");
    case.apply(&image.replace("MANAGE", "UNLOCK"));
}
