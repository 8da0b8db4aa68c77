//! The calls on the other kinds of object.

use opennebula_client::*;
use opennebula_sandbox::DriverAction;

use crate::{cloud::*, mock};

#[tokio::test]
async fn a_host_moves_between_clusters() {
    let Cloud { client, name, .. } = &cloud();
    let cluster = client.cluster_allocate(name).await.unwrap();
    let other = client
        .cluster_allocate(&format!("{name}-other"))
        .await
        .unwrap();
    let host = client
        .host_allocate(name, "dummy", "dummy", Some(other))
        .await
        .unwrap();
    until(client, host, |host| host.state() == HostState::Monitored).await;
    client.cluster_add_host(cluster, host).await.unwrap();
    assert_eq!(client.info(cluster).await.unwrap().ids("HOSTS"), [host]);
    remove(client, host).await;
    remove(client, cluster).await;
    remove(client, other).await;
}

#[tokio::test]
async fn an_image_is_copied_from_a_path() {
    // A real cloud would have to be given the file.
    let (_sandbox, client) = &sandbox();
    let path = "https://example.com/disk.qcow2";
    let spec = ImageSpec::from_path("base", path).persistent(true);
    let image = ready(client, client.create_image(&spec, IMAGES).await.unwrap()).await;
    assert_eq!((image.path(), image.is_persistent()), (Some(path), true));
}

#[tokio::test]
async fn a_failed_network_is_recovered() {
    let (sandbox, client) = &sandbox();
    sandbox.fail_next(DriverAction::CreateNetwork);
    let spec = NetworkSpec::new("failed", "bridge");
    let id = client.create_network(&spec, None).await.unwrap();
    until(client, id, |network| network.state().is_failure()).await;
    assert!(
        client
            .network_recover(id, Recovery::Recreate)
            .await
            .is_err()
    );
    client.network_recover(id, Recovery::Success).await.unwrap();
    assert_eq!(client.info(id).await.unwrap().state(), NetworkState::Ready);
}

#[tokio::test]
async fn a_network_comes_from_a_template_and_gets_a_router() {
    let Cloud { client, name, .. } = &cloud();
    let range = RangeSpec::ipv4([10, 79, 0, 1].into(), 4);
    let spec = NetworkSpec::new(name, "dummy").bridge("br0").range(range);
    let pattern = client
        .network_template_allocate(&spec.into())
        .await
        .unwrap();
    let network = client
        .network_template_instantiate(pattern, name, &text("BRIDGE=br79"))
        .await
        .unwrap();
    let made = until(client, network, |network| {
        network.state() == NetworkState::Ready
    })
    .await;
    assert_eq!((made.bridge(), made.ranges().len()), (Some("br79"), 1));

    let router = client
        .router_allocate(&Template::new().with("NAME", name))
        .await
        .unwrap();
    let nics = async || {
        client
            .info(router)
            .await
            .unwrap()
            .template
            .vectors("NIC")
            .count()
    };
    client
        .router_attach_nic(router, &NicSpec::network(network).into())
        .await
        .unwrap();
    assert_eq!(nics().await, 1);
    client.router_detach_nic(router, 0).await.unwrap();
    assert_eq!(nics().await, 0);

    let spec = small(name).attribute("VROUTER", "YES");
    let template = client.template_allocate(&spec.into()).await.unwrap();
    client
        .router_instantiate(router, template, name, true, &text("MEMORY=16"))
        .await
        .unwrap();
    let vms: Vec<VmId> = client.info(router).await.unwrap().ids("VMS");
    let vm = client.info(vms[0]).await.unwrap();
    assert_eq!((vms.len(), vm.state(), vm.memory()), (1, VmState::Hold, 16));

    remove(client, router).await;
    until_gone(client, vm.id).await;
    remove(client, template).await;
    remove(client, network).await;
    remove(client, pattern).await;
}

#[tokio::test]
async fn a_security_group_is_copied() {
    let Cloud { client, name, .. } = &cloud();
    let template = text("RULE=[PROTOCOL=TCP, RULE_TYPE=INBOUND]").with("NAME", name);
    let original = client.security_group_allocate(&template).await.unwrap();
    let copy = client
        .security_group_clone(original, &format!("{name}-copy"))
        .await
        .unwrap();
    remove(client, original).await;
    let group = client.info(copy).await.unwrap();
    let protocols: Vec<_> = group.rules().map(|rule| rule.get("PROTOCOL")).collect();
    assert_eq!(protocols, [Some("TCP")]);
    remove(client, copy).await;
}

#[tokio::test]
async fn a_backup_job_has_a_priority_and_schedules() {
    let Cloud { client, name, .. } = &cloud();
    let id = client
        .backup_job_allocate(&Template::new().with("NAME", name))
        .await
        .unwrap();
    client.backup_job_set_priority(id, 7).await.unwrap();
    let schedule = |time: u64| Vector::new("SCHED_ACTION").with("TIME", time);
    client
        .backup_job_add_schedule(id, &schedule(4_000_000_000))
        .await
        .unwrap();
    let job = client.info(id).await.unwrap();
    assert_eq!(job.parsed("PRIORITY"), Some(7));
    let number = job.parsed("TEMPLATE/SCHED_ACTION/ID").unwrap();
    let time = async || {
        client
            .info(id)
            .await
            .unwrap()
            .parsed("TEMPLATE/SCHED_ACTION/TIME")
    };
    client
        .backup_job_update_schedule(id, number, &schedule(4_000_000_060))
        .await
        .unwrap();
    assert_eq!(time().await, Some(4_000_000_060_u64));
    client.backup_job_delete_schedule(id, number).await.unwrap();
    assert_eq!(time().await, None);
    remove(client, id).await;
}

#[tokio::test]
async fn a_hook_and_a_document_are_kept() {
    let Cloud { client, name, .. } = &cloud();
    let template = text("TYPE=api CALL=one.zone.rename COMMAND=/bin/true").with("NAME", name);
    let hook = client.hook_allocate(&template).await.unwrap();
    assert_eq!(
        client.info(hook).await.unwrap().template.get("CALL"),
        Some("one.zone.rename")
    );
    remove(client, hook).await;

    let of_type = fastrand::i32(1000..1_000_000);
    let params = [Template::new().with("NAME", name).into(), of_type.into()];
    client
        .raw_write("one.document.allocate", &params)
        .await
        .unwrap();
    let [document] = client
        .document_pool(of_type)
        .await
        .unwrap()
        .try_into()
        .unwrap();
    assert_eq!(document.name, *name);
    assert!(client.document_pool(of_type + 1).await.unwrap().is_empty());
    remove(client, document.id).await;
}

#[tokio::test]
async fn a_marketplace_and_its_appliance_are_disabled() {
    const READY: Option<u32> = Some(1);
    const DISABLED: Option<u32> = Some(4);
    let Cloud { client, name, .. } = &cloud();
    let template = text("MARKET_MAD=http BASE_URL=\"http://market.invalid/\" PUBLIC_DIR=/var/tmp");
    let market = client
        .marketplace_allocate(&template.with("NAME", name))
        .await
        .unwrap();
    let image = image(client, name).await;
    let template = text("TYPE=IMAGE")
        .with("NAME", name)
        .with("ORIGIN_ID", image);
    let appliance = client.appliance_allocate(&template, market).await.unwrap();
    until(client, appliance, |appliance| {
        appliance.parsed("STATE") == READY
    })
    .await;
    client.appliance_enable(appliance, false).await.unwrap();
    assert_eq!(
        client.info(appliance).await.unwrap().parsed("STATE"),
        DISABLED
    );
    remove(client, appliance).await;

    client.marketplace_enable(market, false).await.unwrap();
    assert_eq!(client.info(market).await.unwrap().field("STATE"), Some("1"));
    remove(client, market).await;
    remove(client, ready(client, image).await.id).await;
}

#[tokio::test]
async fn an_internal_error_is_told_from_others() {
    for (code, is_internal) in [(8192, true), (2048, false)] {
        let mock = mock::Mock::start(move |_| mock::refuse(code, "No."));
        assert_eq!(
            mock.client().version().await.unwrap_err().is_internal(),
            is_internal
        );
    }
}
