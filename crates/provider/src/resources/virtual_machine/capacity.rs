//! A VM's CPU share, vCPUs and memory.

use opennebula_client::{Template, VmId, VmTemplateId};
use opennebula_runtime::vm::{Vm, hotplug, source_template};
use tfplugin::Purpose;

use crate::arguments::vm_spec::Capacity;
use crate::framework::{Failure, Operation, Result, codec, is_taken_back, restore_default};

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

/// Plans the template's value, or else one vCPU, for each line that has been deleted.
pub async fn take_back(
    op: &Operation<'_>,
    id: VmId,
    config: &Capacity,
    planned: &mut Capacity,
) -> Result<()> {
    let deleted = [
        ("cpu", is_taken_back(&config.cpu, &planned.cpu)),
        ("memory", is_taken_back(&config.memory, &planned.memory)),
        ("vcpu", is_taken_back(&config.vcpu, &planned.vcpu)),
    ];
    if deleted.iter().all(|(_, is_deleted)| !is_deleted) {
        return Ok(());
    }
    let vm = op.info(id).await?;
    let template = vm.template.parsed::<VmTemplateId>("TEMPLATE_ID");
    if op.cx.purpose == Purpose::Plan
        && template.is_some_and(|id| op.cx.provider.upcoming.is_edited(id))
    {
        return Ok(());
    }
    let first = codec::decode(&Capacity::default(), &source_template(op, &vm).await?);
    let lacking = [first.cpu.is_unset(), first.memory.is_unset(), false];
    if let Some(((name, _), _)) = deleted
        .into_iter()
        .zip(lacking)
        .find(|((_, is_deleted), lacks)| *is_deleted && *lacks)
    {
        let reason = format!(
            "It has no template that gives `{name}`, so a new VM could not be made without that."
        );
        return Err(Failure::new(reason).advise("Put the line back.").at(name));
    }
    restore_default(
        &config.cpu,
        &mut planned.cpu,
        first.cpu.value().unwrap_or_default(),
    );
    restore_default(
        &config.memory,
        &mut planned.memory,
        first.memory.value().unwrap_or_default(),
    );
    restore_default(
        &config.vcpu,
        &mut planned.vcpu,
        first.vcpu.value().unwrap_or(1),
    );
    Ok(())
}

pub async fn resize(op: &Operation<'_>, vm: &mut Vm, wanted: &Capacity) -> Result<()> {
    let changes = wanted.changes(&vm.template);
    let is_done = |vm: &Vm| wanted.changes(&vm.template).is_empty();
    let resized = hotplug::resize(op, vm, &changes, &is_done);
    resized
        .await
        .map_err(|error| Failure::from(error).during("resize it"))
}
