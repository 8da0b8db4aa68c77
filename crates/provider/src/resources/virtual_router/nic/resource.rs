//! The calls that manage a router's NIC.

use opennebula_client::{RouterId, Vector};
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan, Resource};

use super::{RouterNic, calls};
use crate::arguments::parse_id;
use crate::framework::{
    Context, Failure, Operation, Provider, Result, Timeouts, codec, marker, minutes,
};
use crate::resources::virtual_router::RouterObject;

/// The note that holds the NIC's marker.
const MARKER: &str = "marker";

impl Resource for RouterNic {
    type Provider = Provider;
    type Model = Self;

    const NAME: &'static str = "opennebula_virtual_router_nic";
    const IDENTITY: &'static [&'static str] = &["virtual_router_id", "id"];
    const TIMEOUTS: Timeouts = &[(Create, minutes(10)), (Delete, minutes(10))];

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        if config.floating_only.is_true() && config.floating_ip == false.into() {
            let summary = "`floating_only` leaves this NIC with no address";
            let warning = Diagnostic::warning(summary, "Set `floating_ip = true` too.");
            diagnostics.push(warning.at("floating_only"));
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> tfplugin::Result<()> {
        if let Some(prior) = &plan.prior
            && let (Some(router), false) = (prior.virtual_router_id.get(), plan.replace.is_empty())
        {
            cx.report(Diagnostic::warning(
                format!("This plan releases the addresses of NIC {} of virtual router {router}", prior.identity.id.text()),
                "The server cannot change a router's NIC, so it is detached and a new one is attached. Each of the router's VMs gets a new address, and so does the router. Set `ip` to keep a floating address.",
            ));
        }
        Ok(())
    }

    async fn create(cx: &Context, planned: &mut Self) -> tfplugin::Result<()> {
        let outcome = planned.attach(cx).await;
        outcome.map_err(|failure| planned.explain("create", failure))
    }

    async fn read(cx: &Context, expected: &Self) -> tfplugin::Result<Option<Self>> {
        let outcome = expected.observe(cx).await;
        outcome.map_err(|failure| expected.explain("read", failure))
    }

    /// Only `timeouts` changes in place.
    async fn update(_: &Context, _: &mut Self, _: &mut Self) -> tfplugin::Result<()> {
        Ok(())
    }

    async fn delete(cx: &Context, prior: &Self) -> tfplugin::Result<()> {
        let outcome = prior.detach(cx).await;
        outcome.map_err(|failure| prior.explain("delete", failure))
    }

    async fn import(cx: &Context, id: &str) -> tfplugin::Result<Self> {
        let (router, nic) = id.split_once(':').unwrap_or(("0", id));
        let (Ok(router), Ok(nic)) = (parse_id::<RouterId>(router), parse_id::<u32>(nic)) else {
            let reason = format!("{id:?} is not of the form ROUTER_ID:NIC_ID, such as \"7:0\".");
            return Err(Failure::new(reason).explain("import", "the router's NIC"));
        };
        if !id.contains(':') {
            cx.report(Diagnostic::warning(
                format!("Taking {id:?} for a NIC of virtual router 0"),
                "For any other router, use ROUTER_ID:NIC_ID.",
            ));
        }
        let mut model = Self {
            virtual_router_id: router.into(),
            ..Self::default()
        };
        model.identity.id = nic.to_string().into();
        Ok(model)
    }
}

impl RouterNic {
    fn explain(&self, verb: &str, failure: Failure) -> Diagnostic {
        let id = self.identity.id.as_str();
        let nic = id.map_or("a NIC".to_owned(), |id| format!("NIC {id}"));
        let router = self.virtual_router_id.get();
        let router = router.map(|id| format!(" of virtual router {id}"));
        failure.explain(verb, nic + &router.unwrap_or_default())
    }

    fn router(&self) -> Result<RouterId> {
        let id = self.virtual_router_id.value();
        id.ok_or_else(|| Failure::new("`virtual_router_id` is not set."))
    }

    /// The server reuses the last ID, so the NIC there must be shown to be ours.
    fn locate<'a>(&self, cx: &Context, router: &'a RouterObject) -> Option<&'a Vector> {
        let mut nics = router.template.vectors("NIC");
        let nic = nics.find(|nic| nic.get("NIC_ID") == self.identity.id.as_str())?;
        let is_ours = match cx.note::<String>(MARKER) {
            Some(ours) => nic.get(marker::KEY) == Some(&ours),
            None => {
                self.network_id.is_unset() || self.network_id == nic.parsed("NETWORK_ID").into()
            }
        };
        is_ours.then_some(nic)
    }

    async fn attach(&mut self, cx: &Context) -> Result<()> {
        if self.floating_ip.is_true() && self.ip.is_set() && self.ip6.is_set() {
            return Err(Failure::new(
                "The server leases a floating address by `ip` or by `ip6`, not both.",
            )
            .advise("Remove one: it follows from the other.")
            .at("ip6"));
        }
        let (op, mark) = (Operation::new(cx)?, marker::fresh());
        cx.set_note(MARKER, mark.as_str());
        let nic = codec::encode_vector("NIC", self).with(marker::KEY, mark);
        let (router, id) = (self.router()?, &mut self.identity.id);
        calls::attach(&op, router, &nic, |given| *id = given.to_string().into()).await
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Self>> {
        let router = Operation::new(cx)?.look(self.router()?).await?;
        let Some(nic) = router.as_ref().and_then(|router| self.locate(cx, router)) else {
            return Ok(None);
        };
        let held: Self = codec::decode_vector(nic);
        let first_of = |keys: &[&str]| Attr::from(keys.iter().find_map(|key| nic.get(key)));
        // A floating address brings its range's groups along, and the server sorts them all.
        let (asked, groups) = (self.security_groups.items(), held.security_groups.items());
        let has_all = !asked.is_empty() && asked.iter().all(|group| groups.contains(group));
        Ok(Some(Self {
            identity: self.identity.clone(),
            virtual_router_id: self.virtual_router_id,
            ip: first_of(&["VROUTER_IP", "IP"]),
            ip6: first_of(&["VROUTER_IP6", "IP6"]),
            security_groups: if has_all { asked } else { groups }.to_vec().into(),
            ..held
        }))
    }

    async fn detach(&self, cx: &Context) -> Result<()> {
        let locate = |router: &RouterObject| self.locate(cx, router).cloned();
        calls::detach(&Operation::new(cx)?, self.router()?, locate).await
    }
}
