//! `doctor` finds the first thing that is wrong, and says how to mend it.
#![cfg(unix)]

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::install::Home;
use crate::rig::{Case, PROVIDER};

#[test]
fn each_fault_is_named_with_its_remedy() {
    let (case, home) = (Case::as_user(), Home::new());
    let login = case.cloud.user.as_ref().unwrap();
    let doctor = |variables: &[(&str, &str)], name: &str| {
        let mut command = home.command(PROVIDER, "");
        command.args(["doctor", "--json", "--timeout", "5s"]);
        command.env("OPENNEBULA_ENDPOINT", &case.cloud.endpoint);
        command.env("OPENNEBULA_FLOW_ENDPOINT", &case.cloud.flow_endpoint);
        command.env("OPENNEBULA_USERNAME", &login.username);
        command.env("OPENNEBULA_PASSWORD", &login.password);
        let output = command.envs(variables.iter().copied()).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(!report.to_string().contains(&login.password));
        assert_eq!(report["ok"], output.status.success());
        let checks = report["checks"].as_array().unwrap();
        let check = checks.iter().find(|check| check["name"] == name).unwrap();
        let said = format!(
            "{} {} {}",
            check["status"], check["detail"], check["remedy"]
        );
        (output.status.code().unwrap(), said)
    };
    let expect = |variables: &[(&str, &str)], name, code, phrases: [&str; 2]| {
        let (status, said) = doctor(variables, name);
        assert!(
            status == code && phrases.iter().all(|it| said.contains(it)),
            "{status} {said}"
        );
    };
    expect(&[], "binary", 4, ["failed", "install"]);
    home.provider("install", 0);
    expect(&[], "quotas", 0, ["ok", "No quota"]);
    expect(&[], "oneflow", 0, ["ok", "answers"]);

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let (http, https) = (format!("http://{address}"), format!("https://{address}"));
    let endpoint = "OPENNEBULA_ENDPOINT";
    expect(&[(endpoint, "")], "settings", 3, ["failed", endpoint]);
    expect(&[(endpoint, &http)], "endpoint", 3, ["failed", "firewall"]);
    let no_authority = [(endpoint, &*https), ("OPENNEBULA_CA_FILE", "missing.pem")];
    expect(&no_authority, "tls", 3, ["failed", "missing.pem"]);
    let wrong = [("OPENNEBULA_PASSWORD", "wrong")];
    expect(&wrong, "credentials", 3, ["failed", "OPENNEBULA_PASSWORD"]);
    let no_flow = [("OPENNEBULA_FLOW_ENDPOINT", "frontend")];
    expect(&no_flow, "oneflow", 0, ["warning", "2474"]);

    let user = &case.cloud.named::<opennebula_client::kind::User>("user")[0];
    (case.cloud).rpc("one.user.quota", json!([user.id.get(), "VM = [ VMS = 0 ]"]));
    expect(&[], "quotas", 0, ["warning", "0 of 0 VMS"]);
}
