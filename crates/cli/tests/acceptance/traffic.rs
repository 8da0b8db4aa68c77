//! How much the provider asks of the server: calls and bytes, never times.

use std::time::Duration;

use opennebula_client::kind::Vm;
use opennebula_sandbox::{CallRecord, DriverAction, Options};
use serde_json::json;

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
