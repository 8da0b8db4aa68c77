//! Virtual machines.

mod actions;
mod backup;
mod capacity;
mod configuration;
mod context;
mod create;
mod disk;
mod disk_methods;
mod exec;
mod expression;
mod files;
mod firewall;
mod guest;
mod history;
mod lifecycle;
mod membership;
mod migration;
mod nic;
mod nic_methods;
mod pci;
mod placement;
mod render;
mod restore;
mod schedule;
mod snapshot;
mod state;
mod usage;
mod variables;

use std::collections::BTreeMap;

pub use backup::back_up_for_job;
pub use create::create;
pub use disk::{describe_disk, image_settled};
pub use firewall::spread_rules;
pub use guest::{Guest, halt_guest, inspect_guest};
pub use nic_methods::{attach_router_nic, detach_router_nic, follow_network};
pub use placement::HostUsage;
pub use schedule::ScheduledAction;
pub use state::State;

use super::snapshots::Snapshots;
use crate::DriverAction;
use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Reply, Right, Target, View,
    dated, stored,
};
use crate::template::{Template, Vector};
use crate::xml::Xml;
use history::{Action, Detail, History, Requester};

/// What happens when a driver action ends, given whether it worked.
type Continuation = Box<dyn FnOnce(&mut Cloud, &mut Vm, bool) + Send>;

/// A copy of a VM is only read, so it waits for no driver.
#[derive(Default)]
struct Awaiting(Option<Continuation>);

impl Clone for Awaiting {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Clone)]
pub struct Vm {
    /// Its template is the USER_TEMPLATE.
    pub meta: Meta,
    pub template: Template,
    pub state: State,
    pub history: History,
    /// The host whose capacity it takes up.
    pub host: Option<Id>,
    started: u64,
    ended: u64,
    deploy_id: String,
    backup_config: Vector,
    scheduled: BTreeMap<Id, ScheduledAction>,
    disk_snapshots: BTreeMap<Id, Snapshots>,
    /// Counts changes of state, so that the answer to an overtaken driver action can be told apart.
    epoch: u64,
    awaiting: Awaiting,
    /// In a failure state, what the failed action was to lead to.
    interrupted: Option<lifecycle::Stage>,
    guest: guest::GuestState,
    /// Whether LCM_STATE says RUNNING although the VM is off.
    has_stale_lcm_state: bool,
    /// Whether the scheduler is asked to find it another host.
    is_to_move: bool,
}

stored!(Vm, Kind::Vm, compute.vms);

impl Object for Vm {
    const NAMES: Names = Names::Repeatable;
    const ENCRYPTED: &[&str] = &["CONTEXT/PASSWORD"];
    #[rustfmt::skip]
    const RESTRICTED: &[&str] = &[
        "CONTEXT/FILES", "CPU_COST", "DEPLOY_ID", "DISK_COST", "EMULATOR", "MEMORY_COST", "PCI", "RAW/DATA", "USER_PRIORITY",
        "DISK/OPENNEBULA_MANAGED", "DISK/ORIGINAL_SIZE", "DISK/SIZE_IOPS_SEC", "DISK/SIZE_PREV",
        "DISK/READ_BYTES_SEC", "DISK/READ_BYTES_SEC_MAX", "DISK/READ_BYTES_SEC_MAX_LENGTH",
        "DISK/READ_IOPS_SEC", "DISK/READ_IOPS_SEC_MAX", "DISK/READ_IOPS_SEC_MAX_LENGTH",
        "DISK/TOTAL_BYTES_SEC", "DISK/TOTAL_BYTES_SEC_MAX", "DISK/TOTAL_BYTES_SEC_MAX_LENGTH",
        "DISK/TOTAL_IOPS_SEC", "DISK/TOTAL_IOPS_SEC_MAX", "DISK/TOTAL_IOPS_SEC_MAX_LENGTH",
        "DISK/WRITE_BYTES_SEC", "DISK/WRITE_BYTES_SEC_MAX", "DISK/WRITE_BYTES_SEC_MAX_LENGTH",
        "DISK/WRITE_IOPS_SEC", "DISK/WRITE_IOPS_SEC_MAX", "DISK/WRITE_IOPS_SEC_MAX_LENGTH",
        "NIC/BRIDGE", "NIC/EXTERNAL", "NIC/FILTER", "NIC/FILTER_IP_SPOOFING", "NIC/FILTER_MAC_SPOOFING", "NIC/MAC",
        "NIC/INBOUND_AVG_BW", "NIC/INBOUND_PEAK_BW", "NIC/INBOUND_PEAK_KB",
        "NIC/OUTBOUND_AVG_BW", "NIC/OUTBOUND_PEAK_BW", "NIC/OUTBOUND_PEAK_KB",
        "NIC/OPENNEBULA_MANAGED", "NIC/VLAN_ID", "NIC/VLAN_TAGGED_ID",
        "NIC_ALIAS/BRIDGE", "NIC_ALIAS/MAC", "NIC_ALIAS/OPENNEBULA_MANAGED", "NIC_ALIAS/VLAN_ID",
        "NIC_ALIAS/INBOUND_AVG_BW", "NIC_ALIAS/INBOUND_PEAK_BW", "NIC_ALIAS/INBOUND_PEAK_KB",
        "NIC_ALIAS/OUTBOUND_AVG_BW", "NIC_ALIAS/OUTBOUND_PEAK_BW", "NIC_ALIAS/OUTBOUND_PEAK_KB",
        "NIC_DEFAULT/BRIDGE", "NIC_DEFAULT/EXTERNAL", "NIC_DEFAULT/FILTER", "NIC_DEFAULT/MAC", "NIC_DEFAULT/VLAN_ID",
        "TOPOLOGY/HUGEPAGE_SIZE", "TOPOLOGY/PIN_POLICY", "USER_INPUTS/CPU", "USER_INPUTS/MEMORY", "USER_INPUTS/VCPU",
    ];

    fn write(&self, view: &View, xml: &mut Xml) {
        self.write_detail(
            view,
            xml,
            if view.listing {
                Detail::Extended
            } else {
                Detail::Full
            },
        );
    }

    fn target(&self, _: &Cloud) -> Target {
        Target::of(self).in_clusters(self.history.last().map(|record| record.placement.cluster))
    }
}

pub fn register(methods: &mut Methods) {
    methods.owned::<Vm>();
    actions::register(methods);
    backup::register(methods);
    capacity::register(methods);
    configuration::register(methods);
    create::register(methods);
    disk_methods::register(methods);
    exec::register(methods);
    membership::register(methods);
    migration::register(methods);
    restore::register(methods);
    nic_methods::register(methods);
    pci::register(methods);
    render::register(methods);
    schedule::register(methods);
    snapshot::register(methods);
    usage::register(methods);
}

/// Lends out a VM together with the rest of the cloud. Meanwhile it is not in its pool.
fn edit<R>(cloud: &mut Cloud, id: Id, edit: impl FnOnce(&mut Cloud, &mut Vm) -> R) -> Option<R> {
    let mut vm = cloud.compute.vms.remove(id)?;
    let result = edit(cloud, &mut vm);
    cloud.compute.vms.restore(vm);
    Some(result)
}

/// Adds a method on the VM that the first parameter names, for those who have the right.
fn method(
    methods: &mut Methods,
    verb: &str,
    right: Right,
    handler: fn(&mut Cloud, &mut Vm, &Call) -> Reply,
) {
    methods.verb::<Vm>(verb, move |cloud, call| {
        let id = cloud
            .authorize::<Vm>(call.session, right, call.int(0)?)?
            .meta
            .id;
        edit(cloud, id, |cloud, vm| handler(cloud, vm, call))
            .unwrap_or_else(|| Err(Failure::missing(Kind::Vm, id)))
    });
}

impl Vm {
    fn id(&self) -> Id {
        self.meta.id
    }

    pub fn has_failed(&self) -> bool {
        self.interrupted.is_some()
    }

    /// The driver of its latest host.
    fn hypervisor(&self) -> &str {
        (self.history.last()).map_or("", |record| &record.placement.vm_mad)
    }

    /// Most drivers cannot take snapshots along when a VM halts or moves.
    fn lose_snapshots(&mut self, cloud: &Cloud) {
        if !cloud.hypervisor_can(self.hypervisor(), "KEEP_SNAPSHOTS") {
            self.template.remove("SNAPSHOT");
        }
    }

    /// The server keeps only the start of a driver's message, and no later success clears it.
    fn note_error(&mut self, message: &str) {
        const MOST: usize = 100;
        let mut kept: String = message.chars().take(MOST).collect();
        if message.len() >= MOST {
            kept += "... see more details in VM log";
        }
        self.meta.template.set("ERROR", dated(&kept));
    }

    /// Changes state, which abandons any driver action in progress.
    fn enter(&mut self, state: State) {
        self.state = state;
        self.epoch += 1;
        self.awaiting.0 = None;
        self.interrupted = None;
        self.has_stale_lcm_state = false;
    }

    /// Stays in a transient state for as long as a driver action takes.
    fn pass(
        &mut self,
        cloud: &mut Cloud,
        state: State,
        action: DriverAction,
        then: impl FnOnce(&mut Cloud, &mut Self, bool) + Send + 'static,
    ) {
        use DriverAction::{AttachDisk, Deploy, DetachDisk, MakeContext, ResizeDisk};
        let lacks_context =
            action == Deploy && self.template.contains("CONTEXT") && cloud.will_fail(MakeContext);
        let action = if lacks_context { MakeContext } else { action };
        // oned takes these calls for a running container, and its driver then turns them down.
        let is_unsupported = self.state == State::Running
            && self.hypervisor() == "lxc"
            && matches!(action, AttachDisk | DetachDisk | ResizeDisk);
        self.enter(state);
        self.awaiting.0 = Some(Box::new(then));
        let (id, epoch) = (self.id(), self.epoch);
        cloud.drive(action, move |cloud, works| {
            edit(cloud, id, |cloud, vm| {
                let Some(then) = vm.awaiting.0.take_if(|_| vm.epoch == epoch) else {
                    return;
                };
                let works = works && !is_unsupported;
                if !works && !lacks_context {
                    vm.note_error(&format!(
                        "{}: the driver failed",
                        action.name().to_uppercase()
                    ));
                }
                then(cloud, vm, works);
            });
        });
    }

    /// Like [`Self::pass`], and then returns to the present state whatever the outcome.
    fn detour(
        &mut self,
        cloud: &mut Cloud,
        state: State,
        action: DriverAction,
        then: impl FnOnce(&mut Cloud, &mut Self, bool) + Send + 'static,
    ) {
        let origin = self.state;
        self.pass(cloud, state, action, move |cloud, vm, works| {
            vm.enter(origin);
            then(cloud, vm, works);
        });
    }

    /// The transient state that `routes` gives for the present one, or the refusal of `what`.
    fn route(&self, routes: &[(State, State)], what: &str) -> Result<State, Failure> {
        let route = routes.iter().find(|(from, _)| *from == self.state);
        route
            .map(|(_, through)| *through)
            .ok_or_else(|| self.wrong_state(what))
    }

    fn wrong_state(&self, what: &str) -> Failure {
        Failure::action(format!(
            "Could not {what} VM {}, wrong state {}.",
            self.id(),
            self.state
        ))
    }

    /// Notes a change of hardware in the history, if the VM is on a host.
    fn record_change(&mut self, action: Action, requester: impl Into<Requester>) {
        if matches!(self.state, State::Running | State::Poweroff) {
            self.history
                .split(action, requester.into(), self.state == State::Poweroff);
        }
    }
}

/// Refuses a device that has a restricted attribute, or that the server could not store.
fn check_device(call: &Call, name: &str, template: &Template) -> Result<(), Failure> {
    let restricted = Vm::RESTRICTED
        .iter()
        .find(|path| !call.session.is_admin() && !template.values_at(path).is_empty());
    if let Some(key) = restricted.and_then(|path| path.rsplit('/').next()) {
        return Err(Failure::forbidden(
            call.session.uid,
            format!("{name} includes a restricted attribute {key}"),
        ));
    }
    if template.is_storable() {
        Ok(())
    } else {
        Err(Failure::action("Error transforming the VM to XML."))
    }
}
