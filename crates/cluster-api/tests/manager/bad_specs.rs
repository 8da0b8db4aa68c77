//! Specs that both the API server and `check` must refuse, each with the field that both must name.

use serde_json::{Value, json};

use crate::bed::yaml;

const MACHINES: [(&str, &str); 17] = [
    ("{}", "without templateName or template"),
    (
        "{image: {name: a}, memory: 64}",
        "without templateName or template",
    ),
    ("{templateName: a, template: {id: 1}}", "not both"),
    ("{template: {}}", "exactly one of name, id and filter"),
    (
        "{template: {name: a, id: 1}}",
        "exactly one of name, id and filter",
    ),
    ("{template: {id: -1}}", "template.id"),
    ("{template: {id: 4294967296}}", "template.id"),
    (
        "{template: {filter: {cidr: 10.0.0.0/8}}}",
        "template.filter.cidr",
    ),
    ("{templateName: a, memory: 0}", "memory"),
    ("{templateName: a, memory: 4Gi}", "memory"),
    ("{templateName: a, providerID: aws://1}", "providerID"),
    ("{templateName: a, disks: [{}]}", "give image, size or both"),
    ("{templateName: a, vmGroup: {name: g}}", "vmGroup.role"),
    (
        "{templateName: a, networks: [{id: 1, name: a}]}",
        "exactly one of name, id and filter",
    ),
    (
        "{templateName: a, networks: [{filter: {cidr: 10.0.2}}]}",
        "must be a block of addresses",
    ),
    (
        "{templateName: a, networks: [{filter: {ipVersion: 5}}]}",
        "networks[0].filter.ipVersion",
    ),
    (
        "{templateName: a, networks: [{id: 1, addressRange: {}}]}",
        "exactly one of id and filter",
    ),
];

const CLUSTERS: [(&str, &str); 8] = [
    ("{}", "secretName"),
    ("{secretName: other/secret}", "secretName"),
    (
        "{secretName: s, virtualRouter: {templateName: r}}",
        "needs publicNetwork",
    ),
    (
        "{secretName: s, publicNetwork: {floatingIP: 192.0.2.1}}",
        "exactly one of name, id and filter",
    ),
    (
        "{secretName: s, publicNetwork: {id: 0}, virtualRouter: {}}",
        "exactly one of templateName and template",
    ),
    (
        "{secretName: s, publicNetwork: {id: 0}, virtualRouter: {templateName: r, listenerPorts: [0]}}",
        "listenerPorts[0]",
    ),
    (
        "{secretName: s, publicNetwork: {id: 0}, virtualRouter: {templateName: r, listenerPorts: [6443, 6443]}}",
        "give each port once",
    ),
    ("{secretName: s, images: [{imageName: a}]}", "imageContent"),
];

/// Each as an object of its kind and of that kind's template, with the words of its refusal.
pub fn all() -> Vec<(Value, &'static str)> {
    let mut objects = Vec::new();
    for (kind, specs) in [("ONEMachine", &MACHINES[..]), ("ONECluster", &CLUSTERS[..])] {
        for (spec, words) in specs {
            let template = json!({"template": {"spec": yaml(spec)}});
            objects.push((object(kind, yaml(spec)), *words));
            objects.push((object(&format!("{kind}Template"), template), *words));
        }
    }
    let mut misnamed = object("ONEMachine", yaml("{templateName: a}"));
    let mut misplaced = misnamed.clone();
    misnamed["metadata"]["name"] = "${CLUSTER_NAME}".into();
    misplaced["labels"] = json!({});
    objects.extend([(misnamed, "metadata.name"), (misplaced, "labels")]);
    objects
}

pub fn object(kind: &str, spec: Value) -> Value {
    let version = "infrastructure.cluster.x-k8s.io/v1beta1";
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": "demo"}, "spec": spec})
}
