//! What a NIC has only because its network gives it. An export leaves that out, or its blocks would
//! undo each later change of the network.

use opennebula_client::{NetworkId, Vector, kind};
use opennebula_runtime::vm::Vm;
use opennebula_runtime::vm::device::{groups, network_groups, network_values, source_of};

use super::devices::lists::{DeviceLists, with_outputs};
use super::devices::matching::group_list;
use super::devices::observe::locate;
use super::over_template::visible;
use crate::framework::{Operation, Result, codec};

/// A range has these too, and means something else by them.
const ADDRESSES: [&str; 3] = ["IP", "IP6", "MAC"];

/// Takes out of each imported block what its network gives.
pub async fn leave_to_networks<K: DeviceLists>(
    op: &Operation<'_>,
    vm: &Vm,
    devices: &mut K,
) -> Result<()> {
    let held = locate(&vm.template, devices).blocks;
    for (block, device) in devices.lists_mut().blocks.items_mut().iter_mut().zip(held) {
        if let Some(device) = device {
            let own = without_inherited(op, device, K::encode(block)).await?;
            *block = with_outputs(&codec::decode_vector(&own), device, |_| false);
        }
    }
    Ok(())
}

/// Those of a NIC's `arguments` that its range or network would not give it anyway.
pub async fn without_inherited(
    op: &Operation<'_>,
    device: &Vector,
    mut arguments: Vector,
) -> Result<Vector> {
    let network = match source_of(device) {
        Some(id) => visible::<kind::Network>(op, NetworkId::new(id)).await?,
        None => None,
    };
    let Some(network) = network else {
        return Ok(arguments);
    };
    let listed = groups(arguments.remove("SECURITY_GROUPS").as_deref());
    let own = &listed - &network_groups(&network, device);
    let given = network_values(&network, device);
    arguments.retain(|key, value| ADDRESSES.contains(&key) || given(key).as_deref() != Some(value));
    if !own.is_empty() {
        arguments.set("SECURITY_GROUPS", group_list(own));
    }
    Ok(arguments)
}
