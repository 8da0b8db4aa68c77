use std::time::Duration;

use opennebula_client::{Client, Vector};
use opennebula_runtime::vm::{self, NewVm, Power, Shutdown, Termination, Vm, hotplug};
use opennebula_runtime::{ErrorKind, marker};
use opennebula_sandbox::DriverAction;

use crate::{connect, sandbox, small_vm};

async fn running(client: &Client) -> Vm {
    let id = NewVm::new(small_vm("web")).create(client).await.unwrap();
    vm::wait_until_booted(client, id).await.unwrap()
}

#[tokio::test]
async fn a_vm_gets_its_templates_context_under_its_own() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let mut template = small_vm("base");
    template.push(
        Vector::new("CONTEXT")
            .with("A", "theirs")
            .with("B", "theirs"),
    );
    let template = client.template_allocate(&template).await.unwrap();
    let mut request = small_vm("web");
    request.push(Vector::new("CONTEXT").with("B", "ours"));

    let new = NewVm::new(request)
        .over(&client.info(template).await.unwrap())
        .on_hold(true);
    let vm = client
        .info(new.create(client).await.unwrap())
        .await
        .unwrap();
    let context = vm.template.vector("CONTEXT").unwrap();
    assert_eq!(
        [context.get("A"), context.get("B")],
        [Some("theirs"), Some("ours")]
    );
    assert_eq!((vm.name.as_str(), Power::of(&vm)), ("web", Power::Hold));
}

#[tokio::test]
async fn every_power_state_is_reached_from_every_other() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let mut vm = running(client).await;
    let all = Vec::from_iter(Power::NAMES.iter().map(|name| Power::parse(name).unwrap()));
    for goal in all
        .iter()
        .flat_map(|from| all.iter().flat_map(|to| [*from, *to]))
    {
        vm::set_power_state(client, &mut vm, goal, Shutdown::Graceful)
            .await
            .unwrap();
        assert_eq!(Power::of(&client.info(vm.id).await.unwrap()), goal);
    }
}

#[tokio::test]
async fn a_guest_that_ignores_a_shutdown_is_named_as_the_cause_and_ended_hard() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let vm = running(client).await;
    sandbox.set_failing(DriverAction::Shutdown, true);
    let error = vm::power_off(client, vm.id, Shutdown::Graceful)
        .await
        .unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::ShutdownIgnored);

    vm::terminate(client, &vm, Termination::default())
        .await
        .unwrap();
    assert!(client.find(vm.id).await.unwrap().is_none());
}

#[tokio::test]
async fn a_vm_that_no_host_takes_is_unplaced() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    sandbox.set_failing(DriverAction::Schedule, true);
    let id = NewVm::new(small_vm("web")).create(client).await.unwrap();
    let error = vm::wait_until_booted(&client.within(Duration::from_secs(2)), id)
        .await
        .unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Unplaced);
    assert!(error.is_retryable() && error.client_error().unwrap().is_timeout());
}

#[tokio::test]
async fn a_marked_disk_is_attached_once_grown_and_detached() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let mut vm = running(client).await;
    let unmarked = Vector::new("DISK")
        .with("TYPE", "fs")
        .with("SIZE", 8)
        .with("FORMAT", "raw");
    let refusal = hotplug::attach(client, &mut vm, &unmarked)
        .await
        .unwrap_err();
    assert_eq!(*refusal.kind(), ErrorKind::Invalid);

    let request = unmarked.with(marker::KEY, marker::fresh());
    let held = hotplug::attach(client, &mut vm, &request).await.unwrap();
    assert_eq!(
        hotplug::attach(client, &mut vm, &request).await.unwrap(),
        held
    );
    hotplug::grow(client, &mut vm, held.parsed("DISK_ID").unwrap(), 16)
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(vm.disks().map(|disk| disk.get("SIZE"))),
        [Some("16")]
    );

    sandbox.fail_next(DriverAction::DetachDisk);
    let error = hotplug::detach(client, &mut vm, &held).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::UnplugIgnored);
    hotplug::detach(client, &mut vm, &held).await.unwrap();
    assert_eq!(vm.disks().count(), 0);
}

#[tokio::test]
async fn the_grace_starts_when_the_guest_is_asked() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let vm = running(client).await;
    sandbox.set_action_delay(DriverAction::Snapshot, Duration::from_millis(1500));
    client.vm_create_snapshot(vm.id, "slow").await.unwrap();
    let how = Termination {
        grace: Duration::from_secs(1),
        ..Termination::default()
    };
    vm::terminate(client, &vm, how).await.unwrap();
    let ended = client.info(vm.id).await.unwrap();
    let graceful = "27";
    assert_eq!(
        ended.field("HISTORY_RECORDS/HISTORY/ACTION"),
        Some(graceful)
    );
}

#[tokio::test]
async fn a_boot_that_fails_without_an_error_is_a_failure() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    sandbox.fail_next(DriverAction::MakeContext);
    let mut request = small_vm("web");
    request.push(Vector::new("CONTEXT").with("A", 1));
    let id = NewVm::new(request).create(client).await.unwrap();
    let error = vm::boot(client, id).await.unwrap_err();
    assert!(error.to_string().ends_with("it is BOOT_FAILURE"), "{error}");
}

#[tokio::test]
async fn a_guest_that_has_powered_itself_off_is_seen_late() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let vm = running(client).await;
    sandbox.set_action_delay(DriverAction::MonitorVm, Duration::from_secs(3600));
    sandbox.halt_guest(vm.id.get());
    assert!(client.info(vm.id).await.unwrap().is_running());
    sandbox.advance(Duration::from_secs(3600));
    assert!(vm::resume(client, vm.id).await.unwrap().is_running());
    assert_eq!(
        sandbox
            .calls()
            .iter()
            .filter(|call| call.method == "one.vm.action")
            .count(),
        1
    );
}
