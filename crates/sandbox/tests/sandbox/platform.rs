//! What the recordings cannot show of OneFlow, marketplaces and the configuration.

use std::time::Duration;

use opennebula_sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use crate::client::{ADMIN, call, texts};
use crate::flow_replay::request;

const LONG_ENOUGH: Duration = Duration::from_secs(3600);

fn succeed(sandbox: &Sandbox, method: &str, params: &Value) -> Value {
    let reply = call(sandbox, ADMIN, method, params);
    assert_eq!(reply[0], true, "{reply}");
    sandbox.advance(LONG_ENOUGH);
    reply[1].clone()
}

fn show(sandbox: &Sandbox, method: &str, params: &Value, path: &str) -> Vec<String> {
    texts(succeed(sandbox, method, params).as_str().unwrap(), path)
}

/// How many reservations a service makes when its one network is given as `network`.
fn reservations(flow_key_order_bug: bool, network: &Value) -> usize {
    let sandbox = Sandbox::start(Options {
        flow_key_order_bug,
        ..Options::default()
    })
    .unwrap();
    let parent = "NAME=parent\nVN_MAD=bridge\nAR=[TYPE=IP4,IP=10.0.0.1,SIZE=9]";
    succeed(&sandbox, "one.vn.allocate", &json!([parent, -1]));
    let vm = json!(["NAME=vm\nCPU=1\nMEMORY=64"]);
    succeed(&sandbox, "one.template.allocate", &vm);
    let template = json!({
        "name": "service",
        "roles": [{"name": "role", "type": "vm", "template_id": 0}],
        "networks": {"net": "M|network|d| |reserve_from:0:SIZE=2"},
    });
    let merge = json!({"merge_template": {"networks_values": [{"net": network}]}});
    let instantiate = json!({"action": {"perform": "instantiate", "params": merge}});
    for (path, body) in [
        ("/service_template", template),
        ("/service_template/0/action", instantiate),
    ] {
        let step = json!({"http": "POST", "path": path, "body": body});
        let answer = request(&sandbox, &step);
        assert_eq!(answer["status"], 201, "{answer}");
    }
    sandbox.advance(LONG_ENOUGH);
    show(&sandbox, "one.vnpool.info", &json!([-2, -1, -1]), "VNET/ID").len() - 1
}

#[test]
fn only_a_faulty_oneflow_minds_the_order_of_keys() {
    let first = json!({"reserve_from": "0", "extra": "SIZE=2"});
    let last = json!({"extra": "SIZE=2", "reserve_from": "0"});
    assert_eq!(reservations(false, &last), 1);
    assert_eq!(reservations(true, &first), 1);
    assert_eq!(reservations(true, &last), 0);
}

#[test]
fn the_appliance_of_an_image_becomes_ready() {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    let market = "NAME=m\nMARKET_MAD=http\nBASE_URL=\"http://127.0.0.1/\"\nPUBLIC_DIR=apps";
    let market = succeed(&sandbox, "one.market.allocate", &json!([market]));
    let image = json!(["NAME=i\nTYPE=DATABLOCK\nSIZE=10", 1, false]);
    succeed(&sandbox, "one.image.allocate", &image);
    let app = json!(["NAME=a\nTYPE=IMAGE\nORIGIN_ID=0", market]);
    let app = succeed(&sandbox, "one.marketapp.allocate", &app);
    let state = show(&sandbox, "one.marketapp.info", &json!([app]), "STATE");
    assert_eq!(state, ["1"]);
}

#[test]
fn the_configuration_names_the_drivers() {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    let drivers = show(
        &sandbox,
        "one.system.config",
        &json!([]),
        "TM_MAD_CONF/NAME",
    );
    assert!(drivers.contains(&"dummy".into()), "{drivers:?}");
}
