//! Joining and leaving a VM group after creation, which 6.10 cannot do.

use super::{Vm, method};
use crate::cloud::{Call, Cloud, Failure, Methods, Reply, Right};
use crate::compute::VmGroup;
use crate::rpc::Fault;
use crate::template::Vector;

pub fn register(methods: &mut Methods) {
    method(methods, "vmgroupadd", Right::Manage, join);
    method(methods, "vmgroupdel", Right::Manage, |cloud, vm, _| {
        for group in cloud.compute.vm_groups.iter_mut() {
            group.leave(vm.id());
        }
        vm.template.remove("VMGROUP");
        Ok(vm.id().into())
    });
    for name in ["one.vm.vmgroupadd", "one.vm.vmgroupdel"] {
        methods.guard(name, move |cloud, _| {
            if cloud.is_v6() {
                return Err(Failure::Fault(Fault::unknown_method(name)));
            }
            Ok(())
        });
    }
}

/// Unlike the server, it does not check a running VM's host against the group's rules.
fn join(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (id, role) = (call.int(1)?, call.string(2)?);
    cloud.authorize::<VmGroup>(call.session, Right::Use, id)?;
    let group = cloud.get_mut::<VmGroup>(id)?;
    group.join(role, vm.id()).map_err(Failure::action)?;
    let mut membership = Vector::from_iter([("ROLE", role)]);
    membership.set("VMGROUP_ID", id);
    vm.template.set_vector("VMGROUP", membership);
    Ok(vm.id().into())
}
