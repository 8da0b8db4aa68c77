//! The rules that every resource follows. Only `lifecycle` and `lookup` call the provider;
//! the rest are pure functions of a schema and values.

mod compare;
pub(crate) mod lifecycle;
pub(crate) mod lookup;
mod omissions;
mod plan;
pub(crate) mod private;
mod reconcile;
mod refusal;
pub(crate) mod session;
pub(crate) mod timeouts;
pub(crate) mod upgrade;
pub(crate) mod validate;

#[cfg(test)]
mod tests;
