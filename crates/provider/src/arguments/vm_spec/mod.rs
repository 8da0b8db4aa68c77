//! What VMs and their templates both declare.

pub mod context;
mod devices;
mod expansion;
mod options;
mod secrets;
mod sections;

pub use devices::{AliasSpec, DiskSpec, NicSpec};
use opennebula_client::{Template, Version};
pub use options::{FixedHardware, Passthrough, Pci};
pub use sections::{Capacity, UserTemplate, VmGroup, VmSections};

use crate::framework::{Context, Operation, Result};

/// Refuses what is newly asked for and an older server would store and ignore.
pub async fn require_versions(
    cx: &Context,
    before: Option<Template>,
    after: &Template,
) -> Result<()> {
    let newer = [
        ("tpm", "TPM", "MODEL"),
        ("routes", "NIC", "ROUTES"),
        ("routes", "NIC_ALIAS", "ROUTES"),
    ];
    for (argument, name, key) in newer {
        let asks = |template: &Template| {
            template
                .vectors(name)
                .any(|vector| vector.get(key).is_some())
        };
        if asks(after) && !before.as_ref().is_some_and(asks) && cx.provider.is_reachable() {
            Operation::new(cx)?
                .require_version(Version::new(7, 0), argument)
                .await?;
        }
    }
    Ok(())
}
