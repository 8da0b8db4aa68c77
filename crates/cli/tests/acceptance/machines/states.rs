//! VMs in each state that they can be in, and input that the server would mangle.

use opennebula_client::kind::Vm;
use opennebula_client::{LockLevel, VmAction, VmState};

use super::{VM, put, small_vm};
use crate::rig::Case;

for_both_roles!(
    a_pending_vm_waits_until_released,
    a_powered_off_vm_takes_changes_and_stays_off,
    destroy_finishes_from_every_resting_state,
    a_locked_vm_is_updated_and_stays_locked,
);

fn a_pending_vm_waits_until_released(case: &Case) {
    let swap = r#"disk { volatile_type = "swap"; size = 8 }"#;
    case.apply(&small_vm("vm", "pending = true"));
    assert_eq!(case.object::<Vm>(VM).state(), VmState::Hold);
    case.update_is_refused(&small_vm("vm", &format!("pending = true; {swap}")))
        .assert_error(&["HOLD", "pending = false"]);
    case.apply(&small_vm("vm", swap));
    let vm = case.object::<Vm>(VM);
    assert_eq!(
        (
            vm.is_running(),
            vm.disks().count(),
            &case.state(VM)["lcmstate"]
        ),
        (true, 1, &3.into())
    );
}

fn a_powered_off_vm_takes_changes_and_stays_off(case: &Case) {
    let vm = |word: &str, vcpu: u8, os: &str| {
        let graphics = format!(
            r#"graphics {{ type = "VNC"; listen = "0.0.0.0"; keymap = "{word}"; random_passwd = {} }}"#,
            vcpu == 3
        );
        small_vm(
            "vm",
            &format!(
                r#"vcpu = {vcpu}; tags = {{ word = "{word}" }}; context = {{ WORD = "{word}\n" }}; {graphics}; os {{ arch = "x86_64"; boot = " "; {os} }}"#
            ),
        )
    };
    case.apply(&vm("de", 1, r#"root = "vda1""#));
    let uuid = case
        .object::<Vm>(VM)
        .field("TEMPLATE/OS/UUID")
        .unwrap()
        .to_owned();
    case.apply(&vm("de", 2, r#"root = "vda1""#))
        .assert_warning(&["restarts", "resized"]);
    assert!(case.object::<Vm>(VM).is_running());

    put(case, VM, VmAction::Poweroff, VmState::Poweroff);
    assert_eq!(
        case.apply(&vm("fr", 3, r#"sd_disk_bus = "sata""#))
            .warnings(),
        [""; 0]
    );
    let held = case.object::<Vm>(VM);
    let paths = [
        "USER_TEMPLATE/WORD",
        "TEMPLATE/CONTEXT/WORD",
        "TEMPLATE/GRAPHICS/KEYMAP",
        "TEMPLATE/VCPU",
        "TEMPLATE/OS/ROOT",
        "TEMPLATE/OS/SD_DISK_BUS",
        "TEMPLATE/OS/UUID",
    ];
    assert_eq!(
        paths.map(|path| held.field(path).unwrap_or("-").trim()),
        ["fr", "fr", "fr", "3", "-", "sata", &uuid]
    );
    assert_eq!(
        (
            held.state(),
            held.field("TEMPLATE/GRAPHICS/PASSWD").is_some()
        ),
        (VmState::Poweroff, true)
    );
    case.update_is_refused(&vm("fr", 3, "firmware_secure = true"))
        .assert_error(&["firmware_secure", "-replace"]);
}

fn destroy_finishes_from_every_resting_state(case: &Case) {
    let states = [
        ("off", VmAction::Poweroff, VmState::Poweroff),
        ("suspended", VmAction::Suspend, VmState::Suspended),
        ("stopped", VmAction::Stop, VmState::Stopped),
        ("undeployed", VmAction::Undeploy, VmState::Undeployed),
        ("done", VmAction::TerminateHard, VmState::Done),
    ];
    let config = |lines: &str| states.map(|(name, ..)| small_vm(name, lines)).concat();
    case.apply(&config(""));
    let ids = states.map(|(name, action, state)| {
        let address = format!("opennebula_virtual_machine.{name}");
        match state {
            VmState::Done => case.cloud.delete(case.id::<Vm>(&address)),
            _ => put(case, &address, action, state),
        }
        case.id::<Vm>(&address)
    });
    assert_eq!(
        case.plan(&config("")).report.changes(),
        [("opennebula_virtual_machine.done", "create")].into()
    );
    case.update_is_refused(&config("vcpu = 2"))
        .assert_error(&["SUSPENDED", "Resume it first"]);
    case.apply("");
    assert_eq!(
        ids.map(|id| case.cloud.object(id).state()),
        [VmState::Done; 5]
    );
}

fn a_locked_vm_is_updated_and_stays_locked(case: &Case) {
    case.apply(&small_vm("vm", r#"lock = "ALL""#));
    case.apply(&small_vm(
        "vm",
        r#"lock = "ALL"; description = "changed"; permissions = 642"#,
    ));
    let vm = case.object::<Vm>(VM);
    assert_eq!(
        (vm.lock, vm.field("USER_TEMPLATE/DESCRIPTION")),
        (Some(LockLevel::Use), Some("changed"))
    );
    case.run(&["apply", "-auto-approve", &format!("-replace={VM}")])
        .failed()
        .assert_error(&["UNLOCK"]);
    case.apply(&small_vm("vm", ""));
    assert_eq!(case.object::<Vm>(VM).lock, None);
}

#[test]
fn a_vm_that_cannot_be_placed_times_out_with_the_reason_and_is_in_the_state() {
    let case = Case::new();
    let unplaceable = small_vm(
        "vm",
        r#"sched_requirements = "ID < 0"; timeouts { create = "4s" }"#,
    );
    case.apply_fails(&unplaceable)
        .assert_error(&["PENDING", "sched_requirements"]);
    assert_eq!(case.object::<Vm>(VM).state(), VmState::Pending);
}

#[test]
fn context_that_the_server_would_mangle_is_refused_or_warned_of() {
    let case = Case::new();
    let with = |value: &str| small_vm("vm", &format!("context = {{ START_SCRIPT = {value} }}"));
    case.plan_fails(&with(r#""echo $${X}""#))
        .assert_error(&["context[\"START_SCRIPT\"]", "START_SCRIPT_BASE64"]);
    case.plan_fails(&with(r#""a ]]> b""#))
        .assert_error(&["context[\"START_SCRIPT\"]"]);
    case.apply(&with(r#""cd $HOME/x""#))
        .assert_warning(&["will become empty", "START_SCRIPT_BASE64"]);

    let (mut config, plain) = (with(r#""cd $HOME/x""#), small_vm("plain", ""));
    case.apply(&format!("{config}{plain}"));
    config += &small_vm("plain", r#"context = { A = "1" }"#);
    case.update_is_refused(&config)
        .assert_error(&["first context", "-replace"]);
}

#[test]
fn an_expanded_variable_is_no_drift_but_an_edit_by_hand_is() {
    let case = Case::new();
    let config = small_vm(
        "vm",
        r#"tags = { Name = "tag" }; context = { HOST = "$NAME"; PASSWORD = "secret" }"#,
    );
    assert_eq!(case.apply(&config).warnings(), [""; 0]);
    let id = case.id::<Vm>(VM);
    case.cloud.rpc(
        "one.vm.updateconf",
        serde_json::json!([id.get(), "CONTEXT=[HOST=other]", 1]),
    );
    case.cloud.wait_until(id, |vm| vm.is_running());
    assert_eq!(case.apply(&config).changes(), [(VM, "update")].into());
    let vm = case.object::<Vm>(VM);
    let held = [
        "TEMPLATE/CONTEXT/HOST",
        "TEMPLATE/CONTEXT/PASSWORD",
        "USER_TEMPLATE/NAME",
    ]
    .map(|path| vm.field(path));
    assert_eq!(held, [Some(&*case.name("vm")), Some("secret"), Some("tag")]);
}
