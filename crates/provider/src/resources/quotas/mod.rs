//! Quotas of users and groups, as resources of their own and as the deprecated inline block.

mod defaults;
mod entries;
mod inline;
mod model;
mod resource;

pub use defaults::limited_by_default;
pub use entries::has_limits;
pub use inline::InlineQuotas;
pub use model::{DefaultQuotas, GroupQuotas, UserQuotas};
