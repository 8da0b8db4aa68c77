//! What the CRDs refuse by themselves.

use serde_json::json;

use crate::bad_specs::{self, object};
use crate::bed::{ApiServer, unique, yaml};

#[tokio::test]
async fn the_crds_refuse_bad_specs() {
    let server = ApiServer::shared().await;
    let kube = server.admin().await.new_namespace(&unique("bad")).await;
    for (object, words) in bad_specs::all() {
        let refusal = kube.try_create(object.clone()).await.unwrap_err();
        assert!(refusal.contains(words), "{object}: {refusal}");
    }
}

#[tokio::test]
async fn the_crds_refuse_changes_that_could_not_take_effect() {
    let server = ApiServer::shared().await;
    let kube = server.admin().await.new_namespace(&unique("fixed")).await;
    let change = async |kind, spec| {
        kube.try_patch(kind, "demo", json!({"spec": yaml(spec)}))
            .await
    };

    kube.create(object("ONEMachine", yaml("{templateName: a}")))
        .await;
    change("ONEMachine", "{templateName: b}").await.unwrap();
    change("ONEMachine", "{providerID: one://1}").await.unwrap();
    for spec in [
        "{memory: 64}",
        "{providerID: one://2}",
        "{providerID: null}",
    ] {
        let refusal = change("ONEMachine", spec).await.unwrap_err();
        assert!(refusal.contains("once the VM exists"), "{refusal}");
    }

    let cluster = "{secretName: s, publicNetwork: {name: net}, virtualRouter: {templateName: r}}";
    kube.create(object("ONECluster", yaml(cluster))).await;
    change(
        "ONECluster",
        "{virtualRouter: {listenerPorts: [6443, 9345]}, controlPlaneEndpoint: {host: a, port: 6443}}",
    )
    .await
    .unwrap();
    kube.patch(
        "ONECluster",
        "demo/status",
        json!({"status": {"ready": true}}),
    )
    .await;
    change(
        "ONECluster",
        "{virtualRouter: {replicas: 2}, secretName: t}",
    )
    .await
    .unwrap();
    for spec in [
        "{virtualRouter: null}",
        "{virtualRouter: {listenerPorts: [1]}}",
        "{controlPlaneEndpoint: {host: b}}",
        "{controlPlaneEndpoint: {port: 9345}}",
    ] {
        let refusal = change("ONECluster", spec).await.unwrap_err();
        assert!(refusal.contains("provisioned cluster"), "{refusal}");
    }
}
