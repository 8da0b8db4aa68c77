//! What becomes of the imported values that a configuration leaves out.

use crate::{Diagnostic, Dialect, OnChange, Path, Presence, Schema, Type, Value};

/// The first plan that changes an imported object.
pub(super) struct Omissions<'a> {
    pub dialect: &'a Dialect,
    pub schema: &'a Schema,
    pub config: &'a Value,
    pub prior: &'a Value,
    pub planned: &'a Value,
}

impl Omissions<'_> {
    /// The plan shows both kinds alike, so these tell them apart.
    pub fn warnings(&self, is_exported: bool) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        let released = self.released().join(", ");
        if !released.is_empty() {
            let mut detail = format!(
                "The import found {released}, which the configuration leaves out. They go from the state and stay as they are on the server. To manage one, add it to the configuration. To remove one from the server, keep it in the configuration until some other change of the resource has been applied."
            );
            if is_exported {
                detail += "\n\nIf the apply stops before it reaches this resource, the next plan removes them. To rule that out, delete the ending from `/exported` on in its import's ID.";
            }
            warnings.push(Diagnostic::warning(
                "Imported values will be left alone",
                detail,
            ));
        }
        let overwritten = self.overwritten(&Path::default()).join(", ");
        if !overwritten.is_empty() {
            let detail = format!(
                "This plan changes {overwritten} on the server. An argument that is left out takes its default, and blocks stand for their whole list. To keep what the import found, add it to the configuration."
            );
            warnings.push(Diagnostic::warning(
                "Imported values will be overwritten",
                detail,
            ));
        }
        warnings
    }

    /// The arguments, keys and blocks that the plan stops tracking.
    fn released(&self) -> Vec<String> {
        let mut names = Vec::new();
        for member in (self.schema.members.iter()).filter(|it| it.presence == Presence::Optional) {
            let (prior, planned) = (self.prior.get(member.name), self.planned.get(member.name));
            let path = Path::from(member.name);
            if member.is_sticky
                || member.on_change == OnChange::Replace
                || *planned == Value::Unknown
            {
                continue;
            } else if matches!(member.ty, Type::Map(_)) {
                let keys = prior
                    .entries()
                    .filter(|(key, _)| self.dialect.entry(planned, key).is_null());
                names.extend(keys.map(|(key, _)| path.key(key).to_string()));
            } else if member.is_unset(planned) && !member.is_unset(prior) {
                names.push(path.to_string());
            }
        }
        names
    }

    /// The arguments that go back to their defaults, and the lists that lose some of their blocks.
    fn overwritten(&self, path: &Path) -> Vec<String> {
        let mut names = Vec::new();
        for member in &self.schema.members {
            let [config, prior, planned] =
                [self.config, self.prior, self.planned].map(|it| it.get(member.name));
            let path = path.attribute(member.name);
            let Some(schema) = member.block_schema() else {
                if matches!(member.presence, Presence::Default(_))
                    && matches!(member.on_change, OnChange::Update | OnChange::Restart)
                    && config.is_null()
                    && !prior.is_null()
                    && !self.dialect.same(member, prior, planned)
                {
                    names.push(path.to_string());
                }
                continue;
            };
            let (found, wanted) = (prior.items().len(), planned.items().len());
            let is_written_whole = member.key.is_some() && member.on_change == OnChange::Update;
            if is_written_whole && (1..found).contains(&wanted) {
                names.push(format!("{path} (from {found} blocks to {wanted})"));
            } else if found == wanted && (wanted == 1 || matches!(member.ty, Type::List(_))) {
                for index in 0..wanted {
                    let [config, prior, planned] =
                        [config, prior, planned].map(|it| it.item(index));
                    let block = Omissions {
                        schema,
                        config,
                        prior,
                        planned,
                        ..*self
                    };
                    names.extend(block.overwritten(&path.index(index)));
                }
            }
        }
        names
    }
}
