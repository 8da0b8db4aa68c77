//! The power states that an update passes through.

use opennebula_runtime::vm::Power;
use opennebula_runtime::vm::Power::*;

use super::*;

fn steps(world: &World, from: Power, config: &str, goal: &str) -> ChangeSet {
    let mut world = world.clone();
    world.observed.power = from;
    world.plan_with(config, |vm| vm.machine.desired_state = goal.into())
}

#[test]
fn a_vm_that_is_off_or_is_to_be_is_changed_while_off() {
    let world = World::new(&volatile(&[8, 16]));
    let (detach, grow, attach) = (volatile(&[8]), volatile(&[8, 32]), volatile(&[8, 16, 32]));
    for (from, config, goal, expected) in [
        (Running, &detach, "", "detach disk 1"),
        (Running, &detach, "poweroff", "poweroff, detach disk 1"),
        (
            Running,
            &detach,
            "undeployed",
            "poweroff, detach disk 1, undeployed",
        ),
        (Running, &detach, "suspended", "detach disk 1, suspended"),
        (Running, &grow, "undeployed", "undeployed, grow 1 to 32"),
        (Poweroff, &detach, "", "detach disk 1"),
        (Poweroff, &detach, "running", "detach disk 1, running"),
        (Undeployed, &grow, "", "grow 1 to 32"),
        (
            Undeployed,
            &detach,
            "undeployed",
            "poweroff, detach disk 1, undeployed",
        ),
        (
            Undeployed,
            &detach,
            "running",
            "poweroff, detach disk 1, running",
        ),
        (Undeployed, &attach, "running", "running, attach disk[2]"),
        (
            Suspended,
            &detach,
            "suspended",
            "running, detach disk 1, suspended",
        ),
    ] {
        let changes = steps(&world, from, config, goal);
        assert_eq!(summary(&changes), expected, "{from:?} to {goal:?}");
    }
    for from in [Hold, Undeployed, Suspended, Stopped, Failed] {
        assert_refused(
            &steps(&world, from, &detach, ""),
            "The server cannot attach",
        );
    }
}

#[test]
fn what_cannot_be_done_live_is_a_restart() {
    const RESTART: &str = "poweroff, resize, running";
    let world = World::new("VCPU=2\nMEMORY=64\nVCPU_MAX=4");
    world.check("VCPU=4\nMEMORY=64\nVCPU_MAX=4", "resize");
    world.check("VCPU=1\nMEMORY=64\nVCPU_MAX=4", RESTART);
    world.check("VCPU=2\nMEMORY=128\nVCPU_MAX=4", RESTART);

    let pinned = "MEMORY_MAX=256\nTOPOLOGY=[PIN_POLICY=CORE]\n";
    World::new(&format!("{pinned}MEMORY=64")).check(&format!("{pinned}MEMORY=128"), RESTART);
    let cores =
        |cores: u8, vcpu: u8| format!("VCPU={vcpu}\nTOPOLOGY=[SOCKETS=1,CORES={cores},THREADS=1]");
    World::new(&cores(2, 2)).check(&cores(4, 4), RESTART);
    assert_refused(&World::new(&cores(2, 2)).plan(&cores(4, 2)), "4 cores");

    let mut container = World::new(&volatile(&[8]));
    container.observed.driver.changes_disks_live = false;
    container.check(
        &volatile(&[16, 32]),
        "poweroff, attach disk[1], grow 0 to 16, running",
    );
    assert_warns(
        &container.plan(&volatile(&[16])),
        "restarts the VM, because LXC",
    );
}

#[test]
fn a_restart_says_which_snapshots_it_drops() {
    let mut world = World::new("MEMORY=64\nSNAPSHOT=[NAME=before]");
    let says_so = |changes: ChangeSet| {
        changes
            .costs()
            .any(|it| it.text.contains("drops the snapshot \"before\""))
    };
    assert!(!says_so(world.plan("MEMORY=128")));
    world.observed.driver.keeps_snapshots = false;
    assert!(says_so(world.plan("MEMORY=128")));
    assert!(says_so(steps(&world, Running, "MEMORY=64", "suspended")));
    assert!(!says_so(steps(&world, Poweroff, "MEMORY=64", "running")));
}

#[test]
fn a_reboot_for_the_context_is_left_out_of_a_restart() {
    let world = World::new("MEMORY=64\nCONTEXT=[A=1]");
    let plan = |config| {
        summary(&world.plan_with(config, |vm| vm.machine.on_context_change = "reboot".into()))
    };
    assert_eq!(plan("MEMORY=64\nCONTEXT=[A=2]"), "reconfigure, reboot");
    assert_eq!(
        plan("MEMORY=128\nCONTEXT=[A=2]"),
        "poweroff, resize, reconfigure, running"
    );
}
