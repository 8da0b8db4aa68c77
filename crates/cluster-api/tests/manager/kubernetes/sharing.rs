//! Clusters that have names, images and templates in common.

use opennebula_client::kind;
use serde_json::json;

use super::start;
use crate::bed::cloud::IMAGE;
use crate::bed::site::{CLUSTER, MADE, PLAIN, declaring};
use crate::bed::{Cloud, Site, eventually, same, yaml};

const OWN_NODE: &str = "{templateName: own-node}";

#[tokio::test]
async fn namesakes_stay_apart_and_what_they_share_goes_with_the_last() {
    let (manager, _process, first) = start(Cloud::new().await).await;
    let second = Site::new(&manager, &first.cloud).await;
    for site in [&first, &second] {
        site.add_cluster(declaring()).await;
        site.add_machine("cp", OWN_NODE).await;
    }
    let (a, b) = tokio::join!(first.provision_cluster(), second.provision_cluster());
    assert_ne!(
        a["spec"]["controlPlaneEndpoint"],
        b["spec"]["controlPlaneEndpoint"]
    );
    let kept = second.vm("cp").await.id;
    assert_ne!(first.vm("cp").await.id, kept);

    first.delete().await;
    assert_eq!(second.cloud.inventory().await, MADE);
    assert!(second.cloud.read(kept).await.is_running());
    second.finish().await;
}

#[tokio::test]
async fn what_another_cluster_only_uses_stays() {
    let (manager, _process, owner) = start(Cloud::new().await).await;
    let (user, cloud) = (Site::new(&manager, &owner.cloud).await, &owner.cloud);
    owner.add_cluster(declaring()).await;
    owner.provision_cluster().await;
    user.start_cluster(PLAIN).await;
    let pattern = json!({"template": {"spec": yaml(OWN_NODE)}});
    user.kube
        .create(user.object("ONEMachineTemplate", "workers", None, pattern))
        .await;
    user.wait("ONEMachineTemplate", "workers", "Ready").await;

    owner.delete().await;
    assert_eq!(
        cloud.inventory().await,
        ["image own-image", "template own-node"]
    );
    assert!(
        owner
            .kube
            .list("Event")
            .await
            .iter()
            .any(|event| event["reason"] == "Kept")
    );
    cloud
        .tenant
        .delete(cloud.all::<kind::VmTemplate>().await.pop().unwrap().id)
        .await
        .unwrap();
    cloud
        .tenant
        .delete(cloud.all::<kind::Image>().await.pop().unwrap().id)
        .await
        .unwrap();
    eventually("the image gone", async || {
        same(cloud.inventory().await.len(), 0)
    })
    .await;
    user.finish().await;
}

#[tokio::test]
async fn declarations_follow_the_spec_and_never_take_what_is_someone_elses() {
    let (manager, _process, site) = start(Cloud::new().await).await;
    let cloud = &site.cloud;
    let declare = async |site: &Site, name: &str, content: &str| {
        let templates = json!([{"templateName": name, "templateContent": content}]);
        site.kube
            .patch(
                "ONECluster",
                CLUSTER,
                json!({"spec": {"templates": templates}}),
            )
            .await;
    };
    let mut spec = yaml(PLAIN);
    spec["images"] = json!([{"imageName": "base", "imageContent": IMAGE}]);
    site.add_cluster(spec).await;
    declare(&site, "node", "MEMORY = 1").await;
    assert!(
        site.complaint("ONECluster", CLUSTER, "NameTaken")
            .await
            .contains("which no cluster made")
    );

    for memory in ["1", "2"] {
        declare(&site, "small", &format!("MEMORY = {memory}")).await;
        site.wait("ONECluster", CLUSTER, "Ready").await;
        assert_eq!(
            cloud.all::<kind::VmTemplate>().await[2]
                .template
                .get("MEMORY"),
            Some(memory)
        );
    }
    let rival = Site::new(&manager, cloud).await;
    rival.start_cluster(PLAIN).await;
    declare(&rival, "small", "MEMORY = 3").await;
    let complaint = rival.complaint("ONECluster", CLUSTER, "NameTaken").await;
    assert!(complaint.contains(&site.kube.namespace), "{complaint}");
    rival.delete().await;

    let small = cloud.all::<kind::VmTemplate>().await[2].id;
    let copy = cloud.tenant.template_clone(small, "copy").await.unwrap();
    declare(&site, "large", "MEMORY = 4").await;
    site.wait("ONECluster", CLUSTER, "Ready").await;
    assert_eq!(cloud.inventory().await, ["template copy", "template large"]);
    cloud.tenant.delete(copy).await.unwrap();

    site.delete().await;
    assert_eq!(
        cloud.read(cloud.node).await.template.get("MEMORY"),
        Some("64")
    );
    assert_eq!(cloud.read(cloud.image).await.name, "base");
    cloud.finish().await;
}

#[tokio::test]
async fn a_copy_of_a_machine_cannot_end_its_originals_vm() {
    let (manager, _process, site) = start(Cloud::new().await).await;
    let copy = Site::new(&manager, &site.cloud).await;
    tokio::join!(site.start_cluster(PLAIN), copy.start_cluster(PLAIN));
    site.add_machine("worker", "{templateName: node}").await;
    let original = site.wait("ONEMachine", "worker", "Ready").await;
    let mut draft = copy.draft_machine("worker", original["spec"].clone()).await;
    for field in ["annotations", "finalizers"] {
        draft["metadata"][field] = original["metadata"][field].clone();
    }
    copy.kube.create(draft).await;
    assert!(
        copy.complaint("ONEMachine", "worker", "VMBelongsToAnother")
            .await
            .contains(&site.kube.namespace)
    );
    copy.delete().await;
    assert!(site.vm("worker").await.is_running());
    site.finish().await;
}
