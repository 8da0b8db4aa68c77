//! Parts of a VM that are resources of their own.

mod attachment;
mod disk_snapshot;
mod part;
mod removal;
mod scheduled_action;
mod snapshot;

pub use attachment::{DiskAttachment, NicAttachment};
pub use disk_snapshot::DiskSnapshot;
pub use scheduled_action::ScheduledAction;
pub use snapshot::Snapshot;
