//! A whole configuration through create, update and destroy, with a fault at one call of each.
//!
//! A seeded sample runs by default, and `cargo xtask test --all-faults faults::` tries every call.

use std::process::{Command, Stdio};
use std::time::Duration;

use opennebula_client::kind::{Image, Network, SecurityGroup, Vm, VmTemplate};
use opennebula_client::{Kind, UserId};
use opennebula_sandbox::{Disruption, Trigger};

use crate::machines::summary;
use crate::rig::Case;

const SAMPLE: usize = 2;

const CONFIG: &str = r#"
resource "opennebula_image" "root" {
  name         = "acc-root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 8
}

resource "opennebula_image" "copy" {
  name             = "acc-copy"
  datastore_id     = 1
  clone_from_image = opennebula_image.root.id
}

resource "opennebula_security_group" "fw" {
  name = "acc-fw"
  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = 80 + local.step
  }
}

resource "opennebula_virtual_network" "lan" {
  name = "acc-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "10.0.0.1"
  size               = 50 * local.step
  hold_ips           = ["10.0.0.4${local.step}"]
}

resource "opennebula_template" "base" {
  name   = "acc-base"
  cpu    = 0.01
  memory = 8
}

resource "opennebula_virtual_machine" "vm" {
  name        = "acc-vm"
  template_id = opennebula_template.base.id
  memory      = 8 * local.step
  permissions = "6${local.step}0"
  context     = { STEP = local.step }
  tags        = { "step${local.step}" = "yes" }
  disk {
    image_id = opennebula_image.root.id
    size     = 8 * local.step
  }
  disk {
    image_id = opennebula_image.copy.id
    target   = local.step == 1 ? "vdb" : "vdc"
  }
  nic {
    network_id      = opennebula_virtual_network_address_range.lan.virtual_network_id
    ip              = "10.0.0.${local.step}"
    security_groups = [opennebula_security_group.fw.id]
  }
}
"#;

fn steps() -> [String; 3] {
    let step = |number: u8| format!("{CONFIG}locals {{ step = {number} }}\n");
    [step(1), step(2), String::new()]
}

/// What the cloud holds, apart from IDs.
fn census(case: &Case) -> Vec<String> {
    fn all<K: Kind>(
        case: &Case,
        describe: impl Fn(&opennebula_client::Object<K>) -> String,
    ) -> Vec<String> {
        let mut pool = case.cloud.call(case.cloud.client.fresh_pool::<K>());
        pool.retain(|object| object.name.starts_with(&case.cloud.prefix));
        let mut lines: Vec<_> = pool
            .iter()
            .map(|object| format!("{} {}", K::NOUN, describe(&case.cloud.object(object.id))))
            .collect();
        lines.sort();
        lines
    }
    let vms = all::<Vm>(case, |vm| {
        let fields = [
            "TEMPLATE/MEMORY",
            "TEMPLATE/CONTEXT/STEP",
            "USER_TEMPLATE/STEP1",
            "USER_TEMPLATE/STEP2",
        ]
        .map(|path| vm.field(path));
        let (disks, nics) = (
            summary(vm.disks(), &["TARGET", "SIZE"]),
            summary(vm.nics(), &["IP"]),
        );
        format!(
            "{} {:?} {fields:?} {disks:?} {nics:?}",
            vm.state_name(),
            vm.permissions
        )
    });
    let networks = all::<Network>(case, |network| {
        let ranges = network.ranges();
        format!(
            "{:?}",
            summary(
                ranges.iter().map(|range| &range.attributes),
                &["SIZE", "USED_LEASES"]
            )
        )
    });
    let groups = all::<SecurityGroup>(case, |group| summary(group.rules(), &["RANGE"]).join(" "));
    [
        vms,
        networks,
        groups,
        all::<Image>(case, |image| image.state().to_string()),
        all::<VmTemplate>(case, |_| String::new()),
    ]
    .concat()
}

/// Applies with a fault at the apply's call `number`. A call that hangs is met with Ctrl-C.
fn apply_with_fault(case: &Case, config: &str, number: u64, fault: Disruption) {
    let sandbox = case.cloud.sandbox();
    let last = sandbox.call_count() + number;
    sandbox.disrupt(Trigger::Call(last), fault);
    case.configure(config);
    let mut apply = case.command(&["apply", "-auto-approve"]);
    let mut tool = apply
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while fault == Disruption::ActThenHang && tool.try_wait().unwrap().is_none() {
        if sandbox
            .wait_for(&Trigger::Call(last), Duration::from_millis(50))
            .is_some()
        {
            Command::new("kill")
                .args(["-INT", &tool.id().to_string()])
                .status()
                .unwrap();
            break;
        }
    }
    tool.wait().unwrap();
    // Waits take a varying number of calls, so the fault may still be to come.
    while sandbox.call_count() < last {
        let client = case.cloud.client.within(Duration::from_millis(200));
        case.cloud
            .call(async { Ok(client.info(UserId::new(0)).await.is_ok()) });
    }
}

fn sweep(fault: Disruption, seed: u64) {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    let faultless = steps().map(|config| {
        let before = sandbox.call_count();
        case.try_apply(&config).succeeded();
        (sandbox.call_count() - before, census(&case))
    });
    let most = faultless.iter().map(|(calls, _)| *calls).max().unwrap();
    let mut rng = fastrand::Rng::with_seed(seed);
    let rounds: Vec<[u64; 3]> = match std::env::var_os("ACCEPTANCE_ALL_FAULTS") {
        Some(_) => (1..=most).map(|number| [number; 3]).collect(),
        None => (0..SAMPLE)
            .map(|_| faultless.each_ref().map(|(calls, _)| rng.u64(1..=*calls)))
            .collect(),
    };
    for numbers in rounds {
        for ((config, (_, expected)), number) in steps().iter().zip(&faultless).zip(numbers) {
            let start = sandbox.call_count();
            apply_with_fault(&case, config, number, fault);
            let call = sandbox
                .wait_for(&Trigger::Call(start + number), Duration::ZERO)
                .map(|call| call.method);
            if !case.try_apply(config).is_success() {
                case.try_apply(config).succeeded();
            }
            assert_eq!(
                &census(&case),
                expected,
                "after {fault:?} at call {number}, {call:?}"
            );
        }
    }
}

#[test]
fn sandbox_only_a_refused_call_loses_nothing() {
    sweep(Disruption::Refuse, 1);
}

#[test]
fn sandbox_only_a_lost_reply_makes_nothing_twice() {
    sweep(Disruption::DropReply, 2);
}

#[test]
#[cfg(unix)]
fn sandbox_only_ctrl_c_leaves_nothing_that_the_state_does_not_know() {
    sweep(Disruption::ActThenHang, 3);
}
