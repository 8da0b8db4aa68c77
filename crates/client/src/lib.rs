//! A typed, asynchronous client for OpenNebula 6.10 and later.
//!
//! A [`Client`] makes calls to oned and OneFlow. It retries what is safe to retry, batches reads,
//! and carries the deadline and cancellation of the work in hand.
//!
//! ```no_run
//! use opennebula_client::{Client, Credentials, Progress, Settings, Template};
//!
//! # async fn boot() -> opennebula_client::Result<()> {
//! let credentials = Credentials::new("ann", "secret");
//! let client = Client::new(Settings::new("https://one.example.com/RPC2", credentials));
//! let template = Template::new().with("CPU", 1).with("MEMORY", 512);
//! let id = client.vm_allocate(&template, false).await?;
//! client
//!     .wait(id, "to run", |seen| match seen {
//!         Some(vm) if vm.is_running() => Progress::Done(()),
//!         Some(vm) => Progress::Pending(format!("it is {}", vm.state_name())),
//!         None => Progress::Failed("it was deleted".into()),
//!     })
//!     .await
//! # }
//! ```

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
