//! Users, groups, quotas, virtual data centers and ACL rules.

use opennebula_client::*;

use crate::cloud::*;

const USERS: GroupId = GroupId::new(1);

#[tokio::test]
async fn a_user_signs_in_with_a_password_or_a_token() {
    let Cloud { client, name, .. } = &cloud();
    let id = client
        .user_allocate(name, "first", "core", &[USERS])
        .await
        .unwrap();
    let is_accepted = async |password| match signed_in_as(client, name, password).whoami().await {
        Ok(user) => user.id == id,
        Err(error) if error.is_unauthenticated() => false,
        Err(error) => panic!("{error}"),
    };
    client.user_set_password(id, "second").await.unwrap();
    assert!(is_accepted("second").await && !is_accepted("first").await);

    let theirs = signed_in_as(client, name, "second");
    theirs
        .login_token_add(name, "token", 600, None)
        .await
        .unwrap();
    assert!(is_accepted("token").await);
    for _ in 0..2 {
        client.login_token_revoke(name, "token").await.unwrap();
    }
    assert_eq!(
        client.info(id).await.unwrap().field("LOGIN_TOKEN/TOKEN"),
        None
    );

    client.user_set_driver(id, "public", "").await.unwrap();
    assert_eq!(
        client.info(id).await.unwrap().field("AUTH_DRIVER"),
        Some("public")
    );
    remove(client, id).await;
}

#[tokio::test]
async fn a_group_has_members_administrators_and_quotas() {
    let Cloud { client, name, .. } = &cloud();
    let group = client.group_allocate(name).await.unwrap();
    let user = client
        .user_allocate(name, "x", "core", &[USERS])
        .await
        .unwrap();
    let listed = async |list| client.info(group).await.unwrap().ids::<kind::User>(list);
    for _ in 0..2 {
        client.user_add_group(user, group).await.unwrap();
        client.group_add_admin(group, user).await.unwrap();
    }
    assert_eq!(
        (listed("USERS").await, listed("ADMINS").await),
        (vec![user], vec![user])
    );
    for _ in 0..2 {
        client.group_remove_admin(group, user).await.unwrap();
    }
    assert_eq!(listed("ADMINS").await, []);
    for _ in 0..2 {
        client.user_remove_group(user, group).await.unwrap();
    }
    assert_eq!(listed("USERS").await, []);

    client.set_quotas(user, &text("VM=[VMS=0]")).await.unwrap();
    let (theirs, spec) = (signed_in_as(client, name, "x"), small(name));
    let refused = theirs.create_vm(&spec, CreateVmOptions::default()).await;
    assert!(refused.unwrap_err().is_over_quota());

    client.user_set_primary_group(user, group).await.unwrap();
    assert_eq!(client.info(user).await.unwrap().parsed("GID"), Some(group));
    remove(client, user).await;
    remove(client, group).await;
}

#[tokio::test]
async fn a_virtual_data_center_has_groups_and_grants() {
    let Cloud { client, name, .. } = &cloud();
    let group = client.group_allocate(name).await.unwrap();
    let id = client
        .vdc_allocate(&Template::new().with("NAME", name))
        .await
        .unwrap();
    let grants = VdcResource::ALL.map(|resource| VdcGrant {
        zone: ZoneId::new(0),
        resource,
        id: VdcGrant::EVERY,
    });
    for _ in 0..2 {
        client.vdc_add_group(id, group).await.unwrap();
        for grant in grants {
            client.vdc_grant(id, grant).await.unwrap();
        }
    }
    let vdc = client.info(id).await.unwrap();
    assert_eq!(
        (vdc.ids("GROUPS"), vdc.grants()),
        (vec![group], grants.into())
    );
    for _ in 0..2 {
        client.vdc_remove_group(id, group).await.unwrap();
        for grant in grants {
            client.vdc_revoke(id, grant).await.unwrap();
        }
    }
    let vdc = client.info(id).await.unwrap();
    assert!(vdc.ids::<kind::Group>("GROUPS").is_empty() && vdc.grants().is_empty());
    remove(client, id).await;
    remove(client, group).await;
}

#[tokio::test]
async fn an_acl_rule_is_added_and_deleted() {
    const ONE_ID: u64 = 1 << 32;
    const VMS: u64 = 1 << 36;
    let Cloud { client, .. } = &cloud();
    let nobody = fastrand::u64(1_000_000..2_000_000);
    let rule = AclRule {
        user: ONE_ID | nobody,
        resource: VMS | ONE_ID | nobody,
        rights: 1,
        zone: None,
    };
    let id = client.acl_add(rule).await.unwrap();
    assert!(rule.describes(&client.acl_rules().await.unwrap()[&id]));
    for _ in 0..2 {
        client.acl_delete(id).await.unwrap();
    }
    let rules = client.acl_rules().await.unwrap();
    assert!(!rules.values().any(|held| rule.describes(held)));
}
