//! Users, groups, and what they may use.

use futures::{StreamExt, TryStreamExt, stream};
use opennebula_client::{GroupId, Kind, Object as Remote, UserId, kind};
use tfplugin::{Attr, Object};

use crate::cloud::Job;
use crate::failure::Result;
use crate::lookup::subject::from_pool;
use crate::lookup::{AT_ONCE, Candidate, Standing, Subject};
use crate::quotas::has_limits;

const GROUP: &str = "opennebula_group";
const USER: &str = "opennebula_user";

pub fn subjects() -> Vec<Subject> {
    let current_user = Subject {
        singular: Some("opennebula_current_user"),
        ..Subject::bare(USER, "user that the provider acts as", |job, _| {
            Box::pin(async {
                Ok(vec![
                    user(&job.whoami().await?).standing_if(true, Standing::Foreign),
                ])
            })
        })
    };
    vec![
        Subject::pooled::<kind::Group>(GROUP, |job, age| from_pool(job, age, group))
            .with_lookup()
            .with_facts::<GroupFacts>(),
        Subject::pooled::<kind::User>(USER, |job, age| from_pool(job, age, |it| [user(it)]))
            .with_lookup()
            .offering(&["primary_group", "groups"])
            .with_facts::<UserFacts>(),
        current_user.with_facts::<UserFacts>(),
        Subject::part(
            "opennebula_group_admins",
            "list of group administrators",
            GROUP,
            |job, age| {
                from_pool(job, age, |group: &Remote<kind::Group>| {
                    group.field("ADMINS/ID")?;
                    Some(Candidate::of(group).part(group.id.to_string(), ""))
                })
            },
        ),
        Subject::pooled::<kind::Vdc>("opennebula_virtual_data_center", |job, age| {
            from_pool(job, age, |vdc: &Remote<kind::Vdc>| {
                [Candidate::of(vdc).standing_if(vdc.id.get() == 0, Standing::BuiltIn)]
            })
        })
        .with_lookup(),
        Subject::part(
            "opennebula_group_quotas",
            "set of group quotas",
            GROUP,
            |job, _| Box::pin(quotas::<kind::Group>(job)),
        ),
        Subject::part(
            "opennebula_user_quotas",
            "set of user quotas",
            USER,
            |job, _| Box::pin(quotas::<kind::User>(job)),
        ),
        Subject::bare("opennebula_acl", "ACL rule", |job, _| {
            Box::pin(super::acl::rules(job))
        }),
    ]
}

#[derive(Clone, Default, Object)]
struct GroupFacts {
    /// The IDs of its administrators.
    #[output]
    admins: Attr<Vec<UserId>>,
    /// The IDs of its members.
    #[output]
    users: Attr<Vec<UserId>>,
}

fn group(group: &Remote<kind::Group>) -> [Candidate; 1] {
    let facts = GroupFacts {
        admins: group.ids("ADMINS").into(),
        users: group.ids("USERS").into(),
    };
    let candidate = Candidate {
        facts: facts.to_value(),
        ..Candidate::of(group)
    };
    [candidate.standing_if(group.id.get() <= 1, Standing::BuiltIn)]
}

#[derive(Clone, Default, Object)]
struct UserFacts {
    /// The ID of its primary group.
    #[output]
    primary_group: Attr<GroupId>,
    /// The IDs of all its groups, the primary one included.
    #[output]
    groups: Attr<Vec<GroupId>>,
}

fn user(user: &Remote<kind::User>) -> Candidate {
    let facts = UserFacts {
        primary_group: user.parsed::<GroupId>("GID").into(),
        groups: user.ids("GROUPS").into(),
    };
    let candidate = Candidate {
        facts: facts.to_value(),
        ..Candidate::of(user)
    };
    candidate.standing_if(
        user.id.get() == 0 || user.name == "serveradmin",
        Standing::BuiltIn,
    )
}

/// The users or groups that have a limit, which only their own descriptions say.
async fn quotas<K: Kind>(job: &Job<'_>) -> Result<Vec<Candidate>> {
    let reads: Vec<_> = job
        .pool::<K>()
        .await?
        .iter()
        .map(|holder| job.find(holder.id))
        .collect();
    let holders: Vec<_> = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
    let limited = holders.iter().flatten().filter(|holder| has_limits(holder));
    Ok(limited
        .map(|holder| Candidate::of(holder).part(holder.id.to_string(), ""))
        .collect())
}
