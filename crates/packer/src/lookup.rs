//! Finding one object by a filter.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use opennebula_client::{Client, Kind, Object};
use opennebula_runtime::filter::{Candidate, Criterion, Filter, NotOne};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cloud::OrCannot;
use crate::protocol::Problems;
use crate::protocol::spec::members_of;
use crate::scratch;

type Tags = BTreeMap<String, String>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Criteria {
    /// Its ID.
    id: Option<u32>,
    /// Its whole name.
    name: Option<String>,
    /// A regular expression that matches somewhere in its name.
    name_regex: Option<String>,
    /// The name of the user who owns it.
    owner: Option<String>,
    /// The name of the group that it belongs to.
    group: Option<String>,
    /// The name of its state, such as `READY`. A VM template has none.
    state_name: Option<String>,
    /// Labels that it has, all of them.
    labels: Option<Vec<String>>,
    /// Attributes that it has, all of them. Keys match in any case.
    tags: Option<Tags>,
    /// Attributes of which it has at least one.
    tags_any: Option<Tags>,
    /// Attributes of which it has none.
    tags_none: Option<Tags>,
    /// Of several matches, takes the one that was made last.
    most_recent: bool,
}

#[derive(Clone)]
pub struct Lookup {
    /// Where the user wrote it.
    pub path: String,
    filter: Filter,
    /// Whether it has an ID or a whole name.
    is_exact: bool,
}

impl Criteria {
    pub fn check(&self, path: &str, problems: &mut Problems) -> Lookup {
        let pattern = self.name_regex.as_deref();
        let has_pattern = pattern.is_some_and(|it| !it.is_empty());
        let pattern = problems.parse(&format!("{path}.name_regex"), pattern, Regex::new);
        let mut criteria = Vec::from_iter(self.id.map(Criterion::Id));
        criteria.extend(self.name.clone().map(Criterion::Name));
        criteria.extend(self.owner.clone().map(Criterion::Owner));
        criteria.extend(self.group.clone().map(Criterion::Group));
        criteria.extend(self.state_name.clone().map(Criterion::State));
        criteria.extend(self.labels.clone().map(Criterion::Labels));
        criteria.extend(self.tags.clone().map(Criterion::Tags));
        criteria.extend(self.tags_any.clone().map(Criterion::TagsAny));
        criteria.extend(self.tags_none.clone().map(Criterion::TagsNone));
        if criteria.is_empty() && !has_pattern {
            problems.add(path, "give an `id`, a `name` or another criterion");
        }
        criteria.extend(pattern.map(Criterion::NameRegex));
        Lookup {
            path: path.to_owned(),
            filter: Filter::new(criteria).most_recent(self.most_recent),
            is_exact: self.id.is_some() || self.name.is_some(),
        }
    }
}

impl Lookup {
    pub async fn find<K: Kind>(
        &self,
        client: &Client,
        describe: fn(&Object<K>) -> Candidate,
    ) -> Result<Object<K>> {
        let (path, noun) = (&self.path, K::NOUN);
        let pool = (client.pool::<K>().await).or_cannot(format!("list the {noun}s"))?;
        // What another build is working on would be the most recent, and is soon gone.
        let lasting = (pool.iter()).filter(|it| self.is_exact || !scratch::is_name(&it.name));
        let candidates = Vec::from_iter(lasting.map(describe));
        match self.filter.one(noun, &candidates) {
            Ok(found) => (client.info(found.id.into()).await).or_cannot(format!("read the {noun}")),
            Err(NotOne::NoMatch(none)) => {
                let reason = none.reason(&format!("User {:?}", client.username()));
                bail!("{path}: {reason}\n\n{}", none.advice())
            }
            Err(NotOne::Ambiguous(several)) => {
                let offered = members_of::<Criteria>();
                let ways = (several.distinctions.iter())
                    .filter(|criterion| offered.iter().any(|it| it.name == criterion.name()));
                bail!(
                    "{path}: {}\n\nSet `most_recent = true` for the one that was made last, or add a criterion. Each of these picks the first:\n{}",
                    several.reason(),
                    String::from_iter(ways.map(|criterion| format!("\n  {criterion}")))
                )
            }
        }
    }
}
