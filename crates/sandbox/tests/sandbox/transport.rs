//! The protocol's edges, and the faults that a test can ask for.

use std::thread;
use std::time::Duration;

use opennebula_sandbox::{Disruption, Options, Sandbox, Trigger};
use serde_json::json;

use crate::client::{ADMIN, call, exchange, http, post, request, texts};

fn start() -> Sandbox {
    Sandbox::start(Options::default()).unwrap()
}

fn allocate(name: &str) -> String {
    request(
        "one.template.allocate",
        &[json!(ADMIN), json!(format!("NAME={name}"))],
    )
}

fn template_names(sandbox: &Sandbox) -> Vec<String> {
    texts(
        call(
            sandbox,
            ADMIN,
            "one.templatepool.info",
            &json!([-2, -1, -1]),
        )[1]
        .as_str()
        .unwrap(),
        "VMTEMPLATE/NAME",
    )
}

#[test]
fn closes_the_connection_even_when_asked_to_keep_it() {
    let body = allocate("a");
    let head = format!(
        "POST /RPC2 HTTP/1.1\r\nConnection: keep-alive\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    assert!(
        exchange(start().endpoint(), (head + &body).as_bytes())
            .contains("\r\nConnection: close\r\n")
    );
}

#[test]
fn refuses_other_paths_chunks_and_huge_bodies() {
    let sandbox = Sandbox::start(Options {
        rpc_path: "/one".into(),
        ..Options::default()
    })
    .unwrap();
    for (head, status) in [
        ("POST /RPC2 HTTP/1.1\r\nContent-Length: 0", "404"),
        ("POST /one HTTP/1.1\r\nContent-Length: 0", "200"),
        ("POST /one HTTP/1.1\r\nTransfer-Encoding: chunked", "411"),
        ("POST /one HTTP/1.1\r\nContent-Length: 99999999999", "413"),
        ("nonsense", "400"),
    ] {
        assert_eq!(
            &exchange(sandbox.endpoint(), format!("{head}\r\n\r\n").as_bytes())[9..12],
            status,
            "{head}"
        );
    }
}

#[test]
fn answers_bad_xml_with_a_fault() {
    let sandbox = start();
    for body in [
        "",
        "<methodCall>",
        "<a/>",
        &"<a>".repeat(100_000),
        &allocate("\u{1}"),
        &allocate("&#x1F642;").replace("&amp;", "&"),
    ] {
        assert_eq!(post(&sandbox, body)["fault"], -503);
    }
}

#[test]
fn multicall_gives_a_result_or_a_fault_for_each_call() {
    let calls = json!([{"methodName": "one.system.version", "params": [ADMIN]}, {"methodName": "one.nothing", "params": []}]);
    let reply = post(&start(), &request("system.multicall", &[calls]));
    assert_eq!(reply[0], json!([[true, "7.4.0", 0]]));
    assert_eq!(reply[1]["faultCode"], -506);
}

#[test]
fn a_disruption_meets_one_call_and_says_whether_the_cloud_acted() {
    for (disruption, status, acted) in [
        (Disruption::Refuse, None, false),
        (Disruption::DropReply, None, true),
        (Disruption::Status(503), Some(503), false),
        (Disruption::ActThenStatus(502), Some(502), true),
    ] {
        let sandbox = start();
        sandbox.disrupt(Trigger::Call(2), disruption);
        let statuses = ["a", "b", "c"].map(|name| {
            http(sandbox.endpoint(), "POST", "", &allocate(name)).map(|(status, _)| status)
        });
        assert_eq!(statuses, [Some(200), status, Some(200)]);
        assert_eq!(template_names(&sandbox).contains(&"b".into()), acted);
        assert_eq!(sandbox.calls()[1].disruption, Some(disruption));
    }
}

#[test]
fn a_hung_call_can_be_awaited_and_blocks_no_other() {
    let sandbox = start();
    let trigger = Trigger::Method("one.template.allocate".into());
    sandbox.disrupt(trigger.clone(), Disruption::ActThenHang);
    let endpoint = sandbox.endpoint().to_owned();
    let caller = thread::spawn(move || http(&endpoint, "POST", "", &allocate("a")));

    let arrived = sandbox
        .wait_for(&trigger, Duration::from_secs(600))
        .unwrap();
    assert_eq!(
        (arrived.number, arrived.request_bytes, arrived.reply_bytes),
        (1, allocate("a").len(), 0)
    );
    assert_eq!(template_names(&sandbox), ["a"]);
    assert!(!caller.is_finished());
    drop(sandbox);
    assert_eq!(caller.join().unwrap(), None);
}
