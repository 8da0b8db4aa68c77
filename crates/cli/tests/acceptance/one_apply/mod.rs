//! One apply is enough, whatever interrupts it or changes along with it.

use opennebula_client::Holder;
use opennebula_client::kind::{Network, Vm};

use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

#[test]
fn fractional_cpu_changes_after_apply() {
    let case = Case::new();
    case.apply(&resource(
        "virtual_machine",
        "vm",
        "cpu = 1 / 3; memory = 8",
    ));
    assert!((case.object::<Vm>(VM).cpu() - 1.0 / 3.0).abs() < 0.01);
}

#[test]
fn held_range_update_crashes_oned() {
    let case = Case::new();
    let edit = |gateway: &str| {
        resource("virtual_network", "lan", "")
            + &format!(
                r#"resource "opennebula_virtual_network_address_range" "lan" {{
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 16
  hold_ips           = ["192.0.2.11"]
  custom             = {{ GATEWAY = "{gateway}" }}
}}
"#
            )
    };
    case.apply(&edit("192.0.2.1"));
    let network = case.id::<Network>("opennebula_virtual_network.lan");
    case.cloud
        .call(case.cloud.client.network_hold(network, "192.0.2.20", None));
    case.apply(&edit("192.0.2.2"));

    let range = case.cloud.object(network).range(0).unwrap();
    assert_eq!(range.attributes.get("GATEWAY"), Some("192.0.2.2"));
    let holds = range
        .leases
        .iter()
        .filter(|lease| lease.holder == Holder::Hold);
    let holds = Vec::from_iter(holds.filter_map(|lease| lease.ip.as_deref()));
    assert_eq!(holds, ["192.0.2.11", "192.0.2.20"]);
}

#[test]
fn sandbox_only_lost_updateconf_reply_fails() {
    let case = Case::new();
    let edit = |stage: u8| small_vm("vm", &format!("context = {{ STAGE = {stage} }}"));
    case.apply(&edit(1));
    case.cloud.lose_reply("one.vm.updateconf");
    let calls = case.cloud.calls_during(|| drop(case.apply(&edit(2))));
    assert_eq!(
        calls
            .iter()
            .filter(|call| *call == "one.vm.updateconf")
            .count(),
        1
    );
    assert_eq!(case.object::<Vm>(VM).context("STAGE"), Some("2"));
}

#[cfg(unix)]
#[test]
fn sandbox_only_sigterm_loses_vm() {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use opennebula_sandbox::{DriverAction, Trigger};

    let case = Case::new();
    let (sandbox, hour) = (case.cloud.sandbox(), Duration::from_secs(3600));
    sandbox.set_action_delay(DriverAction::Deploy, hour);
    case.configure(&small_vm("vm", ""));
    let mut apply = case.command(&["apply", "-auto-approve"]);
    let apply = apply
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut apply = apply.spawn().unwrap();
    sandbox
        .wait_for(
            &Trigger::Method("one.vm.allocate".into()),
            Duration::from_secs(120),
        )
        .unwrap();
    let signal = Command::new("kill")
        .args(["-TERM", "--", &format!("-{}", apply.id())])
        .status();
    assert!(signal.unwrap().success() && !apply.wait().unwrap().success());
    assert_eq!(case.id::<Vm>(VM), case.cloud.named::<Vm>("vm")[0].id);
    sandbox.advance(hour);
}
