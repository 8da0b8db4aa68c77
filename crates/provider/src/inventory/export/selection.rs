//! Which objects an export takes.

use std::collections::{BTreeSet, HashMap};

use tfplugin::Value;

use super::LeftOut;
use crate::data_sources;
use crate::data_sources::{Criteria, Entry, Freshness, LookupKind, Ownership};
use crate::framework::{Operation, Result};
use crate::inventory::ObjectKind;

type Chosen = Vec<(&'static LookupKind, Entry)>;

/// The objects to export, and the kinds that could not be listed.
///
/// The criteria choose among whole objects, and a part goes with the object that it is in.
/// A kind that lacks one of the criteria has no object that meets it.
pub async fn select(
    op: &Operation<'_>,
    kinds: &[ObjectKind],
    given: &Value,
) -> Result<(Chosen, Vec<LeftOut>)> {
    let is_named =
        |resource: &str| kinds.is_empty() || kinds.iter().any(|kind| kind.0.resource == resource);
    let is_wanted = |lookup_kind: &LookupKind| {
        is_named(lookup_kind.resource) || lookup_kind.parent.is_some_and(is_named)
    };
    let lookup_kinds: Vec<_> = ObjectKind::all()
        .filter(|kind| kind.is_exportable())
        .map(|kind| kind.0)
        .collect();
    let made_by_services = data_sources::made_by_services(op).await?;
    let criteria = Criteria::given(given);
    let mut matched: HashMap<&str, BTreeSet<u32>> = HashMap::new();
    let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
    for lookup_kind in &lookup_kinds {
        let has_wanted_part = lookup_kinds
            .iter()
            .any(|part| part.parent == Some(lookup_kind.resource) && is_wanted(part));
        let applies = match lookup_kind.parent {
            Some(parent) => matched.contains_key(parent),
            None => given.entries().all(|(name, _)| lookup_kind.offers(name)),
        };
        if !applies || !(is_wanted(lookup_kind) || has_wanted_part) {
            continue;
        }
        let mut listed = match (lookup_kind.list)(op, Freshness::Cached).await {
            Ok(listed) => listed,
            // What a user may not list is not theirs to manage, unless they asked for it.
            Err(failure) if kinds.is_empty() && failure.is_unauthorized() => continue,
            Err(failure) => {
                left_out.push(LeftOut {
                    what: format!("every {}", lookup_kind.noun),
                    reason: failure.explain("list", "them").to_string(),
                });
                continue;
            }
        };
        listed.retain(|it| {
            it.ownership != Ownership::Foreign && !lookup_kind.is_among(it, &made_by_services)
        });
        match lookup_kind.parent.and_then(|parent| matched.get(parent)) {
            Some(parents) => listed.retain(|it| it.parent.is_some_and(|id| parents.contains(&id))),
            None => {
                listed = criteria.select(&listed);
                matched.insert(
                    lookup_kind.resource,
                    listed.iter().map(|it| it.id).collect(),
                );
            }
        }
        listed.retain(|it| it.ownership == Ownership::Free && is_wanted(lookup_kind));
        chosen.extend(listed.into_iter().map(|entry| (*lookup_kind, entry)));
    }
    Ok((chosen, left_out))
}
