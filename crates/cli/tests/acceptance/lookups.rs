//! The data sources: their criteria, their order, and what they return.

use opennebula_client::kind::{Image, Network, SecurityGroup, Vm, VmTemplate};
use serde_json::{Value, json};

use crate::rig::Case;

const KINDS: [(&str, &str); 4] = [
    (
        "image",
        "datastore_id = 1\n type = \"DATABLOCK\"\n size = 8",
    ),
    ("template", "cpu = 0.5\n memory = 96"),
    ("virtual_network", "mtu = 9000"),
    (
        "security_group",
        "rule {\n protocol = \"ALL\"\n rule_type = \"OUTBOUND\"\n }",
    ),
];

#[test]
fn each_criterion_picks_the_right_one_of_two() {
    let case = Case::new();
    let mut config = String::new();
    for (kind, arguments) in KINDS {
        let wanted = format!("opennebula_{kind}.wanted");
        for name in ["wanted", "other"] {
            config += &format!(
                "resource \"opennebula_{kind}\" {name:?} {{\n name = \"acc-{name}\"\n \
                 tags = {{ role = \"acc-{name}\" }}\n {arguments}\n}}\n"
            );
        }
        for criterion in ["id", "name", "tags"] {
            config += &format!(
                "data \"opennebula_{kind}\" {criterion:?} {{\n {criterion} = {wanted}.{criterion}\n \
                 depends_on = [{wanted}, opennebula_{kind}.other]\n}}\n"
            );
        }
    }
    case.apply(&config);

    let on_server = [
        case.cloud.named::<Image>("wanted")[0].id.get(),
        case.cloud.named::<VmTemplate>("wanted")[0].id.get(),
        case.cloud.named::<Network>("wanted")[0].id.get(),
        case.cloud.named::<SecurityGroup>("wanted")[0].id.get(),
    ];
    for ((kind, _), id) in KINDS.into_iter().zip(on_server) {
        for criterion in ["id", "name", "tags"] {
            let found = case.state(&format!("data.opennebula_{kind}.{criterion}"));
            assert_eq!(found["id"], id, "{kind} by {criterion}");
            assert_eq!(found["name"], case.name("wanted"), "{kind} by {criterion}");
        }
    }
    let template = case.state("data.opennebula_template.name");
    assert_eq!(template["cpu"], 0.5);
    assert_eq!(template["memory"], 96);
    assert_eq!(
        case.state("data.opennebula_virtual_network.name")["mtu"],
        9000
    );
}

#[test]
fn zero_is_an_id() {
    let case = Case::new();
    case.apply(r#"data "opennebula_security_group" "zero" { id = 0 }"#);
    let address = "data.opennebula_security_group.zero";
    assert_eq!(case.state(address)["id"], 0);
    assert_eq!(
        case.state(address)["name"],
        case.object::<SecurityGroup>(address).name
    );
}

#[test]
fn no_match_is_an_error() {
    let case = Case::new();
    let lookup =
        |(kind, _)| format!("data \"opennebula_{kind}\" \"x\" {{ name = \"acc-none\" }}\n");
    let report = case.plan_fails(&KINDS.map(lookup).concat());
    for (kind, _) in KINDS {
        report.assert_error(&[&format!("data.opennebula_{kind}.x"), "Cannot look up"]);
    }
}

fn names(case: &Case, list: &Value) -> String {
    let name = |item: &Value| {
        item["name"]
            .as_str()
            .unwrap()
            .replace(&case.cloud.prefix, "")
    };
    list.as_array().unwrap().iter().map(name).collect()
}

#[test]
fn every_criterion_filters_and_an_unset_one_does_not() {
    let case = Case::new();
    let user = case.cloud.new_user("ann").username;
    let network = |name: &str, rest: &str| {
        let template = format!(
            "NAME=\"{}\"\nVN_MAD=dummy\nBRIDGE=br0\n{rest}",
            case.name(name)
        );
        let id = case.cloud.allocate::<Network>(json!([template, -1]));
        case.cloud
            .wait_until(id, |network| network.state().is_stable());
        id
    };
    network(
        "b",
        "TIER=web\nLABELS=\"prod,eu\"\nGATEWAY=10.1.0.1\nAR=[TYPE=IP4,IP=10.1.0.250,SIZE=10]",
    );
    network(
        "c",
        "TIER=db\nLABELS=prod\nAR=[TYPE=IP4,IP=10.2.0.5,SIZE=4,GATEWAY=10.2.0.1]",
    );
    let last = network("a", "AR=[TYPE=IP6,GLOBAL_PREFIX=\"2001:db8:7::\",SIZE=4]");
    let ann = case.cloud.named::<opennebula_client::kind::User>("ann")[0].id;
    case.cloud
        .rpc("one.vn.chown", json!([last.get(), ann.get(), 1]));
    let lookups = [
        ("", "acb"),
        (
            "name = \"\"\n owner = \"\"\n cluster_id = -1\n tags_any = {}\n labels = []",
            "acb",
        ),
        ("sort_by = \"name\"", "abc"),
        ("sort_by = \"id\"\n descending = true", "acb"),
        ("sort_by = \"id\"", "bca"),
        ("name = \"acc-c\"", "c"),
        (&format!("owner = {user:?}"), "a"),
        ("group = \"users\"", "a"),
        ("cluster_id = 0", "acb"),
        ("cluster_id = 99", ""),
        ("state_name = \"ready\"", "acb"),
        ("state_name = \"ERROR\"", ""),
        ("labels = [\"prod\"]", "cb"),
        ("labels = [\"prod\", \"eu\"]", "b"),
        ("tags = { tier = \"web\", gateway = \"10.1.0.1\" }", "b"),
        ("tags = { tier = \"db\", gateway = \"10.1.0.1\" }", ""),
        ("tags_any = { tier = \"db\", gateway = \"10.1.0.1\" }", "cb"),
        ("tags_none = { tier = \"db\", gateway = \"10.1.0.1\" }", "a"),
        ("cidr = \"10.0.0.0/8\"", "cb"),
        ("cidr = \"10.1.0.0/24\"", ""),
        ("cidr = \"2001:db8::/32\"", "a"),
        ("ip_version = 6", "a"),
        ("gateway = \"10.2.0.1\"", "c"),
        ("gateway = \"10.1.0.1\"\n labels = [\"prod\"]", "b"),
    ];
    let block = |(index, (criteria, _)): (usize, &(&str, &str))| {
        format!(
            "data \"opennebula_virtual_networks\" \"n{index}\" {{\n name_regex = \"^acc-\"\n {criteria}\n}}\n"
        )
    };
    case.apply(&lookups.iter().enumerate().map(block).collect::<String>());
    for (index, (criteria, expected)) in lookups.iter().enumerate() {
        let found = case.state(&format!("data.opennebula_virtual_networks.n{index}"));
        assert_eq!(
            names(&case, &found["virtual_networks"]),
            *expected,
            "{criteria}"
        );
    }
}

#[test]
fn criteria_that_could_only_be_ignored_are_refused() {
    let lookups = [
        ("templates", "memory = 0", "cannot be 0"),
        ("images", "descending = true", "needs `sort_by`"),
        ("image", "name_regex = \"(\"", "unclosed group"),
        ("virtual_network", "cidr = \"10.0.0.0\"", "not a block"),
        ("virtual_networks", "ip_version = 5", "4 or 6"),
        (
            "virtual_network_address_range",
            "virtual_network_id = 0\n id = \"first\"",
            "whole number",
        ),
    ];
    let block =
        |(kind, criteria, _)| format!("data \"opennebula_{kind}\" \"x\" {{\n {criteria}\n}}\n");
    let report = Case::new().plan_fails(&lookups.map(block).concat());
    for (_, _, reason) in lookups {
        report.assert_error(&[reason]);
    }
}

fn a_lookup_returns_the_whole_object_without_secrets(case: &Case) {
    case.apply(
        r#"
        resource "opennebula_virtual_network" "lan" {
          name        = "acc-lan"
          permissions = "644"
        }
        resource "opennebula_virtual_network_address_range" "lan" {
          virtual_network_id = opennebula_virtual_network.lan.id
          ip4                = "192.0.2.10"
          size               = 8
          hold_ips           = ["192.0.2.17"]
          custom             = { GATEWAY = "192.0.2.1" }
        }
        resource "opennebula_virtual_machine" "old" {
          name   = "acc-web"
          cpu    = 0.1
          memory = 32
        }
        resource "opennebula_virtual_machine" "web" {
          name    = "acc-web"
          cpu     = 0.1
          memory  = 64
          context = { GREETING = "hello", PASSWORD = "hush", DB_PASSWORD = "hush" }
          tags    = { role = "web", api_token = "hush" }
          nic { network_id = opennebula_virtual_network_address_range.lan.virtual_network_id }
          graphics {
            type   = "VNC"
            listen = "0.0.0.0"
            passwd = "hush"
          }
          depends_on = [opennebula_virtual_machine.old]
        }
        data "opennebula_virtual_machine" "web" {
          id          = -1
          name        = "acc-web"
          most_recent = true
          state_name  = "running"
          depends_on  = [opennebula_virtual_machine.web]
        }
        data "opennebula_virtual_machines" "small" {
          name_regex = "^acc-"
          memory     = 32
          depends_on = [opennebula_virtual_machine.web]
        }
        data "opennebula_virtual_network_address_range" "lan" {
          virtual_network_id = opennebula_virtual_network.lan.id
          id                 = opennebula_virtual_network_address_range.lan.id
          depends_on         = [opennebula_virtual_machine.web]
        }
        data "opennebula_current_user" "me" {}
        data "opennebula_version" "server" {}
        "#,
    );
    let vm = case.object::<Vm>("opennebula_virtual_machine.web");
    let found = case.state("data.opennebula_virtual_machine.web");
    let login = case.cloud.user.as_ref().unwrap_or(&case.cloud.admin);
    assert_eq!(found["id"], vm.id.get());
    assert_eq!(found["state_name"], "running");
    assert_eq!(found["owner"], login.username);
    assert_eq!(found["memory"], 64);
    assert_eq!(found["ip"], vm.field("TEMPLATE/NIC/IP").unwrap());
    assert_eq!(found["nic"][0]["computed_ip"], found["ip"]);
    assert_eq!(found["graphics"][0]["type"], "VNC");
    assert_eq!(found["context"], json!({"GREETING": "hello"}));
    assert_eq!(found["tags"]["ROLE"], "web");
    for hidden in [
        "hush",
        "passwd\":\"",
        "marker",
        vm.user_template().get("TF_MARKER").unwrap(),
    ] {
        assert!(!found.to_string().contains(hidden), "{hidden} in {found}");
    }
    let small = &case.state("data.opennebula_virtual_machines.small")["virtual_machines"];
    assert_eq!(small.as_array().unwrap().len(), 1);
    assert_eq!(
        small[0]["id"],
        case.id::<Vm>("opennebula_virtual_machine.old").get()
    );

    let range = case.state("data.opennebula_virtual_network_address_range.lan");
    assert_eq!(
        (&range["id"], &range["ip4_end"]),
        (&json!("0"), &json!("192.0.2.17"))
    );
    assert_eq!(range["custom"], json!({"gateway": "192.0.2.1"}));
    assert_eq!(
        case.state("data.opennebula_current_user.me")["name"],
        login.username
    );
    let version = case.cloud.call(case.cloud.client.version()).to_string();
    assert_eq!(
        case.state("data.opennebula_version.server")["version"],
        version
    );
}

for_both_roles!(a_lookup_returns_the_whole_object_without_secrets);

#[test]
fn sandbox_only_a_hundred_lookups_share_one_download() {
    let case = Case::new();
    for number in 0..100 {
        let template = format!("NAME=\"{}\"", case.name(&number.to_string()));
        case.cloud.allocate::<VmTemplate>(json!([template]));
    }
    case.configure(
        "data \"opennebula_template\" \"t\" {\n count = 100\n name = \"acc-${count.index}\"\n}\n",
    );
    let mut calls = case
        .cloud
        .calls_during(|| drop(case.run(&["plan"]).succeeded()));
    calls.retain(|method| method.contains("template"));
    assert_eq!(calls, ["one.templatepool.info"]);

    let report = case.plan_fails("data \"opennebula_template\" \"t\" {}");
    report.assert_error(&["100 templates meet", "And 90 more", "most_recent"]);
    assert_eq!(report.errors()[0].matches("  ID ").count(), 10);
}

/// Unlike that of templates, which the official provider reverses.
#[test]
fn the_order_of_vms_means_what_it_says() {
    let case = Case::new();
    let report = case.apply(
        r#"
        resource "opennebula_virtual_machine" "vm" {
          count  = 2
          name   = "acc-${count.index}"
          cpu    = 0.01
          memory = 8 + 8 * count.index
        }
        data "opennebula_virtual_machines" "sorted" {
          for_each   = toset(["ASC", "DESC"])
          name_regex = "^acc-"
          sort_on    = "memory"
          order      = each.key
          depends_on = [opennebula_virtual_machine.vm]
        }
        output "memory" {
          value = { for order, list in data.opennebula_virtual_machines.sorted : order => list.virtual_machines[*].memory }
        }
        "#,
    );
    let expected = json!({ "ASC": [8, 16], "DESC": [16, 8] });
    assert_eq!(case.output("memory"), expected);
    assert_eq!(report.warnings(), [""; 0]);
}
