//! Taking over from CAPONE.

use base64::prelude::{BASE64_STANDARD, Engine};
use opennebula_client::{RouterId, Template, VmId, kind};
use serde_json::{Value, json};

use crate::bed::cloud::{IMAGE, template};
use crate::bed::site::{CLUSTER, NODE, PLAIN, ROUTED, declaring};
use crate::bed::{Cloud, Manager, Site, text, yaml};

/// Stores an object as CAPONE leaves it: with its finalizer, and nothing else of its own.
async fn store(site: &Site, mut draft: Value) {
    let kind = text(&draft["kind"]).to_lowercase();
    draft["metadata"]["finalizers"] = json!([format!("{kind}.infrastructure.cluster.x-k8s.io")]);
    site.kube.create(draft).await;
}

async fn unmarked_vm(site: &Site, name: &str) -> VmId {
    let mut request = template(&format!(
        "CPU = 0.1\nMEMORY = 32\nNIC = [NETWORK = private]\nNAME = {name}"
    ));
    request.set_in(
        "CONTEXT",
        "USER_DATA",
        BASE64_STANDARD.encode(site.bootstrap_data(name)),
    );
    site.cloud
        .tenant
        .vm_allocate(&request, false)
        .await
        .unwrap()
}

async fn unmarked_router(cloud: &Cloud, address: &str) -> RouterId {
    let request = template(&format!(
        "NAME = demo-cp
        NIC = [NETWORK = public, FLOATING_IP = YES, FLOATING_ONLY = YES, IP = {address}]
        NIC = [NETWORK = private, FLOATING_IP = YES]"
    ));
    cloud.tenant.router_allocate(&request).await.unwrap()
}

#[tokio::test]
async fn its_vms_routers_images_and_templates_are_adopted_and_none_is_remade() {
    let (manager, cloud) = (Manager::new().await, Cloud::new().await);
    let (site, tenant) = (Site::new(&manager, &cloud).await, &cloud.tenant);
    let mut spec = declaring();
    spec["controlPlaneEndpoint"] = json!({"host": "192.0.2.12", "port": 6443});
    store(&site, site.draft_cluster(spec.clone()).await).await;
    tenant
        .image_allocate(&template(IMAGE).with("NAME", "own-image"), 1.into())
        .await
        .unwrap();
    for declared in spec["templates"].as_array().unwrap() {
        let request = template(text(&declared["templateContent"])).with("CLUSTER_UID", "any");
        tenant
            .template_allocate(&request.with("NAME", text(&declared["templateName"])))
            .await
            .unwrap();
    }
    let router = unmarked_router(&cloud, "192.0.2.12").await;
    tenant
        .router_instantiate(router, cloud.router, "", false, &Template::new())
        .await
        .unwrap();
    // It stores no ID until the control plane is up, so the first machine is known only by its data.
    let (first, worker) = (
        unmarked_vm(&site, "cp").await,
        unmarked_vm(&site, "worker").await,
    );
    store(&site, site.draft_machine("cp", yaml(NODE)).await).await;
    let spec = json!({"templateName": "since-deleted", "providerID": format!("one://{worker}")});
    store(&site, site.draft_machine("worker", spec.clone()).await).await;
    let (before, templates) = (
        cloud.inventory().await,
        cloud.all::<kind::VmTemplate>().await,
    );

    let _process = manager.start();
    assert_eq!(
        site.provision_cluster().await["status"]["resolved"]["routerID"],
        router.get()
    );
    let backend = site.vm("cp").await;
    assert_eq!((backend.id, site.vm("worker").await.id), (first, worker));
    assert_eq!(
        backend.user_template().parsed("ONEGATE_HAPROXY_LB0_ID"),
        Some(router)
    );
    assert_eq!(cloud.inventory().await, before);
    assert_eq!(cloud.all::<kind::VmTemplate>().await[3].id, templates[3].id);

    let copy = Site::new(&manager, &cloud).await;
    copy.start_cluster(PLAIN).await;
    store(&copy, copy.draft_machine("worker", spec).await).await;
    copy.wait("ONEMachine", "worker", "VMBelongsToAnother")
        .await;
    copy.delete().await;
    assert!(cloud.read(worker).await.is_running());
    site.finish().await;
}

#[tokio::test]
async fn a_namesakes_objects_are_not_adopted_and_a_half_made_router_is_finished() {
    let (manager, cloud) = (Manager::new().await, Cloud::new().await);
    let (old, stuck) = (
        Site::new(&manager, &cloud).await,
        Site::new(&manager, &cloud).await,
    );
    let (router, vm) = (
        unmarked_router(&cloud, "192.0.2.12").await,
        unmarked_vm(&old, "cp").await,
    );
    let mut spec = yaml(ROUTED);
    store(&stuck, stuck.draft_cluster(spec.clone()).await).await;
    spec["controlPlaneEndpoint"] = json!({"host": "192.0.2.12", "port": 6443});
    let mut paused = old.draft_cluster(spec).await;
    paused["metadata"]["annotations"] = json!({"cluster.x-k8s.io/paused": ""});
    store(&old, paused).await;
    for site in [&old, &stuck] {
        store(site, site.draft_machine("cp", yaml(NODE)).await).await;
    }

    let _process = manager.start();
    assert_ne!(
        stuck.provision_cluster().await["status"]["resolved"]["routerID"],
        router.get()
    );
    assert_ne!(stuck.vm("cp").await.id, vm);
    stuck.delete().await;
    old.kube
        .patch(
            "ONECluster",
            CLUSTER,
            json!({"metadata": {"annotations": null}}),
        )
        .await;
    assert_eq!(
        old.provision_cluster().await["status"]["resolved"]["routerID"],
        router.get()
    );
    assert_eq!(old.vm("cp").await.id, vm);
    assert_eq!(cloud.read(router).await.ids::<kind::Vm>("VMS").len(), 1);
    old.finish().await;
}

#[tokio::test]
async fn a_provider_id_that_leads_to_some_other_vm_cannot_end_it() {
    let (_manager, _process, site) = super::start(Cloud::new().await).await;
    site.start_cluster(PLAIN).await;
    let database = unmarked_vm(&site, "database").await;
    let spec = json!({"templateName": "node", "providerID": format!("one://{database}")});
    store(&site, site.draft_machine("worker", spec).await).await;
    let complaint = site.complaint("ONEMachine", "worker", "VMBelongsToAnother");
    assert!(complaint.await.contains("nor its name"));
    site.delete().await;
    assert_eq!(site.cloud.inventory().await, ["vm database", "vn private"]);
    site.cloud.terminate(database).await;
    site.cloud.finish().await;
}
