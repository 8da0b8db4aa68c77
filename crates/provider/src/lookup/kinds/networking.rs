//! Networks, their ranges, security groups and routers.

use opennebula_client::{NetworkId, Object as Remote, Vector, kind};
use tfplugin::{Attr, Object, Value};

use super::forget;
use crate::cloud::Job;
use crate::failure::Result;
use crate::lookup::candidate::Span;
use crate::lookup::subject::{Plural, from_pool};
use crate::lookup::{Candidate, Standing, Subject};
use crate::shared::codec;

pub const NETWORK: &str = "opennebula_virtual_network";
pub const ROUTER: &str = "opennebula_virtual_router";
const ADDRESSES: &[&str] = &["cidr", "ip_version", "gateway"];
const GATEWAYS: [&str; 2] = ["GATEWAY", "GATEWAY6"];

pub fn subjects() -> Vec<Subject> {
    let networks = Subject {
        plural: Some(Plural {
            name: "opennebula_virtual_networks",
            attribute: "virtual_networks",
            sort_keys: &["id", "name"],
            order: None,
        }),
        tidy: tidy_network,
        ..Subject::pooled::<kind::Network>(NETWORK, |job, age| {
            from_pool(job, age, |it| [network(it)])
        })
    };
    let ranges = Subject {
        plural: Some(Plural {
            name: "opennebula_virtual_network_address_ranges",
            attribute: "address_ranges",
            sort_keys: &[],
            order: None,
        }),
        amend: Some(|job, range, state| Box::pin(complete_range(job, range, state))),
        tidy: |range| {
            if range.get("ip4").as_str().is_some_and(|ip| !ip.is_empty()) {
                range.set("mac", Value::Null);
            }
        },
        ..Subject::part(
            "opennebula_virtual_network_address_range",
            "address range",
            NETWORK,
            |job, age| from_pool(job, age, ranges),
        )
    };
    vec![
        Subject::pooled::<kind::SecurityGroup>("opennebula_security_group", |job, age| {
            from_pool(job, age, |group: &Remote<kind::SecurityGroup>| {
                [Candidate::of(group).standing_if(group.id.get() == 0, Standing::BuiltIn)]
            })
        })
        .with_lookup(),
        networks
            .with_lookup()
            .offering(ADDRESSES)
            .offering(&["cluster_id", "state_name"]),
        ranges
            .with_lookup()
            .offering(ADDRESSES)
            .offering(&["id", "virtual_network_id"])
            .with_facts::<RangeFacts>(),
        Subject::pooled::<kind::NetworkTemplate>(
            "opennebula_virtual_network_template",
            |job, age| {
                from_pool(job, age, |it: &Remote<kind::NetworkTemplate>| {
                    [Candidate::of(it)]
                })
            },
        ),
        Subject::pooled::<kind::Router>(ROUTER, |job, age| {
            from_pool(job, age, |router: &Remote<kind::Router>| {
                [Candidate::of(router)]
            })
        }),
        Subject::part(
            "opennebula_virtual_router_nic",
            "router NIC",
            ROUTER,
            |job, age| from_pool(job, age, router_nics),
        ),
    ]
}

fn network(network: &Remote<kind::Network>) -> Candidate {
    let ranges = network.ranges();
    let own = GATEWAYS
        .into_iter()
        .filter_map(|key| network.template.get(key));
    let of_ranges = ranges
        .iter()
        .flat_map(|range| gateways(network, &range.attributes));
    Candidate {
        states: vec![network.state().to_string()],
        spans: ranges
            .iter()
            .flat_map(|range| Span::all_of(&range.attributes))
            .collect(),
        gateways: own
            .filter(|gateway| !gateway.is_empty())
            .map(str::to_owned)
            .chain(of_ranges)
            .collect(),
        ..Candidate::of(network)
    }
}

fn tidy_network(state: &mut Value) {
    if *state.get("automatic_vlan_id") == true.into() {
        state.set("vlan_id", Value::Null);
    }
    let bridge = format!("onebr{}", state.get("id").as_str().unwrap_or_default());
    forget(state, "bridge", bridge);
    forget(state, "security_groups", Value::List(vec![0.into()]));
    // It is another name for `owner`.
    state.set("user", Value::Null);
}

/// A range's own gateways, or else its network's.
fn gateways(network: &Remote<kind::Network>, range: &Vector) -> Vec<String> {
    let gateway = |key| range.get(key).or(network.template.get(key));
    let given = GATEWAYS.into_iter().filter_map(gateway);
    given
        .filter(|gateway| !gateway.is_empty())
        .map(str::to_owned)
        .collect()
}

#[derive(Clone, Default, Object)]
struct RangeFacts {
    /// Its ID within the network.
    #[output]
    id: Attr<String>,
    /// Its last IPv4 address.
    #[output(key = "IP_END")]
    ip4_end: Attr<String>,
    /// Its last static IPv6 address.
    #[output(key = "IP6_END")]
    ip6_end: Attr<String>,
    /// Its first global IPv6 address.
    #[output(key = "IP6_GLOBAL")]
    ip6_global: Attr<String>,
    /// Its last global IPv6 address.
    #[output(key = "IP6_GLOBAL_END")]
    ip6_global_end: Attr<String>,
    /// Its first unique local IPv6 address.
    #[output(key = "IP6_ULA")]
    ip6_ula: Attr<String>,
    /// Its last unique local IPv6 address.
    #[output(key = "IP6_ULA_END")]
    ip6_ula_end: Attr<String>,
    /// Its last MAC address.
    #[output(key = "MAC_END")]
    mac_end: Attr<String>,
}

fn ranges(network: &Remote<kind::Network>) -> Vec<Candidate> {
    let whole = Candidate::of(network);
    let candidate = |range: opennebula_client::AddressRange| {
        let facts = RangeFacts {
            id: range.id.to_string().into(),
            ..RangeFacts::default()
        };
        let candidate = Candidate {
            id: range.id,
            spans: Span::all_of(&range.attributes),
            gateways: gateways(network, &range.attributes),
            facts: facts.to_value(),
            ..whole.part(
                format!("{}:{}", network.id, range.id),
                &format!("range {}", range.id),
            )
        };
        // A reservation's ranges come and go with it.
        candidate.standing_if(network.parent().is_some(), Standing::Foreign)
    };
    network.ranges().into_iter().map(candidate).collect()
}

/// Adds where the range ends, which only the network's own description says.
async fn complete_range(job: &Job<'_>, candidate: &Candidate, state: &mut Value) -> Result<()> {
    let network = job
        .info(NetworkId::new(candidate.parent.unwrap_or_default()))
        .await?;
    if let Some(range) = network.range(candidate.id) {
        let ends = codec::decode_vector::<RangeFacts>(&range.attributes).to_value();
        ends.entries()
            .for_each(|(name, value)| state.set(name, value.clone()));
    }
    // The official lookups give these keys in lower case.
    let custom = state
        .get("custom")
        .entries()
        .map(|(key, value)| (key.to_lowercase(), value.clone()));
    state.set("custom", Value::Map(custom.collect()));
    Ok(())
}

fn router_nics(router: &Remote<kind::Router>) -> Vec<Candidate> {
    let whole = Candidate::of(router);
    let ids = router
        .template
        .vectors("NIC")
        .filter_map(|nic| nic.get("NIC_ID"));
    ids.map(|id| whole.part(format!("{}:{id}", router.id), &format!("nic {id}")))
        .collect()
}
