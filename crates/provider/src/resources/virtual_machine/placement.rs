//! The host and the system datastore that a VM is on, or is to be on.

use opennebula_client::{DatastoreId, HostId};
use opennebula_runtime::vm::Vm;
use opennebula_runtime::vm::placement::Destination;
use tfplugin::{Attr, Diagnostic, Diagnostics, Model};

use crate::framework::{Context, Failure};

/// The note of whether the configuration sets the host, and the datastore. The state has both regardless.
const CHOSEN_NOTE: &str = "chosen_placement";

#[derive(Clone, Default, Model)]
pub struct Placement {
    /// The host to run it on, which by default only administrators may choose. A change migrates it, live where
    /// that is possible. Unset, the scheduler chooses, and this is the host that it is on, or -1.
    #[arg(server_default, stays, follows(pending, desired_state), on_change = Update)]
    pub host_id: Attr<HostId>,
    /// The system datastore for its disks, which needs `host_id`. A change migrates it. Unset, this is the
    /// one that it is in while it is on a host, or -1.
    #[arg(server_default, stays, follows(pending, desired_state), on_change = Update)]
    pub system_datastore_id: Attr<DatastoreId>,
    /// The name of the host that it is on.
    #[output(follows(pending, desired_state, host_id))]
    pub hostname: Attr<String>,
}

fn chosen(cx: &Context) -> [bool; 2] {
    cx.note(CHOSEN_NOTE).unwrap_or_default()
}

fn note_chosen(cx: &Context, is_chosen: [bool; 2]) {
    if is_chosen != chosen(cx) {
        cx.set_note(CHOSEN_NOTE, is_chosen);
    }
}

pub fn deployment_failure(error: opennebula_runtime::Error) -> Failure {
    let failure = Failure::from(error).during("deploy it").at("host_id");
    if failure.is_unauthorized() {
        return failure.advise("By default only administrators may choose a host. Remove `host_id`, and steer the scheduler with `sched_requirements`.");
    }
    failure
}

impl Placement {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        if self.system_datastore_id.is_set() && self.host_id.is_unset() {
            let detail = "It needs `host_id`. To leave the host to the scheduler, set `sched_ds_requirements` instead.";
            diagnostics.push(Diagnostic::invalid("system_datastore_id", detail));
        }
    }

    /// Notes what this configuration sets, for the apply.
    pub fn note_configured(&self, cx: &Context) {
        note_chosen(
            cx,
            [
                !self.host_id.is_unset(),
                !self.system_datastore_id.is_unset(),
            ],
        );
    }

    /// The same for a new VM, whose plan leaves unknown what is not configured.
    pub fn note_new(&self, cx: &Context) {
        note_chosen(
            cx,
            [self.host_id.is_set(), self.system_datastore_id.is_set()],
        );
    }

    /// Where the configuration wants the VM, if that is known.
    pub fn destination(&self, cx: &Context) -> Option<Destination> {
        match (chosen(cx), self.system_datastore_id) {
            ([false, _], _) | ([_, true], Attr::Unknown) => None,
            ([_, has_datastore], datastore) => Some(Destination {
                host: self.host_id.value()?,
                datastore: if has_datastore {
                    datastore.value()
                } else {
                    None
                },
            }),
        }
    }

    pub fn moves_from(&self, prior: &Self) -> bool {
        self.host_id != prior.host_id || self.system_datastore_id != prior.system_datastore_id
    }

    /// Whether the configuration chooses a place that is not known yet.
    pub fn is_undecided(&self, cx: &Context) -> bool {
        chosen(cx)[0] && self.destination(cx).is_none()
    }

    /// A VM that is on no host has not drifted from the one that it is to start on.
    pub fn observe(&mut self, cx: &Context, vm: &Vm) {
        let place = Destination::of(vm);
        let [has_host, has_datastore] = chosen(cx);
        if place.is_some() || !has_host {
            self.host_id = place.map(|place| place.host).into();
        }
        if place.is_some() || !has_datastore {
            self.system_datastore_id = place.and_then(|place| place.datastore).into();
        }
        self.hostname = place
            .and(vm.last_history())
            .map(|stay| stay.hostname)
            .into();
    }
}
