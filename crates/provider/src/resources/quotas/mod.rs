//! Quotas of users and groups, as resources of their own and as the deprecated inline block.

mod entries;
mod inline;
mod model;
mod resource;

pub use entries::has_limits;
pub use inline::InlineQuotas;
pub use model::{GroupQuotas, UserQuotas};
