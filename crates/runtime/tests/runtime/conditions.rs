use opennebula_client::{Kind, LcmState, Object, Progress, kind};
use opennebula_runtime::conditions::*;

fn object<K: Kind>(body: &str) -> Object<K> {
    Object::from_xml(&format!("<{0}><ID>1</ID>{body}</{0}>", K::ELEMENT)).unwrap()
}

fn active(state: LcmState, rest: &str) -> Object<kind::Vm> {
    object(&format!(
        "<STATE>3</STATE><LCM_STATE>{}</LCM_STATE>{rest}",
        state.number()
    ))
}

/// One letter for each: Done, Pending or Failed.
fn verdicts<K>(
    condition: fn(Option<&Object<K>>) -> Progress<()>,
    seen: &[Option<Object<K>>],
) -> String {
    let letter = |seen: &Option<Object<K>>| match condition(seen.as_ref()) {
        Progress::Done(()) => 'D',
        Progress::Pending(_) => 'P',
        Progress::Failed(_) => 'F',
    };
    seen.iter().map(letter).collect()
}

#[test]
fn vms() {
    let unsaved = "<TEMPLATE><DISK><SAVE>YES</SAVE></DISK></TEMPLATE><HISTORY_RECORDS><HISTORY><SEQ>0</SEQ><HID>0</HID><DS_ID>0</DS_ID><HOSTNAME>a</HOSTNAME></HISTORY></HISTORY_RECORDS>";
    let seen = [
        None,
        Some(object("<STATE>1</STATE><LCM_STATE>0</LCM_STATE>")),
        Some(active(LcmState::Boot, "")),
        Some(active(LcmState::Running, "")),
        Some(active(
            LcmState::Running,
            "<USER_TEMPLATE><READY>YES</READY></USER_TEMPLATE>",
        )),
        Some(active(
            LcmState::Running,
            "<MONITORING><GUEST_IP>192.0.2.1</GUEST_IP></MONITORING>",
        )),
        Some(object("<STATE>8</STATE><LCM_STATE>0</LCM_STATE>")),
        Some(active(LcmState::BootFailure, unsaved)),
        Some(active(LcmState::EpilogFailure, unsaved)),
    ];
    assert_eq!(verdicts(vm_at_rest, &seen), "FPPDDDDDD");
    assert_eq!(verdicts(vm_booted, &seen), "FPPDDDDFF");
    assert_eq!(verdicts(vm_gone, &seen), "DPPPPPPPF");
    assert_eq!(verdicts(guest_ready, &seen), "FFPPDPFFF");
    assert_eq!(verdicts(guest_has_address, &seen), "FFPPPDFFF");
}

/// None, and then an object in each of these states.
fn in_states<K: Kind>(states: &[u8], rest: &str) -> Vec<Option<Object<K>>> {
    let objects = states
        .iter()
        .map(|state| Some(object(&format!("<STATE>{state}</STATE>{rest}"))));
    [None].into_iter().chain(objects).collect()
}

#[test]
fn other_kinds() {
    // READY, LOCKED, ERROR, CLONE
    let images = in_states(&[1, 4, 5, 6], "");
    assert_eq!(verdicts(image_ready, &images), "FDPFD");
    assert_eq!(verdicts(image_idle, &images), "DDDDP");
    assert_eq!(verdicts(image_deleted, &images), "DPPFP");
    // READY, LOCK_CREATE, ERROR
    let networks = in_states(&[1, 2, 5], "");
    assert_eq!(verdicts(network_ready, &networks), "FDPF");
    assert_eq!(verdicts(network_deleted, &networks), "DPPF");
    // INIT, MONITORED, ERROR
    let cpus = "<HOST_SHARE><TOTAL_CPU>800</TOTAL_CPU></HOST_SHARE>";
    assert_eq!(
        verdicts(host_monitored, &in_states(&[0, 2, 3], cpus)),
        "FPDF"
    );
    assert_eq!(verdicts(host_monitored, &in_states(&[2], "")), "FP");
    // READY, LOCKED, ERROR
    let appliances = in_states(&[1, 2, 3], "");
    assert_eq!(verdicts(appliance_ready, &appliances), "FDPF");
    assert_eq!(verdicts(appliance_deleted, &appliances), "DPPF");
}

#[test]
fn a_failure_quotes_the_server() {
    let image = object("<STATE>5</STATE><TEMPLATE><ERROR>No space left</ERROR></TEMPLATE>");
    let reason = "it is in state ERROR: No space left".to_owned();
    assert_eq!(image_ready(Some(&image)), Progress::Failed(reason));
}
