//! A small kubectl, for which every object is JSON.

use std::path::Path;

use hyper::Request;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{eventually, text};

#[derive(Clone)]
pub struct Kube {
    client: kube::Client,
    pub namespace: String,
}

impl Kube {
    pub async fn connect(config: &Path) -> Self {
        let (config, options) = (
            Kubeconfig::read_from(config).unwrap(),
            KubeConfigOptions::default(),
        );
        let config = kube::Config::from_custom_kubeconfig(config, &options).await;
        Self {
            client: config.unwrap().try_into().unwrap(),
            namespace: "default".to_owned(),
        }
    }

    pub fn within(&self, namespace: &str) -> Self {
        let (client, namespace) = (self.client.clone(), namespace.to_owned());
        Self { client, namespace }
    }

    pub async fn new_namespace(&self, name: &str) -> Self {
        self.create(json!({"kind": "Namespace", "metadata": {"name": name}}))
            .await;
        self.within(name)
    }

    /// Applies objects, and waits until the CRDs among them are served.
    pub async fn install(&self, objects: &[Value]) {
        for object in objects {
            let kube = self.within(
                object["metadata"]["namespace"]
                    .as_str()
                    .unwrap_or(&self.namespace),
            );
            let path = kube.path(text(&object["kind"]), text(&object["metadata"]["name"]));
            let path = format!("{path}?fieldManager=test&force=true");
            kube.send("PATCH", &path, "apply-patch+yaml", object)
                .await
                .unwrap();
        }
        for crd in objects
            .iter()
            .filter(|it| it["kind"] == "CustomResourceDefinition")
        {
            let path = self.path("CustomResourceDefinition", text(&crd["metadata"]["name"]));
            eventually("a CRD established", async || {
                let crd = self.send("GET", &path, "json", &Value::Null).await.unwrap();
                super::same(
                    &super::condition(&crd, "Established")["status"],
                    &json!("True"),
                )
                .map_err(Value::clone)
            })
            .await;
        }
    }

    pub async fn try_create(&self, mut object: Value) -> Result<Value, String> {
        let kind = text(&object["kind"]).to_owned();
        object["apiVersion"] = api_version(&kind).into();
        let path = self.path(&kind, "") + "?fieldValidation=Strict";
        self.send("POST", &path, "json", &object).await
    }

    pub async fn create(&self, object: Value) -> Value {
        self.try_create(object).await.unwrap()
    }

    /// Null if there is none.
    pub async fn get(&self, kind: &str, name: &str) -> Value {
        match self
            .send("GET", &self.path(kind, name), "json", &Value::Null)
            .await
        {
            Err(error) if error.ends_with("not found") => Value::Null,
            found => found.unwrap(),
        }
    }

    pub async fn list(&self, kind: &str) -> Vec<Value> {
        serde_json::from_value(self.get(kind, "").await["items"].take()).unwrap()
    }

    /// `name` may end in `/status`.
    pub async fn try_patch(&self, kind: &str, name: &str, patch: Value) -> Result<Value, String> {
        self.send("PATCH", &self.path(kind, name), "merge-patch+json", &patch)
            .await
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.try_patch(kind, name, patch).await.unwrap()
    }

    pub async fn delete(&self, kind: &str, name: &str) {
        self.send("DELETE", &self.path(kind, name), "json", &Value::Null)
            .await
            .unwrap();
    }

    pub async fn wait_until_gone(&self, kind: &str, name: &str) {
        let goal = format!("{kind} {}/{name} gone", self.namespace);
        eventually(&goal, async || {
            super::same(self.get(kind, name).await, Value::Null)
        })
        .await;
    }

    pub async fn text(&self, path: &str) -> kube::Result<String> {
        self.client
            .request_text(Request::get(path).body(Vec::new()).unwrap())
            .await
    }

    async fn send(
        &self,
        method: &str,
        path: &str,
        format: &str,
        body: &Value,
    ) -> Result<Value, String> {
        let request = Request::builder().method(method).uri(path);
        let request = request.header("Content-Type", format!("application/{format}"));
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        self.client
            .request(request.body(body).unwrap())
            .await
            .map_err(|error| match error {
                kube::Error::Api(status) => status.message,
                other => other.to_string(),
            })
    }

    fn path(&self, kind: &str, name: &str) -> String {
        let version = api_version(kind);
        let root = if version == "v1" { "api" } else { "apis" };
        let is_global = kind.ends_with("WebhookConfiguration")
            || kind.starts_with("ClusterRole")
            || matches!(kind, "Namespace" | "Node" | "CustomResourceDefinition");
        let scope = if is_global {
            String::new()
        } else {
            format!("namespaces/{}/", self.namespace)
        };
        let ending = if kind.ends_with('s') { "es" } else { "s" };
        let path = format!(
            "/{root}/{version}/{scope}{}{ending}/{name}",
            kind.to_lowercase()
        );
        path.trim_end_matches('/').to_owned()
    }
}

fn api_version(kind: &str) -> &'static str {
    match kind {
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "Deployment" => "apps/v1",
        "Lease" => "coordination.k8s.io/v1",
        "ClusterResourceSet" => "addons.cluster.x-k8s.io/v1beta2",
        _ if kind.ends_with("WebhookConfiguration") => "admissionregistration.k8s.io/v1",
        _ if kind.contains("Role") => "rbac.authorization.k8s.io/v1",
        _ if kind.starts_with("ONE") => "infrastructure.cluster.x-k8s.io/v1beta1",
        _ if kind.starts_with("KubeadmControlPlane") => "controlplane.cluster.x-k8s.io/v1beta2",
        _ if kind.starts_with("KubeadmConfig") => "bootstrap.cluster.x-k8s.io/v1beta2",
        _ if kind.starts_with("Cluster") || kind.starts_with("Machine") => {
            "cluster.x-k8s.io/v1beta2"
        }
        _ => "v1",
    }
}
