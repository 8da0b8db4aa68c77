//! Seeded sequences of disk and NIC edits, checked against the server.
//!
//! Each VM has a sequence of its own, so one apply tries many edits. `RANDOM_EDITS_SEED` picks others.

use std::collections::BTreeMap;

use fastrand::Rng;
use opennebula_client::kind::{Image, Network, Vm};
use opennebula_client::{Object, Vector};

use super::{SUPPORT, small_vm};
use crate::rig::Case;

const VMS: usize = 8;
const ROUNDS: usize = 8;
const IMAGE_SIZE: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Block {
    /// An image's disk; image 2 stands for a volatile one.
    Disk {
        image: usize,
        size: u32,
    },
    Nic {
        lan: usize,
        address: Option<u8>,
    },
}

impl Block {
    fn text(self) -> String {
        match self {
            Self::Disk { image: 2, size } => {
                format!(r#"disk {{ volatile_type = "fs"; size = {size} }}"#)
            }
            Self::Disk {
                image,
                size: IMAGE_SIZE,
            } => format!("disk {{ image_id = local.image[{image}] }}"),
            Self::Disk { image, size } => {
                format!("disk {{ image_id = local.image[{image}]; size = {size} }}")
            }
            Self::Nic { lan, address: None } => format!("nic {{ network_id = local.lan[{lan}] }}"),
            Self::Nic {
                lan,
                address: Some(host),
            } => format!(r#"nic {{ network_id = local.lan[{lan}]; ip = "10.{lan}.0.{host}" }}"#),
        }
    }
}

/// One kind of a VM's blocks, each with the identity that its device must keep.
#[derive(Default)]
struct Devices(Vec<(Block, Option<String>)>);

impl Devices {
    fn edit(&mut self, rng: &mut Rng, new: Block) {
        let (count, blocks) = (self.0.len(), &mut self.0);
        match rng.u8(..6) {
            _ if count == 0 => blocks.push((new, None)),
            0 | 1 if count < 5 => blocks.insert(rng.usize(..=count), (new, None)),
            2 if count < 5 => {
                let twin = Some(blocks[rng.usize(..count)].0).filter(|block| {
                    !matches!(
                        block,
                        Block::Nic {
                            address: Some(_),
                            ..
                        }
                    )
                });
                blocks.push((twin.unwrap_or(new), None));
            }
            3 => rng.shuffle(blocks),
            4 if matches!(new, Block::Disk { .. }) => {
                if let Block::Disk { size, .. } = &mut blocks[rng.usize(..count)].0 {
                    *size += 8;
                }
            }
            _ => drop(blocks.remove(rng.usize(..count))),
        }
    }
}

/// What must not change while a device stays attached.
fn identity(device: &Vector) -> String {
    let keys = ["DISK_ID", "NIC_ID", "TARGET", "IP", "MAC", "TF_MARKER"];
    keys.into_iter()
        .filter_map(|key| device.get(key))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn random_edits_touch_only_what_they_name() {
    let seed = std::env::var("RANDOM_EDITS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (case, mut rng) = (Case::new(), Rng::with_seed(seed));
    let mut vms: Vec<[Devices; 2]> = (0..VMS).map(|_| Default::default()).collect();
    let mut fixed_hosts = 150..=250;
    for round in 0..ROUNDS {
        let mut config = SUPPORT.to_owned();
        let before: Vec<_> = vms
            .iter()
            .map(|kinds| kinds.each_ref().map(|devices| devices.0.clone()))
            .collect();
        for (number, [disks, nics]) in vms.iter_mut().enumerate() {
            for _ in 0..if round == 0 { 4 } else { 1 } {
                let disk = Block::Disk {
                    image: rng.usize(..3),
                    size: IMAGE_SIZE,
                };
                disks.edit(&mut rng, disk);
                let nic = Block::Nic {
                    lan: rng.usize(..2),
                    address: fixed_hosts.next().filter(|_| rng.u8(..4) == 0),
                };
                nics.edit(&mut rng, nic);
            }
            let lines: Vec<_> = disks
                .0
                .iter()
                .chain(&nics.0)
                .map(|(block, _)| block.text())
                .collect();
            config += &small_vm(&format!("vm{number}"), &lines.join("; "));
        }
        case.apply(&config);
        let states = case.states();
        for (number, (kinds, before)) in vms.iter_mut().zip(before).enumerate() {
            let address = format!("opennebula_virtual_machine.vm{number}");
            let vm: Object<Vm> = case.object(&address);
            for ((devices, before), kind) in kinds.iter_mut().zip(before).zip(["disk", "nic"]) {
                let context = format!(
                    "seed {seed}, round {round}, {address}: {before:?} to {:?}",
                    devices.0
                );
                let mut held: Vec<_> = vm.template.vectors(kind).collect();
                let id_key = format!("{kind}_id");
                for (index, (block, known)) in devices.0.iter_mut().enumerate() {
                    let id = states[&address][kind][index][&id_key].to_string();
                    let device = held.remove(
                        held.iter()
                            .position(|device| device.get(&id_key) == Some(&id))
                            .expect(&context),
                    );
                    assert_matches(&case, *block, device, &context);
                    *known = Some(identity(device));
                }
                assert!(held.is_empty(), "{context}: the server also has {held:?}");
                assert_untouched(&before, &devices.0, &context);
            }
        }
    }
}

fn assert_matches(case: &Case, block: Block, device: &Vector, context: &str) {
    match block {
        Block::Disk { image, size } => {
            let image =
                (image < 2).then(|| case.id::<Image>(&format!("opennebula_image.disk[{image}]")));
            assert_eq!(
                (device.parsed("IMAGE_ID"), device.parsed("SIZE")),
                (image, Some(size)),
                "{context}"
            );
        }
        Block::Nic { lan, address } => {
            let network = case.id::<Network>(&format!("opennebula_virtual_network.lan[{lan}]"));
            assert_eq!(device.parsed("NETWORK_ID"), Some(network), "{context}");
            assert!(
                address.is_none_or(|host| device.get("IP") == Some(&format!("10.{lan}.0.{host}"))),
                "{context}"
            );
        }
    }
}

/// No more devices went than blocks did, and of identical twins those first in order stayed.
fn assert_untouched(
    before: &[(Block, Option<String>)],
    after: &[(Block, Option<String>)],
    context: &str,
) {
    let stays = |identity: &Option<String>| after.iter().any(|(_, other)| other == identity);
    let kept = before
        .iter()
        .filter(|(_, identity)| stays(identity))
        .count();
    assert_eq!(kept, before.len().min(after.len()), "{context}");
    let mut twins: BTreeMap<Block, Vec<&Option<String>>> = BTreeMap::new();
    before
        .iter()
        .for_each(|(block, identity)| twins.entry(*block).or_default().push(identity));
    for (block, identities) in twins {
        let wanted = after.iter().filter(|(other, _)| *other == block).count();
        assert!(identities.into_iter().take(wanted).all(stays), "{context}");
    }
}
