//! Change sets, as data. Configurations are written in the server's own syntax: `DISK=[TYPE=fs,SIZE=8]`.

mod devices;
mod power;
mod properties;

use opennebula_client::{Template, Vector};
use opennebula_runtime::marker;
use opennebula_runtime::vm::device::{DeviceKind, id_of, source_of};
use opennebula_runtime::vm::hotplug;
use tfplugin::{Attr, Model};

use super::{Action, ChangeSet, Observed};
use crate::framework::codec;
use crate::resources::virtual_machine::VirtualMachine;
use crate::resources::virtual_machine::devices::kind::BlockKind;
use crate::resources::virtual_machine::devices::lists::{DeviceLists, with_outputs};

/// Every image has this size. Those from `PERSISTENT` on are persistent.
const IMAGE_SIZE: u32 = 8;
const PERSISTENT: u32 = 100;

fn parse(text: &str) -> Template {
    text.parse().unwrap()
}

/// A VM as the server has it, and its state.
#[derive(Clone)]
struct World {
    prior: VirtualMachine,
    observed: Observed,
}

impl World {
    /// As applying `config` leaves it.
    fn new(config: &str) -> Self {
        Self::over("", config)
    }

    /// A VM that was made from `template`, and then given the devices of `config` beside those.
    fn over(template: &str, config: &str) -> Self {
        let (template, config) = (parse(template), parse(config));
        let mut vm = config.clone();
        vm.retain(|it| !matches!(it.name(), "DISK" | "NIC" | "NIC_ALIAS"));
        let mut prior = model(&config);
        create(&mut vm, &template, &mut prior.machine.disks);
        create(&mut vm, &template, &mut prior.networking.nics);
        create(&mut vm, &template, &mut prior.networking.aliases);
        let observed = Observed {
            template,
            ..Observed::assumed(vm)
        };
        Self { prior, observed }
    }

    fn plan(&self, config: &str) -> ChangeSet {
        self.plan_with(config, |_| {})
    }

    fn plan_with(&self, config: &str, edit: impl FnOnce(&mut VirtualMachine)) -> ChangeSet {
        let mut planned = model(&parse(config));
        edit(&mut planned);
        ChangeSet::between(&self.prior, &planned, &self.observed)
    }

    #[track_caller]
    fn check(&self, config: &str, expected: &str) {
        assert_eq!(summary(&self.plan(config)), expected, "{config}");
    }
}

fn model(config: &Template) -> VirtualMachine {
    fn blocks<B: Model>(config: &Template, name: &str) -> Attr<Vec<B>> {
        let block =
            |wanted| with_outputs(&codec::decode_vector(wanted), &Vector::new(name), |_| false);
        config.vectors(name).map(block).collect()
    }
    let mut vm = VirtualMachine::default();
    vm.machine = codec::decode(&vm.machine, config);
    vm.machine.disks.disk = blocks(config, "DISK");
    vm.networking.nics.nic = blocks(config, "NIC");
    vm.networking.aliases.nic_alias = blocks(config, "NIC_ALIAS");
    vm
}

fn create<K: DeviceLists>(vm: &mut Template, template: &Template, devices: &mut K) {
    let lists = devices.lists_mut();
    let inherited = template.vectors(K::KIND.vector());
    *lists.inherited = inherited
        .map(|it| codec::decode_vector(&attach(vm, it)))
        .collect();
    for (index, block) in lists.blocks.items_mut().iter_mut().enumerate() {
        let mark = format!("{}", K::KIND.path(index));
        let held = attach(vm, &K::encode(block).with(marker::KEY, mark));
        *block = with_outputs(block, &held, |_| false);
    }
}

/// Adds the device to `vm`, filled in as the server would.
fn attach(vm: &mut Template, request: &Vector) -> Vector {
    let kind = DeviceKind::of(request);
    let is_alike = |it: &&Vector| it.get(kind.id_key()).is_some();
    let id = vm
        .all_vectors()
        .filter(is_alike)
        .filter_map(id_of)
        .max()
        .map_or(0, |id| id + 1);
    let (mut held, source) = (Vector::new(request.name()), source_of(request));
    held.set(kind.id_key(), id);
    if kind == DeviceKind::Disk {
        let mut targets = ('a'..='z').map(|letter| format!("vd{letter}"));
        let free = targets.find(|it| {
            vm.vectors("DISK")
                .all(|disk| disk.get("TARGET") != Some(it))
        });
        held.set("TARGET", free.unwrap());
        if let Some(image) = source {
            held.extend([("SIZE", IMAGE_SIZE), ("ORIGINAL_SIZE", IMAGE_SIZE)]);
            let is_persistent = image >= PERSISTENT;
            held.set("CLONE", if is_persistent { "NO" } else { "YES" });
            held.set("PERSISTENT", if is_persistent { "YES" } else { "NO" });
        }
    } else {
        let network = source.unwrap_or_default();
        held.set("IP", format!("10.{network}.0.{}", id + 1));
        held.set("MAC", format!("02:00:0a:0{network}:00:0{id}"));
        held.set("NAME", format!("NIC{id}"));
    }
    held.extend(request.iter());
    if let Some(parent) = request.get("PARENT") {
        let parent = vm
            .vectors("NIC")
            .find(|nic| nic.get("NAME") == Some(parent));
        held.extend(parent.and_then(id_of).map(|id| ("PARENT_ID", id)));
    }
    vm.push(held.clone());
    held
}

/// The steps in a few words each, or else the first refusal.
fn summary(changes: &ChangeSet) -> String {
    if let Some(refusal) = changes.refusals.first() {
        return format!("refused: {}", refusal.cause());
    }
    let device =
        |held: &Vector| format!("{} {}", DeviceKind::of(held).block(), id_of(held).unwrap());
    let asks = |request: &Vector| {
        let keys = [
            "IP",
            "TARGET",
            "PARENT",
            "TOTAL_IOPS_SEC",
            "SECURITY_GROUPS",
        ];
        let values = keys.into_iter().filter_map(|key| request.get(key));
        values.map(|value| format!(" {value}")).collect::<String>()
    };
    let words = changes.steps.iter().map(|step| match &step.action {
        Action::SetPower(power) => power.name().to_owned(),
        Action::Migrate(_) => "migrate".into(),
        Action::Resize(_) => "resize".into(),
        Action::ReplugPci(_) => "replug".into(),
        Action::Attach(it) => {
            let growth = it
                .grow_to
                .map(|size| format!(" then {size}"))
                .unwrap_or_default();
            let owner = it.owner.name(DeviceKind::of(&it.request));
            format!("attach {owner}{}{growth}", asks(&it.request))
        }
        Action::Try { owner, .. } => format!("try {}", owner.name(DeviceKind::Disk)),
        Action::Grow { disk, size, .. } => format!("grow {disk} to {size}"),
        Action::EditNic(edit) => format!("edit {}", device(&edit.held)),
        Action::Detach {
            held,
            put_back: None,
        } => format!("detach {}", device(held)),
        Action::Detach { held, .. } => format!("unplug {}", device(held)),
        Action::Reconfigure => "reconfigure".into(),
        Action::Reboot => "reboot".into(),
    });
    words.collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn assert_refused(changes: &ChangeSet, phrase: &str) {
    let said = summary(changes);
    assert!(
        said.starts_with("refused") && said.contains(phrase),
        "{said}"
    );
}

#[track_caller]
fn assert_warns(changes: &ChangeSet, phrase: &str) {
    let said = changes.warning("the VM").map(|warning| warning.to_string());
    assert!(
        said.as_ref().is_some_and(|it| it.contains(phrase)),
        "{said:?}"
    );
}

/// Volatile disks of these sizes.
fn volatile(sizes: &[u32]) -> String {
    sizes
        .iter()
        .map(|size| format!("DISK=[TYPE=fs,SIZE={size}]\n"))
        .collect()
}

/// The ID of the device that each disk block keeps.
fn kept_disks(changes: &ChangeSet) -> Vec<Option<u32>> {
    let outcomes = changes.disks.blocks.iter().map(|(_, outcome)| outcome);
    outcomes.map(|it| id_of(&it.kept()?.device.held)).collect()
}

/// Whether going to `planned`, from a VM that sets nothing, takes a step or is refused.
pub fn is_changed_or_refused(planned: &VirtualMachine) -> bool {
    let world = World::new("CONTEXT=[A=b]");
    let changes = ChangeSet::between(&VirtualMachine::default(), planned, &world.observed);
    planned.needs_change_set(&VirtualMachine::default())
        && (!changes.steps.is_empty() || changes.refusal().is_some())
}

#[test]
fn every_setting_of_a_nic_that_is_declared_to_change_in_place_can() {
    for kind in [DeviceKind::Nic, DeviceKind::Alias] {
        for (key, member) in codec::arguments(kind.schema()) {
            let is_in_place = member.on_change == tfplugin::OnChange::Update;
            assert!(
                !is_in_place || hotplug::is_editable(key),
                "{key} needs `on_change = Reattach`"
            );
        }
    }
}
