//! ACL rules, most of which the server adds by itself.

use std::collections::HashSet;

use opennebula_client::{AclRule, Object, kind};
use opennebula_runtime::filter::Candidate;

use crate::data_sources::{Entry, Ownership};
use crate::framework::{Operation, Result};
use crate::resources::acl::syntax::{
    ALL, CLUSTER, CREATE, DATASTORE, GROUP, HOST, NET, ONE, SCOPE,
};
use crate::resources::group::creation_rule;

/// A new cloud has the rules below this ID.
const FIRST_FREE_ID: u32 = 3;
/// What a data center has in place of an ID when it holds all objects of a kind.
const EVERY: i64 = -10;
const USE: u64 = 1;
const MANAGE: u64 = 2;
const EVERY_RIGHT: u64 = 15;
const GROUPS: u64 = 1 << 42;
const USERS: u64 = 1 << 40;
const ROUTERS: u64 = 1 << 50;
/// VMs, networks, images, templates, documents, security groups, routers, VM groups and backup jobs.
const OWNED: u64 =
    1 << 36 | NET | 1 << 39 | 1 << 41 | 1 << 46 | 1 << 48 | ROUTERS | 1 << 53 | 1 << 56;

/// Whom a rule is for, its resource and its rights.
type Grant = (u64, u64, u64);

pub async fn rules(op: &Operation<'_>) -> Result<Vec<Entry>> {
    let rules = op.acl_rules().await?;
    let mut implied = HashSet::new();
    let groups = op.pool::<kind::Group>().await?;
    implied.extend(groups.iter().flat_map(for_admins));
    // An import of a group takes the oldest such rule as its `can_create`.
    let creation_rule = |group: &Object<kind::Group>| {
        let found = rules.iter().find(|it| creation_rule::is_of(group.id, it.1));
        found.map(|(id, _)| *id)
    };
    let made_groups = groups.iter().filter(|group| group.id.get() > 1);
    let creation_rules: HashSet<_> = made_groups.filter_map(creation_rule).collect();
    implied.extend(op.pool::<kind::Vdc>().await?.iter().flat_map(for_members));
    let entry = |(id, rule): (u32, AclRule)| {
        let whom = match (rule.user & !u64::from(u32::MAX), rule.user as u32) {
            (ONE, user) => format!("user {user}"),
            (GROUP, group) => format!("group {group}"),
            _ => "everyone".to_owned(),
        };
        let mut candidate = Candidate::default();
        (candidate.id, candidate.full_id) = (id, id.to_string());
        candidate.name = format!("for {whom}");
        let entry = Entry::from(candidate);
        let is_implied = creation_rules.contains(&id)
            || implied.contains(&(rule.user, rule.resource, rule.rights));
        entry
            .ownership_if(id < FIRST_FREE_ID, Ownership::BuiltIn)
            .ownership_if(is_implied, Ownership::Foreign)
    };
    Ok(rules.into_iter().map(entry).collect())
}

/// What being an administrator of the group gives.
fn for_admins(group: &Object<kind::Group>) -> Vec<Grant> {
    let id = u64::from(group.id.get());
    let grants = [
        (USERS | GROUP | id, EVERY_RIGHT),
        (OWNED | GROUP | id, USE | MANAGE),
        (ROUTERS | ALL, CREATE),
        (GROUPS | ONE | id, MANAGE),
    ];
    let admins = group.ids::<kind::User>("ADMINS").into_iter();
    admins
        .flat_map(|admin| {
            grants.map(|(resource, rights)| (ONE | u64::from(admin.get()), resource, rights))
        })
        .collect()
}

/// What the data center gives to each of its groups.
fn for_members(vdc: &Object<kind::Vdc>) -> Vec<Grant> {
    let contents: [(&str, u64, &[u64]); 4] = [
        ("CLUSTER", CLUSTER, &[HOST, NET, DATASTORE, NET | DATASTORE]),
        ("HOST", ONE, &[HOST]),
        ("VNET", ONE, &[NET]),
        ("DATASTORE", ONE, &[DATASTORE]),
    ];
    let mut grants = Vec::new();
    for (element, sign, kinds) in contents {
        let (path, key) = (format!("{element}S/{element}"), format!("{element}_ID"));
        for id in vdc
            .xml()
            .all(&path)
            .filter_map(|entry| entry.parsed::<i64>(&key))
        {
            let scope = if id == EVERY {
                ALL
            } else {
                (sign | id.unsigned_abs()) & SCOPE
            };
            for group in vdc.ids::<kind::Group>("GROUPS") {
                let grant = |&kinds: &u64| {
                    (
                        GROUP | u64::from(group.get()),
                        kinds | scope,
                        if kinds == HOST { MANAGE } else { USE },
                    )
                };
                grants.extend(kinds.iter().map(grant));
            }
        }
    }
    grants
}
