//! What the builder sets, and where whole settings come from.

use std::time::Duration;

use futures::future::join_all;
use opennebula_client::*;

use crate::mock::*;

fn builder(mock: &Mock) -> ClientBuilder {
    ClientBuilder::from(mock.settings()).wait_for_replicas(false)
}

#[test]
fn unusable_settings_are_refused_at_once() {
    let ann = || Client::builder().credentials(Credentials::new("ann", PASSWORD));
    let whole = || ann().endpoint("http://127.0.0.1");
    for (builder, culprit) in [
        (
            Client::builder().endpoint("http://127.0.0.1"),
            "`credentials`",
        ),
        (ann(), "`endpoint`"),
        (whole().flow_endpoint("frontend"), "`flow_endpoint`"),
        (whole().max_calls(0), "`max_calls`"),
    ] {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.contains(culprit), "{message}");
    }
    let builder = ann().endpoint("http://ann:hunter2@127.0.0.1/RPC2");
    assert!(!format!("{builder:?}").contains("hunter2"));
    let timeout = Duration::from_secs(7);
    let client = builder
        .max_calls(usize::MAX)
        .reply_timeout(timeout)
        .build()
        .unwrap();
    assert_eq!(client.settings().reply_timeout, timeout);
    assert_eq!(
        client.settings().printable_endpoint(),
        "http://127.0.0.1/RPC2"
    );
}

#[tokio::test]
async fn the_call_limit_can_be_raised() {
    let gate = gate();
    let held = gate.clone();
    let mock = Mock::start(move |_| ok(7).after(&held));
    let client = builder(&mock).max_calls(20).build().unwrap();
    let calls = join_all((0..20).map(|_| client.raw_read("one.x", &[])));
    let all_in_flight = async {
        let arrived = tokio::time::timeout(Duration::from_secs(30), mock.until_calls(20)).await;
        gate.close();
        arrived.is_ok()
    };
    assert!(tokio::join!(calls, all_in_flight).1);
}

#[tokio::test]
async fn the_caches_can_be_turned_off_or_kept_for_ever() {
    for (lifetime, downloads, reads_ahead) in [(Duration::ZERO, 3, false), (Duration::MAX, 1, true)]
    {
        let mock = Mock::start(|call| match call.method.as_str() {
            "one.vm.info" => ok(vm(call.int(0), "")),
            _ => ok("<ANY_POOL/>"),
        });
        let client = builder(&mock).cache_lifetime(lifetime).build().unwrap();
        for _ in 0..3 {
            client.pool::<kind::Image>().await.unwrap();
        }
        assert_eq!(mock.count("one.imagepool.info"), downloads);
        for id in 0..15 {
            client.refresh(VmId::new(id)).await.unwrap();
        }
        assert_eq!(mock.count("one.vmpool.infoextended") > 0, reads_ahead);
    }
}

#[tokio::test]
async fn a_vm_waits_for_the_scheduler_unless_pacing_is_off() {
    for is_paced in [true, false] {
        let mock = Mock::start(|call| match call.method.as_str() {
            "one.system.config" => ok("<C><SCHED_MAX_WND_LENGTH>2</SCHED_MAX_WND_LENGTH>\
                                       <SCHED_MAX_WND_TIME>600</SCHED_MAX_WND_TIME></C>"),
            _ => ok(call.number),
        });
        let client = builder(&mock).scheduler_pacing(is_paced).build().unwrap();
        let template = Template::new();
        for _ in 0..2 {
            client.vm_allocate(&template, false).await.unwrap();
        }
        // The third would open a new window before the first two are placed.
        if is_paced {
            let hasty = client.within(Duration::from_millis(100));
            let error = hasty.vm_allocate(&template, false).await.unwrap_err();
            assert!(error.is_timeout() && error.to_string().contains("the scheduler"));
            let configuration = client.configuration().await.unwrap();
            assert_eq!(configuration.get("SCHED_MAX_WND_TIME"), Some("600"));
        } else {
            client.vm_allocate(&template, false).await.unwrap();
        }
        let counts = [
            mock.count("one.vm.allocate"),
            mock.count("one.system.config"),
        ];
        assert_eq!(counts, if is_paced { [2, 1] } else { [3, 0] });
    }
}

#[test]
fn whole_settings_come_from_our_variables_and_then_from_the_tools() {
    let home = tempfile::TempDir::new().unwrap();
    let auth = home.path().join("auth");
    std::fs::write(&auth, "bob:saved").unwrap();
    let settings = |ours: &[(&str, &str)]| {
        let variable = |name: &str| match name {
            "ONE_XMLRPC" => Some("http://tools".to_owned()),
            "ONEFLOW_URL" => Some("http://tools-flow".to_owned()),
            "ONE_AUTH" => Some(auth.to_str()?.to_owned()),
            _ => {
                let name = name.strip_prefix("OPENNEBULA_")?;
                Some(ours.iter().find(|pair| pair.0 == name)?.1.to_owned())
            }
        };
        Environment::new(variable).settings()
    };

    let tools = settings(&[]).unwrap();
    assert_eq!(tools.endpoint, "http://tools");
    assert_eq!(tools.flow_endpoint.as_deref(), Some("http://tools-flow"));
    assert_eq!(
        (&*tools.credentials.username, tools.insecure),
        ("bob", false)
    );

    let ours = settings(&[
        ("ENDPOINT", "http://ours"),
        ("USERNAME", "ann"),
        ("PASSWORD", " spaced "),
        ("INSECURE", "True"),
        ("CA_FILE", "ca.pem"),
    ])
    .unwrap();
    assert_eq!((&*ours.endpoint, ours.flow_endpoint), ("http://ours", None));
    assert_eq!(ours.credentials.password.expose_secret(), " spaced ");
    assert_eq!((ours.insecure, ours.ca_file), (true, Some("ca.pem".into())));

    for (variable, culprit) in [
        (("USERNAME", "ann"), "OPENNEBULA_PASSWORD"),
        (("PASSWORD", "x"), "OPENNEBULA_USERNAME"),
        (("INSECURE", "perhaps"), "OPENNEBULA_INSECURE"),
    ] {
        let message = settings(&[variable]).unwrap_err().to_string();
        assert!(message.contains(culprit), "{message}");
    }
    let message = Environment::new(|_| None)
        .settings()
        .unwrap_err()
        .to_string();
    assert!(message.contains("OPENNEBULA_ENDPOINT"), "{message}");
}
