//! Changing a NIC's security groups and bandwidth limits without unplugging it.
//!
//! The server keeps such a change on record even if the host fails to make it. So a failed one is taken
//! back here, and the record never claims what the host does not have.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use opennebula_client::kind::SecurityGroup;
use opennebula_client::{
    Client, NetworkId, Object, Progress, SecurityGroupId, UpdateMode, Vector, VmId,
};

use super::device::{groups, id_of, is_firewall_driver, network_groups, network_values};
use super::hotplug::{change, find_by_id};
use super::state::Vm;
use super::transition::{wait_until_at_rest, wait_until_error_is_old};
use crate::rollout::OPEN_FIREWALL;
use crate::{Error, ErrorKind, Result, conditions, wait};

/// Nothing shows when a host has dropped a group's rules, so it gets this long to do that or to fail.
const REMOVAL_TIME: Duration = Duration::from_secs(10);
const NO_REASON: &str = "its driver gave no reason";

type Limits = BTreeMap<String, String>;

/// Whether [`edit_nic`] can change this attribute of a NIC.
pub fn is_editable(key: &str) -> bool {
    key == "SECURITY_GROUPS" || is_limit(key)
}

fn is_limit(key: &str) -> bool {
    key.starts_with("INBOUND_") || key.starts_with("OUTBOUND_")
}

/// Changes a NIC's security groups and bandwidth limits from `written` to `wanted`, and waits for its host.
pub async fn edit_nic(
    client: &Client,
    vm: &mut Vm,
    nic: &Vector,
    written: &Vector,
    wanted: &Vector,
) -> Result<()> {
    let (Some(id), Some(held)) = (id_of(nic), find_by_id(vm, nic).cloned()) else {
        return Ok(());
    };
    let nic = Nic { client, id, held };
    let edited = async {
        nic.set_groups(vm, written, wanted).await?;
        nic.set_limits(vm, written, wanted).await
    };
    edited.await.map_err(|error| match error.kind() {
        ErrorKind::Cancelled | ErrorKind::TimedOut => error.adding(
            "The change may be on record although its host fails to make it, which only the VM's ERROR would show.",
        ),
        _ => error,
    })
}

struct Nic<'a> {
    client: &'a Client,
    id: u32,
    /// As it was before the edit.
    held: Vector,
}

impl Nic<'_> {
    async fn set_groups(&self, vm: &mut Vm, written: &Vector, wanted: &Vector) -> Result<()> {
        let [attached, written, wanted] =
            [&self.held, written, wanted].map(|nic| groups(nic.get("SECURITY_GROUPS")));
        let mut dropped = &(&written - &wanted) & &attached;
        if !dropped.is_empty()
            && let Some(network) = self.held.parsed::<NetworkId>("NETWORK_ID")
        {
            // A new NIC would get the network's groups regardless, so this one keeps them.
            dropped = &dropped - &network_groups(&self.client.info(network).await?, &self.held);
        }
        let added = (&wanted - &attached).into_iter().map(|group| (group, true));
        // Adding first never leaves the NIC with less than it will have.
        for (group, is_added) in added.chain(dropped.into_iter().map(|group| (group, false))) {
            let Some(failure) = self.send_group(vm, group, is_added).await? else {
                continue;
            };
            let aftermath = match self.send_group(vm, group, !is_added).await {
                Ok(None) => {
                    "The NIC has its old groups again, and its host reported no failure with those."
                }
                _ => OPEN_FIREWALL,
            };
            let verb = if is_added { "add" } else { "remove" };
            let reason =
                format!("its host failed to {verb} the rules of security group {group}: {failure}");
            return Err(Error::new(ErrorKind::NotInEffect, reason).adding(aftermath));
        }
        Ok(())
    }

    /// Attaches or detaches a group, and returns its driver's error if that fails.
    async fn send_group(
        &self,
        vm: &mut Vm,
        group: SecurityGroupId,
        is_added: bool,
    ) -> Result<Option<String>> {
        let (client, vm_id) = (self.client, vm.id);
        let has_group = |nic: &Vector| groups(nic.get("SECURITY_GROUPS")).contains(&group);
        let is_done = |vm: &Vm| find_by_id(vm, &self.held).is_some_and(has_group) == is_added;
        let write = || async move {
            if is_added {
                client.vm_attach_security_group(vm_id, self.id, group).await
            } else {
                client.vm_detach_security_group(vm_id, self.id, group).await
            }
        };
        if !is_added {
            *vm = wait_until_error_is_old(client, vm_id).await?;
        }
        let old_error = vm.error().map(str::to_owned);
        change(client, vm, "to change its security groups", &is_done, write).await?;
        let has_failed = if !vm.is_running() {
            false
        } else if is_added {
            fails_to_add(client, vm_id, group).await?
        } else {
            self.held.get("VN_MAD").is_some_and(is_firewall_driver)
                && fails_to_remove(client, vm_id, old_error.as_deref()).await?
        };
        if !has_failed {
            return Ok(None);
        }
        *vm = wait_until_at_rest(client, vm_id).await?;
        Ok(Some(vm.error().unwrap_or(NO_REASON).to_owned()))
    }

    async fn set_limits(&self, vm: &mut Vm, written: &Vector, wanted: &Vector) -> Result<()> {
        let (old, mut next) = (limits(&self.held), limits(&self.held));
        next.retain(|key, _| written.get(key).is_none());
        next.extend(limits(wanted));
        let dropped = Vec::from_iter(old.keys().filter(|key| !next.contains_key(*key)));
        if !dropped.is_empty()
            && let Some(network) = self.held.parsed::<NetworkId>("NETWORK_ID")
        {
            // A new NIC would get its range's or network's limit, and the server leaves none.
            let network = self.client.info(network).await?;
            let given = network_values(&network, &self.held);
            for key in dropped {
                let limit = given(key).unwrap_or_default();
                if !limit.is_empty() {
                    next.insert(key.clone(), limit);
                }
            }
        }
        if next == old {
            return Ok(());
        }
        let Some(failure) = self.send_limits(vm, &next).await? else {
            return Ok(());
        };
        let aftermath = match self.send_limits(vm, &old).await {
            Ok(_) => "The old limits are on record again.",
            Err(_) => "The new limits stay on record, and can make the VM's next boot fail.",
        };
        let reason = format!("its host failed to set the bandwidth limits: {failure}");
        Err(Error::new(ErrorKind::NotInEffect, reason).adding(aftermath))
    }

    /// Gives the NIC just these limits, and returns its driver's error if that fails.
    async fn send_limits(&self, vm: &mut Vm, next: &Limits) -> Result<Option<String>> {
        let mut sent = Vector::new(self.held.name()).with("NIC_ID", self.id);
        sent.extend(next);
        let is_done = |vm: &Vm| find_by_id(vm, &self.held).is_some_and(|nic| limits(nic) == *next);
        let (client, vm_id) = (self.client, vm.id);
        let write = || client.vm_update_nic(vm_id, self.id, &sent, UpdateMode::Replace);
        change(
            client,
            vm,
            "to change its bandwidth limits",
            &is_done,
            write,
        )
        .await?;
        // The server drops this note when the driver succeeds.
        if vm.is_running() && vm.template.contains("VNET_UPDATE") {
            return Ok(Some(vm.error().unwrap_or(NO_REASON).to_owned()));
        }
        Ok(None)
    }
}

fn limits(nic: &Vector) -> Limits {
    nic.iter()
        .filter(|(key, value)| is_limit(key) && !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

/// The group lists the VM as updating until its driver has answered.
async fn fails_to_add(client: &Client, vm: VmId, group: SecurityGroupId) -> Result<bool> {
    let lists = |group: &Object<SecurityGroup>, list| group.ids(list).contains(&vm);
    let judge = |seen: Option<&Object<SecurityGroup>>| match seen {
        Some(group) if lists(group, "UPDATING_VMS") => {
            Progress::Pending("its driver is at work".into())
        }
        _ => Progress::Done(()),
    };
    let goal = format!("to reach virtual machine {vm}");
    Ok(lists(
        &wait::until(client, group, &goal, judge).await?,
        "ERROR_VMS",
    ))
}

async fn fails_to_remove(client: &Client, id: VmId, old_error: Option<&str>) -> Result<bool> {
    let has_failed = |vm: &Vm| {
        vm.error()
            .is_some_and(|error| Some(error) != old_error && error.contains("UPDATESG"))
    };
    let sent = Instant::now();
    let judge = |vm: &Vm| match has_failed(vm) || sent.elapsed() > REMOVAL_TIME {
        true => Progress::Done(()),
        false => Progress::Pending("its host has reported no failure so far".into()),
    };
    let goal = "to lose a security group";
    let vm = wait::until(client, id, goal, |seen| conditions::if_present(seen, judge)).await?;
    Ok(has_failed(&vm))
}
