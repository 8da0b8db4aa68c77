//! The life of any object that has an ID in one of OpenNebula's pools.
//!
//! A kind of object implements `PoolResource` and says only what is its own. `PoolAdapter` adds its name,
//! its template, and whichever of `Access`, `Lock`, `Tags` and `CustomSections` it flattens in.

mod adapter;
mod declaration;
mod lifecycle;
mod recognition;
mod renaming;
mod retagging;
pub mod unwritten;

pub use adapter::PoolAdapter;
pub use declaration::PoolResource;
pub use lifecycle::rendering;
