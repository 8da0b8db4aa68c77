//! How waits end, and taking turns.

use std::time::Duration;

use futures::FutureExt;
use opennebula_client::{Error, ImageId, Progress, VmId};

use crate::mock::*;

#[tokio::test]
async fn a_wait_passes_through_states_until_the_object_is_gone() {
    let mock = Mock::start(|call| match call.number {
        0..3 => ok("<IMAGE><ID>4</ID><STATE>7</STATE></IMAGE>"),
        _ => refuse(1024, "Error getting image [4]."),
    });
    let client = mock.client();
    let gone = tokio::spawn(async move {
        client
            .wait(ImageId::new(4), "to go", |seen| {
                seen.map_or(Progress::Done(()), |image| {
                    Progress::Pending(image.state().to_string())
                })
            })
            .await
    });
    assert_eq!(gone.await.unwrap(), Ok(()));
    assert_eq!(mock.calls().len(), 4);
}

#[tokio::test]
async fn a_wait_that_ends_badly_names_its_goal_and_what_it_saw() {
    let client = Mock::start(|_| ok(vm(7, ""))).client();
    let failed = client
        .wait(VmId::new(7), "to boot", |_| {
            Progress::<()>::Failed("it is BOOT_FAILURE".into())
        })
        .await;
    assert_eq!(
        failed.unwrap_err().to_string(),
        "gave up waiting for virtual machine 7 to boot: it is BOOT_FAILURE"
    );

    let brief = client.within(Duration::from_millis(50));
    let late = brief
        .wait_for("a host", || async {
            Ok(Progress::<()>::Pending("none fits".into()))
        })
        .await;
    assert_eq!(
        late.unwrap_err().to_string(),
        "timed out waiting for a host: none fits"
    );
}

#[tokio::test]
async fn cancellation_ends_a_wait_whose_read_is_never_answered() {
    let mock = Mock::start(|_| silence());
    let (client, cancel) = cancellable(&mock.client());
    let (ended, ()) = tokio::join!(
        client.wait(VmId::new(7), "to boot", |_| Progress::Done(())),
        async {
            mock.until_calls(1).await;
            cancel.cancel();
        }
    );
    assert_eq!(ended, Err(Error::Cancelled));
}

#[tokio::test]
async fn one_readers_cancellation_leaves_the_rest_of_its_batch_alone() {
    let gate = gate();
    let held = gate.clone();
    let mock = Mock::start(move |_| {
        ok(format!("<VM_POOL>{}{}</VM_POOL>", vm(1, ""), vm(2, ""))).after(&held)
    });
    let client = mock.client();
    let (hasty, cancel) = cancellable(&client);
    let (first, second, ()) =
        tokio::join!(hasty.find(VmId::new(1)), client.find(VmId::new(2)), async {
            mock.until_calls(1).await;
            cancel.cancel();
            gate.close();
        });
    assert!(first.unwrap_err().is_cancelled());
    assert!(second.unwrap().is_some());
    assert_eq!(mock.calls().len(), 1);
}

#[tokio::test]
async fn a_turn_excludes_only_the_same_object() {
    let client = Mock::start(|_| ok(0)).client();
    let (other, _) = cancellable(&client);
    let turn = client.exclusive(VmId::new(1)).await;
    assert!(other.exclusive(VmId::new(1)).now_or_never().is_none());
    assert!(other.exclusive(VmId::new(2)).now_or_never().is_some());
    assert!(other.exclusive(ImageId::new(1)).now_or_never().is_some());
    drop(turn);
    assert!(other.exclusive(VmId::new(1)).now_or_never().is_some());
}
