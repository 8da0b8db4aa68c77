//! A driver that fails again within the same second leaves the VM's ERROR as it was.

use opennebula_client::{Client, Vector};
use opennebula_runtime::vm::{self, NewVm, Rollback, Shutdown, Vm, hotplug};
use opennebula_runtime::{ErrorKind, conditions, wait};
use opennebula_sandbox::DriverAction;

use crate::{connect, sandbox, small_vm};

/// With this many in a row, two would fall into one second wherever the clock stands.
const TRIES: usize = 3;

async fn behind_a_firewall(client: &Client) -> Vm {
    let network = "NAME=lan VN_MAD=fw AR=[TYPE=IP4, IP=192.0.2.1, SIZE=9]";
    let network = client
        .network_allocate(&network.parse().unwrap(), None)
        .await
        .unwrap();
    wait::until(client, network, "to be ready", conditions::network_ready)
        .await
        .unwrap();
    let mut request = small_vm("web");
    request.push(Vector::new("NIC").with("NETWORK_ID", network));
    let id = NewVm::new(request).create(client).await.unwrap();
    vm::boot(client, id).await.unwrap()
}

#[tokio::test]
async fn each_failed_revert_is_an_error() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let id = behind_a_firewall(client).await.id;
    let snapshot = client.vm_create_snapshot(id, "before").await.unwrap();
    vm::wait_until_at_rest(client, id).await.unwrap();

    sandbox.set_failing(DriverAction::Snapshot, true);
    for _ in 0..TRIES {
        let outcome = Rollback::Snapshot(snapshot).run(client, id, Shutdown::Hard);
        assert_eq!(*outcome.await.unwrap_err().kind(), ErrorKind::Failed);
    }
}

#[tokio::test]
async fn each_failed_removal_of_a_group_is_an_error() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let mut vm = behind_a_firewall(client).await;
    let group = client
        .security_group_allocate(&"NAME=web".parse().unwrap())
        .await
        .unwrap();
    let without = Vector::new("NIC").with("NIC_ID", 0);
    let with = without.clone().with("SECURITY_GROUPS", group);
    hotplug::edit_nic(client, &mut vm, &without, &without, &with)
        .await
        .unwrap();

    sandbox.set_failing(DriverAction::UpdateSg, true);
    for _ in 0..TRIES {
        let outcome = hotplug::edit_nic(client, &mut vm, &with, &with, &without);
        assert_eq!(*outcome.await.unwrap_err().kind(), ErrorKind::NotInEffect);
    }
}
