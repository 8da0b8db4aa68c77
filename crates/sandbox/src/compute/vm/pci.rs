//! PCI passthrough.

use std::collections::BTreeSet;

use super::{Action, State, Vm, method, placement};
use crate::cloud::{Call, Cloud, Failure, Id, Methods, Reply, Right};
use crate::platform::Host;
use crate::template::Vector;
use crate::xml::Element;

const IDENTIFIERS: [&str; 3] = ["VENDOR", "DEVICE", "CLASS"];
/// What a request takes from the host's device that it is given.
const ASSIGNED: [&str; 7] = [
    "ADDRESS",
    "SHORT_ADDRESS",
    "DOMAIN",
    "BUS",
    "SLOT",
    "FUNCTION",
    "NUMA_NODE",
];

pub fn register(methods: &mut Methods) {
    method(methods, "attachpci", Right::Manage, attach);
    method(methods, "detachpci", Right::Manage, detach);
}

pub fn adopt(vm: &mut Vm) -> Result<(), String> {
    for (id, request) in (0..).zip(vm.meta.template.take_vectors("PCI")) {
        vm.template.push_vector("PCI", checked(request, id)?);
    }
    Ok(())
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

fn checked(mut request: Vector, id: Id) -> Result<Vector, String> {
    if let Some(key) = IDENTIFIERS.iter().find(|key| {
        request
            .filled(key)
            .is_some_and(|value| hex(value).is_none())
    }) {
        return Err(format!("Wrong Hex value for PCI attribute {key}"));
    }
    match (
        IDENTIFIERS.iter().any(|key| request.filled(key).is_some()),
        request.filled("SHORT_ADDRESS").is_some(),
    ) {
        (false, false) => {
            return Err("SHORT_ADDRESS, DEVICE, VENDOR or CLASS must be defined for PCI.".into());
        }
        (true, true) => {
            return Err("SHORT_ADDRESS cannot be set with DEVICE, VENDOR or CLASS".into());
        }
        _ => {}
    }
    request.retain(|key| key == "SHORT_ADDRESS" || !ASSIGNED.contains(&key));
    request.set("PCI_ID", id).set_default("VM_BUS", "0x01");
    Ok(request)
}

/// The requests, each completed with a free device of the host; none if they cannot all be met.
pub fn assign<'a>(
    cloud: &Cloud,
    host: &Host,
    requests: impl Iterator<Item = &'a Vector>,
) -> Option<Vec<Vector>> {
    let mut requests: Vec<Vector> = requests.cloned().collect();
    if requests.is_empty() {
        return Some(requests);
    }
    let description = placement::describe(cloud, host)?;
    let devices = description.child("HOST_SHARE")?.child("PCI_DEVICES")?;
    let text = |device: &Element, key| device.child(key).map(Element::text).unwrap_or_default();
    let usage = cloud.compute.host_usage.get(&host.meta.id);
    let mut taken: BTreeSet<String> = usage
        .iter()
        .flat_map(|usage| usage.pci.keys().cloned())
        .collect();
    for request in &mut requests {
        let fits =
            |device: &&Element| match IDENTIFIERS.iter().any(|key| request.filled(key).is_some()) {
                true => IDENTIFIERS.iter().all(|key| {
                    request
                        .filled(key)
                        .is_none_or(|value| hex(value) == hex(&text(device, key)))
                }),
                false => request.text("SHORT_ADDRESS") == text(device, "SHORT_ADDRESS"),
            };
        let device = devices
            .elements()
            .filter(fits)
            .find(|device| taken.insert(text(device, "ADDRESS")))?;
        request.merge(
            ASSIGNED
                .into_iter()
                .map(|key| (key, text(device, key)))
                .collect(),
        );
    }
    Some(requests)
}

fn host_of(vm: &Vm, what: &str) -> Result<Id, Failure> {
    match vm.host {
        Some(host) if vm.state == State::Poweroff => Ok(host),
        _ => Err(vm.wrong_state(what)),
    }
}

fn attach(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let sent = cloud.parse(call.string(1)?)?.vector("PCI").cloned();
    let sent = sent.ok_or_else(|| Failure::action("PCI attribute is missing"))?;
    let host = host_of(vm, "attach a PCI device to")?;
    let id = vm
        .template
        .vectors("PCI")
        .filter_map(|device| device.number::<Id>("PCI_ID"))
        .max()
        .map_or(0, |highest| highest + 1);
    let request = checked(sent, id).map_err(Failure::action)?;
    let assigned = assign(cloud, cloud.get(host)?, [&request].into_iter());
    let assigned = assigned.ok_or_else(|| {
        Failure::action("Cannot assign PCI device in host. Check address and free devices")
    })?;
    vm.vacate(cloud);
    assigned
        .into_iter()
        .for_each(|device| vm.template.push_vector("PCI", device));
    vm.occupy(cloud, host);
    vm.record_change(Action::PciAttach, call);
    Ok(vm.id().into())
}

fn detach(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (id, host) = (call.int(1)?, host_of(vm, "detach a PCI device from")?);
    let is_it = |device: &Vector| device.number("PCI_ID") == Some(id);
    if !vm.template.vectors("PCI").any(is_it) {
        return Err(Failure::action(format!("Could not find PCI with ID {id}")));
    }
    vm.vacate(cloud);
    vm.template.retain_vectors("PCI", |device| !is_it(device));
    vm.occupy(cloud, host);
    vm.record_change(Action::PciDetach, call);
    Ok(vm.id().into())
}
