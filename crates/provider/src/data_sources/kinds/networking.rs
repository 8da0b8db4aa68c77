//! Networks, their ranges, security groups and routers.

use std::net::Ipv4Addr;

use opennebula_client::{NetworkId, Object, Vector, kind};
use opennebula_runtime::filter::Candidate;
use opennebula_runtime::marker;
use tfplugin::{Attr, Model, Value};

use super::forget;
use crate::data_sources::kind::{Plural, from_pool};
use crate::data_sources::{Entry, LookupKind, Ownership};
use crate::framework::{Operation, Result, codec};

pub const NETWORK: &str = "opennebula_virtual_network";
pub const ROUTER: &str = "opennebula_virtual_router";
const ADDRESSES: &[&str] = &["cidr", "ip_version", "gateway"];

pub fn lookup_kinds() -> Vec<LookupKind> {
    let networks = LookupKind {
        plural: Some(Plural {
            name: "opennebula_virtual_networks",
            attribute: "virtual_networks",
            sort_keys: &["id", "name"],
            order: None,
            amend: |_| {},
        }),
        nullable: &["mtu"],
        // The resource's default must not stand in for the fact.
        amend: Some(|_, _, state| {
            state.set("mtu", Value::Null);
            Box::pin(async { Ok(()) })
        }),
        tidy: tidy_network,
        ..LookupKind::pooled::<kind::Network>(NETWORK, |op, freshness| {
            from_pool(op, freshness, network)
        })
    };
    let ranges = LookupKind {
        plural: Some(Plural {
            name: "opennebula_virtual_network_address_ranges",
            attribute: "address_ranges",
            sort_keys: &[],
            order: None,
            amend: |_| {},
        }),
        amend: Some(|op, range, state| Box::pin(complete_range(op, range, state))),
        tidy: tidy_range,
        ..LookupKind::part(
            "opennebula_virtual_network_address_range",
            "address range",
            NETWORK,
            |op, freshness| from_pool(op, freshness, ranges),
        )
    };
    vec![
        LookupKind::pooled::<kind::SecurityGroup>("opennebula_security_group", |op, freshness| {
            from_pool(op, freshness, |group: &Object<kind::SecurityGroup>| {
                [Entry::of(group).ownership_if(group.id.get() == 0, Ownership::BuiltIn)]
            })
        })
        .with_data_source(),
        networks
            .with_data_source()
            .offering(ADDRESSES)
            .offering(&["cluster_id", "state_name"])
            .with_facts::<NetworkFacts>(),
        ranges
            .with_data_source()
            .offering(ADDRESSES)
            .offering(&["id", "virtual_network_id"])
            .with_facts::<RangeFacts>(),
        LookupKind::pooled::<kind::NetworkTemplate>(
            "opennebula_virtual_network_template",
            |op, freshness| {
                from_pool(op, freshness, |it: &Object<kind::NetworkTemplate>| {
                    [Entry::of(it)]
                })
            },
        ),
        LookupKind::pooled::<kind::Router>(ROUTER, |op, freshness| {
            from_pool(op, freshness, |router: &Object<kind::Router>| {
                [Entry::of(router)]
            })
        }),
        LookupKind::part(
            "opennebula_virtual_router_nic",
            "router NIC",
            ROUTER,
            |op, freshness| from_pool(op, freshness, router_nics),
        ),
    ]
}

#[derive(Clone, Default, Model)]
struct NetworkFacts {
    /// The MTU on hosts, if it sets one.
    #[output(key = "MTU")]
    mtu: Attr<i64>,
}

fn network(network: &Object<kind::Network>) -> [Entry; 1] {
    let facts = codec::decode(&NetworkFacts::default(), &network.template);
    [Entry::from(Candidate::network(network)).with_facts(&facts)]
}

/// Unless it is given one, a range's first MAC address ends in its first IPv4 address.
fn tidy_range(state: &mut Value) {
    let text = |name| state.get(name).as_str().unwrap_or_default();
    if let Ok(ip) = text("ip4").parse::<Ipv4Addr>()
        && text("mac").ends_with(&ip.octets().map(|byte| format!(":{byte:02x}")).concat())
    {
        state.set("mac", Value::Null);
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

#[derive(Clone, Default, Model)]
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

fn ranges(network: &Object<kind::Network>) -> Vec<Entry> {
    let entry = |range: Candidate| {
        let facts = RangeFacts {
            id: range.id.to_string().into(),
            ..RangeFacts::default()
        };
        // A reservation's ranges come and go with it.
        Entry::from(range)
            .with_facts(&facts)
            .ownership_if(network.parent().is_some(), Ownership::Foreign)
    };
    Candidate::address_ranges(network)
        .into_iter()
        .map(entry)
        .collect()
}

/// Adds where the range ends, which only the network's own description says.
async fn complete_range(op: &Operation<'_>, entry: &Entry, state: &mut Value) -> Result<()> {
    let network = op.look_at_whole(NetworkId::new(entry.parent.unwrap_or_default()));
    if let Some(range) = network.await?.and_then(|it| it.range(entry.id)) {
        let ends = codec::decode_vector::<RangeFacts>(&range.attributes).to_value();
        ends.entries()
            .for_each(|(name, value)| state.set(name, value.clone()));
    }
    // The official data sources give these keys in lower case.
    let custom = state
        .get("custom")
        .entries()
        .map(|(key, value)| (key.to_lowercase(), value.clone()));
    state.set("custom", Value::Map(custom.collect()));
    Ok(())
}

fn router_nics(router: &Object<kind::Router>) -> Vec<Entry> {
    let whole = Entry::of(router);
    let entry = |nic: &Vector| {
        let id = nic.get("NIC_ID")?;
        let mut part = whole.part(format!("{}:{id}", router.id), &format!("nic {id}"));
        part.marker = nic.get(marker::KEY).map(str::to_owned);
        Some(part.into())
    };
    router.template.vectors("NIC").filter_map(entry).collect()
}
