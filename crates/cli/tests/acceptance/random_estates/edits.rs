//! Random edits, each of which leaves a configuration that a fresh cloud could take.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::estate::{Disk, Estate, Group, Image, NETWORKS, Nic, Vm};

const STATES: [&str; 7] = [
    "running",
    "running",
    "running",
    "poweroff",
    "undeployed",
    "suspended",
    "stopped",
];
/// The most of each kind, and of one VM's disks and NICs.
const MOST: usize = 4;

/// Each gives none if the estate has nothing that it could change.
type Edit = fn(&mut Estate, &mut Rng) -> Option<()>;

const EDITS: &[(&str, Edit)] = &[
    ("add a VM", add_vm),
    ("add an image", add_image),
    ("add a group", add_group),
    ("add a disk", add_disk),
    ("add a NIC", add_nic),
    ("remove a VM", |it, random| {
        take(&mut it.vms, random).map(drop)
    }),
    ("remove a disk", |it, random| {
        take(&mut any(&mut it.vms, random)?.disks, random).map(drop)
    }),
    ("remove a NIC", |it, random| {
        take(&mut any(&mut it.vms, random)?.nics, random).map(drop)
    }),
    ("remove an image with its uses", remove_image),
    ("remove a group with its uses", remove_group),
    ("move a disk to another VM", move_disk),
    ("move a NIC to another VM", move_nic),
    ("give a name to a new image", pass_name),
    ("swap two groups' names", swap_names),
    ("change a NIC's group", change_group),
    ("grow a disk", |it, random| {
        set(
            &mut any(&mut any(&mut it.vms, random)?.disks, random)?.size,
            |size| size + 4,
        )
    }),
    ("rename a VM", |it, random| {
        set(&mut any(&mut it.vms, random)?.name, |_| random.u32(..3))
    }),
    ("resize a VM", |it, random| {
        set(&mut any(&mut it.vms, random)?.memory, |_| number(random))
    }),
    ("change a context", |it, random| {
        set(&mut any(&mut it.vms, random)?.stage, |_| number(random))
    }),
    ("change a power state", |it, random| {
        set(&mut any(&mut it.vms, random)?.state, |_| {
            STATES[random.usize(..STATES.len())]
        })
    }),
    ("lock or unlock a VM", |it, random| {
        set(&mut any(&mut it.vms, random)?.is_locked, |_| {
            random.u8(..3) == 0
        })
    }),
    ("change a rule", |it, random| {
        set(&mut any(&mut it.groups, random)?.port, |_| number(random))
    }),
    ("change the late number", |it, random| {
        set(&mut it.late, |_| random.u32(2..9) * 8)
    }),
    ("change the default tags", |it, _| {
        set(&mut it.release, |release| release + 1)
    }),
    ("change a network", change_network),
];

pub fn first(random: &mut Rng) -> Estate {
    let mut estate = Estate {
        late: 16,
        ..Estate::default()
    };
    for add in [
        add_vm, add_image, add_group, add_disk, add_nic, add_disk, add_nic,
    ] {
        (0..3).for_each(|_| _ = add(&mut estate, random));
    }
    estate
}

/// Makes one edit, and says which. A small estate grows again.
pub fn make(estate: &mut Estate, random: &mut Rng) -> &'static str {
    loop {
        let choices = if random.u8(..4) == 0 { 5 } else { EDITS.len() };
        let (name, edit) = EDITS[random.usize(..choices)];
        if edit(estate, random).is_some() {
            return name;
        }
    }
}

fn set<T: Copy>(place: &mut T, value: impl FnOnce(T) -> T) -> Option<()> {
    *place = value(*place);
    Some(())
}

/// None stands for the late number.
fn number(random: &mut Rng) -> Option<u32> {
    Some(random.u32(2..9) * 8).filter(|_| random.u8(..3) > 0)
}

fn any_key<T>(all: &BTreeMap<u32, T>, random: &mut Rng) -> Option<u32> {
    random.choice(all.keys().copied())
}

fn any<'a, T>(all: &'a mut BTreeMap<u32, T>, random: &mut Rng) -> Option<&'a mut T> {
    all.get_mut(&any_key(all, random)?)
}

fn take<T>(all: &mut BTreeMap<u32, T>, random: &mut Rng) -> Option<(u32, T)> {
    all.remove_entry(&any_key(all, random)?)
}

fn put<T>(all: &mut BTreeMap<u32, T>, key: u32, value: T) -> Option<()> {
    if all.len() >= MOST {
        return None;
    }
    all.insert(key, value);
    Some(())
}

fn new_key(estate: &mut Estate) -> u32 {
    estate.last_key += 1;
    estate.last_key
}

fn add_vm(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let (name, disks, nics) = (new_key(estate), BTreeMap::new(), BTreeMap::new());
    let vm = Vm {
        name,
        memory: number(random),
        stage: number(random),
        state: "running",
        is_locked: false,
        disks,
        nics,
    };
    put(&mut estate.vms, name, vm)
}

fn add_image(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let name = new_key(estate);
    put(
        &mut estate.images,
        name,
        Image {
            name,
            is_persistent: random.bool(),
        },
    )
}

fn add_group(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let name = new_key(estate);
    put(
        &mut estate.groups,
        name,
        Group {
            name,
            port: number(random),
        },
    )
}

fn add_disk(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let is_free = |key: &u32| {
        let mut disks = estate.vms.values().flat_map(|vm| vm.disks.values());
        !estate.images[key].is_persistent || disks.all(|disk| disk.image != Some(*key))
    };
    let image = any_key(&estate.images, random).filter(|key| random.u8(..4) > 0 && is_free(key));
    let (key, disk) = (
        new_key(estate),
        Disk {
            image,
            size: 4,
            is_attachment: random.u8(..3) == 0,
        },
    );
    put(&mut any(&mut estate.vms, random)?.disks, key, disk)
}

fn add_nic(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    // The server leases far below these by itself.
    let is_free = |host: &u32| {
        estate
            .vms
            .values()
            .flat_map(|vm| vm.nics.values())
            .all(|nic| nic.host != Some(*host))
    };
    let nic = Nic {
        network: random.usize(..NETWORKS),
        host: Some(random.u32(195..=200)).filter(is_free),
        group: any_key(&estate.groups, random).filter(|_| random.bool()),
        is_attachment: random.u8(..3) == 0,
    };
    let key = new_key(estate);
    put(&mut any(&mut estate.vms, random)?.nics, key, nic)
}

fn remove_image(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let (key, _) = take(&mut estate.images, random)?;
    forget_image(estate, key);
    Some(())
}

fn forget_image(estate: &mut Estate, key: u32) {
    for vm in estate.vms.values_mut() {
        vm.disks.retain(|_, disk| disk.image != Some(key));
    }
}

fn remove_group(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let (key, _) = take(&mut estate.groups, random)?;
    for nic in estate.vms.values_mut().flat_map(|vm| vm.nics.values_mut()) {
        nic.group = nic.group.filter(|group| *group != key);
    }
    Some(())
}

fn move_disk(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let (_, disk) = take(&mut any(&mut estate.vms, random)?.disks, random)?;
    let key = new_key(estate);
    put(&mut any(&mut estate.vms, random)?.disks, key, disk).or(Some(()))
}

fn move_nic(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let (_, nic) = take(&mut any(&mut estate.vms, random)?.nics, random)?;
    let key = new_key(estate);
    put(&mut any(&mut estate.vms, random)?.nics, key, nic).or(Some(()))
}

fn pass_name(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let (old, image) = take(&mut estate.images, random)?;
    forget_image(estate, old);
    let key = new_key(estate);
    put(&mut estate.images, key, image)
}

fn swap_names(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let (a, b) = (
        any_key(&estate.groups, random)?,
        any_key(&estate.groups, random)?,
    );
    let name = estate.groups[&a].name;
    let other = std::mem::replace(&mut estate.groups.get_mut(&b)?.name, name);
    set(&mut estate.groups.get_mut(&a)?.name, |_| other)
}

fn change_group(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let group = any_key(&estate.groups, random).filter(|_| random.u8(..3) > 0);
    set(
        &mut any(&mut any(&mut estate.vms, random)?.nics, random)?.group,
        |_| group,
    )
}

fn change_network(estate: &mut Estate, random: &mut Rng) -> Option<()> {
    let network = &mut estate.networks[random.usize(..NETWORKS)];
    match random.u8(..4) {
        0 => set(&mut network.device, |_| random.u32(..3)),
        1 => set(&mut network.gateway, |_| random.u32(..4)),
        2 => set(&mut network.growth, |growth| growth + 1),
        _ => set(&mut network.is_locked, |is_locked| !is_locked),
    }
}
