//! The arguments of a hook.

use opennebula_client::check_name;
use tfplugin::{Attr, Model};

use crate::arguments::{Identity, Lock, Tags};

/// A command that OpenNebula runs after an API call, or when an object reaches a state.
#[derive(Clone, Default, Model)]
pub struct Hook {
    #[flatten]
    pub identity: Identity,
    /// Its name.
    #[arg(required, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    /// What sets it off: `api` needs `call`, and `state` needs `resource` and `state`.
    #[arg(required, ignore_case, one_of = &["api", "state"], on_change = Replace)]
    pub r#type: Attr<String>,
    /// The program to run. A relative path starts in the front-end's `remotes/hooks`.
    #[arg(required, key = "COMMAND", on_change = Update)]
    pub command: Attr<String>,
    /// Its arguments. `$API` stands for the call and `$TEMPLATE` for the object, each as XML in Base64.
    #[arg(key = "ARGUMENTS", on_change = Update)]
    pub arguments: Attr<String>,
    /// Passes the arguments on standard input, where they can be of any length.
    #[arg(key = "ARGUMENTS_STDIN", on_change = Update)]
    pub arguments_stdin: Attr<bool>,
    /// How many seconds it may run.
    #[arg(at_least = 1, key = "TIMEOUT", on_change = Update)]
    pub timeout_seconds: Attr<i64>,
    /// The API call, such as `one.user.allocate`.
    #[arg(conflicts_with(resource, state, lcm_state, remote), key = "CALL", on_change = Update)]
    pub call: Attr<String>,
    /// The kind of object to watch.
    #[arg(ignore_case, one_of = &["VM", "HOST", "IMAGE", "NET"], key = "RESOURCE", on_change = Replace)]
    pub resource: Attr<String>,
    /// The state to watch for, such as `ERROR`.
    #[arg(ignore_case, key = "STATE", on_change = Update)]
    pub state: Attr<String>,
    /// For a VM, the life-cycle state: for example `RUNNING` if `state` is `ACTIVE`, and
    /// `LCM_INIT` with any other.
    #[arg(ignore_case, key = "LCM_STATE", on_change = Update)]
    pub lcm_state: Attr<String>,
    /// Runs the command on the host concerned, and not on the front-end.
    #[arg(key = "REMOTE", on_change = Update)]
    pub remote: Attr<bool>,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
}
