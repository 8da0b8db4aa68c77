//! A VM's place in a VM group, which newer servers change in place.

use opennebula_client::Version;
use opennebula_runtime::vm::{self, Membership, Vm};
use tfplugin::{Attr, Plan};

use super::VirtualMachine;
use crate::arguments::vm_spec::VmGroup;
use crate::framework::{Context, Failure, Operation, Result, codec, suppress_replace};

/// Set when we put the VM in its group, as opposed to its template or an import.
pub const OWN_GROUP_NOTE: &str = "joined_vmgroup";

async fn changes_in_place(op: &Operation<'_>) -> Result<bool> {
    Ok(op.version().await? >= Version::new(7, 4))
}

fn is_ours(cx: &Context) -> bool {
    cx.note(OWN_GROUP_NOTE) == Some(true)
}

fn membership(blocks: &Attr<Vec<VmGroup>>) -> Option<Membership> {
    let block = blocks.items().first()?;
    Some(Membership {
        group: block.vmgroup_id.value()?,
        role: block.role.value()?,
    })
}

pub async fn plan(cx: &Context, plan: &mut Plan<VirtualMachine>) -> Result<()> {
    if !plan.replace.contains(&"vmgroup".into()) {
        return Ok(());
    }
    let is_left_alone = plan.config.machine.vmgroup.is_unset() && !is_ours(cx);
    if is_left_alone
        || (cx.provider.is_reachable() && changes_in_place(&Operation::new(cx)?).await?)
    {
        suppress_replace(plan, "vmgroup");
    }
    Ok(())
}

pub async fn observe(op: &Operation<'_>, vm: &Vm, blocks: &mut Attr<Vec<VmGroup>>) -> Result<()> {
    if op.is_import() || (blocks.is_set() && changes_in_place(op).await?) {
        *blocks = vm
            .template
            .vectors("VMGROUP")
            .map(codec::decode_vector)
            .collect();
    }
    Ok(())
}

pub async fn apply(
    op: &Operation<'_>,
    vm: &Vm,
    prior: &VirtualMachine,
    planned: &VirtualMachine,
) -> Result<()> {
    let [before, after] = [prior, planned].map(|it| membership(&it.machine.vmgroup));
    if before == after || (after.is_none() && !is_ours(op.cx)) || !changes_in_place(op).await? {
        return Ok(());
    }
    let wanted = match &after {
        Some(wanted) => Some(wanted.clone()),
        None => Membership::of(&vm::source_template(op, vm).await?),
    };
    let changed = vm::set_group(op, vm.id, wanted.as_ref()).await;
    changed.map_err(|error| {
        Failure::from(error)
            .during("change its VM group")
            .at("vmgroup")
    })?;
    op.cx.set_note(OWN_GROUP_NOTE, after.is_some());
    Ok(())
}
