//! Which devices an edit keeps, and the steps that it takes.

use super::*;
use crate::resources::virtual_machine::devices::lists::set_marker;
use crate::resources::virtual_machine::devices::matching::Origin;

const ROOT: &str = "DISK=[IMAGE_ID=1]\n";
const LAN: &str = "NIC=[NETWORK_ID=1]\n";

/// As the official provider stores it after a first block that fits every disk: no markers, and no settings.
fn official(config: &str) -> World {
    let mut world = World::new(config);
    world.observed.origin = Origin::Official;
    for disk in world.observed.vm.vectors_mut("DISK") {
        disk.remove(marker::KEY);
    }
    for block in world.prior.machine.disks.disk.items_mut() {
        set_marker(block, None);
        let spec = &mut block.spec;
        (spec.size, spec.cache, spec.target) = Default::default();
    }
    for nic in world.observed.vm.vectors_mut("NIC") {
        nic.remove(marker::KEY);
    }
    for block in world.prior.networking.nics.nic.items_mut() {
        set_marker(block, None);
        block.spec.lease.ip = Attr::Unset;
    }
    world
}

fn image(id: u32, state: u32) -> String {
    let persistent = u32::from(id >= PERSISTENT);
    format!(
        "<IMAGE><ID>{id}</ID><NAME>i</NAME><TYPE>2</TYPE><STATE>{state}</STATE><SIZE>{IMAGE_SIZE}</SIZE><PERSISTENT>{persistent}</PERSISTENT><VMS><ID>9</ID></VMS></IMAGE>"
    )
}

/// 10.1.0.1 and on, of which 10.1.0.1 and 10.1.0.2 are leased.
fn network(size: u32) -> String {
    let leases =
        "<LEASE><IP>10.1.0.1</IP><VM>0</VM></LEASE><LEASE><IP>10.1.0.2</IP><VM>9</VM></LEASE>";
    format!(
        "<VNET><ID>1</ID><NAME>n</NAME><STATE>1</STATE><AR_POOL><AR><AR_ID>0</AR_ID><IP>10.1.0.1</IP><SIZE>{size}</SIZE><USED_LEASES>2</USED_LEASES><LEASES>{leases}</LEASES></AR></AR_POOL></VNET>"
    )
}

#[test]
fn volatile_disks_pair_alike_from_our_state_and_the_official_one() {
    let table: [(&[u32], &[u32], &str); 9] = [
        (&[100, 200], &[200, 100], ""),
        (&[100, 200], &[200, 400], "grow 1 to 200, grow 2 to 400"),
        (&[100, 200], &[200, 200], "grow 1 to 200"),
        (&[100, 200], &[200], "detach disk 1"),
        (&[100, 200], &[100], "detach disk 2"),
        (&[100, 100], &[100], "detach disk 2"),
        (&[100, 200, 100], &[200, 100], "detach disk 1"),
        (&[100], &[200, 100], "attach disk[1]"),
        (&[100, 200], &[300, 100], "grow 2 to 300"),
    ];
    for (before, after, expected) in table {
        let [before, after] = [before, after].map(|sizes| ROOT.to_owned() + &volatile(sizes));
        World::new(&before).check(&after, expected);
        official(&before).check(&after, expected);
    }
}

#[test]
fn an_edit_that_could_discard_either_disk_discards_none() {
    for after in [&[300][..], &[150]] {
        for world in [World::new, official].map(|make| make(&volatile(&[100, 200]))) {
            assert_refused(&world.plan(&volatile(after)), "either");
        }
    }
    let world = World::new(&volatile(&[100, 200, 300]));
    assert_refused(&world.plan(&volatile(&[200, 400])), "either");
    let named = "DISK=[TYPE=fs,SIZE=200,TARGET=vda]\nDISK=[TYPE=fs,SIZE=400,TARGET=vdb]";
    world.check(named, "grow 0 to 200, grow 1 to 400, detach disk 2");
}

#[test]
fn official_twins_are_told_apart_by_what_the_server_holds() {
    let twins = |first: &str| {
        official(&format!(
            "{ROOT}DISK=[IMAGE_ID=2{first}]\nDISK=[IMAGE_ID=2]"
        ))
    };
    let after = format!("{ROOT}DISK=[IMAGE_ID=2]");
    twins(",CACHE=writeback").check(&after, "detach disk 1");
    twins(",SIZE=16").check(&after, "detach disk 1");
    assert_refused(&twins(",TARGET=vdx").plan(&after), "either");
    official("DISK=[IMAGE_ID=1,SIZE=16]").check(
        &format!("DISK=[IMAGE_ID=1,SIZE=32]\n{ROOT}"),
        "attach disk[1], grow 0 to 32",
    );
    official(&LAN.repeat(3)).check(&LAN.repeat(2), "detach nic 2");
    let fixed = official(&format!("{LAN}NIC=[NETWORK_ID=1,IP=10.1.0.160]\n{LAN}"));
    assert_refused(&fixed.plan(&LAN.repeat(2)), "either");
}

#[test]
fn a_block_never_removes_a_templates_device() {
    let world = World::over(&format!("{ROOT}{LAN}{}", volatile(&[16])), "");
    for (config, expected) in [
        ("DISK=[TYPE=fs,SIZE=32]", "attach disk[0]"),
        ("DISK=[TYPE=fs,SIZE=16]", ""),
        ("DISK=[IMAGE_ID=1,SIZE=64]", "grow 0 to 64"),
        ("DISK=[IMAGE_ID=1,CACHE=none]", "attach disk[0]"),
        ("DISK=[DRIVER=raw]", ""),
        ("NIC=[NETWORK_ID=2]", "attach nic[0]"),
        ("NIC=[NETWORK_ID=1,SECURITY_GROUPS=100]", "edit nic 0"),
    ] {
        world.check(config, expected);
    }
    assert_warns(
        &world.plan("DISK=[IMAGE_ID=1,CACHE=none]"),
        "gets a second disk",
    );
    let beside = "DISK=[TYPE=fs,SIZE=32]";
    assert_warns(&world.plan(beside), "template_devices = \"keep\"");
    let kept = world.plan_with(beside, |vm| vm.machine.template_devices = "keep".into());
    assert!(kept.warning("the VM").is_none());
}

#[test]
fn the_templates_devices_return_with_the_last_block_or_with_keep() {
    World::over(ROOT, &volatile(&[32])).check("", "detach disk 1");
    let mut world = World::new(&format!(
        "{ROOT}{}NIC=[NETWORK_ID=1,SECURITY_GROUPS=100]",
        volatile(&[32])
    ));
    world.observed.template = parse(&format!("{ROOT}DISK=[IMAGE_ID=2]\n{LAN}"));
    world.check("", "edit nic 0, attach the template's disk, detach disk 1");
    let config = volatile(&[32]) + "NIC=[NETWORK_ID=1,SECURITY_GROUPS=100]";
    world.check(&config, "detach disk 0");
    let kept = world.plan_with(&config, |vm| vm.machine.template_devices = "keep".into());
    assert_eq!(summary(&kept), "attach the template's disk");
}

#[test]
fn an_edit_of_the_template_does_not_change_which_devices_are_its() {
    let mut world = World::new(ROOT);
    world.observed.template = parse("DISK=[IMAGE_ID=2]");
    world.check(
        "",
        "try the template's disk, detach disk 0, attach the template's disk",
    );
    let root = world.observed.vm.vector("DISK").unwrap().clone();
    world.observed.taken_over.add(&root);
    world.check("", "");

    let mut world = World::over(LAN, "NIC=[NETWORK_ID=2]");
    world.observed.template = parse("NIC=[NETWORK_ID=2]");
    world.check("", "detach nic 1");
}

#[test]
fn tuning_keeps_data() {
    let mut world = World::new(&format!("{ROOT}DISK=[IMAGE_ID=100]"));
    world.observed.catalog.add(&image(100, 8));
    let persistent = |more: &str| format!("{ROOT}DISK=[IMAGE_ID=100,{more}]");
    world.check(
        &persistent("CACHE=none"),
        "unplug disk 1, attach disk[1] vdb",
    );
    world.check(
        &persistent("CACHE=none,SIZE=16"),
        "unplug disk 1, attach disk[1] vdb then 16",
    );
    let mut grown = World::new("DISK=[IMAGE_ID=100,SIZE=16]");
    grown.observed.vm.set_in("DISK", "SIZE", 32);
    grown.observed.catalog.add(&image(100, 8));
    grown.check(
        "DISK=[IMAGE_ID=100,SIZE=24,CACHE=none]",
        "unplug disk 0, attach disk[0] vda then 32",
    );
    let changes = world.plan("DISK=[IMAGE_ID=1,DISCARD=unmap]\nDISK=[IMAGE_ID=100]");
    assert_refused(&changes, "`discard` can change only by attaching disk 0");
    assert!(changes.detaches_disks());
    assert_refused(
        &World::new("DISK=[IMAGE_ID=1,CACHE=none]").plan(ROOT),
        "`cache`",
    );
}

#[test]
fn tuning_keeps_addresses() {
    let alias = "NIC_ALIAS=[NETWORK_ID=2,PARENT=a]\n";
    let world = World::new(&format!("NIC=[NETWORK_ID=1,NAME=a]\n{LAN}{alias}"));
    let tuned = format!("NIC=[NETWORK_ID=1,NAME=a,MODEL=virtio]\n{LAN}{alias}");
    let expected =
        "unplug nic_alias 2, unplug nic 0, attach nic[0] 10.1.0.1, attach nic_alias[0] 10.2.0.3 a";
    world.check(&tuned, expected);
    World::new("NIC=[NETWORK_ID=1,NAME=a]").check(LAN, "unplug nic 0, attach nic[0] 10.1.0.1");

    let world = World::new(&LAN.repeat(2));
    let ordered = world.plan_with(&format!("{LAN}NIC=[NETWORK_ID=2]\n{LAN}"), |vm| {
        vm.networking.keep_nic_order = true.into();
    });
    assert_eq!(
        summary(&ordered),
        "unplug nic 1, attach nic[1], attach nic[2] 10.1.0.2"
    );
}

#[test]
fn nics_that_are_tuned_where_they_stand_keep_their_addresses() {
    let nics = |first: &str, second: &str| {
        format!("NIC=[NETWORK_ID=1,{first}]\nNIC=[NETWORK_ID=1,{second}]")
    };
    let world = World::new(&nics("MODEL=a", "DNS=d"));
    let both = "unplug nic 0, attach nic[0] 10.1.0.1, unplug nic 1, attach nic[1] 10.1.0.2 100";
    world.check(&nics("MODEL=b", "MODEL=a,SECURITY_GROUPS=100"), both);
    world.check(
        &nics("MODEL=b", "MODEL=a"),
        "unplug nic 1, attach nic[0] 10.1.0.2",
    );
}

#[test]
fn a_nic_goes_back_to_the_template_without_its_blocks_settings() {
    let mut world = World::new("NIC=[NETWORK_ID=1,DNS=d]");
    world.observed.template = parse(LAN);
    world.check("", "unplug nic 0, attach the template's NIC 10.1.0.1");
    world.observed.is_template_unknown = true;
    assert_warns(&world.plan(""), "may detach NIC 0");
}

#[test]
fn an_alias_is_not_left_without_its_nic() {
    let alias = "NIC_ALIAS=[NETWORK_ID=2,PARENT=NIC0]\n";
    let world = World::new(&format!("{LAN}{LAN}{alias}"));
    assert_refused(
        &world.plan(&format!("NIC=[NETWORK_ID=1,DNS=d]\n{LAN}{alias}")),
        "\"NIC0\"",
    );
    let expected = "unplug nic_alias 1, unplug nic 0, attach nic[0] 10.1.0.1, attach the template's alias 10.2.0.2 a";
    World::over(&format!("{LAN}{alias}"), "")
        .check("NIC=[NETWORK_ID=1,IP=10.1.0.1,NAME=a]", expected);
}

#[test]
fn what_others_gave_a_device_comes_back_with_it() {
    let mut world = World::new("DISK=[IMAGE_ID=100]\nNIC=[NETWORK_ID=1,SECURITY_GROUPS=100]");
    world.observed.vm.set_in("DISK", "TOTAL_IOPS_SEC", 500);
    world
        .observed
        .vm
        .set_in("NIC", "SECURITY_GROUPS", "100,101");
    let tuned = "DISK=[IMAGE_ID=100,CACHE=none]\nNIC=[NETWORK_ID=1,DNS=d]";
    world.check(
        tuned,
        "unplug nic 0, attach nic[0] 10.1.0.1 101, unplug disk 0, attach disk[0] vda 500",
    );
    world.observed.catalog.restricted = vec!["DISK/TOTAL_IOPS_SEC".into()];
    world.observed.catalog.is_ordinary_user = true;
    assert_refused(&world.plan(tuned), "with its TOTAL_IOPS_SEC");
    world.observed.template = parse("DISK=[IMAGE_ID=100,TOTAL_IOPS_SEC=500]");
    assert_refused(&world.plan(ROOT), "has TOTAL_IOPS_SEC from its template");
}

#[test]
fn the_new_comes_before_the_old_goes() {
    let world = World::new(&format!(
        "{ROOT}DISK=[IMAGE_ID=2]\nDISK=[IMAGE_ID=100]\n{LAN}"
    ));
    let config = |first: u32, second: &str, third: &str, nic: &str| {
        format!(
            "DISK=[IMAGE_ID={first}]\nDISK=[IMAGE_ID={second}]\nDISK=[IMAGE_ID={third}]\nNIC=[NETWORK_ID={nic}]"
        )
    };
    for (config, expected) in [
        (config(1, "3", "100", "1"), "attach disk[1], detach disk 1"),
        (
            config(3, "2", "100", "1"),
            "try disk[0], detach disk 0, attach disk[0]",
        ),
        (
            config(1, "3,TARGET=vdb", "100", "1"),
            "try disk[1], detach disk 1, attach disk[1] vdb",
        ),
        (
            config(1, "2", "3,TARGET=vdc", "1"),
            "unplug disk 2, attach disk[2] vdc",
        ),
        (config(1, "2", "100", "2"), "attach nic[0], detach nic 0"),
    ] {
        world.check(&config, expected);
    }
    assert_refused(
        &world.plan(&config(1, "3,TARGET=vda", "100", "1")),
        "vda is already in use",
    );
}

#[test]
fn a_disk_does_not_take_the_target_that_a_later_one_names() {
    let plain = "DISK=[TYPE=fs,SIZE=8,DEV_PREFIX=vd]\n";
    let named = |target: &str| format!("DISK=[IMAGE_ID=2,TARGET={target}]\n");
    let world = World::new(ROOT);
    world.check(
        &format!("{ROOT}{plain}{}", named("vdb")),
        "attach disk[1] vdc, attach disk[2] vdb",
    );
    let swapped = "attach disk[0], try disk[1], detach disk 0, attach disk[1] vda";
    world.check(&format!("{plain}{}", named("vda")), swapped);
    let moved = format!(
        "{}DISK=[IMAGE_ID=100,CACHE=none,DEV_PREFIX=vd]",
        named("vda")
    );
    World::new("DISK=[IMAGE_ID=100]").check(
        &moved,
        "unplug disk 0, attach disk[1] vdb, attach disk[0] vda",
    );
}

#[test]
fn a_new_device_is_checked_first() {
    let mut world = World::new(&format!("{ROOT}{LAN}"));
    for source in [image(2, 1), image(3, 4), image(100, 8), network(4)] {
        world.observed.catalog.add(&source);
    }
    for (config, phrase) in [
        ("DISK=[IMAGE_ID=2,SIZE=4]", "cannot have 4 MB"),
        ("DISK=[IMAGE_ID=3]", "LOCKED"),
        ("DISK=[IMAGE_ID=100]", "in use by virtual machine 9"),
        (
            "NIC=[NETWORK_ID=1,IP=10.1.0.2]",
            "taken, by virtual machine 9",
        ),
        ("NIC=[NETWORK_ID=1,IP=10.1.0.5]", "outside"),
        ("NIC=[NETWORK_MODE=auto]", "scheduler"),
    ] {
        assert_refused(&world.plan(config), phrase);
    }
    world.observed.catalog.add(&network(2));
    assert_refused(&world.plan(&LAN.repeat(2)), "no free address");
    world.check(
        &format!("{ROOT}NIC=[NETWORK_ID=1,DNS=d]"),
        "unplug nic 0, attach nic[0] 10.1.0.1",
    );
}

#[test]
fn a_lease_that_a_failure_left_released_is_asked_for_again() {
    let mut world = World::new("");
    world.observed.catalog.add(&network(4));
    let lost = parse("NIC=[NETWORK_ID=1,IP=10.1.0.2]\nNIC=[NETWORK_ID=1,IP=10.1.0.4]");
    world.observed.lost_leases = lost.all_vectors().cloned().collect();
    world.check(&LAN.repeat(2), "attach nic[0] 10.1.0.4, attach nic[1]");
}

#[test]
fn a_disk_grown_by_hand_blocks_nothing_and_none_shrinks() {
    let mut world = World::new(&volatile(&[16]));
    world.observed.vm.set_in("DISK", "SIZE", 32);
    world.check(&volatile(&[16, 8]), "attach disk[1]");
    world.check(&volatile(&[24]), "");
    world.check(&volatile(&[48]), "grow 0 to 48");
    assert_refused(&world.plan(&volatile(&[8])), "cannot shrink");

    let sized = |size: u8| format!("{ROOT}DISK=[IMAGE_ID=1,SIZE={size}]");
    let inserted = volatile(&[8]) + &sized(12);
    assert_refused(&World::new(&sized(16)).plan(&inserted), "cannot shrink");

    let mut world = official(&volatile(&[32]));
    assert_refused(&world.plan(&volatile(&[16])), "cannot shrink");
    world.observed.has_grown_a_disk = true;
    world.check(&volatile(&[16]), "");
}

#[test]
fn protect_disks_refuses_only_what_loses_data() {
    let world = World::new(&format!("{ROOT}DISK=[IMAGE_ID=100]"));
    let plan = |config| world.plan_with(config, |vm| vm.machine.protect_disks = true.into());
    assert_eq!(summary(&plan(ROOT)), "detach disk 1");
    assert_refused(&plan("DISK=[IMAGE_ID=100]"), "`protect_disks`");
}

#[test]
fn unknown_values_announce_what_they_may_cost() {
    let world = World::new(&volatile(&[16, 32]));
    let unknown_list = world.plan_with("", |vm| vm.machine.disks.disk = Attr::Unknown);
    assert_warns(&unknown_list, "may detach disk 1");
    let unknown_sizes = world.plan_with(&volatile(&[16, 32]), |vm| {
        let blocks = vm.machine.disks.disk.items_mut().iter_mut();
        blocks.for_each(|disk| disk.spec.size = Attr::Unknown);
    });
    assert!(!unknown_sizes.detaches_disks());
}
