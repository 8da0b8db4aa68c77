//! Specs, views and the calls on a VM.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use opennebula_client::*;

use crate::{cloud::*, mock};

#[tokio::test]
async fn a_vm_reads_back_as_its_spec() {
    let Cloud { client, name, .. } = &cloud();
    let (ip, ip6) = (
        Ipv4Addr::new(10, 78, 0, 5),
        "fd78::2".parse::<Ipv6Addr>().unwrap(),
    );
    let gateway = Ipv4Addr::new(10, 78, 0, 254);
    let spec = NetworkSpec::new(name, "802.1Q")
        .bridge("br78")
        .physical_device("eth9")
        .vlan_id(78)
        .gateway(gateway)
        .mask(Ipv4Addr::new(255, 255, 255, 0))
        .dns([gateway.into(), ip6.into()])
        .attribute("GUEST_MTU", 1400)
        .range(RangeSpec::ipv4(Ipv4Addr::new(10, 78, 0, 1), 8))
        .range(RangeSpec::ipv6("fd78::1".parse().unwrap(), 64, 4))
        .range(RangeSpec::ethernet(2));
    let network = client.create_network(&spec, None).await.unwrap();
    until(client, network, |network| {
        network.state() == NetworkState::Ready
    })
    .await;
    let rule = text("RULE=[PROTOCOL=ALL, RULE_TYPE=INBOUND]").with("NAME", name);
    let group = client.security_group_allocate(&rule).await.unwrap();
    let spec = ImageSpec::empty(name, 2)
        .format("qcow2")
        .attribute("DEV_PREFIX", "vd");
    let image = client.create_image(&spec, IMAGES).await.unwrap();
    let made = ready(client, image).await;
    assert_eq!(
        (made.datastore_id(), made.format(), made.path()),
        (Some(IMAGES), Some("qcow2"), None)
    );

    let spec = small(name)
        .vcpu(2)
        .disk(DiskSpec::image(image).size(4).target("vdc"))
        .disk(DiskSpec::swap(3).attribute("CACHE", "none"))
        .nic(
            NicSpec::network(network)
                .ip(ip)
                .model("virtio")
                .security_groups([group]),
        )
        .nic(NicSpec::network(network).ip(ip6).attribute("NAME", "six"))
        .context("NETWORK", "YES")
        .context("PASSWORD", "plain")
        .vector(Vector::new("OS").with("ARCH", "x86_64"))
        .attribute("STAGE", "test");
    let id = held(client, &spec).await;
    let vm = client.info_decrypted(id).await.unwrap();
    assert_eq!(
        (vm.cpu(), vm.vcpu(), vm.memory(), &*vm.state_name()),
        (0.1, 2, 8, "HOLD")
    );
    assert_eq!(vm.user_template().get("STAGE"), Some("test"));
    assert_eq!(
        vm.template.vector("OS").unwrap().get("ARCH"),
        Some("x86_64")
    );
    for (key, value) in [
        ("PASSWORD", "plain"),
        ("ETH0_GATEWAY", "10.78.0.254"),
        ("ETH0_MASK", "255.255.255.0"),
        ("ETH0_DNS", "10.78.0.254 fd78::2"),
        ("ETH0_MTU", "1400"),
    ] {
        assert_eq!(vm.context(key), Some(value));
    }
    let [first, swap] = vm.attached_disks().try_into().unwrap();
    assert_eq!(
        (first.image_id, first.datastore_id),
        (Some(image), Some(IMAGES))
    );
    assert_eq!(
        (first.size, first.target.as_deref(), first.is_persistent),
        (4, Some("vdc"), false)
    );
    assert_eq!(
        (swap.image_id, swap.size, swap.attributes.get("CACHE")),
        (None, 3, Some("none"))
    );
    let nic = vm.nic(NicId::new(0)).unwrap();
    assert_eq!(
        (nic.network_id, nic.ip, nic.ip6),
        (Some(network), Some(ip), None)
    );
    assert_eq!(
        (nic.mac.unwrap().len(), nic.attributes.get("MODEL")),
        (17, Some("virtio"))
    );
    assert!(nic.security_groups.contains(&group));
    assert_eq!(vm.ips(), [IpAddr::from(ip), ip6.into()]);

    let made = client.info(network).await.unwrap();
    assert_eq!(
        (made.driver(), made.bridge(), made.vlan_id()),
        (Some("802.1Q"), Some("br78"), Some(78))
    );
    assert_eq!(
        (
            made.field("PHYDEV"),
            made.used_leases(),
            made.ranges().len()
        ),
        (Some("eth9"), 2, 3)
    );

    terminate(client, id).await;
    remove(client, ready(client, image).await.id).await;
    remove(client, network).await;
    remove(client, group).await;
}

#[tokio::test]
async fn a_template_is_copied_and_instantiated() {
    let Cloud { client, name, .. } = &cloud();
    let image = image(client, name).await;
    let spec = small(name).disk(DiskSpec::image(image));
    let original = client.template_allocate(&spec.into()).await.unwrap();
    let copy = client
        .template_clone(original, &format!("{name}-copy"))
        .await
        .unwrap();
    remove(client, original).await;

    let own = format!("{name}-own");
    let options = InstantiateOptions::default().hold(true).persistent(true);
    let id = client
        .instantiate(copy, &VmSpec::new(&own).memory(16), options)
        .await
        .unwrap();
    let vm = until(client, id, |vm| vm.state() == VmState::Hold).await;
    assert_eq!((&vm.name, vm.cpu(), vm.memory()), (&own, 0.1, 16));
    let disk = vm.disk(DiskId::new(0)).unwrap();
    assert!(disk.is_persistent && disk.image_id != Some(image));

    terminate(client, id).await;
    remove(
        client,
        client.id_by_name::<kind::VmTemplate>(&own).await.unwrap(),
    )
    .await;
    remove(client, copy).await;
    for image in [disk.image_id.unwrap(), image] {
        remove(client, ready(client, image).await.id).await;
    }
}

#[tokio::test]
async fn devices_come_and_go() {
    let Cloud { client, name, .. } = &cloud();
    let network = network(client, name).await;
    let rule = text("RULE=[PROTOCOL=ALL, RULE_TYPE=INBOUND]").with("NAME", name);
    let group = client.security_group_allocate(&rule).await.unwrap();
    let vm = booted(client, &small(name)).await;
    let settled = || running(client, vm.id());

    vm.attach_disk(&DiskSpec::volatile(1)).await.unwrap();
    let disk = settled().await.attached_disks()[0].id;
    vm.resize_disk(disk, 2).await.unwrap();
    assert_eq!(settled().await.disk(disk).unwrap().size, 2);
    vm.detach_disk(disk).await.unwrap();
    assert_eq!(settled().await.disk(disk), None);

    vm.attach_nic(&NicSpec::network(network)).await.unwrap();
    let nic = settled().await.attached_nics()[0].id;
    let has_group = async || {
        settled()
            .await
            .nic(nic)
            .unwrap()
            .security_groups
            .contains(&group)
    };
    vm.attach_security_group(nic, group).await.unwrap();
    assert!(has_group().await);
    vm.detach_security_group(nic, group).await.unwrap();
    assert!(!has_group().await);
    let limits = Vector::new("NIC").with("INBOUND_AVG_BW", 100);
    client
        .vm_update_nic(vm.id(), nic.get(), &limits, UpdateMode::Merge)
        .await
        .unwrap();
    let updated = settled().await.nic(nic).unwrap();
    assert_eq!(updated.attributes.get("INBOUND_AVG_BW"), Some("100"));
    vm.detach_nic(nic).await.unwrap();
    assert_eq!(settled().await.nic(nic), None);

    vm.action(VmAction::PoweroffHard).await.unwrap();
    powered_off(client, vm.id()).await;
    vm.resize(ResizeOptions::default().cpu(0.2).vcpu(3).memory(16))
        .await
        .unwrap();
    let resized = powered_off(client, vm.id()).await;
    assert_eq!(
        (resized.cpu(), resized.vcpu(), resized.memory()),
        (0.2, 3, 16)
    );

    terminate(client, vm.id()).await;
    assert_eq!(vm.info().await.unwrap().state(), VmState::Done);
    remove(client, network).await;
    remove(client, group).await;
}

#[tokio::test]
async fn a_vm_has_snapshots() {
    let Cloud { client, name, .. } = &cloud();
    let vm = booted(client, &small(name)).await;
    let id = vm.create_snapshot("before").await.unwrap();
    let [snapshot] = running(client, vm.id())
        .await
        .snapshots()
        .try_into()
        .unwrap();
    assert_eq!((snapshot.id, &*snapshot.name), (id, "before"));
    // A reversion leaves no trace, but the server checks what it is given.
    assert!(
        vm.revert_snapshot(SnapshotId::new(9))
            .await
            .unwrap_err()
            .says("snapshot")
    );
    vm.revert_snapshot(id).await.unwrap();
    assert_eq!(running(client, vm.id()).await.snapshots().len(), 1);
    vm.delete_snapshot(id).await.unwrap();
    assert_eq!(running(client, vm.id()).await.snapshots(), []);
    terminate(client, vm.id()).await;
}

#[tokio::test]
async fn a_disk_has_snapshots_and_is_saved() {
    let Cloud { client, name, .. } = &cloud();
    let image = image(client, name).await;
    let spec = small(name)
        .disk(DiskSpec::swap(1))
        .disk(DiskSpec::image(image));
    let (vm, disk) = (booted(client, &spec).await, DiskId::new(1));
    vm.action(VmAction::PoweroffHard).await.unwrap();
    let snapshots = async || {
        let snapshots = powered_off(client, vm.id())
            .await
            .disk_snapshots(disk)
            .into_iter();
        let mark = |is_active| if is_active { "*" } else { "" };
        let names = snapshots.map(|snapshot| snapshot.name + mark(snapshot.is_active));
        names.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(snapshots().await, "");
    let first = vm.create_disk_snapshot(disk, "a").await.unwrap();
    assert_eq!(snapshots().await, "a*");
    let second = vm.create_disk_snapshot(disk, "b").await.unwrap();
    assert_eq!(snapshots().await, "a b*");
    vm.revert_disk_snapshot(disk, first).await.unwrap();
    assert_eq!(snapshots().await, "a* b");
    vm.rename_disk_snapshot(disk, first, "c").await.unwrap();
    vm.delete_disk_snapshot(disk, second).await.unwrap();
    assert_eq!(snapshots().await, "c*");

    let options = SaveDiskOptions::default().image_type(ImageType::Os);
    let missing = vm
        .save_disk(disk, "x", options.clone().snapshot(second))
        .await;
    assert!(missing.unwrap_err().says("snapshot"));
    let typed = vm
        .save_disk(disk, &format!("{name}-os"), options.snapshot(first))
        .await
        .unwrap();
    assert_eq!(ready(client, typed).await.image_type(), ImageType::Os);
    powered_off(client, vm.id()).await;
    let plain = client
        .vm_save_disk(vm.id(), 1, &format!("{name}-same"), None)
        .await
        .unwrap();
    let saved = ready(client, plain).await;
    assert_eq!(saved.image_type(), ImageType::Datablock);
    assert_eq!(saved.template.parsed("SAVED_VM_ID"), Some(vm.id()));

    terminate(client, powered_off(client, vm.id()).await.id).await;
    for image in [typed, plain, image] {
        remove(client, ready(client, image).await.id).await;
    }
}

#[tokio::test]
async fn a_vm_is_placed_moved_and_given_a_pci_device() {
    let Cloud { client, name, .. } = &cloud();
    let cluster = client.cluster_allocate(name).await.unwrap();
    let system = DatastoreId::new(0);
    let mut hosts = Vec::new();
    for number in 0..2 {
        let spec = HostSpec::new(&format!("{name}-{number}"), "kvm")
            .monitor("dummy")
            .cluster(cluster);
        let id = client.create_host(&spec).await.unwrap();
        let host = until(client, id, |host| {
            !host.state().is_init() && host.capacity().cpu > 0
        })
        .await;
        assert_eq!(
            (host.state(), host.cluster_id(), host.hypervisor()),
            (HostState::Monitored, Some(cluster), Some("kvm"))
        );
        // The scheduler must not put other tests' VMs here.
        let disable = [id.into(), 1.into()];
        client.raw_write("one.host.status", &disable).await.unwrap();
        hosts.push(id);
    }
    client.cluster_add_datastore(cluster, system).await.unwrap();

    let vm = client.vm(held(client, &small(name)).await);
    vm.deploy(hosts[0], DeployOptions::default().datastore(system))
        .await
        .unwrap();
    let placed = running(client, vm.id()).await;
    assert_eq!(placed.last_history().unwrap().datastore_id, Some(system));
    assert!(client.resizes_live(&placed).await.unwrap());
    let host = client.info(hosts[0]).await.unwrap();
    let capacity = host.capacity();
    assert_eq!(
        (
            host.vms(),
            capacity.allocated_cpu,
            capacity.allocated_memory
        ),
        (vec![vm.id()], 10, 8)
    );

    const LIVE_MIGRATE: &str = "2";
    vm.migrate(hosts[1], MigrateOptions::default().live(true))
        .await
        .unwrap();
    until(client, hosts[0], |host| host.vms().is_empty()).await;
    let moved = running(client, vm.id()).await;
    assert_eq!(moved.last_history().unwrap().host_id, hosts[1]);
    let history = vm.info().await.unwrap();
    assert_eq!(
        history.field("HISTORY_RECORDS/HISTORY/ACTION"),
        Some(LIVE_MIGRATE)
    );

    vm.action(VmAction::PoweroffHard).await.unwrap();
    powered_off(client, vm.id()).await;
    let too_much = ResizeOptions::default().memory(capacity.memory * 2);
    assert!(vm.resize(too_much.clone()).await.is_err());
    vm.resize(too_much.overcommit(true)).await.unwrap();
    assert_eq!(
        powered_off(client, vm.id()).await.memory(),
        capacity.memory * 2
    );
    vm.resize(ResizeOptions::default().memory(8)).await.unwrap();

    let address = host
        .field("HOST_SHARE/PCI_DEVICES/PCI/SHORT_ADDRESS")
        .unwrap();
    let device = Vector::new("PCI").with("SHORT_ADDRESS", address);
    client.vm_attach_pci(vm.id(), &device).await.unwrap();
    let attached = powered_off(client, vm.id()).await;
    let device = attached
        .template
        .vector("PCI")
        .unwrap()
        .parsed("PCI_ID")
        .unwrap();
    client.vm_detach_pci(vm.id(), device).await.unwrap();
    assert!(!powered_off(client, vm.id()).await.template.contains("PCI"));

    terminate(client, vm.id()).await;
    client
        .cluster_remove_datastore(cluster, system)
        .await
        .unwrap();
    assert_eq!(
        client
            .info(cluster)
            .await
            .unwrap()
            .ids::<kind::Datastore>("DATASTORES"),
        []
    );
    for host in hosts {
        until(client, host, |host| host.vms().is_empty()).await;
        remove(client, host).await;
    }
    remove(client, cluster).await;
}

#[tokio::test]
async fn a_vm_is_backed_up() {
    let Cloud { client, name, .. } = &cloud();
    let template = text("TYPE=BACKUP_DS DS_MAD=dummy TM_MAD=-").with("NAME", name);
    let datastore = client.datastore_allocate(&template, None).await.unwrap();
    until(client, datastore, |datastore| {
        datastore.parsed("FREE_MB") > Some(0_u64)
    })
    .await;
    let image = image(client, name).await;
    let vm = booted(client, &small(name).disk(DiskSpec::image(image))).await;
    vm.backup(datastore, BackupOptions::default())
        .await
        .unwrap();
    let backups = running(client, vm.id()).await.ids("BACKUPS/BACKUP_IDS");
    let backup = ready(client, backups[0]).await;
    assert_eq!(
        (backup.image_type(), backup.datastore_id()),
        (ImageType::Backup, Some(datastore))
    );

    terminate(client, vm.id()).await;
    client.image_force_delete(backup.id).await.unwrap();
    until_gone(client, backup.id).await;
    remove(client, ready(client, image).await.id).await;
    remove(client, datastore).await;
}

#[tokio::test]
async fn a_vm_has_a_schedule_and_a_group() {
    let Cloud { client, name, .. } = &cloud();
    let id = held(client, &small(name)).await;
    let vector = async |name| {
        client
            .info(id)
            .await
            .unwrap()
            .template
            .vector(name)
            .cloned()
    };
    let action = Vector::new("SCHED_ACTION")
        .with("ACTION", "stop")
        .with("TIME", 4_000_000_000_u64);
    let number = client.vm_add_scheduled_action(id, &action).await.unwrap();
    client
        .vm_update_scheduled_action(id, number, &action.with("ACTION", "suspend"))
        .await
        .unwrap();
    assert_eq!(
        vector("SCHED_ACTION").await.unwrap().get("ACTION"),
        Some("suspend")
    );
    client.vm_delete_scheduled_action(id, number).await.unwrap();
    assert_eq!(vector("SCHED_ACTION").await, None);

    let group = client
        .vm_group_allocate(&text("ROLE=[NAME=web]").with("NAME", name))
        .await
        .unwrap();
    let role = |name| Vector::new("ROLE").with("NAME", name);
    let roles = async || {
        let group = client.info(group).await.unwrap();
        let names = group
            .xml()
            .all("ROLES/ROLE")
            .filter_map(|role| role.field("NAME"));
        names.collect::<Vec<_>>().join(" ")
    };
    client.vm_group_add_role(group, &role("db")).await.unwrap();
    client
        .vm_group_update_role(group, 1, &role("cache"))
        .await
        .unwrap();
    assert_eq!(roles().await, "web cache");
    client.vm_group_delete_role(group, 0).await.unwrap();
    assert_eq!(roles().await, "cache");

    // OpenNebula 6.10 lacks these calls, and says so with the fault for an unknown method.
    let joined = client.vm_join_group(id, group, "cache").await;
    if client.version().await.unwrap() >= Version::new(7, 0) {
        joined.unwrap();
        assert_eq!(
            vector("VMGROUP").await.unwrap().parsed("VMGROUP_ID"),
            Some(group)
        );
        client.vm_leave_group(id).await.unwrap();
    } else {
        assert_eq!(joined.unwrap_err().code(), Some(-506));
    }
    assert_eq!(vector("VMGROUP").await, None);
    terminate(client, id).await;
    remove(client, group).await;
}

#[tokio::test]
async fn the_scheduler_says_why_a_vm_is_not_placed() {
    let Cloud { client, name, .. } = &cloud();
    let spec = small(name).host_requirements("ID = 999999");
    let id = client
        .create_vm(&spec, CreateVmOptions::default())
        .await
        .unwrap();
    let vm = until(client, id, |vm| vm.scheduler_message().is_some()).await;
    assert_eq!(vm.state(), VmState::Pending);
    terminate(client, id).await;
}

/// What no dummy driver shows is checked on the wire.
#[tokio::test]
async fn options_reach_their_places() {
    let mock = mock::Mock::start(|_| mock::ok(1));
    let client = mock.client();
    let (vm, datastore) = (client.vm(VmId::new(7)), DatastoreId::new(100));
    vm.backup(datastore, BackupOptions::default().reset(true))
        .await
        .unwrap();
    vm.migrate(
        HostId::new(2),
        MigrateOptions::default().datastore(datastore),
    )
    .await
    .unwrap();
    vm.revert_snapshot(SnapshotId::new(3)).await.unwrap();
    client
        .security_group_commit(SecurityGroupId::new(5), true)
        .await
        .unwrap();
    let sent = mock
        .calls()
        .into_iter()
        .map(|call| format!("{} {}", call.method, call.params.join(" ")));
    assert_eq!(
        sent.collect::<Vec<_>>(),
        [
            "one.vm.backup 7 100 1",
            "one.vm.migrate 7 2 0 1 100 0",
            "one.vm.snapshotrevert 7 3",
            "one.secgroup.commit 5 1"
        ]
    );
}
