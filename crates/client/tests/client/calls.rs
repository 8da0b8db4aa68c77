//! The calls, against the sandbox or, with `ACCEPTANCE_LIVE` set, a real cloud.

use opennebula_client::*;

use crate::cloud::*;

#[tokio::test]
async fn the_server_says_who_and_what_it_is() {
    let Cloud { client, .. } = &cloud();
    assert!(client.version().await.unwrap() >= Version::new(6, 10));
    assert_eq!(client.whoami().await.unwrap().name, client.username());
    assert_eq!(
        client.in_zone("0").await.unwrap().settings().endpoint,
        client.settings().endpoint
    );
    macro_rules! each_pool {
        ($($kind:ident)*) => {$(client.pool::<kind::$kind>().await.unwrap();)*};
    }
    each_pool!(Appliance BackupJob Cluster Datastore Group Hook Host Image Marketplace Network NetworkTemplate);
    each_pool!(Router SecurityGroup User Vdc Vm VmGroup VmTemplate Zone);

    let credentials = Credentials::new(client.username(), "wrong");
    let stranger = Client::new(Settings {
        credentials,
        ..client.settings().clone()
    });
    assert!(
        stranger
            .find(VmId::new(0))
            .await
            .unwrap_err()
            .is_unauthenticated()
    );
}

#[tokio::test]
async fn text_stays_text_in_both_syntaxes() {
    let Cloud { client, name, .. } = &cloud();
    let pieces = [
        "\"",
        "\\",
        "]",
        "[",
        "] ]>",
        "<A>",
        "</X>",
        "&amp;",
        "<![CDATA[",
        ",B=1",
        "#",
        "\n",
        "\t",
        "ż日",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut value = || {
        format!(
            "a{}z",
            (0..6)
                .map(|_| random.choice(pieces).unwrap())
                .collect::<String>()
        )
    };
    let mut sent: Template = (10..50)
        .map(|number| (format!("K{number}"), value()))
        .collect();
    sent.push(Vector::new("V").with("X", value()).with("Y", value()));

    let id = client
        .template_allocate(&text("CPU=0.1 MEMORY=8 DISK=[TYPE=swap, SIZE=1]").with("NAME", name))
        .await
        .unwrap();
    for clear_disks in [false, true] {
        let mut extra = sent.clone();
        if clear_disks {
            extra.clear("DISK");
        }
        let vm = client
            .template_instantiate(id, name, true, &extra, false)
            .await
            .unwrap();
        let vm = client.info(vm).await.unwrap();
        terminate(client, vm.id).await;
        assert_eq!(vm.editable(), sent);
        assert_eq!(vm.disks().count(), usize::from(!clear_disks));
    }
    remove(client, id).await;
}

#[tokio::test]
async fn the_writes_that_are_retried_can_be_repeated() {
    let Cloud { client, name, .. } = &cloud();
    let template = text("TYPE=DATABLOCK SIZE=1").with("NAME", format!("{name}-first"));
    let id = client
        .image_allocate(&template, DatastoreId::new(1))
        .await
        .unwrap();
    until(client, id, |image| image.state() == ImageState::Ready).await;
    macro_rules! twice {
        ($($write:expr;)*) => {$($write.await.unwrap(); $write.await.unwrap();)*};
    }
    let tags = text("A=1");
    twice! {
        client.rename(id, name);
        client.update(id, &tags, UpdateMode::Replace);
        client.chmod(id, "642".parse().unwrap());
        client.chown(id, None, Some(GroupId::new(1)));
        client.image_set_type(id, ImageType::Os);
        client.image_set_persistent(id, true);
        client.image_enable(id, false);
        client.image_enable(id, true);
        client.lock(id, LockLevel::Manage);
    }
    let image = client
        .info(client.id_by_name::<kind::Image>(name).await.unwrap())
        .await
        .unwrap();
    assert_eq!(
        (image.image_type(), image.is_persistent(), image.size()),
        (ImageType::Os, true, 1)
    );
    assert_eq!(
        (image.lock, image.template),
        (Some(LockLevel::Manage), tags)
    );
    assert_eq!(
        (
            image.permissions.unwrap().to_string(),
            image.owner.unwrap().gid
        ),
        ("642".into(), GroupId::new(1))
    );
    assert!(client.delete(id).await.unwrap_err().is_locked());
    client.unlock(id).await.unwrap();

    assert!(
        client
            .image_clone(id, name, None)
            .await
            .unwrap_err()
            .is_name_taken()
    );
    let copy = client
        .image_clone(id, &format!("{name}-copy"), None)
        .await
        .unwrap();
    for image in [copy, id] {
        until(client, image, |image| image.state() == ImageState::Ready).await;
        remove(client, image).await;
    }
}

#[tokio::test]
async fn ranges_show_who_holds_their_addresses() {
    let Cloud { client, name, .. } = &cloud();
    let id = network(client, name).await;
    let range = Vector::new("AR")
        .with("TYPE", "IP6_STATIC")
        .with("IP6", "fd77::1")
        .with("PREFIX_LENGTH", 64);
    client
        .network_add_range(id, &range.clone().with("SIZE", 4))
        .await
        .unwrap();
    client
        .network_update_range(id, &range.with("AR_ID", 1).with("SIZE", 8))
        .await
        .unwrap();
    client.network_hold(id, "fd77::2", Some(1)).await.unwrap();
    let reservation = client
        .network_reserve(
            id,
            &text("SIZE=1 AR_ID=0").with("NAME", format!("{name}-part")),
        )
        .await
        .unwrap();

    let [first, second] = client.info(id).await.unwrap().ranges().try_into().unwrap();
    assert_eq!(
        (first.used_leases, first.leases[0].holder),
        (1, Holder::Network(reservation))
    );
    assert_eq!(
        (second.leases[0].holder, second.leases[0].ip6.as_deref()),
        (Holder::Hold, Some("fd77::2"))
    );
    assert_eq!(second.attributes.get("SIZE"), Some("8"));
    assert_eq!(client.info(reservation).await.unwrap().parent(), Some(id));

    until(client, reservation, |part| {
        part.state() == NetworkState::Ready
    })
    .await;
    client.network_free_range(reservation, 0).await.unwrap();
    remove(client, reservation).await;
    client.network_release(id, "fd77::2", None).await.unwrap();
    client.network_remove_range(id, 1).await.unwrap();
    client
        .cluster_remove_network(ClusterId::new(0), id)
        .await
        .unwrap();
    assert_eq!(client.info(id).await.unwrap().clusters(), []);
    client
        .cluster_add_network(ClusterId::new(0), id)
        .await
        .unwrap();
    remove(client, id).await;
}

#[tokio::test]
async fn a_running_vm_gets_a_nic_and_a_security_group() {
    let Cloud { client, name, .. } = &cloud();
    let network = network(client, name).await;
    let rule = text("RULE=[PROTOCOL=ALL, RULE_TYPE=INBOUND]").with("NAME", name);
    let group = client.security_group_allocate(&rule).await.unwrap();
    let id = client
        .vm_allocate(&text("CPU=0.1 MEMORY=8").with("NAME", name), false)
        .await
        .unwrap();
    let running = || until(client, id, Object::<kind::Vm>::is_running);
    running().await;

    client
        .vm_attach_nic(id, &Vector::new("NIC").with("NETWORK_ID", network))
        .await
        .unwrap();
    running().await;
    assert_eq!(
        client.info(network).await.unwrap().range(0).unwrap().leases[0].holder,
        Holder::Vm(id)
    );
    client.vm_attach_security_group(id, 0, group).await.unwrap();
    until(client, group, |group| group.vms() == [id]).await;
    client.security_group_commit(group, false).await.unwrap();
    client.vm_detach_security_group(id, 0, group).await.unwrap();
    client.vm_detach_nic(id, 0).await.unwrap();
    assert_eq!(running().await.nics().count(), 0);

    terminate(client, id).await;
    remove(client, group).await;
    remove(client, network).await;
}

#[tokio::test]
async fn a_running_vm_is_changed() {
    let Cloud { client, name, .. } = &cloud();
    let id = client
        .vm_allocate(
            &text("CPU=0.1 MEMORY=8 CONTEXT=[A=1]").with("NAME", name),
            false,
        )
        .await
        .unwrap();
    let running = || until(client, id, Object::<kind::Vm>::is_running);
    assert!(running().await.last_history().is_some());
    assert!(
        client
            .vm_action(id, VmAction::Resume)
            .await
            .unwrap_err()
            .is_wrong_state()
    );

    client
        .vm_attach_disk(id, &Vector::new("DISK").with("TYPE", "fs").with("SIZE", 1))
        .await
        .unwrap();
    let disk = running()
        .await
        .disks()
        .next()
        .unwrap()
        .parsed("DISK_ID")
        .unwrap();
    client.vm_resize_disk(id, disk, 2).await.unwrap();
    assert_eq!(
        running().await.disks().next().unwrap().get("SIZE"),
        Some("2")
    );
    client.vm_detach_disk(id, disk).await.unwrap();
    assert_eq!(running().await.disks().count(), 0);

    client
        .vm_update_conf(id, &text("CONTEXT=[A=2]"), UpdateMode::Merge)
        .await
        .unwrap();
    assert_eq!(
        running().await.template.vector("CONTEXT").unwrap().get("A"),
        Some("2")
    );
    client.vm_action(id, VmAction::PoweroffHard).await.unwrap();
    until(client, id, |vm| vm.state() == VmState::Poweroff).await;
    client
        .vm_resize(id, &text("MEMORY=16"), true)
        .await
        .unwrap();
    until(client, id, |vm| {
        vm.is_stable() && vm.template.get("MEMORY") == Some("16")
    })
    .await;

    client.vm_recover(id, Recovery::Delete).await.unwrap();
    until_gone(client, id).await;
}

#[tokio::test]
async fn a_batch_says_what_each_vms_own_info_does() {
    let Cloud { client, name, .. } = &cloud();
    let template = text("CPU=0.1 MEMORY=8 CONTEXT=[PASSWORD=x] TAG=1").with("NAME", name);
    let (plain, scheduled) = tokio::try_join!(
        client.vm_allocate(&template, true),
        client.vm_allocate(&template, true)
    )
    .unwrap();
    let action = Vector::new("SCHED_ACTION")
        .with("ACTION", "stop")
        .with("TIME", 4_000_000_000_u64);
    client
        .vm_add_scheduled_action(scheduled, &action)
        .await
        .unwrap();

    let batch = tokio::try_join!(
        client.find(plain),
        client.find(scheduled),
        client.find(VmId::new(2_000_000_000))
    )
    .unwrap();
    assert!(batch.2.is_none());
    assert!(batch.1.as_ref().unwrap().template.contains("SCHED_ACTION"));
    for vm in [batch.0.unwrap(), batch.1.unwrap()] {
        let alone = client.info(vm.id).await.unwrap();
        assert_eq!(
            (&vm.template, vm.user_template(), vm.permissions),
            (&alone.template, alone.user_template(), alone.permissions)
        );
        terminate(client, vm.id).await;
    }
}
