//! NICs and their aliases, which share IDs and depend on each other.

mod model;

pub use model::{Aliases, Nic, Nics};
use model::{HeldLease, HeldNic};
use opennebula_client::{Template, Vector};
use opennebula_runtime::vm::Vm;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model, Path};

use super::creation;
use super::creation::Base;
use super::lists::{DeviceLists, refuse_repeats};
use super::observe::observe;
use crate::framework::{Operation, Result};

#[derive(Clone, Default, Model)]
pub struct Networking {
    #[flatten]
    pub nics: Nics,
    #[flatten]
    pub aliases: Aliases,
    /// Keeps the NICs' IDs in the order of their blocks, by attaching again each NIC after the first
    /// one out of place. Those keep their addresses.
    #[arg(on_change = Nothing)]
    pub keep_nic_order: Attr<bool>,
    /// The IPv4 address of its first NIC.
    #[output]
    ip: Attr<String>,
    /// The static IPv6 address of its first NIC.
    #[output]
    ip6: Attr<String>,
    /// The global IPv6 address of its first NIC.
    #[output]
    ip6_global: Attr<String>,
    /// The unique local IPv6 address of its first NIC.
    #[output]
    ip6_ula: Attr<String>,
    /// The link-local IPv6 address of its first NIC.
    #[output]
    ip6_link: Attr<String>,
    /// The addresses of all its NICs and aliases. Link-local ones are left out, and so are NICs that
    /// are resources of their own.
    #[output]
    ip_addresses: Attr<Vec<String>>,
}

impl Networking {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        for (index, nic) in self.nics.nic.items().iter().enumerate() {
            nic.spec
                .validate(&Path::from("nic").index(index), diagnostics);
        }
        for (index, alias) in self.aliases.nic_alias.items().iter().enumerate() {
            if alias.spec.network.is_unset() && alias.spec.lease.network_id.is_unset() {
                let warning = Diagnostic::warning(
                    "This alias has no network",
                    "The server leases nothing for it. Set `network_id` or `network`, unless you manage its address yourself.",
                );
                diagnostics.push(warning.at(Path::from("nic_alias").index(index)));
            }
        }
        refuse_repeats(&self.nics, diagnostics);
    }

    /// The vectors that its blocks ask for.
    pub fn encode(&self) -> Template {
        let nics = self.nics.requests().into_iter();
        nics.chain(self.aliases.requests()).collect()
    }

    pub async fn prepare(
        &mut self,
        op: &Operation<'_>,
        base: &Base<'_>,
        request: &mut Template,
    ) -> Result<()> {
        creation::prepare(op, &mut self.nics, base, request).await?;
        creation::prepare(op, &mut self.aliases, base, request).await?;
        // The template's aliases go with its NICs.
        if let Some(template) = base.template
            && template.contains("NIC_ALIAS")
            && request.contains("NIC")
            && !request.contains("NIC_ALIAS")
            && !base.keeps_devices
        {
            let has_parent = |alias: &&Vector| {
                let mut nics = request.vectors("NIC");
                nics.any(|nic| nic.get("NAME") == alias.get("PARENT"))
            };
            let kept: Template = template
                .vectors("NIC_ALIAS")
                .filter(has_parent)
                .cloned()
                .collect();
            request.clear("NIC_ALIAS");
            request.merge(kept);
        }
        Ok(())
    }

    pub fn observe(&mut self, op: &Operation<'_>, vm: &Vm) {
        observe(op, vm, &mut self.nics);
        observe(op, vm, &mut self.aliases);
        self.sum_up_addresses();
    }

    /// Makes unknown which aliases each NIC has.
    pub fn forget_alias_ids(&mut self) {
        let Nics {
            nic,
            template_nic,
            unmanaged_nic,
        } = &mut self.nics;
        let listed = template_nic
            .items_mut()
            .iter_mut()
            .chain(unmanaged_nic.items_mut());
        let own = nic.items_mut().iter_mut().map(|nic| &mut nic.held);
        for held in own.chain(listed.map(|nic| &mut nic.held)) {
            held.computed_alias_ids = Attr::Unknown;
        }
    }

    /// Derives the VM's own address outputs from its devices'.
    pub fn sum_up_addresses(&mut self) {
        let Nics {
            nic,
            template_nic,
            unmanaged_nic,
        } = &self.nics;
        let own = nic
            .items()
            .iter()
            .find(|nic| !Nics::is_blank(nic))
            .map(|nic| &nic.held);
        let inherited = template_nic.items().first().map(|nic| &nic.held);
        // A NIC that is yet to be attached gets the highest ID.
        let rank = |nic: &&HeldNic| nic.lease.nic_id.value().unwrap_or(u32::MAX);
        let first = (inherited.into_iter().chain(own).min_by_key(rank))
            .or(unmanaged_nic.items().first().map(|nic| &nic.held));
        let is_order_open = inherited.is_some_and(|nic| rank(&nic) > 0)
            && own.is_some_and(|nic| nic.lease.nic_id.is_unknown());
        let has_unknowns = nic.is_unknown()
            || is_order_open
            || template_nic.is_unknown()
            || (first.is_none() && unmanaged_nic.is_unknown());
        let address = |pick: fn(&HeldLease) -> &Attr<String>| match first {
            _ if has_unknowns => Attr::Unknown,
            Some(nic) => pick(&nic.lease).clone(),
            None => Attr::Unset,
        };
        self.ip = address(|lease| &lease.computed_ip);
        self.ip6 = address(|lease| &lease.computed_ip6);
        self.ip6_global = address(|lease| &lease.computed_ip6_global);
        self.ip6_ula = address(|lease| &lease.computed_ip6_ula);
        self.ip6_link = address(|lease| &lease.computed_ip6_link);
        let Aliases {
            nic_alias,
            template_nic_alias,
            unmanaged_nic_alias,
        } = &self.aliases;
        let nics = template_nic
            .items()
            .iter()
            .map(|nic| &nic.held)
            .chain(nic.items().iter().map(|nic| &nic.held))
            .chain(unmanaged_nic.items().iter().map(|nic| &nic.held));
        let listed_aliases = template_nic_alias
            .items()
            .iter()
            .chain(unmanaged_nic_alias.items());
        let aliases = nic_alias
            .items()
            .iter()
            .map(|alias| &alias.held)
            .chain(listed_aliases.map(|alias| &alias.held));
        let leases = nics
            .map(|nic| &nic.lease)
            .chain(aliases.map(|alias| &alias.lease));
        let addresses: Vec<_> = leases
            .flat_map(|lease| {
                [
                    &lease.computed_ip,
                    &lease.computed_ip6,
                    &lease.computed_ip6_global,
                    &lease.computed_ip6_ula,
                ]
            })
            .collect();
        let has_unknowns = has_unknowns
            || unmanaged_nic.is_unknown()
            || nic_alias.is_unknown()
            || template_nic_alias.is_unknown()
            || unmanaged_nic_alias.is_unknown();
        self.ip_addresses =
            match has_unknowns || addresses.iter().any(|address| address.is_unknown()) {
                true => Attr::Unknown,
                false => addresses.into_iter().filter_map(Attr::value).collect(),
            };
    }
}
