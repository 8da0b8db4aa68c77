//! Beside CAPONE itself. CAPONE_DIR names a folder with its program, `manager`, and its CRDs, `crds.yaml`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs};

use opennebula_client::{PoolFilter, kind};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::bed::api_server::{components, stand_in_crd};
use crate::bed::process::Process;
use crate::bed::site::{CLUSTER, declaring};
use crate::bed::{ApiServer, Cloud, Manager, Site, documents, eventually, same, yaml};

const MACHINES: usize = 100;
const IDLE: Duration = Duration::from_secs(180);
/// About the size of what kubeadm's bootstrap provider writes.
const BOOTSTRAP_BYTES: usize = 8000;

fn given(name: &str) -> PathBuf {
    Path::new(&env::var_os("CAPONE_DIR").expect("set CAPONE_DIR")).join(name)
}

/// An API server with CAPONE's CRDs, and Cluster API's in both the version that it reads and ours.
async fn bed() -> (Manager, Site) {
    let server = Arc::new(ApiServer::start().await);
    let mut crds = documents(&fs::read_to_string(given("crds.yaml")).unwrap());
    crds.extend(["Cluster", "Machine"].map(|kind| stand_in_crd(kind, &["v1beta2", "v1beta1"])));
    server.admin().await.install(&crds).await;
    let manager = Manager {
        server,
        filter: "ours".to_owned(),
    };
    let site = Site::new(&manager, &Cloud::new().await).await;
    (manager, site)
}

fn start_capone(manager: &Manager) -> Process {
    let mut command = Command::new(given("manager"));
    command
        .env_clear()
        .env("KUBECONFIG", manager.server.admin_config());
    Process::start(command.arg("--health-probe-bind-address=0"))
}

async fn wait_until_ready(site: &Site, kind: &str, count: usize) {
    eventually(kind, async || {
        let all = site.kube.list(kind).await;
        same(
            all.iter()
                .filter(|it| it["status"]["ready"] == true)
                .count(),
            count,
        )
    })
    .await;
}

async fn provision_cluster(site: &Site) {
    site.add_cluster(declaring()).await;
    wait_until_ready(site, "ONECluster", 1).await;
    let status =
        json!({"infrastructureReady": true, "initialization": {"infrastructureProvisioned": true}});
    site.kube
        .patch("Cluster", CLUSTER, json!({"status": status}))
        .await;
}

#[tokio::test]
#[ignore = "it needs CAPONE_DIR"]
async fn its_cluster_is_adopted_and_it_can_take_it_back() {
    let (manager, site) = bed().await;
    let ids = async || {
        let vms = site
            .cloud
            .all::<kind::Vm>()
            .await
            .into_iter()
            .map(|it| it.id.get());
        let routers = site
            .cloud
            .all::<kind::Router>()
            .await
            .into_iter()
            .map(|it| it.id.get());
        Vec::from_iter(vms.chain(routers))
    };
    let capone = start_capone(&manager);
    provision_cluster(&site).await;
    for name in ["cp", "worker"] {
        site.add_machine(name, "{templateName: own-node}").await;
    }
    wait_until_ready(&site, "ONEMachine", 2).await;
    let before = ids().await;
    drop(capone);

    site.kube.install(&components()).await;
    let ours = manager.start();
    site.wait("ONECluster", CLUSTER, "Ready").await;
    for name in ["cp", "worker"] {
        site.vm(name).await;
    }
    assert_eq!(ids().await, before);
    site.add_machine("ours", "{templateName: own-node}").await;
    site.vm("ours").await;
    drop(ours);

    let capone = start_capone(&manager);
    site.kube.delete("ONEMachine", "ours").await;
    site.kube.wait_until_gone("ONEMachine", "ours").await;
    eventually("its VM gone", async || same(ids().await, before.clone())).await;
    drop(capone);
    let _ours = manager.start();
    site.finish().await;
}

/// Prints figures, and judges none. MANAGER names our release build, IDLE may shorten the idle time,
/// and in each of ROUNDS the other one goes first.
#[tokio::test]
#[ignore = "it needs CAPONE_DIR and MANAGER"]
async fn benchmark() {
    let idle_time = env::var("IDLE").map_or(IDLE, |time| humantime::parse_duration(&time).unwrap());
    let rounds = env::var("ROUNDS").map_or(1, |count| count.parse().unwrap());
    let turns = [false, true, true, false].into_iter().cycle();
    for is_ours in turns.take(2 * rounds) {
        let (manager, site) = bed().await;
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        site.relay("http", move |near, far| {
            count_calls(near, far, counter.clone())
        })
        .await;
        let process = if is_ours {
            site.kube.install(&components()).await;
            let mut command = Command::new(env::var_os("MANAGER").expect("set MANAGER"));
            Process::start(command.env("KUBECONFIG", manager.server.manager_config()))
        } else {
            start_capone(&manager)
        };
        provision_cluster(&site).await;
        let mut drafts = Vec::new();
        for name in (0..MACHINES).map(|n| format!("worker-{n}")) {
            drafts.push(
                site.draft_machine(&name, yaml("{templateName: own-node}"))
                    .await,
            );
            let data = json!({"stringData": {"value": name.repeat(BOOTSTRAP_BYTES / name.len())}});
            site.kube.patch("Secret", &name, data).await;
        }

        let (started, before) = (Instant::now(), calls.load(Ordering::Relaxed));
        for draft in drafts {
            site.kube.create(draft).await;
        }
        wait_until_ready(&site, "ONEMachine", MACHINES).await;
        eventually("every VM running", async || {
            let vms = site
                .cloud
                .tenant
                .vm_summaries(&PoolFilter::default())
                .await
                .unwrap();
            same(
                vms.iter()
                    .filter(|vm| vm.lcm_state.name() == "RUNNING")
                    .count(),
                MACHINES + 1,
            )
        })
        .await;
        let load = fs::read_to_string("/proc/loadavg").unwrap();
        let (time, making) = (started.elapsed(), calls.load(Ordering::Relaxed) - before);

        tokio::time::sleep(idle_time / 6).await;
        let before = calls.load(Ordering::Relaxed);
        tokio::time::sleep(idle_time).await;
        let idle = calls.load(Ordering::Relaxed) - before;
        let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
        let memory = status
            .lines()
            .filter(|it| it.starts_with("VmRSS") || it.starts_with("VmHWM"));
        let name = if is_ours { "ours" } else { "CAPONE" };
        println!(
            "{name}: {MACHINES} machines in {time:.1?} and {making} calls; {idle} calls in {idle_time:?} idle"
        );
        println!("  load average: {}", load.trim());
        memory.for_each(|line| println!("  {line}"));

        drop(process);
        site.kube.install(&components()).await;
        let _ours = manager.start();
        site.wait("ONECluster", CLUSTER, "Ready").await;
        site.finish().await;
    }
}

async fn count_calls(
    mut near: TcpStream,
    mut far: TcpStream,
    calls: Arc<AtomicUsize>,
) -> std::io::Result<()> {
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let ((requests, mut back), (mut replies, mut forth)) = (near.split(), far.split());
    let forward = async {
        let mut requests = BufReader::new(requests);
        loop {
            let piece = requests.fill_buf().await?.to_vec();
            if piece.is_empty() {
                return Ok(());
            }
            requests.consume(piece.len());
            calls.fetch_add(
                String::from_utf8_lossy(&piece)
                    .matches("POST /RPC2")
                    .count(),
                Ordering::Relaxed,
            );
            forth.write_all(&piece).await?;
        }
    };
    tokio::select! {
        ended = forward => ended,
        ended = tokio::io::copy(&mut replies, &mut back) => ended.map(drop),
    }
}
