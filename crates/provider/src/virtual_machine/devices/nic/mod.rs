//! NICs and their aliases, which share IDs and depend on each other.

mod kinds;
mod model;

use model::{Aliases, HeldLease};
pub use model::{Nic, Nics};
use opennebula_client::Template;
use tfplugin::{Attr, Diagnostic, Diagnostics, Object, Path};

use super::apply::Changes;
use super::{Outlook, differ, fit};
use crate::cloud::Job;
use crate::failure::{Failure, Result};
use crate::shared::codec;
use crate::virtual_machine::power::Vm;

#[derive(Clone, Default, Object)]
pub struct Networking {
    #[flatten]
    pub nics: Nics,
    #[flatten]
    aliases: Aliases,
    /// Keeps the NICs' IDs in the order of their blocks, by attaching again each NIC after the first
    /// one out of place. Those get new addresses, unless `ip` is set.
    #[arg(on_change = Nothing)]
    keep_nic_order: Attr<bool>,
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
        fit::refuse_repeats(&self.nics, diagnostics);
    }

    /// The vectors that its blocks ask for.
    pub fn encode(&self) -> Template {
        let nics = self
            .nics
            .nic
            .items()
            .iter()
            .map(|nic| codec::encode_vector("NIC", nic));
        nics.chain(
            self.aliases
                .nic_alias
                .items()
                .iter()
                .map(|alias| codec::encode_vector("NIC_ALIAS", alias)),
        )
        .collect()
    }

    pub fn differs(&self, planned: &Self) -> bool {
        differ(&self.nics, &planned.nics) || differ(&self.aliases, &planned.aliases)
    }

    pub fn prepare(&mut self, request: &mut Template, source: Option<&Template>) {
        super::prepare(&mut self.nics, request, source.is_some());
        super::prepare(&mut self.aliases, request, source.is_some());
        // The template's aliases go with its NICs.
        if let Some(source) = source.filter(|source| {
            source.contains("NIC_ALIAS")
                && request.contains("NIC")
                && !request.contains("NIC_ALIAS")
        }) {
            let has_parent = |alias: &&opennebula_client::Vector| {
                request
                    .vectors("NIC")
                    .any(|nic| nic.get("NAME") == alias.get("PARENT"))
            };
            let kept: Template = source
                .vectors("NIC_ALIAS")
                .filter(has_parent)
                .cloned()
                .collect();
            request.clear("NIC_ALIAS");
            request.merge(kept);
        }
    }

    pub fn finish_creation(&mut self, job: &Job<'_>, vm: &Vm) {
        super::finish_creation(job, vm, &mut self.nics);
        super::finish_creation(job, vm, &mut self.aliases);
    }

    pub fn observe(&mut self, job: &Job<'_>, vm: &Vm) {
        super::observe(job, vm, &mut self.nics);
        super::observe(job, vm, &mut self.aliases);
        self.sum_up_addresses();
    }

    pub async fn plan(&mut self, job: &Job<'_>, vm: &Vm, prior: &Self) -> Result<Outlook> {
        let keeps_order = self.keep_nic_order.is_true();
        let mut nics = super::plan(
            job,
            vm,
            &prior.nics,
            &mut self.nics,
            &Outlook::default(),
            keeps_order,
        )
        .await?;
        let is_automatic = |index: &&usize| {
            self.nics.nic.items()[**index]
                .spec
                .network_mode_auto
                .is_true()
        };
        if let Some(index) = nics.new.iter().find(is_automatic) {
            return Err(Failure::new(
                "The scheduler chooses a network only for a VM that is not deployed yet.",
            )
            .advise("Set `network_id`, or make a new VM with `apply -replace=ADDRESS`.")
            .at(Path::from("nic")
                .index(*index)
                .attribute("network_mode_auto")));
        }
        let aliases = super::plan(job, vm, &prior.aliases, &mut self.aliases, &nics, false).await?;
        self.check_parents(vm, &nics, &aliases)?;
        if aliases.plugs || aliases.is_open {
            self.nics
                .nic
                .items_mut()
                .iter_mut()
                .for_each(|nic| nic.held.computed_alias_ids = Attr::Unknown);
            for list in [&mut self.nics.template_nic, &mut self.nics.unmanaged_nic] {
                list.items_mut()
                    .iter_mut()
                    .for_each(|nic| nic.held.computed_alias_ids = Attr::Unknown);
            }
        }
        self.sum_up_addresses();
        nics.plugs |= aliases.plugs;
        nics.edits |= aliases.edits;
        nics.warnings.extend(aliases.warnings);
        Ok(nics)
    }

    /// Refuses an alias whose NIC this plan detaches for good, before anything is detached.
    fn check_parents(&self, vm: &Vm, nics: &Outlook, aliases: &Outlook) -> Result<()> {
        let is_leaving = |name: &str| {
            let mut named = vm.nics().filter(|nic| nic.get("NAME") == Some(name));
            named.any(|nic| {
                nic.parsed("NIC_ID")
                    .is_some_and(|id| nics.leaving.contains(&id))
            })
        };
        // The server names a NIC that has none after its ID, which it may give out again.
        let may_return = |name: &str| {
            let names = self.nics.nic.items().iter().map(|nic| &nic.spec.lease.name);
            let is_numbered = name.starts_with("NIC") && !nics.new.is_empty();
            is_numbered || nics.is_open || names.into_iter().any(|it| it.text() == name)
        };
        for &index in &aliases.new {
            let parent = self.aliases.nic_alias.items()[index].spec.parent.text();
            if is_leaving(parent) && !may_return(parent) {
                let reason =
                    format!("This plan detaches the NIC {parent:?}, which the alias needs.");
                return Err(Failure::new(reason)
                    .advise("Give that NIC a `nic` block with its `name`. Any `nic` block replaces all of a template's NICs.")
                    .at(Path::from("nic_alias").index(index).attribute("parent")));
            }
        }
        Ok(())
    }

    pub fn forget(&mut self) {
        super::forget(&mut self.nics);
        super::forget(&mut self.aliases);
        self.sum_up_addresses();
    }

    pub fn forget_deployment(&mut self) {
        super::forget_deployment(&mut self.nics);
        self.sum_up_addresses();
    }

    /// Detaches first, which frees fixed addresses, and attaches a NIC before its aliases.
    pub async fn apply(&mut self, job: &Job<'_>, vm: &mut Vm, prior: &mut Self) -> Result<()> {
        let aliases = Changes::new(job, vm, &prior.aliases, &mut self.aliases).await?;
        let nics = Changes::new(job, vm, &prior.nics, &mut self.nics).await?;
        aliases.detach(job, vm).await?;
        nics.detach(job, vm).await?;
        nics.build(job, vm, &mut prior.nics, &mut self.nics).await?;
        aliases
            .build(job, vm, &mut prior.aliases, &mut self.aliases)
            .await
    }

    fn sum_up_addresses(&mut self) {
        let Nics {
            nic,
            template_nic,
            unmanaged_nic,
        } = &self.nics;
        let own = nic
            .items()
            .iter()
            .find(|nic| !<Nics as super::Kind>::is_blank(nic))
            .map(|nic| &nic.held);
        // State that other tools wrote can have both, and then the template's came first.
        let first = template_nic
            .items()
            .first()
            .map(|nic| &nic.held)
            .or(own)
            .or(unmanaged_nic.items().first().map(|nic| &nic.held));
        let is_open = nic.is_unknown()
            || template_nic.is_unknown()
            || (first.is_none() && unmanaged_nic.is_unknown());
        let address = |pick: fn(&HeldLease) -> &Attr<String>| match first {
            _ if is_open => Attr::Unknown,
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
        let is_open = is_open
            || unmanaged_nic.is_unknown()
            || nic_alias.is_unknown()
            || template_nic_alias.is_unknown()
            || unmanaged_nic_alias.is_unknown();
        self.ip_addresses = match is_open || addresses.iter().any(|address| address.is_unknown()) {
            true => Attr::Unknown,
            false => addresses.into_iter().filter_map(Attr::value).collect(),
        };
    }
}
