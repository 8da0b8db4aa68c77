//! Monitoring and accounting.

use std::time::{Duration, SystemTime};

use opennebula_client::*;

use crate::{cloud::*, mock::*};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_host_is_measured() {
    let Cloud { client, .. } = &cloud();
    let host = HostId::new(0);
    let own = client.host_monitoring(host).await.unwrap();
    let latest = client.host_pool_monitoring().await.unwrap();
    let latest: Vec<_> = latest
        .iter()
        .filter(|sample| sample.host_id == host)
        .collect();
    assert_eq!(latest.len(), 1);
    for sample in [own.last().unwrap(), latest[0]] {
        assert!(sample.host_id == host && sample.time > SystemTime::now() - HOUR);
        assert!(sample.used_cpu.unwrap() + sample.free_cpu.unwrap() >= 100.0);
        assert!(sample.used_memory_kib.unwrap() + sample.free_memory_kib.unwrap() > 1 << 20);
    }
}

#[tokio::test]
async fn a_vm_is_measured_and_accounted_for() {
    let Cloud { client, name, .. } = &cloud();
    let id = booted(client, &small(name)).await.id();
    let probe = || async {
        Ok(match client.vm_monitoring(id).await?.pop() {
            Some(sample) => Progress::Done(sample),
            None => Progress::Pending("there is none".into()),
        })
    };
    let sample = client.wait_for("a sample", probe).await.unwrap();
    assert!(sample.vm_id == id && sample.time > SystemTime::now() - HOUR);
    assert!((1..=8 * 1024).contains(&sample.memory_kib.unwrap()));
    let (mine, nobody) = (
        PoolFilter::default().mine(),
        PoolFilter::default().user(UserId::new(999_999)),
    );
    let latest = client.vm_pool_monitoring(&mine).await.unwrap();
    assert_eq!(latest.iter().filter(|sample| sample.vm_id == id).count(), 1);
    assert_eq!(client.vm_pool_monitoring(&nobody).await.unwrap(), []);

    let now = SystemTime::now();
    let ours = |records: Result<Vec<AccountingRecord>>| {
        records
            .unwrap()
            .into_iter()
            .find(|record| record.vm_id == id)
    };
    let open = ours(client.accounting(&mine, now + HOUR..).await).unwrap();
    assert_eq!(
        (&open.vm_name, open.cpu, open.memory, open.end),
        (name, Some(0.1), Some(8), None)
    );
    assert_eq!(open.owner.unwrap().uname, client.username());
    assert_eq!(open.history.host_id, HostId::new(0));

    terminate(client, id).await;
    let closed = ours(client.accounting(&mine, now - HOUR..now + HOUR).await).unwrap();
    assert!(closed.start.unwrap() <= closed.end.unwrap());
    assert_eq!(ours(client.accounting(&mine, now + HOUR..).await), None);
    assert_eq!(ours(client.accounting(&mine, ..now - HOUR).await), None);
    assert_eq!(ours(client.accounting(&nobody, ..).await), None);
}

#[tokio::test]
async fn each_counter_has_its_field_and_another_reply_is_no_empty_list() {
    let mock = Mock::start(|_| {
        ok(
            "<MONITORING_DATA><MONITORING/><MONITORING><ID>7</ID><TIMESTAMP>60</TIMESTAMP><CPU>0.5</CPU>\
            <NETRX>1</NETRX><NETTX>2</NETTX><DISKRDBYTES>3</DISKRDBYTES><DISKWRBYTES>4</DISKWRBYTES>\
            </MONITORING></MONITORING_DATA>",
        )
    });
    let client = mock.client();
    let [sample] = client
        .vm_monitoring(VmId::new(7))
        .await
        .unwrap()
        .try_into()
        .unwrap();
    assert_eq!((sample.cpu, sample.memory_kib), (Some(0.5), None));
    assert_eq!(
        [
            sample.received_bytes,
            sample.sent_bytes,
            sample.read_bytes,
            sample.written_bytes
        ],
        [1, 2, 3, 4].map(Some)
    );
    let error = client
        .accounting(&PoolFilter::default(), ..)
        .await
        .unwrap_err();
    assert!(matches!(error, Error::BadReply { .. }), "{error}");
}
