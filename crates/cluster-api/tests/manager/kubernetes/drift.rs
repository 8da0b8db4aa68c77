//! A cluster whose spec, annotations or cloud are changed behind its back.

use opennebula_client::{LockLevel, Template, UpdateMode, kind};
use opennebula_runtime::marker;
use serde_json::json;

use super::start;
use crate::bed::cloud::template;
use crate::bed::site::{CLUSTER, NODE, PLAIN, ROUTED, declaring};
use crate::bed::{Cloud, Site, yaml};

async fn edit(site: &Site, spec: &str) {
    let patch = json!({"spec": yaml(spec)});
    site.kube.patch("ONECluster", CLUSTER, patch).await;
}

#[tokio::test]
async fn machines_stay_with_the_router_when_the_spec_leads_elsewhere() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let range = "AR = [TYPE = IP4, IP = 10.0.2.10, SIZE = 20]";
    site.cloud.add_network("private-2", range).await;
    let resolved = site.start_cluster(ROUTED).await["status"]["resolved"].take();
    for (machine, network, reason, words) in [
        (
            "a",
            "{name: private-2, floatingIP: null}",
            "InvalidSpec",
            "privateNetwork now comes to",
        ),
        (
            "b",
            "{name: null, filter: {nameRegex: private}}",
            "ReferenceFailed",
            "2 virtual networks",
        ),
        (
            "c",
            "{name: private, filter: null, floatingIP: 10.0.1.99}",
            "InvalidSpec",
            "is at 10.0.1.10",
        ),
    ] {
        edit(&site, &format!("{{privateNetwork: {network}}}")).await;
        let complaint = site.complaint("ONECluster", CLUSTER, reason).await;
        assert!(complaint.contains(words), "{complaint}");
        site.add_machine(machine, NODE).await;
        let nics = site.vm(machine).await.attached_nics();
        assert_eq!(nics[0].network_id, Some(site.cloud.private));
    }
    edit(&site, "{privateNetwork: {floatingIP: null}}").await;
    let cluster = site.wait("ONECluster", CLUSTER, "Ready").await;
    assert_eq!(cluster["status"]["resolved"], resolved);
    site.finish().await;
}

#[tokio::test]
async fn a_router_that_never_had_a_vm_follows_the_spec() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let broken = template("NAME = broken\nVROUTER = YES\nCPU = 0.1\nMEMORY = none");
    let broken = site.cloud.tenant.template_allocate(&broken).await.unwrap();
    site.add_cluster(yaml(&ROUTED.replace("router}", "broken}")))
        .await;
    site.complaint("ONECluster", CLUSTER, "Refused").await;
    assert_eq!(site.cloud.all::<kind::Router>().await.len(), 1);

    let mended = "{publicNetwork: {floatingIP: 192.0.2.17}, virtualRouter: {templateName: router}}";
    edit(&site, mended).await;
    let spec = &site.provision_cluster().await["spec"];
    assert_eq!(spec["controlPlaneEndpoint"]["host"], "192.0.2.17");
    site.cloud.tenant.delete(broken).await.unwrap();
    site.finish().await;
}

#[tokio::test]
async fn a_cluster_keeps_what_it_made_when_its_manifest_replaces_it() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    site.add_cluster(declaring()).await;
    let (old, made) = (site.provision_cluster().await, site.cloud.inventory().await);
    let blank = json!({"floatingIP": null, "gateway": null, "dns": null});
    let first = json!({
        "metadata": {"annotations": null, "finalizers": null},
        "spec": {"controlPlaneEndpoint": null, "publicNetwork": blank, "privateNetwork": blank},
    });
    site.kube.patch("ONECluster", CLUSTER, first).await;
    let new = site.wait("ONECluster", CLUSTER, "Ready").await;
    for part in ["/spec", "/metadata/annotations", "/metadata/finalizers"] {
        assert_eq!(new.pointer(part), old.pointer(part));
    }
    assert_eq!(site.cloud.inventory().await, made);
    site.finish().await;
}

#[tokio::test]
async fn a_router_that_is_hidden_or_has_lost_its_marker_is_not_taken_for_gone() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let (admin, user) = (&site.cloud.admin, site.cloud.user);
    let resolved = site.start_cluster(ROUTED).await["status"]["resolved"].take();
    let router = site.cloud.all::<kind::Router>().await[0].id;
    let blank = Template::new().with(marker::KEY, "");
    admin
        .update(router, &blank, UpdateMode::Merge)
        .await
        .unwrap();
    edit(&site, "{virtualRouter: {replicas: 1}}").await;
    let cluster = site.wait("ONECluster", CLUSTER, "Ready").await;
    assert_eq!(cluster["status"]["resolved"], resolved);

    admin.chown(router, Some(0.into()), None).await.unwrap();
    site.start_deleting().await;
    site.complaint("ONECluster", CLUSTER, "NotAuthorized").await;
    admin.chown(router, Some(user), None).await.unwrap();
    site.wait_until_deleted().await;
    site.cloud.finish().await;
}

#[tokio::test]
async fn a_locked_vm_says_why_it_cannot_be_ended() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    site.start_cluster(PLAIN).await;
    site.add_machine("worker", NODE).await;
    let (tenant, vm) = (&site.cloud.tenant, site.vm("worker").await.id);
    tenant.lock(vm, LockLevel::Manage).await.unwrap();
    site.kube.delete("ONEMachine", "worker").await;
    let complaint = site
        .complaint("ONEMachine", "worker", "NotAuthorized")
        .await;
    assert!(complaint.contains("which is locked"), "{complaint}");
    tenant.unlock(vm).await.unwrap();
    site.finish().await;
}
