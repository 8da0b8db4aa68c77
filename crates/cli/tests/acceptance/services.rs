//! OneFlow's services and their templates.

use opennebula_client::kind::{Network, NetworkTemplate, Service, ServiceTemplate, Vm};
use opennebula_client::{FlowMethod, NetworkId, Object, ServiceState, VmAction, VmId};
use opennebula_sandbox::{DriverAction, Options, Version};
use serde_json::json;

use crate::cases::step;
use crate::examples::load;
use crate::rig::{Case, Workspace};

pub const SERVICE: &str = "opennebula_service.app";
const TEMPLATE: &str = "opennebula_service_template.app";

/// Two roles on the networks `front` and `back`. The template has values of its own for both.
const BASE: &str = r#"
resource "opennebula_virtual_network" "pool" {
  name   = "acc-pool"
  type   = "dummy"
  bridge = "br0"
}
resource "opennebula_virtual_network_address_range" "pool" {
  virtual_network_id = opennebula_virtual_network.pool.id
  ar_type            = "IP4"
  ip4                = "10.47.0.10"
  size               = 16
}
resource "opennebula_template" "node" {
  name   = "acc-node"
  cpu    = 0.01
  memory = 32
  context = { NETWORK = "YES" }
}
locals {
  pool = opennebula_virtual_network_address_range.pool.virtual_network_id
}
resource "opennebula_service_template" "app" {
  template = jsonencode({ TEMPLATE = { BODY = {
    name = "acc-app"
    networks = {
      back  = "M|network|Back| |id:"
      front = "M|network|Front| |id:"
    }
    networks_values = [{ back = { id = local.pool }, front = { id = local.pool } }]
    roles = [for name, network in { db = "back", web = "front" } : {
      name                 = name
      cardinality          = 1
      vm_template          = opennebula_template.node.id
      vm_template_contents = "NIC = [ NETWORK_ID = \"${"$"}${network}\" ]\nCONTEXT = [ LIST = \"1,2\" ]"
    }]
  } } })
}
"#;

const RESERVING: &str = r#"networks_values = [{
  front = { reserve_from = local.pool, extra = "SIZE=4" }
  back  = { reserve_from = local.pool, extra = "NAME=acc-back\nSIZE=3" }
}]"#;

pub fn with_service(extra: &str) -> String {
    format!(
        r#"{BASE}
        resource "opennebula_service" "app" {{
          name           = "acc-run"
          template_id    = opennebula_service_template.app.id
          extra_template = jsonencode({{
            {extra}
          }})
        }}"#
    )
}

fn sized(web: u32, db: u32) -> String {
    let role = |name, count| format!("{{ name = {name:?}, cardinality = {count} }}");
    with_service(&format!(
        "{RESERVING}\nroles = [{}, {}]",
        role("web", web),
        role("db", db)
    ))
}

fn nodes(case: &Case, address: &str) -> Vec<Vec<VmId>> {
    let roles = case.object::<Service>(address).status().unwrap().roles;
    roles.into_iter().map(|role| role.nodes).collect()
}

fn sizes(case: &Case) -> Vec<usize> {
    nodes(case, SERVICE).iter().map(Vec::len).collect()
}

fn network_of(case: &Case, vm: VmId) -> Object<Network> {
    let vm = case.cloud.object(vm);
    assert!(vm.is_running(), "{vm} is {}", vm.state_name());
    case.cloud
        .object(vm.parsed::<NetworkId>("TEMPLATE/NIC/NETWORK_ID").unwrap())
}

fn services(case: &Case) -> usize {
    case.cloud.named::<Service>("run").len()
}

fn version_6(flow_key_order_bug: bool) -> Case {
    Case::on_sandbox(Options {
        version: Version::V6_10,
        flow_key_order_bug,
        ..Options::default()
    })
}

fn reserves_networks(case: &Case) {
    case.apply(&step("service-reserves-networks", 1));
    let address = "opennebula_service.cluster";
    for (role, (name, size)) in nodes(case, address)
        .iter()
        .zip([("control", 2), ("worker", 4)])
    {
        let network = network_of(case, role[0]);
        assert_eq!(network.name, case.name(name));
        assert_eq!(network.parsed("AR_POOL/AR/SIZE"), Some(size));
        assert_eq!(network.parsed("USED_LEASES"), Some(1));
        assert_eq!(case.state(address)["networks"][name], network.id.get());
    }
}

#[test]
fn grouped_reservations_in_the_form_of_6_are_made() {
    reserves_networks(&Case::new());
}

#[test]
fn sandbox_only_the_old_key_order_fault_is_survived() {
    let case = version_6(true);
    reserves_networks(&case);

    // The fault is there for whoever sends the keys as `jsonencode` sorts them.
    let pool = case
        .id::<Network>("opennebula_virtual_network.pool")
        .to_string();
    let network = json!({ "extra": "SIZE=1", "reserve_from": pool });
    let extra = json!({ "name": case.name("run"), "networks_values": [{ "control": network, "worker": network }] });
    let (client, template) = (
        &case.cloud.client,
        case.id("opennebula_service_template.cluster"),
    );
    let id = case
        .cloud
        .call(client.service_template_instantiate(template, &extra));
    let networks = case.cloud.object(id).status().unwrap().networks;
    assert!(networks.iter().all(|network| network.id.is_none()));
    case.cloud.delete(id);
    let vms = case.cloud.call(client.fresh_pool::<Vm>());
    let strays = vms
        .iter()
        .filter(|vm| vm.user_template().parsed("SERVICE_ID") == Some(id));
    strays.for_each(|vm| case.cloud.delete(vm.id));
}

fn second_apply_changes_nothing(case: &Case) {
    let config = step("service-second-apply", 1);
    case.apply(&config);
    let before = nodes(case, SERVICE);
    assert_eq!(network_of(case, before[0][0]).name, case.name("lan"));
    assert_eq!(case.state(SERVICE)["state"], 2);
    assert!(case.try_apply(&config).succeeded().changes().is_empty());
    assert_eq!(nodes(case, SERVICE), before);
}

#[test]
fn a_second_apply_of_the_form_of_7_changes_nothing() {
    second_apply_changes_nothing(&Case::new());
}

#[test]
fn sandbox_only_6_10_takes_the_form_of_7_and_refuses_what_it_cannot_do() {
    let case = version_6(false);
    let routers = step("service-second-apply", 1).replace("\"vm\"", "\"vr\"");
    second_apply_changes_nothing(&case);
    case.update_is_refused(&routers)
        .assert_error(&["\"vr\"", "7.0 or later"]);
}

fn scales_in_place_and_mends_drift(case: &Case) {
    case.apply(&sized(2, 1));
    let (id, before) = (case.id::<Service>(SERVICE), nodes(case, SERVICE));
    assert_eq!(sizes(case), [1, 2]);
    assert_eq!(network_of(case, before[0][0]).name, case.name("back"));
    assert_eq!(network_of(case, before[1][0]).name, format!("front-{id}"));
    assert_eq!(
        case.cloud
            .object(before[0][0])
            .field("TEMPLATE/CONTEXT/LIST"),
        Some("1,2")
    );

    case.cloud
        .call(case.cloud.client.service_scale(id, "db", 2));
    let report = case.apply(&sized(3, 1));
    assert_eq!(Vec::from_iter(report.changes()), [(SERVICE, "update")]);
    assert_eq!(sizes(case), [1, 3]);
    assert!(nodes(case, SERVICE)[1].starts_with(&before[1]));
    assert_eq!(
        case.state(SERVICE)["roles"][1]["nodes"]
            .as_array()
            .unwrap()
            .len(),
        3
    );

    let moved = sized(3, 1).replace("SIZE=4", "SIZE=5");
    assert_eq!(case.plan(&moved).report.changes()[SERVICE], "replace");
}

#[test]
fn roles_scale_in_place_and_anything_else_replaces() {
    scales_in_place_and_mends_drift(&Case::new());
}

#[test]
fn sandbox_only_roles_scale_in_place_on_6_10() {
    scales_in_place_and_mends_drift(&version_6(true));
}

#[test]
fn a_failed_instantiation_leaves_nothing_and_spares_what_was_there() {
    let case = Case::new();
    let reservations = || {
        let pool = case.id("opennebula_virtual_network.pool");
        let networks = case.cloud.call(case.cloud.client.fresh_pool::<Network>());
        networks
            .iter()
            .filter(|network| network.parent() == Some(pool))
            .count()
    };
    // The first reservation is made, under its own name and then under OneFlow's.
    let too_large = with_service(RESERVING).replace("SIZE=4", "SIZE=400");
    for config in [too_large.clone(), too_large.replace("NAME=acc-back\\n", "")] {
        case.apply_fails(&config)
            .assert_error(&["Cannot create service", "OneFlow"]);
        assert_eq!((services(&case), reservations()), (0, 0));
        assert!(!case.states().contains_key(SERVICE));
    }

    let taken = with_service(RESERVING).replace("acc-back", "acc-pool");
    case.apply_fails(&taken).assert_error(&["already taken"]);
    assert_eq!(case.cloud.named::<Network>("pool").len(), 1);

    let no_template = with_service(r#"roles = [{ name = "web", vm_template = 999999 }]"#);
    case.apply_fails(&no_template)
        .assert_error(&["VM template 999999", "\"web\""]);
    assert_eq!(services(&case), 0);

    let both = with_service(r#"networks_values = [{ back = { id = 1, reserve_from = 2 } }]"#);
    case.plan_fails(&both)
        .assert_error(&["would delete an existing network"]);
    case.apply(BASE);
}

#[test]
fn a_partly_deployed_service_is_tracked_and_goes_with_its_vms() {
    let case = Case::new();
    // The reservation has addresses for four of the five.
    case.apply_fails(&sized(5, 1))
        .assert_error(&["FAILED_DEPLOYING", "lease"]);
    let vms = nodes(&case, SERVICE).concat();
    assert_eq!(vms.len(), 5);
    case.apply(BASE);
    for vm in vms {
        assert!(case.cloud.call(case.cloud.client.find(vm)).is_none());
    }
    assert!(case.cloud.named::<Network>("back").is_empty());
}

#[test]
fn networks_come_from_templates_and_defaults_and_follow_the_owner() {
    let case = Case::new();
    case.cloud.new_user("owner");
    let text = format!(
        "NAME={}\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=ETHER,SIZE=4]",
        case.name("shape")
    );
    let shape = case.cloud.allocate::<NetworkTemplate>(json!([text]));
    let extra = format!(
        r#"networks_values = [{{ front = {{ extra = "MTU=1400", template_id = {shape} }} }}]"#
    );
    let own_values =
        "networks_values = [{ back = { id = local.pool }, front = { id = local.pool } }]";
    let config = (with_service(&extra).replace(own_values, ""))
        .replace("Back| |id:", "Back| |reserve_from:${local.pool}:SIZE=3")
        .replace("\"acc-run\"", "\"acc-run\"\nuname = \"acc-owner\"");
    case.apply(&config);
    let vms = nodes(&case, SERVICE).concat();
    let [back, front] = [vms[0], vms[1]].map(|vm| network_of(&case, vm));
    assert_eq!(back.parsed("AR_POOL/AR/SIZE"), Some(3));
    assert_eq!(front.template.get("MTU"), Some("1400"));
    for owner in [back.owner, front.owner, case.cloud.object(vms[0]).owner] {
        assert_eq!(owner.unwrap().uname, case.name("owner"));
    }
}

#[test]
fn a_nic_without_a_network_is_an_error() {
    let case = Case::new();
    let empty =
        r#"roles = [{ name = "web", vm_template_contents = "NIC = [ NETWORK_ID = \"\" ]" }]"#;
    case.apply_fails(&with_service(empty))
        .assert_error(&["Cannot create service", "NETWORK_ID"]);
    case.apply(BASE);
}

#[test]
fn changes_and_deletions_by_hand_are_undone() {
    let case = Case::new();
    let (config, client) = (with_service(""), &case.cloud.client);
    case.apply(&config);
    let (template, service) = (
        case.object::<ServiceTemplate>(TEMPLATE),
        case.id::<Service>(SERVICE),
    );
    let (wanted, mut edited) = (template.flow_body().unwrap(), template.flow_body().unwrap());
    assert_eq!(wanted.get("tf_marker"), None);
    edited["roles"][0]["cardinality"] = 4.into();
    case.cloud
        .call(client.service_template_replace(template.id, &edited));
    case.cloud
        .call(client.flow_request(FlowMethod::DELETE, &format!("/service/{service}"), None));
    case.cloud
        .call(client.wait(service, "to go", |seen| match seen {
            Some(_) => opennebula_client::Progress::Pending("it is still there".into()),
            None => opennebula_client::Progress::Done(()),
        }));
    let report = case.apply(&config);
    assert_eq!(
        Vec::from_iter(report.changes()),
        [(SERVICE, "create"), (TEMPLATE, "update")]
    );
    assert_eq!(case.cloud.object(template.id).flow_body().unwrap(), wanted);

    // An import keeps the service whatever `extra_template` says, and tells the two kinds apart.
    let import = |id: String| {
        format!(
            "{}\nimport {{\n  to = {SERVICE}\n  id = {id:?}\n}}",
            r#"
        resource "opennebula_service" "app" {
          template_id    = ID
          extra_template = jsonencode({ description = "unknown to an import" })
        }"#
            .replace("ID", &template.id.to_string())
        )
    };
    let elsewhere = Workspace::new(&case.cloud);
    let plan = elsewhere.plan(&import(case.id::<Service>(SERVICE).to_string()));
    assert_eq!(plan.change(SERVICE)["actions"], json!(["update"]));
    elsewhere
        .plan_fails(&import(template.id.to_string()))
        .assert_error(&["is not a service"]);
}

#[test]
fn sandbox_only_oneflow_is_needed_only_to_change_a_service() {
    let case = Case::new();
    case.apply(&sized(1, 1));
    case.set_env("OPENNEBULA_FLOW_ENDPOINT", None);
    let calls = case.cloud.calls_during(|| case.assert_empty_plan());
    assert!(
        calls.iter().all(|call| call.starts_with("one.")),
        "{calls:?}"
    );
    case.update_is_refused(&sized(2, 1))
        .assert_error(&["`flow_endpoint`"]);

    let other = Case::on_sandbox(Options::default());
    case.set_env("OPENNEBULA_FLOW_ENDPOINT", Some(&other.cloud.flow_endpoint));
    case.apply_fails(BASE)
        .assert_error(&["same cloud and zone"]);
    case.set_env("OPENNEBULA_FLOW_ENDPOINT", Some(&case.cloud.flow_endpoint));

    // A service with a VM that is off is alive, but cannot be scaled.
    let vm = nodes(&case, SERVICE)[0][0];
    case.cloud
        .call(case.cloud.client.vm_action(vm, VmAction::PoweroffHard));
    let is_warning =
        |service: &Object<Service>| service.status().unwrap().state == ServiceState::Warning;
    case.cloud.wait_until(case.id(SERVICE), is_warning);
    case.apply_fails(&sized(2, 1))
        .assert_error(&["WARNING", "POWEROFF"]);
}

#[test]
fn sandbox_only_each_write_whose_reply_is_lost_happens_once() {
    let case = Case::new();
    let lose = |method| case.cloud.lose_reply(method);
    lose("POST /service_template");
    lose("POST /service_template/0/action");
    lose("POST /service/1/scale");
    lose("DELETE /service/1");
    case.apply(&sized(1, 1));
    assert_eq!(
        (
            case.cloud.named::<ServiceTemplate>("app").len(),
            services(&case)
        ),
        (1, 1)
    );
    let (id, more) = (case.id::<Service>(SERVICE), sized(2, 1));
    case.apply(&more);
    assert_eq!(sizes(&case), [1, 2]);
    case.cloud.wait_until(id, |service| {
        service.status().unwrap().state == ServiceState::Running
    });
    case.apply(BASE);
}

#[test]
fn sandbox_only_a_stuck_service_says_why_and_can_be_deleted() {
    let case = Case::new();
    let sandbox = case.cloud.sandbox();
    let hurried = |config: String| {
        config.replace(
            "\"acc-run\"",
            "\"acc-run\"\ntimeouts {\ncreate = \"4s\"\ndelete = \"8s\"\n}",
        )
    };
    sandbox.set_failing(DriverAction::Schedule, true);
    case.apply_fails(&hurried(sized(1, 1)))
        .assert_error(&["DEPLOYING", "PENDING"]);
    sandbox.set_failing(DriverAction::Schedule, false);
    sandbox.set_failing(DriverAction::Deploy, true);
    case.apply_fails(&hurried(sized(1, 1)))
        .assert_error(&["FAILED_DEPLOYING", "BOOT_FAILURE"]);
    sandbox.set_failing(DriverAction::Deploy, false);
    case.apply(&hurried(sized(1, 1)));
    assert_eq!(services(&case), 1);

    sandbox.set_failing(DriverAction::Deploy, true);
    case.apply_fails(&hurried(sized(2, 1)))
        .assert_error(&["scale role \"web\" to 2", "FAILED_SCALING"]);
    sandbox.set_failing(DriverAction::Deploy, false);
    case.apply(&hurried(sized(2, 1)));
    nodes(&case, SERVICE)
        .concat()
        .into_iter()
        .for_each(|vm| drop(network_of(&case, vm)));

    // The guests now ignore a graceful shutdown.
    sandbox.set_failing(DriverAction::Shutdown, true);
}

#[test]
fn the_example_gives_its_vms_and_their_network() {
    let case = Case::new();
    case.apply(&load("service/main.tf", ""));
    let vms = nodes(&case, "opennebula_service.shop");
    let ids = |role: usize| Vec::from_iter(vms[role].iter().map(|vm| vm.get()));
    assert_eq!((vms[0].len(), vms[1].len()), (1, 2));
    assert_eq!(case.output("vms"), json!({ "db": ids(0), "web": ids(1) }));
    assert_eq!(
        case.output("network"),
        network_of(&case, vms[1][1]).id.get()
    );
}
