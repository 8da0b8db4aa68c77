//! What each call asks of a quota.

use super::limits::Subject;
use super::usage::{ALLOCATED, RUNNING, cluster_of, is_running};
use super::{Usage, check};
use crate::cloud::{Call, Cloud, Code, Failure, Id, Meta, Methods, Session, Stored};
use crate::compute::{Image, Network, Vm};
use crate::platform::router::Router;
use crate::template::Template;

pub fn admit_vm(cloud: &Cloud, session: &Session, template: &Template) -> Result<(), Failure> {
    let mut demand = Usage::default();
    demand.add_capacity(None, template, ALLOCATED);
    demand.add_capacity(None, template, RUNNING);
    demand.add_devices(cloud, session.uid, None, template);
    check(cloud, session.uid, session.uid, session.gid, &demand)
}

/// For a VM that is about to be placed, and is out of its pool meanwhile.
pub fn admit_to_cluster(cloud: &Cloud, vm: &Vm, cluster: Id) -> Result<(), Failure> {
    let mut demand = Usage::default();
    demand.add_capacity(Some(cluster), &vm.template, ALLOCATED);
    demand.add_capacity(Some(cluster), &vm.template, RUNNING);
    demand.add_devices(cloud, vm.meta.uid, Some(cluster), &vm.template);
    check(
        cloud,
        vm.meta.uid,
        vm.meta.uid,
        vm.meta.gid,
        &demand.per_cluster(),
    )
}

pub fn admit_image(cloud: &Cloud, image: &Image) -> Result<(), Failure> {
    let mut demand = Usage::default();
    demand.add_image(image);
    check(
        cloud,
        image.meta.uid,
        image.meta.uid,
        image.meta.gid,
        &demand,
    )
}

/// Adds what a call asks for, and gives the user and the group who pay. A faulty call gives
/// nothing, and is left for its own handler to refuse.
type Demand = fn(&Cloud, &Call, &mut Usage) -> Option<(Id, Id)>;

pub fn guard_methods(methods: &mut Methods) {
    let guards: [(&str, Demand); 11] = [
        ("vm.attach", attach),
        ("vm.attachnic", attach),
        ("vm.resize", resize),
        ("vm.diskresize", resize_disk),
        ("vm.action", resume),
        ("vn.reserve", reserve),
        ("vrouter.allocate", create_router),
        ("vrouter.attachnic", attach_to_router),
        ("vm.chown", |cloud, call, demand| {
            hand_over(cloud, call, |vm| demand.add_vm(cloud, vm))
        }),
        ("vn.chown", |cloud, call, demand| {
            hand_over(cloud, call, |network| demand.add_reservation(network))
        }),
        ("image.chown", |cloud, call, demand| {
            hand_over(cloud, call, |image| demand.add_image(image))
        }),
    ];
    for (name, demand_of) in guards {
        methods.guard(&format!("one.{name}"), move |cloud, call| {
            let mut demand = Usage::default();
            demand_of(cloud, call, &mut demand).map_or(Ok(()), |(uid, gid)| {
                check(cloud, call.session.uid, uid, gid, &demand)
                    .map_err(|failure| reword(name, failure))
            })
        });
    }
}

/// The methods that do not report an exceeded quota as the others do.
fn reword(method: &str, failure: Failure) -> Failure {
    match (method, failure.text().split_once(" : ")) {
        ("vm.action", Some((_, reason))) => Failure::action(reason.trim_end_matches('.')),
        ("vm.attach" | "vm.diskresize", Some((user, _))) => Failure::new(
            Code::Authorization,
            format!("{user} not authorized to perform action on virtual machine."),
        ),
        _ => failure,
    }
}

fn object<'a, T: Stored>(cloud: &'a Cloud, call: &Call, index: usize) -> Option<&'a T> {
    T::pool(cloud).get(call.int(index).ok()?)
}

fn template(cloud: &Cloud, call: &Call, index: usize) -> Option<Template> {
    cloud.parse(call.string(index).ok()?).ok()
}

fn owner(meta: &Meta) -> Option<(Id, Id)> {
    Some((meta.uid, meta.gid))
}

fn attach(cloud: &Cloud, call: &Call, demand: &mut Usage) -> Option<(Id, Id)> {
    let vm = object::<Vm>(cloud, call, 0)?;
    demand.add_devices(
        cloud,
        vm.meta.uid,
        cluster_of(vm),
        &template(cloud, call, 1)?,
    );
    owner(&vm.meta)
}

fn resize(cloud: &Cloud, call: &Call, demand: &mut Usage) -> Option<(Id, Id)> {
    let (vm, sent) = (object::<Vm>(cloud, call, 0)?, template(cloud, call, 1)?);
    for (metric, running) in [("CPU", "RUNNING_CPU"), ("MEMORY", "RUNNING_MEMORY")] {
        let growth = sent
            .number::<f32>(metric)
            .zip(vm.template.number::<f32>(metric))
            .map_or(0.0, |(new, old)| new - old);
        demand.add_for_vm(cluster_of(vm), metric, growth);
        if is_running(vm) {
            demand.add_for_vm(cluster_of(vm), running, growth);
        }
    }
    owner(&vm.meta)
}

fn resize_disk(cloud: &Cloud, call: &Call, demand: &mut Usage) -> Option<(Id, Id)> {
    let vm = object::<Vm>(cloud, call, 0)?;
    let disk = vm
        .template
        .vectors("DISK")
        .find(|disk| disk.number("DISK_ID") == call.int(1).ok())?;
    let growth = call.string(2).ok()?.parse::<f32>().ok()? - disk.number::<f32>("SIZE")?;
    demand.add_disk_space(
        cloud,
        cluster_of(vm),
        Image::of_disk(cloud, disk, vm.meta.uid).ok()?,
        growth,
    );
    owner(&vm.meta)
}

fn resume(cloud: &Cloud, call: &Call, demand: &mut Usage) -> Option<(Id, Id)> {
    let vm = object::<Vm>(cloud, call, 1)
        .filter(|vm| call.string(0).ok() == Some("resume") && !is_running(vm))?;
    demand.add_capacity(cluster_of(vm), &vm.template, RUNNING);
    owner(&vm.meta)
}

fn reserve(cloud: &Cloud, call: &Call, demand: &mut Usage) -> Option<(Id, Id)> {
    let parent = object::<Network>(cloud, call, 0)?;
    demand.add(
        Subject::Network(parent.meta.id),
        "LEASES",
        template(cloud, call, 1)?.number("SIZE")?,
    );
    Some((call.session.uid, call.session.gid))
}

fn create_router(cloud: &Cloud, call: &Call, demand: &mut Usage) -> Option<(Id, Id)> {
    demand.add_floating_addresses(cloud, call.session.uid, &template(cloud, call, 0)?);
    Some((call.session.uid, call.session.gid))
}

fn attach_to_router(cloud: &Cloud, call: &Call, demand: &mut Usage) -> Option<(Id, Id)> {
    let router = object::<Router>(cloud, call, 0)?;
    demand.add_floating_addresses(cloud, router.meta.uid, &template(cloud, call, 1)?);
    owner(&router.meta)
}

/// Only a user or a group that is new to the object pays for it.
fn hand_over<T: Stored>(cloud: &Cloud, call: &Call, add: impl FnOnce(&T)) -> Option<(Id, Id)> {
    let object = object::<T>(cloud, call, 0)?;
    add(object);
    let if_new = |index, old| {
        call.int(index)
            .ok()
            .map(|new| if new == old { -1 } else { new })
    };
    if_new(1, object.meta().uid).zip(if_new(2, object.meta().gid))
}
