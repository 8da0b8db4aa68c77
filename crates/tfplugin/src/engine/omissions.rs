//! What becomes of the imported values that a configuration leaves out.

use super::compare::partners;
use crate::{Diagnostic, Dialect, Member, OnChange, Path, Presence, Result, Schema, Type, Value};

/// The first plan that changes an imported object.
pub(super) struct Omissions<'a> {
    pub dialect: &'a Dialect,
    pub schema: &'a Schema,
    pub config: &'a Value,
    pub prior: &'a Value,
    pub planned: &'a Value,
}

impl<'a> Omissions<'a> {
    /// The plan shows both kinds alike, so these tell them apart.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        let released = self.released().join(", ");
        if !released.is_empty() {
            let detail = format!(
                "The import found {released}, which the configuration leaves out. They go from the state and stay as they are on the server. To manage one, add it to the configuration. To remove one from the server, keep it in the configuration until some other change of the resource has been applied."
            );
            warnings.push(Diagnostic::warning(
                "Imported values will be left alone",
                detail,
            ));
        }
        let overwritten = self.overwritten(&Path::default()).join(", ");
        if !overwritten.is_empty() {
            let detail = format!(
                "This plan changes {overwritten} on the server. An argument that is left out takes its default, and a list or block that is given is written whole. To keep what the import found, add it to the configuration."
            );
            warnings.push(Diagnostic::warning(
                "Imported values will be overwritten",
                detail,
            ));
        }
        warnings
    }

    /// Refuses an export's import that the configuration lacks part of. Leaving that part alone could
    /// not be promised: if the run stopped before the update, the next would take it for deleted.
    pub fn check_export(&self) -> Result<()> {
        let lacking = self.lacking(&Path::default()).join(", ");
        if lacking.is_empty() {
            return Ok(());
        }
        let detail = format!(
            "The configuration lacks {lacking} as the export wrote it, or has an unknown value there. An import whose ID has `/exported` takes over the whole object.\n\nTo manage only what the configuration has, delete `/exported` and what follows it from the ID. To change or remove the rest, apply the resource as it was exported, and then edit it."
        );
        Err(Diagnostic::error(
            "An export was edited before its import",
            detail,
        ))
    }

    /// Refuses to put a risky default in place of an imported value.
    pub fn check_defaults(&self) -> Result<()> {
        for member in &self.schema.members {
            let (name, prior) = (member.name, self.prior.get(member.name));
            if let Some(reason) = member.risky_default
                && self.config.get(name).is_null()
                && !self.dialect.same(member, prior, &Value::Null)
            {
                let summary = format!("An imported object needs its `{name}`");
                let detail = format!("{reason} To keep what the import found, set it to {prior}.");
                return Err(Diagnostic::error(summary, detail));
            }
        }
        Ok(())
    }

    /// The arguments, keys, values and blocks that the import has and the plan may not.
    fn lacking(&self, path: &Path) -> Vec<String> {
        let mut names = Vec::new();
        for member in &self.schema.members {
            let [config, prior, planned] = self.values(member);
            let path = path.attribute(member.name);
            if member.presence == Presence::Output || member.is_unset(prior) || prior == planned {
                continue;
            }
            match (member.block_schema(), &member.ty) {
                (Some(schema), _) if member.max_items == Some(1) && planned.items().len() == 1 => {
                    let block = self.block(member, schema, 0);
                    names.extend(block.lacking(&path.index(0)));
                }
                (_, Type::List(_) | Type::Set(_)) => {
                    // A block with unknown arguments may turn out to be another.
                    let items = planned.items().iter().zip(config.items());
                    let known = items.filter(|(_, config)| config.is_known());
                    let known = Value::List(known.map(|(planned, _)| planned.clone()).collect());
                    let lost = self.lost_items(member, prior, &known);
                    if member.is_block && matches!(member.ty, Type::List(_)) {
                        names.extend(lost.into_iter().map(|it| path.index(it).to_string()));
                    } else if !lost.is_empty() {
                        names.push(path.to_string());
                    }
                }
                (_, Type::Map(_)) => names.extend(self.lost_keys(&path, prior, planned)),
                _ => {
                    let may_be_unset = *config == Value::Unknown
                        && matches!(member.presence, Presence::Optional | Presence::Default(_));
                    let is_dropped = member.is_unset(config)
                        && planned.is_known()
                        && !self.dialect.same(member, prior, planned);
                    if may_be_unset || is_dropped {
                        names.push(path.to_string());
                    }
                }
            }
        }
        names
    }

    /// The configured, prior and planned values of `member`.
    fn values(&self, member: &Member) -> [&'a Value; 3] {
        [self.config, self.prior, self.planned].map(|it| it.get(member.name))
    }

    /// The same, inside one of the blocks of `member`.
    fn block(&self, member: &Member, schema: &'a Schema, index: usize) -> Self {
        let [config, prior, planned] = self.values(member).map(|it| it.item(index));
        Self {
            schema,
            config,
            prior,
            planned,
            ..*self
        }
    }

    fn loses_items(&self, member: &Member, prior: &Value, planned: &Value) -> bool {
        !self.lost_items(member, prior, planned).is_empty()
    }

    /// The places of the items of `prior` that `planned` lacks.
    fn lost_items(&self, member: &Member, prior: &Value, planned: &Value) -> Vec<usize> {
        let (Type::List(element) | Type::Set(element)) = &member.ty else {
            return Vec::new();
        };
        let same = |a: &Value, b: &Value| self.dialect.same_typed(member, element, a, b);
        let partners = partners(prior.items(), planned.items(), same);
        (0..partners.len())
            .filter(|it| partners[*it].is_none())
            .collect()
    }

    fn lost_keys(&self, path: &Path, prior: &Value, planned: &Value) -> Vec<String> {
        let keys = prior.entries().map(|(key, _)| key);
        let lost = keys.filter(|key| self.dialect.entry(planned, key).is_null());
        lost.map(|key| path.key(key).to_string()).collect()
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
                names.extend(self.lost_keys(&path, prior, planned));
            } else if member.is_unset(planned) && !member.is_unset(prior) {
                names.push(path.to_string());
            } else if member.is_partial
                && !member.is_block
                && self.loses_items(member, prior, planned)
            {
                names.push(format!("more values of {path}"));
            }
        }
        names
    }

    /// The arguments that go back to their defaults, and the lists and blocks that lose some of what they had.
    fn overwritten(&self, path: &Path) -> Vec<String> {
        let mut names = Vec::new();
        for member in &self.schema.members {
            let [config, prior, planned] = self.values(member);
            let path = path.attribute(member.name);
            let Some(schema) = member.block_schema() else {
                let takes_default = matches!(member.presence, Presence::Default(_))
                    && config.is_null()
                    && !prior.is_null()
                    && !self.dialect.same(member, prior, planned);
                let is_emptied = member.presence == Presence::Required
                    && member.is_unset(planned)
                    && !member.is_unset(prior);
                let shrinks = !member.is_partial
                    && !planned.items().is_empty()
                    && planned.is_known()
                    && self.loses_items(member, prior, planned);
                if matches!(member.on_change, OnChange::Update | OnChange::Restart)
                    && (takes_default || is_emptied || shrinks)
                {
                    names.push(path.to_string());
                }
                continue;
            };
            let (found, wanted) = (prior.items().len(), planned.items().len());
            let is_each_whole = member.is_exact && !member.is_partial;
            let is_written_whole =
                is_each_whole || (member.key.is_some() && member.on_change == OnChange::Update);
            if is_written_whole && (1..found).contains(&wanted) {
                names.push(format!("{path} (from {found} blocks to {wanted})"));
            } else if is_each_whole {
                if wanted > 0 && self.loses_items(member, prior, planned) {
                    names.push(path.to_string());
                }
            } else if !member.is_partial
                && found == wanted
                && (wanted == 1 || matches!(member.ty, Type::List(_)))
            {
                for index in 0..wanted {
                    let block = self.block(member, schema, index);
                    names.extend(block.overwritten(&path.index(index)));
                }
            }
        }
        names
    }
}
