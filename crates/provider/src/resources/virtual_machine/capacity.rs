//! A VM's CPU share, vCPUs and memory.

use opennebula_client::Template;
use opennebula_runtime::vm::{Vm, hotplug};

use crate::arguments::vm_spec::Capacity;
use crate::framework::{Failure, Operation, Result, codec};

/// Whether its vCPUs are pinned to the host's. The server then makes its CPU share its number of vCPUs.
pub fn is_pinned(vm: &Template) -> bool {
    let policy = vm.vector("TOPOLOGY").and_then(|it| it.get("PIN_POLICY"));
    policy.is_some_and(|policy| !policy.eq_ignore_ascii_case("NONE"))
}

impl Capacity {
    /// What `vm` has, and this where they agree: the server rounds CPU shares.
    pub fn as_held(&self, vm: &Template) -> Self {
        let held = codec::decode(self, vm);
        let shares = self.cpu.get().zip(held.cpu.get());
        let agrees =
            shares.is_some_and(|(wanted, held)| is_pinned(vm) || (wanted - held).abs() < 0.0051);
        Self {
            cpu: if agrees { self.cpu } else { held.cpu },
            ..held
        }
    }

    /// Those of its values that `vm` does not have.
    pub fn changes(&self, vm: &Template) -> Template {
        let held = codec::encode(&self.as_held(vm));
        codec::encode(self)
            .singles()
            .filter(|(key, value)| held.get(key) != Some(value))
            .collect()
    }
}

pub async fn resize(op: &Operation<'_>, vm: &mut Vm, wanted: &Capacity) -> Result<()> {
    let (id, changes) = (vm.id, wanted.changes(&vm.template));
    let is_done = |vm: &Vm| wanted.changes(&vm.template).is_empty();
    let resized = hotplug::change(op, vm, "to be resized", &is_done, || {
        op.vm_resize(id, &changes, true)
    });
    resized
        .await
        .map_err(|error| Failure::from(error).during("resize it"))
}
