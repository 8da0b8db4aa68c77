//! Running the manager: credentials, scope, leader election, its endpoints and what it says.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use opennebula_sandbox::{Disruption, Trigger};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use super::start;
use crate::bed::cloud::PASSWORD;
use crate::bed::process::free_port;
use crate::bed::site::{CA_KEY, CLUSTER, NODE, PLAIN};
use crate::bed::{Cloud, Manager, Site, condition, eventually, same, yaml};

async fn http_get(port: u16, path: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

#[tokio::test]
async fn one_manager_leads_and_another_takes_over() {
    let manager = Manager::new().await;
    let site = Site::new(&manager, &Cloud::new().await).await;
    let candidate = async || {
        let (probes, metrics) = (free_port(), free_port());
        let process = manager.start_with(&[
            "--leader-elect",
            &format!("--health-probe-bind-address=127.0.0.1:{probes}"),
            &format!("--metrics-bind-address=127.0.0.1:{metrics}"),
        ]);
        process.wait_for_log("waiting for the lease").await;
        assert!(
            http_get(probes, "/healthz")
                .await
                .starts_with("HTTP/1.1 200")
        );
        (process, probes, metrics)
    };
    let (mut first, _, first_metrics) = candidate().await;
    first.wait_for_log("reconciling").await;
    let (second, probes, second_metrics) = candidate().await;
    site.start_cluster(PLAIN).await;
    assert!(
        http_get(probes, "/readyz")
            .await
            .starts_with("HTTP/1.1 200")
    );
    let success = r#"capone_reconciles_total{kind="ONECluster",result="success"}"#;
    eventually("a count", async || {
        same(
            http_get(first_metrics, "/metrics").await.contains(success),
            true,
        )
    })
    .await;
    let idle = http_get(second_metrics, "/metrics").await;
    assert!(
        idle.contains("capone_leader 0") && !idle.contains(success),
        "{idle}"
    );

    first.signal("TERM");
    assert!(first.wait().success());
    second.wait_for_log("reconciling").await;
    let (mut third, ..) = candidate().await;
    drop(second);
    site.add_machine("worker", NODE).await;
    site.vm("worker").await;
    site.finish().await;

    let usurper = json!({"spec": {"holderIdentity": "another"}});
    site.kube
        .within("capone-system")
        .patch("Lease", "913e58a3.cluster.x-k8s.io", usurper)
        .await;
    assert!(!third.wait().success());
    assert!(third.log().contains("another manager has taken the lease"));
}

#[tokio::test]
async fn a_manager_keeps_to_its_namespace_and_its_label() {
    let (manager, cloud) = (Manager::new().await, Cloud::new().await);
    let (inside, outside) = (
        Site::new(&manager, &cloud).await,
        Site::new(&manager, &cloud).await,
    );
    outside.add_cluster(yaml(PLAIN)).await;
    let mut unlabelled = inside.draft_machine("other", yaml(NODE)).await;
    unlabelled["metadata"]["labels"]["cluster.x-k8s.io/watch-filter"] = "another".into();
    inside.kube.create(unlabelled).await;
    let _process = manager.start_with(&["--namespace", &inside.kube.namespace]);
    inside.start_cluster(PLAIN).await;
    inside.add_machine("worker", NODE).await;
    inside.vm("worker").await;
    assert_eq!(
        outside.kube.get("ONECluster", CLUSTER).await["status"],
        Value::Null
    );
    assert_eq!(
        inside.kube.get("ONEMachine", "other").await["status"],
        Value::Null
    );
    inside.finish().await;
}

#[tokio::test]
async fn credentials_can_be_mended_and_replaced_and_are_never_shown() {
    let (_manager, process, site) = start(Cloud::new().await).await;
    let wrong = "wrong-password-51ab";
    let set_auth = async |secret, password| {
        let auth = format!("{}:{password}", site.cloud.tenant.username());
        site.kube
            .patch("Secret", secret, json!({"stringData": {"ONE_AUTH": auth}}))
            .await
    };
    set_auth("cloud", wrong).await;
    site.add_cluster(yaml(PLAIN)).await;
    let cluster = site.wait("ONECluster", CLUSTER, "InvalidCredentials").await;
    assert_eq!(cluster["metadata"]["finalizers"], Value::Null);
    set_auth("cloud", PASSWORD).await;
    site.provision_cluster().await;
    site.add_machine("worker", NODE).await;
    site.vm("worker").await;
    site.add_machine(
        "refused",
        "{templateName: node, context: {FILES: /etc/hosts}}",
    )
    .await;
    site.complaint("ONEMachine", "refused", "NotAuthorized")
        .await;

    // A Secret of that name in another namespace does not count.
    let elsewhere = json!({"kind": "Secret", "metadata": {"name": site.kube.namespace}, "stringData": site.cloud.login()});
    site.kube.within("capone-system").create(elsewhere).await;
    let use_secret = async |name: &str| {
        site.kube
            .patch("ONECluster", CLUSTER, json!({"spec": {"secretName": name}}))
            .await
    };
    use_secret(&site.kube.namespace).await;
    let machine = site
        .wait("ONEMachine", "worker", "InvalidCredentials")
        .await;
    assert_eq!(condition(&machine, "Ready")["status"], "Unknown");
    site.add_secret(&site.kube.namespace, site.cloud.login())
        .await;
    site.wait("ONECluster", CLUSTER, "Ready").await;
    let old = &site.kube.get("Secret", "cloud").await["metadata"];
    assert_eq!(
        (&old["finalizers"], &old["ownerReferences"]),
        (&Value::Null, &Value::Null)
    );
    site.vm("worker").await;

    let mut said = process.log();
    for kind in ["Event", "ONECluster", "ONEMachine"] {
        said += &json!(site.kube.list(kind).await).to_string();
    }
    let encoded = BASE64_STANDARD.encode(site.bootstrap_data("worker"));
    for secret in [wrong, PASSWORD, CA_KEY, &encoded[..24]] {
        assert!(!said.contains(secret), "{secret} is in {said}");
    }
    site.finish().await;
}

#[tokio::test]
async fn the_secret_can_name_the_clouds_authority() {
    let (_manager, _process, site) = start(Cloud::new().await).await;
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(certified.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let acceptor = TlsAcceptor::from(Arc::new(
        config
            .with_single_cert(vec![certified.cert.der().clone()], key)
            .unwrap(),
    ));
    site.relay("https", move |near, mut far| {
        let handshake = acceptor.accept(near);
        async move {
            copy_bidirectional(&mut handshake.await?, &mut far)
                .await
                .map(drop)
        }
    })
    .await;
    site.add_cluster(yaml(PLAIN)).await;
    let complaint = site
        .complaint("ONECluster", CLUSTER, "CloudUnavailable")
        .await;
    assert!(complaint.contains("ONE_CA_CERT"), "{complaint}");
    site.kube
        .patch(
            "Secret",
            "cloud",
            json!({"stringData": {"ONE_CA_CERT": certified.cert.pem()}}),
        )
        .await;
    site.provision_cluster().await;
    site.finish().await;
}

#[tokio::test]
async fn sandbox_only_idle_machines_cost_one_call_together() {
    let (_manager, _process, site) = start(Cloud::in_sandbox().await).await;
    let (sandbox, names) = (
        site.cloud.sandbox(),
        Vec::from_iter((0..20).map(|n| format!("worker-{n}"))),
    );
    site.start_cluster(PLAIN).await;
    for name in &names {
        site.add_machine(name, NODE).await;
    }
    for name in &names {
        site.vm(name).await;
    }
    let calls_after = async |start: u64, count| {
        eventually("polls", async || {
            same(sandbox.call_count() >= start + count, true)
        })
        .await;
        Vec::from_iter(
            sandbox
                .calls()
                .drain(start as usize..)
                .map(|call| call.method),
        )
    };
    eventually("only polls", async || {
        let calls = calls_after(sandbox.call_count(), 2).await;
        same(calls.iter().all(|method| method == "one.vmpool.info"), true)
    })
    .await;
    // Cluster API writes a Machine's status often.
    let start = sandbox.call_count();
    for name in &names {
        site.kube
            .patch("Machine", name, json!({"status": {"phase": "Running"}}))
            .await;
    }
    let calls = calls_after(start, 3).await;
    assert!(
        calls.iter().all(|method| method == "one.vmpool.info"),
        "{calls:?}"
    );
    site.finish().await;
}

#[tokio::test]
async fn sandbox_only_a_cloud_that_is_down_shows_on_its_machines_and_holds_up_no_other() {
    let manager = Manager::new().await;
    let _process = manager.start_with(&["--poll-interval=1s", "--concurrency=1"]);
    let down = Site::new(&manager, &Cloud::in_sandbox().await).await;
    down.start_cluster(PLAIN).await;
    down.add_machine("worker", NODE).await;
    let id = down.vm("worker").await.id;
    for _ in 0..1000 {
        let poll = Trigger::Method("one.vmpool.info".into());
        down.cloud.sandbox().disrupt(poll, Disruption::Status(503));
    }
    let machine = down.wait("ONEMachine", "worker", "CloudUnavailable").await;
    assert_eq!(condition(&machine, "Ready")["status"], "Unknown");

    let up = Site::new(&manager, &Cloud::in_sandbox().await).await;
    up.start_cluster(PLAIN).await;
    up.add_machine("worker", NODE).await;
    up.vm("worker").await;
    down.cloud.sandbox().calm();
    assert_eq!(down.vm("worker").await.id, id);
    tokio::join!(down.finish(), up.finish());
}
