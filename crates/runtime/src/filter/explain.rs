//! Why a filter found no object, or too many: the facts, and a wording that fits any front end.

use std::collections::BTreeSet;
use std::fmt;

use super::candidate::Candidate;
use super::criterion::Criterion;
use crate::text::listed;

const MOST_LISTED: usize = 10;
const MOST_SUGGESTED: usize = 3;
/// How alike, from 0 to 1, a name must be to be suggested.
const NEAR: f64 = 0.5;

/// Why a filter did not find exactly one object.
#[derive(Clone, Debug)]
pub enum NotOne {
    /// It found none.
    NoMatch(NoMatch),
    /// It found several.
    Ambiguous(Ambiguous),
}

/// What each criterion matched by itself, when together they match nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NoMatch {
    /// What one of the objects is called.
    pub noun: &'static str,
    /// How many there were to choose from.
    pub visible: usize,
    /// Each criterion, with the number of objects that meet it.
    pub counts: Vec<(Criterion, usize)>,
    /// If no object has the name that was asked for, the nearest ones, best first.
    pub nearest_names: Vec<String>,
    /// If no object is in the state that was asked for, the states that they are in.
    pub states_in_use: BTreeSet<String>,
}

/// Several matches, and what tells them apart.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ambiguous {
    /// What one of the objects is called.
    pub noun: &'static str,
    /// The objects that meet every criterion.
    pub matches: Vec<Candidate>,
    /// Criteria that only the first match meets, at most one of each name.
    pub distinctions: Vec<Criterion>,
}

impl NoMatch {
    pub(super) fn new(noun: &'static str, criteria: &[Criterion], visible: &[&Candidate]) -> Self {
        let mut facts = Self {
            noun,
            visible: visible.len(),
            counts: Vec::new(),
            nearest_names: Vec::new(),
            states_in_use: BTreeSet::new(),
        };
        for criterion in criteria {
            let count = visible.iter().filter(|it| criterion.admits(it)).count();
            match (criterion, count) {
                (Criterion::Name(name), 0) => facts.nearest_names = nearest(name, visible),
                (Criterion::State(_), 0) => {
                    facts.states_in_use = visible.iter().flat_map(|it| it.states.clone()).collect()
                }
                _ => {}
            }
            facts.counts.push((criterion.clone(), count));
        }
        facts
    }

    /// What happened, with an indented line for each criterion. `viewer` starts a sentence: `User "ann"`.
    pub fn reason(&self, viewer: &str) -> String {
        self.reason_with(viewer, Criterion::to_string)
    }

    /// Like [`reason`](Self::reason), for a front end whose users `spell` criteria in another way.
    pub fn reason_with(&self, viewer: &str, spell: impl Fn(&Criterion) -> String) -> String {
        let (noun, visible) = (self.noun, counted(self.visible, self.noun));
        let mut reason = format!("No {noun} meets every criterion. {viewer} can see {visible}.");
        if !self.counts.is_empty() {
            reason.push('\n');
        }
        for (criterion, count) in &self.counts {
            let criterion = spell(criterion);
            reason += &format!("\n  {criterion} matches {}.", counted(*count, noun));
        }
        reason
    }

    /// What to try.
    pub fn advice(&self) -> String {
        let mut advice = String::new();
        if !self.nearest_names.is_empty() {
            let names = self.nearest_names.iter().map(|name| format!("{name:?}"));
            advice += &format!("The nearest names: {}. ", listed(names));
        }
        if !self.states_in_use.is_empty() {
            advice += &format!("The states in use: {}. ", listed(&self.states_in_use));
        }
        if self.counts.len() > 1 && self.counts.iter().all(|(_, count)| *count > 0) {
            advice + "Each criterion matches something, but all must hold for the same object."
        } else {
            advice
                + "If the object exists, check that this user may use it, and that it is in this zone."
        }
    }
}

impl Ambiguous {
    pub(super) fn new(noun: &'static str, matches: Vec<Candidate>) -> Self {
        let mut distinctions = matches
            .first()
            .map(Criterion::describing)
            .unwrap_or_default();
        distinctions
            .retain(|criterion| !matches.iter().skip(1).any(|other| criterion.admits(other)));
        distinctions.dedup_by_key(|criterion| criterion.name());
        Self {
            noun,
            matches,
            distinctions,
        }
    }

    /// What happened, with an indented line for each of the first ten matches.
    pub fn reason(&self) -> String {
        let count = counted(self.matches.len(), self.noun);
        let mut reason = format!("{count} meet the criteria, and exactly one must.\n");
        for candidate in self.matches.iter().take(MOST_LISTED) {
            reason += &format!("\n  {candidate}.");
        }
        if self.matches.len() > MOST_LISTED {
            reason += &format!("\n  And {} more.", self.matches.len() - MOST_LISTED);
        }
        reason
    }
}

impl fmt::Display for NotOne {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoMatch(none) => write!(f, "{}\n\n{}", none.reason("This user"), none.advice()),
            Self::Ambiguous(several) => f.write_str(&several.reason()),
        }
    }
}

impl std::error::Error for NotOne {}

/// "no images", "1 image" or "2 images".
fn counted(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}

fn nearest(wanted: &str, visible: &[&Candidate]) -> Vec<String> {
    let names: BTreeSet<_> = visible.iter().map(|it| it.name.as_str()).collect();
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
    best.map(|(_, name)| name.to_owned()).collect()
}
