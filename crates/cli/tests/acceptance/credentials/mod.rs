//! Where the provider finds its cloud and its credentials, and how it reaches them.

mod front;

use std::collections::BTreeSet;
use std::fs;

use opennebula_client::kind::{ServiceTemplate, User};
use opennebula_sandbox::Options;
use serde_json::json;

use self::front::{Fronts, PROXIED_HOST};
use crate::rig::Case;

/// It takes both oned and OneFlow to make.
fn template(name: &str, provider: &str) -> String {
    format!(
        r#"
        resource "opennebula_service_template" "{name}" {{
          provider = {provider}
          template = jsonencode({{ name = "acc-{name}", roles = [{{ name = "web", vm_template = 0 }}] }})
        }}
        "#
    )
}

fn with_settings(settings: &str) -> String {
    format!(
        "provider \"opennebula\" {{\n{settings}\n}}{}",
        template("t", "opennebula")
    )
}

fn owner(case: &Case) -> String {
    let template = case.object::<ServiceTemplate>("opennebula_service_template.t");
    template.owner.unwrap().uname
}

#[test]
fn the_settings_of_opennebulas_tools_are_the_last_resort() {
    let case = Case::new();
    let (user, password) = (case.name("ann"), "with:a:colon");
    case.cloud
        .allocate::<User>(json!([user, password, "core", [1]]));
    for name in ["ENDPOINT", "FLOW_ENDPOINT", "USERNAME", "PASSWORD"] {
        case.set_env(&format!("OPENNEBULA_{name}"), None);
    }
    let bare = case.cloud.endpoint.replace("/RPC2", "/");
    case.set_env("ONE_XMLRPC", Some(&bare));
    case.set_env("ONEFLOW_URL", Some(&case.cloud.flow_endpoint));
    let config = with_settings("");
    case.plan_fails(&config)
        .assert_error(&["OPENNEBULA_USERNAME", "~/.one/one_auth"]);

    fs::create_dir(case.path().join(".one")).unwrap();
    case.write(".one/one_auth", &format!("\u{FEFF}{user}:{password}\r\n"));
    let someone_else = with_settings(r#"username = "bob""#);
    case.plan_fails(&someone_else)
        .assert_error(&["no password", "\"bob\""]);
    // The tools are set up for another cloud than the block's, so their OneFlow is not ours.
    case.set_env("ONE_XMLRPC", Some(&case.cloud.flow_endpoint));
    let direct = with_settings(&format!("endpoint = {bare:?}"));
    case.plan_fails(&direct).assert_error(&["`flow_endpoint`"]);
    case.set_env("ONE_XMLRPC", Some(&bare));
    case.apply(&config);
    assert_eq!(owner(&case), user);

    // ONE_AUTH wins over the home directory, and a login token serves as a password.
    let token = case.cloud.rpc("one.user.login", json!([user, "", 600, 1]));
    case.write(".one/one_auth", &format!("{user}:outdated"));
    case.plan_fails(&config)
        .assert_error(&["`username` and `password`"]);
    case.write("token", &format!("{user}:{token}\n"));
    case.set_env("ONE_AUTH", case.path().join("token").to_str());
    case.apply(&config.replace("vm_template = 0", "vm_template = 1"));
}

#[test]
fn sandbox_only_one_set_of_tls_settings_serves_oned_and_oneflow_also_by_proxy() {
    let case = Case::new();
    let fronts = Fronts::new(&case);
    let addresses = [
        ("ENDPOINT", &case.cloud.endpoint),
        ("FLOW_ENDPOINT", &case.cloud.flow_endpoint),
    ];
    let addresses =
        addresses.map(|(name, address)| (format!("OPENNEBULA_{name}"), fronts.tls(address)));
    for (variable, address) in &addresses {
        case.set_env(variable, Some(address));
    }
    let (trust, identity) = (
        "ca_file = \"ca.pem\"",
        "client_certificate = \"client.pem\"\nclient_key = \"client.key\"",
    );
    case.plan_fails(&with_settings(identity))
        .assert_error(&["CA file"]);
    case.plan_fails(&with_settings(trust))
        .assert_error(&["client certificate"]);
    case.apply(&with_settings(&format!("{trust}\n{identity}")));
    assert_eq!(owner(&case), case.cloud.admin.username);

    // The same through variables and a proxy, with the fullest log.
    let (proxy, tunnelled) = fronts.proxy();
    for (variable, address) in &addresses {
        case.set_env(variable, Some(&address.replace("127.0.0.1", PROXIED_HOST)));
    }
    let password = "seen-in-no-log";
    let user = case.name("ann");
    case.cloud
        .allocate::<User>(json!([user, password, "core", [0]]));
    for (variable, value) in [
        ("OPENNEBULA_USERNAME", &*user),
        ("OPENNEBULA_PASSWORD", password),
        ("OPENNEBULA_CA_FILE", "ca.pem"),
        ("OPENNEBULA_CLIENT_CERTIFICATE", "client.pem"),
        ("OPENNEBULA_CLIENT_KEY", "client.key"),
        ("HTTPS_PROXY", &proxy),
        ("TF_LOG", "trace"),
        ("TF_LOG_PATH", "trace.log"),
    ] {
        case.set_env(variable, Some(value));
    }
    case.apply(&template("other", "opennebula"));
    assert_eq!(case.cloud.named::<ServiceTemplate>("other").len(), 1);
    let port = |(_, address): &(_, String)| reqwest::Url::parse(address).unwrap().port().unwrap();
    let ports = BTreeSet::from_iter(tunnelled.lock().unwrap().clone());
    assert_eq!(ports, addresses.iter().map(port).collect());
    let read = |name| fs::read_to_string(case.path().join(name)).unwrap();
    let (log, key) = (read("trace.log"), read("client.key"));
    assert!(log.contains("OneFlow POST /service_template"));
    assert!(!log.contains(password) && !log.contains(key.lines().nth(1).unwrap()));
    case.apply("");
}

#[test]
fn sandbox_only_aliases_manage_two_zones_from_one_address() {
    let (case, east) = (Case::new(), Case::on_sandbox(Options::default()));
    case.cloud.sandbox().add_zone("east", east.cloud.sandbox());
    let alias = |name: &str, settings: &str| {
        let resource = template(name, &format!("opennebula.{name}"));
        format!("provider \"opennebula\" {{\nalias = {name:?}\n{settings}\n}}{resource}")
    };
    case.plan_fails(&alias("lost", r#"zone = "west""#))
        .assert_error(&["no zone \"west\"", "east"]);

    let zones = [
        ("home", "OpenNebula"),
        ("named", "east"),
        ("numbered", "100"),
    ];
    let config = zones
        .map(|(name, zone)| alias(name, &format!("zone = {zone:?}")))
        .concat();
    case.apply(&config);
    let names = |zone: &Case| {
        let pool = zone
            .cloud
            .call(zone.cloud.client.fresh_pool::<ServiceTemplate>());
        BTreeSet::from_iter(pool.into_iter().map(|template| template.name))
    };
    assert_eq!(names(&case), [case.name("home")].into());
    assert_eq!(
        names(&east),
        [case.name("named"), case.name("numbered")].into()
    );

    // A `flow_endpoint` in the block wins over the zone's: here it is the wrong one.
    let wrong = format!(
        "zone = \"east\"\nflow_endpoint = {:?}",
        case.cloud.flow_endpoint
    );
    let edited =
        (config.replace("zone = \"east\"", &wrong)).replace("vm_template = 0", "vm_template = 1");
    case.apply_fails(&edited)
        .assert_error(&["template.named", "same cloud and zone"]);
    // While both zones are there to destroy in.
    case.configure(&config);
    case.run(&["destroy", "-auto-approve"]).succeeded();
}
