#![doc = include_str!("../README.md")]

mod api;
mod attempt;
mod builder;
mod call;
mod client;
mod environment;
mod error;
mod exclusive;
mod federation;
mod flow;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod http;
mod id;
pub mod kind;
mod mutex;
mod object;
mod once;
mod oned;
mod raw;
mod read;
mod replica;
mod rpc;
mod scheduler;
mod settings;
mod shared;
mod spec;
mod template;
mod tls;
mod version;
mod wait;
mod xml;

pub use api::*;
pub use builder::ClientBuilder;
pub use client::Client;
pub use environment::Environment;
pub use error::{Error, Result};
pub use exclusive::Exclusive;
pub use flow::FlowMethod;
pub use id::*;
pub use kind::Kind;
pub use object::*;
pub use raw::Param;
pub use read::{Pages, PoolFilter};
pub use secrecy::{ExposeSecret, SecretString};
pub use settings::{Credentials, Settings};
pub use spec::*;
pub use template::{Attribute, Template, Vector, check_key, check_name, check_value};
pub use tokio_util::sync::CancellationToken;
pub use version::Version;
pub use wait::Progress;
pub use xml::Element;
