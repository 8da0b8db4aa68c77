//! The arguments of a VM.

use opennebula_client::{VmTemplateId, check_name};
use opennebula_runtime::vm::{Power, Shutdown};
use tfplugin::{Attr, Model};

use super::devices::{Disks, Networking};
use super::placement::Placement;
use crate::arguments::vm_spec::{
    Capacity, FixedHardware, Passthrough, UserTemplate, VmGroup, VmSections,
};
use crate::arguments::{Access, CustomSections, Identity, Lock, Tags};
use crate::framework::{Pairs, checks};

/// A virtual machine, made from its arguments alone or laid over a template.
///
/// With `template_id`, whatever the configuration leaves out comes from the template. On a new VM,
/// any `disk` or `nic` block replaces the template's whole list of that kind, unless
/// `template_devices` is `"keep"`. `context` is merged.
///
/// An import by `ID` gives the whole VM, and one by `ID/template` only what its template does not.
#[derive(Clone, Default, Model)]
pub struct VirtualMachine {
    #[flatten]
    pub identity: Identity,
    /// The template to make it from.
    #[arg(on_change = Replace)]
    pub template_id: Attr<VmTemplateId>,
    /// Gives a new VM persistent copies of its template's images, called `NAME-disk-0-of-IMAGE` and so on.
    /// They outlive the VM, and the next VM of this name that sets this gets them again, even if the template has other images by then.
    #[arg(uncomputed, on_change = Nothing)]
    pub persistent_copies: Attr<bool>,
    #[flatten]
    pub machine: Machine,
    #[flatten]
    pub networking: Networking,
    #[flatten]
    pub access: Access,
    #[flatten]
    pub lock: Lock,
    #[flatten]
    pub tags: Tags,
    #[flatten]
    pub sections: CustomSections,
}

/// What any VM has, whether or not it manages its own NICs.
#[derive(Clone, Default, Model)]
pub struct Machine {
    /// Its name. It need not be unique.
    #[arg(server_default, stays, check = check_name, on_change = Update)]
    pub name: Attr<String>,
    #[flatten]
    pub capacity: Capacity,
    #[flatten]
    pub user_template: UserTemplate,
    #[flatten]
    pub vm_sections: VmSections,
    #[flatten]
    pub fixed_hardware: FixedHardware,
    #[flatten(partial)]
    pub passthrough: Passthrough,
    #[flatten]
    pub disks: Disks,
    /// The state to keep it in, by whatever route the server needs. Unset, its power is left alone.
    #[arg(one_of = Power::NAMES, conflicts_with(pending), on_change = Update)]
    pub desired_state: Attr<String>,
    /// What creation waits for once it runs: the guest's `ready` report, or an `address` that is not link-local.
    /// Hosts ask for addresses only from OpenNebula 7.4 on, and only if their guestagent.conf says so.
    #[arg(one_of = &["ready", "address"], conflicts_with(pending), on_change = Nothing)]
    pub wait_for: Attr<String>,
    /// What a change of context does: `update` gives it to the running guest, `reboot` also asks that
    /// to reboot, and `recreate` replaces the VM, which is the only way to give a VM its first context.
    #[arg(default = "update", one_of = &["update", "reboot", "recreate"], on_change = Nothing)]
    pub on_context_change: Attr<String>,
    /// What a change that would detach a disk does: `swap` detaches it, and `recreate` replaces the VM.
    #[arg(default = "swap", ignore_case, one_of = &["swap", "recreate"], on_change = Nothing)]
    pub on_disk_change: Attr<String>,
    /// With `keep`, `disk`, `nic` and `nic_alias` blocks add to the template's devices, and a block that
    /// matches one of those changes it. Unset or `replace`, they replace the template's on a new VM.
    /// A VM that exists never loses a template's device to a new block.
    #[arg(uncomputed, one_of = &["keep", "replace"], on_change = Nothing)]
    pub template_devices: Attr<String>,
    /// Makes an error of any edit of this resource that would discard a disk's data, by detaching the disk or by
    /// replacing the VM. It does not stop `destroy` or `-replace`.
    #[arg(uncomputed, on_change = Nothing)]
    pub protect_disks: Attr<bool>,
    /// The VM group that it joins. A change is made in place from OpenNebula 7.4 on, and replaces the VM on older servers.
    #[block(max_items = 1, key = "VMGROUP", on_change = Replace)]
    pub vmgroup: Attr<Vec<VmGroup>>,
    /// Creates it on hold, and returns at once. Setting this back to `false` releases it.
    #[arg(default = false, on_change = Update)]
    pub pending: Attr<bool>,
    /// Powers it off, reboots it and destroys it without asking the guest.
    #[arg(default = false, on_change = Nothing)]
    pub hard_shutdown: Attr<bool>,
    /// How long the guest gets on destroy, from when it is asked to shut down until it is stopped hard. Its host
    /// cuts the power after a limit of its own, which is 180 s unless changed, and that may come first.
    #[arg(default = "5m", check = checks::duration, on_change = Nothing)]
    pub shutdown_grace: Attr<String>,
    /// If even a hard stop fails on destroy, removes the VM from OpenNebula regardless. That needs
    /// an administrator, and can leave the VM or its disks on the host. A VM whose persistent disks have
    /// not been saved is never removed.
    #[arg(default = false, on_change = Nothing)]
    pub recover_delete: Attr<bool>,
    /// The time limit of each operation, in minutes.
    #[arg(default = 20, was_computed, at_least = 0, deprecated = "Use the `timeouts` block.", on_change = Nothing)]
    pub timeout: Attr<i64>,
    /// Its state's number: 2 on hold, 3 active, 8 powered off, and so on.
    #[output(follows(pending, desired_state))]
    pub state: Attr<i64>,
    /// The number of its life-cycle state while active: 3 is running.
    #[output(follows(pending, desired_state))]
    pub lcmstate: Attr<i64>,
    #[flatten]
    pub placement: Placement,
    /// The attributes that its template had when it was made.
    #[output]
    pub template_tags: Attr<Pairs>,
    /// The names of the vectors that its template had when it was made, each with an empty value.
    #[output]
    pub template_section_names: Attr<Pairs>,
}

impl Machine {
    pub fn keeps_template_devices(&self) -> bool {
        self.template_devices.text() == "keep"
    }
}

/// What `hard_shutdown` asks for.
pub fn shutdown(hard_shutdown: Attr<bool>) -> Shutdown {
    if hard_shutdown.is_true() {
        Shutdown::Hard
    } else {
        Shutdown::Graceful
    }
}
