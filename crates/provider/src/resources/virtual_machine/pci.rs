//! Devices passed through from the host. They hold no data, so alike ones are interchangeable.

use opennebula_client::{Template, Vector};
use opennebula_runtime::vm::{Vm, hotplug};
use tfplugin::Attr;

use crate::arguments::vm_spec::{Passthrough, Pci};
use crate::framework::{Failure, Operation, Result, codec, pairing};

/// The VM's devices, but for those that stand in for a NIC.
fn held(vm: &Template) -> Vec<&Vector> {
    vm.vectors("PCI")
        .filter(|device| device.get("TYPE") != Some("NIC"))
        .collect()
}

/// The place in `held` of each block's device.
fn locate(blocks: &[Pci], held: &[&Vector]) -> Vec<Option<usize>> {
    let wanted: Vec<_> = blocks
        .iter()
        .map(|block| codec::encode_vector("PCI", block))
        .collect();
    pairing::pair(wanted.len(), held.len(), |block, device| {
        let has = |(key, value): (&str, &str)| {
            held[device]
                .get(key)
                .is_some_and(|held| held.eq_ignore_ascii_case(value))
        };
        if wanted[block].iter().all(has) {
            Some(0)
        } else {
            None
        }
    })
}

/// What to detach, by ID, and what to attach.
#[derive(Clone, Default)]
pub struct Replug {
    leaving: Vec<u32>,
    new: Vec<Vector>,
}

impl Passthrough {
    pub fn observe(&mut self, op: &Operation<'_>, vm: &Vm) {
        let (blocks, held) = (self.pci.items(), held(&vm.template));
        let import = |device: &&Vector| {
            let block: Pci = codec::decode_vector(device);
            // The scheduler notes the address of whichever device it chose.
            let is_chosen = block.vendor.is_set() || block.device.is_set() || block.class.is_set();
            let short_address = if !is_chosen {
                block.short_address.value().into()
            } else {
                Attr::Unset
            };
            Pci {
                short_address,
                attributes: Default::default(),
                ..block
            }
        };
        self.pci = match op.is_import() {
            true => held.iter().map(import).collect(),
            false => blocks
                .iter()
                .zip(locate(blocks, &held))
                .filter_map(|(block, place)| place.map(|_| block.clone()))
                .collect(),
        };
    }

    pub fn replug(&self, prior: &Self, vm: &Template, is_unclaimed: bool) -> Replug {
        if self == prior || self.pci.is_unknown() {
            return Replug::default();
        }
        let (blocks, held) = (self.pci.items(), held(vm));
        let (kept, ours) = (locate(blocks, &held), locate(prior.pci.items(), &held));
        let is_leaving = |place: &usize| {
            !is_unclaimed
                && !kept.contains(&Some(*place))
                && (prior.pci.is_unset() || ours.contains(&Some(*place)))
        };
        let new = blocks
            .iter()
            .zip(&kept)
            .filter(|(_, place)| place.is_none());
        Replug {
            leaving: (0..held.len())
                .filter(is_leaving)
                .filter_map(|place| held[place].parsed("PCI_ID"))
                .collect(),
            new: new
                .map(|(block, _)| codec::encode_vector("PCI", block))
                .collect(),
        }
    }
}

impl Replug {
    pub fn is_empty(&self) -> bool {
        self.leaving.is_empty() && self.new.is_empty()
    }

    /// The VM must be powered off.
    pub async fn apply(&self, op: &Operation<'_>, vm: &mut Vm) -> Result<()> {
        let (id, mut count) = (vm.id, held(&vm.template).len());
        for device in &self.leaving {
            count -= 1;
            let is_done = |vm: &Vm| held(&vm.template).len() <= count;
            let detached = hotplug::change(op, vm, "to detach a PCI device", &is_done, || {
                op.vm_detach_pci(id, *device)
            });
            let failed = |error| {
                Failure::from(error)
                    .during(format!("detach PCI device {device}"))
                    .at("pci")
            };
            detached.await.map_err(failed)?;
        }
        for device in &self.new {
            count += 1;
            let is_done = |vm: &Vm| held(&vm.template).len() >= count;
            let attached = hotplug::change(op, vm, "to attach a PCI device", &is_done, || {
                op.vm_attach_pci(id, device)
            });
            attached
                .await
                .map_err(|error| Failure::from(error).during("attach a PCI device").at("pci"))?;
        }
        Ok(())
    }
}
