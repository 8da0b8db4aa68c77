//! The request that attaches a device again as it was, but for what its block now says.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::vm::device::{DeviceKind, groups, network_groups, source_of};

use super::leases::address_of;
use super::observed::Observed;
use crate::framework::codec;
use crate::resources::virtual_machine::devices::kind::{
    ADDRESSES, BlockKind, DERIVED_ADDRESSES, is_numbered,
};
use crate::resources::virtual_machine::devices::matching::{Device, group_list};

/// What the server sets anew at each attach, and what is seen to by name below.
const NOT_CARRIED: [&str; 15] = [
    "BRIDGE",
    "DRIVER",
    "FORMAT",
    "IMAGE_UID",
    "NAME",
    "NETWORK_UID",
    "NETWORK_UNAME",
    "ORIGINAL_SIZE",
    "SCHED_RANK",
    "SCHED_REQUIREMENTS",
    "SECURITY_GROUPS",
    "SIZE",
    "SIZE_PREV",
    "TARGET",
    marker::KEY,
];

/// `wanted` with the device's source and address, and with all that others gave it.
pub fn request(device: &Device, wanted: &Vector, observed: &Observed) -> Vector {
    let (held, kind) = (&device.held, DeviceKind::of(&device.held));
    let mut request = settings_to_keep(device, observed);
    request.extend(source_of(held).map(|id| (kind.source_key(), id)));
    request.extend(wanted.iter());
    if kind == DeviceKind::Disk {
        // The guest's fstab and the boot order may go by its target.
        let prefix = wanted.get("DEV_PREFIX").unwrap_or_default();
        if let (None, Some(target)) = (wanted.get("TARGET"), held.get("TARGET"))
            && target.starts_with(prefix)
        {
            request.set("TARGET", target);
        }
        request.remove("SIZE");
        return request;
    }
    if address_of(wanted).is_none() {
        request.extend(address_of(held));
    }
    if let (None, Some(name)) = (wanted.get("NAME"), held.get("NAME"))
        && !is_numbered(name)
        && !device.has_name_from_block()
    {
        request.set("NAME", name);
    }
    let key = "SECURITY_GROUPS";
    let mut kept = &groups(held.get(key)) - &groups(device.written_before(wanted).get(key));
    if let Some(network) = observed.catalog.found_network(held) {
        kept = &kept - &network_groups(network, held);
    }
    kept.extend(groups(wanted.get(key)));
    if !kept.is_empty() {
        request.set(key, group_list(kept));
    }
    request
}

/// The request that brings the device back unchanged.
pub fn put_back(device: &Device, observed: &Observed) -> Vector {
    let mut request = request(device, &device.written, observed);
    request.extend(device.held.get(marker::KEY).map(|mark| (marker::KEY, mark)));
    request
}

/// The settings that its block did not give it and its source will not, such as a template's limits.
fn settings_to_keep(device: &Device, observed: &Observed) -> Vector {
    let (held, kind, catalog) = (
        &device.held,
        DeviceKind::of(&device.held),
        &observed.catalog,
    );
    let mut templates = observed.template.vectors(held.name());
    let template = templates.find(|other| source_of(other) == source_of(held));
    let network = if kind != DeviceKind::Disk {
        catalog.found_network(held)
    } else {
        None
    };
    let range = network.and_then(|network| network.range(held.parsed("AR_ID")?));
    let supplied = |key: &str| {
        [
            network.and_then(|network| network.template.get(key)),
            network.and_then(|network| network.field(key)),
            range.as_ref().and_then(|range| range.attributes.get(key)),
            catalog
                .found_image(held)
                .and_then(|image| image.template.get(key)),
            observed
                .vm
                .vector("NIC_DEFAULT")
                .and_then(|default| default.get(key)),
        ]
    };
    let mut settings_to_keep = held.clone();
    settings_to_keep.retain(|key, value| {
        let is_setting = !codec::is_other(kind.schema(), key)
            || catalog.is_restricted(held, key)
            || template.is_some_and(|template| template.get(key).is_some());
        let is_special = [
            &NOT_CARRIED[..],
            kind.identity_keys(),
            &ADDRESSES,
            &DERIVED_ADDRESSES,
        ]
        .iter()
        .any(|keys| keys.contains(&key));
        let is_ours = device.written.get(key).is_some();
        is_setting
            && !is_special
            && !is_ours
            && !value.is_empty()
            && !supplied(key).contains(&Some(value))
    });
    settings_to_keep
}
