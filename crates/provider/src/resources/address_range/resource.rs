//! The calls that manage an address range. A range is a part of a network, not an object in a pool.

use opennebula_client::{NetworkId, Object, Vector, Version, kind};
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path, Plan, Resource};

use super::{AddressRange, calls};
use crate::arguments::parse_id;
use crate::framework::in_use::InUseRetry;
use crate::framework::{
    Context, Failure, Operation, Provider, Result, Timeouts, checks, codec, marker, minutes, pairs,
};

/// The note that holds the range's marker.
const MARKER: &str = "marker";

/// The official provider has no argument for this attribute, so `custom` may set it too.
const GROUPS: &str = "SECURITY_GROUPS";

/// What the server works out for a range.
const DERIVED: [&str; 14] = [
    "AR_ID",
    "ALLOCATED",
    "IP_END",
    "IP6_END",
    "IP6_GLOBAL",
    "IP6_GLOBAL_END",
    "IP6_ULA",
    "IP6_ULA_END",
    "MAC_END",
    "NEXT_INDEX",
    "PARENT_NETWORK_AR_ID",
    "USED_LEASES",
    "PORT_END",
    marker::KEY,
];

type Found = (Object<kind::Network>, opennebula_client::AddressRange);

impl Resource for AddressRange {
    type Provider = Provider;
    type Model = Self;

    const NAME: &'static str = "opennebula_virtual_network_address_range";
    const IDENTITY: &'static [&'static str] = &["virtual_network_id", "id"];
    const TIMEOUTS: Timeouts = &[(Create, minutes(5)), (Delete, minutes(5))];

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        config.addresses.validate(|name| name.into(), diagnostics);
        let is_free =
            |key: &str| is_custom(key) || (key == GROUPS && config.security_groups.is_unset());
        for (key, _) in pairs(&config.custom).filter(|(key, _)| !is_free(&key.to_uppercase())) {
            let detail = "The server or another argument sets this attribute.";
            diagnostics.push(Diagnostic::invalid(Path::from("custom").key(key), detail));
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> tfplugin::Result<()> {
        if plan.prior.is_none() && plan.planned.shared.is_true() && cx.provider.is_reachable() {
            let supported = async {
                Operation::new(cx)?
                    .require_version(Version::new(7, 2), "shared")
                    .await
            };
            return supported
                .await
                .map_err(|failure| plan.planned.explain("plan", failure));
        }
        Ok(())
    }

    async fn create(cx: &Context, planned: &mut Self) -> tfplugin::Result<()> {
        planned
            .add(cx)
            .await
            .map_err(|failure| planned.explain("create", failure))
    }

    async fn read(cx: &Context, expected: &Self) -> tfplugin::Result<Option<Self>> {
        expected
            .observe(cx)
            .await
            .map_err(|failure| expected.explain("read", failure))
    }

    async fn update(cx: &Context, prior: &mut Self, planned: &mut Self) -> tfplugin::Result<()> {
        planned
            .change(cx, prior)
            .await
            .map_err(|failure| prior.explain("update", failure))
    }

    async fn delete(cx: &Context, prior: &Self) -> tfplugin::Result<()> {
        prior
            .remove(cx)
            .await
            .map_err(|failure| prior.explain("delete", failure))
    }

    async fn import(_: &Context, id: &str) -> tfplugin::Result<Self> {
        let ids = id.split_once(':').and_then(|(network, range)| {
            Some((parse_id(network).ok()?, parse_id::<u32>(range).ok()?))
        });
        let (network, range): (NetworkId, _) = ids.ok_or_else(|| {
            Failure::new(format!(
                "{id:?} is not of the form NETWORK_ID:RANGE_ID, such as \"7:0\"."
            ))
            .explain("import", "the address range")
        })?;
        let mut model = Self {
            virtual_network_id: network.into(),
            ..Self::default()
        };
        model.identity.id = range.to_string().into();
        Ok(model)
    }
}

fn is_custom(key: &str) -> bool {
    !DERIVED.contains(&key) && !codec::keyed(AddressRange::schema()).any(|(taken, _)| taken == key)
}

impl AddressRange {
    fn explain(&self, verb: &str, failure: Failure) -> Diagnostic {
        let range = self
            .identity
            .id
            .as_str()
            .map_or("an address range".to_owned(), |id| {
                format!("address range {id}")
            });
        let network = self
            .virtual_network_id
            .get()
            .map(|id| format!(" of virtual network {id}"));
        failure.explain(verb, range + &network.unwrap_or_default())
    }

    fn network(&self) -> Result<NetworkId> {
        self.virtual_network_id
            .value()
            .ok_or_else(|| Failure::new("`virtual_network_id` is not set."))
    }

    fn encode(&self) -> Vector {
        let mut range = codec::encode_vector(
            "AR",
            &Self {
                addresses: Default::default(),
                ..self.clone()
            },
        );
        range.extend(self.addresses.encode().iter());
        range.extend(pairs(&self.custom));
        range
    }

    fn holds(&self) -> Vec<&String> {
        self.hold_ips.get().into_iter().flatten().collect()
    }

    /// The server reuses the last ID, so the range there must be shown to be ours.
    async fn locate(&self, op: &Operation<'_>) -> Result<Option<Found>> {
        let Some(network) = op.look(self.network()?).await? else {
            return Ok(None);
        };
        let range = network.range(self.identity.parse()?).filter(|range| {
            match (
                op.cx.note::<String>(MARKER),
                range.attributes.get(marker::KEY),
            ) {
                (Some(ours), Some(held)) => ours == held,
                // Any tool that edits a range drops the attributes that it does not know.
                _ => self.addresses.starts(&range.attributes),
            }
        });
        Ok(range.map(|range| (network, range)))
    }

    async fn add(&mut self, cx: &Context) -> Result<()> {
        let (op, network, mark) = (Operation::new(cx)?, self.network()?, marker::fresh());
        let _guard = op.exclusive(network).await;
        let range = calls::add(&op, network, self.encode(), &mark).await?;
        self.identity.id = range.id.to_string().into();
        cx.set_note(MARKER, mark);
        calls::hold(&op, network, Some(range.id), &[], &self.holds()).await
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Self>> {
        let op = Operation::new(cx)?;
        let Some((_, range)) = self.locate(&op).await? else {
            return Ok(None);
        };
        let held: Self = codec::decode_vector(&range.attributes);
        let custom = range.attributes.iter().filter(|(key, value)| {
            if op.is_import() {
                is_custom(key) && checks::is_importable(key, value)
            } else {
                is_custom(key) || *key == GROUPS
            }
        });
        let held_ips: Attr<_> = calls::held_addresses(&range).collect();
        let ours = self
            .holds()
            .into_iter()
            .filter(|address| calls::is_held(std::slice::from_ref(&range), address));
        Ok(Some(Self {
            identity: self.identity.clone(),
            virtual_network_id: self.virtual_network_id,
            addresses: self.addresses.observe(&range.attributes),
            custom: custom
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
            hold_ips: if op.is_import() {
                held_ips.clone()
            } else {
                ours.cloned().collect()
            },
            held_ips,
            ..held
        }))
    }

    async fn change(&self, cx: &Context, prior: &Self) -> Result<()> {
        let (op, network) = (Operation::new(cx)?, self.network()?);
        let _guard = op.exclusive(network).await;
        let (_, range) = prior.locate(&op).await?.ok_or_else(|| {
            Failure::new("It was removed after the plan was made.")
                .advise("Apply again to create it anew.")
        })?;
        // A hold past the new end would block a shrink, and one past the old end needs the growth.
        let (before, after) = (prior.holds(), self.holds());
        let kept: Vec<_> = after
            .iter()
            .copied()
            .filter(|address| before.contains(address))
            .collect();
        calls::hold(&op, network, Some(range.id), &before, &kept).await?;
        calls::update(&op, network, &range, &prior.encode(), &self.encode()).await?;
        calls::hold(&op, network, Some(range.id), &[], &after).await
    }

    async fn remove(&self, cx: &Context) -> Result<()> {
        let (mut op, mut patience) = (Operation::new(cx)?, InUseRetry::new());
        while let Err(failure) = self.try_to_remove(&op).await {
            patience.wait(&mut op, failure).await?;
        }
        Ok(())
    }

    async fn try_to_remove(&self, op: &Operation<'_>) -> Result<()> {
        let _guard = op.exclusive(self.network()?).await;
        match self.locate(op).await? {
            Some((network, range)) => calls::remove(op, &network, &range).await,
            None => Ok(()),
        }
    }
}
