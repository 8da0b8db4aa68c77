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

    /// With the VM running on a new host that has this driver.
    fn on_host(driver: &str, extra: &str) -> Self {
        let cloud = Self::with_pending_vm(extra);
        let host = cloud.ok("host.allocate", json!(["other", driver, driver, -1]));
        cloud.ok("vm.deploy", json!([0, host, false, -1, ""]));
        assert_eq!([cloud.step(), cloud.step()], ["3/2", RUNNING]);
        cloud
    }

    fn disks(&self) -> String {
        self.read("vm", "TEMPLATE/DISK/SIZE")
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

#[test]
fn a_deaf_guest_keeps_its_disk_until_it_is_off() {
    let cloud = Cloud::with_pending_vm("DISK=[TYPE=fs,SIZE=8]");
    cloud.0.advance(STEP * 3);
    cloud.0.set_failing(DriverAction::Unplug, true);
    cloud.ok("vm.detach", json!([0, 0]));
    assert_eq!([cloud.step(), cloud.disks()], [RUNNING, "8"]);
    cloud.ok("vm.action", json!(["poweroff", 0]));
    cloud.step();
    cloud.ok("vm.detach", json!([0, 0]));
    assert_eq!([cloud.step(), cloud.disks()], ["8/0", ""]);
}

#[test]
fn a_single_failure_spares_the_next_attempt() {
    let cloud = Cloud::with_running_vm();
    cloud.0.fail_next(DriverAction::AttachDisk);
    for disks in ["", "8"] {
        cloud.ok("vm.attach", json!([0, "DISK=[TYPE=fs,SIZE=8]"]));
        assert_eq!([cloud.step(), cloud.disks()], [RUNNING, disks]);
    }
}

#[test]
fn a_running_container_takes_no_disk_and_no_resize() {
    let cloud = Cloud::on_host("lxc", "");
    assert_eq!(
        cloud.call("vm.resize", &json!([0, "MEMORY=128", false]))[2],
        2048
    );
    cloud.ok("vm.attach", json!([0, "DISK=[TYPE=fs,SIZE=8]"]));
    assert_eq!([cloud.step(), cloud.disks()], [RUNNING, ""]);
}

#[test]
fn a_pinned_vm_takes_no_live_resize() {
    let cloud = Cloud::on_host("kvm", "TOPOLOGY=[PIN_POLICY=THREAD]");
    let reply = cloud.call("vm.resize", &json!([0, "MEMORY=128", false]));
    assert!(reply[1].as_str().unwrap().contains("pinned"), "{reply}");
}

#[test]
fn only_some_drivers_keep_snapshots_over_a_poweroff() {
    for (driver, left) in [("kvm", "before"), ("dummy", "")] {
        let cloud = Cloud::on_host(driver, "");
        cloud.ok("vm.snapshotcreate", json!([0, "before"]));
        cloud.step();
        cloud.ok("vm.action", json!(["poweroff", 0]));
        cloud.step();
        assert_eq!(cloud.read("vm", "TEMPLATE/SNAPSHOT/NAME"), left);
    }
}

#[test]
fn context_files_cannot_be_sent_back_as_they_are_stored() {
    let cloud = Cloud::with_pending_vm("CONTEXT=[A=a]");
    cloud.ok(
        "image.allocate",
        json!(["NAME=f\nTYPE=CONTEXT\nPATH=/var/tmp/f", 2]),
    );
    let update = |keys: &str, mode: i32| {
        let reply = cloud.call(
            "vm.updateconf",
            &json!([0, format!("CONTEXT=[{keys}]"), mode]),
        );
        if reply[0] == true {
            Some(cloud.read("vm", "TEMPLATE/CONTEXT/FILES_DS"))
        } else {
            None
        }
    };
    let named = r#"FILES_DS="$FILE[IMAGE=\"f\"]""#;
    assert_eq!(update(named, 1), None, "the image is not ready");
    cloud.0.advance(STEP * 3);
    let stored = update(named, 0).unwrap();
    assert!(stored.ends_with(":'f' "), "{stored}");
    assert_eq!(update(&format!("FILES_DS=\"{stored}\""), 0), None);
    cloud.step();
    assert_eq!(update("A=b", 1), Some(stored));
    cloud.step();
    assert_eq!(update("A=c", 0).unwrap(), "");
}

#[test]
fn a_user_repeats_each_restricted_value_in_the_vectors_that_are_sent() {
    let cloud = Cloud(Sandbox::start(Options::default()).unwrap());
    let disk = "DISK=[TYPE=fs,SIZE=8,TOTAL_IOPS_SEC=5]\n";
    let base = format!("NAME=t\nCPU=1\nMEMORY=64\n{disk}CONTEXT=[FILES=f]\nRAW=[DATA=d]");
    cloud.ok("template.allocate", json!([base]));
    cloud.ok(
        "template.chmod",
        json!([0, 1, 1, 0, 1, 0, 0, 1, 0, 0, false]),
    );
    cloud.ok("user.allocate", json!(["ann", "secret", "core", [1]]));
    let may = |method, params| call(&cloud.0, "ann:secret", method, &params)[0] == true;
    let may_launch = |extra: &str| {
        may(
            "one.template.instantiate",
            json!([0, "", true, extra, false]),
        )
    };
    assert!(!may_launch("DISK=[TYPE=fs,SIZE=9]") && !may_launch(&disk.repeat(2)));
    assert!(may_launch(&format!("DISK=[TYPE=fs,SIZE=9]\n{disk}")));
    let may_send = |sent: &str, mode: i32| may("one.vm.updateconf", json!([0, sent, mode]));
    assert!(!may_send("CONTEXT=[A=a]", 1) && !may_send("RAW=[TYPE=lxc]", 1));
    assert!(may_send("CONTEXT=[A=a,FILES=f]", 0));
    assert_eq!(cloud.read("vm", "TEMPLATE/RAW/DATA"), "");
}
