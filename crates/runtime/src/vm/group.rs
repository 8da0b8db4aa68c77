//! Moving a VM between VM groups.

use opennebula_client::{Client, Template, VmGroupId, VmId};

use crate::Result;

/// A role in a VM group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    /// The group.
    pub group: VmGroupId,
    /// The role's name.
    pub role: String,
}

impl Membership {
    /// That of a VM's `TEMPLATE`, or of a VM template that gives its group by ID.
    pub fn of(template: &Template) -> Option<Self> {
        let vector = template.vector("VMGROUP")?;
        Some(Self {
            group: vector.parsed("VMGROUP_ID")?,
            role: vector.get("ROLE")?.to_owned(),
        })
    }
}

/// Gives the VM this role or none, from OpenNebula 7.4 on. If the new role is refused, as when the
/// VM's host breaks its rules, the VM gets its old one back.
pub async fn set_group(client: &Client, id: VmId, wanted: Option<&Membership>) -> Result<()> {
    let held = Membership::of(&client.info(id).await?.template);
    if held.as_ref() == wanted {
        return Ok(());
    }
    // A join alone would leave the VM listed in both groups.
    if held.is_some() {
        change(client, id, None).await?;
    }
    let Some(wanted) = wanted else {
        return Ok(());
    };
    let joined = change(client, id, Some(wanted)).await;
    if let (Err(error), Some(held)) = (&joined, &held)
        && change(client, id, Some(held)).await.is_err()
    {
        return Err(error
            .clone()
            .adding("It could not join its old group again."));
    }
    joined
}

async fn change(client: &Client, id: VmId, wanted: Option<&Membership>) -> Result<()> {
    let write = || async move {
        match wanted {
            Some(wanted) => client.vm_join_group(id, wanted.group, &wanted.role).await,
            None => client.vm_leave_group(id).await,
        }
    };
    let has_arrived = |client: Client| async move {
        match Membership::of(&client.info(id).await?.template) {
            held if held.as_ref() == wanted => Ok(Some(())),
            _ => Ok(None),
        }
    };
    Ok(client.once(write, has_arrived).await?)
}
