//! What the template's devices come to once the last block is gone, or with `template_devices = "keep"`.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::text::same_ip;
use opennebula_runtime::vm::device::{DeviceKind, id_of, is_automatic, source_of};

use super::assignment::{Assignment, Desired};
use super::kind::ADDRESSES;
use super::matching::{DesiredDevice, Device};
use crate::framework::pairing::pair;

impl Assignment {
    /// `from_template` is how many of the VM's devices came from its template. Those stand for the
    /// template whatever it says today.
    pub(super) fn apply_template(&mut self, desired: &Desired, from_template: usize) {
        let may_attach = !desired.used_template && from_template == 0;
        if self.has_unknowns()
            && (may_attach || !self.may_leave.is_empty() || !self.leaving.is_empty())
        {
            self.is_inherited_unknown = true;
        }
        self.may_leave
            .retain(|held| !desired.taken_over.contains(held));
        for device in self.leaving.clone() {
            if desired.taken_over.contains(&device.held) {
                let mut alike = desired
                    .template
                    .iter()
                    .filter(|it| stands_for(&device.held, it).is_some());
                let mut source = device.held.clone();
                source.retain(|key, _| key == self.kind.source_key() || key == "TYPE");
                let wanted = alike.next().map_or(source, |it| (*it).clone());
                self.give_back(device, wanted);
            }
        }
        if desired.is_template_unknown {
            self.is_inherited_unknown |=
                may_attach || !self.leaving.is_empty() || !self.returned.is_empty();
            self.may_leave
                .extend(self.leaving.iter().map(|it| it.held.clone()));
            self.undecided.append(&mut self.leaving);
        } else if from_template < desired.template.len() {
            self.fill_in(&desired.template, may_attach);
        }
        let is_leaving = |held: &Vector| self.leaving.iter().any(|it| it.held == *held);
        if !self
            .ambiguity
            .as_ref()
            .is_some_and(|(gone, _)| is_leaving(gone))
        {
            self.ambiguity = None;
        }
    }

    fn give_back(&mut self, device: Device, wanted: Vector) {
        self.leaving.retain(|other| *other != device);
        self.inherited.push(device.held.clone());
        self.returned.push((device, wanted));
    }

    /// Keeps each leaving device that stands for one of the template's, as a new VM would have that.
    fn fill_in(&mut self, template: &[&Vector], may_attach: bool) {
        let of_blocks = self
            .blocks
            .iter()
            .map(|(block, outcome)| match outcome.kept() {
                Some(kept) => &kept.device.held,
                None => &block.wanted,
            });
        let staying: Vec<_> = self.inherited.iter().chain(of_blocks).collect();
        let (first_leaving, leaving) = (staying.len(), self.leaving.clone());
        let all: Vec<_> = staying
            .into_iter()
            .chain(leaving.iter().map(|it| &it.held))
            .collect();
        let places = pair(template.len(), all.len(), |wanted, device| {
            let cost = stands_for(all[device], template[wanted])?;
            Some(2 * cost + u32::from(device >= first_leaving))
        });
        for (wanted, place) in template.iter().copied().zip(places) {
            match place.map(|place| place.checked_sub(first_leaving)) {
                Some(Some(place)) => self.give_back(leaving[place].clone(), wanted.clone()),
                None if may_attach && !is_automatic(wanted) => self.missing.push(wanted.clone()),
                _ => {}
            }
        }
        self.is_inherited_unknown |= !self.missing.is_empty();
    }

    /// The devices that go back to the template with a setting of their block's that only attaching them
    /// again takes off.
    pub fn returned_with_tuning(&self) -> impl Iterator<Item = (&Device, &Vector)> {
        let returned = self
            .returned
            .iter()
            .map(|(device, wanted)| (device, wanted));
        returned.filter(|(device, wanted)| {
            let mut wanted = (*wanted).clone();
            wanted.retain(|key, _| {
                device.written.get(key).is_some() || key == self.kind.source_key()
            });
            let difference = DesiredDevice::asking_for(wanted).compare(device);
            difference.is_some_and(|it| !it.tuning.is_empty())
        })
    }
}

/// How far-fetched it is that `device` is the template's `wanted`; none if it cannot be.
pub fn stands_for(device: &Vector, wanted: &Vector) -> Option<u32> {
    let has = |key: &str| {
        wanted.get(key).is_none_or(|value| {
            let held = device.get(key).unwrap_or_default();
            same_ip(held, value) || held.eq_ignore_ascii_case(value)
        })
    };
    let name_key = DeviceKind::of(wanted).source_name_key();
    let has_source = match source_of(wanted) {
        Some(id) => source_of(device) == Some(id),
        None if wanted.get(name_key).is_some() => has(name_key),
        None => is_automatic(wanted) || (source_of(device).is_none() && has("TYPE")),
    };
    if !has_source || !ADDRESSES.into_iter().all(has) {
        return None;
    }
    // What came with the VM from its template has no marker.
    let is_a_blocks = device.get(marker::KEY).is_some() || id_of(device).is_none();
    Some(2 * u32::from(is_a_blocks) + u32::from(!has("SIZE")))
}
