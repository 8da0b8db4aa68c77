//! The fields of Cluster API's own objects that the contract lets a provider read.

use kube::{CustomResource, Resource, ResourceExt};
use serde::{Deserialize, Serialize};

use super::Endpoint;

pub const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
pub const WATCH_FILTER_LABEL: &str = "cluster.x-k8s.io/watch-filter";
pub const PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";
pub const MANAGED_BY_ANNOTATION: &str = "cluster.x-k8s.io/managed-by";

#[derive(Clone, CustomResource, Debug, Default, Deserialize, PartialEq, Serialize)]
#[kube(group = "cluster.x-k8s.io", version = "v1beta2", kind = "Cluster")]
#[kube(namespaced, schema = "disabled", status = "ClusterStatus")]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub paused: bool,
    pub control_plane_endpoint: Endpoint,
    pub infrastructure_ref: ObjectName,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct ClusterStatus {
    initialization: ClusterInitialization,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterInitialization {
    infrastructure_provisioned: bool,
}

impl Cluster {
    pub fn has_infrastructure(&self) -> bool {
        let status = self.status.as_ref();
        status.is_some_and(|status| status.initialization.infrastructure_provisioned)
    }
}

#[derive(Clone, CustomResource, Debug, Default, Deserialize, PartialEq, Serialize)]
#[kube(group = "cluster.x-k8s.io", version = "v1beta2", kind = "Machine")]
#[kube(namespaced, schema = "disabled")]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub bootstrap: Bootstrap,
    pub failure_domain: Option<String>,
    pub infrastructure_ref: ObjectName,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bootstrap {
    pub data_secret_name: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct ObjectName {
    pub kind: String,
    pub name: String,
}

/// The name of the object's owner of one of Cluster API's kinds.
pub fn owner_name<'a>(object: &'a impl Resource, kind: &str) -> Option<&'a str> {
    let mut owners = object.owner_references().iter();
    let owner = owners
        .find(|owner| owner.kind == kind && owner.api_version.starts_with("cluster.x-k8s.io/"));
    owner.map(|owner| owner.name.as_str())
}

/// The name of the Cluster that the object is a part of.
pub fn cluster_name(object: &impl Resource) -> Option<&str> {
    let label = object.labels().get(CLUSTER_NAME_LABEL);
    owner_name(object, "Cluster").or(label.map(String::as_str))
}
