//! A Packer plugin that bakes images on OpenNebula.
//!
//! `protocol` and `ssh` know nothing of OpenNebula, and the rest knows no wire format.

mod builder;
mod cloud;
mod command_line;
mod data_source;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod lookup;
mod protocol;
mod reference;
mod scratch;
mod ssh;

pub use command_line::main;
