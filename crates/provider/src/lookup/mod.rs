//! Data sources that find one object in a pool.

use std::marker::PhantomData;

use opennebula_client::{Kind, Object as Remote};
use tfplugin::{Attr, DataSource, Object};

use crate::cloud::{Cloud, Cx, Job};
use crate::failure::{Failure, Result, listed};
use crate::shared::{Pairs, marker, pairs, same_text};

/// What every lookup can ask for. Each criterion that is given must hold.
#[derive(Clone, Default, Object)]
pub struct Criteria {
    /// The ID to look for, or else the one found.
    #[input]
    pub id: Attr<u32>,
    /// The name to look for, or else the one found.
    #[input]
    pub name: Attr<String>,
    /// Attributes that the object must have, or else all that it has.
    #[input]
    pub tags: Attr<Pairs>,
}

impl Criteria {
    fn admit<K: Kind>(&self, object: &Remote<K>) -> bool {
        let has = |(key, value): (&String, &String)| {
            object
                .editable()
                .get(key)
                .is_some_and(|held| same_text(held, value))
        };
        self.id.get().is_none_or(|id| *id == object.id.get())
            && self.name.get().is_none_or(|name| *name == object.name)
            && pairs(&self.tags).all(has)
    }

    fn of<K: Kind>(object: &Remote<K>) -> Self {
        let template = object.editable();
        let tags = template.singles().filter(|(key, _)| *key != marker::KEY);
        Self {
            id: object.id.get().into(),
            name: object.name.as_str().into(),
            tags: tags
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
        }
    }
}

/// A declaration that finds one object. It flattens in [`Criteria`].
pub trait Lookup: Object {
    type Kind: Kind;

    const NAME: &'static str;

    /// Whether the object meets the criteria that are this kind's own.
    fn admit(&self, _object: &Remote<Self::Kind>) -> bool {
        true
    }

    /// Fills in the outputs.
    fn observe(
        &mut self,
        _job: &Job<'_>,
        _object: &Remote<Self::Kind>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// The data source for a [`Lookup`].
pub struct Single<L>(PhantomData<L>);

impl<L: Lookup> DataSource for Single<L> {
    type Provider = Cloud;
    type Model = L;

    const NAME: &'static str = L::NAME;

    async fn read(cx: &Cx, config: &L) -> tfplugin::Result<L> {
        find(cx, config)
            .await
            .map_err(|failure| failure.explain("look up the", L::Kind::NOUN))
    }
}

async fn find<L: Lookup>(cx: &Cx, config: &L) -> Result<L> {
    let job = Job::new(cx)?;
    let (pool, criteria) = (
        job.pool::<L::Kind>().await?,
        config.part::<Criteria>().cloned().unwrap_or_default(),
    );
    let matches: Vec<_> = pool
        .iter()
        .filter(|object| criteria.admit(object) && config.admit(object))
        .collect();
    let object = match matches.as_slice() {
        [object] => object,
        [] => {
            let reason = format!(
                "None of the {} that user {} can see meets every criterion.",
                pool.len(),
                job.username()
            );
            return Err(Failure::new(reason)
                .advise("Check the criteria, and that the user may use the object."));
        }
        several => {
            let reason = format!("{} meet the criteria: {}.", several.len(), listed(several));
            return Err(
                Failure::new(reason).advise("Add `id`, `name` or `tags` to tell them apart.")
            );
        }
    };
    let mut found = config.clone();
    if let Some(criteria) = found.part_mut() {
        *criteria = Criteria::of(object);
    }
    found.observe(&job, object).await?;
    Ok(found)
}
