//! Terraform's plugin protocol, typed declarations and planning.
//!
//! Declare arguments with [`derive@Model`], implement [`Resource`] or [`DataSource`], and register
//! them with a [`Plugin`]. An argument that does not say what a change does fails to compile:
//!
//! ```compile_fail
//! #[derive(Clone, Default, tfplugin::Model)]
//! struct Note {
//!     /// What it says.
//!     #[arg(required)]
//!     text: tfplugin::Attr<String>,
//! }
//! ```
//!
//! ```
//! #[derive(Clone, Default, tfplugin::Model)]
//! struct Note {
//!     /// What it says.
//!     #[arg(required, on_change = Update)]
//!     text: tfplugin::Attr<String>,
//! }
//! ```

// Lets this crate's tests use the derive.
#[cfg(test)]
extern crate self as tfplugin;

mod action;
mod attr;
mod diagnostics;
mod engine;
mod ephemeral;
mod export;
mod function;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod identity;
mod list;
mod model;
mod outcome;
mod plugin;
mod registry;
mod resource;
mod schema;
mod server;
mod survey;
mod value;

pub use action::{Action, Narrator};
pub use attr::Attr;
pub use diagnostics::{Diagnostic, Diagnostics, Path, Result, Severity, Step};
pub use ephemeral::EphemeralResource;
pub use export::{EXPORTED, exported_id};
pub use function::Function;
pub use list::{ListResource, Listed};
pub use model::Model;
/// Another name for [`trait@Model`].
pub use model::Model as Object;
pub use outcome::{Change, Outcome};
pub use plugin::Plugin;
pub use resource::{
    Context, DataSource, Dialect, DynamicDataSource, Operation, Plan, Provider, Purpose, Resource,
};
pub use schema::{Check, Member, OnChange, Presence, Schema, Type};
pub use server::{is_plugin_process, serve, serve_reattached};
pub use survey::Surveyor;
pub use tfplugin_derive::{Model, Object};
pub use value::{Number, Value};

#[doc(hidden)]
pub mod derive {
    pub use crate::model::{Unset, decode, id_type_of, type_of, write};
}
