//! Security groups.

mod lookup;
mod model;
mod resource;

pub use lookup::SecurityGroupLookup;
pub use model::SecurityGroup;
