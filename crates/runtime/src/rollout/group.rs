//! The rules of a security group.

use std::collections::BTreeSet;

use opennebula_client::kind::SecurityGroup;
use opennebula_client::{Client, Object, VmId};

use super::{ATTEMPTS, Quiet, look, members, reasons, unreached, wait_for_end};
use crate::{Error, ErrorKind, Result};

pub const OPEN_FIREWALL: &str = "A host removes a VM's rules before it makes the new ones, so where its driver failed, the firewall may now be open to all traffic.";

/// After an update of `group`, waits for its VMs to be given the rules, and sends nothing.
pub async fn await_rules(client: &Client, group: &Object<SecurityGroup>) -> Result<()> {
    let group = wait_for_end(client, group.id, members(group)).await?;
    check(client, &unreached(&group)).await
}

/// Like [`await_rules`], but VMs that were passed over get the rules again once they are at rest.
pub async fn deliver_rules(client: &Client, group: &Object<SecurityGroup>) -> Result<()> {
    resend_rules(
        client,
        &wait_for_end(client, group.id, members(group)).await?,
    )
    .await
}

/// Sends the rules to the VMs that `group` lists as not reached, and waits for that.
pub async fn resend_rules(client: &Client, group: &Object<SecurityGroup>) -> Result<()> {
    let mut left = unreached(group);
    for _ in 1..ATTEMPTS {
        if left.is_empty() {
            break;
        }
        let _quiet = Quiet::of(client, &left).await?;
        let only_unreached = true;
        client
            .security_group_commit(group.id, only_unreached)
            .await?;
        left = unreached(&wait_for_end(client, group.id, left).await?);
    }
    check(client, &left).await
}

async fn check(client: &Client, left: &BTreeSet<VmId>) -> Result<()> {
    if left.is_empty() {
        return Ok(());
    }
    let reasons = reasons(client, left, "UPDATESG").await?;
    let mut reason =
        format!("The server has the rules, but they are not in effect on:\n{reasons}\n\n");
    let mut may_be_open = false;
    for &id in left {
        may_be_open = may_be_open || look(client, id).await?.is_none_or(|vm| vm.is_running());
    }
    reason += match may_be_open {
        true => OPEN_FIREWALL,
        false => "A VM takes no new rules until it is recovered.",
    };
    Err(Error::new(ErrorKind::NotInEffect, reason))
}
