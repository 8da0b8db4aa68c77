//! Address ranges, as resources of their own and inside a network.

pub mod calls;
mod model;
mod reach;
mod resource;

pub use model::{AddressRange, Addresses};
