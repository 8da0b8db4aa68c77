//! Users.

mod login;
mod membership;
mod model;
mod resource;

pub use model::User;
