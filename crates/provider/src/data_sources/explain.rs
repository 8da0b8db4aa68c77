//! Why a lookup found no object, or too many. Terraform does not wrap lines that are indented.

use std::collections::BTreeSet;

use tfplugin::{Model, Value};

use super::{Candidate, Criteria, LookupKind};
use crate::framework::{Failure, listed};

const MOST_LISTED: usize = 10;
const MOST_SUGGESTED: usize = 3;
/// How alike, from 0 to 1, a name must be to be suggested.
const NEAR: f64 = 0.5;

/// Says how many of the `visible` objects each criterion matched.
pub fn none(
    lookup_kind: &LookupKind,
    criteria: &Criteria,
    visible: &[Candidate],
    user: &str,
) -> Failure {
    let mut reason = format!(
        "No {} meets every criterion. User {user:?} can see {}.",
        lookup_kind.noun,
        lookup_kind.count(visible.len())
    );
    let tests = criteria.tests();
    if !tests.is_empty() {
        reason.push('\n');
    }
    let mut each_matches = true;
    for test in &tests {
        let count = visible.iter().filter(|it| test.admits(it)).count();
        each_matches &= count > 0;
        reason += &format!("\n  {} matches {}.", test.shown, lookup_kind.count(count));
    }
    let mut advice = Vec::new();
    let names = criteria.name().map(|name| nearest(name, visible));
    if let Some(names) = names.filter(|names| !names.is_empty()) {
        advice.push(format!("The nearest names: {}.", listed(names)));
    }
    if let Some(wanted) = criteria.to_value().get("state_name").as_str() {
        let states: BTreeSet<_> = visible.iter().flat_map(|it| &it.states).collect();
        if !states.is_empty()
            && !states
                .iter()
                .any(|state| state.eq_ignore_ascii_case(wanted))
        {
            advice.push(format!("The states in use: {}.", listed(states)));
        }
    }
    advice.push(if each_matches && tests.len() > 1 {
        "Each criterion matches something, but all must hold for the same object.".to_owned()
    } else {
        "If the object exists, check that this user may use it, and that it is in this zone."
            .to_owned()
    });
    Failure::new(reason).advise(advice.join(" "))
}

fn nearest(wanted: &str, visible: &[Candidate]) -> Vec<String> {
    let names: BTreeSet<_> = visible.iter().map(|it| it.name.as_str()).collect();
    if names.contains(wanted) {
        return Vec::new();
    }
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let floor = if name.contains(&wanted) { NEAR } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&wanted, &name).max(floor)
    };
    let mut ranked: Vec<_> = names
        .into_iter()
        .map(|name| (likeness(name), name))
        .collect();
    ranked.retain(|(likeness, _)| *likeness >= NEAR);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = ranked.into_iter().take(MOST_SUGGESTED);
    best.map(|(_, name)| format!("{name:?}")).collect()
}

/// Lists the `matches`, and what would pick the first of them.
pub fn several(lookup_kind: &LookupKind, matches: &[Candidate]) -> Failure {
    let count = lookup_kind.count(matches.len());
    let mut reason = format!("{count} meet the criteria, and exactly one must.\n");
    for candidate in matches.iter().take(MOST_LISTED) {
        reason += &format!("\n  {candidate}.");
    }
    if matches.len() > MOST_LISTED {
        reason += &format!("\n  And {} more.", matches.len() - MOST_LISTED);
    }
    let mut advice =
        "Add an argument that tells them apart. Each of these picks the first:\n".to_owned();
    for argument in distinctions(lookup_kind, matches) {
        advice += &format!("\n  {argument}");
    }
    if lookup_kind.offers("most_recent") {
        advice += "\n\nOr set `most_recent = true` for the one that was made last.";
    }
    Failure::new(reason).advise(advice)
}

/// The arguments that the first of `matches` alone meets.
fn distinctions(lookup_kind: &LookupKind, matches: &[Candidate]) -> Vec<String> {
    let Some(first) = matches.first() else {
        return Vec::new();
    };
    let described = Criteria::of(first).to_value();
    let object = |name: &str, value: Value| Value::Map([(name.to_owned(), value)].into());
    let values = |name: &str| -> Vec<Value> {
        match name {
            "labels" => first
                .labels()
                .map(|label| Value::List(vec![label.into()]))
                .collect(),
            "tags" => {
                let short = first.tags.iter().filter(|(_, value)| value.len() <= 40);
                short
                    .map(|(key, value)| object(key, value.as_str().into()))
                    .collect()
            }
            "cidr" => {
                let blocks = first.spans.iter().filter_map(|span| span.block());
                blocks.map(|block| block.to_string().into()).collect()
            }
            "ip_version" => first
                .spans
                .iter()
                .map(|span| span.version().into())
                .collect(),
            _ => vec![described.get(name).clone(), first.facts.get(name).clone()],
        }
    };
    let distinction = |name: &str| {
        let tests = values(name)
            .into_iter()
            .flat_map(|value| Criteria::from_value(&object(name, value)).tests());
        let mut tests = tests.filter(|test| test.admits(first));
        let test = tests.find(|test| !matches.iter().skip(1).any(|other| test.admits(other)))?;
        Some(test.shown)
    };
    lookup_kind
        .criteria()
        .filter_map(|member| distinction(member.name))
        .collect()
}
