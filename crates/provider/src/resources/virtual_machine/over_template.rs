//! Importing a VM as its template plus its differences, which is how a configuration would have made it.

use opennebula_client::{Object, Template, Vector, VmTemplateId};
use opennebula_runtime::marker::{self, is_attachment};
use opennebula_runtime::text::same_text;
use opennebula_runtime::vm::Vm;
use opennebula_runtime::vm::device::{DeviceKind, groups, id_of, is_automatic, source_of};
use tfplugin::{Attr, Member, Model, Presence, Value};

use super::VirtualMachine;
use super::devices::lists::DeviceLists;
use super::devices::observe::import;
use super::devices::{Aliases, Disks, Nics, stands_for};
use super::from_network::without_inherited;
use super::model::Machine;
use crate::arguments::vm_spec::context;
use crate::framework::pairing::pair;
use crate::framework::{Operation, Result, codec};

/// Ends the ID of such an import.
pub const SUFFIX: &str = "/template";

/// What the server gives every device that does not say otherwise.
const FILLED_IN: [&str; 15] = [
    "DEV_PREFIX",
    "DRIVER",
    "FORMAT",
    "IMAGE_ID",
    "IP",
    "IP6",
    "IP6_GLOBAL",
    "IP6_LINK",
    "IP6_ULA",
    "MAC",
    "NAME",
    "NETWORK",
    "NETWORK_ID",
    "TARGET",
    "TYPE",
];

/// A VM's devices of one kind, held against its template's.
struct Devices<'a> {
    /// Those that are just as the template would make them, if each of the template's has one.
    inherited: Option<Vec<&'a Vector>>,
    others: Vec<&'a Vector>,
}

/// The template that the VM was made from, if it is still there and this user may read it.
pub async fn template_of(op: &Operation<'_>, vm: &Vm) -> Result<Option<Template>> {
    let Some(id) = vm.template.parsed::<VmTemplateId>("TEMPLATE_ID") else {
        return Ok(None);
    };
    Ok(visible(op, id).await?.map(|found| found.template))
}

pub async fn visible<K: opennebula_client::Kind>(
    op: &Operation<'_>,
    id: opennebula_client::Id<K>,
) -> Result<Option<Object<K>>> {
    if let Some(pooled) = op.pooled(id).await {
        return Ok(Some(pooled));
    }
    match op.look_at_whole(id).await {
        Err(failure) if failure.is_unauthorized() => Ok(None),
        found => found,
    }
}

impl VirtualMachine {
    /// Takes out of a whole import what the VM's template gives.
    pub(super) async fn leave_to_template(&mut self, op: &Operation<'_>, vm: &Vm) -> Result<()> {
        let Some(template) = template_of(op, vm).await? else {
            self.template_id = Attr::Unset;
            return Ok(());
        };
        self.leave_devices(op, vm, &template).await?;
        self.machine.leave_arguments(&template);
        self.machine.note_template(Some(&template));
        let is_own = |key: &String, value: &mut String| {
            template.get(key).is_none_or(|it| !same_text(it, value))
        };
        if let Attr::Set(tags) = &mut self.tags.tags {
            let before = tags.clone();
            tags.retain(is_own);
            if let Attr::Set(all) = &mut self.tags.tags_all {
                all.retain(|key, _| tags.contains_key(key) || !before.contains_key(key));
            }
        }
        let held = vm.user_template();
        let is_inherited = |name: &str| held.vectors(name).eq(template.vectors(name));
        self.sections.take_from(&Default::default(), is_inherited);
        Ok(())
    }

    async fn leave_devices(
        &mut self,
        op: &Operation<'_>,
        vm: &Vm,
        template: &Template,
    ) -> Result<()> {
        let (machine, networking) = (&mut self.machine, &mut self.networking);
        let mut disks = Devices::of::<Disks>(op, vm, template).await?;
        let mut nics = Devices::of::<Nics>(op, vm, template).await?;
        let mut aliases = Devices::of::<Aliases>(op, vm, template).await?;
        let all = [&mut disks, &mut nics, &mut aliases];
        // `template_devices` holds for every kind, so blocks can add to one only if none is replaced.
        if all.iter().any(|kind| kind.inherited.is_none()) {
            for kind in all.into_iter().filter(|kind| !kind.others.is_empty()) {
                kind.inherited = None;
            }
        } else if all.iter().any(|kind| kind.is_extended()) {
            machine.template_devices = "keep".into();
        }
        if nics.inherited.is_none() {
            aliases.inherited = None;
        }
        disks.store_in(&mut machine.disks);
        nics.store_in(&mut networking.nics);
        aliases.store_in(&mut networking.aliases);
        networking.sum_up_addresses();
        Ok(())
    }
}

impl<'a> Devices<'a> {
    async fn of<K: DeviceLists>(
        op: &Operation<'_>,
        vm: &'a Vm,
        template: &Template,
    ) -> Result<Self> {
        let mut held: Vec<_> = vm.template.vectors(K::KIND.vector()).collect();
        held.retain(|device| !is_attachment(&vm.template, device));
        held.sort_by_key(|device| id_of(device));
        let mut settings = Vec::new();
        for device in &held {
            settings.push(own_settings(op, device, K::encode(&import(device))).await?);
        }
        let wanted: Vec<_> = template.vectors(K::KIND.vector()).collect();
        let places = pair(wanted.len(), held.len(), |index, place| {
            let (wanted, device) = (wanted[index], held[place]);
            let agrees = |key: &str| {
                let [wanted, held] = [wanted, device].map(|it| it.get(key).unwrap_or_default());
                match key {
                    "SECURITY_GROUPS" => {
                        let (wanted, held) = (groups(Some(wanted)), groups(Some(held)));
                        let own = groups(settings[place].get(key));
                        wanted.iter().all(|it| held.contains(it))
                            && own.iter().all(|it| wanted.contains(it))
                    }
                    // The server has the last word on these.
                    "DRIVER" | "IMAGE_UNAME" | "NETWORK_UNAME" | marker::KEY => true,
                    _ => wanted.trim().eq_ignore_ascii_case(held),
                }
            };
            let mut keys = wanted.iter().chain(settings[place].iter());
            stands_for(device, wanted).filter(|_| keys.all(|(key, _)| agrees(key)))
        });
        let mut inherited: Option<Vec<_>> =
            places.iter().map(|place| Some(held[(*place)?])).collect();
        // A leased address is a difference too, which only a block can keep.
        let has_leased = |(wanted, device): (&&Vector, &&Vector)| {
            !is_automatic(wanted)
                && ["IP", "IP6"]
                    .iter()
                    .any(|key| device.get(key) != wanted.get(key))
        };
        inherited.take_if(|inherited| wanted.iter().zip(inherited.iter()).any(has_leased));
        held.retain(|device| !inherited.iter().flatten().any(|it| it == device));
        Ok(Self {
            inherited,
            others: held,
        })
    }

    fn is_extended(&self) -> bool {
        self.inherited.as_ref().is_some_and(|it| !it.is_empty()) && !self.others.is_empty()
    }

    /// With none inherited, the import's block for each device stays.
    fn store_in<K: DeviceLists>(self, devices: &mut K) {
        if let Some(inherited) = self.inherited {
            let lists = devices.lists_mut();
            *lists.inherited = inherited.into_iter().map(codec::decode_vector).collect();
            *lists.blocks = self.others.into_iter().map(import).collect();
        }
    }
}

/// Those of a device's `arguments` that someone must have asked for.
async fn own_settings(
    op: &Operation<'_>,
    device: &Vector,
    mut arguments: Vector,
) -> Result<Vector> {
    arguments.retain(|key, _| !FILLED_IN.contains(&key));
    if DeviceKind::of(device) == DeviceKind::Disk {
        if source_of(device).is_some() && device.get("SIZE") == device.get("ORIGINAL_SIZE") {
            arguments.remove("SIZE");
        }
        return Ok(arguments);
    }
    without_inherited(op, device, arguments).await
}

impl Machine {
    fn leave_arguments(&mut self, template: &Template) {
        let given = codec::decode(&Self::default(), template).to_value();
        let mut own = self.to_value();
        for (key, member) in codec::arguments(Self::schema()) {
            let (held, given) = (own.get(member.name), given.get(member.name));
            if key == "CONTEXT" {
                let is_own = |(key, value): &(&String, &Value)| {
                    given.get(key).as_str().is_none_or(|given| {
                        !context::is_rewritten(key, given)
                            && value.as_str().is_none_or(|it| !same_text(it, given))
                    })
                };
                let variables = held.entries().filter(is_own);
                let variables = variables.map(|(key, value)| (key.clone(), value.clone()));
                own.set(member.name, Value::Map(variables.collect()));
            } else if is_as_given(member, held, given) {
                own.set(member.name, Value::Null);
            }
        }
        *self = Self::from_value(&own);
    }
}

fn is_as_given(member: &Member, held: &Value, given: &Value) -> bool {
    let Some(schema) = member.block_schema() else {
        return match held.as_str().zip(given.as_str()) {
            Some((held, given)) => member.is_same_text(held.trim(), given.trim()),
            None => held == given || (member.is_unset(held) && member.is_unset(given)),
        };
    };
    let is_block_as_given = |(held, given): (&Value, &Value)| {
        schema.members.iter().all(|member| {
            let (held, given) = (held.get(member.name), given.get(member.name));
            let is_chosen = member.presence == Presence::ServerDefault || member.name == "machine";
            member.is_sensitive
                || (is_chosen && given.is_null())
                || is_as_given(member, held, given)
        })
    };
    held.items().len() == given.items().len()
        && held
            .items()
            .iter()
            .zip(given.items())
            .all(is_block_as_given)
}
