//! What Cluster API's contract asks beyond making things: waiting, pausing and moving.

use serde_json::{Value, json};

use super::start;
use crate::bed::site::{CLUSTER, NODE, PLAIN, declaring};
use crate::bed::{Cloud, Site, condition, eventually, same, yaml};

#[tokio::test]
async fn a_machine_says_what_it_waits_for_and_can_be_deleted_meanwhile() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let mut draft = site.draft_machine("worker", yaml(NODE)).await;
    let owners = draft["metadata"]["ownerReferences"].take();
    let bootstrap = |name: Value| json!({"spec": {"bootstrap": {"dataSecretName": name}}});
    site.kube
        .patch("Machine", "worker", bootstrap(Value::Null))
        .await;
    site.kube.create(draft).await;
    site.complaint("ONEMachine", "worker", "WaitingForMachine")
        .await;
    site.kube
        .patch(
            "ONEMachine",
            "worker",
            json!({"metadata": {"ownerReferences": owners}}),
        )
        .await;
    site.complaint("ONEMachine", "worker", "WaitingForCluster")
        .await;
    site.add_cluster(yaml(PLAIN)).await;
    site.complaint("ONEMachine", "worker", "WaitingForClusterInfrastructure")
        .await;

    site.add_machine("early", NODE).await;
    site.complaint("ONEMachine", "early", "WaitingForClusterInfrastructure")
        .await;
    site.kube.delete("ONEMachine", "early").await;
    site.kube.wait_until_gone("ONEMachine", "early").await;

    site.provision_cluster().await;
    site.complaint("ONEMachine", "worker", "WaitingForBootstrapData")
        .await;
    site.add_secret("blank", json!({"value": ""})).await;
    site.kube
        .patch("Machine", "worker", bootstrap("blank".into()))
        .await;
    eventually("a word about the blank Secret", async || {
        let complaint = site.complaint("ONEMachine", "worker", "WaitingForBootstrapData");
        same(complaint.await.contains("has no value"), true)
    })
    .await;
    assert_eq!(site.cloud.inventory().await, [""; 0]);
    site.kube
        .patch("Machine", "worker", bootstrap("worker".into()))
        .await;
    let machine = site.wait("ONEMachine", "worker", "Ready").await;
    assert_eq!(
        machine["metadata"]["finalizers"],
        json!(["onemachine.infrastructure.cluster.x-k8s.io"])
    );

    site.kube.delete("ONECluster", CLUSTER).await;
    site.wait("ONECluster", CLUSTER, "WaitingForMachines").await;
    site.add_machine("late", NODE).await;
    site.complaint("ONEMachine", "late", "WaitingForCluster")
        .await;
    assert_eq!(site.cloud.inventory().await, ["vm worker", "vn private"]);
    site.finish().await;
}

#[tokio::test]
async fn nothing_is_made_or_deleted_while_the_cluster_is_paused() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let pause = async |paused| {
        site.kube
            .patch("Cluster", CLUSTER, json!({"spec": {"paused": paused}}))
            .await
    };
    site.start_cluster(PLAIN).await;
    site.add_machine("old", NODE).await;
    site.vm("old").await;
    pause(true).await;
    site.wait_for("ONECluster", CLUSTER, "Paused", "Paused")
        .await;
    site.kube.delete("ONEMachine", "old").await;
    site.add_machine("new", NODE).await;
    for name in ["old", "new"] {
        site.wait_for("ONEMachine", name, "Paused", "Paused").await;
    }
    assert_eq!(site.cloud.inventory().await, ["vm old", "vn private"]);

    pause(false).await;
    site.kube.wait_until_gone("ONEMachine", "old").await;
    assert_eq!(
        condition(&site.wait("ONEMachine", "new", "Ready").await, "Paused")["status"],
        "False"
    );
    assert_eq!(site.cloud.inventory().await, ["vm new", "vn private"]);
    site.finish().await;
}

#[tokio::test]
async fn a_cluster_that_something_else_manages_is_left_alone_and_still_gets_machines() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let mut draft = site.draft_cluster(declaring()).await;
    draft["metadata"]["annotations"] = json!({"cluster.x-k8s.io/managed-by": "terraform"});
    let cluster = site.kube.create(draft).await;
    let status = json!({"status": {"initialization": {"infrastructureProvisioned": true}}});
    site.kube.patch("Cluster", CLUSTER, status).await;
    site.add_machine("worker", NODE).await;
    site.vm("worker").await;
    assert_eq!(site.kube.get("ONECluster", CLUSTER).await, cluster);
    site.kube.delete("ONEMachine", "worker").await;
    site.kube.wait_until_gone("ONEMachine", "worker").await;
    site.finish().await;
}

/// What `clusterctl move` does to an object: it gets a new UID, and loses its status.
async fn remake(site: &Site, kind: &str, name: &str) {
    let mut object = site.kube.get(kind, name).await;
    site.kube
        .patch(kind, name, json!({"metadata": {"finalizers": null}}))
        .await;
    site.kube.delete(kind, name).await;
    for field in ["uid", "resourceVersion", "managedFields"] {
        object["metadata"][field].take();
    }
    site.kube.create(object).await;
}

#[tokio::test]
async fn a_moved_cluster_gets_its_status_back_and_is_deleted_in_full() {
    let (manager, process, site) = start(Cloud::new().await).await;
    site.add_cluster(declaring()).await;
    site.add_machine("cp", "{templateName: own-node}").await;
    let cluster = site.provision_cluster().await;
    let machine = site.wait("ONEMachine", "cp", "Ready").await;
    let owner = &site.kube.get("Secret", "cloud").await["metadata"]["ownerReferences"][0];
    assert_eq!(
        owner["uid"], cluster["metadata"]["uid"],
        "a Secret moves only with its owner"
    );
    let before = site.cloud.inventory().await;

    drop(process);
    remake(&site, "ONECluster", CLUSTER).await;
    remake(&site, "ONEMachine", "cp").await;
    let _process = manager.start();
    for (kind, name, old) in [
        ("ONECluster", CLUSTER, cluster),
        ("ONEMachine", "cp", machine),
    ] {
        let [new, old] = [site.wait(kind, name, "Ready").await, old].map(|mut it| {
            it["status"]["conditions"].take();
            (it["spec"].take(), it["status"].take())
        });
        assert_eq!(new, old);
    }
    assert_eq!(site.cloud.inventory().await, before);
    site.finish().await;
}
