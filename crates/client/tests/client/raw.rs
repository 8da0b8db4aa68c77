//! Calls that have no method of their own.

use opennebula_client::*;

use crate::{cloud::*, mock::*};

#[tokio::test]
async fn a_raw_write_is_seen_by_every_kind_of_read() {
    let Cloud { client, name, .. } = &cloud();
    client.pool::<kind::User>().await.unwrap();
    let params = [
        name.clone().into(),
        "<&>".into(),
        "core".into(),
        vec![1].into(),
    ];
    let id = client
        .raw_write("one.user.allocate", &params)
        .await
        .unwrap();
    let id: UserId = id.parse().unwrap();
    assert_eq!(client.pooled(id).await.unwrap().name, *name);

    let params = [id.into(), text("A=1").into(), 1.into()];
    client.raw_write("one.user.update", &params).await.unwrap();
    let user = client
        .raw_read("one.user.info", &[id.into(), false.into()])
        .await;
    let user: Element = user.unwrap().parse().unwrap();
    assert_eq!(user.field("TEMPLATE/A"), Some("1"));
    assert_eq!(user.ids("GROUPS"), [GroupId::new(1)]);
    assert_eq!(user.child("GROUPS").unwrap().children().len(), 1);
    assert_eq!(
        signed_in_as(client, name, "<&>").whoami().await.unwrap().id,
        id
    );
    remove(client, id).await;
}

#[tokio::test]
async fn only_a_raw_read_is_repeated_after_a_loss() {
    let mock = Mock::start(|call| match call.number {
        1 => ok("answer"),
        _ => Reply::HangUp,
    });
    let client = mock.client();
    assert_eq!(client.raw_read("one.x", &[]).await.unwrap(), "answer");
    let error = client.raw_write("one.y", &[]).await.unwrap_err();
    assert!(error.is_outcome_unknown());
    assert_eq!((mock.count("one.x"), mock.count("one.y")), (2, 1));
}

#[tokio::test]
async fn what_cannot_be_encoded_is_not_sent() {
    let mock = Mock::start(|_| ok(0));
    for (method, param) in [
        ("", Param::from(1)),
        ("one.<x>", 1.into()),
        ("one.x", u32::MAX.into()),
        ("one.x", "\u{1}".into()),
    ] {
        let error = mock.client().raw_write(method, &[param]).await.unwrap_err();
        assert!(matches!(error, Error::Invalid(_)), "{error}");
    }
    assert_eq!(mock.calls().len(), 0);
    assert!(!format!("{:?}", Param::from(PASSWORD)).contains("hunter2"));
    assert!("<A>".parse::<Element>().is_err());
}
