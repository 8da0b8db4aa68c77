//! A namespace with one cluster, for which the test does what Cluster API's core would.

use std::io;

use opennebula_client::{Object, VmId, kind};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::kube::Kube;
use super::{Cloud, Manager, condition, eventually, text, unique, yaml};

pub const CLUSTER: &str = "demo";
/// The spec of a cluster with a router.
pub const ROUTED: &str = "{publicNetwork: {name: public}, privateNetwork: {name: private}, virtualRouter: {templateName: router}}";
/// The spec of a cluster whose endpoint is someone else's.
pub const PLAIN: &str =
    "{privateNetwork: {name: private}, controlPlaneEndpoint: {host: 192.0.2.200}}";
/// The spec of a machine.
pub const NODE: &str = "{templateName: node}";
/// In all bootstrap data.
pub const CA_KEY: &str = "the-key-of-the-certificate-authority";

pub struct Site {
    pub kube: Kube,
    pub cloud: Cloud,
    filter: String,
}

impl Site {
    pub async fn new(manager: &Manager, cloud: &Cloud) -> Self {
        Self::on(&manager.server.admin().await, manager, cloud).await
    }

    pub async fn on(kube: &Kube, manager: &Manager, cloud: &Cloud) -> Self {
        let site = Self {
            kube: kube.new_namespace(&unique("site")).await,
            cloud: cloud.clone(),
            filter: manager.filter.clone(),
        };
        site.add_secret("cloud", cloud.login()).await;
        site
    }

    pub async fn add_secret(&self, name: &str, data: Value) {
        let secret = json!({"kind": "Secret", "metadata": {"name": name}, "stringData": data});
        self.kube.create(secret).await;
    }

    /// Points the Secret at a relay. `serve` is given each connection to it, and one to the cloud.
    pub async fn relay<F>(
        &self,
        scheme: &str,
        serve: impl Fn(TcpStream, TcpStream) -> F + Send + 'static,
    ) where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("{scheme}://{}/RPC2", listener.local_addr().unwrap());
        let cloud = self
            .cloud
            .tenant
            .settings()
            .endpoint
            .split('/')
            .nth(2)
            .unwrap()
            .to_owned();
        tokio::spawn(async move {
            loop {
                let (near, _) = listener.accept().await.unwrap();
                let far = TcpStream::connect(&cloud).await.unwrap();
                tokio::spawn(serve(near, far));
            }
        });
        self.kube
            .patch(
                "Secret",
                "cloud",
                json!({"stringData": {"ONE_XMLRPC": endpoint}}),
            )
            .await;
    }

    /// One of our kinds, as a part of the cluster.
    pub fn object(&self, kind: &str, name: &str, owner: Option<&Value>, spec: Value) -> Value {
        let labels = json!({"cluster.x-k8s.io/cluster-name": CLUSTER, "cluster.x-k8s.io/watch-filter": self.filter});
        let owners = Vec::from_iter(owner.map(|owner| {
            let uid = &owner["metadata"]["uid"];
            json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": uid})
        }));
        json!({"kind": kind, "metadata": {"name": name, "labels": labels, "ownerReferences": owners}, "spec": spec})
    }

    /// Makes the Cluster, and returns its ONECluster for the caller to make.
    pub async fn draft_cluster(&self, mut spec: Value) -> Value {
        let reference = json!({"infrastructureRef": {"kind": "ONECluster", "name": CLUSTER}});
        let cluster = self
            .kube
            .create(self.object("Cluster", CLUSTER, None, reference))
            .await;
        spec["secretName"] = "cloud".into();
        self.object("ONECluster", CLUSTER, Some(&cluster), spec)
    }

    pub async fn add_cluster(&self, spec: Value) {
        self.kube.create(self.draft_cluster(spec).await).await;
    }

    /// Waits for the ONECluster, and then lets the machines go ahead.
    pub async fn provision_cluster(&self) -> Value {
        let cluster = self.wait("ONECluster", CLUSTER, "Ready").await;
        assert_eq!(cluster["status"]["initialization"]["provisioned"], true);
        let status = json!({"status": {"initialization": {"infrastructureProvisioned": true}}});
        self.kube.patch("Cluster", CLUSTER, status).await;
        cluster
    }

    pub async fn start_cluster(&self, spec: &str) -> Value {
        self.add_cluster(yaml(spec)).await;
        self.provision_cluster().await
    }

    pub fn bootstrap_data(&self, machine: &str) -> String {
        format!(
            "#cloud-config\n# {}/{machine}\n# {CA_KEY}\n",
            self.kube.namespace
        )
    }

    /// Makes the Machine and its bootstrap data, and returns its ONEMachine for the caller to make.
    /// One whose name starts with `cp` is of the control plane.
    pub async fn draft_machine(&self, name: &str, spec: Value) -> Value {
        self.add_secret(name, json!({"value": self.bootstrap_data(name)}))
            .await;
        let reference = json!({"kind": "ONEMachine", "name": name});
        let core = json!({"bootstrap": {"dataSecretName": name}, "infrastructureRef": reference});
        let machine = self
            .kube
            .create(self.object("Machine", name, None, core))
            .await;
        let mut draft = self.object("ONEMachine", name, Some(&machine), spec);
        if name.starts_with("cp") {
            draft["metadata"]["labels"]["cluster.x-k8s.io/control-plane"] = "".into();
        }
        draft
    }

    pub async fn add_machine(&self, name: &str, spec: &str) {
        self.kube
            .create(self.draft_machine(name, yaml(spec)).await)
            .await;
    }

    /// Waits for a ONEMachine to be ready, and reads its VM.
    pub async fn vm(&self, name: &str) -> Object<kind::Vm> {
        self.cloud
            .read(vm_id(&self.wait("ONEMachine", name, "Ready").await))
            .await
    }

    /// The object, once its `Ready` condition is up to date and has this reason.
    pub async fn wait(&self, kind: &str, name: &str, reason: &str) -> Value {
        self.wait_for(kind, name, "Ready", reason).await
    }

    pub async fn wait_for(&self, kind: &str, name: &str, which: &str, reason: &str) -> Value {
        let goal = format!("{kind} {}/{name} {reason}", self.kube.namespace);
        eventually(&goal, async || {
            let object = self.kube.get(kind, name).await;
            let seen = condition(&object, which);
            let is_current = seen["observedGeneration"] == object["metadata"]["generation"];
            if is_current && seen["reason"] == reason {
                Ok(object)
            } else {
                Err(object["status"].clone())
            }
        })
        .await
    }

    /// The message of the `Ready` condition, once it is false for this reason.
    pub async fn complaint(&self, kind: &str, name: &str, reason: &str) -> String {
        let object = self.wait(kind, name, reason).await;
        assert_eq!(condition(&object, "Ready")["status"], "False");
        text(&condition(&object, "Ready")["message"]).to_owned()
    }

    /// Deletes everything at once, credentials first, as `kubectl delete -f` does.
    pub async fn start_deleting(&self) {
        self.kube.delete("Secret", "cloud").await;
        self.kube.delete("ONECluster", CLUSTER).await;
        for machine in self.kube.list("ONEMachine").await {
            self.kube
                .delete("ONEMachine", text(&machine["metadata"]["name"]))
                .await;
        }
    }

    pub async fn wait_until_deleted(&self) {
        self.kube.wait_until_gone("ONECluster", CLUSTER).await;
        assert_eq!(self.kube.list("ONEMachine").await, [Value::Null; 0]);
        assert_eq!(self.kube.get("Secret", "cloud").await, Value::Null);
    }

    pub async fn delete(&self) {
        self.start_deleting().await;
        self.wait_until_deleted().await;
    }

    /// Deletes the cluster, and checks that the cloud has nothing left.
    pub async fn finish(&self) {
        self.delete().await;
        self.cloud.finish().await;
    }
}

pub fn vm_id(machine: &Value) -> VmId {
    let id = text(&machine["spec"]["providerID"]).strip_prefix("one://");
    id.unwrap().parse().unwrap()
}

/// The spec of a cluster that declares its image and its templates, `own-node` and `own-router`.
pub fn declaring() -> Value {
    let mut spec = yaml(ROUTED);
    let node = format!("{}\nDISK = [IMAGE = own-image]", super::cloud::NODE);
    spec["virtualRouter"]["templateName"] = "own-router".into();
    spec["images"] = json!([{"imageName": "own-image", "imageContent": super::cloud::IMAGE}]);
    spec["templates"] = json!([
        {"templateName": "own-node", "templateContent": node},
        {"templateName": "own-router", "templateContent": super::cloud::ROUTER},
    ]);
    spec
}

/// The inventory of a [`declaring`] cluster with one machine, `cp`.
pub const MADE: [&str; 8] = [
    "image own-image",
    "template own-node",
    "template own-router",
    "vm cp",
    "vm vr-demo-cp-0",
    "vn private",
    "vn public",
    "vrouter demo-cp",
];
