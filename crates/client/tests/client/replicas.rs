//! Servers that pass writes on, and answer from a copy.

use std::time::Duration;

use opennebula_client::*;
use opennebula_sandbox::Replica;

use crate::cloud::{sandbox, text};
use crate::mock::*;

#[tokio::test]
async fn a_follower_shows_a_write_once_it_has_returned() {
    let (sandbox, client) = sandbox();
    sandbox.set_lag(Replica::Follower, Duration::from_secs(1));
    let request = text("NAME=base CPU=1 MEMORY=8");
    let id = client.template_allocate(&request).await.unwrap();
    assert!(client.may_lag());
    client.rename(id, "renamed").await.unwrap();
    assert_eq!(client.info(id).await.unwrap().name, "renamed");
}

#[tokio::test]
async fn without_the_wait_a_follower_does_not_know_a_new_object() {
    let (sandbox, client) = sandbox();
    sandbox.set_lag(Replica::Follower, Duration::from_secs(600));
    let hasty = ClientBuilder::from(client.settings().clone()).wait_for_replicas(false);
    let hasty = hasty.build().unwrap();
    let id = hasty.template_allocate(&text("NAME=base")).await.unwrap();
    assert!(hasty.info(id).await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn a_single_server_is_asked_for_its_settings_once_and_for_nothing_else() {
    let (sandbox, client) = sandbox();
    let id = client.template_allocate(&text("NAME=base")).await.unwrap();
    client.delete(id).await.unwrap();
    assert!(!client.may_lag());
    let methods = Vec::from_iter(sandbox.calls().into_iter().map(|call| call.method));
    assert_eq!(
        methods,
        [
            "one.system.config",
            "one.template.allocate",
            "one.template.delete"
        ]
    );
}

#[tokio::test]
async fn a_slave_has_a_new_groups_rules_after_the_wait() {
    let (sandbox, client) = sandbox();
    sandbox.set_lag(Replica::Slave, Duration::from_millis(400));
    let group = client.group_allocate("team").await.unwrap();
    client.wait_for_implied_rules().await.unwrap();
    let other = Client::new(client.settings().clone());
    let rules = other.acl_rules().await.unwrap();
    assert!(rules.values().any(|rule| rule.user as u32 == group.get()));
}

#[tokio::test]
async fn a_slave_that_falls_behind_has_dropped_a_group_once_its_deletion_returns() {
    let (sandbox, client) = sandbox();
    sandbox.set_lag(Replica::Slave, Duration::ZERO);
    let group = client.group_allocate("team").await.unwrap();
    sandbox.set_lag(Replica::Slave, Duration::from_secs(2));
    client.delete(group).await.unwrap();
    assert!(client.find(group).await.unwrap().is_none());
}

#[tokio::test]
async fn a_rule_without_a_zone_is_for_the_slave_that_was_asked() {
    let mock = Mock::start(|call| match call.method.as_str() {
        "one.system.config" => {
            ok("<C><FEDERATION><MODE>SLAVE</MODE><ZONE_ID>100</ZONE_ID></FEDERATION></C>")
        }
        "one.acl.info" => ok("<ACL_POOL/>"),
        _ => ok(7),
    });
    let rule = AclRule {
        user: 1,
        resource: 2,
        rights: 3,
        zone: None,
    };
    assert_eq!(mock.client().acl_add(rule).await.unwrap(), 7);
    let added = mock.calls().pop().unwrap();
    assert_eq!(added.params, ["1", "2", "3", "100000064"]);
}
