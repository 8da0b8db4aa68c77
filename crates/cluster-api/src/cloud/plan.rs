//! What a cluster's spec comes to, found out before anything is made.

use opennebula_client::{Object, Template, check_name, kind};
use opennebula_runtime::text::is_yes;

use super::blueprint::check_context;
use super::resolver::Resolver;
use crate::api::{
    ClusterNetwork, FailureDomain, FailureDomainAttributes, ONEClusterSpec, ResolvedCluster,
    template_reference,
};
use crate::problem::Result;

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
            let found = resolver
                .one::<kind::Network, _>(field, &given.network)
                .await;
            found.map(|network| Some(network?.id.get()))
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
