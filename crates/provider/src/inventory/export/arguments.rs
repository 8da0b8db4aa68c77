//! From an imported state to the arguments that a person would write.

use opennebula_client::{Object, kind};
use opennebula_runtime::secret::is_secret;
use tfplugin::{Diagnostic, Member, Presence, Result, Schema, Value};

/// What any object gets from the user who makes it.
pub struct Implied(Vec<(&'static str, Value)>);

impl Implied {
    pub fn for_user(user: &Object<kind::User>) -> Self {
        let (name, group) = (user.name.as_str(), user.field("GNAME").unwrap_or_default());
        let pairs = [
            ("owner", name),
            ("uname", name),
            ("group", group),
            ("gname", group),
            ("permissions", "600"),
        ];
        Self(pairs.map(|(name, value)| (name, value.into())).into())
    }

    pub fn drop_from(&self, state: &mut Value) {
        for (name, value) in &self.0 {
            if state.get(name) == value {
                state.set(name, Value::Null);
            }
        }
        // Where these are arguments, they repeat `uname` and `gname`.
        state.set("uid", Value::Null);
        state.set("gid", Value::Null);
    }
}

/// A configuration as Terraform would send it: null wherever the state holds nothing or a default.
pub fn of(schema: &Schema, state: &Value) -> Value {
    let argument = |member: &Member| {
        let value = state.get(member.name);
        match (member.block_schema(), value) {
            (Some(schema), Value::List(blocks)) => {
                Value::List(blocks.iter().map(|block| of(schema, block)).collect())
            }
            (None, _) if member.presence == Presence::Required => value.clone(),
            // An image's URL may have a password, and an import needs no `path`.
            (None, Value::String(text)) if is_secret("", text) => Value::Null,
            (None, _) if says_something(member, value) && !is_ruled_out(schema, member, state) => {
                value.clone()
            }
            _ => Value::Null,
        }
    };
    Value::Map(
        schema
            .members
            .iter()
            .map(|member| (member.name.to_owned(), argument(member)))
            .collect(),
    )
}

/// Checks what Terraform would by itself: the required arguments, and the number of blocks.
pub fn check_shape(schema: &Schema, config: &Value) -> Result<()> {
    for member in &schema.members {
        if member.presence == Presence::Required && config.get(member.name).is_null() {
            let summary = format!("It has no `{}`", member.name);
            return Err(Diagnostic::error(summary, "The resource requires one."));
        }
        let (Some(inner), Value::List(blocks)) = (member.block_schema(), config.get(member.name))
        else {
            continue;
        };
        if !(member.min_items..=member.max_items.unwrap_or(usize::MAX)).contains(&blocks.len()) {
            let detail = format!("The resource does not take {} of them.", blocks.len());
            return Err(Diagnostic::error(
                format!("Wrong number of `{}` blocks", member.name),
                detail,
            ));
        }
        blocks
            .iter()
            .try_for_each(|block| check_shape(inner, block))?;
    }
    Ok(())
}

fn says_something(member: &Member, value: &Value) -> bool {
    member.presence != Presence::Output && !member.is_unset(value) && *value != member.blank()
}

/// Whether the server chose this value, and an argument that is set rules it out.
fn is_ruled_out(schema: &Schema, member: &Member, state: &Value) -> bool {
    let rules_out = |rival: &Member| {
        (member.conflicts_with.contains(&rival.name) || rival.conflicts_with.contains(&member.name))
            && rival.presence != Presence::ServerDefault
            && says_something(rival, state.get(rival.name))
    };
    member.presence == Presence::ServerDefault && schema.members.iter().any(rules_out)
}
