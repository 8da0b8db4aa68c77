//! VMs and what they are made of.

pub mod image;
pub mod network;
mod rollout;
mod security_group;
mod snapshots;
pub mod vm;
mod vm_group;
pub mod vm_template;

use std::collections::BTreeMap;

pub use image::Image;
pub use network::Network;
pub use security_group::SecurityGroup;
pub use vm::Vm;
pub use vm_group::VmGroup;
pub use vm_template::VmTemplate;

use crate::cloud::{Cloud, Id, Methods, Object, Pool};
use crate::template::Vector;

#[derive(Clone)]
pub struct Compute {
    pub templates: Pool<VmTemplate>,
    pub images: Pool<Image>,
    pub networks: Pool<Network>,
    pub security_groups: Pool<SecurityGroup>,
    pub vms: Pool<Vm>,
    pub vm_groups: Pool<VmGroup>,
    /// What VMs take of each host.
    pub host_usage: BTreeMap<Id, vm::HostUsage>,
    /// VMs and backup jobs share one sequence of IDs for their scheduled actions.
    pub next_scheduled_action: Id,
}

impl Compute {
    pub fn new() -> Self {
        Self {
            templates: Pool::default(),
            images: Pool::default(),
            networks: Pool::default(),
            security_groups: Pool::new([SecurityGroup::built_in()], 100),
            vms: Pool::default(),
            vm_groups: Pool::default(),
            host_usage: BTreeMap::new(),
            next_scheduled_action: 0,
        }
    }
}

pub fn register(methods: &mut Methods) {
    image::register(methods);
    network::register(methods);
    security_group::register(methods);
    vm::register(methods);
    vm_group::register(methods);
    vm_template::register(methods);
}

/// Why a reference in a template leads nowhere.
enum Dangling<'a> {
    Id(&'a str),
    Name { name: &'a str, uid: Id },
    Unset,
}

/// Follows `STEM_ID`, or else a name among the objects of `STEM_UID`, `STEM_UNAME` or the user `uid`.
fn resolve<'a, 'v, T: Object>(
    cloud: &'a Cloud,
    vector: &'v Vector,
    stem: &str,
    name_key: &str,
    uid: Id,
) -> Result<&'a T, Dangling<'v>> {
    if let Some(id) = vector.filled(&format!("{stem}_ID")) {
        return id
            .parse()
            .ok()
            .and_then(|id| T::pool(cloud).get(id))
            .ok_or(Dangling::Id(id));
    }
    let name = vector.filled(name_key).ok_or(Dangling::Unset)?;
    let by_name = |uname| {
        cloud
            .platform
            .users
            .named(uname, -1)
            .map_or(-1, |user| user.meta.id)
    };
    let uid = (vector.number(&format!("{stem}_UID")))
        .or_else(|| vector.filled(&format!("{stem}_UNAME")).map(by_name))
        .unwrap_or(uid);
    T::pool(cloud)
        .named(name, uid)
        .ok_or(Dangling::Name { name, uid })
}

pub fn yes_no(flag: bool) -> &'static str {
    if flag { "YES" } else { "NO" }
}
