//! The `id` that every resource has.

use tfplugin::{Attr, Model};

use crate::framework::{Failure, Result};

#[derive(Clone, Default, Model)]
pub struct Identity {
    /// Its ID.
    #[output]
    pub id: Attr<String>,
}

impl Identity {
    pub fn of(id: impl ToString) -> Self {
        Self {
            id: id.to_string().into(),
        }
    }

    pub fn parse<T: From<u32>>(&self) -> Result<T> {
        parse_id(self.id.text())
    }
}

pub fn parse_id<T: From<u32>>(text: &str) -> Result<T> {
    let id = text.trim().parse::<u32>().map(T::from);
    id.map_err(|_| {
        Failure::new(format!(
            "{text:?} is not an ID, which is a whole number such as 42."
        ))
    })
}
