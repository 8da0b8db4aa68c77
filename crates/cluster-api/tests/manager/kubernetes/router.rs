//! The control plane's endpoint.

use opennebula_client::{Object, Template, UpdateMode, VmId, kind};
use opennebula_runtime::{conditions, marker, wait};
use serde_json::json;

use super::start;
use crate::bed::cloud::template;
use crate::bed::site::{CLUSTER, NODE, PLAIN, ROUTED};
use crate::bed::{Cloud, Site, eventually, same, yaml};

async fn router_vms(site: &Site, count: usize) -> (Object<kind::Router>, Vec<VmId>) {
    eventually("the router's VMs", async || {
        let router = site.cloud.all::<kind::Router>().await.pop().ok_or(None)?;
        let vms = router.ids("VMS");
        if vms.len() == count {
            Ok((router, vms))
        } else {
            Err(Some(vms))
        }
    })
    .await
}

#[tokio::test]
async fn the_router_is_the_endpoint_and_the_control_plane_its_backends() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let mut spec = yaml(ROUTED);
    spec["publicNetwork"]["floatingIP"] = "192.0.2.17".into();
    spec["virtualRouter"]["listenerPorts"] = json!([9345, 6443]);
    spec["virtualRouter"]["extraContext"] = json!({"ONEAPP_VNF_NAT4_ENABLED": "NO"});
    site.add_cluster(spec).await;
    let spec = &site.provision_cluster().await["spec"];
    assert_eq!(
        spec["controlPlaneEndpoint"],
        json!({"host": "192.0.2.17", "port": 6443})
    );
    let inside = "10.0.1.10";
    assert_eq!(
        spec["privateNetwork"],
        json!({"name": "private", "floatingIP": inside, "gateway": inside, "dns": inside})
    );

    let (router, vms) = router_vms(&site, 1).await;
    assert_eq!(router.name, "demo-cp");
    let floating_only = Vec::from_iter(
        router
            .template
            .vectors("NIC")
            .map(|it| it.get("FLOATING_ONLY")),
    );
    assert_eq!(floating_only, [Some("YES"), Some("NO")]);
    let appliance = site.cloud.read(vms[0]).await;
    for (key, value) in [
        ("TOKEN", "YES"),
        ("ONEAPP_VNF_NAT4_ENABLED", "NO"),
        ("ONEAPP_VNF_HAPROXY_ENABLED", "YES"),
        ("ONEAPP_VNF_HAPROXY_ONEGATE_ENABLED", "YES"),
        ("ONEAPP_VNF_HAPROXY_LB0_IP", "<ETH0_EP0>"),
        ("ONEAPP_VNF_HAPROXY_LB0_PORT", "6443"),
        ("ONEAPP_VNF_HAPROXY_LB1_PORT", "9345"),
    ] {
        assert_eq!(appliance.context(key), Some(value), "{key}");
    }

    site.add_machine("cp", NODE).await;
    site.add_machine("worker", NODE).await;
    let (backend, worker) = (site.vm("cp").await, site.vm("worker").await);
    let (id, ip) = (router.id.to_string(), backend.ips()[0].to_string());
    for (key, value) in [
        ("ID", &*id),
        ("IP", "<ETH0_EP0>"),
        ("PORT", "9345"),
        ("SERVER_HOST", &ip),
        ("SERVER_PORT", "9345"),
    ] {
        let key = format!("ONEGATE_HAPROXY_LB1_{key}");
        assert_eq!(
            (
                backend.user_template().get(&key),
                worker.user_template().get(&key)
            ),
            (Some(value), None)
        );
    }
    assert_eq!(
        (backend.context("BACKEND"), worker.context("BACKEND")),
        (Some("YES"), None)
    );
    assert_eq!(
        (worker.context("ETH0_GATEWAY"), worker.context("ETH0_DNS")),
        (Some(inside), Some(inside))
    );
    site.finish().await;
}

#[tokio::test]
async fn the_router_is_scaled_and_if_it_is_lost_made_again_at_its_address() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let tenant = &site.cloud.tenant;
    tenant
        .network_hold(site.cloud.public, "192.0.2.10", None)
        .await
        .unwrap();
    site.start_cluster(ROUTED).await;
    tenant
        .network_release(site.cloud.public, "192.0.2.10", None)
        .await
        .unwrap();
    site.add_machine("cp", NODE).await;
    let backend = site.vm("cp").await.id;
    let (_, first) = router_vms(&site, 1).await;
    for replicas in [3, 1] {
        site.kube
            .patch(
                "ONECluster",
                CLUSTER,
                json!({"spec": {"virtualRouter": {"replicas": replicas}}}),
            )
            .await;
        assert_eq!(router_vms(&site, replicas).await.1[0], first[0]);
    }

    site.wait("ONECluster", CLUSTER, "Ready").await;
    let (old, _) = router_vms(&site, 1).await;
    tenant.delete(old.id).await.unwrap();
    let (new, _) = router_vms(&site, 1).await;
    assert_eq!(
        new.template.vector("NIC").unwrap().get("VROUTER_IP"),
        Some("192.0.2.11")
    );
    eventually("the backend of the new router", async || {
        same(
            site.cloud
                .read(backend)
                .await
                .user_template()
                .parsed("ONEGATE_HAPROXY_LB0_ID"),
            Some(new.id),
        )
    })
    .await;
    site.finish().await;
}

#[tokio::test]
async fn the_endpoint_may_be_the_clusters_own() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    site.add_cluster(yaml("{publicNetwork: {name: public}}"))
        .await;
    assert!(
        site.complaint("ONECluster", CLUSTER, "InvalidSpec")
            .await
            .contains("controlPlaneEndpoint")
    );
    let endpoint = json!({"host": "api.example.com", "port": 443});
    site.kube
        .patch(
            "Cluster",
            CLUSTER,
            json!({"spec": {"controlPlaneEndpoint": endpoint}}),
        )
        .await;
    assert_eq!(
        site.provision_cluster().await["spec"]["controlPlaneEndpoint"],
        endpoint
    );
    assert_eq!(site.cloud.inventory().await, [""; 0]);
    site.finish().await;
}

#[tokio::test]
async fn what_the_cloud_provider_made_for_services_goes_with_the_last_cluster_of_that_name() {
    let (manager, _process, site) = start(Cloud::new().await).await;
    let (cloud, tenant) = (&site.cloud, &site.cloud.tenant);
    site.start_cluster(ROUTED).await;
    let reserve = async |name| {
        let request = Template::new().with("NAME", name).with("SIZE", 2);
        let id = tenant
            .network_reserve(cloud.public, &request)
            .await
            .unwrap();
        wait::until(tenant, id, "to be ready", conditions::network_ready)
            .await
            .unwrap()
    };
    let (own, services) = (reserve("demo-vr").await, reserve("demo-lb").await);
    let address = services.ranges()[0]
        .attributes
        .get("IP")
        .unwrap()
        .to_owned();
    tenant
        .network_hold(services.id, &address, None)
        .await
        .unwrap();
    let request = template(&format!("NAME = demo-lb\nNIC = [NETWORK_ID = {}]", own.id));
    let router = tenant.router_allocate(&request).await.unwrap();
    tenant
        .router_instantiate(router, cloud.router, "", false, &Template::new())
        .await
        .unwrap();

    let namesake = Site::new(&manager, cloud).await;
    let stranger = Site::new(&manager, &cloud.neighbor().await).await;
    tokio::join!(namesake.start_cluster(PLAIN), stranger.start_cluster(PLAIN));
    site.delete().await;
    let left = [
        "vm vr-demo-lb-0",
        "vn demo-lb",
        "vn demo-vr",
        "vn public",
        "vrouter demo-lb",
    ];
    assert_eq!(cloud.inventory().await, left);
    namesake.finish().await;
    stranger.finish().await;
}

#[tokio::test]
async fn of_twin_routers_the_one_at_the_endpoint_stays() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let tenant = &site.cloud.tenant;
    let request = template("NAME = demo-cp\nNIC = [NETWORK = public, FLOATING_IP = YES]");
    let twin = tenant.router_allocate(&request).await.unwrap();
    let id = &site.start_cluster(ROUTED).await["status"]["resolved"]["routerID"];
    let router = site.cloud.all::<kind::Router>().await.pop().unwrap();
    let mark = Template::new().with(marker::KEY, router.template.get(marker::KEY).unwrap());
    tenant.update(twin, &mark, UpdateMode::Merge).await.unwrap();
    site.kube
        .patch(
            "ONECluster",
            CLUSTER,
            json!({"spec": {"virtualRouter": {"replicas": 1}}}),
        )
        .await;
    let cluster = site.wait("ONECluster", CLUSTER, "Ready").await;
    assert_eq!(cluster["status"]["resolved"]["routerID"], *id);
    assert!(tenant.find(twin).await.unwrap().is_none());
    site.finish().await;
}
