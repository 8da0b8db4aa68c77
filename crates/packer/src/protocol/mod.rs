//! Packer's plugin protocol, and what Packer's users expect of every builder. It knows no cloud.
//!
//! One socket carries yamux. Some of its streams carry Go's `net/rpc` in MessagePack, and the others
//! carry a command's output or a file.

mod builder;
mod communicator;
pub mod config;
mod data_source;
mod gob;
mod handshake;
mod mux;
mod placeholders;
mod problems;
mod protobuf;
pub mod rpc;
mod run;
pub mod spec;
mod ui;

pub use builder::{Artifact, Builder, serve_builder};
pub use communicator::{Communicator, Exit, Reader, Stdio, Writer};
pub use data_source::{DataSource, serve_data_source};
pub use handshake::description;
pub use problems::{Problems, given};
pub use run::{Login, Run, Variables};
pub use spec::Encoding;
pub use ui::Ui;
