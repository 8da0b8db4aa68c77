//! Transient states and failing drivers, which the recordings do not show.

use std::time::Duration;

use opennebula_sandbox::{DriverAction, Options, Sandbox};
use serde_json::{Value, json};

use crate::client::{ADMIN, call, texts};

const STEP: Duration = Duration::from_secs(3600);
const RUNNING: &str = "3/3";

/// A cloud in which time passes only when the test says so, with the VM 0.
struct Cloud(Sandbox);

impl Cloud {
    fn with_pending_vm(extra: &str) -> Self {
        let cloud = Self(
            Sandbox::start(Options {
                delay: STEP,
                ..Options::default()
            })
            .unwrap(),
        );
        cloud.ok(
            "vm.allocate",
            json!([format!("CPU=1\nMEMORY=64\n{extra}"), false]),
        );
        cloud
    }

    fn with_running_vm() -> Self {
        let cloud = Self::with_pending_vm("");
        assert_eq!(
            [cloud.state(), cloud.step(), cloud.step(), cloud.step()],
            ["1/0", "3/1", "3/2", RUNNING]
        );
        cloud
    }

    fn call(&self, method: &str, params: &Value) -> Value {
        call(&self.0, ADMIN, &format!("one.{method}"), params)
    }

    fn ok(&self, method: &str, params: Value) -> Value {
        let reply = self.call(method, &params);
        assert_eq!(reply[0], true, "{reply}");
        reply[1].clone()
    }

    fn read(&self, kind: &str, path: &str) -> String {
        texts(
            self.ok(&format!("{kind}.info"), json!([0]))
                .as_str()
                .unwrap(),
            path,
        )
        .join(",")
    }

    fn state(&self) -> String {
        format!(
            "{}/{}",
            self.read("vm", "STATE"),
            self.read("vm", "LCM_STATE")
        )
    }

    fn step(&self) -> String {
        self.0.advance(STEP);
        self.state()
    }
}

#[test]
fn a_failed_attach_shows_the_disk_and_then_takes_it_back() {
    let cloud = Cloud::with_running_vm();
    let attach = json!([0, "DISK=[TYPE=fs,SIZE=8]"]);
    cloud.0.set_failing(DriverAction::AttachDisk, true);
    cloud.ok("vm.attach", attach.clone());
    assert_eq!(
        [cloud.state(), cloud.read("vm", "TEMPLATE/DISK/SIZE")],
        ["3/17", "8"]
    );
    assert_eq!(cloud.call("vm.attach", &attach)[2], 2048);
    assert_eq!(
        cloud.call("vm.action", &json!(["terminate-hard", 0]))[2],
        2048
    );
    assert_eq!(
        [cloud.step(), cloud.read("vm", "TEMPLATE/DISK/SIZE")],
        [RUNNING, ""]
    );
    assert_ne!(cloud.read("vm", "USER_TEMPLATE/ERROR"), "");
}

#[test]
fn a_failed_poweroff_returns_to_running() {
    let cloud = Cloud::with_running_vm();
    cloud.0.set_failing(DriverAction::Shutdown, true);
    cloud.ok("vm.action", json!(["poweroff", 0]));
    assert_eq!([cloud.state(), cloud.step()], ["3/18", RUNNING]);
}

#[test]
fn a_failed_boot_can_be_tried_again() {
    let cloud = Cloud::with_pending_vm("");
    cloud.0.set_failing(DriverAction::Deploy, true);
    assert_eq!(
        [cloud.step(), cloud.step(), cloud.step()],
        ["3/1", "3/2", "3/36"]
    );
    cloud.0.set_failing(DriverAction::Deploy, false);
    cloud.ok("vm.recover", json!([0, 2]));
    assert_eq!(cloud.step(), RUNNING);
}

#[test]
fn a_hard_terminate_overtakes_a_slow_shutdown() {
    let cloud = Cloud::with_running_vm();
    cloud.0.set_action_delay(DriverAction::Shutdown, STEP * 4);
    cloud.ok("vm.action", json!(["terminate", 0]));
    assert_eq!(cloud.step(), "3/12");
    cloud.ok("vm.action", json!(["terminate-hard", 0]));
    assert_eq!(
        [cloud.step(), cloud.step(), cloud.step()],
        ["3/11", "6/0", "6/0"]
    );
}

#[test]
fn a_vm_that_fits_nowhere_waits_until_it_does() {
    let cloud = Cloud::with_pending_vm("SCHED_REQUIREMENTS=\"ID=7\"");
    assert_eq!(cloud.step(), "1/0");
    assert!(
        cloud
            .read("vm", "USER_TEMPLATE/SCHED_MESSAGE")
            .contains("Cannot dispatch VM")
    );
    cloud.ok(
        "vm.update",
        json!([0, "SCHED_REQUIREMENTS=\"NAME=dum*\"", 1]),
    );
    cloud.0.advance(STEP * 4);
    assert_eq!(cloud.state(), RUNNING);
}

#[test]
fn a_network_gets_its_ranges_late_and_a_faulty_one_fails_it() {
    let cloud = Cloud::with_pending_vm("");
    let ranges = "AR=[TYPE=IP4,IP=10.0.0.1,SIZE=4]\nAR=[TYPE=IP4]";
    cloud.ok(
        "vn.allocate",
        json!([format!("NAME=n\nVN_MAD=bridge\n{ranges}"), -1]),
    );
    assert_eq!(
        [cloud.read("vn", "STATE"), cloud.read("vn", "AR_POOL/AR/IP")],
        ["2", ""]
    );
    assert_eq!(
        cloud.call("vn.hold", &json!([0, "LEASES=[IP=10.0.0.1]"]))[2],
        2048
    );
    assert_eq!(cloud.call("vn.delete", &json!([0]))[2], 2048);
    cloud.step();
    assert_eq!(
        [cloud.read("vn", "STATE"), cloud.read("vn", "AR_POOL/AR/IP")],
        ["5", "10.0.0.1"]
    );
}

#[test]
fn an_image_whose_deletion_fails_goes_only_by_force() {
    let cloud = Cloud::with_pending_vm("");
    cloud.0.set_failing(DriverAction::DeleteImage, true);
    cloud.ok("image.allocate", json!(["NAME=a\nSIZE=1", 1]));
    assert_eq!(cloud.read("image", "STATE"), "4");
    cloud.step();
    cloud.ok("image.delete", json!([0, false]));
    assert_eq!(cloud.read("image", "STATE"), "7");
    cloud.step();
    assert_eq!(cloud.read("image", "STATE"), "5");
    cloud.ok("image.delete", json!([0, true]));
    assert_eq!(cloud.call("image.info", &json!([0]))[2], 1024);
}
