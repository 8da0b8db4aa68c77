//! The note of which blocks have a device that came from the template. The template itself cannot
//! tell, since it may have been edited since.

use opennebula_client::Vector;
use opennebula_runtime::marker;
use opennebula_runtime::vm::device::DeviceKind;

use crate::framework::Context;
use crate::resources::virtual_machine::devices::kind::BlockKind;

const NOTE: &str = "taken_over";

#[derive(Clone, Default, PartialEq)]
pub struct TakenOver(Vec<String>);

impl TakenOver {
    pub fn load(cx: &Context) -> Self {
        Self(cx.note(NOTE).unwrap_or_default())
    }

    pub fn save(self, cx: &Context) {
        if self != Self::load(cx) {
            cx.set_note(NOTE, self.0);
        }
    }

    /// Adds a device, or the marked request for one.
    pub fn add(&mut self, device: &Vector) {
        self.0.push(name(device));
    }

    pub fn contains(&self, device: &Vector) -> bool {
        self.0.contains(&name(device))
    }
}

fn name(device: &Vector) -> String {
    let kind = DeviceKind::of(device);
    let [id, fixed] =
        [kind.id_key(), kind.fixed_key()].map(|key| device.get(key).unwrap_or_default());
    let mark = device.get(marker::KEY);
    mark.map_or_else(|| format!("{} {id} {fixed}", kind.block()), str::to_owned)
}
