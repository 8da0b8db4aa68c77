//! From a machine's spec to the request for its VM.

use std::collections::BTreeMap;

use opennebula_client::{Object, Template, Vector, kind};

use super::address::address_key;
use super::plan::is_for_routers;
use super::resolver::Resolver;
use crate::api::{
    BasicFilter, ClusterNetwork, ImageFilter, NodeInfo, ONEClusterSpec, ONEMachineSpec, Reference,
    ResolvedMachine, ResolvedNic, filled, template_reference,
};
use crate::problem::{Problem, Result};

/// The keys with which a template's disk or NIC names its source.
const IMAGE_KEYS: [&str; 4] = ["IMAGE", "IMAGE_ID", "IMAGE_UNAME", "IMAGE_UID"];
const NETWORK_KEYS: [&str; 5] = [
    "NETWORK",
    "NETWORK_ID",
    "NETWORK_UNAME",
    "NETWORK_UID",
    "NETWORK_MODE",
];
/// The context variables for the bootstrap data.
pub const USER_DATA: &str = "USER_DATA";
pub const USER_DATA_ENCODING: &str = "USER_DATA_ENCODING";
const NVIDIA: &str = "10de";

/// A VM that is yet to get its name and its bootstrap data.
pub struct Blueprint {
    pub template: Option<Object<kind::VmTemplate>>,
    /// What is laid over the template. A NIC's `AR_ID` is the range to take its address from.
    pub request: Template,
}

impl Blueprint {
    /// It is whole only if the resolver then has no failure.
    pub async fn of(
        spec: &ONEMachineSpec,
        cluster: &ONEClusterSpec,
        resolver: &mut Resolver<'_>,
    ) -> Result<Self> {
        let mut blueprint = Self {
            template: None,
            request: Template::new(),
        };
        let reference = template_reference(&spec.template_name, &spec.template);
        if let Some((field, reference)) = &reference {
            blueprint.template = resolver.one(field, reference).await?;
            if blueprint.template.as_ref().is_some_and(is_for_routers) {
                resolver.refuse(
                    field,
                    "It has VROUTER = \"YES\", so it is only for routers.",
                );
            }
        }
        blueprint.set_size(spec);
        blueprint.set_disks(spec, resolver).await?;
        blueprint.set_nics(spec, cluster, resolver).await?;
        blueprint.set_group(spec, resolver).await?;
        blueprint.set_context(spec, resolver);
        Ok(blueprint)
    }

    /// Keeps the VM in the OpenNebula cluster of this name.
    pub async fn confine(&mut self, domain: &str, resolver: &mut Resolver<'_>) -> Result<()> {
        let reference = Reference::<BasicFilter>::named(domain);
        let found = resolver.one::<kind::Cluster, _>("The Machine's failureDomain", &reference);
        if let Some(cluster) = found.await? {
            let ours = format!("CLUSTER_ID = {}", cluster.id);
            let all = match self.whole().get("SCHED_REQUIREMENTS") {
                None | Some("") => ours,
                Some(theirs) => format!("({theirs}) & {ours}"),
            };
            self.request.set("SCHED_REQUIREMENTS", all);
        }
        Ok(())
    }

    /// The template with the request laid over it.
    pub fn whole(&self) -> Template {
        let Some(template) = &self.template else {
            return self.request.clone();
        };
        let mut whole = template.template.clone();
        whole.merge(self.request.clone());
        whole.with("TEMPLATE_ID", template.id)
    }

    /// A node without a network could join nothing.
    pub fn check_nics(&self) -> Result<()> {
        if self.whole().contains("NIC") {
            return Ok(());
        }
        let message = "The VM would have no NIC. Give it networks, or the ONECluster a network.";
        Err(Problem::failed("InvalidSpec", message))
    }

    fn inherited(&self, name: &str) -> Vec<Vector> {
        let templates = self.template.iter();
        templates
            .flat_map(|it| it.template.vectors(name))
            .cloned()
            .collect()
    }

    fn set_size(&mut self, spec: &ONEMachineSpec) {
        let cpu = match &self.template {
            Some(template) if template.template.contains("CPU") => spec.cpu,
            _ => spec.cpu.or(spec.vcpu.map(f64::from)),
        };
        let (vcpu, memory) = (spec.vcpu.map(f64::from), spec.memory.map(f64::from));
        for (key, amount) in [("CPU", cpu), ("VCPU", vcpu), ("MEMORY", memory)] {
            if let Some(amount) = amount {
                self.request.set(key, amount);
            }
        }
    }

    async fn set_disks(
        &mut self,
        spec: &ONEMachineSpec,
        resolver: &mut Resolver<'_>,
    ) -> Result<()> {
        if spec.image.is_none() && spec.disk_size.is_none() && spec.disks.is_empty() {
            return Ok(());
        }
        // One disk in a request replaces all of the template's.
        let mut disks = self.inherited("DISK");
        if disks.is_empty() && spec.image.is_some() {
            disks.push(Vector::new("DISK"));
        }
        match disks.first_mut() {
            Some(first) => set_disk(first, "image", &spec.image, spec.disk_size, resolver).await?,
            None if spec.disk_size.is_some() && self.template.is_some() => {
                resolver.refuse("diskSize", "The template has no disk. Give an image too.");
            }
            None => {}
        }
        for (index, given) in spec.disks.iter().enumerate() {
            let mut disk = Vector::new("DISK");
            if given.image.is_none() {
                disk.extend([("TYPE", "fs"), ("FORMAT", "raw")]);
            }
            let field = format!("disks[{index}].image");
            set_disk(&mut disk, &field, &given.image, given.size, resolver).await?;
            disks.push(disk);
        }
        self.request.extend(disks);
        Ok(())
    }

    async fn set_nics(
        &mut self,
        spec: &ONEMachineSpec,
        cluster: &ONEClusterSpec,
        resolver: &mut Resolver<'_>,
    ) -> Result<()> {
        let mut home = None;
        if let Some((field, given)) = cluster.networks().last() {
            let field = format!("The ONECluster's {field}");
            let network = resolver
                .one::<kind::Network, _>(&field, &given.network)
                .await?;
            home = network.map(|network| (network.id, given));
        }
        let mut nics = Vec::new();
        if spec.networks.is_empty() {
            nics = self.inherited("NIC");
            if let Some((id, _)) = home {
                if nics.is_empty() {
                    nics.push(Vector::new("NIC"));
                }
                nics[0].retain(|key, _| !NETWORK_KEYS.contains(&key));
                nics[0].set("NETWORK_ID", id);
            }
        }
        for (index, given) in spec.networks.iter().enumerate() {
            let field = format!("networks[{index}]");
            let found = resolver.one::<kind::Network, _>(&field, &given.network);
            let Some(network) = found.await? else {
                continue;
            };
            let mut nic = Vector::new("NIC").with("NETWORK_ID", network.id);
            let field = format!("{field}.addressRange");
            if let Some(range) = &given.address_range
                && let Some(id) = resolver.range(&field, &network, range)
            {
                if network.range(id).as_ref().and_then(address_key).is_none() {
                    let reason = "Only a range of IPv4 or static IPv6 addresses can be chosen.";
                    resolver.refuse(&field, reason);
                }
                nic.set("AR_ID", id);
            }
            nics.push(nic);
        }
        if let Some((id, given)) = home
            && let Some(nic) = nics
                .iter_mut()
                .find(|it| it.parsed("NETWORK_ID") == Some(id))
        {
            route_through(nic, given);
        }
        for (index, group) in spec.security_groups.iter().enumerate() {
            let field = format!("securityGroups[{index}]");
            let found = resolver.one::<kind::SecurityGroup, _>(&field, group);
            let Some(group) = found.await? else { continue };
            for nic in &mut nics {
                let groups = match nic.get("SECURITY_GROUPS") {
                    None | Some("") => group.id.to_string(),
                    Some(others) => format!("{others},{}", group.id),
                };
                nic.set("SECURITY_GROUPS", groups);
            }
        }
        self.request.extend(nics);
        Ok(())
    }

    async fn set_group(
        &mut self,
        spec: &ONEMachineSpec,
        resolver: &mut Resolver<'_>,
    ) -> Result<()> {
        if let Some(given) = &spec.vm_group
            && let Some(group) = resolver
                .one::<kind::VmGroup, _>("vmGroup", &given.group)
                .await?
        {
            let roles = group.xml().all("ROLES/ROLE");
            let roles = Vec::from_iter(roles.filter_map(|role| role.field("NAME")));
            if !roles.contains(&given.role.as_str()) {
                let reason = format!("The group has no role {:?}, only {roles:?}.", given.role);
                resolver.refuse("vmGroup.role", reason);
            }
            let membership = Vector::new("VMGROUP").with("VMGROUP_ID", group.id);
            self.request.push(membership.with("ROLE", &given.role));
        }
        Ok(())
    }

    fn set_context(&mut self, spec: &ONEMachineSpec, resolver: &mut Resolver<'_>) {
        check_context(resolver, "context", &spec.context);
        let mut context = Vector::new("CONTEXT").with("NETWORK", "YES");
        if self.template.is_none() {
            context.set("SET_HOSTNAME", "$NAME");
        }
        for inherited in self.inherited("CONTEXT") {
            context.extend(inherited.iter());
        }
        for (key, value) in &spec.context {
            if [USER_DATA, USER_DATA_ENCODING].contains(&&*key.to_uppercase()) {
                resolver.refuse(&format!("context.{key}"), "It is for the bootstrap data.");
            }
            context.set(key, value);
        }
        self.request.push(context);
    }
}

async fn set_disk(
    disk: &mut Vector,
    field: &str,
    image: &Option<Reference<ImageFilter>>,
    size: Option<u32>,
    resolver: &mut Resolver<'_>,
) -> Result<()> {
    let (field, source) = match image {
        Some(image) => (field, resolver.one::<kind::Image, _>(field, image).await?),
        None if size.is_some() && IMAGE_KEYS.iter().any(|key| disk.get(key).is_some()) => {
            ("diskSize", resolver.image_of(disk).await?)
        }
        None => (field, None),
    };
    if let Some(size) = size {
        disk.set("SIZE", size);
    }
    let Some(source) = source else { return Ok(()) };
    let least = source.size();
    if disk.parsed("SIZE").is_some_and(|size: u64| size < least) {
        match size {
            Some(size) => resolver.refuse(
                field,
                format!("The image has {least} MB, so its disk cannot have {size}."),
            ),
            // The template's size was meant for its own image.
            None => disk.retain(|key, _| key != "SIZE"),
        }
    }
    disk.retain(|key, _| !IMAGE_KEYS.contains(&key));
    disk.set("IMAGE_ID", source.id);
    Ok(())
}

fn route_through(nic: &mut Vector, network: &ClusterNetwork) {
    for (key, address) in [("GATEWAY", &network.gateway), ("DNS", &network.dns)] {
        if let Some(address) = filled(address) {
            nic.set(key, address);
        }
    }
}

/// Refuses variables that the server cannot store.
pub fn check_context(resolver: &mut Resolver<'_>, field: &str, given: &BTreeMap<String, String>) {
    for (key, value) in given {
        if let Err(error) = Template::new().with(key, value).to_xml() {
            resolver.refuse(field, error);
        }
    }
}

/// The IDs in a request or in a VM's record, which use the same keys.
pub fn resolved(vm: &Template) -> ResolvedMachine {
    let nic = |nic: &Vector| {
        let groups = nic.get("SECURITY_GROUPS").unwrap_or_default().split(',');
        ResolvedNic {
            id: nic.parsed("NETWORK_ID"),
            address_range_id: nic.parsed("AR_ID"),
            security_group_ids: groups.filter_map(|id| id.trim().parse().ok()).collect(),
        }
    };
    let disks = vm.vectors("DISK");
    ResolvedMachine {
        template_id: vm.parsed("TEMPLATE_ID"),
        image_ids: disks.filter_map(|disk| disk.parsed("IMAGE_ID")).collect(),
        networks: vm.vectors("NIC").map(nic).collect(),
        vm_group_id: vm.vector("VMGROUP").and_then(|it| it.parsed("VMGROUP_ID")),
    }
}

/// What a node on such a VM has, in Kubernetes' units.
pub fn capacity(vm: &Template) -> BTreeMap<String, String> {
    let vcpu = vm.parsed::<u32>("VCPU").unwrap_or(1).max(1);
    let mut capacity = BTreeMap::from([("cpu".to_owned(), vcpu.to_string())]);
    if let Some(memory) = vm.parsed::<u64>("MEMORY") {
        capacity.insert("memory".to_owned(), format!("{memory}Mi"));
    }
    // The same vendor makes NICs and sound devices. Class 03 is for displays.
    let is_gpu = |device: &&Vector| {
        device
            .get("VENDOR")
            .is_some_and(|it| it.eq_ignore_ascii_case(NVIDIA))
            && device
                .get("CLASS")
                .is_none_or(|class| class.starts_with("03"))
    };
    if let gpus @ 1.. = vm.vectors("PCI").filter(is_gpu).count() {
        capacity.insert("nvidia.com/gpu".to_owned(), gpus.to_string());
    }
    capacity
}

pub fn node_info(vm: &Template) -> NodeInfo {
    let architecture = match vm.vector("OS").and_then(|os| os.get("ARCH")) {
        Some("x86_64") => Some("amd64"),
        Some("aarch64") => Some("arm64"),
        _ => None,
    };
    NodeInfo {
        architecture: architecture.map(str::to_owned),
        operating_system: "linux".to_owned(),
    }
}
