//! The calls that manage a virtual network.

use opennebula_client::{NetworkId, NetworkState, Object, Template, UpdateMode, kind};
use opennebula_runtime::rollout::{change_network, changed_keys, members, resend_network};
use opennebula_runtime::{conditions, create, wait};
use tfplugin::Operation::{Create, Update};
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Plan};

use super::driver::{check_driver, check_link};
use super::model::{Link, ReservedRange};
use super::{Network, defaults, inline_ranges, reserved_ranges, rollout};
use crate::arguments::{clusters, firewall, warn_of_idle_driver};
use crate::framework::{Context, Failure, Operation, Result, Timeouts, codec, minutes};
use crate::resources::address_range::calls;
use crate::resources::pool_resource::PoolResource;

const IN_USE: &str = "Remove the NICs and reservations that use it and apply, then try again. To replace a network that is in use, give the new one another name and set `create_before_destroy` in its `lifecycle` block.";

impl PoolResource for Network {
    type Kind = kind::Network;

    const NAME: &'static str = "opennebula_virtual_network";
    const TIMEOUTS: Timeouts = &[(Create, minutes(5)), (Update, minutes(60))];
    const RESERVED: &'static [&'static str] = &["AUTOMATIC_VLAN_ID", "BRIDGE_TYPE", "TEMPLATE_ID"];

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
        if self.template_id.is_set() {
            template.retain(|attribute| {
                Link::inherited().all(|member| member.key != Some(attribute.name()))
            });
        }
        template
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        let mut refuse = |name: &str, is_wrong: bool, detail: &str| {
            if is_wrong {
                diagnostics.push(Diagnostic::invalid(name, detail));
            }
        };
        let Link { mtu, guest_mtu, .. } = &self.link;
        let has_first_address =
            self.reservation_first_ip.is_set() || self.reservation_first_ip6.is_set();
        let says_reservation = self.reservation_size.is_set()
            || self.reservation_ar_id.is_set()
            || has_first_address
            || !self.reservation_range.items().is_empty();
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
        for range in self.reservation_range.items() {
            refuse(
                "reservation_range",
                (range.first_ip.is_set() || range.first_ip6.is_set()) && range.ar_id.is_unset(),
                "A first address needs the `ar_id` of the range that it is in.",
            );
        }
        refuse(
            "outer_vlan_id",
            self.link.outer_vlan_id.is_set() && self.link.automatic_outer_vlan_id.is_true(),
            "Set either `outer_vlan_id` or `automatic_outer_vlan_id`, not both.",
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

    fn upgrade(state: &mut serde_json::Map<String, serde_json::Value>) {
        super::upgrade::upgrade(state);
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
        check_driver(
            cx,
            plan.prior.as_ref().map(|prior| &prior.link.r#type),
            &plan.planned.link.r#type,
        )
        .await?;
        if let Some(prior) = &plan.prior {
            defaults::restore(cx, prior, &plan.config, &mut plan.planned).await?;
        }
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
            return check_link(&plan.config.link);
        };
        if has_new_vlan && prior.link.automatic_vlan_id.is_true() {
            plan.replace.push("vlan_id".into());
        }
        let (before, after) = (prior.reservation_size, plan.planned.reservation_size);
        if after.is_unknown() || after.get().is_some_and(|size| Some(size) < before.get()) {
            plan.replace.push("reservation_size".into());
        }
        rollout::plan(cx, plan).await
    }

    async fn allocate(&mut self, op: &Operation<'_>, mut template: Template) -> Result<NetworkId> {
        if let Some(parent) = self.reservation_vnet.value() {
            let first = ReservedRange {
                size: self.reservation_size,
                ar_id: self.reservation_ar_id,
                first_ip: self.reservation_first_ip.clone(),
                first_ip6: self.reservation_first_ip6.clone(),
                ..ReservedRange::default()
            };
            let request = first.request().with("NAME", self.name.text());
            let _guard = op.exclusive(parent).await;
            let _turn = op.cx.provider.lease_turns.to_ask().await;
            return Ok(create::once_named(op, self.name.text(), || {
                op.network_reserve(parent, &request)
            })
            .await?);
        }
        if self.link.automatic_vlan_id.is_true() {
            template.set("AUTOMATIC_VLAN_ID", "YES");
        }
        if self.link.automatic_outer_vlan_id.is_true() {
            template.set("AUTOMATIC_OUTER_VLAN_ID", "YES");
        }
        if let Some(source) = self.template_id.value() {
            let name = self.name.text();
            return Ok(create::once_marked(op, &template, || {
                op.network_template_instantiate(source, name, &template)
            })
            .await?);
        }
        let cluster = clusters::first(&self.cluster_ids);
        Ok(create::once_marked(op, &template, || op.network_allocate(&template, cluster)).await?)
    }

    async fn wait_until_ready(
        &self,
        op: &Operation<'_>,
        id: NetworkId,
    ) -> Result<Object<kind::Network>> {
        Ok(wait::until(op, id, "to be ready", conditions::network_ready).await?)
    }

    async fn observe(&mut self, op: &Operation<'_>, network: &Object<kind::Network>) -> Result<()> {
        let (ranges, configured) = (network.ranges(), self.link.clone());
        let named = self.security_groups.value().unwrap_or_default();
        firewall::warn_if_unenforced(op.cx, network, named, network.driver().unwrap_or_default());
        self.rollout = rollout::observe(op.cx, network);
        *self = codec::decode(self, &network.template);
        self.security_groups = self.security_groups.value().unwrap_or_default().into();
        self.user = self.access.owner.clone();
        self.reservation_vnet = network.parent().into();
        let is_reservation = self.reservation_vnet.is_set();
        if is_reservation {
            self.link = configured;
        } else {
            self.link.physical_device = network.field("PHYDEV").into();
            let is_automatic = network.field("OUTER_VLAN_ID_AUTOMATIC") == Some("1");
            self.link.automatic_outer_vlan_id = is_automatic.into();
            self.link.outer_vlan_id = if !is_automatic {
                network.field("OUTER_VLAN_ID").into()
            } else {
                Attr::Unset
            };
            if self.template_id.is_set() {
                let (mut link, configured) = (self.link.to_value(), configured.to_value());
                for member in Link::inherited() {
                    link.set(member.name, configured.get(member.name).clone());
                }
                self.link = Link::from_value(&link);
            }
        }
        // A generated configuration must not spell out what a reservation cannot set.
        let is_shown = !is_reservation || !op.cx.is_imported;
        self.link.bridge = if is_shown {
            network.field("BRIDGE").into()
        } else {
            Attr::Unset
        };
        self.link.vlan_id = if is_shown {
            network.field("VLAN_ID").into()
        } else {
            Attr::Unset
        };
        self.link.automatic_vlan_id =
            (is_shown && network.field("VLAN_ID_AUTOMATIC") == Some("1")).into();
        self.cluster_ids = clusters::observe(op, network);
        self.reservation_range = reserved_ranges::observe(self.reservation_range.items(), &ranges);
        if op.is_import() && is_reservation {
            let mut reserved = ranges.iter().map(ReservedRange::of);
            let first = reserved.next().unwrap_or_default();
            (self.reservation_size, self.reservation_ar_id) = (first.size, first.ar_id);
            (self.reservation_first_ip, self.reservation_first_ip6) =
                (first.first_ip, first.first_ip6);
            self.reservation_range = reserved.collect();
            self.cluster_ids = Attr::Unset;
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

    async fn write_template(
        op: &Operation<'_>,
        network: &Object<kind::Network>,
        template: &Template,
        mode: UpdateMode,
    ) -> Result<()> {
        change_network(op, network, template, mode).await?;
        let is_changed = changed_keys(&network.template, template, mode);
        warn_of_idle_driver(
            op.cx,
            network.field("VN_MAD"),
            &members(network),
            is_changed,
        );
        Ok(())
    }

    async fn change(
        &mut self,
        op: &Operation<'_>,
        network: &Object<kind::Network>,
        prior: Option<&mut Self>,
    ) -> Result<()> {
        if prior.is_some() && self.rollout.is_planned_again() {
            resend_network(op, network.id).await?;
        }
        let mut fresh = Self::default();
        let prior = prior.unwrap_or(&mut fresh);
        let join = |cluster| op.cluster_add_network(cluster, network.id);
        let leave = |cluster| op.cluster_remove_network(cluster, network.id);
        if self.reservation_vnet.is_unset() {
            clusters::change(
                op,
                network,
                [&prior.cluster_ids, &self.cluster_ids],
                join,
                leave,
            )
            .await?;
        }
        reserved_ranges::change(
            op,
            network,
            &mut prior.reservation_range,
            self.reservation_range.items_mut(),
        )
        .await?;
        if prior.reservation_size.is_set() && prior.reservation_size != self.reservation_size {
            reserved_ranges::grow(op, network.id, self).await?;
        }
        inline_ranges::change(op, network, &mut prior.ar, self.ar.items_mut()).await?;
        let [before, after] =
            [&prior.hold_ips, &self.hold_ips].map(|holds| Vec::from_iter(holds.items()));
        calls::hold(op, network.id, None, &before, &after).await?;
        if self.user.is_set() {
            self.access.owner = self.user.clone();
        }
        Ok(())
    }

    async fn delete(&self, op: &Operation<'_>, network: &Object<kind::Network>) -> Result<()> {
        if network.state() != NetworkState::LockDelete {
            calls::release_holds(op, network.id, &network.ranges(), IN_USE).await?;
        }
        super::start_deleting(op, network).await?;
        Ok(wait::until_deleted(op, network.id, conditions::network_deleted).await?)
    }
}
