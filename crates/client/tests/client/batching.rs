//! Few calls, and never at the price of a wrong answer.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use futures::{StreamExt, future::join_all, stream};
use opennebula_client::{Client, Error, ImageId, Object, Progress, VmId, kind};

use crate::mock::*;

const SCHEDULED: &str = "<SCHED_ACTIONS><ID>0</ID></SCHED_ACTIONS>";
const SCHEDULE: &str = "<TEMPLATE><SCHED_ACTION><ACTION>stop</ACTION></SCHED_ACTION></TEMPLATE>";
const FORBIDDEN: &str = "<FORBIDDEN/>";
const UNLISTED: &str = "<UNLISTED/>";
const UNPRINTABLE: &str = "<UNPRINTABLE/>";
const DONE: &str = "<STATE>6</STATE>";

/// VMs by ID, each with what sets it apart.
#[derive(Clone)]
struct Cloud(Arc<Mutex<BTreeMap<u32, String>>>);

impl Cloud {
    fn of(ids: impl IntoIterator<Item = u32>) -> Self {
        Self(Arc::new(Mutex::new(
            ids.into_iter().map(|id| (id, String::new())).collect(),
        )))
    }

    fn with(self, id: u32, oddity: &str) -> Self {
        self.0.lock().unwrap().insert(id, oddity.into());
        self
    }

    fn answer(&self, call: &Call) -> Reply {
        let mut vms = self.0.lock().unwrap();
        let pool = |wanted: &dyn Fn(u32, &str) -> bool| {
            let listed = vms.iter().rev().filter(|(id, more)| {
                wanted(**id, more) && ![FORBIDDEN, UNLISTED].contains(&more.as_str())
            });
            let listed: String = listed.map(|(id, more)| vm(*id, more)).collect();
            if listed.contains(UNPRINTABLE) {
                refuse(-503, "Invalid UTF-8")
            } else {
                ok(format!("<VM_POOL>{listed}</VM_POOL>"))
            }
        };
        match call.method.as_str() {
            "one.vmpool.infoset" => pool(&|id, _| {
                call.params[0]
                    .split(',')
                    .any(|wanted| wanted.parse() == Ok(id))
            }),
            "one.vmpool.infoextended" => {
                let page = call.int(1)..=call.int(2);
                pool(&|id, more| page.contains(&id) && more != DONE)
            }
            "one.vm.rename" => {
                vms.insert(call.int(0), format!("<NAME>{}</NAME>", call.params[1]));
                ok(0)
            }
            _ => match vms.get(&call.int(0)).map(String::as_str) {
                None => refuse(1024, "Error getting virtual machine."),
                Some(FORBIDDEN) => refuse(512, "Not authorized."),
                Some(SCHEDULED) => ok(vm(call.int(0), &[SCHEDULED, SCHEDULE].concat())),
                Some(more) => ok(vm(call.int(0), more)),
            },
        }
    }

    fn serve(self) -> Mock {
        Mock::start(move |call| self.answer(call))
    }

    /// Works out the reply to the first call of `method` at once, and sends it when the gate closes.
    fn serve_holding(self, method: &'static str) -> (Mock, Arc<tokio::sync::Semaphore>) {
        let gate = gate();
        let held = Mutex::new(Some(gate.clone()));
        let mock = Mock::start(move |call| {
            match held.lock().unwrap().take_if(|_| call.method == method) {
                Some(gate) => self.answer(call).after(&gate),
                None => self.answer(call),
            }
        });
        (mock, gate)
    }
}

async fn refresh(client: &Client, ids: impl IntoIterator<Item = u32>, at_a_time: usize) {
    let one = |id| async move {
        assert_eq!(
            client
                .refresh(VmId::new(id))
                .await
                .unwrap()
                .unwrap()
                .id
                .get(),
            id
        )
    };
    stream::iter(ids).for_each_concurrent(at_a_time, one).await;
}

#[tokio::test]
async fn a_large_refresh_takes_few_calls_in_any_order() {
    for (count, spacing, limit) in [(200, 1, 20), (200, 50, 20), (1000, 1, 50), (1000, 100, 50)] {
        let ascending: Vec<u32> = (0..count).map(|place| 7000 + place * spacing).collect();
        let descending = ascending.iter().rev().copied().collect();
        let mut shuffled = ascending.clone();
        fastrand::Rng::with_seed(count.into()).shuffle(&mut shuffled);
        for order in [ascending, descending, shuffled] {
            // One at a time is the worst case, in which no two reads share a call.
            for at_a_time in [1, 10] {
                let mock = Cloud::of(order.clone()).serve();
                refresh(&mock.client(), order.clone(), at_a_time).await;
                let calls = mock.calls().len();
                assert!(
                    calls <= limit,
                    "{calls} calls for {count} VMs {spacing} apart, {at_a_time} at a time"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_small_refresh_reads_nothing_but_its_own_vms() {
    let mock = Cloud::of(0..5000).serve();
    refresh(&mock.client(), [2500], 1).await;
    assert_eq!((mock.calls().len(), mock.count("one.vm.info")), (1, 1));

    refresh(&mock.client(), 0..10, 10).await;
    assert_eq!(mock.count("one.vmpool.infoextended"), 0);
}

#[tokio::test]
async fn a_scattered_refresh_does_not_download_the_cloud() {
    let mock = Cloud::of(0..5000).serve();
    refresh(&mock.client(), (0..20).map(|place| place * 250), 1).await;
    let pages = mock
        .calls()
        .into_iter()
        .filter(|call| call.method == "one.vmpool.infoextended");
    assert!(pages.map(|page| page.int(2) - page.int(1) + 1).sum::<u32>() <= 1000);
}

#[tokio::test]
async fn concurrent_reads_share_a_call() {
    let mock = Cloud::of(0..100).serve();
    let client = mock.client();
    let found = join_all((0..100).map(|id| client.find(VmId::new(id)))).await;
    assert!(
        found
            .into_iter()
            .zip(0..)
            .all(|(vm, id)| vm.unwrap().unwrap().id.get() == id)
    );
    assert_eq!(mock.calls().len(), 1);
}

#[tokio::test]
async fn what_a_batch_leaves_out_is_asked_for_alone() {
    let cloud = Cloud::of((0..50).filter(|id| *id != 20));
    let mock = cloud
        .with(21, FORBIDDEN)
        .with(22, UNLISTED)
        .with(23, DONE)
        .with(24, SCHEDULED)
        .serve();
    let check = |found: Vec<Result<Option<Object<kind::Vm>>, Error>>| {
        let [deleted, forbidden, unlisted, done, scheduled] = found.try_into().unwrap();
        assert!(deleted.unwrap().is_none());
        assert!(forbidden.unwrap_err().is_unauthorized());
        assert!(unlisted.unwrap().is_some());
        assert!(done.unwrap().is_none());
        assert!(
            scheduled
                .unwrap()
                .unwrap()
                .template
                .contains("SCHED_ACTION")
        );
    };
    let client = mock.client();
    check(join_all((20..25).map(|id| client.find(VmId::new(id)))).await);
    assert_eq!(mock.count("one.vmpool.infoset"), 1);

    refresh(&client, 0..15, 1).await;
    assert_eq!(mock.count("one.vmpool.infoextended"), 1);
    check(join_all((20..25).map(|id| client.refresh(VmId::new(id)))).await);
}

#[tokio::test]
async fn one_bad_vm_does_not_fail_its_neighbours() {
    let mock = Cloud::of(0..40).with(5, UNPRINTABLE).serve();
    let client = mock.client();
    refresh(&client, 0..40, 10).await;
    let (good, bad) = tokio::join!(client.find(VmId::new(1)), client.find(VmId::new(u32::MAX)));
    assert!(good.unwrap().is_some());
    assert!(matches!(bad, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn a_write_outdates_what_was_read_ahead() {
    let client = Cloud::of(0..50).serve().client();
    refresh(&client, 0..15, 1).await;
    client.rename(VmId::new(30), "new").await.unwrap();
    assert_eq!(
        client.refresh(VmId::new(30)).await.unwrap().unwrap().name,
        "new"
    );
}

#[tokio::test]
async fn a_write_outdates_a_page_in_flight() {
    let (mock, gate) = Cloud::of(0..50).serve_holding("one.vmpool.infoextended");
    let client = mock.client();
    tokio::join!(refresh(&client, 0..11, 1), async {
        mock.until_calls(11).await;
        client.rename(VmId::new(30), "new").await.unwrap();
        gate.close();
    });
    assert_eq!(
        client.refresh(VmId::new(30)).await.unwrap().unwrap().name,
        "new"
    );
}

#[tokio::test]
async fn a_read_never_joins_a_call_from_before_a_write() {
    let (mock, gate) = Cloud::of([0]).serve_holding("one.vm.info");
    let (client, id) = (mock.client(), VmId::new(0));
    let (before, (after, ())) = tokio::join!(client.find(id), async {
        mock.until_calls(1).await;
        client.rename(id, "new").await.unwrap();
        tokio::join!(client.find(id), async { gate.close() })
    });
    assert_eq!(before.unwrap().unwrap().name, "vm");
    assert_eq!(after.unwrap().unwrap().name, "new");
}

#[tokio::test]
async fn waits_share_their_polls_and_keep_scheduled_actions() {
    let mock = (0..100)
        .fold(Cloud::of([]), |cloud, id| cloud.with(id, SCHEDULED))
        .serve();
    let client = mock.client();
    let wait = |id| {
        let mut looks = 0;
        client.wait(VmId::new(id), "to be seen often", move |seen| {
            assert!(seen.unwrap().template.contains("SCHED_ACTION"));
            looks += 1;
            if looks == 8 {
                Progress::Done(())
            } else {
                Progress::Pending(String::new())
            }
        })
    };
    assert!(join_all((0..100).map(wait)).await.iter().all(Result::is_ok));
    assert!(
        mock.calls().len() < 250,
        "{} calls for 800 looks",
        mock.calls().len()
    );
}

/// A pool of 100 images whose names change with each write.
fn images(first_download: Arc<tokio::sync::Semaphore>) -> Mock {
    let prefix = Mutex::new("old".to_owned());
    Mock::start(move |call| {
        let mut prefix = prefix.lock().unwrap();
        if call.method == "one.image.rename" {
            prefix.clone_from(&call.params[1]);
            return ok(0);
        }
        let images: String = (0..100)
            .rev()
            .map(|id| {
                format!(
                    "<IMAGE><ID>{id}</ID><NAME>{prefix}{}</NAME></IMAGE>",
                    id.min(98)
                )
            })
            .collect();
        let reply = ok(format!("<IMAGE_POOL>{images}</IMAGE_POOL>"));
        if call.number == 0 {
            reply.after(&first_download)
        } else {
            reply
        }
    })
}

#[tokio::test]
async fn lookups_share_one_download() {
    let mock = images(Arc::new(tokio::sync::Semaphore::new(1)));
    let client = &mock.client();
    let lookup = |id| async move {
        assert_eq!(
            client.id_by_name(&format!("old{id}")).await,
            Ok(ImageId::new(id))
        )
    };
    stream::iter(0..98).for_each_concurrent(10, lookup).await;
    assert!(
        client
            .pool::<kind::Image>()
            .await
            .unwrap()
            .is_sorted_by_key(|image| image.id)
    );
    let error = client.id_by_name::<kind::Image>("old98").await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "more than one image is named \"old98\": IDs 98, 99"
    );
    assert_eq!(mock.calls().len(), 1);

    mock.client()
        .rename(ImageId::new(0), "theirs")
        .await
        .unwrap();
    assert_eq!(client.id_by_name("theirs3").await, Ok(ImageId::new(3)));
}

#[tokio::test]
async fn a_write_outdates_a_pool_in_flight() {
    let gate = gate();
    let mock = images(gate.clone());
    let client = mock.client();
    let (before, (after, ())) = tokio::join!(client.pool::<kind::Image>(), async {
        mock.until_calls(1).await;
        client.rename(ImageId::new(0), "new").await.unwrap();
        tokio::join!(client.pool::<kind::Image>(), async { gate.close() })
    });
    assert_eq!(before.unwrap()[0].name, "old0");
    assert_eq!(after.unwrap()[0].name, "new0");
}
