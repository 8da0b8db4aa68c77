//! From criteria to objects.

use super::candidate::Candidate;
use super::criterion::Criterion;
use super::explain::{Ambiguous, NoMatch, NotOne};

/// Criteria that must all hold for the same object.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    criteria: Vec<Criterion>,
    takes_most_recent: bool,
}

impl Filter {
    /// With no criteria, every object matches.
    pub fn new(criteria: impl IntoIterator<Item = Criterion>) -> Self {
        Self {
            criteria: criteria.into_iter().collect(),
            takes_most_recent: false,
        }
    }

    /// Of several matches, takes only the one that was made last.
    pub fn most_recent(self, takes_most_recent: bool) -> Self {
        Self {
            takes_most_recent,
            ..self
        }
    }

    /// The candidates that match, in the order given.
    pub fn select<'a, C: AsRef<Candidate>>(&self, visible: &'a [C]) -> Vec<&'a C> {
        let is_match = |it: &&C| {
            self.criteria
                .iter()
                .all(|criterion| criterion.admits(it.as_ref()))
        };
        let matches = visible.iter().filter(is_match);
        if self.takes_most_recent {
            // Dates count whole seconds, and IDs rise.
            return Vec::from_iter(matches.max_by_key(|it| (it.as_ref().created, it.as_ref().id)));
        }
        matches.collect()
    }

    /// The only match, or why there is not exactly one. `noun` is what the explanation calls a candidate.
    pub fn one<'a, C: AsRef<Candidate>>(
        &self,
        noun: &'static str,
        visible: &'a [C],
    ) -> Result<&'a C, NotOne> {
        match self.select(visible)[..] {
            [only] => Ok(only),
            [] => {
                let visible = Vec::from_iter(visible.iter().map(C::as_ref));
                Err(NotOne::NoMatch(NoMatch::new(
                    noun,
                    &self.criteria,
                    &visible,
                )))
            }
            ref several => {
                let matches = several.iter().map(|it| it.as_ref().clone()).collect();
                Err(NotOne::Ambiguous(Ambiguous::new(noun, matches)))
            }
        }
    }
}
