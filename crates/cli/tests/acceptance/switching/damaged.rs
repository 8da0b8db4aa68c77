//! State that older official versions wrote, or damaged, over a VM that no marker identifies.

use opennebula_client::kind::{Cluster, Image, Network, SecurityGroup, Vm, VmTemplate};
use opennebula_client::{ImageState, Recovery, VmId};
use serde_json::{Value, json};

use crate::rig::{Case, Report};

const VM: &str = "opennebula_virtual_machine.vm";

/// The cloud, configuration and state of `state-0.4.3`, with this cloud's names and IDs.
struct Old {
    case: Case,
    vm: VmId,
    config: String,
    state: Value,
}

impl Old {
    fn new() -> Self {
        let case = Case::new();
        let (cloud, name) = (&case.cloud, |name| case.name(name));
        let range = "AR=[TYPE=IP4,IP=192.0.2.20,SIZE=8]";
        let network = format!("NAME={}\nVN_MAD=bridge\n{range}", name("lan"));
        let network = cloud.allocate::<Network>(json!([network, -1]));
        let disk = "TYPE=DATABLOCK\nSIZE=64\nDEV_PREFIX=vd\nDRIVER=raw";
        let image = cloud.allocate::<Image>(json!([format!("NAME={}\n{disk}", name("root")), 1]));
        let rule = "RULE=[PROTOCOL=TCP,RULE_TYPE=INBOUND,RANGE=443]";
        let group =
            cloud.allocate::<SecurityGroup>(json!([format!("NAME={}\n{rule}", name("web"))]));
        cloud.wait_until(image, |image| image.state() == ImageState::Ready);
        cloud.wait_until(network, |network| network.field("STATE") == Some("1"));
        let vm = format!(
            "NAME={}\nCPU=0.5\nVCPU=1\nMEMORY=64\nROLE=web\nCONTEXT=[NETWORK=YES,SET_HOSTNAME=\"$NAME\"]\n\
             DISK=[IMAGE_ID={image},SIZE=128,TARGET=vda,DRIVER=qcow2]\n\
             NIC=[NETWORK_ID={network},IP=192.0.2.21,SECURITY_GROUPS={group}]",
            name("vm")
        );
        let vm = cloud.allocate::<Vm>(json!([vm, false]));
        for (method, id) in [("one.image.chmod", image.get()), ("one.vm.chmod", vm.get())] {
            cloud.rpc(method, json!([id, 1, 1, 0, 1, 1, 0, 0, 0, 0]));
        }
        cloud.wait_until(vm, |vm| vm.is_running());

        let config = include_str!("state-0.4.3/main.tf").replace("old-", "acc-");
        let config = config.replace("network_id      = 1", &format!("network_id = {network}"));
        let state = include_str!("state-0.4.3/state.json").replace("old-", "acc-");
        let mut old = Self {
            case,
            vm,
            config,
            state: state.parse().unwrap(),
        };
        for (index, id) in [image.get(), group.get(), vm.get()].into_iter().enumerate() {
            old.state["resources"][index]["instances"][0]["attributes"]["id"] =
                json!(id.to_string());
        }
        old.vm_state()["disk"][0]["image_id"] = json!(image.get());
        old.vm_state()["nic"][0]["network_id"] = json!(network.get());
        old.vm_state()["nic"][0]["security_groups"] = json!([group.get()]);
        old
    }

    fn vm_state(&mut self) -> &mut Value {
        &mut self.state["resources"][2]["instances"][0]["attributes"]
    }

    /// Applies over the state, and demands that the VM stays exactly as it is on the server.
    fn heal(&self) -> Report {
        let case = &self.case;
        case.write("terraform.tfstate", &self.state.to_string());
        let before = case.cloud.object(self.vm);
        let report = case.apply(&self.config);
        let after = case.cloud.object(self.vm);
        assert_eq!(before.template, after.template);
        assert_eq!(
            before.xml().child("HISTORY_RECORDS"),
            after.xml().child("HISTORY_RECORDS")
        );
        let state = case.state(VM);
        assert_eq!(state["id"], self.vm.to_string());
        assert_eq!(state["ip"], "192.0.2.21");
        assert_eq!(
            state["nic"][0]["computed_mac"],
            after.field("TEMPLATE/NIC/MAC").unwrap()
        );
        assert_eq!(state["disk"][0]["computed_target"], "vda");
        report
    }
}

#[test]
fn devices_that_were_never_matched_are_found_with_an_empty_plan() {
    let old = Old::new();
    let report = old.heal();
    assert_eq!(Vec::from_iter(report.changes()), []);
    report.assert_warning(&["Found", "again"]);
}

#[test]
fn lost_devices_are_adopted_and_their_duplicates_reported_and_kept() {
    let mut old = Old::new();
    let (cloud, vm) = (&old.case.cloud, old.vm);
    // Each apply of the old versions attached the lost devices again.
    let held = cloud.object(vm);
    for (method, kind, key) in [
        ("attach", "DISK", "IMAGE_ID"),
        ("attachnic", "NIC", "NETWORK_ID"),
    ] {
        let source = held.field(&format!("TEMPLATE/{kind}/{key}")).unwrap();
        let device = format!("{kind}=[{key}={source}]");
        cloud.rpc(&format!("one.vm.{method}"), json!([vm.get(), device]));
        cloud.wait_until(vm, |vm| {
            vm.is_running() && vm.template.vectors(kind).count() == 2
        });
    }
    old.vm_state()["disk"] = json!([]);
    old.vm_state()["nic"] = json!([]);

    let report = old.heal();
    assert_eq!(Vec::from_iter(report.changes()), [(VM, "update")]);
    let state = old.case.state(VM);
    assert_eq!(state["unmanaged_disk"].as_array().unwrap().len(), 1);
    assert_eq!(state["unmanaged_nic"].as_array().unwrap().len(), 1);
    report.assert_warning(&["duplicate", "NIC 1"]);
    report.assert_warning(&["duplicate", "disk 2"]);
    let cloud = &old.case.cloud;
    cloud.call(cloud.client.vm_recover(vm, Recovery::Delete));
}

#[test]
fn renamed_retyped_and_removed_attributes_open() {
    let case = Case::new();
    let config = r#"
        resource "opennebula_cluster" "c" { name = "acc-c" }
        resource "opennebula_datastore" "d" {
          name                        = "acc-d"
          type                        = "image"
          cluster_ids                 = [opennebula_cluster.c.id]
          compatible_system_datastore = [0]
          custom {
            datastore = "dummy"
            transfer  = "dummy"
          }
        }
        resource "opennebula_virtual_network" "n" {
          name        = "acc-n"
          cluster_ids = [opennebula_cluster.c.id]
        }
        resource "opennebula_virtual_network" "plain" { name = "acc-plain" }"#;
    case.apply(config);
    let cluster = case.id::<()>("opennebula_cluster.c").get();
    let mut state = case.state_file();
    for resource in state["resources"].as_array_mut().unwrap() {
        let old = match resource["name"].as_str().unwrap() {
            "d" => json!({ "cluster_id": cluster, "compatible_system_datastore": [0] }),
            "n" => json!({ "clusters": [cluster], "hold_size": 0, "ip_hold": "" }),
            "plain" => json!({ "clusters": [], "reservation_vnet": 0, "reservation_size": 0 }),
            _ => json!({}),
        };
        let instance = resource["instances"][0].as_object_mut().unwrap();
        instance.retain(|key, _| key != "private" && !key.starts_with("identity"));
        let attributes = instance["attributes"].as_object_mut().unwrap();
        for newer in [
            "cluster_ids",
            "tags_all",
            "default_tags",
            "reservation_ar_id",
        ] {
            attributes.remove(newer);
        }
        attributes.extend(old.as_object().unwrap().clone());
    }
    case.write("terraform.tfstate", &state.to_string());
    // The tool drops an attribute that no longer exists before we see it, so a new name is an update.
    let held = || case.object::<Cluster>("opennebula_cluster.c").xml().clone();
    let before = held();
    let report = case.apply(config);
    let renamed = ["opennebula_datastore.d", "opennebula_virtual_network.n"];
    assert_eq!(report.changes(), renamed.map(|it| (it, "update")).into());
    assert_eq!(held(), before);
}

#[test]
fn what_the_server_filled_in_stays_until_the_configuration_has_had_its_say() {
    let case = Case::new();
    let config = |machine: &str| {
        format!(
            "resource \"opennebula_virtual_machine\" \"vm\" {{\nname = \"acc-vm\"\ncpu = 0.1\nmemory = 32\n\
             os {{\narch = \"x86_64\"\nboot = \"\"\n{machine}\n}}\n}}"
        )
    };
    let machine = || {
        Some(
            case.object::<Vm>(VM)
                .field("TEMPLATE/OS/MACHINE")?
                .to_owned(),
        )
    };
    case.try_apply(&config("machine = \"pc\"")).succeeded();
    let ours = case.state_file();
    let mut theirs = ours.clone();
    theirs["resources"][0]["instances"][0]["private"] = json!("bnVsbA==");
    case.write("terraform.tfstate", &theirs.to_string());
    assert_eq!(
        Vec::from_iter(case.try_apply(&config("")).succeeded().changes()),
        []
    );
    assert_eq!(machine().as_deref(), Some("pc"));

    case.write("terraform.tfstate", &ours.to_string());
    case.apply(&config(""));
    assert_ne!(machine().as_deref(), Some("pc"));
}

#[test]
fn default_tags_that_the_state_omits_and_the_server_holds_plan_nothing() {
    let case = Case::new();
    let template = format!("NAME={}\nTEAM=web", case.name("t"));
    let id = case.cloud.allocate::<VmTemplate>(json!([template]));
    let attributes = json!({ "id": id.to_string(), "name": "acc-t", "tags_all": {}, "default_tags": { "team": "web" } });
    let state = json!({ "version": 4, "serial": 1, "resources": [{
        "mode": "managed", "type": "opennebula_template", "name": "t",
        "provider": "provider[\"registry.terraform.io/opennebula/opennebula\"]",
        "instances": [{ "schema_version": 0, "attributes": attributes }],
    }] });
    case.write("terraform.tfstate", &state.to_string());
    let config = r#"
        provider "opennebula" {
          default_tags { tags = { team = "web" } }
        }
        resource "opennebula_template" "t" { name = "acc-t" }"#;
    assert_eq!(Vec::from_iter(case.apply(config).changes()), []);
}

#[test]
fn a_null_that_the_official_provider_stored_for_an_empty_list_plans_nothing() {
    let case = Case::new();
    case.apply(
        r#"resource "opennebula_user" "ann" {
          name     = "acc-ann"
          password = "secret"
          groups   = []
          tags     = {}
        }"#,
    );
    let mut state = case.state_file();
    let instance = &mut state["resources"][0]["instances"][0];
    instance["private"].take();
    for name in ["groups", "tags"] {
        instance["attributes"][name].take();
    }
    std::fs::write(case.path().join("terraform.tfstate"), state.to_string()).unwrap();
    case.assert_empty_plan();
}
