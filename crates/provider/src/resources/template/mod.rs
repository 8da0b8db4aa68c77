//! VM templates.

mod model;
mod named;
mod resource;

pub use model::VmTemplate;
pub use named::named_id;
