//! The list resources of `terraform query`.

use std::sync::OnceLock;

use tfplugin::{Diagnostics, ListResource, Listed, Result, Schema, Value};

use super::{Age, Candidate, Criteria, Standing, Subject, made_by_services};
use crate::cloud::{Cloud, Cx, Job};

/// Lists the objects that one resource could import, built-in ones included.
pub struct Importable {
    subject: &'static Subject,
    schema: OnceLock<Schema>,
}

impl Importable {
    pub fn new(subject: &'static Subject) -> Self {
        let schema = OnceLock::new();
        Self { subject, schema }
    }
}

impl ListResource for Importable {
    type Provider = Cloud;

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| Schema {
            description: "Lists the objects for which each argument that is given holds.",
            members: self
                .subject
                .criteria()
                .cloned()
                .map(|it| it.uncomputed())
                .collect(),
        })
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        Criteria::validate(self.schema(), config, diagnostics);
    }

    async fn list(&self, cx: &Cx, config: &Value) -> Result<Vec<Listed>> {
        let subject = self.subject;
        let importable = async {
            let job = Job::new(cx)?;
            let taken = made_by_services(&job).await?;
            let mut all = (subject.list)(&job, Age::Cached).await?;
            all.retain(|it| it.standing != Standing::Foreign && !subject.is_among(it, &taken));
            Ok(Criteria::given(config).select(&all))
        };
        let listed = |it: Candidate| Listed {
            import_id: it.import_id,
            name: it.name,
        };
        let found: crate::failure::Result<_> = importable.await;
        let found = found.map_err(|failure| failure.explain("list each", subject.noun))?;
        Ok(found.into_iter().map(listed).collect())
    }
}
