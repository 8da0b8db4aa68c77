//! Which objects an export takes.

use std::collections::{BTreeSet, HashMap};

use tfplugin::Value;

use super::LeftOut;
use crate::cloud::Job;
use crate::failure::Result;
use crate::inventory::ObjectKind;
use crate::lookup::{self, Age, Candidate, Criteria, Standing, Subject};

type Chosen = Vec<(&'static Subject, Candidate)>;

/// The objects to export, and the kinds that could not be listed.
///
/// The criteria choose among whole objects, and a part goes with the object that it is in.
/// A kind that lacks one of the criteria has no object that meets it.
pub async fn select(
    job: &Job<'_>,
    kinds: &[ObjectKind],
    given: &Value,
) -> Result<(Chosen, Vec<LeftOut>)> {
    let is_named =
        |resource: &str| kinds.is_empty() || kinds.iter().any(|kind| kind.0.resource == resource);
    let is_wanted =
        |subject: &Subject| is_named(subject.resource) || subject.parent.is_some_and(is_named);
    let subjects: Vec<_> = ObjectKind::all()
        .filter(|kind| kind.is_exportable())
        .map(|kind| kind.0)
        .collect();
    let made_by_services = lookup::made_by_services(job).await?;
    let criteria = Criteria::given(given);
    let mut matched: HashMap<&str, BTreeSet<u32>> = HashMap::new();
    let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
    for subject in &subjects {
        let has_wanted_part = subjects
            .iter()
            .any(|part| part.parent == Some(subject.resource) && is_wanted(part));
        let applies = match subject.parent {
            Some(parent) => matched.contains_key(parent),
            None => given.entries().all(|(name, _)| subject.offers(name)),
        };
        if !applies || !(is_wanted(subject) || has_wanted_part) {
            continue;
        }
        let mut listed = match (subject.list)(job, Age::Cached).await {
            Ok(listed) => listed,
            // What a user may not list is not theirs to manage, unless they asked for it.
            Err(failure) if kinds.is_empty() && failure.is_unauthorized() => continue,
            Err(failure) => {
                left_out.push(LeftOut {
                    what: format!("every {}", subject.noun),
                    reason: failure.explain("list", "them").to_string(),
                });
                continue;
            }
        };
        listed.retain(|it| {
            it.standing != Standing::Foreign && !subject.is_among(it, &made_by_services)
        });
        match subject.parent.and_then(|parent| matched.get(parent)) {
            Some(parents) => listed.retain(|it| it.parent.is_some_and(|id| parents.contains(&id))),
            None => {
                listed = criteria.select(&listed);
                matched.insert(subject.resource, listed.iter().map(|it| it.id).collect());
            }
        }
        listed.retain(|it| it.standing == Standing::Free && is_wanted(subject));
        chosen.extend(listed.into_iter().map(|candidate| (*subject, candidate)));
    }
    Ok((chosen, left_out))
}
