//! Hooks.

mod model;
mod resource;

pub use model::Hook;
