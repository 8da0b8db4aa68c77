//! The steps for NICs and aliases. One that must be attached again asks for its old address.

use std::collections::BTreeMap;

use opennebula_client::Vector;
use opennebula_runtime::vm::device::{DeviceKind, describe, id_of, source_of};

use super::arrivals::Arrival;
use super::leases::address_of;
use super::observed::Observed;
use super::step::{Action, Attach, Cost, Loss, NicEdit, Owner, Step};
use super::{Draft, arrivals, checks, reattach};
use crate::framework::Failure;
use crate::resources::virtual_machine::devices::assignment::Assignment;
use crate::resources::virtual_machine::devices::matching::{DesiredDevice, Device, Origin};

struct NicSteps<'a> {
    observed: &'a Observed,
    draft: &'a mut Draft,
    arrivals: &'a [Arrival],
    leaving: Vec<Device>,
    /// The devices that have been detached so far.
    freed: Vec<Vector>,
    /// The name of each NIC and alias that the VM has at this point, by ID.
    names: BTreeMap<u32, String>,
    /// The new name of each NIC that was attached again, by its old ID.
    renamed: BTreeMap<u32, String>,
    lost_leases: Vec<Vector>,
}

pub fn draft(
    nics: &mut Assignment,
    aliases: &mut Assignment,
    keeps_order: bool,
    observed: &Observed,
    draft: &mut Draft,
) {
    let keeps_order = keeps_order && nics.is_edited;
    let arrivals = arrivals::find(nics, aliases, keeps_order, observed);
    edit_in_place(nics, draft);
    edit_in_place(aliases, draft);

    let held = observed
        .vm
        .vectors("NIC")
        .chain(observed.vm.vectors("NIC_ALIAS"));
    let name = |nic: &Vector| Some((id_of(nic)?, nic.get("NAME").unwrap_or_default().to_owned()));
    let mut steps = NicSteps {
        observed,
        draft,
        arrivals: &arrivals,
        leaving: aliases
            .leaving
            .iter()
            .chain(&nics.leaving)
            .cloned()
            .collect(),
        freed: Vec::new(),
        names: held.filter_map(name).collect(),
        renamed: BTreeMap::new(),
        lost_leases: observed.lost_leases.clone(),
    };
    // The server gives a new NIC the highest ID and names it after that, so some must go first.
    let is_parent = |nic: &Vector| {
        arrivals
            .iter()
            .any(|it| it.wanted.get("PARENT") == nic.get("NAME"))
    };
    for nic in nics.leaving.iter().map(|device| &device.held) {
        if (keeps_order && !arrivals.is_empty()) || is_parent(nic) {
            steps.detach_first(nic);
        }
    }
    if keeps_order {
        let reattached = nics.kept().filter(|(_, _, kept)| kept.is_reattached());
        reattached.for_each(|(_, _, kept)| steps.detach_first(&kept.device.held));
    }
    for arrival in &arrivals {
        steps.attach(arrival, nics.has_unknowns());
    }
    for device in std::mem::take(&mut steps.leaving) {
        let cost = Cost::of_detach(&device.held, true);
        let detach = Action::Detach {
            held: device.held,
            put_back: None,
        };
        steps
            .draft
            .last
            .push(Step::new(detach, Step::ON_A_HOST).costing(cost));
    }
}

fn edit_in_place(assignment: &mut Assignment, draft: &mut Draft) {
    let mut edit = |owner: Owner, device: &Device, wanted: &Vector| {
        let edit = NicEdit {
            owner,
            held: device.held.clone(),
            written: device.written_before(wanted),
            wanted: wanted.clone(),
            has_record: device.origin != Origin::NoBlock,
        };
        draft
            .steps
            .push(Step::new(Action::EditNic(edit), Step::ANY_BUT_SAVED));
    };
    for (index, block, kept) in assignment
        .kept()
        .filter(|(_, _, kept)| !kept.is_reattached())
    {
        if !kept.difference.edits.is_empty() {
            edit(Owner::Block(index), &kept.device, &block.wanted);
        }
        if kept.difference.may_retune {
            let nic = describe(&kept.device.held);
            let text = format!(
                "It may detach {nic} and attach it again with the same address, depending on values that are not known yet."
            );
            draft.remarks.push(Cost::new(Loss::Device, text));
        }
    }
    // The template's NIC is left with the template's security groups and limits.
    let reattached: Vec<_> = assignment
        .returned_with_tuning()
        .map(|(nic, _)| nic)
        .collect();
    let mut is_changed = !reattached.is_empty();
    for (device, wanted) in &assignment.returned {
        let difference = DesiredDevice::asking_for(wanted.clone()).compare(device);
        if !reattached.contains(&device) && difference.is_some_and(|it| !it.edits.is_empty()) {
            edit(Owner::Template, device, wanted);
            is_changed = true;
        }
    }
    assignment.is_inherited_unknown |= is_changed;
}

impl NicSteps<'_> {
    /// Detaches a device that is leaving or is to be attached again, and before it its aliases.
    fn detach_first(&mut self, held: &Vector) {
        if self.freed.contains(held) {
            return;
        }
        let (observed, arrivals) = (self.observed, self.arrivals);
        if DeviceKind::of(held) == DeviceKind::Nic {
            let aliases = observed.vm.vectors("NIC_ALIAS");
            let own = aliases.filter(|alias| alias.parsed("PARENT_ID") == id_of(held));
            own.for_each(|alias| self.detach_first(alias));
        }
        let returning = arrivals.iter().find_map(|arrival| match &arrival.old {
            Some(old) if old.held == *held => Some((old.clone(), &arrival.why)),
            _ => None,
        });
        let (device, cost) = match (
            returning,
            self.leaving.iter().position(|it| it.held == *held),
        ) {
            (Some((device, why)), _) => {
                let text = format!(
                    "It detaches {} and attaches it again with the same address, {why}.",
                    describe(held)
                );
                (device, Cost::new(Loss::Device, text))
            }
            (None, Some(place)) => (self.leaving.remove(place), Cost::of_detach(held, true)),
            (None, None) => return,
        };
        self.freed.push(held.clone());
        self.names.retain(|id, _| Some(*id) != id_of(held));
        let put_back = Some(reattach::put_back(&device, observed));
        let step = Step::new(
            Action::Detach {
                held: device.held,
                put_back,
            },
            Step::ON_A_HOST,
        );
        self.draft.steps.push(step.costing(cost));
    }

    /// `has_unknowns` says that unknown values may yet add NICs.
    fn attach(&mut self, arrival: &Arrival, has_unknowns: bool) {
        let (owner, kind) = (arrival.owner, DeviceKind::of(&arrival.wanted));
        let mut request = match &arrival.old {
            Some(old) => reattach::request(old, &arrival.wanted, self.observed),
            None => self.with_lost_lease(&arrival.wanted),
        };
        let mut succeeds: Vec<_> = arrival.old.iter().map(|old| old.held.clone()).collect();
        if let (Some(old), None) = (succeeds.first(), arrival.wanted.get("PARENT")) {
            let parent = old.parsed("PARENT_ID").and_then(|id| self.renamed.get(&id));
            request.extend(parent.map(|name| ("PARENT", name)));
        }
        for device in succeeds.clone().iter().chain(&self.in_the_way(&request)) {
            self.detach_first(device);
        }
        // A leaving device cannot come back once this one has its address or its name.
        let is_returning = |held: &Vector| {
            self.arrivals
                .iter()
                .flat_map(|it| &it.old)
                .any(|it| it.held == *held)
        };
        let replaced = self
            .freed
            .iter()
            .filter(|old| !is_returning(old) && clashes(old, &request));
        succeeds.extend(replaced.cloned());
        if arrival.is_known {
            let checked = checks::attachable(&request, &arrival.wanted, &self.freed, self.observed);
            self.draft.check_attach(owner, kind, checked);
        }
        if let Some(parent) = request.get("PARENT")
            && !has_unknowns
            && self.arrivals.iter().all(|other| other.is_known)
        {
            self.draft.check_attach(owner, kind, self.has_nic(parent));
        }
        let id = self.names.last_key_value().map_or(0, |(last, _)| last + 1);
        let name = request
            .get("NAME")
            .map_or_else(|| format!("NIC{id}"), str::to_owned);
        self.renamed.extend(
            arrival
                .old
                .iter()
                .filter_map(|old| Some((id_of(&old.held)?, name.clone()))),
        );
        self.names.insert(
            id,
            if kind == DeviceKind::Nic {
                name
            } else {
                String::new()
            },
        );
        let attach = Attach {
            owner,
            request,
            grow_to: None,
            succeeds,
        };
        self.draft
            .steps
            .push(Step::new(Action::Attach(attach), Step::ON_A_HOST));
    }

    /// The devices that go anyway, and have the address, the name or the last lease that `request` needs.
    fn in_the_way(&self, request: &Vector) -> Vec<Vector> {
        let returning = self.arrivals.iter().flat_map(|arrival| &arrival.old);
        let mut found: Vec<_> = (self.leaving.iter().chain(returning))
            .filter(|device| clashes(&device.held, request))
            .collect();
        let network = self.observed.catalog.found_network(request);
        if let Some(network) = network.filter(|it| checks::is_full(it))
            && address_of(request).is_none()
        {
            let mut leaving = self.leaving.iter();
            found.extend(leaving.find(|it| source_of(&it.held) == Some(network.id.get())));
        }
        found
            .into_iter()
            .map(|device| device.held.clone())
            .collect()
    }

    /// A new device's request, with the address that a failed apply took from one like it.
    fn with_lost_lease(&mut self, wanted: &Vector) -> Vector {
        let mut request = wanted.clone();
        let Some(network) = self.observed.catalog.found_network(wanted) else {
            return request;
        };
        let is_for_it = |lease: &Vector| {
            let is_free = |(key, address)| checks::holder(network, key, address).is_none();
            lease.name() == wanted.name()
                && source_of(lease) == Some(network.id.get())
                && address_of(lease).is_some_and(is_free)
        };
        if address_of(wanted).is_none()
            && let Some(place) = self.lost_leases.iter().position(is_for_it)
        {
            request.extend(address_of(&self.lost_leases.remove(place)));
        }
        request
    }

    fn has_nic(&self, name: &str) -> crate::framework::Result<()> {
        let is_leaving = |it: &Device| it.held.get("NAME") == Some(name);
        if self.names.values().any(|other| other == name) && !self.leaving.iter().any(is_leaving) {
            return Ok(());
        }
        let reason = match self.freed.iter().any(|nic| nic.get("NAME") == Some(name)) {
            true => {
                format!("this plan detaches the NIC {name:?}, and no NIC has that name afterwards.")
            }
            false => format!("the VM has no NIC named {name:?}."),
        };
        Err(Failure::new(reason).advise(
            "Give its NIC a `nic` block with a `name` of your own, and use that as `parent`. A name such as NIC0 changes with the NIC's ID.",
        ))
    }
}

/// Whether `held` has the address or the name that `request` asks for.
pub(super) fn clashes(held: &Vector, request: &Vector) -> bool {
    let has_address =
        address_of(request).is_some_and(|(key, address)| checks::has_address(held, key, address));
    let has_name = request
        .get("NAME")
        .is_some_and(|name| held.get("NAME") == Some(name));
    has_name || (has_address && source_of(request).is_none_or(|id| source_of(held) == Some(id)))
}
