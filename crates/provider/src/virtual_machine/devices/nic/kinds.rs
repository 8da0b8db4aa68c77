//! NICs and aliases as kinds of device. The server takes the same calls for both.

use std::collections::{BTreeMap, BTreeSet};

use opennebula_client::{NetworkId, SecurityGroupId, UpdateMode, Vector, VmId, kind};

use super::super::{Blocks, Entries, Kind, Lists};
use super::model::{Alias, Aliases, ListedAlias, ListedNic, Nic, Nics};
use crate::cloud::Job;
use crate::failure::Result;
use crate::virtual_machine::power::{HOTPLUG_SIGN, Step, Vm};

macro_rules! leased {
    ($kind:ty, $block:ty, $entry:ty, $name:literal, $noun:literal, $vector:literal, [$blocks:ident, $inherited:ident, $unmanaged:ident]) => {
        impl Kind for $kind {
            type Block = $block;
            type Entry = $entry;

            const BLOCK: &'static str = $name;
            const NOUN: &'static str = $noun;
            const VECTOR: &'static str = $vector;
            const ID: &'static str = "NIC_ID";
            const SOURCE: &'static str = "NETWORK_ID";
            const FIXED: &'static str = "MAC";
            const UNIQUE: &'static [&'static str] = &[
                "IP",
                "IP6",
                "IP6_GLOBAL",
                "IP6_ULA",
                "IP6_LINK",
                "MAC",
                "NAME",
            ];
            const CHOSEN: &'static [&'static str] = &[
                "NETWORK",
                "NETWORK_MODE",
                "SCHED_RANK",
                "SCHED_REQUIREMENTS",
            ];
            const LOSS: &'static str = "Its addresses are released.";

            fn lists(&self) -> Lists<&Blocks<Self>, &Entries<Self>> {
                Lists {
                    blocks: &self.$blocks,
                    inherited: &self.$inherited,
                    unmanaged: &self.$unmanaged,
                }
            }

            fn lists_mut(&mut self) -> Lists<&mut Blocks<Self>, &mut Entries<Self>> {
                Lists {
                    blocks: &mut self.$blocks,
                    inherited: &mut self.$inherited,
                    unmanaged: &mut self.$unmanaged,
                }
            }

            fn tidy_import(nic: &mut Vector) {
                tidy_import(nic);
            }

            async fn resolve(job: &Job<'_>, nic: &Vector) -> Result<Option<u32>> {
                Ok(
                    crate::template::named_id::<kind::Network>(job, nic, "NETWORK")
                        .await?
                        .map(u32::from),
                )
            }

            async fn attach(
                job: &Job<'_>,
                vm: VmId,
                nic: &Vector,
            ) -> opennebula_client::Result<()> {
                job.vm_attach_nic(vm, nic).await
            }

            async fn detach(job: &Job<'_>, vm: VmId, id: u32) -> opennebula_client::Result<()> {
                job.vm_detach_nic(vm, id).await
            }

            async fn edit(
                job: &Job<'_>,
                vm: &mut Vm,
                held: &Vector,
                written: &Vector,
                wanted: &Vector,
            ) -> Result<()> {
                regroup(job, vm, held, written, wanted).await?;
                throttle(job, vm, held, written, wanted).await
            }
        }
    };
}

leased!(
    Nics,
    Nic,
    ListedNic,
    "nic",
    "NIC",
    "NIC",
    [nic, template_nic, unmanaged_nic]
);
leased!(
    Aliases,
    Alias,
    ListedAlias,
    "nic_alias",
    "alias",
    "NIC_ALIAS",
    [nic_alias, template_nic_alias, unmanaged_nic_alias]
);

fn groups(list: Option<&str>) -> BTreeSet<SecurityGroupId> {
    list.unwrap_or_default()
        .split(',')
        .filter_map(|id| id.trim().parse().ok())
        .collect()
}

fn tidy_import(nic: &mut Vector) {
    // The default group comes with the network.
    let own = groups(nic.get("SECURITY_GROUPS"))
        .into_iter()
        .filter(|id| id.get() != 0);
    nic.set(
        "SECURITY_GROUPS",
        own.map(|id| id.to_string()).collect::<Vec<_>>().join(","),
    );
    if nic
        .get("NETWORK_MODE")
        .is_some_and(|mode| mode.eq_ignore_ascii_case("auto"))
    {
        nic.remove("NETWORK_ID");
    }
}

/// Changes security groups without unplugging the NIC.
async fn regroup(
    job: &Job<'_>,
    vm: &mut Vm,
    held: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let Some(id) = held.parsed::<u32>("NIC_ID") else {
        return Ok(());
    };
    let [attached, written, wanted] =
        [held, written, wanted].map(|nic| groups(nic.get("SECURITY_GROUPS")));
    let mut dropped = &(&written - &wanted) & &attached;
    if let Some(network) = held
        .parsed::<NetworkId>("NETWORK_ID")
        .filter(|_| !dropped.is_empty())
    {
        // A new NIC would get the network's groups regardless, so this one keeps them.
        let network = job.info(network).await?;
        let range = held.parsed("AR_ID").and_then(|range| network.range(range));
        dropped = &dropped - &groups(network.template.get("SECURITY_GROUPS"));
        dropped = &dropped
            - &groups(
                range
                    .as_ref()
                    .and_then(|range| range.attributes.get("SECURITY_GROUPS")),
            );
    }
    let added = &wanted - &attached;
    // Adding first never leaves the NIC with less than it will have.
    for (group, is_added) in added
        .into_iter()
        .map(|group| (group, true))
        .chain(dropped.into_iter().map(|group| (group, false)))
    {
        let has_group = |nic: &Vector| {
            nic.parsed("NIC_ID") == Some(id) && groups(nic.get("SECURITY_GROUPS")).contains(&group)
        };
        let is_done = |vm: &Vm| vm.template.vectors(held.name()).any(has_group) == is_added;
        let (step, vm_id) = (
            Step {
                goal: "to change its security groups",
                is_done: &is_done,
                first_sign: HOTPLUG_SIGN,
            },
            vm.id,
        );
        let write = || async move {
            if is_added {
                job.vm_attach_security_group(vm_id, id, group).await
            } else {
                job.vm_detach_security_group(vm_id, id, group).await
            }
        };
        *vm = step.run(job, vm_id, write).await?;
    }
    Ok(())
}

/// Changes bandwidth limits without unplugging the NIC.
async fn throttle(
    job: &Job<'_>,
    vm: &mut Vm,
    held: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let Some(id) = held.parsed::<u32>("NIC_ID") else {
        return Ok(());
    };
    let limits = |nic: &Vector| -> BTreeMap<String, String> {
        let is_limit = |key: &str| key.starts_with("INBOUND_") || key.starts_with("OUTBOUND_");
        nic.iter()
            .filter(|(key, value)| is_limit(key) && !value.is_empty())
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    };
    let mut next = limits(held);
    next.retain(|key, _| written.get(key).is_none());
    next.extend(limits(wanted));
    if next == limits(held) {
        return Ok(());
    }
    let mut sent = Vector::new(held.name()).with("NIC_ID", id);
    sent.extend(&next);
    let is_done = |vm: &Vm| {
        vm.template
            .vectors(held.name())
            .any(|nic| nic.parsed("NIC_ID") == Some(id) && limits(nic) == next)
    };
    let (step, vm_id) = (
        Step {
            goal: "to change its bandwidth limits",
            is_done: &is_done,
            first_sign: HOTPLUG_SIGN,
        },
        vm.id,
    );
    *vm = step
        .run(job, vm_id, || {
            job.vm_update_nic(vm_id, id, &sent, UpdateMode::Replace)
        })
        .await?;
    Ok(())
}
