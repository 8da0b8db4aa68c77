//! Restoring a backup, in place or into new images. The latter is what real drivers do: the dummy one makes nothing.

use super::{Action, State, Vm, method};
use crate::DriverAction;
use crate::cloud::{Call, Cloud, Failure, Id, Methods, Reply, Right};
use crate::compute::Image;
use crate::compute::image::Backup;
use crate::rpc::Value;
use crate::template::{Template, Vector};
use crate::xml::Xml;

/// What the template of a restore keeps of the VM's own.
const KEPT: &[&str] = &["CONTEXT", "CPU", "FEATURES", "MEMORY", "NIC", "VCPU"];

pub fn register(methods: &mut Methods) {
    method(methods, "restore", Right::Admin, in_place);
    methods.verb::<Image>("restore", into_images);
}

fn backup_of(cloud: &Cloud, call: &Call, id: Id, refusal: &str) -> Result<Backup, Failure> {
    let image = cloud.authorize::<Image>(call.session, Right::Use, id)?;
    image.backup.clone().ok_or_else(|| Failure::action(refusal))
}

fn in_place(cloud: &mut Cloud, vm: &mut Vm, call: &Call) -> Reply {
    let (increment, disk) = (call.int(2)?, call.int(3)?);
    if disk != -1 {
        vm.disk(disk)?;
    }
    let backup = backup_of(cloud, call, call.int(1)?, "Image has to be of type BACKUP")?;
    if usize::try_from(increment).is_ok_and(|index| index >= backup.increments.len()) {
        return Err(Failure::action("Wrong increment"));
    }
    if vm.state != State::Poweroff {
        return Err(Failure::action(
            "Could not restore VM, it must be in poweroff",
        ));
    }
    vm.record_change(Action::Restore, call);
    vm.detour(
        cloud,
        State::Restore,
        DriverAction::Restore,
        |_, vm, works| {
            if works {
                vm.template.remove("SNAPSHOT");
                vm.disk_snapshots.clear();
                vm.end_chain_of_increments();
            }
        },
    );
    Ok(vm.id().into())
}

fn into_images(cloud: &mut Cloud, call: &Call) -> Reply {
    let backup = backup_of(
        cloud,
        call,
        call.int(0)?,
        "Can only restore images of type BACKUP",
    )?;
    let (datastore, options) = (call.int(1)?, cloud.parse(call.string_or_empty(2)?)?);
    let name = options
        .get("NAME")
        .map_or_else(|| format!("{}-restored", backup.vm), str::to_owned);
    let only = options.number::<Id>("DISK_ID");
    let allocate = |cloud: &mut Cloud, method, template: &Template, rest: &[Value]| {
        let xml = Xml::document("TEMPLATE", |xml| template.write_attributes(xml));
        match cloud.invoke(call.session, method, &[&[xml.into()], rest].concat()) {
            Ok(Value::Int(id)) => Ok(id),
            Ok(_) => Err(Failure::action("Error restoring disk image")),
            Err(failure) => Err(Failure::action(format!(
                "Error restoring disk image: {}",
                failure.text()
            ))),
        }
    };
    let (mut template, mut images) = (backup.template.clone().move_out(KEPT), Vec::new());
    for disk in backup
        .disks
        .iter()
        .filter(|disk| only.is_none_or(|only| only == **disk))
    {
        let mut image = Template::from_iter([
            ("PATH", "rsync://backup"),
            ("TYPE", if *disk == 0 { "OS" } else { "DATABLOCK" }),
        ]);
        image.set("NAME", format!("{name}-disk-{disk}"));
        let id = allocate(cloud, "one.image.allocate", &image, &[datastore.into()])?;
        template.push_vector("DISK", Vector::from_iter([("IMAGE_ID", id)]));
        images.push(id.to_string());
    }
    if only.is_some() {
        return Ok(format!("-1 {}", images.join(" ")).into());
    }
    if !cloud.attempt(DriverAction::Restore) {
        return Err(Failure::action("Error creating VM template"));
    }
    let keeps_addresses = !options.is_yes("NO_IP");
    for nic in template.vectors_mut("NIC") {
        nic.retain(|key| key == "NETWORK" || (key == "IP" && keeps_addresses));
    }
    template.set("NAME", name);
    let id = allocate(cloud, "one.template.allocate", &template, &[])?;
    Ok(format!("{id} {}", images.join(" ")).into())
}
