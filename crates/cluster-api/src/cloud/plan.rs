//! What a cluster's spec comes to, found out before anything is made.

use std::net::IpAddr;

use opennebula_client::{Object, Template, check_name, kind};
use opennebula_runtime::filter::Candidate;
use opennebula_runtime::text::is_yes;

use super::blueprint::check_context;
use super::resolver::Resolver;
use crate::api::{
    ClusterNetwork, FailureDomain, FailureDomainAttributes, ONEClusterSpec, ResolvedCluster,
    VirtualRouter, template_reference,
};
use crate::problem::{Problem, Result};

#[derive(Default)]
pub struct Plan {
    pub resolved: ResolvedCluster,
    pub router_template: Option<Object<kind::VmTemplate>>,
    pub failure_domains: Vec<FailureDomain>,
}

impl Plan {
    /// It is whole only if the resolver then has no failure.
    pub async fn of(spec: &ONEClusterSpec, resolver: &mut Resolver<'_>) -> Result<Self> {
        let mut plan = Self::default();
        let images = spec.images.iter();
        let images = images.map(|it| (&*it.image_name, &*it.image_content));
        check_declared(resolver, "images", images);
        let templates = spec.templates.iter();
        let templates = templates.map(|it| (&*it.template_name, &*it.template_content));
        check_declared(resolver, "templates", templates);

        let mut network_id = async |field, given: &Option<ClusterNetwork>| {
            let Some(given) = given else { return Ok(None) };
            let found = resolver.one::<kind::Network, _>(field, &given.network);
            let Some(network) = found.await? else {
                return Ok::<_, Problem>(None);
            };
            if let Some(address) = given.floating_address()
                && spec.virtual_router.is_some()
                && !has_address(&network, address)
            {
                let reason = format!("{address} is in no range of {network}.");
                resolver.refuse(&format!("{field}.floatingIP"), reason);
            }
            Ok(Some(network.id.get()))
        };
        plan.resolved.public_network_id = network_id("publicNetwork", &spec.public_network).await?;
        plan.resolved.private_network_id =
            network_id("privateNetwork", &spec.private_network).await?;

        if let Some(router) = &spec.virtual_router
            && let Some((field, reference)) =
                template_reference(&router.template_name, &router.template)
        {
            let field = format!("virtualRouter.{field}");
            plan.router_template = resolver.one(&field, &reference).await?;
            if let Some(template) = &plan.router_template {
                plan.resolved.router_template_id = Some(template.id.get());
                if !is_for_routers(template) {
                    resolver.refuse(&field, "A router's template needs VROUTER = \"YES\".");
                }
            }
            check_context(
                resolver,
                "virtualRouter.extraContext",
                &router.extra_context,
            );
            check_port(resolver, spec, router);
        }

        for (index, domain) in spec.failure_domains.iter().enumerate() {
            let field = format!("failureDomains[{index}]");
            let found = resolver.one::<kind::Cluster, _>(&field, &domain.cluster);
            let Some(cluster) = found.await? else {
                continue;
            };
            if plan
                .failure_domains
                .iter()
                .any(|it| it.name == cluster.name)
            {
                resolver.refuse(&field, "An earlier entry is the same cluster.");
            }
            plan.failure_domains.push(FailureDomain {
                attributes: FailureDomainAttributes {
                    cluster_id: cluster.id.to_string(),
                },
                name: cluster.name,
                control_plane: domain.control_plane.unwrap_or(true),
            });
        }
        Ok(plan)
    }
}

pub fn is_for_routers(template: &Object<kind::VmTemplate>) -> bool {
    template.template.get("VROUTER").is_some_and(is_yes)
}

fn has_address(network: &Object<kind::Network>, address: IpAddr) -> bool {
    let mut spans = Candidate::network(network).spans.into_iter();
    spans.any(|span| (span.first..=span.last).contains(&address))
}

/// An endpoint at the router's own address needs a listener. Any other may be translated on the way.
fn check_port(resolver: &mut Resolver<'_>, spec: &ONEClusterSpec, router: &VirtualRouter) {
    let (host, port) = (
        &spec.control_plane_endpoint.host,
        spec.control_plane_endpoint.port,
    );
    let front = spec.networks().next();
    let front = front.and_then(|(_, it)| it.floating_address());
    let is_at_router = host.is_empty() || front.is_some_and(|it| host.parse() == Ok(it));
    let mut by_hand = router.extra_context.values();
    if is_at_router
        && !router.ports().contains(&port)
        && by_hand.all(|value| value.parse() != Ok(port))
    {
        let reason = format!(
            "The endpoint's port, {port}, is not among them. Add it, or set controlPlaneEndpoint.port."
        );
        resolver.refuse("virtualRouter.listenerPorts", reason);
    }
}

fn check_declared<'a>(
    resolver: &mut Resolver<'_>,
    list: &str,
    entries: impl Iterator<Item = (&'a str, &'a str)>,
) {
    let mut names = Vec::new();
    for (index, (name, content)) in entries.enumerate() {
        if name.is_empty() || content.is_empty() {
            continue;
        }
        let field = format!("{list}[{index}]");
        if let Err(error) = check_name(name) {
            resolver.refuse(&field, error);
        } else if let Err(error) = Template::from_text(content) {
            resolver.refuse(&field, error);
        } else if names.contains(&name) {
            resolver.refuse(&field, "An earlier entry has the same name.");
        }
        names.push(name);
    }
}
