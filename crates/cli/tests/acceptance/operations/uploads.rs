//! Images from the machine that runs Terraform. A dummy driver fetches nothing, and the sandbox does.

use std::fs;
use std::net::{TcpListener, TcpStream};

use opennebula_client::kind::Image;

use crate::machines::resource;
use crate::rig::{Case, Workspace};

const FILE: &str = "opennebula_image.file";
/// Of `abc`.
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn script(name: &str, lines: &str) -> String {
    resource(
        "image",
        name,
        &format!(r#"datastore_id = 2; type = "CONTEXT"; {lines}"#),
    )
}

for_both_roles!(only_another_content_replaces_an_upload);

fn only_another_content_replaces_an_upload(case: &Case) {
    let from = |path: &str| script("file", &format!("source_file = {path:?}"));
    fs::write(case.path().join("a.sh"), "abc").unwrap();
    case.apply(&from("a.sh"));
    let first = case.object::<Image>(FILE);
    assert_eq!(
        (
            &case.state(FILE)["source_sha256"],
            &case.state(FILE)["path"]
        ),
        (&SHA256.into(), &"".into())
    );

    fs::rename(case.path().join("a.sh"), case.path().join("b ż.sh")).unwrap();
    case.try_apply(&from("a.sh"))
        .succeeded()
        .assert_warning(&["cannot be compared", "a.sh"]);
    case.run(&["apply", "-auto-approve", &format!("-replace={FILE}")])
        .failed()
        .assert_error(&["cannot be replaced"]);
    for same in [
        from("b ż.sh"),
        script("file", r#"content = "abc""#),
        script("file", r#"content_base64 = "YWJj""#),
    ] {
        case.apply(&same);
        assert_eq!(case.id(FILE), first.id);
    }
    case.apply(&script("file", r#"content = "abc""#));
    let longer = case.apply(&script("file", r#"content = "abc\n""#));
    assert_eq!(longer.changes()[FILE], "replace");
    fs::write(case.path().join("b ż.sh"), "abd").unwrap();
    assert_eq!(case.apply(&from("b ż.sh")).changes()[FILE], "replace");
}

#[test]
fn an_imported_image_is_kept_and_later_changes_are_noticed() {
    let case = Case::new();
    case.forgo_round_trips();
    case.apply(
        &(script("file", r#"content = "abc""#) + &script("old", r#"path = "/var/tmp/old""#)),
    );
    let elsewhere = Workspace::new(&case.cloud);
    let config = |text: &str| {
        let one = |name: &str| {
            let id = case.id::<Image>(&format!("opennebula_image.{name}"));
            format!("import {{\nto = opennebula_image.{name}\nid = \"{id}\"\n}}\n")
                + &script(name, &format!("content = {text:?}"))
        };
        one("file") + &one("old")
    };
    let adopted = elsewhere.apply(&config("abc"));
    assert!(
        adopted
            .changes()
            .values()
            .all(|action| *action != "replace"),
        "{adopted}"
    );
    let changes = elsewhere.plan(&config("abd")).report;
    assert_eq!(
        Vec::from_iter(changes.changes().into_values()),
        ["replace"; 2]
    );
}

#[test]
fn a_persistent_upload_gets_its_size_and_is_never_overwritten_by_an_edit() {
    let case = Case::new();
    let config = |text: &str, round: u8| {
        let lines = "datastore_id = 1; persistent = true; size = 2048; content = terraform_data.text.output";
        format!(
            "resource \"terraform_data\" \"text\" {{\ninput = {text:?}\ntriggers_replace = {round}\n}}\n"
        ) + &resource("image", "file", lines)
    };
    case.apply(&config("abc", 1));
    let image = case.object::<Image>(FILE);
    assert_eq!(image.size(), 2048);
    case.apply(&config("abc", 2));
    case.apply_fails(&config("abd", 2))
        .assert_error(&["is persistent", "-replace"]);
    case.update_is_refused(&config("abd", 2));
    case.apply(&resource(
        "image",
        "file",
        "datastore_id = 1; persistent = true; size = 2048",
    ));
    assert_eq!(case.id(FILE), image.id);
}

#[test]
fn what_cannot_be_sent_is_named() {
    let case = Case::new();
    fs::write(case.path().join("empty"), "").unwrap();
    let names = ["empty", "missing", "."];
    let all = names
        .iter()
        .enumerate()
        .map(|(n, path)| script(&format!("f{n}"), &format!("source_file = {path:?}")));
    case.apply_fails(&String::from_iter(all))
        .assert_error(&["f0", "is empty"])
        .assert_error(&["f1", "cannot be read", "No such file"])
        .assert_error(&["f2", "not a plain file"]);
    case.plan(&script("file", r#"path = "files/init.sh""#))
        .report
        .assert_warning(&["`path` is relative", "source_file"]);
    case.set_env("OPENNEBULA_UPLOAD_LISTEN", Some("8099"));
    case.plan_fails(&script("file", r#"content = "abc""#))
        .assert_error(&["Invalid upload_listen"]);
}

#[test]
fn sandbox_only_uploads_share_a_fixed_port_which_is_closed_afterwards() {
    let case = Case::new();
    let free = || {
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    };
    let (listen, astray) = (free(), free());
    case.set_env("OPENNEBULA_UPLOAD_LISTEN", Some(&listen.to_string()));
    case.set_env("OPENNEBULA_UPLOAD_ADDRESS", Some(&astray.to_string()));
    fs::write(case.path().join("big"), vec![7; (2 << 20) + 1]).unwrap();
    let config = script("file", r#"source_file = "big""#) + &script("other", r#"content = "abc""#);
    case.apply_fails(&config).assert_error(&[
        "never connected",
        &astray.to_string(),
        "upload_listen",
    ]);

    case.set_env("OPENNEBULA_UPLOAD_ADDRESS", None);
    case.cloud.lose_reply("one.image.allocate");
    case.apply(&config);
    assert_eq!(case.object::<Image>(FILE).size(), 3);
    assert!(TcpStream::connect(listen).is_err());
}
