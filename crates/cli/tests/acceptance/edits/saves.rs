//! A destroy while the host has the only current copy of a persistent image.

use std::time::Duration;

use opennebula_client::kind::{Service, Vm};
use opennebula_client::{Recovery, VmAction, VmId};
use opennebula_sandbox::DriverAction::Epilog;

use super::{DATA, DELETE, destroy, history, persistent};
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

const HOUR: Duration = Duration::from_secs(3600);
/// All that lets a destroy use force.
const FORCEFUL: &str = r#"recover_delete = true; hard_shutdown = true; shutdown_grace = "100ms""#;
const HASTY: &str = r#"timeouts { delete = "3s" }"#;

/// Applies, and returns the configuration and the VM.
fn vm(case: &Case, lines: &str) -> (String, VmId) {
    let config = persistent() + &small_vm("vm", &format!("disk {{ image_id = {DATA} }}; {lines}"));
    case.apply(&config);
    (config, case.id::<Vm>(VM))
}

/// Likewise for a service with one VM.
fn service(case: &Case, lines: &str) -> (String, VmId) {
    let node = format!("cpu = 0.01; memory = 8; disk {{ image_id = {DATA} }}");
    let template = r#"resource "opennebula_service_template" "app" {
  template = jsonencode({ TEMPLATE = { BODY = {
    name  = "acc-app"
    roles = [{ name = "db", cardinality = 1, vm_template = opennebula_template.node.id }]
  } } })
}
"#;
    let service = format!("template_id = opennebula_service_template.app.id; {lines}");
    let config = persistent()
        + &resource("template", "node", &node)
        + template
        + &resource("service", "app", &service);
    case.apply(&config);
    let status = case.object::<Service>("opennebula_service.app").status();
    (config, status.unwrap().roles[0].nodes[0])
}

/// The second destroy finds the VM as the first one left it.
#[track_caller]
fn assert_destroys_stop(case: &Case, config: &str, id: VmId, state: &str, phrases: &[&str]) {
    for _ in 0..2 {
        destroy(case, config).failed().assert_error(phrases);
        assert_eq!(case.cloud.object(id).state_name(), state);
    }
}

#[track_caller]
fn assert_saved_at_last(case: &Case, config: &str, id: VmId) {
    destroy(case, config).succeeded();
    let vm = case.cloud.object(id);
    assert!(vm.state_name() == "DONE" && history(&vm, &[DELETE]).is_empty());
}

#[track_caller]
fn meet_failed_save(case: &Case, (config, id): (String, VmId), state: &str) {
    case.cloud.sandbox().set_failing(Epilog, true);
    assert_destroys_stop(case, &config, id, state, &["onevm recover --retry"]);
    case.cloud.sandbox().set_failing(Epilog, false);
    (case.cloud).call(case.cloud.client.vm_recover(id, Recovery::Retry));
    assert_saved_at_last(case, &config, id);
}

#[track_caller]
fn meet_slow_save(case: &Case, (config, id): (String, VmId)) {
    case.cloud.sandbox().set_action_delay(Epilog, HOUR);
    assert_destroys_stop(case, &config, id, "EPILOG", &[]);
    case.cloud.sandbox().advance(HOUR);
    assert_saved_at_last(case, &config, id);
}

#[test]
fn sandbox_only_no_force_ends_a_failed_save() {
    let case = Case::new();
    meet_failed_save(&case, vm(&case, FORCEFUL), "EPILOG_FAILURE");
}

#[test]
fn sandbox_only_no_force_ends_a_slow_save() {
    let case = Case::new();
    meet_slow_save(&case, vm(&case, &format!("{FORCEFUL}; {HASTY}")));
}

#[test]
fn sandbox_only_a_failed_undeploy_is_a_failed_save() {
    let case = Case::new();
    let (config, id) = vm(&case, FORCEFUL);
    case.cloud.sandbox().fail_next(Epilog);
    (case.cloud).call(case.cloud.client.vm_action(id, VmAction::Undeploy));
    case.cloud.wait_until(id, |vm| vm.is_failure());
    meet_failed_save(&case, (config, id), "EPILOG_UNDEPLOY_FAILURE");
}

#[test]
fn sandbox_only_a_service_stops_at_a_failed_save() {
    for case in [Case::new(), Case::as_user()] {
        meet_failed_save(&case, service(&case, ""), "EPILOG_FAILURE");
    }
}

#[test]
fn sandbox_only_a_service_waits_for_a_slow_save() {
    let case = Case::new();
    meet_slow_save(&case, service(&case, HASTY));
}

/// OneFlow deletes a VM that it cannot terminate, so it must not be asked meanwhile.
#[test]
fn sandbox_only_a_service_waits_for_a_save_that_someone_else_began() {
    let case = Case::new();
    let (config, id) = service(&case, HASTY);
    case.cloud.sandbox().set_action_delay(Epilog, HOUR);
    (case.cloud).call(case.cloud.client.vm_action(id, VmAction::Terminate));
    case.cloud.wait_until(id, |vm| vm.state_name() == "EPILOG");
    meet_slow_save(&case, (config, id));
}
