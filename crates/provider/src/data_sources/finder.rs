//! The filter engine: from criteria to objects.

use futures::{StreamExt, TryStreamExt, stream};
use tfplugin::{Diagnostic, Member, Model, Plugin, Purpose, Surveyor, Value};

use super::{Candidate, Criteria, Freshness, LookupKind, explain, outputs};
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
    pub matches: Vec<Candidate>,
    /// Why nothing matched, if nothing did.
    pub miss: Option<Diagnostic>,
    freshness: Freshness,
}

impl Finder {
    pub fn new(plugin: &Plugin, lookup_kind: &'static LookupKind) -> Self {
        let surveyor = plugin.surveyor(lookup_kind.resource);
        Self {
            lookup_kind,
            surveyor,
        }
    }

    /// All that a lookup says of an object, as outputs.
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
            (is_basic || self.lookup_kind.offers(name)).then_some(output)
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
            if search.miss.is_some() {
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
        let matches = criteria.select(&visible);
        let why = || {
            self.explain(explain::none(
                self.lookup_kind,
                criteria,
                &visible,
                op.username(),
            ))
        };
        let miss = matches.is_empty().then(why);
        Ok(Search {
            matches,
            miss,
            freshness,
        })
    }

    /// Why a search did not find exactly one object.
    pub fn error(&self, search: &Search) -> Option<Diagnostic> {
        let several = || self.explain(explain::several(self.lookup_kind, &search.matches));
        search
            .miss
            .clone()
            .or_else(|| (search.matches.len() > 1).then(several))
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
        candidate: &Candidate,
        freshness: Freshness,
        members: &[Member],
    ) -> tfplugin::Result<Value> {
        let purpose = match freshness {
            Freshness::Cached => Purpose::Survey,
            Freshness::Fresh => Purpose::Import,
        };
        let mut imported = match &self.surveyor {
            Some(surveyor) => {
                surveyor
                    .read(cx, &candidate.import_id, purpose)
                    .await?
                    .state
            }
            None => Value::Null,
        };
        if let Some(amend) = self.lookup_kind.amend {
            let amended = async { amend(&Operation::new(cx)?, candidate, &mut imported).await };
            amended.await.map_err(|failure| self.explain(failure))?;
        }
        let described = Criteria::of(candidate).to_value();
        Ok(outputs::project(
            members,
            &[&candidate.facts, &described, &imported],
        ))
    }

    fn explain(&self, failure: Failure) -> Diagnostic {
        failure.explain("look up the", self.lookup_kind.noun)
    }
}
