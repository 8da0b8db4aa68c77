//! From what was expected and what the server holds to the next state.

use std::collections::BTreeSet;

use aws_lc_rs::digest;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use super::compare::partners;
use super::plan::filled;
use crate::{Diagnostic, Dialect, Member, OnChange, Path, Presence, Schema, Type, Value};

/// Fingerprints of the values that the server stored in another form after our last write.
pub(super) type Baseline = BTreeSet<String>;

/// A configured value that the server does not hold.
pub(super) struct Difference {
    path: Path,
    /// The configured value, or the number of blocks. It is never shown.
    wanted: String,
    expected: String,
    found: String,
    /// The reason, if this is a known override that the baseline did not have yet.
    overridden: Option<&'static str>,
}

impl Difference {
    pub fn is_override(&self) -> bool {
        self.overridden.is_some()
    }

    /// `from_prior` has the server's differences from the state before the write.
    pub fn into_diagnostic(self, from_prior: &[Self]) -> Diagnostic {
        let is_unedited = from_prior
            .iter()
            .any(|it| it.path == self.path && it.wanted == self.wanted);
        let Self {
            path,
            expected,
            found,
            overridden,
            ..
        } = self;
        let facts = format!(
            "The configuration says {expected}, but after the write the server holds {found}."
        );
        let diagnostic = match overridden {
            Some(reason) => Diagnostic::warning(
                format!("The server overrode {path}"),
                format!("{facts} {reason}"),
            ),
            None if is_unedited => Diagnostic::error(
                format!("Something changed {path} after the plan was made"),
                format!(
                    "{facts} This update did not edit it. The state records the server's value, so plan and apply again."
                ),
            ),
            None => Diagnostic::error(
                format!("The server did not apply {path}"),
                format!(
                    "{facts} The state records the server's value, so the next apply tries again. If it fails again, the server does not accept this value here."
                ),
            ),
        };
        diagnostic.at(path)
    }
}

pub(super) struct Reconciler<'a> {
    dialect: &'a Dialect,
    known: Option<&'a Baseline>,
    /// Whether an override is taken as it is, for want of a baseline or after a write.
    accepts_overrides: bool,
    pub baseline: Baseline,
    pub differences: Vec<Difference>,
}

impl<'a> Reconciler<'a> {
    pub fn for_refresh(dialect: &'a Dialect, known: Option<&'a Baseline>) -> Self {
        let (baseline, differences) = Default::default();
        Self {
            dialect,
            known,
            accepts_overrides: known.is_none(),
            baseline,
            differences,
        }
    }

    pub fn after_write(dialect: &'a Dialect, known: Option<&'a Baseline>) -> Self {
        Self {
            accepts_overrides: true,
            ..Self::for_refresh(dialect, known)
        }
    }

    /// The next state: `expected` wherever the server agrees with it or it claims nothing.
    pub fn merge(&mut self, schema: &Schema, expected: &Value, observed: &Value) -> Value {
        self.block(schema, expected, observed, &Path::default(), false)
    }

    fn block(
        &mut self,
        schema: &Schema,
        expected: &Value,
        observed: &Value,
        path: &Path,
        is_exact: bool,
    ) -> Value {
        schema.object(|member| {
            let (expected, observed) = (expected.get(member.name), observed.get(member.name));
            let is_open = member.is_unset(expected) || *expected == Value::Unknown;
            match (&member.presence, member.block_schema()) {
                _ if member.is_write_only => Value::Null,
                (Presence::Output, _) => filled(member, observed),
                (Presence::ServerDefault, _) if is_open => filled(member, observed),
                _ if member.on_change == OnChange::Nothing && !is_exact => expected.clone(),
                (Presence::Optional, Some(_)) if is_open => expected.clone(),
                (Presence::Optional, None) if is_open && !is_exact && !member.is_exact => {
                    expected.clone()
                }
                (_, Some(schema)) => self.blocks(
                    member,
                    schema,
                    expected,
                    observed,
                    &path.attribute(member.name),
                ),
                _ if expected == observed => expected.clone(),
                _ => self.attribute(
                    member,
                    expected,
                    observed,
                    &path.attribute(member.name),
                    is_exact,
                ),
            }
        })
    }

    fn blocks(
        &mut self,
        member: &Member,
        schema: &Schema,
        expected: &Value,
        observed: &Value,
        path: &Path,
    ) -> Value {
        let (wanted, found) = (expected.items(), observed.items());
        let is_set = matches!(member.ty, Type::Set(_));
        // The one block of a set pairs with the one found, so that its members are compared singly.
        let counterparts = if is_set && (wanted.len(), found.len()) != (1, 1) {
            partners(found, wanted, |a, b| self.dialect.same_block(schema, a, b))
        } else {
            (0..found.len()).map(|index| wanted.get(index)).collect()
        };
        if found.len() != wanted.len() || counterparts.contains(&None) {
            let matching = counterparts.iter().flatten().count();
            let found = format!("{}, of which {matching} as configured", found.len());
            let expected = format!("{} such blocks", wanted.len());
            self.differences.push(Difference {
                path: path.clone(),
                wanted: wanted.len().to_string(),
                expected,
                found,
                overridden: None,
            });
        }
        let merge = |(index, (found, wanted)): (usize, (&Value, Option<&Value>))| match wanted {
            Some(wanted) => {
                let path = if is_set {
                    path.clone()
                } else {
                    path.index(index)
                };
                self.block(schema, wanted, found, &path, member.is_exact)
            }
            None => schema.object(|member| filled(member, found.get(member.name))),
        };
        Value::List(
            found
                .iter()
                .zip(counterparts)
                .enumerate()
                .map(merge)
                .collect(),
        )
    }

    fn attribute(
        &mut self,
        member: &Member,
        expected: &Value,
        observed: &Value,
        path: &Path,
        is_exact: bool,
    ) -> Value {
        if self.dialect.same(member, expected, observed) {
            return expected.clone();
        }
        let Type::Map(element) = &member.ty else {
            let holds = self.accept(member, "", expected, observed, path);
            return if holds {
                expected.clone()
            } else {
                filled(member, observed)
            };
        };
        let mut merged = member.ty.zero();
        for (key, wanted) in expected.entries() {
            let found = self.dialect.entry(observed, key);
            let holds = wanted.is_null()
                || self.dialect.same_typed(member, element, wanted, found)
                || self.accept(member, key, wanted, found, &path.key(key));
            match found {
                _ if holds => merged.set(key, wanted.clone()),
                Value::Null => {}
                _ => merged.set(key, found.clone()),
            }
        }
        if is_exact || member.is_exact {
            for (key, found) in observed
                .entries()
                .filter(|(key, _)| self.dialect.entry(expected, key).is_null())
            {
                self.accept(member, key, &Value::Null, found, &path.key(key));
                merged.set(key, found.clone());
            }
        }
        merged
    }

    /// Whether a value that differs is the server's way of storing the expected one.
    fn accept(
        &mut self,
        member: &Member,
        key: &str,
        expected: &Value,
        found: &Value,
        path: &Path,
    ) -> bool {
        let is_rewritten = !found.is_null()
            && expected
                .as_str()
                .is_some_and(|text| member.is_rewritten(key, text));
        let fingerprint = fingerprint(member.name, key, expected, found);
        let is_known = self.known.is_some_and(|known| known.contains(&fingerprint));
        let is_accepted =
            (is_rewritten || member.overridden.is_some()) && (is_known || self.accepts_overrides);
        if is_accepted {
            self.baseline.insert(fingerprint);
        }
        if !is_accepted || !(is_known || is_rewritten) {
            // Terraform does not say which values are sensitive, so free text is never quoted.
            let is_choice = !member.one_of.is_empty() || member.overridden.is_some();
            let show = |value: &Value, hidden: &str| match value {
                Value::Null => "nothing".to_owned(),
                _ if member.is_sensitive || (has_text(value) && !is_choice) => hidden.to_owned(),
                _ => value.to_string(),
            };
            let overridden = if is_accepted { member.overridden } else { None };
            self.differences.push(Difference {
                path: path.clone(),
                wanted: expected.to_string(),
                expected: show(expected, "a value that is not shown"),
                found: show(found, "a different value"),
                overridden,
            });
        }
        is_accepted
    }
}

fn has_text(value: &Value) -> bool {
    value.as_str().is_some() || value.as_map().is_some() || value.items().iter().any(has_text)
}

/// It names no index, so it still holds when blocks shift.
fn fingerprint(name: &str, key: &str, expected: &Value, found: &Value) -> String {
    let text = format!("{name} {key:?} {expected} {found}");
    let digest = digest::digest(&digest::SHA256, text.as_bytes());
    BASE64_STANDARD_NO_PAD.encode(digest.as_ref().get(..12).unwrap_or_default())
}

/// The state after a successful write: the plan, with only its unknown values taken from `merged`.
pub(super) fn settle(dialect: &Dialect, schema: &Schema, planned: &Value, merged: &Value) -> Value {
    schema.object(|member| {
        let (planned, merged) = (planned.get(member.name), merged.get(member.name));
        match member.block_schema() {
            _ if planned.is_known() => planned.clone(),
            Some(schema) => {
                let found = match member.ty {
                    Type::Set(_) => partners(planned.items(), merged.items(), |a, b| {
                        dialect.same_block(schema, a, b)
                    }),
                    _ => merged.items().iter().map(Some).collect(),
                };
                let blocks = planned.items().iter().zip(found);
                Value::List(
                    blocks
                        .map(|(block, found)| {
                            settle(dialect, schema, block, found.unwrap_or(&Value::Null))
                        })
                        .collect(),
                )
            }
            None => merged.clone(),
        }
    })
}

/// The state of an import: all that the server holds, but for secrets and deprecated forms.
pub(super) fn adopt(schema: &Schema, observed: &Value, is_nested: bool) -> Value {
    schema.object(|member| {
        let is_output = member.presence == Presence::Output;
        let is_withheld = (member.is_sensitive || member.deprecated.is_some()) && !is_output;
        let value = if is_withheld {
            &Value::Null
        } else {
            observed.get(member.name)
        };
        let is_plain = member.presence == Presence::Optional && !matches!(member.ty, Type::Id);
        match (member.block_schema(), value) {
            (Some(schema), Value::List(blocks)) => Value::List(
                blocks
                    .iter()
                    .map(|block| adopt(schema, block, true))
                    .collect(),
            ),
            // No configuration can repeat a null that it must set.
            (None, Value::Null)
                if member.presence == Presence::Required && matches!(member.ty, Type::String) =>
            {
                member.ty.zero()
            }
            (None, _) if is_plain && !is_nested && member.is_unset(value) => Value::Null,
            _ => filled(member, value),
        }
    })
}

/// What to look for after a failed update: all that was ours before, and all that it may have added.
pub(super) fn widen(dialect: &Dialect, schema: &Schema, prior: &Value, planned: &Value) -> Value {
    schema.object(|member| {
        let (prior, planned) = (prior.get(member.name), planned.get(member.name));
        let is_read_back = matches!(member.on_change, OnChange::Update | OnChange::Restart)
            && !member.is_sensitive;
        let secret = member
            .name
            .strip_suffix("_version")
            .and_then(|name| schema.member(name));
        let is_read_back = is_read_back && !secret.is_some_and(|secret| secret.is_write_only);
        match (&member.ty, member.block_schema()) {
            _ if !is_read_back || (member.is_block && member.is_exact && member.key.is_none()) => {
                prior.clone()
            }
            _ if member.is_unset(prior) => planned.clone().without_unknowns(),
            (Type::List(_), Some(schema)) if member.max_items == Some(1) => {
                Value::List(vec![widen(dialect, schema, prior.item(0), planned.item(0))])
            }
            (Type::Map(_), _) => {
                let mut both = prior.clone();
                for (key, value) in planned
                    .entries()
                    .filter(|(key, _)| dialect.entry(prior, key).is_null())
                {
                    both.set(key, value.clone());
                }
                both
            }
            _ => prior.clone(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_update_does_not_record_a_secret_as_sent() {
        let argument = |name, ty| Member::new(name, "", ty).on_change(OnChange::Update);
        let schema = Schema {
            description: "",
            members: vec![
                argument("key_wo", Type::String).write_only(),
                argument("key_wo_version", Type::Integer),
                argument("api_version", Type::Integer),
            ],
        };
        let dialect = Dialect {
            same_text: |a, b| a == b,
            same_key: |a, b| a == b,
            check_text: |_| Ok(()),
        };
        let planned = schema.object(|_| 1.into());
        let expected = widen(&dialect, &schema, &Value::Null, &planned);
        assert_eq!(*expected.get("key_wo_version"), Value::Null);
        assert_eq!(*expected.get("api_version"), 1.into());
    }
}
