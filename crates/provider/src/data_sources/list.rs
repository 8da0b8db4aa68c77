//! The list resources of `terraform query`.

use std::sync::OnceLock;

use tfplugin::{Diagnostics, ListResource, Listed, Result, Schema, Value};

use super::{Criteria, Entry, Freshness, LookupKind, Ownership, made_by_services};
use crate::framework::{Context, Operation, Provider};

/// Lists the objects that one resource could import, built-in ones included.
pub struct Importable {
    lookup_kind: &'static LookupKind,
    schema: OnceLock<Schema>,
}

impl Importable {
    pub fn new(lookup_kind: &'static LookupKind) -> Self {
        let schema = OnceLock::new();
        Self {
            lookup_kind,
            schema,
        }
    }
}

impl ListResource for Importable {
    type Provider = Provider;

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| Schema {
            description: "Lists the objects for which each argument that is given holds.",
            members: self
                .lookup_kind
                .criteria()
                .cloned()
                .map(|it| it.uncomputed())
                .collect(),
        })
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        Criteria::validate(self.schema(), config, diagnostics);
    }

    async fn list(&self, cx: &Context, config: &Value) -> Result<Vec<Listed>> {
        let lookup_kind = self.lookup_kind;
        let importable = async {
            let op = Operation::new(cx)?;
            let taken = made_by_services(&op).await?;
            let mut all = (lookup_kind.list)(&op, Freshness::Cached).await?;
            all.retain(|it| {
                it.ownership != Ownership::Foreign && !lookup_kind.is_among(it, &taken)
            });
            Ok(Criteria::given(config).select(&all))
        };
        let listed = |it: Entry| Listed {
            import_id: it.full_id.clone(),
            name: it.name.clone(),
        };
        let found: crate::framework::Result<_> = importable.await;
        let found = found.map_err(|failure| failure.explain("list each", lookup_kind.noun))?;
        Ok(found.into_iter().map(listed).collect())
    }
}
