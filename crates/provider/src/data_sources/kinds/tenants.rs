//! Users, groups, and what they may use.

use futures::{StreamExt, TryStreamExt, stream};
use opennebula_client::{GroupId, Kind, Object, UserId, kind};
use opennebula_runtime::filter::Candidate;
use tfplugin::{Attr, Model};

use crate::data_sources::kind::from_pool;
use crate::data_sources::{AT_ONCE, Entry, LookupKind, Ownership};
use crate::framework::{Operation, Result};
use crate::resources::quotas::{has_limits, limited_by_default};

const GROUP: &str = "opennebula_group";
const USER: &str = "opennebula_user";

pub fn lookup_kinds() -> Vec<LookupKind> {
    let current_user = LookupKind {
        singular: Some("opennebula_current_user"),
        ..LookupKind::bare(USER, "user that the provider acts as", |op, _| {
            Box::pin(async {
                let me = op.whoami().await?;
                let facts = CurrentUserFacts {
                    primary_group: me.parsed::<GroupId>("GID").into(),
                    groups: me.ids("GROUPS").into(),
                };
                Ok(vec![
                    user(&me)
                        .with_facts(&facts)
                        .ownership_if(true, Ownership::Foreign),
                ])
            })
        })
    };
    vec![
        LookupKind::pooled::<kind::Group>(GROUP, |op, freshness| from_pool(op, freshness, group))
            .with_data_source()
            .with_facts::<GroupFacts>(),
        LookupKind::pooled::<kind::User>(USER, |op, freshness| {
            from_pool(op, freshness, |it| [user(it)])
        })
        .with_data_source()
        .offering(&["primary_group", "groups"])
        .with_facts::<UserFacts>(),
        current_user.with_facts::<CurrentUserFacts>(),
        LookupKind::part(
            "opennebula_group_admins",
            "list of group administrators",
            GROUP,
            |op, freshness| {
                from_pool(op, freshness, |group: &Object<kind::Group>| {
                    group.field("ADMINS/ID")?;
                    Some(Entry::of(group).part(group.id.to_string(), "").into())
                })
            },
        ),
        LookupKind::pooled::<kind::Vdc>("opennebula_virtual_data_center", |op, freshness| {
            from_pool(op, freshness, |vdc: &Object<kind::Vdc>| {
                [Entry::of(vdc).ownership_if(vdc.id.get() == 0, Ownership::BuiltIn)]
            })
        })
        .with_data_source(),
        LookupKind::part(
            "opennebula_group_quotas",
            "set of group quotas",
            GROUP,
            |op, _| Box::pin(quotas::<kind::Group>(op)),
        ),
        LookupKind::part(
            "opennebula_user_quotas",
            "set of user quotas",
            USER,
            |op, _| Box::pin(quotas::<kind::User>(op)),
        ),
        LookupKind::bare(
            "opennebula_default_quotas",
            "set of default quotas",
            |op, _| Box::pin(default_quotas(op)),
        ),
        LookupKind::bare("opennebula_acl", "ACL rule", |op, _| {
            Box::pin(super::acl::rules(op))
        }),
    ]
}

#[derive(Clone, Default, Model)]
struct GroupFacts {
    /// The IDs of its administrators.
    #[output]
    admins: Attr<Vec<UserId>>,
    /// The IDs of its members.
    #[output]
    users: Attr<Vec<UserId>>,
}

fn group(group: &Object<kind::Group>) -> [Entry; 1] {
    let facts = GroupFacts {
        admins: group.ids("ADMINS").into(),
        users: group.ids("USERS").into(),
    };
    let entry = Entry::of(group).with_facts(&facts);
    [entry.ownership_if(group.id.get() <= 1, Ownership::BuiltIn)]
}

#[derive(Clone, Default, Model)]
struct UserFacts {
    /// The ID of its primary group.
    #[output]
    primary_group: Attr<GroupId>,
    /// The IDs of its other groups.
    #[output]
    groups: Attr<Vec<GroupId>>,
}

#[derive(Clone, Default, Model)]
struct CurrentUserFacts {
    /// The ID of its primary group.
    #[output]
    primary_group: Attr<GroupId>,
    /// The IDs of all its groups, the primary one included.
    #[output]
    groups: Attr<Vec<GroupId>>,
}

fn user(user: &Object<kind::User>) -> Entry {
    let primary = user.parsed::<GroupId>("GID");
    let groups = user.ids("GROUPS").into_iter();
    let facts = UserFacts {
        primary_group: primary.into(),
        groups: groups.filter(|group| Some(*group) != primary).collect(),
    };
    let entry = Entry::from(Candidate::user(user)).with_facts(&facts);
    entry.ownership_if(
        user.id.get() == 0 || user.name == "serveradmin",
        Ownership::BuiltIn,
    )
}

/// The users or groups that have a limit, which only their own descriptions say.
async fn quotas<K: Kind>(op: &Operation<'_>) -> Result<Vec<Entry>> {
    let reads: Vec<_> = op
        .pool::<K>()
        .await?
        .iter()
        .map(|holder| op.find(holder.id))
        .collect();
    let holders: Vec<_> = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
    let limited = holders.iter().flatten().filter(|holder| has_limits(holder));
    Ok(limited
        .map(|holder| Entry::of(holder).part(holder.id.to_string(), "").into())
        .collect())
}

async fn default_quotas(op: &Operation<'_>) -> Result<Vec<Entry>> {
    // Anyone may read them, and only administrators manage them.
    if op.whoami().await?.parsed("GID") != Some(GroupId::new(0)) {
        return Ok(Vec::new());
    }
    let entry = |(id, holders): (u32, &str)| {
        let mut candidate = Candidate::default();
        (candidate.id, candidate.full_id, candidate.name) = (id, holders.into(), holders.into());
        candidate.into()
    };
    Ok((0..)
        .zip(limited_by_default(op).await?)
        .map(entry)
        .collect())
}
