//! From the objects in a cloud to a configuration that imports them and changes nothing.
//!
//! Each object is read as an import reads it, reduced to the arguments that say something, and
//! then validated and planned as Terraform would. One that fails either is left out, with the reason.

pub(super) mod addresses;
mod arguments;
pub(super) mod files;
mod hcl;
mod references;
pub(super) mod selection;

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use opennebula_runtime::text::listed;
use tfplugin::{
    Change, Diagnostic, EXPORTED, Plugin, Purpose, Result, Schema, Severity, Value, exported_id,
};

use super::{Inventory, ObjectKind};
use crate::data_sources::{AT_ONCE, Entry, LookupKind};
use crate::framework::{Failure, Operation};
use crate::resources;
use crate::resources::virtual_machine::over_template;

/// A configuration, and what is and is not in it.
pub struct Export {
    /// The text of each file, by name. There are none if there are no objects.
    pub files: BTreeMap<String, String>,
    /// The objects that it imports.
    pub objects: Vec<Exported>,
    /// The objects that no configuration can describe as they are.
    pub left_out: Vec<LeftOut>,
}

/// An object in an export.
pub struct Exported {
    /// Its resource's address, such as `opennebula_image.ubuntu`.
    pub address: String,
    /// What it is imported by.
    pub id: String,
}

/// An object, or a whole kind, that an export lacks.
pub struct LeftOut {
    /// Which.
    pub what: String,
    /// Why.
    pub reason: String,
}

/// An object with the configuration that plans empty for it.
pub(super) struct Adopted<'a> {
    lookup_kind: &'static LookupKind,
    schema: &'a Schema,
    entry: Entry,
    /// It may say more than the entry's ID.
    import_id: String,
    config: Value,
    /// What a new object from `config` would lack.
    unwritten: Vec<String>,
}

impl Inventory {
    /// Exports the objects of `kinds` that meet an object of criteria, with their parts. No kinds
    /// means all. `progress` hears how many objects have been read, and of how many.
    pub async fn export(
        &self,
        kinds: &[ObjectKind],
        criteria: &Value,
        progress: impl FnMut(usize, usize),
    ) -> Result<Export> {
        Ok(self.export_with_gaps(kinds, criteria, progress).await?.0)
    }

    /// Like [`export`](Self::export), and also gives what the files' comments say that they cannot
    /// express, by the addresses of the objects.
    pub async fn export_with_gaps(
        &self,
        kinds: &[ObjectKind],
        criteria: &Value,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<(Export, Vec<LeftOut>)> {
        let explain = |failure: Failure| failure.explain("export", "the cloud");
        // Each configuration is validated and planned, as Terraform would have the plugin do.
        let plugin = &resources::plugin().with_provider(self.cx.provider.clone());
        let op = Operation::new(&self.cx).map_err(explain)?;
        let me = op.whoami().await.map_err(|error| explain(error.into()))?;
        let implied = &arguments::Implied::for_user(&me);
        let (chosen, mut left_out) = selection::select(&op, kinds, criteria)
            .await
            .map_err(explain)?;
        let total = chosen.len();
        let reads = chosen.into_iter().map(|(lookup_kind, entry)| async move {
            let what = format!("{} {} ({:?})", lookup_kind.noun, entry.full_id, entry.name);
            let adopted = self.adopt(plugin, lookup_kind, entry, implied).await;
            adopted.map_err(|error| LeftOut {
                what,
                reason: error.to_string(),
            })
        });
        let mut reads = stream::iter(reads).buffered(AT_ONCE).enumerate();
        let mut adopted = Vec::new();
        while let Some((index, read)) = reads.next().await {
            match read {
                Ok(object) => adopted.push(object),
                Err(object) => left_out.push(object),
            }
            progress(index + 1, total);
        }
        let addresses = addresses::Addresses::new(&adopted);
        let exported = |(index, object): (usize, &Adopted)| Exported {
            address: addresses.of(index),
            id: object.entry.full_id.clone(),
        };
        let objects = adopted.iter().enumerate().map(exported).collect();
        let (files, gaps) = files::write(&adopted, addresses);
        Ok((
            Export {
                files,
                objects,
                left_out,
            },
            gaps,
        ))
    }

    async fn adopt<'a>(
        &self,
        plugin: &'a Plugin,
        lookup_kind: &'static LookupKind,
        entry: Entry,
        implied: &arguments::Implied,
    ) -> Result<Adopted<'a>> {
        let id = entry.full_id.clone();
        let adopt_by = async |id: String| {
            let by = |ending| self.adopt_by(plugin, lookup_kind, &entry, [&id, ending], implied);
            match by(EXPORTED).await {
                // A plain import lets the configuration leave out more, such as a secret in a block.
                Err(_) => by("").await,
                adopted => adopted,
            }
        };
        let mut adopted = adopt_by(id.clone()).await;
        let has_template = |it: &Adopted| !it.config.get("template_id").is_null();
        if lookup_kind.resource == "opennebula_virtual_machine"
            && adopted.as_ref().map_or(true, has_template)
        {
            adopted = adopt_by(id.clone() + over_template::SUFFIX)
                .await
                .or(adopted);
        }
        let mut adopted = adopted?;
        let mut config = adopted.config.clone();
        config.set("id", id.into());
        let unwritten = async {
            resources::unwritten(&Operation::new(&self.cx)?, lookup_kind.resource, &config).await
        };
        adopted.unwritten =
            (unwritten.await).map_err(|failure| failure.explain("export", lookup_kind.noun))?;
        Ok(adopted)
    }

    async fn adopt_by<'a>(
        &self,
        plugin: &'a Plugin,
        lookup_kind: &'static LookupKind,
        entry: &Entry,
        [id, ending]: [&str; 2],
        implied: &arguments::Implied,
    ) -> Result<Adopted<'a>> {
        let schema = plugin.resource_schema(lookup_kind.resource)?;
        let surveyor = plugin.surveyor(lookup_kind.resource);
        let surveyor =
            surveyor.ok_or_else(|| Diagnostic::error("Unknown resource", lookup_kind.resource))?;
        let imported = surveyor
            .read(&self.cx, &format!("{id}{ending}"), Purpose::Survey)
            .await?;
        let import_id = match ending {
            EXPORTED => exported_id(id, schema, &imported.state),
            _ => id.to_owned(),
        };
        let mut tidied = imported.state.clone();
        implied.drop_from(&mut tidied);
        (lookup_kind.tidy)(&mut tidied);
        let change = Change {
            config: arguments::of(schema, &tidied),
            prior: imported.state,
            private: imported.private,
        };
        first_error(plugin.validate_resource(lookup_kind.resource, &change.config))?;
        arguments::check_shape(schema, &change.config)?;
        let plan = plugin.plan(lookup_kind.resource, &change).await;
        first_error(plan.diagnostics)?;
        let changed = plan
            .state
            .entries()
            .filter(|(name, value)| change.prior.get(name) != *value);
        let changed = listed(changed.map(|(name, _)| format!("`{name}`")));
        if !changed.is_empty() {
            return Err(Diagnostic::error(
                "Its plan would not be empty",
                format!(
                    "It would change {changed}. If something is changing it now, export it again later."
                ),
            ));
        }
        Ok(Adopted {
            lookup_kind,
            schema,
            entry: entry.clone(),
            import_id,
            config: change.config,
            unwritten: Vec::new(),
        })
    }
}

fn first_error(diagnostics: Vec<Diagnostic>) -> Result<()> {
    let mut diagnostics = diagnostics.into_iter();
    diagnostics
        .find(|it| it.severity == Severity::Error)
        .map_or(Ok(()), Err)
}
