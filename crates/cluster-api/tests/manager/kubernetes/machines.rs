//! What a machine's VM gets, and how its troubles show.

use base64::prelude::{BASE64_STANDARD, Engine};
use opennebula_client::{Template, UpdateMode, VmAction, kind};
use opennebula_sandbox::DriverAction;
use serde_json::json;

use super::start;
use crate::bed::cloud::template;
use crate::bed::site::{CLUSTER, NODE, PLAIN, vm_id};
use crate::bed::{Cloud, condition, eventually, same, text, yaml};

#[tokio::test]
async fn a_vm_gets_all_that_its_filters_choose() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let (cloud, tenant) = (&site.cloud, &site.cloud.tenant);
    let ranges = "TIER = nodes\nAR = [TYPE = IP4, IP = 10.0.2.10, SIZE = 9]\nAR = [TYPE = IP4, IP = 10.0.3.10, SIZE = 9]";
    let nodes = cloud.add_network("nodes", ranges).await;
    cloud
        .add_network(
            "decoy",
            "TIER = nodes\nAR = [TYPE = IP4, IP = 10.0.4.10, SIZE = 9]",
        )
        .await;
    let rules = template(
        "NAME = ssh\nROLE = node\nRULE = [PROTOCOL = TCP, RULE_TYPE = inbound, RANGE = 22]",
    );
    let firewall = tenant.security_group_allocate(&rules).await.unwrap();
    let group = tenant
        .vm_group_allocate(&template("NAME = spread\nROLE = [NAME = workers]"))
        .await
        .unwrap();
    site.start_cluster(PLAIN).await;

    let spec = "
        template: {filter: {memory: 64, hasCPU: true}}
        vcpu: 2
        memory: 128
        diskSize: 16
        disks: [{size: 4}, {image: {filter: {nameRegex: ^ba, mostRecent: true}}}]
        networks:
          - filter: {tags: {TIER: nodes}, cidr: 10.0.2.0/24}
            addressRange: {filter: {cidr: 10.0.3.0/24}}
          - name: public
        securityGroups: [{filter: {tags: {role: node}}}]
        vmGroup: {name: spread, role: workers}
        context: {GREETING: hello}";
    site.add_machine("worker", spec).await;
    let vm = site.vm("worker").await;
    assert!(vm.is_running());
    assert_eq!(
        (&*vm.name, vm.cpu(), vm.vcpu(), vm.memory()),
        ("worker", 0.1, 2, 128)
    );
    let disks = Vec::from_iter(vm.attached_disks().iter().map(|it| (it.image_id, it.size)));
    assert_eq!(
        disks,
        [(Some(cloud.image), 16), (None, 4), (Some(cloud.image), 8)]
    );
    let data = BASE64_STANDARD.encode(site.bootstrap_data("worker"));
    for (key, value) in [
        ("USER_DATA", &*data),
        ("USER_DATA_ENCODING", "base64"),
        ("GREETING", "hello"),
        ("SET_HOSTNAME", "worker"),
    ] {
        assert_eq!(vm.context(key), Some(value));
    }
    let ips = Vec::from_iter(vm.ips().iter().map(|ip| ip.to_string()));
    assert!(ips[0].starts_with("10.0.3."), "{ips:?}");

    let status = &site.kube.get("ONEMachine", "worker").await["status"];
    let groups = json!([0, firewall.get()]);
    let resolved = json!({
        "templateID": cloud.node.get(),
        "imageIDs": [cloud.image.get(), cloud.image.get()],
        "networks": [
            {"id": nodes.get(), "addressRangeID": 1, "securityGroupIDs": groups},
            {"id": cloud.public.get(), "addressRangeID": 0, "securityGroupIDs": groups},
        ],
        "vmGroupID": group.get(),
    });
    assert_eq!(status["resolved"], resolved);
    let addresses = json!([
        {"type": "ExternalIP", "address": ips[0]},
        {"type": "InternalIP", "address": ips[0]},
        {"type": "InternalIP", "address": ips[1]},
    ]);
    assert_eq!(
        (
            &status["addresses"],
            &status["initialization"]["provisioned"]
        ),
        (&addresses, &json!(true))
    );
    site.finish().await;
}

#[tokio::test]
async fn machines_without_a_template_fill_a_range_and_the_next_says_so() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let ranges = "AR = [TYPE = IP4, IP = 10.0.2.10, SIZE = 9]\nAR = [TYPE = IP6_STATIC, IP6 = \"2001:db8::10\", PREFIX_LENGTH = 64, SIZE = 3]";
    site.cloud.add_network("dual", ranges).await;
    site.start_cluster(PLAIN).await;
    let spec = "{image: {name: base}, cpu: 0.1, memory: 32, networks: [{name: dual, addressRange: {filter: {ipVersion: 6}}}]}";
    for name in ["a", "b", "c"] {
        site.add_machine(name, spec).await;
    }
    let mut ips = Vec::new();
    for name in ["a", "b", "c"] {
        ips.extend(site.vm(name).await.ips().iter().map(|ip| ip.to_string()));
    }
    ips.sort();
    assert_eq!(ips, ["2001:db8::10", "2001:db8::11", "2001:db8::12"]);
    site.add_machine("d", spec).await;
    assert!(
        site.complaint("ONEMachine", "d", "NoFreeAddress")
            .await
            .starts_with("Range 1 of")
    );
    site.finish().await;
}

#[tokio::test]
async fn a_failed_filter_is_explained_before_anything_is_made_and_tried_again() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    site.start_cluster(PLAIN).await;
    site.add_machine(
        "worker",
        "{templateName: node, networks: [{filter: {tags: {TIER: nodes}, cidr: 10.0.1.0/24}}]}",
    )
    .await;
    let wanted = format!(
        "networks[0]: No virtual network meets every criterion. User {:?} can see 2 virtual networks.

  tags: {{TIER: \"nodes\"}} matches no virtual networks.
  cidr: \"10.0.1.0/24\" matches 1 virtual network.

If the object exists, check that this user may use it, and that it is in this zone.",
        site.cloud.tenant.username()
    );
    assert_eq!(
        site.complaint("ONEMachine", "worker", "ReferenceFailed")
            .await,
        wanted
    );
    assert_eq!(site.cloud.inventory().await, [""; 0]);
    eventually("a warning", async || {
        let events = site.kube.list("Event").await;
        let is_it = events
            .iter()
            .any(|it| it["type"] == "Warning" && it["message"] == wanted);
        if is_it { Ok(()) } else { Err(events) }
    })
    .await;

    let tag = Template::new().with("TIER", "nodes");
    site.cloud
        .admin
        .update(site.cloud.private, &tag, UpdateMode::Merge)
        .await
        .unwrap();
    assert_eq!(
        site.vm("worker").await.attached_nics()[0].network_id,
        Some(site.cloud.private)
    );
    site.finish().await;
}

#[tokio::test]
async fn a_vm_that_stops_or_vanishes_shows_on_its_machine_and_is_not_remade() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    site.start_cluster(PLAIN).await;
    site.add_machine("worker", NODE).await;
    let id = site.vm("worker").await.id;
    site.cloud
        .tenant
        .vm_action(id, VmAction::PoweroffHard)
        .await
        .unwrap();
    eventually("POWEROFF", async || {
        same(
            site.wait("ONEMachine", "worker", "VMNotRunning").await["status"]["vmState"].clone(),
            json!("POWEROFF"),
        )
    })
    .await;
    site.cloud
        .tenant
        .vm_action(id, VmAction::Resume)
        .await
        .unwrap();
    site.vm("worker").await;

    site.cloud.terminate(id).await;
    let machine = site.wait("ONEMachine", "worker", "VMNotFound").await;
    assert_eq!(
        (
            vm_id(&machine),
            &machine["status"]["initialization"]["provisioned"]
        ),
        (id, &json!(true))
    );
    assert_eq!(site.cloud.inventory().await, [""; 0]);
    site.finish().await;
}

#[tokio::test]
async fn sandbox_only_a_vm_that_fails_to_boot_shows_the_servers_reason() {
    let (_manager, _process, site) = start(Cloud::in_sandbox().await).await;
    site.start_cluster(PLAIN).await;
    site.cloud.sandbox().set_failing(DriverAction::Deploy, true);
    site.add_machine("worker", NODE).await;
    let machine = site.wait("ONEMachine", "worker", "VMFailed").await;
    let vm = site.cloud.read(vm_id(&machine)).await;
    let message = text(&condition(&machine, "Ready")["message"]);
    assert!(
        message.contains(vm.error().unwrap().trim_end_matches('.')),
        "{message}"
    );
    assert_eq!(machine["status"]["initialization"]["provisioned"], false);
    site.finish().await;
}

#[tokio::test]
async fn a_machine_goes_to_its_failure_domain() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let (admin, name) = (&site.cloud.admin, crate::bed::unique("east"));
    let east = admin.cluster_allocate(&name).await.unwrap();
    let host = admin
        .host_allocate(&name, "dummy", "dummy", Some(east))
        .await
        .unwrap();
    admin
        .cluster_add_network(east, site.cloud.private)
        .await
        .unwrap();
    for datastore in [0, 1] {
        admin
            .cluster_add_datastore(east, datastore.into())
            .await
            .unwrap();
    }

    let mut spec = yaml(PLAIN);
    spec["failureDomains"] = json!([{"id": 0}, {"filter": {"name": name}, "controlPlane": false}]);
    site.add_cluster(spec).await;
    for (machine, domain) in [("a", &*name), ("b", "default"), ("c", "nowhere")] {
        site.add_machine(machine, NODE).await;
        site.kube
            .patch(
                "Machine",
                machine,
                json!({"spec": {"failureDomain": domain}}),
            )
            .await;
    }
    let domains = json!([
        {"name": "default", "controlPlane": true, "attributes": {"clusterID": "0"}},
        {"name": name, "controlPlane": false, "attributes": {"clusterID": east.to_string()}},
    ]);
    assert_eq!(
        site.provision_cluster().await["status"]["failureDomains"],
        domains
    );
    for (machine, domain, id) in [("a", &*name, east), ("b", "default", 0.into())] {
        assert_eq!(
            site.vm(machine).await.last_history().unwrap().cluster_id,
            Some(id)
        );
        crate::bed::eventually("its failure domain", async || {
            let object = site.kube.get("ONEMachine", machine).await;
            crate::bed::same(object["status"]["failureDomain"].clone(), json!(domain))
        })
        .await;
    }
    assert!(
        site.complaint("ONEMachine", "c", "ReferenceFailed")
            .await
            .contains("failureDomain: No cluster")
    );
    assert_eq!(site.cloud.all::<kind::Vm>().await.len(), 2);

    site.delete().await;
    admin.delete(host).await.unwrap();
    admin
        .cluster_remove_network(east, site.cloud.private)
        .await
        .unwrap();
    for datastore in [0, 1] {
        admin
            .cluster_remove_datastore(east, datastore.into())
            .await
            .unwrap();
    }
    admin.delete(east).await.unwrap();
    site.cloud.finish().await;
}

#[tokio::test]
async fn a_template_tells_the_autoscaler_the_size_of_a_node() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let gpu = template("PCI = [VENDOR = 10de, CLASS = 0302]\nPCI = [VENDOR = 10de, CLASS = 0403]");
    site.cloud
        .admin
        .update(site.cloud.node, &gpu, UpdateMode::Merge)
        .await
        .unwrap();
    let spec =
        yaml("{template: {metadata: {labels: {a: b}}, spec: {templateName: node, vcpu: 4}}}");
    site.kube
        .create(site.object("ONEMachineTemplate", CLUSTER, None, spec))
        .await;
    site.start_cluster(PLAIN).await;
    let status = &site.wait("ONEMachineTemplate", CLUSTER, "Ready").await["status"];
    assert_eq!(
        status["capacity"],
        json!({"cpu": "4", "memory": "64Mi", "nvidia.com/gpu": "1"})
    );
    assert_eq!(
        status["nodeInfo"],
        json!({"architecture": "amd64", "operatingSystem": "linux"})
    );
    assert_eq!(status["resolved"]["templateID"], site.cloud.node.get());
    site.finish().await;
}

#[tokio::test]
async fn a_larger_image_does_not_get_the_size_that_the_template_had_for_its_own() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let small = template("DISK = [IMAGE = former, SIZE = 4]");
    let tenant = &site.cloud.tenant;
    let update = tenant.update(site.cloud.node, &small, UpdateMode::Merge);
    update.await.unwrap();
    site.start_cluster(PLAIN).await;
    site.add_machine("worker", "{templateName: node, image: {name: base}}")
        .await;
    let vm = site.vm("worker").await;
    assert_eq!(vm.template.vector("DISK").unwrap().get("SIZE"), Some("8"));
    site.finish().await;
}
