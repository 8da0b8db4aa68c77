//! Choosing objects by what they are like, and saying why that found none, or too many.
//!
//! It makes no call: turn a pool's objects into [`Candidate`]s, and give them to a [`Filter`].
//!
//! ```no_run
//! use opennebula_client::{Client, Object, kind};
//! use opennebula_runtime::filter::{Candidate, Criterion, Filter};
//!
//! # async fn choose(client: &Client) -> Result<(), Box<dyn std::error::Error>> {
//! let networks: Vec<_> = client.pool().await?.iter().map(Candidate::network).collect();
//! let filter = Filter::new([Criterion::Cidr("10.0.2.0/24".parse()?)]);
//! let network = filter.one("virtual network", &networks)?;
//! println!("{network}");
//! # Ok(())
//! # }
//! ```

mod candidate;
mod criterion;
mod explain;
mod select;
mod span;

pub use candidate::Candidate;
pub use criterion::Criterion;
pub use explain::{Ambiguous, NoMatch, NotOne};
pub use select::Filter;
pub use span::Span;
