//! Filters and pages.

use opennebula_client::*;

use crate::{cloud::*, mock::*};

fn all() -> PoolFilter {
    PoolFilter::default()
}

/// Checks both forms of the listing, among the VMs called `name`.
async fn assert_lists(client: &Client, name: &str, filter: PoolFilter, expected: &[VmId]) {
    let short = client.vm_summaries(&filter).await.unwrap().into_iter();
    let short: Vec<_> = short.filter(|vm| vm.name == name).map(|vm| vm.id).collect();
    let long = client.list::<kind::Vm>(&filter).await.unwrap().into_iter();
    let long: Vec<_> = long.filter(|vm| vm.name == name).map(|vm| vm.id).collect();
    assert_eq!((&*short, &*long), (expected, expected), "{filter:?}");
}

#[tokio::test]
async fn vms_are_listed_by_owner_id_and_state() {
    let Cloud { client, name, .. } = &cloud();
    let users = GroupId::new(1);
    let user = client
        .user_allocate(name, "x", "core", &[users])
        .await
        .unwrap();
    let network = network(client, name).await;
    let mine = booted(client, &small(name).nic(NicSpec::network(network)))
        .await
        .id();
    let (in_group, foreign) = (
        held(client, &small(name)).await,
        held(client, &small(name)).await,
    );
    client.chown(in_group, Some(user), None).await.unwrap();
    client
        .chown(foreign, Some(user), Some(users))
        .await
        .unwrap();

    for (filter, expected) in [
        (all().mine().all(), &[mine, in_group, foreign][..]),
        (all().mine(), &[mine]),
        (all().group(), &[mine, in_group]),
        (all().mine_or_groups(), &[mine, in_group]),
        (all().user(user), &[in_group, foreign]),
        (all().ids(in_group.get()..), &[in_group, foreign]),
        (all().ids(..in_group.get()), &[mine]),
        (all().ids(in_group.get()..=in_group.get()), &[in_group]),
        (all().ids(..0), &[]),
        (all().ids(u32::MAX..), &[]),
        (all().state(VmState::Hold).group(), &[in_group]),
        (all().user(user).page(0, 1), &[foreign]),
        (all().user(user).page(1, 5), &[in_group]),
    ] {
        assert_lists(client, name, filter, expected).await;
    }
    let just_mine = all().ids(mine.get()..=mine.get());
    let [summary] = client
        .vm_summaries(&just_mine)
        .await
        .unwrap()
        .try_into()
        .unwrap();
    assert_eq!(
        (summary.state, summary.lcm_state),
        (VmState::Active, LcmState::Running)
    );
    assert_eq!(summary.owner.unwrap().uname, client.username());
    assert_eq!(summary.host_id, Some(HostId::new(0)));
    assert_eq!(summary.ips, [std::net::Ipv4Addr::new(10, 77, 0, 1)]);

    for id in [mine, in_group, foreign] {
        terminate(client, id).await;
    }
    assert_lists(client, name, just_mine.clone(), &[]).await;
    assert_lists(client, name, just_mine.including_done(), &[mine]).await;
    remove(client, network).await;
    remove(client, user).await;
}

#[tokio::test]
async fn pages_give_each_object_once_though_the_pool_grows() {
    let Cloud { client, name, .. } = &cloud();
    let user = client.user_allocate(name, "x", "core", &[]).await.unwrap();
    let theirs = signed_in_as(client, name, "x");
    let add = async |number| {
        let template = Template::new().with("NAME", format!("{name}-{number}"));
        theirs.template_allocate(&template).await.unwrap()
    };
    let mut ids = Vec::new();
    for number in 0..5 {
        ids.push(add(number).await);
    }

    let mut pages = client.pages::<kind::VmTemplate>(&all().user(user), 2);
    let mut seen = Vec::new();
    while let Some(page) = pages.next().await.unwrap() {
        seen.push(page.iter().map(|template| template.id).collect::<Vec<_>>());
        if seen.len() == 1 {
            ids.push(add(5).await);
        }
    }
    assert_eq!(seen, [&ids[3..5], &ids[2..3], &ids[..2]]);

    let fresh = theirs.fresh_pool::<kind::VmTemplate>().await.unwrap();
    assert!(
        ids.iter()
            .all(|id| fresh.iter().any(|template| template.id == *id))
    );
    for id in ids {
        remove(client, id).await;
    }
    remove(client, user).await;
}

#[tokio::test]
async fn summaries_use_the_short_listing_and_are_never_cached() {
    let mock = Mock::start(|_| ok(format!("<VM_POOL>{}</VM_POOL>", vm(7, ""))));
    let client = mock.client();
    for _ in 0..2 {
        assert_eq!(
            client.vm_summaries(&all().mine()).await.unwrap()[0]
                .id
                .get(),
            7
        );
    }
    assert_eq!(mock.count("one.vmpool.info"), 2);
    assert_eq!(mock.calls()[0].params, ["-3", "-1", "-1", "-1"]);
}

#[tokio::test]
async fn a_filter_that_the_server_would_ignore_is_refused() {
    let mock = Mock::start(|_| ok("<ANY_POOL/>"));
    let client = mock.client();
    for error in [
        client.list::<kind::Host>(&all().mine()).await.err(),
        client
            .list::<kind::Image>(&all().state(VmState::Hold))
            .await
            .err(),
        client
            .list::<kind::Image>(&all().ids(1..).page(0, 5))
            .await
            .err(),
        client.pages::<kind::Image>(&all(), 0).next().await.err(),
        client.accounting(&all().ids(1..), ..).await.err(),
        client.vm_pool_monitoring(&all().page(0, 5)).await.err(),
    ] {
        assert!(matches!(error, Some(Error::Invalid(_))), "{error:?}");
    }
    assert_eq!(mock.calls().len(), 0);
}
