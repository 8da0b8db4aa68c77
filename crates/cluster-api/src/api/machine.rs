//! `ONEMachine` and `ONEMachineTemplate`.

use std::collections::BTreeMap;

use kube::CustomResource;
use opennebula_client::VmId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AddressFilter, Conditions, ImageFilter, Initialization, NetworkFilter, OwnedFilter, Pattern,
    Reference, TemplateFilter,
};

const PROVIDER_ID_PREFIX: &str = "one://";

/// A VM. What is given here is laid over its template.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta1")]
#[kube(kind = "ONEMachine", namespaced, status = "ONEMachineStatus")]
#[kube(doc = "The OpenNebula VM of a Machine.", category = "cluster-api")]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!(has(self.templateName) && has(self.template))",
        "message": "give templateName or template, not both",
    },
    {
        "rule": "has(self.templateName) || has(self.template) || (has(self.image) && has(self.memory) && (has(self.cpu) || has(self.vcpu)))",
        "message": "without templateName or template, give image, memory, and cpu or vcpu",
    },
]))]
pub struct ONEMachineSpec {
    /// one://ID, which the controller sets once the VM exists.
    #[serde(rename = "providerID")]
    #[schemars(pattern(r"^one://[0-9]{1,9}$"))]
    pub provider_id: Option<String>,
    /// The name of the VM template.
    #[schemars(length(min = 1, max = 128))]
    pub template_name: Option<String>,
    /// The VM template.
    pub template: Option<Reference<TemplateFilter>>,
    /// The share of the host's CPUs. Without a template, the default is vcpu.
    #[schemars(range(min = 0.01))]
    pub cpu: Option<f64>,
    /// The number of virtual CPUs.
    #[schemars(range(min = 1))]
    pub vcpu: Option<u32>,
    /// The memory in MB.
    #[schemars(range(min = 1))]
    pub memory: Option<u32>,
    /// The image of the first disk, in place of the template's.
    pub image: Option<Reference<ImageFilter>>,
    /// The size of the first disk in MB.
    #[schemars(range(min = 1))]
    pub disk_size: Option<u32>,
    /// More disks, after the template's.
    #[schemars(length(max = 32))]
    pub disks: Vec<Disk>,
    /// The NICs, in place of the template's. By default the first NIC is on the cluster's private network, or else on its public one.
    #[schemars(length(max = 16))]
    pub networks: Vec<Nic>,
    /// Security groups for every NIC, beside those of its network.
    #[schemars(length(max = 32))]
    pub security_groups: Vec<Reference<OwnedFilter>>,
    /// The VM group, whose rules keep VMs apart or together.
    pub vm_group: Option<VmGroup>,
    /// Context variables, laid over the template's.
    pub context: BTreeMap<String, String>,
}

impl ONEMachineSpec {
    pub fn vm_id(&self) -> Option<VmId> {
        let id = self.provider_id.as_ref()?.strip_prefix(PROVIDER_ID_PREFIX);
        id?.parse().ok()
    }
}

pub fn provider_id(vm: VmId) -> String {
    format!("{PROVIDER_ID_PREFIX}{vm}")
}

/// A copy of an image, or an empty disk. It goes with its VM.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.image) || has(self.size)",
    "message": "give image, size or both",
}]))]
pub struct Disk {
    /// The image.
    pub image: Option<Reference<ImageFilter>>,
    /// The size in MB.
    #[schemars(range(min = 1))]
    pub size: Option<u32>,
}

/// A NIC on one network.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Nic {
    #[serde(flatten)]
    pub network: Reference<NetworkFilter>,
    /// The range of that network that the address comes from.
    pub address_range: Option<AddressRange>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.id) != has(self.filter)",
    "message": "give exactly one of id and filter",
}]))]
pub struct AddressRange {
    /// Its ID within the network.
    pub id: Option<u32>,
    /// Criteria that must all hold, for exactly one range.
    pub filter: Option<AddressFilter>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct VmGroup {
    #[serde(flatten)]
    pub group: Reference<OwnedFilter>,
    /// The name of the VM's role in the group.
    #[schemars(length(min = 1))]
    pub role: String,
}

/// What was last seen of the VM.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ONEMachineStatus {
    pub conditions: Conditions,
    pub initialization: Initialization,
    /// The same as initialization.provisioned, for older readers.
    pub ready: bool,
    /// The VM's addresses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Address>,
    /// The failure domain that the VM is in.
    pub failure_domain: Option<String>,
    /// The VM's state in OpenNebula.
    pub vm_state: Option<String>,
    pub resolved: Option<ResolvedMachine>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Address {
    /// InternalIP or ExternalIP.
    pub r#type: String,
    /// The IP address.
    pub address: String,
}

/// The IDs of the objects that were chosen.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct ResolvedMachine {
    #[serde(rename = "templateID")]
    pub template_id: Option<u32>,
    #[serde(rename = "imageIDs", skip_serializing_if = "Vec::is_empty")]
    pub image_ids: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub networks: Vec<ResolvedNic>,
    #[serde(rename = "vmGroupID")]
    pub vm_group_id: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct ResolvedNic {
    pub id: Option<u32>,
    #[serde(rename = "addressRangeID")]
    pub address_range_id: Option<u32>,
    #[serde(rename = "securityGroupIDs", skip_serializing_if = "Vec::is_empty")]
    pub security_group_ids: Vec<u32>,
}

/// The pattern for a set of machines.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(group = "infrastructure.cluster.x-k8s.io", version = "v1beta1")]
#[kube(kind = "ONEMachineTemplate", namespaced)]
#[kube(status = "ONEMachineTemplateStatus", category = "cluster-api")]
#[kube(doc = "A pattern for ONEMachines.")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.template.spec.providerID)",
    "message": "a template cannot have a providerID",
}]))]
pub struct ONEMachineTemplateSpec {
    pub template: Pattern<ONEMachineSpec>,
}

/// What a machine would get today.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ONEMachineTemplateStatus {
    pub conditions: Conditions,
    /// A node's resources, with which the autoscaler can scale from zero.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, String>,
    pub node_info: Option<NodeInfo>,
    pub resolved: Option<ResolvedMachine>,
}

/// A node's platform, for the autoscaler.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeInfo {
    pub architecture: Option<String>,
    pub operating_system: String,
}
