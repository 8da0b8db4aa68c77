//! Users, groups, quotas, ACL rules and virtual data centers.

mod access;
mod example;
mod quotas;
mod users;

use opennebula_client::{Client, Credentials, Settings};
use serde_json::Value;

use crate::rig::{Case, Workspace};

/// Whether the server lets `acc-{name}` in with this password or token.
fn can_log_in(case: &Case, name: &str, password: &str) -> bool {
    let credentials = Credentials::new(case.name(name), password);
    let client = Client::new(Settings::new(&case.cloud.endpoint, credentials));
    case.cloud.call(async {
        match client.whoami().await {
            Err(error) if error.is_unauthenticated() => Ok(false),
            answer => answer.map(|_| true),
        }
    })
}

/// Rewrites one resource's state as the official provider would have left it.
fn as_official(workspace: &Workspace, address: &str, edit: impl Fn(&mut Value)) {
    let mut state = workspace.state_file();
    let (kind, name) = address.split_once('.').unwrap();
    let mut resources = state["resources"].as_array_mut().unwrap().iter_mut();
    let resource = resources.find(|r| r["type"] == kind && r["name"] == name);
    let instance = resource.unwrap()["instances"][0].as_object_mut().unwrap();
    instance.remove("private");
    edit(&mut instance["attributes"]);
    let file = workspace.path().join("terraform.tfstate");
    std::fs::write(file, state.to_string()).unwrap();
}
