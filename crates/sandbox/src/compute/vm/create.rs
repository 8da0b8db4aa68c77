//! Making a VM from a template. What the server understands moves from USER_TEMPLATE to TEMPLATE.

use std::collections::BTreeMap;

use super::{
    History, ScheduledAction, State, Vm, capacity, configuration, context, disk, nic, pci,
    placement,
};
use crate::cloud::{
    Cloud, Failure, Id, Kind, Meta, Methods, Object, Right, Session, check_name, now,
};
use crate::compute::VmGroup;
use crate::platform::quota;
use crate::template::Template;

/// Attributes that move as they are.
const MOVED: &[&str] = &[
    "CLONING_TEMPLATE_ID",
    "CONTEXT",
    "CPU_COST",
    "CPU_MODEL",
    "DISK_COST",
    "EMULATOR",
    "FEATURES",
    "GRAPHICS",
    "HYPERV_OPTIONS",
    "INPUT",
    "MEMORY_COST",
    "MEMORY_RESIZE_MODE",
    "NIC_DEFAULT",
    "NUMA_NODE",
    "RAW",
    "SPICE_OPTIONS",
    "TEMPLATE_ID",
    "TM_MAD_SYSTEM",
    "TOPOLOGY",
    "TPM",
    "VIDEO",
    "VROUTER_ID",
    "VROUTER_KEEPALIVED_ID",
    "VROUTER_KEEPALIVED_PASSWORD",
];

pub fn register(methods: &mut Methods) {
    methods.verb::<Vm>("allocate", |cloud, call| {
        let (source, hold) = (call.string(0)?, call.flag(1)?);
        let template = cloud.parse(source)?;
        call.session.check_restricted::<Vm>(&template)?;
        cloud.authorize_create(call.session, Kind::Vm)?;
        Ok(create(cloud, call.session, template, hold)?.into())
    });
}

/// Creates a VM, if the user may use all that it names. A faulty template gives an internal error.
pub fn create(
    cloud: &mut Cloud,
    session: &Session,
    mut template: Template,
    hold: bool,
) -> Result<Id, Failure> {
    let hold = hold || cloud.platform.config.is_yes("VM_SUBMIT_ON_HOLD");
    authorize_parts(cloud, session, &template)?;
    quota::admit_vm(cloud, session, &template)?;
    capacity::settle_topology(&mut template)
        .map_err(|reason| Failure::allocate(Kind::Vm, reason))?;
    let mut vm = Vm {
        meta: Meta {
            id: cloud.compute.vms.next_id(),
            ..Meta::owned(session, "", template)
        },
        template: Template::default(),
        state: State::Hold,
        history: History::default(),
        host: None,
        started: now(),
        ended: 0,
        deploy_id: String::new(),
        backup_config: Default::default(),
        scheduled: BTreeMap::new(),
        disk_snapshots: BTreeMap::new(),
        epoch: 0,
        awaiting: Default::default(),
        interrupted: None,
        guest: Default::default(),
        has_stale_lcm_state: false,
        is_to_move: false,
    };
    if let Err(reason) = build(cloud, &mut vm, hold) {
        vm.release_resources(cloud);
        cloud.compute.vms.abandon_id();
        return Err(Failure::internal(reason));
    }
    vm.await_placement(cloud);
    Ok(cloud.compute.vms.add(vm))
}

fn authorize_parts(cloud: &Cloud, session: &Session, template: &Template) -> Result<(), Failure> {
    template
        .vectors("DISK")
        .try_for_each(|disk| disk::authorize(cloud, session, disk))?;
    nic::KINDS
        .iter()
        .flat_map(|kind| template.vectors(kind))
        .try_for_each(|nic| nic::authorize(cloud, session, nic))?;
    match template
        .vector("VMGROUP")
        .and_then(|membership| VmGroup::of_vm(cloud, membership, session.uid).ok())
    {
        Some(group) => cloud.check(session, Right::Use, &group.target(cloud)),
        None => Ok(()),
    }
}

fn build(cloud: &mut Cloud, vm: &mut Vm, hold: bool) -> Result<(), String> {
    let id = vm.id();
    let sent = &mut vm.meta.template;
    if !sent.is_storable() {
        return Err("Error transforming the VM to XML.".into());
    }
    sent.decrypt(Vm::ENCRYPTED);
    sent.remove("VMID");
    vm.template.set("VMID", id);
    let mut filled = |name| sent.take(name).filter(|value| !value.is_empty());
    let stem = filled("TEMPLATE_NAME").unwrap_or_else(|| "one".into());
    vm.meta.name = filled("NAME").unwrap_or_else(|| format!("{stem}-{id}"));
    check_name(&vm.meta.name)?;
    if filled("SUBMIT_ON_HOLD").is_some_and(|value| value.eq_ignore_ascii_case("yes")) || hold {
        vm.template.set("SUBMIT_ON_HOLD", "YES");
    }
    for &name in MOVED {
        sent.remove(name)
            .into_iter()
            .for_each(|value| vm.template.push(name, value));
    }
    let scheduled = sent.take_vectors("SCHED_ACTION");
    let scheduled = scheduled
        .iter()
        .map(|action| ScheduledAction::for_vm(action, vm.started))
        .collect::<Result<Vec<_>, _>>()?;

    for config in vm.meta.template.take_vectors("BACKUP_CONFIG") {
        vm.configure_backups(&config, false);
    }
    capacity::adopt(vm)?;
    configuration::adopt(cloud, vm)?;
    pci::adopt(vm)?;
    nic::adopt(cloud, vm)?;
    disk::adopt(cloud, vm)?;
    configuration::set_boot_order(&mut vm.template)?;
    context::adopt(cloud, vm)?;
    placement::derive_requirements(cloud, vm)?;
    join_group(cloud, vm)?;
    vm.template.encrypt(Vm::ENCRYPTED);
    for action in scheduled {
        vm.add_scheduled(cloud, action);
    }
    Ok(())
}

fn join_group(cloud: &mut Cloud, vm: &mut Vm) -> Result<(), String> {
    let Some(mut membership) = vm.meta.template.take_vectors("VMGROUP").into_iter().next() else {
        return Ok(());
    };
    let role = membership
        .filled("ROLE")
        .ok_or("Missing role name in VM Group definition")?;
    let id = VmGroup::of_vm(cloud, &membership, vm.meta.uid)?.meta.id;
    cloud
        .compute
        .vm_groups
        .get_mut(id)
        .map_or(Ok(()), |group| group.join(role, vm.id()))?;
    membership.set("VMGROUP_ID", id);
    vm.template.set_vector("VMGROUP", membership);
    Ok(())
}
