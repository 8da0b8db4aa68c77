//! Calls that a gateway gave up on, and delivered after all.

use std::time::Duration;

use opennebula_client::{Client, ClientBuilder, Vector, kind};
use opennebula_runtime::marker;
use opennebula_runtime::vm::{self, NewVm, hotplug};
use opennebula_sandbox::{Disruption, Sandbox, Trigger};

use crate::{connect, sandbox, small_vm};

const LIMIT: Duration = Duration::from_secs(2);
/// While the client still looks, and after it has sent the call again; with how often it is sent.
const DELAYS: [(Duration, usize); 2] = [
    (Duration::from_millis(500), 1),
    (Duration::from_millis(3500), 2),
];

fn delay(sandbox: &Sandbox, method: &str, time: Duration) -> Client {
    sandbox.disrupt(Trigger::Method(method.into()), Disruption::Late(time));
    let builder = ClientBuilder::from(connect(sandbox).settings().clone());
    let client = builder.late_call_limit(LIMIT).build().unwrap();
    assert_eq!(client.late_call_limit(), LIMIT);
    client.within(Duration::from_secs(60))
}

fn count(sandbox: &Sandbox, method: &str) -> usize {
    sandbox
        .calls()
        .iter()
        .filter(|call| call.method == method)
        .count()
}

#[tokio::test]
async fn one_vm_remains() {
    for (time, sends) in DELAYS {
        let sandbox = sandbox();
        let client = &delay(&sandbox, "one.vm.allocate", time);
        let id = NewVm::new(small_vm("web"))
            .ensure(client, "key")
            .await
            .unwrap();
        let pool = client.fresh_pool::<kind::Vm>().await.unwrap();
        assert_eq!(Vec::from_iter(pool.iter().map(|vm| vm.id)), [id]);
        assert_eq!(count(&sandbox, "one.vm.allocate"), sends);
        assert_eq!(count(&sandbox, "one.vm.action"), sends - 1, "twins ended");
    }
}

#[tokio::test]
async fn one_disk_remains() {
    for (time, sends) in DELAYS {
        let sandbox = sandbox();
        let client = &delay(&sandbox, "one.vm.attach", time);
        let id = NewVm::new(small_vm("web"))
            .ensure(client, "key")
            .await
            .unwrap();
        let mut vm = vm::wait_until_booted(client, id).await.unwrap();
        let request = Vector::new("DISK")
            .with("TYPE", "fs")
            .with("SIZE", 8)
            .with(marker::KEY, "disk");
        hotplug::attach(client, &mut vm, &request).await.unwrap();
        assert_eq!(client.info(id).await.unwrap().disks().count(), 1);
        assert_eq!(count(&sandbox, "one.vm.attach"), sends);
        assert_eq!(
            count(&sandbox, "one.vm.detach"),
            sends - 1,
            "twins detached"
        );
    }
}
