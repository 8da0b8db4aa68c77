//! Checks a configuration against its declarations.

use crate::{Check, Diagnostic, Diagnostics, Dialect, Member, Path, Presence, Schema, Type, Value};

pub(crate) fn validate(dialect: &Dialect, schema: &Schema, config: &Value) -> Diagnostics {
    let mut validator = Validator {
        dialect,
        diagnostics: Vec::new(),
    };
    validator.block(schema, config, &Path::default());
    validator.diagnostics
}

struct Validator<'a> {
    dialect: &'a Dialect,
    diagnostics: Diagnostics,
}

impl Validator<'_> {
    fn block(&mut self, schema: &Schema, config: &Value, path: &Path) {
        if config.as_map().is_none() {
            return;
        }
        for member in schema
            .members
            .iter()
            .filter(|member| member.presence != Presence::Output)
        {
            let value = config.get(member.name);
            if value.is_null() {
                continue;
            }
            let path = path.attribute(member.name);
            let is_constrained = member.check.is_some() || !member.one_of.is_empty();
            let needs_value = member.presence == Presence::Required
                && (is_constrained || matches!(member.ty, Type::Id));
            if is_given(member, value) {
                self.company(schema, member, config, &path);
            }
            if needs_value || !member.is_unset(value) {
                self.value(member, &member.ty, value, &path);
            }
        }
    }

    /// What follows from the mere presence of an argument.
    fn company(&mut self, schema: &Schema, member: &Member, config: &Value, path: &Path) {
        let rivals = member
            .conflicts_with
            .iter()
            .filter_map(|name| schema.member(name));
        for rival in rivals.filter(|rival| is_given(rival, config.get(rival.name))) {
            let detail = format!(
                "Set either `{}` or `{}`, not both.",
                member.name, rival.name
            );
            self.diagnostics
                .push(Diagnostic::error("Conflicting arguments", detail).at(path.clone()));
        }
        if let Some(advice) = member.deprecated {
            let summary = format!("`{}` is deprecated", member.name);
            self.diagnostics
                .push(Diagnostic::warning(summary, advice).at(path.clone()));
        }
    }

    fn value(&mut self, member: &Member, ty: &Type, value: &Value, path: &Path) {
        let outcome = match (ty, value) {
            (Type::Object(schema), _) => return self.block(schema, value, path),
            (Type::List(element) | Type::Set(element), Value::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    // Terraform cannot point into a set.
                    let path = if matches!(ty, Type::List(_)) {
                        path.index(index)
                    } else {
                        path.clone()
                    };
                    self.value(member, element, item, &path);
                }
                refuse_if(items.contains(&Value::Null), || {
                    "An element is null: leave it out.".into()
                })
            }
            (Type::Map(element), Value::Map(map)) => {
                for (key, item) in map {
                    let path = path.key(key);
                    self.report(&path, self.key(member.check_keys, key, value));
                    self.value(member, element, item, &path);
                }
                Ok(())
            }
            (_, Value::String(text)) => self.text(member, text),
            (_, Value::Number(_)) => number(member, ty, value),
            _ => Ok(()),
        };
        self.report(path, outcome);
    }

    fn key(&self, check: Option<Check>, key: &str, map: &Value) -> Result<(), String> {
        check.map_or(Ok(()), |check| check(key))?;
        let mut earlier = map
            .entries()
            .map(|(other, _)| other)
            .take_while(|other| *other != key);
        match earlier.find(|other| (self.dialect.same_key)(key, other)) {
            Some(twin) => Err(format!(
                "The server takes {twin:?} and {key:?} for one key: keep one of them."
            )),
            None => Ok(()),
        }
    }

    fn text(&self, member: &Member, text: &str) -> Result<(), String> {
        let matches = |allowed: &&str| {
            *allowed == text || (member.ignores_case && allowed.eq_ignore_ascii_case(text))
        };
        refuse_if(
            !member.one_of.is_empty() && !member.one_of.iter().any(matches),
            || format!("{text:?} is not one of {}.", member.one_of.join(", ")),
        )?;
        member.check.map_or(Ok(()), |check| check(text))?;
        (self.dialect.check_text)(text)
    }

    fn report(&mut self, path: &Path, outcome: Result<(), String>) {
        if let Err(detail) = outcome {
            self.diagnostics
                .push(Diagnostic::invalid(path.clone(), detail));
        }
    }
}

fn number(member: &Member, ty: &Type, value: &Value) -> Result<(), String> {
    let Some(number) = value.as_number() else {
        return Ok(());
    };
    let whole = number.as_i64();
    match (ty, member.at_least) {
        (Type::Id, _) => refuse_if(
            whole.is_none_or(|id| i32::try_from(id).is_err() || id < 0),
            || {
                format!(
                    "{number} is not an ID, which is a whole number from 0 to {}.",
                    i32::MAX
                )
            },
        ),
        (Type::Integer, _) if whole.is_none() => Err(format!("{number} is not a whole number.")),
        (_, Some(least)) => refuse_if(number.as_f64() < least as f64, || {
            format!("{number} is less than {least}.")
        }),
        _ => Ok(()),
    }
}

/// Whether the configuration says more than leaving the argument out would.
/// Generated configurations spell out every default and zero value.
fn is_given(member: &Member, value: &Value) -> bool {
    let is_default = matches!(&member.presence, Presence::Default(default) if default == value);
    let is_blank = member.is_unset(value)
        || matches!(value, Value::Bool(false))
        || *value == Value::List(vec![]);
    *value != Value::Unknown && !is_default && !is_blank
}

fn refuse_if(is_wrong: bool, reason: impl FnOnce() -> String) -> Result<(), String> {
    if is_wrong { Err(reason()) } else { Ok(()) }
}
