//! Whether the server will attach a device, as far as that can be known beforehand.

use std::net::Ipv4Addr;

use opennebula_client::kind::{Image, Network};
use opennebula_client::{
    AddressRange, Holder, ImageState, ImageType, NetworkState, Object, Vector,
};
use opennebula_runtime::text::{is_yes, listed, same_ip};
use opennebula_runtime::vm::device::{DeviceKind, describe, is_automatic, source_of};

use super::leases::address_of;
use super::observed::Observed;
use crate::framework::{Failure, Result};
use crate::resources::virtual_machine::devices::assignment::{Assignment, BlockPlan};
use crate::resources::virtual_machine::devices::kind::{ADDRESSES, BlockKind};

pub const REPLACE: &str = "Undo the change, or make a new VM with `apply -replace=ADDRESS`, which loses its non-persistent disks.";

/// Checks `request`, which is for a block that says `wanted`. `freed` is detached before it.
pub fn attachable(
    request: &Vector,
    wanted: &Vector,
    freed: &[Vector],
    observed: &Observed,
) -> Result<()> {
    let catalog = &observed.catalog;
    if is_automatic(request) {
        let reason = "The scheduler chooses a network only for a VM that is not deployed yet.";
        return Err(Failure::new(reason)
            .advise("Set `network_id`, or make a new VM with `apply -replace=ADDRESS`."));
    }
    if DeviceKind::of(request) == DeviceKind::Disk {
        if let Some(image) = catalog.image(request) {
            check_image(image.as_ref().map_err(missing)?, request, freed, observed)?;
        }
    } else if let Some(network) = catalog.network(request) {
        check_network(network.as_ref().map_err(missing)?, request, freed, observed)?;
    }
    if let Some(group) = catalog.forbidden_group(request) {
        let reason = format!("this user may not use its security group {group}.");
        return Err(Failure::new(reason).advise("Ask an administrator for the permission."));
    }
    let keys = request.iter().map(|(key, _)| key);
    let restricted: Vec<_> = keys
        .filter(|key| catalog.is_restricted(request, key))
        .collect();
    if restricted.is_empty() || !catalog.is_ordinary_user {
        return Ok(());
    }
    let keys = listed(&restricted);
    if restricted.iter().any(|key| wanted.get(key).is_some()) {
        return Err(Failure::new(format!(
            "{keys} is a restricted attribute, which only administrators may set."
        ))
        .advise("Leave it out, or have an administrator make the change."));
    }
    Err(Failure::new(format!(
        "It would have to be attached again with its {keys}, which only administrators may set."
    ))
    .advise("Undo the change, or have an administrator make it."))
}

/// A refusal that ends if another resource gives something up.
fn taken(reason: String, advice: &str) -> Result<()> {
    Err(Failure::new(reason).advise(advice).contested(true))
}

fn missing(reason: &String) -> Failure {
    Failure::new(reason).advise("Check its ID or name, and this user's right to use it.")
}

fn check_image(
    image: &Object<Image>,
    request: &Vector,
    freed: &[Vector],
    observed: &Observed,
) -> Result<()> {
    let refuse = |reason: String, advice: &str| Err(Failure::new(reason).advise(advice));
    let kind = image.image_type();
    if !matches!(
        kind,
        ImageType::Os | ImageType::Cdrom | ImageType::Datablock
    ) {
        let advice = "Choose an image of type OS, CDROM or DATABLOCK.";
        return refuse(
            format!("{image} is of type {kind}, which cannot be attached."),
            advice,
        );
    }
    let is_shareable = (image.template.get("PERSISTENT_TYPE"))
        .is_some_and(|it| it.eq_ignore_ascii_case("shareable"));
    let is_freed = freed
        .iter()
        .any(|disk| source_of(disk) == Some(image.id.get()));
    match image.state() {
        ImageState::Ready | ImageState::Used => {}
        ImageState::UsedPers if is_shareable || is_freed => {}
        ImageState::UsedPers => {
            let user = |id| match observed.id == Some(id) {
                true => "this VM".to_owned(),
                false => format!("virtual machine {id}"),
            };

            let users = listed(image.vms().into_iter().map(user));
            return taken(
                format!("{image} is persistent, and already in use by {users}."),
                "Detach it there first.",
            );
        }
        state => {
            return refuse(
                format!("{image} is in state {state}."),
                "Apply again once it is READY.",
            );
        }
    }
    match request.parsed::<u64>("SIZE") {
        Some(size) if size < image.size() || (size > image.size() && kind == ImageType::Cdrom) => {
            refuse(
                format!(
                    "{image} has {} MB, so its disk cannot have {size} MB.",
                    image.size()
                ),
                "Leave `size` out, or give at least the image's. A CD-ROM cannot grow.",
            )
        }
        _ => Ok(()),
    }
}

fn check_network(
    network: &Object<Network>,
    request: &Vector,
    freed: &[Vector],
    observed: &Observed,
) -> Result<()> {
    let refuse = |reason: String, advice: &str| Err(Failure::new(reason).advise(advice));
    if network.state() != NetworkState::Ready {
        let reason = format!(
            "{network} is in state {}, and leases nothing.",
            network.state()
        );
        return refuse(reason, "Apply again once it is READY.");
    }
    let clusters = network.clusters();
    if let Some(cluster) = observed
        .cluster
        .filter(|it| !clusters.is_empty() && !clusters.contains(it))
    {
        let reason = format!("{network} is not in the VM's cluster, {cluster}.");
        return refuse(reason, "Add that cluster to the network's `cluster_ids`.");
    }
    if ADDRESSES
        .iter()
        .filter(|key| request.get(key).is_some())
        .count()
        > 1
    {
        let reason = "The server leases by only one of `ip`, `ip6` and `mac`.".to_owned();
        return refuse(reason, "Keep one of them.");
    }
    let frees = |nic: &&Vector| source_of(nic) == Some(network.id.get());
    let Some((key, address)) = address_of(request) else {
        if is_full(network) && !freed.iter().any(|nic| frees(&nic)) {
            let advice = "Free one, or add a range. If one is added in the same apply, take `network_id` from that range's `virtual_network_id`, so that it comes first.";
            return taken(format!("{network} has no free address to lease."), advice);
        }
        return Ok(());
    };
    if freed
        .iter()
        .filter(frees)
        .any(|nic| has_address(nic, key, address))
    {
        return Ok(());
    }
    if let Some(holder) = holder(network, key, address) {
        let reason =
            format!("{network} cannot lease {address}: that address is taken, by {holder}.");
        return taken(reason, "Choose another, or free it first.");
    }
    match address.parse() {
        Ok(ip) if !network.ranges().iter().any(|range| contains(range, ip)) => {
            let reason = format!("{network} cannot lease {address}, which is outside its ranges.");
            refuse(reason, "Choose an address within them, or add a range.")
        }
        _ => Ok(()),
    }
}

pub fn has_address(nic: &Vector, key: &str, address: &str) -> bool {
    nic.get(key)
        .is_some_and(|held| is_same_address(held, address))
}

fn is_same_address(a: &str, b: &str) -> bool {
    same_ip(a, b) || a.eq_ignore_ascii_case(b)
}

/// Who has the address, as far as this user can see. A shared range leases one address many times.
pub fn holder(network: &Object<Network>, key: &str, address: &str) -> Option<Holder> {
    let ranges = network
        .ranges()
        .into_iter()
        .filter(|range| !is_shared(range));
    let found = ranges.flat_map(|range| range.leases).find(|lease| {
        let held = match key {
            "IP" => &lease.ip,
            "IP6" => &lease.ip6,
            _ => &lease.mac,
        };
        held.as_deref()
            .is_some_and(|held| is_same_address(held, address))
    });
    found.map(|lease| lease.holder)
}

pub fn is_full(network: &Object<Network>) -> bool {
    let has_room = |range: &AddressRange| {
        is_shared(range)
            || range
                .attributes
                .parsed::<u64>("SIZE")
                .is_none_or(|size| size > range.used_leases)
    };
    !network.ranges().iter().any(has_room)
}

fn is_shared(range: &AddressRange) -> bool {
    range.attributes.get("SHARED").is_some_and(is_yes)
}

fn contains(range: &AddressRange, ip: Ipv4Addr) -> bool {
    let first = range.attributes.parsed::<Ipv4Addr>("IP");
    let offset = first.and_then(|first| ip.to_bits().checked_sub(first.to_bits()));
    offset.is_some_and(|offset| Some(u64::from(offset)) < range.attributes.parsed("SIZE"))
}

/// Checks that no drive which stays has `target`.
pub fn target_is_free(target: &str, freed: &[Vector], observed: &Observed) -> Result<()> {
    let drives = observed
        .vm
        .vectors("DISK")
        .chain(observed.vm.vectors("CONTEXT"));
    let mut staying = drives.filter(|drive| !freed.contains(drive));
    let holder = match staying.find(|drive| drive.get("TARGET") == Some(target)) {
        None => return Ok(()),
        Some(drive) if drive.name() == "CONTEXT" => "the context CD".to_owned(),
        Some(disk) => describe(disk),
    };
    Err(Failure::new(format!(
        "The target {target} is already in use by {holder}, which stays."
    ))
    .advise("Set another `target`."))
}

/// Refuses an ordinary user's swap of a device that has a limit from its template, which a new VM would keep.
pub fn limit_stays(assignment: &Assignment, observed: &Observed) -> Option<Failure> {
    let mut outcomes = assignment.blocks.iter().map(|(_, outcome)| outcome);
    if !observed.catalog.is_ordinary_user || !outcomes.any(|it| matches!(it, BlockPlan::New)) {
        return None;
    }
    let template = observed.template.vectors(assignment.kind.vector());
    let mut limits = template.flat_map(|device| {
        device
            .iter()
            .filter(|(key, _)| observed.catalog.is_restricted(device, key))
    });
    let (key, old) = limits.find_map(|(key, value)| {
        let mut leaving = assignment.leaving.iter().map(|device| &device.held);
        Some((key, leaving.find(|held| held.get(key) == Some(value))?))
    })?;
    let reason = format!(
        "The {} has {key} from its template, and only an administrator can attach another in its place with that.",
        describe(old)
    );
    let advice = "Have an administrator make the change, or make a new VM with `apply -replace=ADDRESS`, which keeps the limit and loses the non-persistent disks.";
    Some(
        Failure::new(reason)
            .advise(advice)
            .at(assignment.kind.block()),
    )
}
