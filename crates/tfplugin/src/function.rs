//! Provider-defined functions.

use std::sync::Arc;

use crate::{Model, Plugin, Presence, Result, Schema, Value};

/// A pure function, which needs no configured provider.
///
/// Its declaration's inputs are its parameters, in order, and its one output is its result.
/// Terraform calls it only with values that are known and not null.
pub trait Function: Model {
    /// Its name after `provider::NAME::`.
    const NAME: &'static str;

    /// Sets the output. An error's path names the parameter at fault.
    fn call(&mut self) -> Result<()>;
}

/// A [`Function`] without its types.
pub(crate) struct AnyFunction {
    pub schema: fn() -> &'static Schema,
    call: fn(&Value) -> Result<Value>,
}

impl Schema {
    /// A function's parameters.
    pub fn parameters(&self) -> impl Iterator<Item = &crate::Member> {
        (self.members.iter()).filter(|member| member.presence != Presence::Output)
    }

    /// A function's result.
    pub fn result(&self) -> Option<&crate::Member> {
        (self.members.iter()).find(|member| member.presence == Presence::Output)
    }
}

impl AnyFunction {
    /// The result for an object of arguments.
    pub fn call(&self, arguments: &Value) -> Result<Value> {
        let called = (self.call)(arguments)?;
        let result = (self.schema)().result();
        Ok(result.map_or(Value::Null, |result| called.get(result.name).clone()))
    }
}

impl Plugin {
    /// Registers a function.
    pub fn function<F: Function>(mut self) -> Self {
        let function = AnyFunction {
            schema: F::schema,
            call: |arguments| {
                let mut function = F::from_value(arguments);
                function.call().map(|()| function.to_value())
            },
        };
        self.functions.entries.insert(F::NAME, Arc::new(function));
        self
    }

    /// The functions' names, sorted, with their declarations.
    pub fn function_schemas(&self) -> impl Iterator<Item = (&'static str, &Schema)> {
        (self.functions.entries.iter()).map(|(name, function)| (*name, (function.schema)()))
    }
}
