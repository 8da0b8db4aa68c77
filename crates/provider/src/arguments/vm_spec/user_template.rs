//! What a VM keeps in its user template.

use tfplugin::{Attr, Model};

/// Attributes that `one.vm.update` changes. Any key that the server does not treat specially belongs here.
#[derive(Clone, Default, Model)]
pub struct UserTemplate {
    /// Free text.
    #[arg(key = "DESCRIPTION", on_change = Update)]
    pub description: Attr<String>,
    /// An expression that a host must meet, such as `CLUSTER_ID = 100`. A change moves no VM.
    #[arg(key = "SCHED_REQUIREMENTS", on_change = Update)]
    pub sched_requirements: Attr<String>,
    /// An expression that a system datastore must meet. A change moves no VM.
    #[arg(key = "SCHED_DS_REQUIREMENTS", on_change = Update)]
    pub sched_ds_requirements: Attr<String>,
    /// The hypervisor that it needs, such as `kvm`. A change moves no VM.
    #[arg(key = "HYPERVISOR", on_change = Update)]
    pub hypervisor: Attr<String>,
    /// Whether OpenNebula's autostart hook resumes it after its host restarts: `yes` if it was
    /// running, or `always`.
    #[arg(ignore_case, one_of = &["yes", "always", "no"], key = "AUTOSTART", on_change = Update)]
    pub autostart: Attr<String>,
}
