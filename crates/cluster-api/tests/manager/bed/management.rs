//! A management cluster with Cluster API's real managers, from the folder in CLUSTER_API_PROGRAMS.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::api_server::{asset, components};
use super::process::{Process, free_port};
use super::{ApiServer, documents, text};

const PROVIDERS: [&str; 3] = ["core", "bootstrap", "control-plane"];

pub struct Management {
    _processes: Vec<Process>,
    pub server: Arc<ApiServer>,
}

impl Management {
    pub async fn start() -> Self {
        let server = Arc::new(ApiServer::start().await);
        let (kube, folder) = (server.admin().await, server.folder.path());
        let config = format!("--kubeconfig={}", server.admin_config().display());
        kube.install(&components()).await;
        let authority = BASE64_STANDARD.encode(fs::read(folder.join("tls.crt")).unwrap());
        let mut processes = Vec::new();
        for provider in PROVIDERS {
            let port = free_port();
            let manifests = fs::read_to_string(given(&format!("{provider}-components.yaml")));
            let mut objects = documents(&manifests.unwrap());
            let is_needed = |kind: &str| {
                kind == "CustomResourceDefinition" || kind.ends_with("WebhookConfiguration")
            };
            objects.retain(|object| is_needed(text(&object["kind"])));
            for object in &mut objects {
                object["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = "".into();
                point_webhooks(object, port, &authority);
            }
            kube.install(&objects).await;
            let mut command = Command::new(given(provider));
            command
                .env_clear()
                .args([&config, "--health-addr=0", "--diagnostics-address=0"]);
            command.args([
                "--feature-gates=ClusterTopology=true",
                &format!("--webhook-port={port}"),
            ]);
            processes.push(Process::start(
                command.arg("--webhook-cert-dir").arg(folder),
            ));
        }
        let mut collector = Command::new(asset("kube-controller-manager"));
        collector.args([
            &config,
            "--controllers=garbagecollector",
            "--secure-port=0",
            "--leader-elect=false",
        ]);
        let mut ours = super::process::program();
        ours.env("KUBECONFIG", server.manager_config());
        for process in &processes {
            process.wait_for_log("Starting workers").await;
        }
        processes.extend([Process::start(&mut collector), Process::start(&mut ours)]);
        Self {
            _processes: processes,
            server,
        }
    }

    /// What clusterctl prints.
    pub async fn clusterctl(&self, arguments: &[&str], variables: &[(&str, &str)]) -> String {
        let mut command = tokio::process::Command::new(given("clusterctl"));
        command
            .env_clear()
            .envs(variables.iter().copied())
            .args(arguments);
        command
            .env("HOME", self.server.folder.path())
            .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true");
        let output = command
            .env("KUBECONFIG", self.server.admin_config())
            .output()
            .await
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }
}

fn given(name: &str) -> PathBuf {
    let folder =
        env::var_os("CLUSTER_API_PROGRAMS").expect("run `cargo xtask test --cluster-api DIR`");
    Path::new(&folder).join(name)
}

/// There are no Services, so each webhook is called on loopback.
fn point_webhooks(value: &mut Value, port: u16, authority: &str) {
    if let Some(path) = value.pointer("/clientConfig/service/path") {
        let url = format!("https://127.0.0.1:{port}{}", text(path));
        value["clientConfig"] = json!({"url": url, "caBundle": authority});
    }
    let inner: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => return,
    };
    for value in inner {
        point_webhooks(value, port, authority);
    }
}
