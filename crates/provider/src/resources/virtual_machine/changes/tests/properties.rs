//! What holds for every edit, tried on seeded ones.

use fastrand::Rng;
use opennebula_runtime::vm::Power;
use opennebula_runtime::vm::device::holds_own_data;

use super::*;
use crate::resources::virtual_machine::changes::Loss;

const CASES: u64 = 200;

/// Few sources and sizes, so that most blocks have rivals.
fn random_blocks(rng: &mut Rng) -> Vec<String> {
    let block = |_| match rng.u8(..8) {
        0..3 => volatile(&[8 << rng.u8(..3)]),
        3 => format!("DISK=[IMAGE_ID=1,SIZE={}]\n", 8 << rng.u8(..2)),
        4 => format!("DISK=[IMAGE_ID={}]\n", rng.u8(1..3)),
        5 => format!("NIC=[NETWORK_ID=1,MODEL=m{}]\n", rng.u8(..2)),
        _ => format!("NIC=[NETWORK_ID={}]\n", rng.u8(1..3)),
    };
    (0..5).map(block).collect()
}

/// A VM, and another configuration that shares some of its blocks.
fn random_edit(rng: &mut Rng) -> (World, String) {
    let before = random_blocks(rng);
    let mut after = before.clone();
    for new in random_blocks(rng).into_iter().take(rng.usize(1..4)) {
        let place = rng.usize(..after.len());
        match rng.u8(..3) {
            0 => after.insert(place, new),
            1 => after[place] = new,
            _ => drop(after.remove(place)),
        }
    }
    let template = random_blocks(rng)[..rng.usize(..3)].concat();
    (World::over(&template, &before.concat()), after.concat())
}

fn for_each_seed(check: impl Fn(&mut Rng)) {
    for seed in 0..CASES {
        println!("seed {seed}");
        check(&mut Rng::with_seed(seed));
    }
}

#[test]
fn moving_blocks_takes_no_step() {
    for_each_seed(|rng| {
        let mut blocks = random_blocks(rng);
        let world = World::new(&blocks.concat());
        rng.shuffle(&mut blocks);
        world.check(&blocks.concat(), "");
    });
}

#[test]
fn growing_every_disk_grows_each_in_place() {
    for_each_seed(|rng| {
        let sizes: Vec<u32> = (0..4).map(|_| 8 << rng.u8(..4)).collect();
        let grown: Vec<_> = sizes.iter().map(|size| size << rng.u8(1..3)).collect();
        let changes = World::new(&volatile(&sizes)).plan(&volatile(&grown));
        assert_eq!(kept_disks(&changes), [0, 1, 2, 3].map(Some));
    });
}

#[test]
fn every_loss_is_announced_and_none_is_the_templates() {
    for_each_seed(|rng| {
        let (world, config) = random_edit(rng);
        let changes = world.plan(&config);
        let asks_for = |address| {
            let mut steps = changes.steps.iter();
            steps.any(|step| matches!(&step.action, Action::Attach(it) if it.request.get("IP") == address))
        };
        for step in &changes.steps {
            let Action::Detach { held, .. } = &step.action else {
                continue;
            };
            let loss = match held.get("IP") {
                None if holds_own_data(held) => Loss::Data,
                address @ Some(_) if !asks_for(address) => Loss::Address,
                _ => continue,
            };
            assert!(step.costs.iter().any(|cost| cost.loss == loss), "{held:?}");
            assert!(
                held.get(marker::KEY).is_some(),
                "{held:?} is the template's"
            );
        }
    });
}

#[test]
fn each_step_is_made_in_a_state_that_allows_it() {
    for_each_seed(|rng| {
        let (mut world, config) = random_edit(rng);
        let [from, goal] = [(); 2].map(|()| rng.choice(Power::NAMES).unwrap());
        let mut power = Power::parse(from).unwrap();
        world.observed.power = power;
        world.observed.driver.changes_disks_live = rng.bool();
        for step in world
            .plan_with(&config, |vm| vm.machine.desired_state = (*goal).into())
            .steps
        {
            match step.action {
                Action::SetPower(next) => power = next,
                _ => assert!(step.is_allowed(power)),
            }
        }
        assert_eq!(power.name(), *goal);
    });
}

/// Terraform plans again once it knows every value, and fails the apply if the two plans disagree.
#[test]
fn what_is_decided_with_unknown_values_stays_decided() {
    for_each_seed(|rng| {
        let (world, config) = random_edit(rng);
        let known = world.plan(&config);
        let early = world.plan_with(&config, |vm| {
            for disk in vm.machine.disks.disk.items_mut() {
                match rng.u8(..8) {
                    0 if disk.spec.image_id.is_set() => disk.spec.image_id = Attr::Unknown,
                    1 => disk.spec.size = Attr::Unknown,
                    2 => disk.spec.target = Attr::Unknown,
                    _ => {}
                }
            }
        });
        for (early, known) in kept_disks(&early).into_iter().zip(kept_disks(&known)) {
            assert!(early.is_none() || early == known, "{config}");
        }
        if !early.disks.is_inherited_unknown {
            assert_eq!(early.disks.inherited, known.disks.inherited, "{config}");
        }
        for gone in &known.disks.leaving {
            let was_announced =
                early.disks.leaving.contains(gone) || early.disks.may_leave.contains(&gone.held);
            assert!(
                was_announced,
                "{:?} goes unannounced in {config}",
                gone.held
            );
        }
    });
}
