//! Finds one.

use opennebula_client::{Id, Kind, Object as Remote, Vector, kind};
use tfplugin::{Attr, Object};

use super::model::{Alias, Disk, Nic};
use crate::cloud::Job;
use crate::failure::Result;
use crate::guest::VmGroup;
use crate::lookup::{Criteria, Lookup};
use crate::shared::codec;

/// Finds exactly one VM template.
#[derive(Clone, Default, Object)]
pub struct TemplateLookup {
    #[flatten]
    criteria: Criteria,
    /// The CPU share to look for, or else the one found.
    #[input(key = "CPU")]
    cpu: Attr<f64>,
    /// The number of virtual CPUs to look for, or else the one found.
    #[input(key = "VCPU")]
    vcpu: Attr<i64>,
    /// The memory in MB to look for, or else that found.
    #[input(key = "MEMORY")]
    memory: Attr<i64>,
    /// Only templates that set a CPU share.
    #[input]
    has_cpu: Attr<bool>,
    /// Only templates that set a number of virtual CPUs.
    #[input]
    has_vcpu: Attr<bool>,
    /// Only templates that set a memory size.
    #[input]
    has_memory: Attr<bool>,
    /// Its disks. An image that it names is given by ID.
    #[output]
    disk: Attr<Vec<Disk>>,
    /// Its NICs. A network that it names is given by ID too.
    #[output]
    nic: Attr<Vec<Nic>>,
    /// Its NIC aliases.
    #[output]
    nic_alias: Attr<Vec<Alias>>,
    /// Its VM group.
    #[output]
    vmgroup: Attr<Vec<VmGroup>>,
}

impl Lookup for TemplateLookup {
    type Kind = kind::VmTemplate;

    const NAME: &'static str = "opennebula_template";

    fn admit(&self, template: &Remote<kind::VmTemplate>) -> bool {
        fn holds<T: PartialEq>(wanted: &Attr<T>, is_needed: &Attr<bool>, held: &Attr<T>) -> bool {
            (wanted.is_unset() || wanted == held) && (!is_needed.is_true() || held.is_set())
        }
        let held = codec::decode(&Self::default(), &template.template);
        holds(&self.cpu, &self.has_cpu, &held.cpu)
            && holds(&self.vcpu, &self.has_vcpu, &held.vcpu)
            && holds(&self.memory, &self.has_memory, &held.memory)
    }

    async fn observe(&mut self, job: &Job<'_>, template: &Remote<kind::VmTemplate>) -> Result<()> {
        *self = codec::decode(self, &template.template);
        self.disk = resolved::<kind::Image, _>(job, template, "DISK", "IMAGE").await?;
        self.nic = resolved::<kind::Network, _>(job, template, "NIC", "NETWORK").await?;
        self.nic_alias =
            resolved::<kind::Network, _>(job, template, "NIC_ALIAS", "NETWORK").await?;
        self.vmgroup = template
            .template
            .vectors("VMGROUP")
            .map(codec::decode_vector)
            .collect();
        Ok(())
    }
}

/// The template's vectors called `name`, with the ID of what each refers to by its `reference` key.
async fn resolved<K: Kind, B: Object>(
    job: &Job<'_>,
    template: &Remote<kind::VmTemplate>,
    name: &str,
    reference: &str,
) -> Result<Attr<Vec<B>>> {
    let mut blocks = Vec::new();
    for vector in template.template.vectors(name) {
        let mut vector = vector.clone();
        if let Some(id) = named_id::<K>(job, &vector, reference).await? {
            vector.set(&format!("{reference}_ID"), id);
        }
        blocks.push(codec::decode_vector(&vector));
    }
    Ok(blocks.into())
}

/// The ID of the object that a device names, as in `IMAGE = "ubuntu", IMAGE_UNAME = "ann"`.
/// None if it gives an ID already, or no such object can be seen.
pub async fn named_id<K: Kind>(
    job: &Job<'_>,
    device: &Vector,
    reference: &str,
) -> Result<Option<Id<K>>> {
    let key = |suffix: &str| {
        device
            .get(&format!("{reference}{suffix}"))
            .filter(|value| !value.is_empty())
    };
    let (Some(name), None) = (key(""), key("_ID")) else {
        return Ok(None);
    };
    let is_owner = |owner: &opennebula_client::Owner| match (key("_UID"), key("_UNAME")) {
        (Some(uid), _) => owner.uid.to_string() == uid,
        (None, uname) => owner.uname == uname.unwrap_or(job.username()),
    };
    let pool = job.pool::<K>().await?;
    Ok(pool
        .iter()
        .find(|object| object.name == name && object.owner.as_ref().is_some_and(is_owner))
        .map(|object| object.id))
}
