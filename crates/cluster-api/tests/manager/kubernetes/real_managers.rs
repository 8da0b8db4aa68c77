//! The released templates under Cluster API's real managers. Only the nodes are stand-ins.

use std::collections::BTreeSet;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use opennebula_client::{VmId, kind};
use serde_json::{Value, json};

use crate::bed::kube::Kube;
use crate::bed::management::Management;
use crate::bed::site::vm_id;
use crate::bed::{Cloud, condition, documents, eventually, same, text};

const VERSION: &str = "v1.34.3";

/// A cluster called `demo`, whose nodes register with `workload`.
struct Demo<'a> {
    management: &'a Management,
    kube: Kube,
    workload: Kube,
    cloud: &'a Cloud,
}

impl<'a> Demo<'a> {
    async fn create(
        management: &'a Management,
        cloud: &'a Cloud,
        templates: &[&str],
        count: &str,
    ) -> Self {
        let workload = management.server.admin().await;
        let kube = workload.new_namespace("demo").await;
        // With this Secret in place, Cluster API takes the management cluster for the workload cluster.
        let kubeconfig = fs::read_to_string(management.server.admin_config()).unwrap();
        let certified = rcgen::generate_simple_self_signed(["etcd".to_owned()]).unwrap();
        let pair = json!({"tls.crt": certified.cert.pem(), "tls.key": certified.signing_key.serialize_pem()});
        for (purpose, data) in [
            ("kubeconfig", json!({"value": kubeconfig})),
            ("etcd", pair.clone()),
            ("apiserver-etcd-client", pair),
        ] {
            let labels = json!({"cluster.x-k8s.io/cluster-name": "demo", "clusterctl.cluster.x-k8s.io/move": ""});
            let metadata = json!({"name": format!("demo-{purpose}"), "labels": labels});
            kube.create(json!({"kind": "Secret", "metadata": metadata, "stringData": data}))
                .await;
        }
        let login = cloud.login();
        let variables = [
            ("CLUSTER_NAME", "demo"),
            ("KUBERNETES_VERSION", VERSION),
            ("CONTROL_PLANE_MACHINE_COUNT", count),
            ("WORKER_MACHINE_COUNT", count),
            ("ONE_XMLRPC", text(&login["ONE_XMLRPC"])),
            ("ONE_AUTH", text(&login["ONE_AUTH"])),
            ("PUBLIC_NETWORK_NAME", "public"),
            ("PRIVATE_NETWORK_NAME", "private"),
            ("ROUTER_TEMPLATE_NAME", "router"),
            ("NODE_TEMPLATE_NAME", "node"),
            ("CCM_IMG", "localhost/cloud-provider:test"),
        ];
        for template in ["common"].iter().chain(templates) {
            for mut object in generate(management, template, &variables).await {
                use_external_etcd(&mut object);
                eventually("the webhooks answer", async || {
                    kube.try_create(object.clone()).await
                })
                .await;
            }
        }
        Self {
            management,
            kube,
            workload,
            cloud,
        }
    }

    /// Plays the kubelets until the cluster has settled with this many machines, none of them `old`.
    async fn settle(&self, count: usize, old: &BTreeSet<VmId>) -> BTreeSet<VmId> {
        eventually("the cluster settled", async || {
            let machines = self.kube.list("Machine").await;
            for machine in &machines {
                self.register_node(machine).await;
            }
            let cluster = self.kube.get("Cluster", "demo").await;
            let is_ready = |machine: &Value| {
                condition(machine, "Ready")["status"] == "True" && !old.contains(&vm_id(machine))
            };
            if machines.len() != count
                || !machines.iter().all(is_ready)
                || condition(&cluster, "Available")["status"] != "True"
            {
                let conditions = cluster["status"]["conditions"]
                    .as_array()
                    .into_iter()
                    .flatten();
                return Err(Vec::from_iter(
                    conditions.map(|it| format!("{} {}", it["type"], it["message"])),
                ));
            }
            let ids = BTreeSet::from_iter(machines.iter().map(vm_id));
            let mut vms = self.cloud.all::<kind::Vm>().await;
            vms.retain(|vm| !vm.template.contains("VROUTER_ID"));
            assert_eq!(BTreeSet::from_iter(vms.iter().map(|vm| vm.id)), ids);
            Ok(ids)
        })
        .await
    }

    async fn register_node(&self, machine: &Value) {
        let (name, id) = (
            text(&machine["metadata"]["name"]),
            &machine["spec"]["providerID"],
        );
        if id.is_null()
            || !machine["metadata"]["deletionTimestamp"].is_null()
            || !self.workload.get("Node", name).await.is_null()
        {
            return;
        }
        let vm = self.cloud.read(vm_id(machine)).await;
        let secret = self
            .kube
            .get(
                "Secret",
                text(&machine["spec"]["bootstrap"]["dataSecretName"]),
            )
            .await;
        assert_eq!(vm.context("USER_DATA"), secret["data"]["value"].as_str());
        assert!(
            String::from_utf8(
                BASE64_STANDARD
                    .decode(text(&secret["data"]["value"]))
                    .unwrap()
            )
            .unwrap()
            .contains("kubeadm")
        );
        assert_eq!(vm.context("SET_HOSTNAME"), Some(name));

        let calm = ["MemoryPressure", "DiskPressure", "PIDPressure"]
            .map(|it| json!({"type": it, "status": "False"}));
        let ready = json!({"type": "Ready", "status": "True"});
        let status = json!({"conditions": [calm[0], calm[1], calm[2], ready], "nodeInfo": {"kubeletVersion": VERSION}});
        let mut node = json!({"kind": "Node", "metadata": {"name": name}, "spec": {"providerID": id}, "status": status});
        if !machine["metadata"]["labels"]["cluster.x-k8s.io/control-plane"].is_null() {
            let (system, role) = (
                self.workload.within("kube-system"),
                "node-role.kubernetes.io/control-plane",
            );
            node["metadata"]["labels"] = json!({role: ""});
            node["spec"]["taints"] = json!([{"key": role, "effect": "NoSchedule"}]);
            for component in [
                "kube-apiserver",
                "kube-controller-manager",
                "kube-scheduler",
            ] {
                let pod = format!("{component}-{name}");
                let labels = json!({"tier": "control-plane", "component": component});
                let metadata = json!({"name": pod, "labels": labels, "annotations": {"kubernetes.io/config.mirror": "1"}});
                let spec = json!({"nodeName": name, "containers": [{"name": component, "image": component}]});
                system
                    .create(json!({"kind": "Pod", "metadata": metadata, "spec": spec}))
                    .await;
                system
                    .patch(
                        "Pod",
                        &format!("{pod}/status"),
                        json!({"status": {"phase": "Running", "conditions": [ready]}}),
                    )
                    .await;
            }
            if system.get("ConfigMap", "kubeadm-config").await.is_null() {
                let data = json!({"ClusterConfiguration": "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"});
                system.create(json!({"kind": "ConfigMap", "metadata": {"name": "kubeadm-config"}, "data": data})).await;
            }
        }
        self.workload.create(node).await;
    }

    async fn move_to(self, target: &'a Management) -> Self {
        let config = format!("--to-kubeconfig={}", target.server.admin_config().display());
        self.management
            .clusterctl(&["move", "--namespace=demo", &config], &[])
            .await;
        assert_eq!(self.kube.list("ONEMachine").await, [Value::Null; 0]);
        let kube = target.server.admin().await.within("demo");
        Self {
            management: target,
            kube,
            ..self
        }
    }

    async fn delete(self) {
        self.kube.delete("Cluster", "demo").await;
        self.kube.wait_until_gone("Cluster", "demo").await;
        self.kube.wait_until_gone("Secret", "demo-opennebula").await;
        self.cloud.finish().await;
    }
}

/// What clusterctl makes of a released template.
async fn generate(
    management: &Management,
    template: &str,
    variables: &[(&str, &str)],
) -> Vec<Value> {
    let path = format!(
        "{}/config/templates/{template}.yaml",
        env!("CARGO_MANIFEST_DIR")
    );
    let arguments = ["generate", "yaml", "--from", &path];
    documents(&management.clusterctl(&arguments, variables).await)
}

/// The control plane's manager would otherwise ask each node's etcd how it is.
fn use_external_etcd(object: &mut Value) {
    let paths = ["/spec", "/spec/template/spec"]
        .map(|spec| format!("{spec}/kubeadmConfigSpec/clusterConfiguration"));
    for path in paths {
        if let Some(configuration) = object.pointer_mut(&path) {
            let external = json!({"endpoints": ["https://127.0.0.1:1"], "caFile": "/ca", "certFile": "/crt", "keyFile": "/key"});
            configuration["etcd"] = json!({"external": external});
        }
    }
}

#[tokio::test]
#[ignore = "`cargo xtask test --cluster-api DIR` runs it"]
async fn the_secrets_have_the_password_and_the_authority_as_given() {
    let management = Management::start().await;
    for password in [r#"ann:a"b\c"#, r"ann:a\tb", "ann:it's #1: {$x} ü"] {
        let variables = [
            ("CLUSTER_NAME", "demo"),
            ("ONE_XMLRPC", "https://one.example.com/RPC2"),
            ("ONE_AUTH", password),
            ("ONE_CA_CERT_B64", "UEVN"),
            ("PUBLIC_NETWORK_NAME", "public"),
            ("PRIVATE_NETWORK_NAME", "private"),
            ("ROUTER_TEMPLATE_NAME", "router"),
            ("CCM_IMG", "localhost/cloud-provider:test"),
        ];
        let objects = generate(&management, "common", &variables).await;
        assert_eq!(objects[0]["stringData"]["ONE_AUTH"], password);
        assert_eq!(objects[0]["data"]["ONE_CA_CERT"], "UEVN");
        let resources = documents(text(&objects[2]["stringData"]["resources.yaml"]));
        let config = documents(text(&resources[0]["stringData"]["config.yaml"]));
        assert_eq!(config[0]["opennebula"]["endpoint"]["ONE_AUTH"], password);
    }
}

#[tokio::test]
#[ignore = "`cargo xtask test --cluster-api DIR` runs it"]
async fn a_cluster_is_provisioned_scaled_rolled_moved_and_deleted() {
    let (source, cloud, none) = (
        Management::start().await,
        Cloud::new().await,
        BTreeSet::new(),
    );
    let demo = Demo::create(&source, &cloud, &["cluster-template"], "3").await;
    let first = demo.settle(6, &none).await;

    demo.kube
        .patch(
            "MachineDeployment",
            "demo-workers",
            json!({"spec": {"replicas": 4}}),
        )
        .await;
    assert!(demo.settle(7, &none).await.is_superset(&first));
    demo.kube
        .patch(
            "MachineDeployment",
            "demo-workers",
            json!({"spec": {"replicas": 3}}),
        )
        .await;
    let old = demo.settle(6, &none).await;

    let spec = json!({"templateName": "node", "memory": 96});
    let larger = json!({"kind": "ONEMachineTemplate", "metadata": {"name": "new"}, "spec": {"template": {"spec": spec}}});
    demo.kube.create(larger).await;
    let reference = json!({"spec": {"infrastructureRef": {"name": "new"}}});
    demo.kube
        .patch(
            "KubeadmControlPlane",
            "demo",
            json!({"spec": {"machineTemplate": reference}}),
        )
        .await;
    demo.kube
        .patch(
            "MachineDeployment",
            "demo-workers",
            json!({"spec": {"template": reference}}),
        )
        .await;
    // A rollout has a step for each machine, and each step gets the usual patience.
    for count in (0..old.len()).rev() {
        eventually("an old machine gone", async || {
            let machines = demo.kube.list("Machine").await;
            for machine in &machines {
                demo.register_node(machine).await;
            }
            let has_old_vm =
                |it: &&Value| it["spec"]["providerID"].is_string() && old.contains(&vm_id(it));
            same(machines.iter().filter(has_old_vm).count().max(count), count)
        })
        .await;
    }
    let new = demo.settle(6, &old).await;
    for id in &new {
        assert_eq!(cloud.read(*id).await.memory(), 96);
    }
    assert_eq!(
        demo.kube.get("ONEMachineTemplate", "new").await["status"]["capacity"]["memory"],
        "96Mi"
    );

    let (target, before) = (Management::start().await, cloud.inventory().await);
    let demo = demo.move_to(&target).await;
    assert_eq!(demo.settle(6, &none).await, new);
    assert_eq!(cloud.inventory().await, before);
    demo.delete().await;
}

#[tokio::test]
#[ignore = "`cargo xtask test --cluster-api DIR` runs it"]
async fn a_cluster_class_makes_a_cluster_and_rolls_it_when_a_variable_changes() {
    let (management, cloud) = (Management::start().await, Cloud::new().await);
    let templates = ["clusterclass-opennebula", "cluster-template-topology"];
    let demo = Demo::create(&management, &cloud, &templates, "1").await;
    let old = demo.settle(2, &BTreeSet::new()).await;

    let next = cloud
        .tenant
        .template_clone(cloud.node, "next")
        .await
        .unwrap();
    let mut variables =
        demo.kube.get("Cluster", "demo").await["spec"]["topology"]["variables"].take();
    let mut all = variables.as_array_mut().unwrap().iter_mut();
    all.find(|it| it["name"] == "nodeTemplate").unwrap()["value"] = "next".into();
    demo.kube
        .patch(
            "Cluster",
            "demo",
            json!({"spec": {"topology": {"variables": variables}}}),
        )
        .await;
    for id in demo.settle(2, &old).await {
        assert_eq!(
            cloud.read(id).await.template.parsed("TEMPLATE_ID"),
            Some(next)
        );
    }
    cloud.tenant.delete(next).await.unwrap();
    demo.delete().await;
}
