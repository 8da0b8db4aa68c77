//! What a colleague does to the cloud meanwhile.

use fastrand::Rng;
use opennebula_client::kind::{Image, SecurityGroup, Vm};
use opennebula_client::{Id, Kind, Object};
use serde_json::json;

use crate::rig::Case;

fn any<K: Kind>(case: &Case, resource: &str, random: &mut Rng) -> Option<Object<K>> {
    let addresses = case
        .states()
        .into_keys()
        .filter(|it| it.starts_with(&format!("opennebula_{resource}.")));
    let id: Id<K> = case.id(&random.choice(Vec::from_iter(addresses))?);
    case.cloud
        .call(case.cloud.client.find(id))
        .filter(|object| object.lock.is_none())
}

/// Makes one change if it finds something to change, and says whether it did.
pub fn change(case: &Case, random: &mut Rng) -> bool {
    let name = case.name(&format!("by-hand-{}", random.u32(..)));
    let made = match random.u8(..8) {
        0 => any::<Image>(case, "image", random)
            .map(|it| call(case, "one.image.rename", json!([it.id.get(), name]))),
        1 => any::<SecurityGroup>(case, "security_group", random).map(|it| {
            call(
                case,
                "one.secgroup.update",
                json!([it.id.get(), "RELEASE=none", 1]),
            )
        }),
        _ => any::<Vm>(case, "virtual_machine", random)
            .and_then(|vm| change_vm(case, &vm, &name, random)),
    };
    made.is_some()
}

fn call(case: &Case, method: &str, parameters: serde_json::Value) {
    eprintln!("  by hand: {method} {parameters}");
    case.cloud.rpc(method, parameters);
}

fn change_vm(case: &Case, vm: &Object<Vm>, name: &str, random: &mut Rng) -> Option<()> {
    let id = vm.id.get();
    let is_ours = |device: &&opennebula_client::Vector| device.get("TF_MARKER").is_some();
    match random.u8(..7) {
        0 => call(case, "one.vm.rename", json!([id, name])),
        1 => {
            call(case, "one.vm.action", json!(["terminate-hard", id]));
            case.cloud.wait_until_gone(vm.id);
            return Some(());
        }
        _ if !vm.is_running() => return None,
        2 => {
            call(case, "one.vm.action", json!(["poweroff-hard", id]));
            case.cloud
                .wait_until(vm.id, |vm| vm.state_name() == "POWEROFF");
        }
        3 | 4 => call(
            case,
            "one.vm.attach",
            json!([id, "DISK=[TYPE=swap,SIZE=8,DEV_PREFIX=sd]"]),
        ),
        5 => call(
            case,
            "one.vm.detach",
            json!([id, vm.disks().find(is_ours)?.parsed::<u32>("DISK_ID")?]),
        ),
        _ => call(
            case,
            "one.vm.detachnic",
            json!([id, vm.nics().find(is_ours)?.parsed::<u32>("NIC_ID")?]),
        ),
    }
    case.cloud.wait_until(vm.id, Object::is_stable);
    Some(())
}
