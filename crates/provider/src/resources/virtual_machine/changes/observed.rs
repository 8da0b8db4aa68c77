//! All that a change set needs to know of the cloud, as plain data.

use opennebula_client::{ClusterId, Template, Vector, VmId, VmState, VmTemplateId};
use opennebula_runtime::text::is_yes;
use opennebula_runtime::vm::device::DeviceKind;
use opennebula_runtime::vm::placement::{Destination, Migration};
use opennebula_runtime::vm::{Power, Vm};
use tfplugin::Purpose;

use super::leases;
use crate::framework::{Context, Operation, Result, codec};
use crate::resources::virtual_machine::devices::catalog::Catalog;
use crate::resources::virtual_machine::devices::lists::{DeviceLists, differ, recorded};
use crate::resources::virtual_machine::devices::matching::Origin;
use crate::resources::virtual_machine::devices::taken_over::TakenOver;
use crate::resources::virtual_machine::{VirtualMachine, restart};

/// The note that the blocks in the state are the configuration's own, although not all their devices have markers.
pub const OWN_BLOCKS_NOTE: &str = "own_blocks";

/// The code of `one.vm.diskresize` in a VM's history.
const DISK_RESIZE: u32 = 29;

#[derive(Clone)]
pub struct Observed {
    pub id: Option<VmId>,
    /// The VM's own `TEMPLATE`.
    pub vm: Template,
    /// The state that it is in, or is on its way to.
    pub power: Power,
    pub state_name: String,
    pub cluster: Option<ClusterId>,
    /// The way to the place that the configuration chooses, if it is somewhere else.
    pub migration: Option<Migration>,
    /// Whether that cannot be told yet.
    pub may_migrate: bool,
    pub driver: Driver,
    /// Whether its history has a resize of any disk.
    pub has_grown_a_disk: bool,
    /// The devices of the template that it was made from, as they are today.
    pub template: Template,
    /// Whether this run is yet to edit that template.
    pub is_template_unknown: bool,
    /// The blocks' devices that came from that template.
    pub taken_over: TakenOver,
    pub catalog: Catalog,
    /// Where the state's blocks came from, for the devices that we did not attach.
    pub origin: Origin,
    /// An earlier apply powered it off, and ended before it ran again.
    pub is_resume_pending: bool,
    /// The leases that an earlier apply released and could not get back.
    pub lost_leases: Vec<Vector>,
}

/// What its hypervisor's driver can do. Where the server does not say, it is taken to be like KVM's.
#[derive(Clone, Copy)]
pub struct Driver {
    pub resizes_live: bool,
    pub changes_disks_live: bool,
    pub keeps_snapshots: bool,
}

impl Observed {
    /// A running VM on KVM, of which nothing else is known.
    pub fn assumed(vm: Template) -> Self {
        Self {
            id: None,
            vm,
            power: Power::Running,
            state_name: "RUNNING".into(),
            cluster: None,
            migration: None,
            may_migrate: false,
            driver: Driver {
                resizes_live: true,
                changes_disks_live: true,
                keeps_snapshots: true,
            },
            has_grown_a_disk: false,
            template: Template::new(),
            is_template_unknown: false,
            taken_over: TakenOver::default(),
            catalog: Catalog::default(),
            origin: Origin::Configured,
            is_resume_pending: false,
            lost_leases: Vec::new(),
        }
    }

    fn with_notes(self, cx: &Context) -> Self {
        let origin = match cx.note(OWN_BLOCKS_NOTE) {
            _ if cx.is_unclaimed => Origin::Imported,
            _ if cx.is_imported => Origin::Configured,
            Some(true) => Origin::Configured,
            _ => Origin::Official,
        };
        Self {
            origin,
            taken_over: TakenOver::load(cx),
            is_resume_pending: restart::is_resume_pending(cx),
            lost_leases: leases::lost(cx),
            ..self
        }
    }

    /// As far as the state tells, for a plan that cannot reach the server.
    pub fn from_state(cx: &Context, prior: &VirtualMachine) -> Self {
        let mut vm = codec::encode(&prior.machine);
        add_recorded(&mut vm, &prior.machine.disks);
        add_recorded(&mut vm, &prior.networking.nics);
        add_recorded(&mut vm, &prior.networking.aliases);
        let number = prior.machine.state.value().unwrap_or_default();
        let power = Power::from_state(VmState::from_number(number as i32));
        Self {
            power,
            is_template_unknown: prior.template_id.is_set(),
            ..Self::assumed(vm)
        }
        .with_notes(cx)
    }

    /// The VM and its driver.
    pub async fn of(op: &Operation<'_>, vm: &Vm) -> Result<Self> {
        let records = || vm.xml().all("HISTORY_RECORDS/HISTORY");
        let name = records().last().and_then(|record| record.field("VM_MAD"));
        let configuration = op.configuration().await?;
        let mut drivers = configuration.vectors("VM_MAD");
        let driver = drivers.find(|driver| driver.get("NAME") == name);
        let can = |key| driver.is_none_or(|driver| driver.get(key).is_some_and(is_yes));
        let observed = Self {
            id: Some(vm.id),
            power: Power::of(vm),
            state_name: vm.state_name(),
            has_grown_a_disk: records().any(|it| it.parsed("ACTION") == Some(DISK_RESIZE)),
            cluster: vm.last_history().and_then(|record| record.cluster_id),
            driver: Driver {
                resizes_live: can("LIVE_RESIZE"),
                changes_disks_live: name != Some("lxc"),
                keeps_snapshots: can("KEEP_SNAPSHOTS"),
            },
            ..Self::assumed(vm.template.clone())
        };
        Ok(observed.with_notes(op.cx))
    }

    /// All that the update from `prior` to `planned` depends on.
    pub async fn for_update(
        op: &Operation<'_>,
        vm: &Vm,
        prior: &VirtualMachine,
        planned: &VirtualMachine,
    ) -> Result<Self> {
        let mut observed = Self::of(op, vm).await?;
        let placement = &planned.machine.placement;
        observed.may_migrate = placement.is_undecided(op.cx) && Destination::of(vm).is_some();
        if let Some(destination) = placement.destination(op.cx) {
            observed.migration = Migration::plan(op, vm, destination).await?;
        }
        if !planned.has_other_devices_than(prior) {
            return Ok(observed);
        }
        let mut devices = Vec::new();
        if differ(&prior.machine.disks, &planned.machine.disks) {
            devices.extend(planned.machine.disks.requests());
        }
        if planned.networking.differs_from(&prior.networking) {
            devices.extend(planned.networking.encode().all_vectors().cloned());
            devices.extend(vm.template.vectors("NIC_ALIAS").cloned());
        }
        observed.look_up(op, &devices).await?;
        let id = vm.template.parsed::<VmTemplateId>("TEMPLATE_ID");
        observed.is_template_unknown = op.cx.purpose == Purpose::Plan
            && id.is_some_and(|id| op.cx.provider.upcoming.is_edited(id));
        let template = opennebula_runtime::vm::source_template(op, vm).await?;
        for kind in [DeviceKind::Disk, DeviceKind::Nic, DeviceKind::Alias] {
            for device in template.vectors(kind.vector()) {
                let resolved = observed.catalog.resolve(op, device).await?;
                observed.template.push(resolved);
            }
        }
        Ok(observed)
    }

    /// Reads the sources of `devices`, and what this user may ask of them.
    pub async fn look_up(&mut self, op: &Operation<'_>, devices: &[Vector]) -> Result<()> {
        self.catalog.learn_rights(op).await?;
        for device in devices {
            self.catalog.look_up(op, device).await?;
            self.catalog.look_up_groups(op, device).await?;
        }
        // A NIC that is attached again takes along the groups that others gave it.
        if devices
            .iter()
            .any(|it| DeviceKind::of(it) == DeviceKind::Nic)
        {
            for nic in self.vm.vectors("NIC") {
                self.catalog.look_up_groups(op, nic).await?;
            }
        }
        Ok(())
    }
}

fn add_recorded<K: DeviceLists>(vm: &mut Template, devices: &K) {
    let (lists, name) = (devices.lists(), K::KIND.vector());
    let blocks = lists.blocks.items().iter().filter(|it| !K::is_blank(it));
    vm.extend(blocks.map(recorded::<K>));
    vm.extend(devices.entries().map(|entry| codec::outputs(name, entry)));
}
