//! What is sent again when something goes wrong, and what never is.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use futures::future::join_all;
use opennebula_client::{Client, Error, ImageId, Result, Settings, Template, VmId, kind};
use tokio::time::sleep;

use crate::mock::*;

const IMAGE: &str = "<IMAGE><ID>0</ID></IMAGE>";
const ELECTION: &str = "[one.x.y] Cannot process request, oned cluster in election mode";

/// Each way for a reply to go missing after the server may have acted.
const LOSSES: [fn() -> Reply; 8] = [
    || Reply::HangUp,
    || http(502, "<html>Bad gateway</html>"),
    || http(503, ""),
    || http(504, "timeout"),
    || http(200, "<?xml version=\"1.0\"?><methodResponse><params>"),
    || http(200, ""),
    || Reply::Raw("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n<?xml".into()),
    || refuse(8192, "[one.x.y] RPC call timed out and aborted"),
];

/// A server whose second call goes wrong, and a client that has made the first.
async fn second_call_fails(fault: fn() -> Reply, value: &'static str) -> (Mock, Client) {
    let mock = Mock::start(move |call| match call.number {
        0 => ok("7.4.0"),
        1 => fault(),
        _ => ok(value),
    });
    let client = mock.client();
    client.version().await.unwrap();
    (mock, client)
}

async fn allocate(client: &Client) -> Result<VmId> {
    client.vm_allocate(&Template::new(), true).await
}

#[tokio::test]
async fn reads_and_idempotent_writes_outlast_every_loss() {
    for loss in LOSSES {
        let (mock, client) = second_call_fails(loss, IMAGE).await;
        client.info(ImageId::new(0)).await.unwrap();
        assert_eq!(mock.count("one.image.info"), 2);

        let (mock, client) = second_call_fails(loss, "<VM><ID>0</ID></VM>").await;
        assert!(client.find(VmId::new(0)).await.unwrap().is_some());
        assert_eq!(mock.count("one.vm.info"), 2);

        let (mock, client) = second_call_fails(loss, "0").await;
        client.rename(ImageId::new(0), "new").await.unwrap();
        assert_eq!(mock.count("one.image.rename"), 2);
    }
}

#[tokio::test]
async fn other_writes_are_never_repeated_after_a_loss() {
    let garbled: [fn() -> Reply; 2] = [|| http(500, "<html>Oops</html>"), || ok("no number")];
    for loss in LOSSES.into_iter().chain(garbled) {
        let (mock, client) = second_call_fails(loss, "7").await;
        assert!(allocate(&client).await.unwrap_err().is_outcome_unknown());
        assert_eq!(mock.count("one.vm.allocate"), 1);
    }
}

#[tokio::test]
async fn a_silent_server_counts_as_a_loss() {
    let mock = Mock::start(|call| match call.number {
        0 => ok("7.4.0"),
        1 => silence(),
        _ => ok(IMAGE),
    });
    let client = Client::new(Settings {
        reply_timeout: Duration::from_secs(1),
        ..mock.settings()
    });
    client.version().await.unwrap();
    client.info(ImageId::new(0)).await.unwrap();
    assert!(mock.count("one.image.info") >= 2);
}

#[tokio::test]
async fn a_write_is_repeated_through_a_leader_change() {
    let (mock, client) = second_call_fails(|| refuse(8192, ELECTION), "7").await;
    assert_eq!(allocate(&client).await, Ok(VmId::new(7)));
    assert_eq!(mock.count("one.vm.allocate"), 2);
}

#[tokio::test]
async fn a_write_waits_out_a_restart() {
    let (mut mock, client) = second_call_fails(|| ok(7), "8").await;
    let socket = mock.stop().await;
    let write = tokio::spawn(async move { allocate(&client).await });
    sleep(Duration::from_millis(200)).await;
    mock.resume(socket);
    assert_eq!(write.await.unwrap(), Ok(VmId::new(7)));
    assert_eq!(mock.count("one.vm.allocate"), 1);
}

#[tokio::test]
async fn an_outage_is_reported_at_the_deadline_and_left_on_cancellation() {
    let (mut mock, client) = second_call_fails(|| ok(7), "8").await;
    let _socket = mock.stop().await;
    let error = allocate(&client.within(Duration::from_millis(300)))
        .await
        .unwrap_err();
    assert!(
        matches!(error, Error::Unreachable { .. } | Error::TimedOut { .. }),
        "{error}"
    );

    let (client, cancel) = cancellable(&client);
    let (read, ()) = tokio::join!(client.find(VmId::new(0)), async {
        sleep(Duration::from_millis(100)).await;
        cancel.cancel();
    });
    assert!(read.unwrap_err().is_cancelled());
}

#[tokio::test]
async fn an_endpoint_that_has_never_answered_is_given_up_long_before_the_deadline() {
    let socket = any_port();
    let address = socket.local_addr().unwrap();
    let (client, _) = cancellable(&Client::new(settings(&format!("http://{address}"))));
    for result in join_all((0..10).map(|_| client.version())).await {
        let message = result.unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("cannot reach http://{address}/RPC2: ")),
            "{message}"
        );
    }
}

#[tokio::test]
async fn refusals_are_never_retried() {
    for code in [256, 512, 2048, 4096, 8192, 16384] {
        let mock = Mock::start(move |_| refuse(code, "[one.vm.info] No."));
        let error = mock.client().find(VmId::new(0)).await.unwrap_err();
        assert_eq!(
            error,
            Error::Refused {
                method: "one.vm.info".into(),
                code,
                text: "No.".into()
            }
        );
        assert_eq!(mock.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_write_in_flight_delivers_its_id_after_cancellation() {
    let gate = gate();
    let held = gate.clone();
    let mock = Mock::start(move |_| ok(7).after(&held));
    let (client, cancel) = cancellable(&mock.client());
    let (id, ()) = tokio::join!(allocate(&client), async {
        mock.until_calls(1).await;
        cancel.cancel();
        tokio::task::yield_now().await;
        gate.close();
    });
    assert_eq!(id, Ok(VmId::new(7)));
    assert_eq!(allocate(&client).await, Err(Error::Cancelled));
    assert_eq!(mock.calls().len(), 1);
}

#[tokio::test]
async fn calls_in_flight_are_capped() {
    let gate = gate();
    let held = gate.clone();
    let mock = Mock::start(move |_| ok(7).after(&held));
    let client = mock.client();
    let (ids, ()) = tokio::join!(join_all((0..50).map(|_| allocate(&client))), async {
        mock.until_calls(8).await;
        sleep(Duration::from_millis(100)).await;
        assert_eq!(mock.calls().len(), 8);
        gate.close();
    });
    assert!(ids.iter().all(Result::is_ok));
}

/// A server that makes a VM for each allocation that `fate` lets through, and counts them.
fn allocator(fate: fn(usize) -> (bool, Reply)) -> (Mock, Arc<AtomicU32>) {
    let (made, sent) = (Arc::new(AtomicU32::new(0)), AtomicU32::new(0));
    let count = made.clone();
    let mock = Mock::start(move |call| {
        if call.method != "one.vm.allocate" {
            let vms: String = (0..made.load(SeqCst)).map(|id| vm(id, "")).collect();
            return ok(format!("<VM_POOL>{vms}</VM_POOL>"));
        }
        let (happens, reply) = fate(sent.fetch_add(1, SeqCst) as usize);
        made.fetch_add(happens.into(), SeqCst);
        reply
    });
    (mock, count)
}

async fn allocate_once(client: &Client) -> Result<VmId> {
    let probe = |client: Client| async move {
        Ok(client.pool::<kind::Vm>().await?.first().map(|vm| vm.id))
    };
    assert_eq!(probe(client.clone()).await, Ok(None));
    client.once(|| allocate(client), probe).await
}

#[tokio::test]
async fn a_write_happens_once_whether_its_request_or_its_reply_is_lost() {
    let lost_reply = |_| (true, Reply::HangUp);
    let lost_request = |sent| {
        if sent == 0 {
            (false, Reply::HangUp)
        } else {
            (true, ok(0))
        }
    };
    let late_arrival = |sent| {
        if sent == 0 {
            (false, Reply::HangUp)
        } else {
            (true, refuse(8192, "Taken."))
        }
    };
    let check = |fate| async move {
        let (mock, made) = allocator(fate);
        let client = mock.client();
        let id = tokio::spawn(async move { allocate_once(&client).await });
        assert_eq!(id.await.unwrap(), Ok(VmId::new(0)));
        assert_eq!(made.load(SeqCst), 1);
    };
    join_all([lost_reply, lost_request, late_arrival].map(check)).await;
}

#[tokio::test]
async fn what_a_cancelled_write_made_is_still_found() {
    let (mock, _) = allocator(|_| (true, silence()));
    let (client, cancel) = cancellable(&mock.client());
    let (id, ()) = tokio::join!(allocate_once(&client), async {
        mock.until_calls(2).await;
        cancel.cancel();
    });
    assert_eq!(id, Ok(VmId::new(0)));
}

#[tokio::test]
async fn a_deletion_whose_reply_is_lost_is_confirmed_by_reading() {
    let mock = Mock::start(|call| match call.number {
        0 => Reply::HangUp,
        _ => ok("<IMAGE><ID>0</ID><STATE>7</STATE></IMAGE>"),
    });
    mock.client().delete(ImageId::new(0)).await.unwrap();
    assert_eq!(mock.count("one.image.delete"), 1);
}
