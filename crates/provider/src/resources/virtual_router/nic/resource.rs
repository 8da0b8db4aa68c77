//! The calls that manage a router's NIC.

use opennebula_client::{RouterId, Vector};
use opennebula_runtime::marker;
use tfplugin::Operation::{Create, Delete};
use tfplugin::{Attr, Diagnostic, Diagnostics, Plan};

use super::{RouterNic, calls};
use crate::arguments::{firewall, parse_id};
use crate::framework::{Context, Failure, Operation, Result, Timeouts, codec, minutes};
use crate::resources::sub_resource::SubResource;
use crate::resources::virtual_router::RouterObject;

/// The note that holds the NIC's marker.
const MARKER: &str = "marker";

impl SubResource for RouterNic {
    const NAME: &'static str = "opennebula_virtual_router_nic";
    const IDENTITY: &'static [&'static str] = &["virtual_router_id", "id"];
    const TIMEOUTS: Timeouts = &[(Create, minutes(10)), (Delete, minutes(10))];

    fn subject(&self) -> String {
        let nic = match self.identity.id.as_str() {
            Some(id) => format!("NIC {id}"),
            None => "a NIC".to_owned(),
        };
        match self.virtual_router_id.get() {
            Some(router) => format!("{nic} of virtual router {router}"),
            None => nic,
        }
    }

    fn validate(&self, diagnostics: &mut Diagnostics) {
        if self.floating_only.is_true() && self.floating_ip == false.into() {
            let summary = "`floating_only` leaves this NIC with no address";
            let warning = Diagnostic::warning(summary, "Set `floating_ip = true` too.");
            diagnostics.push(warning.at("floating_only"));
        }
    }

    async fn plan(cx: &Context, plan: &mut Plan<Self>) -> Result<()> {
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

    async fn write(&mut self, op: &Operation<'_>, prior: Option<&mut Self>) -> Result<()> {
        // Only `timeouts` changes in place.
        if prior.is_some() {
            return Ok(());
        }
        if self.floating_ip.is_true() && self.ip.is_set() && self.ip6.is_set() {
            return Err(Failure::new(
                "The server leases a floating address by `ip` or by `ip6`, not both.",
            )
            .advise("Remove one: it follows from the other.")
            .at("ip6"));
        }
        let mark = marker::fresh();
        op.cx.set_note(MARKER, mark.as_str());
        let nic = codec::encode_vector("NIC", self).with(marker::KEY, mark);
        let (router, id) = (self.router()?, &mut self.identity.id);
        calls::attach(op, router, &nic, |given| {
            *id = given.map(|it| it.to_string()).into()
        })
        .await
    }

    async fn observe(&self, op: &Operation<'_>) -> Result<Option<Self>> {
        let router = op.look_at_whole(self.router()?).await?;
        let Some(nic) = router
            .as_ref()
            .and_then(|router| self.locate(op.cx, router))
        else {
            return Ok(None);
        };
        if let Some(driver) = nic.get("VN_MAD") {
            let named = self.security_groups.items().iter().copied();
            firewall::warn_if_unenforced(op.cx, self.subject(), named, driver);
        }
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

    async fn remove(&self, op: &Operation<'_>) -> Result<()> {
        let locate = |router: &RouterObject| self.locate(op.cx, router).cloned();
        calls::detach(op, self.router()?, locate).await
    }

    fn from_import_id(cx: &Context, id: &str) -> Result<Self> {
        let (router, nic) = id.split_once(':').unwrap_or(("0", id));
        let (Ok(router), Ok(nic)) = (parse_id::<RouterId>(router), parse_id::<u32>(nic)) else {
            let reason = format!("{id:?} is not of the form ROUTER_ID:NIC_ID, such as \"7:0\".");
            return Err(Failure::new(reason));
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
        if is_ours { Some(nic) } else { None }
    }
}
