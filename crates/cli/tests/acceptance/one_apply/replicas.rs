//! Servers whose reads lag behind their writes. `cargo xtask test --lag` runs every test on one.

use std::time::Duration;

use opennebula_client::kind::{Network, User, Vm};
use opennebula_sandbox::Replica;

use super::{ON_LAN, image, lan};
use crate::machines::{VM, resource, small_vm};
use crate::rig::Case;

fn estate(round: u8) -> String {
    let tags = format!("tags = {{ round = {round} }}");
    let nics = format!("nic {{ {ON_LAN} }}; ").repeat(round.into());
    [
        resource("group", "team", &tags),
        resource(
            "user",
            "ann",
            &format!(
                r#"password = "secret-{round}"; primary_group = opennebula_group.team.id; {tags}"#
            ),
        ),
        r##"resource "opennebula_acl" "rule" {
             user     = "#${opennebula_user.ann.id}"
             resource = "NET/*"
             rights   = "USE"
           }
        "##
        .to_owned(),
        lan(&tags, ""),
        image("root", &tags),
        small_vm(
            "vm",
            &format!("{nics}disk {{ image_id = opennebula_image.root.id }}; {tags}"),
        ),
    ]
    .concat()
}

fn converges(replica: Replica, lag: Duration) {
    let case = Case::new();
    case.cloud.sandbox().set_lag(replica, lag);
    case.apply(&estate(1));
    case.apply(&estate(2));
    let ann = case.object::<User>("opennebula_user.ann");
    assert_eq!(ann.template.get("ROUND"), Some("2"));
    assert_eq!(
        case.cloud.acl_rules(&format!("#{}", ann.id)),
        ["NET/* USE #0"]
    );
    assert_eq!(case.object::<Vm>(VM).nics().count(), 2);
}

#[test]
fn sandbox_only_one_apply_is_enough_on_a_follower() {
    converges(Replica::Follower, Duration::from_millis(500));
}

#[test]
fn sandbox_only_one_apply_is_enough_on_a_slave() {
    converges(Replica::Slave, Duration::from_millis(400));
}

#[test]
fn sandbox_only_a_follower_that_is_further_behind_than_it_should_be_is_waited_for() {
    let case = Case::new();
    case.cloud
        .sandbox()
        .set_lag(Replica::Follower, Duration::from_secs(2));
    for memory in [32, 64] {
        case.apply(&resource("template", "t", &format!("memory = {memory}")));
    }
    case.try_apply("").succeeded();
    case.cloud.sandbox().advance(Duration::from_secs(2));
}

/// With a pause after each, they would take 160 s.
#[test]
fn sandbox_only_many_holds_fit_their_time_limit_on_a_follower() {
    let case = Case::new();
    let lag = Duration::from_millis(400);
    case.cloud.sandbox().set_lag(Replica::Follower, lag);
    let network = resource("virtual_network", "lan", "");
    let range = r#"resource "opennebula_virtual_network_address_range" "lan" {
      virtual_network_id = opennebula_virtual_network.lan.id
      ip4 = "10.0.0.1"
      size = 250
      hold_ips = [for host in range(1, 201) : "10.0.0.${host}"]
      timeouts {
        create = "100s"
        delete = "100s"
      }
    }"#;
    let leases = || {
        let lan = case.object::<Network>("opennebula_virtual_network.lan");
        lan.ranges().iter().map(|it| it.leases.len()).sum::<usize>()
    };
    case.apply(&(network.clone() + range));
    assert_eq!(leases(), 200);
    case.apply(&network);
    assert_eq!(leases(), 0);
}

#[test]
fn sandbox_only_a_slave_has_the_rights_of_a_data_center_when_the_apply_ends() {
    let case = Case::new();
    let lag = Duration::from_millis(400);
    case.cloud.sandbox().set_lag(Replica::Slave, lag);
    let grant = "group_ids = [1]; zones { host_ids = [0] }";
    case.try_apply(&resource("virtual_data_center", "east", grant))
        .succeeded();
    let rules = case.cloud.acl_rules("@1");
    assert!(rules.contains(&"HOST/#0 MANAGE #0".into()), "{rules:?}");
}

#[test]
fn sandbox_only_a_slave_that_falls_behind_does_not_bring_a_revoked_right_back() {
    let case = Case::new();
    let center = |hosts| {
        let grant = format!("group_ids = [1]; zones {{ host_ids = [{hosts}] }}");
        resource("virtual_data_center", "east", &grant)
    };
    case.apply(&center("0"));
    let (sandbox, lag) = (case.cloud.sandbox(), Duration::from_secs(3));
    sandbox.set_lag(Replica::Slave, lag);
    case.try_apply(&center("")).succeeded();
    sandbox.set_lag(Replica::Slave, Duration::ZERO);
    let rules = case.cloud.acl_rules("@1");
    assert!(!rules.contains(&"HOST/#0 MANAGE #0".into()), "{rules:?}");
}
