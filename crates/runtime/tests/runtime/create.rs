use opennebula_client::{Client, Template, VmId, kind};
use opennebula_runtime::vm::{self, NewVm, Termination};
use opennebula_runtime::{ErrorKind, create};
use opennebula_sandbox::{Disruption, Trigger};

use crate::{connect, sandbox, small_vm};

async fn ensure(client: &Client, name: &str, key: &str) -> VmId {
    NewVm::new(small_vm(name))
        .ensure(client, key)
        .await
        .unwrap()
}

#[tokio::test]
async fn a_new_process_finds_the_vm_by_its_key_and_reads_no_other_in_full() {
    let sandbox = sandbox();
    let first = connect(&sandbox);
    for other in 0..5 {
        ensure(&first, &format!("other-{other}"), &format!("key-{other}")).await;
    }
    let id = ensure(&first, "web", "key").await;

    let before = sandbox.calls().len();
    assert_eq!(ensure(&connect(&sandbox), "web", "key").await, id);
    let calls = sandbox.calls();
    let methods = Vec::from_iter(calls[before..].iter().map(|call| call.method.as_str()));
    assert_eq!(methods, ["one.vmpool.info", "one.vm.info"]);
}

#[tokio::test]
async fn another_key_or_an_ended_vm_means_a_new_vm() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let id = ensure(client, "web", "key").await;
    let namesake = ensure(client, "web", "other key").await;
    assert_ne!(namesake, id);

    let booted = vm::wait_until_booted(client, id).await.unwrap();
    vm::terminate(client, &booted, Termination::default())
        .await
        .unwrap();
    assert_eq!(
        create::find::<kind::Vm>(client, "web", "key")
            .await
            .unwrap(),
        None
    );
    assert!(ensure(client, "web", "key").await > namesake);
}

#[tokio::test]
async fn a_lost_reply_makes_no_twin() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    sandbox.disrupt(
        Trigger::Method("one.vm.allocate".into()),
        Disruption::DropReply,
    );
    let id = ensure(client, "web", "key").await;
    assert!(sandbox.calls().iter().any(|call| call.disruption.is_some()));
    let pool = client.fresh_pool::<kind::Vm>().await.unwrap();
    assert_eq!(Vec::from_iter(pool.iter().map(|vm| vm.id)), [id]);
}

#[tokio::test]
async fn a_clone_is_not_taken_for_its_original() {
    let sandbox = sandbox();
    let (client, request) = (&connect(&sandbox), small_vm("base"));
    let ensure = || {
        create::ensure(client, "key", &request, async |request| {
            client.template_allocate(&request).await
        })
    };
    let id = ensure().await.unwrap();
    assert_eq!(ensure().await.unwrap(), id);

    let mut copy = client.info(id).await.unwrap().template;
    copy.set("NAME", "copy");
    let copy = client.template_allocate(&copy).await.unwrap();
    client.delete(id).await.unwrap();
    assert!(ensure().await.unwrap() > copy);
}

#[tokio::test]
async fn what_could_not_be_found_again_is_not_made() {
    let sandbox = sandbox();
    let client = &connect(&sandbox);
    let nameless = Template::new().with("CPU", 1).with("MEMORY", 32);
    for (request, key) in [
        (nameless, "key"),
        (small_vm("web"), ""),
        (small_vm("web"), "key "),
        (small_vm("web"), "a\r\nb"),
    ] {
        let error = NewVm::new(request).ensure(client, key).await.unwrap_err();
        assert_eq!(*error.kind(), ErrorKind::Invalid, "{key:?}");
    }
    assert_eq!(sandbox.call_count(), 0);
}
