//! Replies that are odd, broken or from a newer server.

use opennebula_client::{
    Error, FlowMethod, ImageId, LcmState, Object, Template, Version, VmId, VmState, kind,
};
use serde_json::json;

use crate::mock::*;

#[tokio::test]
async fn loosely_typed_values_and_surplus_ones_are_tolerated() {
    for id in [
        "<i4>7</i4>",
        "<int>7</int>",
        "<i8>7</i8>",
        "<string>7</string>",
        "7",
        "\n<i4> 7 </i4>\n",
    ] {
        let values = format!(
            "<value><int>1</int></value><value>{id}</value><value><struct/></value><value/>"
        );
        let client = Mock::start(move |_| http(200, &envelope(&values))).client();
        assert_eq!(
            client.vm_allocate(&Template::new(), false).await,
            Ok(VmId::new(7))
        );
    }
}

#[tokio::test]
async fn nonsense_is_an_error_and_never_absence() {
    let deep = "<VM>".repeat(100_000);
    let replies: [Box<dyn Fn() -> Reply + Send + Sync>; 8] = [
        Box::new(|| http(200, "<!DOCTYPE html><html>Sign in</html>")),
        Box::new(|| http(200, "{}")),
        Box::new(|| http(200, &envelope(""))),
        Box::new(|| ok("")),
        Box::new(|| ok("<VM><ID>1</ID><NAME>")),
        Box::new(|| ok("<IMAGE><ID>1</ID></IMAGE>")),
        Box::new(move || ok(&deep)),
        Box::new(|| Reply::Raw("HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n".into())),
    ];
    for reply in replies {
        let mock = Mock::start(move |_| reply());
        let error = mock.client().find(VmId::new(1)).await.unwrap_err();
        assert!(matches!(error, Error::BadReply { .. }), "{error}");
        assert_eq!(mock.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_fault_keeps_its_code_and_text() {
    let fault = "<methodResponse><fault><value><struct>\
        <member><name>faultCode</name><value><i4>-506</i4></value></member>\
        <member><name>faultString</name><value><string>Not defined</string></value></member>\
        </struct></value></fault></methodResponse>";
    let error = Mock::start(|_| http(200, fault))
        .client()
        .info(ImageId::new(0))
        .await
        .unwrap_err();
    assert_eq!(
        (error.code(), error.text()),
        (Some(-506), Some("Not defined"))
    );
}

#[test]
fn states_and_versions_from_the_future_are_tolerated() {
    let vm =
        Object::<kind::Vm>::from_xml(&vm(0, "<LCM_STATE>200</LCM_STATE><NEW a='b'/>")).unwrap();
    assert_eq!(
        (vm.state(), vm.lcm_state()),
        (VmState::Active, LcmState::Other(200))
    );
    assert!(!vm.is_stable() && !vm.is_failure());
    assert_eq!("8.2.0-ee".parse(), Ok(Version::new(8, 2)));
    assert!("6.10.0.1".parse::<Version>().unwrap() > Version::new(6, 8));
}

#[test]
fn errors_are_known_by_the_servers_words() {
    let refused = |code, text: &str| Error::Refused {
        method: String::new(),
        code,
        text: text.into(),
    };
    for text in [
        "Could not attach a new disk to VM 1, wrong state HOTPLUG.",
        "Error performing action \"hold\": This action is not available for state RUNNING",
        "Cannot resize a VM in state SUSPENDED",
    ] {
        assert!(refused(2048, text).is_wrong_state(), "{text}");
    }
    let locked = refused(512, "User [0] : VM is locked. [3].");
    assert!(locked.is_locked() && !locked.is_wrong_state() && !locked.is_not_found());
}

#[tokio::test]
async fn oneflow_gets_json_and_credentials_and_its_refusals_are_kept() {
    let mock = Mock::start(|call| match call.number {
        0 => http(201, &call.body),
        1 => http(204, ""),
        2 => http(404, "Error getting document [9]."),
        3 => http(500, r#"{"message":"Crashed","reason":"no size"}"#),
        4 => http(404, "<html>Not here</html>"),
        _ => Reply::HangUp,
    });
    let client = mock.client();
    let body = json!({"name": "a \"b\""});
    let post = || client.flow_request(FlowMethod::POST, "/service_template", Some(&body));
    assert_eq!(post().await, Ok(body.clone()));
    assert_eq!(post().await, Ok(json!(null)));
    assert!(post().await.unwrap_err().is_not_found());
    assert_eq!(post().await.unwrap_err().text(), Some("Crashed: no size"));
    assert!(!post().await.unwrap_err().is_not_found());
    assert!(post().await.unwrap_err().is_outcome_unknown());
    let head = &mock.calls()[0].head;
    assert!(
        head.starts_with("POST /service_template ") && head.contains("Basic YW5uOmh1bnRlcjI6PCY+"),
        "{head}"
    );
}
