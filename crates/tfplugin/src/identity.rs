//! Resource identity: the few attributes of the state that an import ID is made of.

use crate::engine::upgrade::fit;
use crate::{Diagnostic, Plugin, Result, Schema, Value};

const SEPARATOR: &str = ":";

/// The members of `resource` that `names` picks, in that order.
pub(crate) fn declare(resource: &Schema, names: &[&str]) -> Schema {
    let members = names.iter().filter_map(|name| resource.member(name));
    Schema {
        description: "",
        members: members.map(|member| member.clone().required()).collect(),
    }
}

/// The identity in a state, or null while any of it is missing or unknown.
pub(crate) fn of_state(identity: &Schema, state: &Value) -> Value {
    match import_id(identity, state) {
        Some(_) => identity.object(|member| state.get(member.name).clone()),
        None => Value::Null,
    }
}

/// The identity that an import ID spells out.
pub(crate) fn of_import_id(identity: &Schema, id: &str) -> Value {
    let names = identity.members.iter().map(|member| member.name);
    let parts = names.zip(id.splitn(identity.members.len(), SEPARATOR));
    of_state(identity, &fit(identity, &parts.collect()))
}

fn import_id(identity: &Schema, object: &Value) -> Option<String> {
    let parts = identity.members.iter().map(|member| {
        match Some(object.get(member.name)).filter(|value| !member.is_unset(value))? {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    });
    Some(parts.collect::<Option<Vec<_>>>()?.join(SEPARATOR))
}

impl Plugin {
    /// The attributes that identify one of a resource's objects.
    pub fn identity_schema(&self, name: &str) -> Result<&Schema> {
        Ok(self.resources.find(name)?.identity())
    }

    /// The ID that imports the object with this identity, or with this state.
    pub fn import_id(&self, name: &str, object: &Value) -> Result<String> {
        let identity = self.identity_schema(name)?;
        import_id(identity, object).ok_or_else(|| {
            let names: Vec<_> = identity.members.iter().map(|m| m.name).collect();
            let detail = format!("It needs a value for each of: {}.", names.join(", "));
            Diagnostic::error(format!("Incomplete identity of a {name}"), detail)
        })
    }

    /// The identity of the object with this state; null while there is none.
    pub(crate) fn identity(&self, name: &str, state: &Value) -> Value {
        let identity = self.identity_schema(name);
        identity.map_or(Value::Null, |identity| of_state(identity, state))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Member, Type};

    #[test]
    fn a_compound_identity_and_its_import_id_give_each_other() {
        let members = [
            ("id", Type::String),
            ("size", Type::Integer),
            ("parent", Type::Id),
        ];
        let resource = Schema {
            description: "",
            members: members.map(|(name, ty)| Member::new(name, "", ty)).into(),
        };
        let schema = declare(&resource, &["parent", "id"]);
        let mut identity = of_import_id(&schema, "0:3");
        assert_eq!(identity.get("parent"), &Value::from(0));
        assert_eq!(import_id(&schema, &identity).as_deref(), Some("0:3"));
        assert_eq!(of_import_id(&schema, "3"), Value::Null);
        identity.set("id", Value::Unknown);
        assert_eq!(of_state(&schema, &identity), Value::Null);
    }
}
