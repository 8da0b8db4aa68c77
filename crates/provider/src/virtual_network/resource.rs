//! Its calls.

use std::collections::BTreeSet;
use std::time::Duration;

use opennebula_client::{
    ClusterId, NetworkId, NetworkState, Object as Remote, Progress, Template, kind,
};
use tfplugin::{Attr, Diagnostic, Diagnostics, Object, Operation, Plan};

use super::model::Link;
use super::{Network, inline_ranges};
use crate::address_range::calls;
use crate::cloud::{Cx, Job};
use crate::failure::{Failure, Result};
use crate::shared::{Managed, codec, minutes, spare};

const DEFAULT_CLUSTER: ClusterId = ClusterId::new(0);
const IN_USE: &str = "Remove the NICs and reservations that use it and apply, then try again. To replace a network that is in use, give the new one another name and set `create_before_destroy` in its `lifecycle` block.";

impl Managed for Network {
    type Kind = kind::Network;

    const NAME: &'static str = "opennebula_virtual_network";
    const TIMEOUTS: &'static [(Operation, Duration)] = &[(Operation::Create, minutes(5))];
    const RESERVED: &'static [&'static str] =
        &["AUTOMATIC_VLAN_ID", "BRIDGE_TYPE", "OUTER_VLAN_ID"];

    fn name(&mut self) -> &mut Attr<String> {
        &mut self.name
    }

    fn render(&self) -> Template {
        let mut template = codec::encode(self);
        if self.reservation_vnet.is_set() {
            for (key, _) in codec::keyed(Link::schema()) {
                template.remove(key);
            }
        }
        template
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let mut refuse = |name: &str, is_wrong: bool, detail: &str| {
            diagnostics.extend(is_wrong.then(|| Diagnostic::invalid(name, detail)))
        };
        let Link { mtu, guest_mtu, .. } = &self.link;
        let has_first_address =
            self.reservation_first_ip.is_set() || self.reservation_first_ip6.is_set();
        let says_reservation =
            self.reservation_size.is_set() || self.reservation_ar_id.is_set() || has_first_address;
        refuse(
            "guest_mtu",
            guest_mtu
                .get()
                .zip(mtu.get())
                .is_some_and(|(guest, host)| guest > host),
            "It cannot be more than `mtu`. Each is 1500 unless set.",
        );
        refuse(
            "reservation_vnet",
            says_reservation && self.reservation_vnet.is_unset(),
            "A reservation needs the network to reserve from.",
        );
        refuse(
            "reservation_size",
            self.reservation_vnet.is_set() && self.reservation_size.is_unset(),
            "A reservation needs a size.",
        );
        refuse(
            "reservation_ar_id",
            has_first_address && self.reservation_ar_id.is_unset(),
            "A first address needs the ID of the range that it is in.",
        );
        refuse(
            "user",
            self.user.is_set() && self.access.owner.is_set() && self.user != self.access.owner,
            "It is another name for `owner`. Set only one.",
        );
        for range in self.ar.items() {
            range.addresses.validate(|_| "ar".into(), diagnostics);
        }
    }

    async fn plan(_: &Cx, plan: &mut Plan<Self>) -> Result<()> {
        let (config, planned) = (&plan.config.link, &plan.planned.link);
        let has_new_vlan = plan
            .prior
            .as_ref()
            .is_none_or(|prior| prior.link.vlan_id != planned.vlan_id);
        if config.automatic_vlan_id.is_true() && config.vlan_id.is_set() && has_new_vlan {
            return Err(
                Failure::new("Set either `vlan_id` or `automatic_vlan_id`, not both.")
                    .at("vlan_id"),
            );
        }
        let Some(prior) = &plan.prior else {
            return check_link(&plan.config);
        };
        if has_new_vlan && prior.link.automatic_vlan_id.is_true() {
            plan.replace.push("vlan_id".into());
        }
        // These say where a reservation starts. Once it is made, not saying so changes nothing.
        let Self {
            reservation_ar_id,
            reservation_first_ip,
            reservation_first_ip6,
            ..
        } = plan.config.clone();
        let choices = [
            ("reservation_ar_id", reservation_ar_id.is_unset()),
            ("reservation_first_ip", reservation_first_ip.is_unset()),
            ("reservation_first_ip6", reservation_first_ip6.is_unset()),
        ];
        choices
            .into_iter()
            .filter(|(_, is_unset)| *is_unset)
            .for_each(|(name, _)| spare(plan, name));
        Ok(())
    }

    async fn allocate(&mut self, job: &Job<'_>, mut template: Template) -> Result<NetworkId> {
        if let Some(parent) = self.reservation_vnet.value() {
            let mut request = Template::new().with("NAME", self.name.text());
            request.extend(self.reservation_size.get().map(|size| ("SIZE", size)));
            request.extend(self.reservation_ar_id.get().map(|range| ("AR_ID", range)));
            request.extend(self.reservation_first_ip.get().map(|ip| ("IP", ip)));
            request.extend(self.reservation_first_ip6.get().map(|ip| ("IP6", ip)));
            let _turn = job.exclusive(parent).await;
            return Self::allocate_named(job, self.name.text(), || {
                job.network_reserve(parent, &request)
            })
            .await;
        }
        if self.link.automatic_vlan_id.is_true() {
            template.set("AUTOMATIC_VLAN_ID", "YES");
        }
        let cluster = self.cluster_ids.get().and_then(BTreeSet::first).copied();
        Self::allocate_marked(job, &template, || job.network_allocate(&template, cluster)).await
    }

    async fn settle(&self, job: &Job<'_>, id: NetworkId) -> Result<Remote<kind::Network>> {
        let judge = |seen: Option<&Remote<kind::Network>>| match seen {
            None => Progress::Failed("it was deleted".into()),
            Some(network) if network.state() == NetworkState::Ready => {
                Progress::Done(network.clone())
            }
            Some(network) => match failure(network) {
                Some(reason) => Progress::Failed(reason),
                None => Progress::Pending(format!("it is in state {}", network.state())),
            },
        };
        Ok(job.wait(id, "to be ready", judge).await?)
    }

    async fn observe(&mut self, job: &Job<'_>, network: &Remote<kind::Network>) -> Result<()> {
        let (ranges, configured) = (network.ranges(), self.link.clone());
        *self = codec::decode(self, &network.template);
        self.security_groups = self.security_groups.value().unwrap_or_default().into();
        self.user = self.access.owner.clone();
        self.reservation_vnet = network.parent().into();
        let is_reservation = self.reservation_vnet.is_set();
        if is_reservation {
            self.link = configured;
        } else {
            self.link.physical_device = network.field("PHYDEV").into();
        }
        // A generated configuration must not spell out what a reservation cannot set.
        let is_shown = !is_reservation || !job.cx.is_unclaimed;
        self.link.bridge = network.field("BRIDGE").filter(|_| is_shown).into();
        self.link.vlan_id = network.field("VLAN_ID").filter(|_| is_shown).into();
        self.link.automatic_vlan_id =
            (is_shown && network.field("VLAN_ID_AUTOMATIC") == Some("1")).into();
        let clusters = BTreeSet::from_iter(network.clusters());
        let goes_without_saying =
            job.is_import() && (is_reservation || clusters == [DEFAULT_CLUSTER].into());
        self.cluster_ids = (!goes_without_saying).then_some(clusters).into();
        if job.is_import() && is_reservation {
            let first = ranges.first().map(|range| &range.attributes);
            self.reservation_size = first.and_then(|range| range.parsed("SIZE")).into();
            self.reservation_ar_id = first
                .and_then(|range| range.parsed("PARENT_NETWORK_AR_ID"))
                .into();
            self.reservation_first_ip = first.and_then(|range| range.get("IP")).into();
            self.reservation_first_ip6 = first.and_then(|range| range.get("IP6")).into();
        }
        self.ar = inline_ranges::observe(self.ar.items(), &ranges);
        self.hold_ips = self
            .hold_ips
            .items()
            .iter()
            .filter(|address| calls::is_held(&ranges, address))
            .cloned()
            .collect();
        Ok(())
    }

    async fn change(
        &mut self,
        job: &Job<'_>,
        network: &Remote<kind::Network>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        let mut fresh = Self::default();
        let prior = prior.unwrap_or(&mut fresh);
        let returns_to_default =
            prior.cluster_ids.is_set() && !job.cx.is_unclaimed && self.reservation_vnet.is_unset();
        if let Some(wanted) = self
            .cluster_ids
            .value()
            .or_else(|| returns_to_default.then(|| [DEFAULT_CLUSTER].into()))
        {
            let held = BTreeSet::from_iter(network.clusters());
            for cluster in wanted.difference(&held) {
                job.cluster_add_network(*cluster, network.id).await?;
            }
            for cluster in held.difference(&wanted) {
                job.cluster_remove_network(*cluster, network.id).await?;
            }
        }
        inline_ranges::change(job, network, &mut prior.ar, self.ar.items_mut()).await?;
        let [before, after] =
            [&prior.hold_ips, &self.hold_ips].map(|holds| Vec::from_iter(holds.items()));
        calls::hold(job, network.id, None, &before, &after).await?;
        if self.user.is_set() {
            self.access.owner = self.user.clone();
        }
        Ok(())
    }

    async fn delete(&self, job: &Job<'_>, network: &Remote<kind::Network>) -> Result<()> {
        if network.state() != NetworkState::LockDelete {
            calls::vacate(job, network.id, &network.ranges(), IN_USE).await?;
            job.delete(network.id).await?;
        }
        Self::wait_until_deleted(job, network.id, failure).await
    }
}

fn failure(network: &Remote<kind::Network>) -> Option<String> {
    let reason = network.error().unwrap_or("the driver gave no reason");
    network
        .state()
        .is_failure()
        .then(|| format!("it is in state {}: {reason}", network.state()))
}

/// What each driver needs of a new network.
fn check_link(network: &Network) -> Result<()> {
    let Link {
        r#type,
        bridge,
        physical_device,
        vlan_id,
        automatic_vlan_id,
        ..
    } = &network.link;
    let (driver, has_vlan) = (
        r#type.text(),
        !vlan_id.is_unset() || automatic_vlan_id.is_true() || automatic_vlan_id.is_unknown(),
    );
    let (name, needs) = match driver {
        "dummy" if bridge.is_unset() => ("bridge", "`bridge`"),
        "802.1Q" | "vxlan" if physical_device.is_unset() => {
            ("physical_device", "`physical_device`")
        }
        "802.1Q" | "vxlan" if !has_vlan => ("vlan_id", "`vlan_id` or `automatic_vlan_id`"),
        _ => return Ok(()),
    };
    Err(Failure::new(format!("A network of type {driver} needs {needs}.")).at(name))
}
