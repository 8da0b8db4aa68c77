//! Switching from the official provider and back.
//!
//! `cargo xtask test --official PATH` makes the round trips with that binary. The rest needs none.

pub mod arguments;
mod damaged;
mod mocks;
mod older;
pub mod round_trip;
pub mod saved;
mod way_back;
