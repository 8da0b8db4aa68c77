//! OneFlow's calls.

use opennebula_client::*;
use serde_json::json;

use crate::cloud::*;

async fn reaches(client: &Client, id: ServiceId, state: ServiceState) -> ServiceStatus {
    let service = until(client, id, |service| {
        service.status().unwrap().state == state
    })
    .await;
    service.status().unwrap()
}

#[tokio::test]
async fn a_service_is_started_scaled_handed_over_and_ended() {
    let Cloud { client, name, .. } = &cloud();
    client.require_flow().unwrap();
    let spec = small(name).host_requirements("ID = 0");
    let vm_template = client.template_allocate(&spec.into()).await.unwrap();
    let role = if client.version().await.unwrap() >= Version::new(7, 0) {
        json!({ "name": "web", "type": "vm", "template_id": vm_template, "cardinality": 1, "cooldown": 600 })
    } else {
        json!({ "name": "web", "vm_template": vm_template, "cardinality": 1, "cooldown": 600 })
    };
    let body = json!({ "name": name, "deployment": "none", "roles": [role] });
    let template = client.service_template_allocate(&body).await.unwrap();
    let mut body = client.info(template).await.unwrap().flow_body().unwrap();
    body["description"] = "changed".into();
    client
        .service_template_replace(template, &body)
        .await
        .unwrap();
    let replaced = client.info(template).await.unwrap();
    assert_eq!(replaced.flow_body().unwrap()["description"], "changed");
    client.require_same_in_flow(&replaced).await.unwrap();

    let id = client
        .service_template_instantiate(template, &json!({}))
        .await
        .unwrap();
    assert_eq!(
        reaches(client, id, ServiceState::Running).await.roles[0]
            .nodes
            .len(),
        1
    );
    client.service_scale(id, "web", 2).await.unwrap();
    let vms = reaches(client, id, ServiceState::Cooldown).await.roles[0]
        .nodes
        .clone();
    assert_eq!(vms.len(), 2);
    client.service_recover(id).await.unwrap();
    reaches(client, id, ServiceState::Running).await;

    let mut body = client.info(id).await.unwrap().flow_body().unwrap();
    body["roles"][0]["max_vms"] = 5.into();
    client.service_replace(id, &body).await.unwrap();
    let held = client.info(id).await.unwrap().flow_body().unwrap();
    assert_eq!(held["roles"][0]["max_vms"], 5);

    let (admin, users) = (client.whoami().await.unwrap().id, GroupId::new(1));
    client.service_chown(id, admin, users).await.unwrap();
    assert_eq!(client.info(vms[0]).await.unwrap().owner.unwrap().gid, users);
    client.service_undeploy(id, false).await.unwrap();
    for vm in vms {
        until_gone(client, vm).await;
    }
    until_gone(client, id).await;

    remove(client, template).await;
    remove(client, vm_template).await;
    let error = client.require_same_in_flow(&replaced).await.unwrap_err();
    assert!(error.to_string().contains("does not have"), "{error}");
}
