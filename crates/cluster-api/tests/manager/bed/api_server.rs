//! A real kube-apiserver and etcd, on loopback.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Mutex;

use super::kube::Kube;
use super::process::{Process, free_port, program};
use super::{documents, eventually, unique};

const MANAGER: &str = "system:serviceaccount:capone-system:capone-controller-manager";

pub struct ApiServer {
    _processes: [Process; 2],
    pub folder: TempDir,
}

impl ApiServer {
    /// One for all tests that overlap in time. It has our components, and stand-ins for Cluster API's CRDs.
    pub async fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<ApiServer>> = Mutex::const_new(Weak::new());
        let mut shared = SHARED.lock().await;
        if let Some(server) = shared.upgrade() {
            return server;
        }
        let server = Arc::new(Self::start().await);
        let stand_ins = ["Cluster", "Machine"].map(|kind| stand_in_crd(kind, &["v1beta2"]));
        server
            .admin()
            .await
            .install(&[&components()[..], &stand_ins].concat())
            .await;
        *shared = Arc::downgrade(&server);
        server
    }

    /// An empty one.
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let url = || format!("http://127.0.0.1:{}", free_port());
        let (store, peer, port) = (url(), url(), free_port());
        let etcd = Process::start(
            Command::new(asset("etcd"))
                .args([
                    "--listen-client-urls",
                    &store,
                    "--advertise-client-urls",
                    &store,
                ])
                .args(["--listen-peer-urls", &peer, "--data-dir"])
                .arg(path("etcd")),
        );
        let (admin, manager) = (unique("token"), unique("token"));
        let tokens = format!("{admin},admin,1,system:masters\n{manager},{MANAGER},2\n");
        fs::write(path("tokens.csv"), tokens).unwrap();
        let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(path("tls.crt"), certified.cert.pem()).unwrap();
        fs::write(path("tls.key"), certified.signing_key.serialize_pem()).unwrap();
        let api_server = Process::start(
            Command::new(asset("kube-apiserver"))
                .current_dir(&folder)
                .args([
                    &format!("--etcd-servers={store}"),
                    &format!("--secure-port={port}"),
                    "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1",
                    "--endpoint-reconciler-type=none",
                    "--tls-cert-file=tls.crt",
                    "--tls-private-key-file=tls.key",
                    "--token-auth-file=tokens.csv",
                    "--authorization-mode=RBAC",
                    "--service-account-issuer=test",
                    "--service-account-key-file=tls.crt",
                    "--service-account-signing-key-file=tls.key",
                    "--service-cluster-ip-range=10.96.0.0/24",
                    "--disable-admission-plugins=ServiceAccount",
                    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
                    "--enable-priority-and-fairness=false",
                    "--max-requests-inflight=0",
                    "--max-mutating-requests-inflight=0",
                ]),
        );
        for (name, token) in [("admin", admin), ("manager", manager)] {
            let config = kubeconfig(port, &token, &certified.cert.pem());
            fs::write(path(&format!("{name}.kubeconfig")), config.to_string()).unwrap();
        }
        let server = Self {
            _processes: [api_server, etcd],
            folder,
        };
        let kube = server.admin().await;
        eventually("the API server ready", async || kube.text("/readyz").await).await;
        server
    }

    pub fn admin_config(&self) -> PathBuf {
        self.folder.path().join("admin.kubeconfig")
    }

    pub fn manager_config(&self) -> PathBuf {
        self.folder.path().join("manager.kubeconfig")
    }

    /// A new client, since one cannot outlive the runtime of the test that made it.
    pub async fn admin(&self) -> Kube {
        Kube::connect(&self.admin_config()).await
    }
}

pub fn asset(name: &str) -> PathBuf {
    let folder = env::var_os("KUBEBUILDER_ASSETS");
    let folder = folder.expect("run `cargo xtask test`, or set KUBEBUILDER_ASSETS to a folder with kube-apiserver and etcd");
    Path::new(&folder).join(name)
}

/// What a release installs.
pub fn components() -> Vec<Value> {
    let output = program()
        .args(["components", "--image=localhost/manager:test"])
        .output();
    documents(&String::from_utf8(output.unwrap().stdout).unwrap())
}

fn kubeconfig(port: u16, token: &str, authority: &str) -> Value {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let cluster = json!({
        "server": format!("https://127.0.0.1:{port}"),
        "certificate-authority-data": BASE64_STANDARD.encode(authority),
    });
    let context = json!({"cluster": "test", "user": "test", "namespace": "capone-system"});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": context}],
        "current-context": "test",
    })
}

/// It takes any field, and stores the first version.
pub fn stand_in_crd(kind: &str, versions: &[&str]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.cluster.x-k8s.io")},
        "spec": {
            "group": "cluster.x-k8s.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": Vec::from_iter(versions.iter().map(version)),
        },
    })
}
