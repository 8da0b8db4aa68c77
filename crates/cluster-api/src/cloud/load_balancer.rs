//! The attributes from which OpenNebula's router appliance sets up HAProxy.
//!
//! The router's context lists the ports. Each backend announces itself in its own attributes, which
//! the router polls through OneGate, so a backend goes when its VM does.

use std::net::IpAddr;

use opennebula_client::{Client, Template, UpdateMode, Vector};
use opennebula_runtime::vm::Vm;

use crate::api::{ResolvedCluster, VirtualRouter};
use crate::problem::{Doing, Result};

/// The appliance's word for the floating address of its first NIC.
const FRONT_ADDRESS: &str = "<ETH0_EP0>";

/// The context of a router's VM, whose template has `inherited`.
pub fn router_context(router: &VirtualRouter, inherited: Option<&Vector>) -> Vector {
    let mut context = Vector::new("CONTEXT")
        .with("NETWORK", "YES")
        .with("TOKEN", "YES");
    context.extend(inherited.into_iter().flat_map(Vector::iter));
    context.set("ONEAPP_VNF_HAPROXY_ENABLED", "YES");
    context.set("ONEAPP_VNF_HAPROXY_ONEGATE_ENABLED", "YES");
    for (index, port) in router.ports().into_iter().enumerate() {
        context.set(&format!("ONEAPP_VNF_HAPROXY_LB{index}_IP"), FRONT_ADDRESS);
        context.set(&format!("ONEAPP_VNF_HAPROXY_LB{index}_PORT"), port);
    }
    for (key, value) in &router.extra_context {
        context.set(key, value);
    }
    context
}

/// Makes the VM a backend of the cluster's router, unless it is one.
pub async fn join(
    client: &Client,
    vm: &Vm,
    router: &VirtualRouter,
    cluster: &ResolvedCluster,
) -> Result<()> {
    let Some((router_id, address)) = cluster.router_id.zip(backend_address(vm, cluster)) else {
        return Ok(());
    };
    let mut wanted = Template::new();
    for (index, port) in router.ports().into_iter().enumerate() {
        let key = |name| format!("ONEGATE_HAPROXY_LB{index}_{name}");
        wanted.set(&key("ID"), router_id);
        wanted.set(&key("IP"), FRONT_ADDRESS);
        wanted.set(&key("PORT"), port);
        wanted.set(&key("SERVER_HOST"), address);
        wanted.set(&key("SERVER_PORT"), port);
    }
    let held = vm.user_template();
    if wanted
        .singles()
        .all(|(key, value)| held.get(key) == Some(value))
    {
        return Ok(());
    }
    let outcome = client.update(vm.id, &wanted, UpdateMode::Merge).await;
    outcome.doing("make the VM a backend of the router")
}

/// Its address on a network that the router is on, or else its first.
fn backend_address(vm: &Vm, cluster: &ResolvedCluster) -> Option<IpAddr> {
    let nics = vm.attached_nics();
    let shared = [cluster.private_network_id, cluster.public_network_id];
    let on = |id: u32| nics.iter().find(|nic| nic.network_id == Some(id.into()));
    let nic = shared.into_iter().flatten().find_map(on).or(nics.first())?;
    nic.ip.map(IpAddr::V4).or(nic.ip6.map(IpAddr::V6))
}
