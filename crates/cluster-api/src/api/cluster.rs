//! `ONECluster` and `ONEClusterTemplate`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BasicFilter, Conditions, Initialization, NetworkFilter, Pattern, Reference, TemplateFilter,
    filled,
};

const API_SERVER_PORT: i32 = 6443;

/// What a cluster's machines share.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta1")]
#[kube(kind = "ONECluster", namespaced, status = "ONEClusterStatus")]
#[kube(doc = "What a Cluster has in OpenNebula.", category = "cluster-api")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.virtualRouter) || has(self.publicNetwork) || has(self.privateNetwork)",
    "message": "a virtualRouter needs publicNetwork, privateNetwork or both",
}]))]
pub struct ONEClusterSpec {
    /// A Secret in this namespace with ONE_XMLRPC, ONE_AUTH (user:password) and, for a private authority, ONE_CA_CERT.
    #[schemars(
        length(min = 1, max = 253),
        pattern(r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")
    )]
    pub secret_name: String,
    #[serde(default)]
    pub control_plane_endpoint: Endpoint,
    /// A router whose HAProxy is the control plane's endpoint.
    pub virtual_router: Option<VirtualRouter>,
    /// The router's first network, and the machines' if there is no private one.
    pub public_network: Option<ClusterNetwork>,
    /// The machines' network.
    pub private_network: Option<ClusterNetwork>,
    /// The OpenNebula clusters over which machines are spread.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub failure_domains: Vec<FailureDomainReference>,
    /// Images to make. Clusters that declare the same one share it, and it goes with the last of them.
    #[serde(default)]
    pub images: Vec<DeclaredImage>,
    /// VM templates to make. They are shared as images are.
    #[serde(default)]
    pub templates: Vec<DeclaredTemplate>,
}

impl ONEClusterSpec {
    /// The router's networks in the order of its NICs, each with its field.
    pub fn networks(&self) -> impl Iterator<Item = (&'static str, &ClusterNetwork)> {
        let public = self.public_network.iter().map(|it| ("publicNetwork", it));
        public.chain(self.private_network.iter().map(|it| ("privateNetwork", it)))
    }

    /// Every address that the spec gives for the router.
    pub fn addresses(&self) -> Vec<IpAddr> {
        let floating = self.networks().filter_map(|(_, it)| it.floating_address());
        let endpoint = self.control_plane_endpoint.host.parse().ok();
        floating.chain(endpoint).collect()
    }
}

impl ONECluster {
    /// The spec, held to the networks that the router is on, whatever their references come to today.
    pub fn spec_for_machines(&self) -> ONEClusterSpec {
        let mut spec = self.spec.clone();
        let resolved = self.status.as_ref().map(|status| &status.resolved);
        if let Some(resolved) = resolved.filter(|it| it.router_id.is_some()) {
            for (given, id) in [
                (&mut spec.public_network, resolved.public_network_id),
                (&mut spec.private_network, resolved.private_network_id),
            ] {
                if let Some((given, id)) = given.as_mut().zip(id) {
                    given.network = Reference::with_id(id);
                }
            }
        }
        spec
    }
}

/// Where the API server is reached. The default is the router's first floating address, and port 6443.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct Endpoint {
    /// A name or an address.
    #[schemars(length(max = 512))]
    pub host: String,
    /// The port.
    #[schemars(range(min = 0, max = 65535))]
    pub port: i32,
}

impl Endpoint {
    /// Takes what it leaves open from the Cluster's, and otherwise the usual port.
    pub fn complete(&mut self, clusters: &Self) {
        if self.host.is_empty() {
            self.host.clone_from(&clusters.host);
        }
        let given = [self.port, clusters.port].into_iter().find(|it| *it != 0);
        self.port = given.unwrap_or(API_SERVER_PORT);
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.templateName) != has(self.template)",
    "message": "give exactly one of templateName and template",
}]))]
pub struct VirtualRouter {
    /// The name of the VM template, which has VROUTER = YES.
    #[schemars(length(min = 1, max = 128))]
    pub template_name: Option<String>,
    /// The VM template.
    pub template: Option<Reference<TemplateFilter>>,
    /// The number of VMs. The default is 1.
    #[schemars(range(min = 1, max = 16))]
    pub replicas: Option<i32>,
    /// The ports that are passed on to the control plane. The default is 6443.
    #[schemars(length(max = 64), inner(range(min = 1, max = 65535)))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.all(port, self.exists_one(other, other == port))",
        "message": "give each port once",
    }]))]
    pub listener_ports: Vec<i32>,
    /// Context variables for new router VMs, laid over all others.
    pub extra_context: BTreeMap<String, String>,
}

impl VirtualRouter {
    /// The ports, in the order that numbers the load balancers.
    pub fn ports(&self) -> Vec<i32> {
        let mut ports = self.listener_ports.clone();
        if ports.is_empty() {
            ports.push(API_SERVER_PORT);
        }
        ports.sort_unstable();
        ports
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterNetwork {
    #[serde(flatten)]
    pub network: Reference<NetworkFilter>,
    /// The router's address here. Unless this is an IP address, the network chooses one.
    #[serde(rename = "floatingIP")]
    pub floating_ip: Option<String>,
    /// Whether the router's VMs go without addresses of their own here. The default is true for the public network only.
    pub floating_only: Option<bool>,
    /// The machines' gateway. On the private network the default is the router.
    pub gateway: Option<String>,
    /// The machines' name server. On the private network the default is the router.
    pub dns: Option<String>,
}

impl ClusterNetwork {
    pub fn floating_address(&self) -> Option<IpAddr> {
        filled(&self.floating_ip)?.parse().ok()
    }
}

/// An OpenNebula cluster. Its name is that of the failure domain.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FailureDomainReference {
    #[serde(flatten)]
    pub cluster: Reference<BasicFilter>,
    /// Whether control-plane machines may go there. The default is true.
    pub control_plane: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeclaredImage {
    /// Its name. An image that has this name already is used as it is.
    pub image_name: String,
    /// Its attributes, in OpenNebula's template syntax.
    pub image_content: String,
    /// Its datastore.
    #[serde(default = "default_datastore")]
    pub image_datastore_id: u32,
}

fn default_datastore() -> u32 {
    1
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeclaredTemplate {
    /// Its name.
    pub template_name: String,
    /// Its attributes, in OpenNebula's template syntax.
    pub template_content: String,
}

/// What was last seen in OpenNebula.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ONEClusterStatus {
    pub conditions: Conditions,
    pub initialization: Initialization,
    /// The same as initialization.provisioned, for older readers.
    pub ready: bool,
    /// Where machines can be placed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failure_domains: Vec<FailureDomain>,
    pub resolved: ResolvedCluster,
    /// A digest of the cloud's address, which tells the clusters that may share objects.
    pub cloud: Option<String>,
    /// A digest of the cloud's address and the user's name, within which objects have their names.
    pub account: Option<String>,
    /// The Secret that is kept from deletion while this cluster needs it.
    pub secret_name: Option<String>,
    /// A copy of the token in the annotations, which `kubectl replace` would drop.
    pub token: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FailureDomain {
    pub name: String,
    pub control_plane: bool,
    pub attributes: FailureDomainAttributes,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct FailureDomainAttributes {
    /// The ID of the OpenNebula cluster.
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
}

/// The IDs of the objects that were chosen or made.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ResolvedCluster {
    #[serde(rename = "routerID")]
    pub router_id: Option<u32>,
    #[serde(rename = "routerTemplateID")]
    pub router_template_id: Option<u32>,
    #[serde(rename = "publicNetworkID")]
    pub public_network_id: Option<u32>,
    #[serde(rename = "privateNetworkID")]
    pub private_network_id: Option<u32>,
}

/// The pattern for the clusters of a ClusterClass.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta1")]
#[kube(kind = "ONEClusterTemplate", namespaced, category = "cluster-api")]
#[kube(doc = "A pattern for ONEClusters.")]
pub struct ONEClusterTemplateSpec {
    pub template: Pattern<ONEClusterSpec>,
}
