//! A group's roles, which are known by name and have calls of their own.

use opennebula_client::{Client, Object, Vector, VmId, kind};

use super::model::Role;
use crate::framework::{Operation, Result, codec, in_use};

type Group = Object<kind::VmGroup>;

const IN_USE: &str = "The server changes or removes a role only while it has no VMs. Add a role with another name, and move the VMs to that one first.";

impl Role {
    pub fn encode(&self) -> Vector {
        codec::encode_vector("ROLE", self)
    }
}

fn vectors(group: &Group) -> impl Iterator<Item = Vector> {
    group.xml().all("ROLES/ROLE").map(Vector::from)
}

fn find(group: &Group, name: &str) -> Option<Vector> {
    vectors(group).find(|role| role.get("NAME") == Some(name))
}

fn members(role: &Vector) -> Vec<VmId> {
    let ids = role.get("VMS").unwrap_or_default().split(',');
    ids.filter_map(|id| id.parse().ok()).collect()
}

/// The VMs in any of its roles.
pub fn vms(group: &Group) -> Vec<VmId> {
    vectors(group).flat_map(|role| members(&role)).collect()
}

/// All its roles: those of `expected` in that order, and then the others.
pub fn observe(group: &Group, expected: &[Role]) -> Vec<Role> {
    let mut roles: Vec<Role> = vectors(group)
        .map(|role| codec::decode_vector(&role))
        .collect();
    roles.sort_by_key(|role| {
        expected
            .iter()
            .position(|known| known.name == role.name)
            .unwrap_or(usize::MAX)
    });
    roles
}

/// Adds each of `planned` that the group lacks, and edits each that differs.
pub async fn write(op: &Operation<'_>, group: &Group, planned: &[Role]) -> Result<()> {
    for role in planned {
        let (name, mut wanted) = (role.name.text(), role.encode());
        let step = async {
            let Some(held) = find(group, name) else {
                let has_arrived = |client: Client| async move {
                    Ok(find(&client.info(group.id).await?, name).map(drop))
                };
                return Ok(op
                    .once(|| op.vm_group_add_role(group.id, &wanted), has_arrived)
                    .await?);
            };
            let current: Role = codec::decode_vector(&held);
            // The call merges, so what is to go must be sent empty.
            for (key, _) in current.encode().iter() {
                wanted.set(key, wanted.get(key).unwrap_or_default().to_owned());
            }
            let is_same = wanted.iter().all(|(key, value)| {
                current
                    .encode()
                    .get(key)
                    .unwrap_or_default()
                    .eq_ignore_ascii_case(value)
            });
            if let Some(id) = current.id.value()
                && !is_same
            {
                in_use::wait_until_free(op, &members(&held), Vec::new(), IN_USE).await?;
                op.vm_group_update_role(group.id, id, &wanted).await?;
            }
            Result::Ok(())
        };
        step.await
            .map_err(|failure| failure.during(format!("write role {name:?}")).at("role"))?;
    }
    Ok(())
}

/// Removes each role that `planned` does not have.
pub async fn prune(op: &Operation<'_>, group: &Group, planned: &[Role]) -> Result<()> {
    for held in vectors(group).collect::<Vec<_>>() {
        let name = held.get("NAME").unwrap_or_default();
        if planned.iter().any(|role| role.name.text() == name) {
            continue;
        }
        let Some(id) = held.parsed("ID") else {
            continue;
        };
        let is_gone = |client: Client| async move {
            if find(&client.info(group.id).await?, name).is_none() {
                Ok(Some(()))
            } else {
                Ok(None)
            }
        };
        let step = async {
            in_use::wait_until_free(op, &members(&held), Vec::new(), IN_USE).await?;
            Result::Ok(
                op.once(|| op.vm_group_delete_role(group.id, id), is_gone)
                    .await?,
            )
        };
        step.await
            .map_err(|failure| failure.during(format!("remove role {name:?}")).at("role"))?;
    }
    Ok(())
}
