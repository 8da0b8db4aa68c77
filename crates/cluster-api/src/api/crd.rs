//! The CRDs, from the declarations.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{ONECluster, ONEClusterTemplate, ONEMachine, ONEMachineTemplate};

/// Where a CRD has its schema.
pub const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// The only default that is written into objects. CAPONE fails without it, so users could not go back.
const STORED_DEFAULT: &str = "imageDatastoreId";

const CLUSTER: (&str, &str) = (
    "Cluster",
    r".metadata.labels.cluster\.x-k8s\.io/cluster-name",
);
const READY: (&str, &str) = ("Ready", r#".status.conditions[?(@.type=="Ready")].status"#);
const REASON: (&str, &str) = ("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#);

pub fn all() -> [Value; 4] {
    let unless_provisioned = |rule: &str| {
        format!(
            "!has(oldSelf.status) || !has(oldSelf.status.ready) || !oldSelf.status.ready || {rule}"
        )
    };
    let cluster_rules = json!([
        {
            "rule": unless_provisioned("has(self.spec.virtualRouter) == has(oldSelf.spec.virtualRouter)"),
            "message": "a provisioned cluster cannot gain or lose its virtualRouter",
        },
        {
            "rule": unless_provisioned(&is_unchanged("virtualRouter", "listenerPorts")),
            "message": "the listenerPorts of a provisioned cluster cannot change",
        },
        {
            // A tool that applies the first manifest again may blank it. The controller then fills it in.
            "rule": unless_provisioned("[self, oldSelf].exists(it, it.spec.?controlPlaneEndpoint.?host.orValue('') == '') || self.spec.controlPlaneEndpoint.host == oldSelf.spec.controlPlaneEndpoint.host"),
            "message": "the controlPlaneEndpoint of a provisioned cluster cannot change",
        },
        {
            "rule": unless_provisioned("[self, oldSelf].exists(it, it.spec.?controlPlaneEndpoint.?port.orValue(0) == 0) || self.spec.controlPlaneEndpoint.port == oldSelf.spec.controlPlaneEndpoint.port"),
            "message": "the controlPlaneEndpoint of a provisioned cluster cannot change",
        },
    ]);
    let machine_rules = json!([{
        "rule": "!has(oldSelf.spec.providerID) || self.spec == oldSelf.spec",
        "message": "the spec cannot change once the VM exists: roll out a new ONEMachineTemplate",
    }]);
    let endpoint = ("Endpoint", ".spec.controlPlaneEndpoint.host");
    let (vm, state) = (("VM", ".spec.providerID"), ("State", ".status.vmState"));
    [
        of::<ONECluster>(&[CLUSTER, READY, REASON, endpoint], Some(cluster_rules)),
        of::<ONEClusterTemplate>(&[], None),
        of::<ONEMachine>(&[CLUSTER, READY, REASON, vm, state], Some(machine_rules)),
        of::<ONEMachineTemplate>(&[READY, REASON], None),
    ]
}

/// Optional types would be shorter, but the API server cannot estimate the cost of comparing them.
fn is_unchanged(parent: &str, field: &str) -> String {
    let (new, old) = (
        format!("self.spec.{parent}"),
        format!("oldSelf.spec.{parent}"),
    );
    format!(
        "!has({new}) || !has({old}) || (has({new}.{field}) \
         ? has({old}.{field}) && {new}.{field} == {old}.{field} : !has({old}.{field}))"
    )
}

/// `transitions` are the rules for a change, which a template's copy of the spec must not have.
fn of<K: CustomResourceExt>(columns: &[(&str, &str)], transitions: Option<Value>) -> Value {
    let mut crd = json!(K::crd());
    crd["metadata"]["labels"] = json!({
        "cluster.x-k8s.io/provider": "infrastructure-opennebula",
        "cluster.x-k8s.io/v1beta2": "v1beta1",
        // `clusterctl move` sees only such CRDs, and they may have been installed without it.
        "clusterctl.cluster.x-k8s.io": "",
    });
    let column =
        |(name, path): &(&str, &str)| json!({"name": name, "type": "string", "jsonPath": path});
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    crd["spec"]["versions"][0]["additionalPrinterColumns"] =
        columns.iter().map(column).chain([age]).collect();
    if let Some(schema) = crd.pointer_mut(SCHEMA) {
        fit_to_kubernetes("", schema);
        if let Some(rules) = transitions {
            schema["x-kubernetes-validations"] = rules;
        }
    }
    crd
}

fn fit_to_kubernetes(field: &str, schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    // The API server then drops a null, as if the field were left out.
    schema.shift_remove("nullable");
    if field != STORED_DEFAULT {
        schema.shift_remove("default");
    }
    if schema
        .get("format")
        .is_some_and(|format| format == "uint32")
    {
        schema.insert("format".into(), "int32".into());
        schema.entry("maximum").or_insert(i32::MAX.into());
    }
    for inner in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(inner) {
            fit_to_kubernetes("", inner);
        }
    }
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (field, property) in properties.into_iter().flatten() {
        fit_to_kubernetes(field, property);
    }
}
