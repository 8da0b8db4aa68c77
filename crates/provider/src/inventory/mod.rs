//! What the commands `find`, `export` and `audit` ask of a cloud, on the data sources' own filter engine.

mod audit;
mod export;
mod secrets;

use std::time::Duration;

pub use audit::{Audit, Managed, Stray};
pub use export::{Export, Exported, LeftOut};
use tfplugin::{Diagnostic, Diagnostics, Member, Provider as _, Result, Schema, Value};

use crate::data_sources::{Criteria, Finder, LookupKind};
use crate::framework::settings::Settings;
use crate::framework::{Context, Provider};
use crate::{data_sources, resources};

const PREFIX: &str = "opennebula_";
const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

/// A kind of object that the commands know.
#[derive(Clone, Copy)]
pub struct ObjectKind(&'static LookupKind);

impl ObjectKind {
    /// Every kind.
    pub fn all() -> impl Iterator<Item = Self> {
        let lookup_kinds = data_sources::lookup_kinds().iter();
        lookup_kinds
            .filter(|lookup_kind| lookup_kind.is_primary())
            .map(Self)
    }

    /// Its resource's name without the provider's, such as `virtual_machine`.
    pub fn name(self) -> &'static str {
        self.0.resource.trim_start_matches(PREFIX)
    }

    /// What people call one.
    pub fn noun(self) -> &'static str {
        self.0.noun
    }

    /// The criteria that its objects can be chosen by.
    pub fn criteria(self) -> impl Iterator<Item = &'static Member> {
        self.0.criteria()
    }

    /// Whether it is inside another kind of object, as a range is inside a network.
    pub fn is_part(self) -> bool {
        self.0.parent.is_some()
    }

    /// Whether there is a resource for it. A zone has none.
    pub fn is_exportable(self) -> bool {
        resources::surveyor(self.0.resource).is_some()
    }

    /// Checks an object of criteria, as the data source would.
    pub fn validate(self, criteria: &Value) -> Diagnostics {
        let schema = Schema {
            description: "",
            members: self.criteria().cloned().collect(),
        };
        let mut diagnostics = schema.validate::<Provider>(criteria);
        Criteria::validate(&schema, criteria, &mut diagnostics);
        diagnostics
    }
}

/// The objects in a cloud. It only ever reads.
pub struct Inventory {
    cx: Context,
}

/// What a search found.
pub struct Found {
    /// The matches, oldest first.
    pub matches: Vec<Match>,
    /// What a data source of exactly one would say, unless there is exactly one.
    pub objection: Option<Diagnostic>,
}

/// An object that meets the criteria.
pub struct Match {
    /// Its ID, name, owner, state and addresses, in one line.
    pub summary: String,
    /// What a data source returns for it; null unless that was asked for.
    pub object: Value,
}

impl Inventory {
    /// The cloud that an empty `provider` block would reach.
    pub async fn from_environment() -> Result<Self> {
        let provider = Provider::configure(Settings::default()).await?;
        Ok(Self {
            cx: Context::new(provider, TIME_LIMIT),
        })
    }

    /// The objects of a kind that meet an object of criteria, with `in_full` as a data source returns them.
    pub async fn find(&self, kind: ObjectKind, criteria: &Value, in_full: bool) -> Result<Found> {
        let finder = Finder::new(kind.0, resources::surveyor(kind.0.resource));
        let search = finder.search(&self.cx, &Criteria::given(criteria)).await?;
        let outputs = Vec::from_iter(finder.outputs().into_iter().map(|it| kind.0.declare(it)));
        let mut objects = match in_full {
            true => finder.describe(&self.cx, &search, &outputs).await?,
            false => vec![Value::Null; search.matches.len()],
        };
        objects.iter_mut().for_each(secrets::withhold);
        let described = |(entry, object): (&data_sources::Entry, _)| Match {
            summary: entry.to_string(),
            object,
        };
        Ok(Found {
            matches: search.matches.iter().zip(objects).map(described).collect(),
            objection: search.error,
        })
    }
}
