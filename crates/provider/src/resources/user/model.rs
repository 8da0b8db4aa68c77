//! The arguments of a user.

use std::collections::BTreeSet;

use opennebula_client::GroupId;
use tfplugin::{Attr, Model};

use super::login::Login;
use crate::arguments::{CustomSections, Identity, Tags};
use crate::resources::quotas::InlineQuotas;

/// An account. Deleting it leaves the objects that it owns.
#[derive(Clone, Default, Model)]
pub struct User {
    #[flatten]
    pub identity: Identity,
    /// The name that it logs in with.
    #[arg(required, check = user_name, on_change = Replace)]
    pub name: Attr<String>,
    #[flatten]
    pub login: Login,
    /// The group that its new objects belong to. The default, 0, is the group oneadmin, whose
    /// members may do anything; the group for ordinary users is 1.
    #[arg(default = 0, risky_default = "Unset, it would make the user an administrator.", on_change = Update)]
    pub primary_group: Attr<GroupId>,
    /// Its other groups. With any listed, a membership that someone else adds is drift.
    #[arg(on_change = Update)]
    pub groups: Attr<BTreeSet<GroupId>>,
    /// The keys that a VM's context gets as `$USER[SSH_PUBLIC_KEY]`.
    #[arg(key = "SSH_PUBLIC_KEY", on_change = Update)]
    pub ssh_public_key: Attr<String>,
    /// Keeps it from logging in, and revokes its login tokens. Its VMs keep running. Unset, it is left as it is.
    #[arg(server_default, on_change = Update)]
    pub disabled: Attr<bool>,
    #[flatten]
    pub quotas: InlineQuotas,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

/// What else a name may hold depends on the server's version.
fn user_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(|c: char| c == ':' || c.is_ascii_whitespace()) {
        return Err("A user's name cannot be empty, or hold white space or a colon.".into());
    }
    Ok(())
}
