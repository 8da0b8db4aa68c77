//! VM templates.

mod lookup;
mod model;
mod resource;

pub use lookup::{TemplateLookup, named_id};
pub use model::VmTemplate;
