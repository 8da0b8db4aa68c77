//! Virtual routers, with their instances and NICs.

use opennebula_client::kind::{Image, Router, User, Vm};
use opennebula_client::{Object, Template, VmAction, VmState};
use opennebula_sandbox::DriverAction;
use serde_json::json;

use crate::cases::step;
use crate::rig::{Case, Workspace};

const ROUTER: &str = "opennebula_virtual_router.edge";
const NODE: &str = "opennebula_virtual_router_instance.node";

/// A router with these further arguments, its instances, and its NICs by name.
fn config(router: &str, instances: u8, instance: &str, nics: &[(&str, &str)]) -> String {
    let nic = |(name, arguments): &(&str, &str)| {
        format!(
            r#"
resource "opennebula_virtual_router_nic" "{name}" {{
  virtual_router_id = opennebula_virtual_router.edge.id
  network_id        = opennebula_virtual_network_address_range.lan.virtual_network_id
  {arguments}
}}"#
        )
    };
    let nics: String = nics.iter().map(nic).collect();
    format!(
        r#"
resource "opennebula_virtual_network" "lan" {{
  name = "acc-lan"
}}
resource "opennebula_virtual_network_address_range" "lan" {{
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "10.7.0.1"
  size               = 64
}}
resource "opennebula_virtual_router_instance_template" "edge" {{
  name    = "acc-edge"
  cpu     = 0.01
  memory  = 8
  context = {{ NETWORK = "YES" }}
}}
resource "opennebula_virtual_router" "edge" {{
  name                 = "acc-edge"
  instance_template_id = opennebula_virtual_router_instance_template.edge.id
  {router}
}}
resource "opennebula_virtual_router_instance" "node" {{
  count             = {instances}
  name              = "acc-node-${{count.index}}"
  virtual_router_id = opennebula_virtual_router.edge.id
  {instance}
}}
{nics}
"#
    )
}

fn node(case: &Case, index: u8) -> Object<Vm> {
    case.object(&format!("{NODE}[{index}]"))
}

/// Each NIC's value for `key`, sorted.
fn nics(template: &Template, key: &str) -> Vec<String> {
    let values = template
        .vectors("NIC")
        .map(|nic| nic.get(key).unwrap_or("-"));
    let mut values: Vec<_> = values.map(str::to_owned).collect();
    values.sort();
    values
}

fn context<'a>(vm: &'a Object<Vm>, key: &str) -> Option<&'a str> {
    vm.template.vector("CONTEXT").unwrap().get(key)
}

const FLOATING: (&str, &str) = ("floating", "floating_ip = true\nip = \"10.7.0.50\"");
const ONLY: (&str, &str) = (
    "only",
    "floating_ip = true\nfloating_only = true\nip = \"10.7.0.51\"\nsecurity_groups = [0]",
);
const PLAIN: (&str, &str) = ("plain", "model = \"virtio\"\nphysical_device = \"eth9\"");

for_both_roles!(vrouter_instance_context_update);

fn vrouter_instance_context_update(case: &Case) {
    // No ordinary user may make routers until a rule says so. It goes with the user.
    for user in case.cloud.named::<User>("user") {
        let who = format!("{:x}", (1_u64 << 32) + u64::from(user.id.get()));
        let (all_routers, create) = ("4000400000000", "8");
        (case.cloud).rpc("one.acl.addrule", json!([who, all_routers, create]));
    }
    case.apply(&step("vrouter-instance-context-update", 1));
    let before = case.object::<Vm>(NODE);
    case.apply(&step("vrouter-instance-context-update", 2));
    let after = case.object::<Vm>(NODE);
    assert!(after.id == before.id && after.is_running());
    assert_eq!(context(&after, "PROFILE"), Some("strict"));
    assert_eq!(context(&after, "NETWORK"), Some("YES"));
    assert_eq!(nics(&after.template, "NETWORK"), [case.name("lan")]);
    assert_eq!(nics(&after.template, "IP"), nics(&before.template, "IP"));
}

#[test]
fn nics_and_instances_need_no_order_and_heal_after_deletion_by_hand() {
    let case = Case::new();
    let whole = config("", 2, "", &[FLOATING, ONLY, PLAIN]);
    let check = || {
        for vm in [node(&case, 0), node(&case, 1)] {
            assert!(vm.is_running(), "{vm} is {}", vm.state_name());
            let floating = nics(&vm.template, "VROUTER_IP");
            assert_eq!(floating, ["-", "10.7.0.50", "10.7.0.51"]);
            let own = nics(&vm.template, "IP");
            assert_eq!(own.iter().filter(|ip| *ip != "-").count(), 2);
        }
    };
    case.apply(&whole);
    check();

    // The server gives the last ID out again, here to a NIC that is not ours.
    let router = case.id::<Router>(ROUTER);
    let settle = || {
        (0..2).for_each(|n| {
            case.cloud
                .wait_until(node(&case, n).id, |vm| vm.is_running())
        })
    };
    let network = case.state("opennebula_virtual_network.lan")["id"].clone();
    case.cloud
        .rpc("one.vrouter.detachnic", json!([router.get(), 2]));
    settle();
    let foreign = format!("NIC=[NETWORK_ID={network}]");
    case.cloud
        .rpc("one.vrouter.attachnic", json!([router.get(), foreign]));
    settle();
    let plan = case.plan(&whole);
    assert_eq!(
        Vec::from_iter(plan.report.changes().into_values()),
        ["create"]
    );
    case.cloud
        .rpc("one.vrouter.detachnic", json!([router.get(), 2]));
    settle();
    case.cloud.delete(node(&case, 1).id);
    assert_eq!(case.apply(&whole).changes().len(), 2);
    check();

    let vms = [node(&case, 0).id, node(&case, 1).id];
    case.cloud.delete(router);
    for vm in vms {
        case.cloud
            .call(case.cloud.client.wait(vm, "to end", |seen| match seen {
                Some(_) => opennebula_client::Progress::Pending("it has not".into()),
                None => opennebula_client::Progress::Done(()),
            }));
    }
    assert_eq!(case.apply(&whole).changes().len(), 6);
    check();
}

#[test]
fn what_the_server_would_half_do_is_refused() {
    let case = Case::new();
    case.apply(&config("", 2, "", &[FLOATING]));
    let fixed = ("fixed", "ip = \"10.7.0.9\"");
    case.apply_fails(&config("", 2, "", &[FLOATING, fixed]))
        .assert_error(&["would lease this one address", "floating_ip"]);
    let disk = "disk {\nvolatile_type = \"swap\"\nsize = 8\n}";
    case.update_is_refused(&config("", 2, disk, &[FLOATING]))
        .assert_error(&["disks of a router's VM", "-replace"]);

    let vm = node(&case, 1).id;
    case.cloud
        .call(case.cloud.client.vm_action(vm, VmAction::Suspend));
    case.cloud
        .wait_until(vm, |vm| vm.state() == VmState::Suspended);
    case.apply_fails(&config("", 2, "", &[FLOATING, PLAIN]))
        .assert_error(&["while it is SUSPENDED", "Resume"]);
    for template in [
        case.object::<Router>(ROUTER).template,
        node(&case, 0).template,
    ] {
        assert_eq!(nics(&template, "VROUTER_IP"), ["10.7.0.50"]);
    }
}

#[test]
fn a_vm_that_numbers_its_nics_differently_never_loses_the_wrong_one() {
    let case = Case::new();
    let after = |(name, arguments): (&'static str, &str), other: &str| {
        let order = format!("depends_on = [opennebula_virtual_router_nic.{other}]");
        (name, format!("{arguments}\n{order}"))
    };
    let (second, third) = (after(FLOATING, "plain"), after(ONLY, "floating"));
    let all = [PLAIN, (second.0, &second.1), (third.0, &third.1)];
    case.try_apply(&config("", 0, "", &all)).succeeded();
    case.try_apply(&config("", 0, "", &[FLOATING, ONLY]))
        .succeeded();
    case.apply(&config("", 1, "", &[FLOATING, ONLY]))
        .assert_warning(&["numbers its NICs differently"]);
    case.apply_fails(&config("", 1, "", &[ONLY]))
        .assert_error(&["take another from", "Destroy that instance first"]);
    let floating = nics(&node(&case, 0).template, "VROUTER_IP");
    assert_eq!(floating, ["10.7.0.50", "10.7.0.51"]);
}

#[test]
fn a_router_changes_around_its_vms_and_all_of_it_imports() {
    let case = Case::new();
    let secret = "tags = { keepalived_password = \"hunter2\" }";
    // Their IDs are 0 and 1 on a fresh cloud, of which only the first is a router's.
    case.apply(&config(secret, 2, "", &[FLOATING]));
    let changed = "permissions = \"640\"\ngroup = \"users\"\ndescription = \"Edge\"";
    case.apply(&config(changed, 2, "", &[FLOATING]))
        .assert_warning(&["change hands"]);
    let (router, vm) = (case.object::<Router>(ROUTER), node(&case, 0));
    assert_eq!(router.permissions.unwrap().to_string(), "640");
    assert_eq!(vm.permissions.unwrap().to_string(), "600");
    assert!(router.template.contains("TEMPLATE_ID"));
    assert_eq!(nics(&router.template, "VROUTER_IP"), ["10.7.0.50"]);

    let elsewhere = Workspace::new(&case.cloud);
    let import = |kind: &str, id: String| {
        format!("import {{\nto = opennebula_virtual_router{kind}.x\nid = \"{id}\"\n}}\n")
    };
    let imports = [
        import("", router.id.to_string()),
        import("_instance", vm.id.to_string()),
        import("_nic", format!("{}:0", router.id)),
    ];
    elsewhere.configure(&imports.concat());
    let generate = ["plan", "-generate-config-out=generated.tf"];
    let report = elsewhere.run(&generate).succeeded();
    assert_eq!(
        Vec::from_iter(report.changes().into_values()),
        ["import"; 3]
    );
    let generated = std::fs::read_to_string(elsewhere.path().join("generated.tf")).unwrap();
    assert!(generated.contains("\"10.7.0.50\"") && !generated.contains("hunter2"));

    let bare = Workspace::new(&case.cloud);
    let block = format!(
        "resource \"opennebula_virtual_router\" \"x\" {{\nname = {:?}\ninstance_template_id = {}\n}}\n",
        router.name,
        router.template.get("TEMPLATE_ID").unwrap()
    );
    let plan = bare.plan(&(block + &imports[0])).report;
    assert_eq!(Vec::from_iter(plan.changes().into_values()), ["update"]);
    assert!(!plan.warnings().concat().contains("change hands"));
}

#[test]
fn the_load_balanced_cluster_follows_its_servers() {
    let case = Case::new();
    let image = format!("NAME={}\nTYPE=DATABLOCK\nSIZE=8", case.name("image"));
    let image = case.cloud.allocate::<Image>(json!([image, 1]));
    case.cloud
        .wait_until(image, |image| image.state().is_stable());
    for name in ["TF_VAR_router_image_id", "TF_VAR_server_image_id"] {
        case.set_env(name, Some(&image.to_string()));
    }
    let example = crate::examples::load("load-balanced-cluster/main.tf", "");
    for servers in [3, 1] {
        case.set_env("TF_VAR_servers", Some(&servers.to_string()));
        case.apply(&example);
        let balancer = case.object::<Vm>("opennebula_virtual_router_instance.balancer[1]");
        let floating = nics(&balancer.template, "VROUTER_IP");
        assert_eq!(floating, ["10.20.0.1", "203.0.113.10"]);
        for index in 0..3 {
            let server = if index < servers {
                Some(case.object::<Vm>(&format!("opennebula_virtual_machine.web[{index}]")))
            } else {
                None
            };
            assert_eq!(
                context(
                    &balancer,
                    &format!("ONEAPP_VNF_HAPROXY_LB0_SERVER{index}_HOST")
                ),
                server.as_ref().and_then(|vm| vm.field("TEMPLATE/NIC/IP"))
            );
        }
    }
    assert_eq!(case.output("url"), "http://203.0.113.10/");
}

mod sandbox_only {
    use super::*;

    #[test]
    fn lost_replies_and_failing_drivers_leave_nothing_extra() {
        let case = Case::new();
        let sandbox = case.cloud.sandbox();
        for call in ["allocate", "instantiate", "attachnic", "detachnic"] {
            case.cloud.lose_reply(&format!("one.vrouter.{call}"));
        }
        case.apply(&config("", 2, "", &[PLAIN]));
        assert_eq!(case.object::<Router>(ROUTER).ids::<Vm>("VMS").len(), 2);

        sandbox.set_failing(DriverAction::AttachNic, true);
        case.apply_fails(&config("", 2, "", &[PLAIN, FLOATING]))
            .assert_error(&["The driver did not attach it"]);
        assert_eq!(
            nics(&case.object::<Router>(ROUTER).template, "NIC_ID"),
            ["0"]
        );
        assert!(
            !case
                .states()
                .contains_key("opennebula_virtual_router_nic.floating")
        );

        sandbox.set_failing(DriverAction::AttachNic, false);
        case.apply(&config("", 2, "", &[PLAIN, FLOATING]));
        assert_eq!(
            nics(&node(&case, 1).template, "VROUTER_IP"),
            ["-", "10.7.0.50"]
        );
    }

    /// It needs a fresh cloud, where the first router is 0 and so is the first VM.
    #[test]
    fn router_0_is_spared_anothers_permissions_and_takes_bare_nic_ids() {
        let case = Case::new();
        let first = case.cloud.allocate::<Router>(json!(["NAME=first"]));
        case.apply(&config("", 1, "", &[]));
        case.update_is_refused(&config("permissions = \"666\"", 1, "", &[]))
            .assert_error(&["same permissions to virtual router 0"]);

        let network = case.state("opennebula_virtual_network.lan")["id"].clone();
        let nic = format!("NIC=[NETWORK_ID={network}]");
        case.cloud
            .rpc("one.vrouter.attachnic", json!([first.get(), nic]));
        let elsewhere = Workspace::new(&case.cloud);
        elsewhere.configure("import {\nto = opennebula_virtual_router_nic.x\nid = \"0\"\n}\n");
        let report = elsewhere.run(&["plan", "-generate-config-out=generated.tf"]);
        report.succeeded().assert_warning(&["virtual router 0"]);
        case.cloud.delete(first);
    }
}
