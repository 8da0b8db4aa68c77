//! From a configuration and a prior state to a planned state.

use std::collections::BTreeSet;

use super::compare::partners;
use crate::{Dialect, Member, OnChange, Path, Presence, Schema, Type, Value};

#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub dialect: &'a Dialect,
    /// The prior state came from an import.
    pub is_unclaimed: bool,
    /// Leave imported values alone where the configuration is silent.
    pub keeps_imported: bool,
    /// The import holds little more than an export writes, so silence is an edit.
    pub is_exported: bool,
    /// Of the arguments that the server or another provider may have filled in, those whose values are the user's.
    pub configured: &'a BTreeSet<String>,
}

impl Planner<'_> {
    /// Plans a resource. `prior` is null on creation.
    pub fn plan(&self, schema: &Schema, config: &Value, prior: &Value) -> Value {
        self.block(schema, config, prior, false)
    }

    fn block(&self, schema: &Schema, config: &Value, prior: &Value, is_nested: bool) -> Value {
        if config.as_map().is_none() {
            return config.clone();
        }
        let mut planned = schema.object(|member| {
            let (config, before) = (config.get(member.name), prior.get(member.name));
            match member.block_schema() {
                Some(schema) => self.blocks(member, schema, config, before),
                None if prior.is_null() => fresh(member, config, is_nested),
                None => self.attribute(member, config, before, is_nested),
            }
        });
        let has_changed = |name: &&str| {
            let sibling = schema.member(name);
            sibling.is_some_and(|sibling| {
                !self
                    .dialect
                    .same(sibling, planned.get(name), prior.get(name))
            })
        };
        let stale: Vec<_> = (schema.members.iter())
            .filter(|member| {
                config.get(member.name).is_null() && member.follows.iter().any(has_changed)
            })
            .collect();
        for member in stale {
            planned.set(member.name, Value::Unknown);
        }
        planned
    }

    fn blocks(&self, member: &Member, schema: &Schema, config: &Value, prior: &Value) -> Value {
        // Any later update would remove what such a block leaves out, so the first plan must show it.
        let planner = Self {
            keeps_imported: self.keeps_imported && (!member.is_exact || member.is_partial),
            ..*self
        };
        let plan = |config: &Value, prior: &Value| planner.block(schema, config, prior, true);
        let Value::List(blocks) = config else {
            return plan(config, prior);
        };
        let priors: Vec<&Value> = if matches!(member.ty, Type::Set(_)) {
            let is_unchanged = |config: &Value, prior: &Value| plan(config, prior) == *prior;
            let partners = partners(blocks, prior.items(), is_unchanged);
            partners
                .into_iter()
                .map(|partner| partner.unwrap_or(&Value::Null))
                .collect()
        } else {
            (0..blocks.len()).map(|index| prior.item(index)).collect()
        };
        Value::List(
            blocks
                .iter()
                .zip(priors)
                .map(|(config, prior)| plan(config, prior))
                .collect(),
        )
    }

    fn attribute(&self, member: &Member, config: &Value, prior: &Value, is_nested: bool) -> Value {
        if member.is_write_only {
            return Value::Null;
        }
        if self.is_taken_back(member, config, prior) {
            return if config.is_null() {
                Value::Unknown
            } else {
                config.clone()
            };
        }
        let is_same = self.dialect.same(member, config, prior);
        let is_sticky = member.is_sticky && (member.stays || !self.is_exported);
        let is_open_on_import =
            is_sticky || (is_nested && !self.is_exported) || member.on_change == OnChange::Replace;
        let is_inherited = member.was_computed
            && config.is_null()
            && !self.is_unclaimed
            && !self.configured.contains(member.name);
        let is_left_open = member.is_unset(config)
            && match member.presence {
                _ if is_inherited => true,
                Presence::Output | Presence::ServerDefault => true,
                Presence::Optional => self.keeps_imported && is_open_on_import,
                Presence::Default(_) => self.keeps_imported && is_sticky,
                Presence::Required => false,
            };
        // Terraform lets the prior stand in for a configured value unless it is null,
        // and for a missing one if the attribute is computed.
        let may_keep = if config.is_null() {
            member.is_computed
        } else {
            !prior.is_null()
        };
        if may_keep && (is_same || is_left_open) {
            prior.clone()
        } else if config.is_null() {
            member.blank()
        } else {
            config.clone()
        }
    }

    /// Whether the configuration has stopped overriding what the server would choose.
    fn is_taken_back(&self, member: &Member, config: &Value, prior: &Value) -> bool {
        let would_replace_for_nothing = member.on_change == OnChange::Replace && prior.is_zero();
        member.presence == Presence::ServerDefault
            && !member.stays
            && member.is_unset(config)
            && !member.is_unset(prior)
            && !would_replace_for_nothing
            && self.configured.contains(member.name)
    }

    /// The arguments whose planned change replaces the resource.
    pub fn replacements(&self, schema: &Schema, prior: &Value, planned: &Value) -> Vec<Path> {
        let mut paths = Vec::new();
        self.collect_replacements(schema, prior, planned, &Path::default(), &mut paths);
        paths
    }

    fn collect_replacements(
        &self,
        schema: &Schema,
        prior: &Value,
        planned: &Value,
        path: &Path,
        paths: &mut Vec<Path>,
    ) {
        for member in &schema.members {
            let (prior, planned) = (prior.get(member.name), planned.get(member.name));
            if member.on_change == OnChange::Replace {
                // An import cannot tell how the object was made, and the configuration need not.
                let is_untold =
                    self.is_unclaimed && (member.is_unset(prior) || member.is_unset(planned));
                if !is_untold && !self.dialect.same(member, prior, planned) {
                    paths.push(path.attribute(member.name));
                }
            } else if let Some(schema) = member.block_schema().filter(|schema| can_replace(schema))
            {
                let mut inner = Vec::new();
                for index in 0..prior.items().len().max(planned.items().len()) {
                    self.collect_replacements(
                        schema,
                        prior.item(index),
                        planned.item(index),
                        path,
                        &mut inner,
                    );
                }
                paths.extend(inner.first().map(|_| path.attribute(member.name)));
            }
        }
    }
}

/// What [`Planner::configured`] is after a write of `config`.
pub(super) fn configured(schema: &Schema, config: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for member in &schema.members {
        let config = config.get(member.name);
        if let Some(schema) = member.block_schema() {
            names.extend(config.items().iter().flat_map(|it| configured(schema, it)));
        } else if (member.was_computed && !config.is_null())
            || (member.presence == Presence::ServerDefault && !member.is_unset(config))
        {
            names.insert(member.name.to_owned());
        }
    }
    names
}

fn can_replace(schema: &Schema) -> bool {
    let replaces = |member: &Member| {
        member.on_change == OnChange::Replace || member.block_schema().is_some_and(can_replace)
    };
    schema.members.iter().any(replaces)
}

/// An attribute of a new resource or block.
fn fresh(member: &Member, config: &Value, is_nested: bool) -> Value {
    match member.presence {
        _ if member.is_write_only => Value::Null,
        _ if !config.is_null() => config.clone(),
        Presence::Output | Presence::ServerDefault => Value::Unknown,
        // Configurations rely on null at the top and zero values below, as the legacy SDK gives.
        Presence::Optional if !is_nested && !matches!(member.ty, Type::Id) => Value::Null,
        _ => member.blank(),
    }
}

/// The values that a resource's own planning saw and left.
pub(super) struct Refinement<'a> {
    pub before: &'a Value,
    pub after: &'a Value,
}

/// Takes over what a resource changed in the typed plan, as far as it is the provider's to say.
pub(super) fn refine(
    schema: &Schema,
    config: &Value,
    planned: &mut Value,
    refinement: &Refinement,
) {
    let Value::Map(planned) = planned else { return };
    for member in &schema.members {
        let (before, after) = (
            refinement.before.get(member.name),
            refinement.after.get(member.name),
        );
        if before == after {
            continue;
        }
        let Some(planned) = planned.get_mut(member.name) else {
            continue;
        };
        let config = config.get(member.name);
        match (member.block_schema(), planned) {
            (Some(schema), Value::List(blocks)) => {
                for (index, block) in blocks.iter_mut().enumerate() {
                    let refinement = Refinement {
                        before: before.item(index),
                        after: after.item(index),
                    };
                    refine(schema, config.item(index), block, &refinement);
                }
            }
            (None, planned) if config.is_null() && is_chosen(member) => {
                *planned = filled(member, after)
            }
            _ => {}
        }
    }
}

fn is_chosen(member: &Member) -> bool {
    matches!(member.presence, Presence::Output | Presence::ServerDefault)
}

/// The value with blanks in place of nulls, at any depth.
pub(super) fn filled(member: &Member, value: &Value) -> Value {
    let fill = |schema: &Schema, object: &Value| {
        schema.object(|member| filled(member, object.get(member.name)))
    };
    match (&member.ty, member.ty.schema(), value) {
        (_, _, Value::Null) => member.blank(),
        (_, Some(schema), Value::List(objects)) => {
            Value::List(objects.iter().map(|object| fill(schema, object)).collect())
        }
        (Type::Object(schema), _, Value::Map(_)) => fill(schema, value),
        (Type::Map(_), Some(schema), Value::Map(objects)) => {
            let entries = objects.iter();
            Value::object(
                entries
                    .map(|(key, it)| (key.clone(), fill(schema, it)))
                    .collect(),
            )
        }
        _ => value.clone(),
    }
}

/// The plan with the configuration's write-only values, for `create` and `update` to send.
pub(super) fn with_write_only(schema: &Schema, planned: &Value, config: &Value) -> Value {
    overlay(schema, planned, config, &|member, config| {
        if member.is_write_only {
            Some(config.clone())
        } else {
            None
        }
    })
}

/// The configuration without the outputs that `ignore_changes` has copied into its blocks.
pub(super) fn without_outputs(schema: &Schema, config: &Value) -> Value {
    if config.as_map().is_none() {
        return config.clone();
    }
    let kept = config.entries().filter_map(|(name, value)| {
        let member = schema.member(name)?;
        let value = match (member.block_schema(), &member.ty, value) {
            (Some(schema), Type::List(_), Value::List(blocks)) => {
                let blocks = blocks.iter().map(|block| without_outputs(schema, block));
                Value::List(blocks.collect())
            }
            _ if member.presence == Presence::Output => return None,
            _ => value.clone(),
        };
        Some((name.clone(), value))
    });
    Value::object(kept.collect())
}

/// The plan without the values that the server chose, which a write makes no promise about.
pub(super) fn promised(schema: &Schema, planned: &Value, config: &Value) -> Value {
    overlay(schema, planned, config, &|member, config| {
        if member.presence == Presence::ServerDefault && member.is_unset(config) {
            Some(Value::Null)
        } else {
            None
        }
    })
}

type Pick = dyn Fn(&Member, &Value) -> Option<Value>;

fn overlay(schema: &Schema, planned: &Value, config: &Value, pick: &Pick) -> Value {
    if planned.as_map().is_none() {
        return planned.clone();
    }
    schema.object(|member| {
        let (planned, config) = (planned.get(member.name), config.get(member.name));
        match (member.block_schema(), &member.ty, planned) {
            (Some(schema), Type::List(_), Value::List(blocks)) => {
                let blocks = blocks.iter().enumerate();
                Value::List(
                    blocks
                        .map(|(index, block)| overlay(schema, block, config.item(index), pick))
                        .collect(),
                )
            }
            _ => pick(member, config).unwrap_or_else(|| planned.clone()),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparse_object_is_filled_alone_and_in_each_collection() {
        let schema: &Schema = Box::leak(Box::new(Schema {
            description: "",
            members: vec![Member::new("size", "", Type::Integer)],
        }));
        let (object, empty) = (Type::Object(schema), Value::object(Vec::new()));
        let (list, map) = (
            Value::List(vec![empty.clone()]),
            Value::object(vec![("key".to_owned(), empty.clone())]),
        );
        for (ty, sparse, whole) in [
            (Type::List(object.clone().into()), list, "[{ size = 0 }]"),
            (
                Type::Map(object.clone().into()),
                map,
                "{ key = { size = 0 } }",
            ),
            (object, empty, "{ size = 0 }"),
        ] {
            let member = Member::new("parts", "", ty);
            assert_eq!(filled(&member, &sparse).to_string(), whole);
        }
    }
}
