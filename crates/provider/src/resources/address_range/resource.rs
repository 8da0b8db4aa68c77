//! The calls that manage an address range. A range is a part of a network, not an object in a pool.

use opennebula_client::{NetworkId, Object, Vector, kind};
use opennebula_runtime::{marker, rollout};
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path, Plan};

use super::{AddressRange, calls};
use crate::arguments::lock;
use crate::arguments::{firewall, parse_id, warn_of_kept_nics};
use crate::framework::{
    Context, Failure, Operation, Result, Timeouts, checks, codec, minutes, pairs,
};
use crate::resources::sub_resource::{SubResource, removed_meanwhile};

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

impl SubResource for AddressRange {
    const NAME: &'static str = "opennebula_virtual_network_address_range";
    const IDENTITY: &'static [&'static str] = &["virtual_network_id", "id"];
    const TIMEOUTS: Timeouts = &[(Create, minutes(5)), (Delete, minutes(5))];

    fn subject(&self) -> String {
        let range = match self.identity.id.as_str() {
            Some(id) => format!("address range {id}"),
            None => "an address range".to_owned(),
        };
        match self.virtual_network_id.get() {
            Some(network) => format!("{range} of virtual network {network}"),
            None => range,
        }
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        self.addresses.validate(|name| name.into(), diagnostics);
        let is_free =
            |key: &str| is_custom(key) || (key == GROUPS && self.security_groups.is_unset());
        for (key, _) in pairs(&self.custom).filter(|(key, _)| !is_free(&key.to_uppercase())) {
            let detail = "The server or another argument sets this attribute.";
            diagnostics.push(Diagnostic::invalid(Path::from("custom").key(key), detail));
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        if let Some(prior) = &plan.prior
            && prior.security_groups != plan.planned.security_groups
            && plan.replace.is_empty()
            && cx.provider.is_reachable()
            && let Some((_, range)) = prior.locate(&Operation::new(cx)?).await?
        {
            warn_of_kept_nics(cx, "security_groups", &rollout::holders(&range));
        }
        Ok(())
    }

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
        let network = self.network()?;
        let is_unlocked = |it: Object<_>| !lock::forbids_changes(&it);
        if prior.is_none() && op.look_in_turn(op, network).await?.is_some_and(is_unlocked) {
            return self.add_in_turns(op, network).await;
        }
        let _guard = op.exclusive(network).await;
        let held = op.info(network).await?;
        match prior {
            None => lock::lifted(op, &held, self.add(op, network)).await,
            Some(prior) => lock::lifted(op, &held, self.change(op, network, prior)).await,
        }
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        let network = op.look_in_turn(op, self.network()?).await?;
        let Some((network, range)) = self.locate_in(op, network)? else {
            return Ok(None);
        };
        let (named, driver) = (
            self.security_groups.value().unwrap_or_default(),
            range.attributes.get("VN_MAD").or(network.driver()),
        );
        firewall::warn_if_unenforced(op.cx, self.subject(), named, driver.unwrap_or_default());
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

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        let network = op.look_in_turn(op, self.network()?).await?;
        let _guard = op.exclusive(self.network()?).await;
        match self.locate_in(op, network)? {
            Some((network, range)) => {
                lock::check_unlocked(&network)?;
                calls::remove(op, &network, &range).await
            }
            None => Ok(()),
        }
    }

    fn from_import_id(_: &Context, id: &str) -> Result<Self> {
        let ids = id.split_once(':').and_then(|(network, range)| {
            Some((parse_id(network).ok()?, parse_id::<u32>(range).ok()?))
        });
        let (network, range): (NetworkId, _) = ids.ok_or_else(|| {
            Failure::new(format!(
                "{id:?} is not of the form NETWORK_ID:RANGE_ID, such as \"7:0\"."
            ))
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

    async fn locate(&self, op: &Operation<'_>) -> Result<Option<Found>> {
        self.locate_in(op, op.look_at_whole(self.network()?).await?)
    }

    /// The server reuses the last ID, so the range there must be shown to be ours.
    fn locate_in(
        &self,
        op: &Operation<'_>,
        network: Option<Object<kind::Network>>,
    ) -> Result<Option<Found>> {
        let Some(network) = network else {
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

    async fn add(&mut self, op: &Operation<'_>, network: NetworkId) -> Result<()> {
        let mark = marker::fresh();
        let range = calls::add(op, network, self.encode(), &mark).await?;
        self.record(op, range.id, mark);
        calls::hold_free(op, network, Some(range.id), &self.holds()).await
    }

    /// Gives up the network between its steps, so that ranges which are added together share their reads of it.
    async fn add_in_turns(&mut self, op: &Operation<'_>, network: NetworkId) -> Result<()> {
        let mark = marker::fresh();
        let guard = op.exclusive(network).await;
        calls::send(op, network, self.encode(), &mark).await?;
        drop(guard);
        let read = |client| async move { op.look_in_turn(&client, network).await };
        let range = calls::added(op, network, &mark, read).await?;
        self.record(op, range.id, mark);
        let _guard = op.exclusive(network).await;
        calls::hold_free(op, network, Some(range.id), &self.holds()).await
    }

    fn record(&mut self, op: &Operation<'_>, id: u32, mark: String) {
        self.identity.id = id.to_string().into();
        op.cx.set_note(MARKER, mark);
    }

    async fn change(&self, op: &Operation<'_>, network: NetworkId, prior: &Self) -> Result<()> {
        let (_, range) = prior.locate(op).await?.ok_or_else(removed_meanwhile)?;
        // A hold past the new end would block a shrink, and one past the old end needs the growth.
        let (before, after) = (prior.holds(), self.holds());
        let kept: Vec<_> = after
            .iter()
            .copied()
            .filter(|address| before.contains(address))
            .collect();
        calls::hold(op, network, Some(range.id), &before, &kept).await?;
        calls::update(op, network, &range, &prior.encode(), &self.encode()).await?;
        calls::hold(op, network, Some(range.id), &[], &after).await
    }
}
