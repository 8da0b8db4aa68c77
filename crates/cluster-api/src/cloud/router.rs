//! The control plane's virtual router. Each step starts from what the server holds, so any can be the last.

use std::net::IpAddr;

use futures::future::try_join_all;
use opennebula_client::{Client, Object, RouterId, Template, Vector, VmId, kind};
use opennebula_runtime::text::listed;
use opennebula_runtime::vm::Vm;
use opennebula_runtime::{create, marker};

use super::identity::{Identity, made_for};
use super::load_balancer::router_context;
use super::{is_own, vm};
use crate::api::{ONEClusterSpec, ResolvedCluster, VirtualRouter};
use crate::problem::{Doing, Problem, Result};

pub type Router = Object<kind::Router>;

pub fn name(cluster: &str) -> String {
    format!("{cluster}-cp")
}

/// The floating address of each NIC.
pub fn addresses(router: &Router) -> Vec<Option<IpAddr>> {
    let nics = router.template.vectors("NIC");
    nics.map(|nic| floating(nic).next()).collect()
}

fn floating(nic: &Vector) -> impl Iterator<Item = IpAddr> {
    let keys = [
        "VROUTER_IP",
        "VROUTER_IP6",
        "VROUTER_IP6_GLOBAL",
        "VROUTER_IP6_ULA",
    ];
    keys.into_iter().filter_map(|key| nic.parsed(key))
}

/// How the router's networks and addresses differ from the spec's, if they do.
pub fn difference(
    router: &Router,
    spec: &ONEClusterSpec,
    resolved: &ResolvedCluster,
) -> Option<String> {
    let ids = [resolved.public_network_id, resolved.private_network_id];
    let mut nics = router.template.vectors("NIC");
    for ((field, given), id) in spec.networks().zip(ids.into_iter().flatten()) {
        let Some(nic) = nics.next().filter(|it| it.parsed("NETWORK_ID") == Some(id)) else {
            return Some(format!(
                "{field} now comes to virtual network {id}, for which {router} was not made."
            ));
        };
        if let Some(address) = given.floating_address()
            && floating(nic).all(|held| held != address)
        {
            let held = listed(floating(nic));
            return Some(format!(
                "{field}.floatingIP is {address}, and {router} is at {held}."
            ));
        }
    }
    None
}

/// The cluster's routers, first the one at the addresses on record. There is a second only if a call arrived late.
///
/// One that CAPONE made is marked first. `known` is the one that was last seen, and `foreign` are
/// the addresses that namesakes of the cluster have on record.
pub async fn find(
    client: &Client,
    identity: &Identity,
    spec: &ONEClusterSpec,
    known: Option<RouterId>,
    foreign: &[IpAddr],
) -> Result<Vec<Router>> {
    let pool = client.fresh_pool().await.doing("list the routers")?;
    let (mut ours, mut others): (Vec<Router>, _) =
        pool.into_iter().partition(|it| identity.owns(it));
    let holds_any = |router: &Router, wanted: &[IpAddr]| {
        addresses(router)
            .iter()
            .flatten()
            .any(|it| wanted.contains(it))
    };
    let recorded = spec.addresses();
    ours.sort_by_key(|router| !holds_any(router, &recorded));
    // A listing does not prove it gone: it may have lost its marker, or be hidden from this user.
    if let Some(id) = known.filter(|_| ours.is_empty())
        && let Some(router) = client.find(id).await.doing("read the router")?
        && made_for(&router).is_none_or(|owner| owner == identity.path())
        && holds_any(&router, &recorded)
    {
        identity.adopt(client, &router).await?;
        return Ok(vec![router]);
    }
    if !ours.is_empty() || !identity.is_adopted || spec.virtual_router.is_none() {
        return Ok(ours);
    }
    others.retain(|router| {
        let mut floating = spec.networks().filter_map(|(_, it)| it.floating_address());
        router.name == name(&identity.name)
            && is_own(client, router)
            && made_for(router).is_none()
            && floating.all(|address| holds_any(router, &[address]))
            && (holds_any(router, &recorded) || !holds_any(router, foreign))
    });
    if others.iter().any(|router| holds_any(router, &recorded)) {
        others.retain(|router| holds_any(router, &recorded));
    }
    if others.len() > 1 {
        let message = format!(
            "Routers {} are all called {:?}. Delete or rename those that are not this cluster's.",
            listed(others.iter().map(|router| router.id)),
            name(&identity.name),
        );
        return Err(Problem::failed("AdoptionFailed", message));
    }
    for router in &others {
        identity.adopt(client, router).await?;
    }
    Ok(others)
}

/// Makes a router, which has its addresses and no VM yet.
pub async fn create(
    client: &Client,
    identity: &Identity,
    spec: &ONEClusterSpec,
    resolved: &ResolvedCluster,
) -> Result<Router> {
    let mut request = Template::new().with("NAME", name(&identity.name));
    request.set(marker::KEY, identity.marker());
    let public = (
        spec.public_network.as_ref(),
        resolved.public_network_id,
        true,
    );
    let private = (
        spec.private_network.as_ref(),
        resolved.private_network_id,
        false,
    );
    for (network, id, is_public) in [public, private] {
        let Some((network, id)) = network.zip(id) else {
            continue;
        };
        let mut nic = Vector::new("NIC")
            .with("NETWORK_ID", id)
            .with("FLOATING_IP", "YES");
        let is_floating_only = network.floating_only.unwrap_or(is_public);
        nic.set("FLOATING_ONLY", if is_floating_only { "YES" } else { "NO" });
        if let Some(address) = network.floating_address() {
            nic.set(if address.is_ipv4() { "IP" } else { "IP6" }, address);
        }
        request.push(nic);
    }
    let made = create::once_marked(client, &request, || client.router_allocate(&request)).await;
    let id = made.doing("make the router")?;
    client.info(id).await.doing("read the new router")
}

/// Gives the router as many VMs as the spec says, and returns them.
pub async fn scale(
    client: &Client,
    router: &Router,
    spec: &VirtualRouter,
    template: &Object<kind::VmTemplate>,
) -> Result<Vec<Vm>> {
    let wanted = spec.replicas.unwrap_or(1).max(1).unsigned_abs() as usize;
    let context = router_context(spec, template.template.vector("CONTEXT"));
    let extra = Template::from(context);
    let vm_ids = async |client: &Client| -> opennebula_client::Result<Vec<VmId>> {
        Ok(client.info(router.id).await?.ids("VMS"))
    };
    let mut ids: Vec<VmId> = router.ids("VMS");
    for count in ids.len()..wanted {
        let name = format!("vr-{}-{count}", router.name);
        let add = || client.router_instantiate(router.id, template.id, &name, false, &extra);
        let has_arrived = |client: Client| async move {
            Ok(if vm_ids(&client).await?.len() > count {
                Some(())
            } else {
                None
            })
        };
        client
            .once(add, has_arrived)
            .await
            .doing("give the router a VM")?;
        ids = vm_ids(client).await.doing("read the router")?;
    }
    let mut vms = read_all(client, ids).await?;
    // Those that do not run go first, and then the newest.
    vms.sort_by_key(|vm| (!vm.is_running(), vm.id));
    for surplus in vms.split_off(wanted.min(vms.len())) {
        vm::terminate(client, &surplus).await?;
    }
    vms.sort_by_key(|vm| vm.id);
    Ok(vms)
}

/// Ends the VMs first. Once the router is gone, nothing would lead back to one that failed to end.
pub async fn delete(client: &Client, router: &Router) -> Result<()> {
    let vms = read_all(client, router.ids("VMS")).await?;
    try_join_all(vms.iter().map(|it| vm::terminate(client, it))).await?;
    let outcome = super::delete(client, router).await;
    outcome.doing(format_args!("delete {router}"))
}

async fn read_all(client: &Client, ids: Vec<VmId>) -> Result<Vec<Vm>> {
    let vms = try_join_all(ids.into_iter().map(|id| vm::read(client, id))).await?;
    Ok(vms.into_iter().flatten().collect())
}
