//! From criteria to objects, as a data source returns them.

use futures::{StreamExt, TryStreamExt, stream};
use opennebula_runtime::filter::{Ambiguous, NotOne};
use tfplugin::{Diagnostic, Member, Model, Purpose, Surveyor, Value};

use super::{Criteria, Entry, Freshness, LookupKind, outputs};
use crate::framework::{Context, Failure, Operation};

/// How many objects are read at once, where a listing does not say all.
pub const AT_ONCE: usize = 16;

/// The criteria that also describe an object, and what they then say.
const DESCRIBING: [(&str, &str); 8] = [
    ("id", "Its ID."),
    ("name", "Its name."),
    ("owner", "The name of the user who owns it."),
    ("group", "The name of the group that it belongs to."),
    ("cluster_id", "Its cluster, or -1 unless it is in just one."),
    ("state_name", "The name of its state."),
    ("labels", "Its labels."),
    ("tags", "The attributes in its template, but for secrets."),
];

/// Finds and describes the objects of one subject.
pub struct Finder {
    pub lookup_kind: &'static LookupKind,
    /// None for what no resource manages, such as a zone.
    surveyor: Option<Surveyor>,
}

/// The outcome of a search.
pub struct Search {
    pub matches: Vec<Entry>,
    /// Why there is not exactly one match, if there is not.
    pub error: Option<Diagnostic>,
    freshness: Freshness,
}

impl Finder {
    pub fn new(lookup_kind: &'static LookupKind, surveyor: Option<Surveyor>) -> Self {
        Self {
            lookup_kind,
            surveyor,
        }
    }

    /// All that a data source says of an object, as outputs.
    pub fn outputs(&self) -> Vec<Member> {
        let facts = self
            .lookup_kind
            .facts
            .iter()
            .flat_map(|facts| outputs::outputs(facts()));
        let described = DESCRIBING.into_iter().filter_map(|(name, description)| {
            let is_basic =
                self.lookup_kind.parent.is_none() && matches!(name, "id" | "name" | "tags");
            let criterion = Criteria::schema().member(name)?;
            let output = Member::new(name, description, criterion.ty.clone()).output();
            if is_basic || self.lookup_kind.offers(name) {
                Some(output)
            } else {
                None
            }
        });
        let imported = self
            .surveyor
            .iter()
            .flat_map(|surveyor| outputs::outputs(surveyor.schema()));
        outputs::joined(outputs::joined(facts.collect(), described), imported)
    }

    /// The objects that meet the criteria, oldest first.
    pub async fn search(&self, cx: &Context, criteria: &Criteria) -> tfplugin::Result<Search> {
        let search = async {
            let op = Operation::new(cx)?;
            let mut search = self.search_in(&op, criteria, Freshness::Cached).await?;
            if search.matches.is_empty() {
                // Someone else may have made it since the cached download.
                search = self.search_in(&op, criteria, Freshness::Fresh).await?;
            }
            Ok(search)
        };
        search.await.map_err(|failure| self.explain(failure))
    }

    async fn search_in(
        &self,
        op: &Operation<'_>,
        criteria: &Criteria,
        freshness: Freshness,
    ) -> Result<Search, Failure> {
        let visible = (self.lookup_kind.list)(op, freshness).await?;
        let (matches, failure) = match criteria.filter().one(self.lookup_kind.noun, &visible) {
            Ok(only) => (vec![only.clone()], None),
            Err(NotOne::NoMatch(none)) => {
                let reason = none.reason(&format!("User {:?}", op.username()));
                (Vec::new(), Some(Failure::new(reason).advise(none.advice())))
            }
            Err(NotOne::Ambiguous(several)) => {
                (criteria.select(&visible), Some(self.ambiguity(&several)))
            }
        };
        let error = failure.map(|failure| self.explain(failure));
        Ok(Search {
            matches,
            error,
            freshness,
        })
    }

    /// Lists the matches, and what would pick the first of them. Terraform does not wrap lines that are indented.
    fn ambiguity(&self, several: &Ambiguous) -> Failure {
        let mut advice =
            "Add an argument that tells them apart. Each of these picks the first:\n".to_owned();
        for criterion in &several.distinctions {
            if self.lookup_kind.offers(criterion.name()) {
                advice += &format!("\n  {criterion}");
            }
        }
        if self.lookup_kind.offers("most_recent") {
            advice += "\n\nOr set `most_recent = true` for the one that was made last.";
        }
        Failure::new(several.reason()).advise(advice)
    }

    /// The `members` of each match.
    pub async fn describe(
        &self,
        cx: &Context,
        search: &Search,
        members: &[Member],
    ) -> tfplugin::Result<Vec<Value>> {
        let reads = search
            .matches
            .iter()
            .map(|it| self.describe_one(cx, it, search.freshness, members));
        stream::iter(Vec::from_iter(reads))
            .buffered(AT_ONCE)
            .try_collect()
            .await
    }

    async fn describe_one(
        &self,
        cx: &Context,
        entry: &Entry,
        freshness: Freshness,
        members: &[Member],
    ) -> tfplugin::Result<Value> {
        let purpose = match freshness {
            Freshness::Cached => Purpose::Survey,
            Freshness::Fresh => Purpose::Import,
        };
        let mut imported = match &self.surveyor {
            Some(surveyor) => surveyor.read(cx, &entry.full_id, purpose).await?.state,
            None => Value::Null,
        };
        if let Some(amend) = self.lookup_kind.amend {
            let amended = async { amend(&Operation::new(cx)?, entry, &mut imported).await };
            amended.await.map_err(|failure| self.explain(failure))?;
        }
        let described = Criteria::of(entry).to_value();
        Ok(outputs::project(
            members,
            &[&entry.facts, &described, &imported],
        ))
    }

    fn explain(&self, failure: Failure) -> Diagnostic {
        failure.explain("look up the", self.lookup_kind.noun)
    }
}
