//! Passwords, memberships and the user's template.

use base64::prelude::{BASE64_STANDARD, Engine};
use opennebula_client::kind::{Group, User};
use opennebula_client::{GroupId, UserId};
use serde_json::json;

use super::can_log_in;
use crate::rig::Case;

const ANN: &str = "opennebula_user.ann";

fn ann(arguments: &str) -> String {
    format!("resource \"opennebula_user\" \"ann\" {{\nname = \"acc-ann\"\n{arguments}\n}}\n")
}

fn ordinary(arguments: &str) -> String {
    ann(&format!("primary_group = 1\n{arguments}"))
}

fn new_token(case: &Case) -> String {
    case.cloud
        .rpc("one.user.login", json!([case.name("ann"), "", 3600, 1]))
}

#[test]
fn a_password_is_sent_only_when_it_differs() {
    let case = Case::new();
    case.apply(&ordinary(
        "password = \"first\"\ntags = { team = \"web\", ssh_passphrase = \"hidden\" }",
    ));
    let (made, token) = (case.object::<User>(ANN), new_token(&case));
    case.cloud.rpc(
        "one.user.update",
        json!([made.id, "SSH_PRIVATE_KEY=key", 1]),
    );

    // Dropping a tag takes a replacing update.
    let config = ordinary("password = \"first\"\ntags = { ssh_passphrase = \"hidden\" }");
    case.apply(&config);
    let template = case.object::<User>(ANN).template;
    let held = [
        "TEAM",
        "SSH_PRIVATE_KEY",
        "SSH_PASSPHRASE",
        "TOKEN_PASSWORD",
    ]
    .map(|key| template.get(key));
    let token_password = made.template.get("TOKEN_PASSWORD").unwrap();
    assert_eq!(
        held,
        [None, Some("key"), Some("hidden"), Some(token_password)]
    );
    assert!(can_log_in(&case, "ann", &token));

    case.cloud
        .rpc("one.user.passwd", json!([made.id, "changed-by-hand"]));
    assert_eq!(case.apply(&config).changes(), [(ANN, "update")].into());
    assert!(can_log_in(&case, "ann", "first"));

    // A driver that keeps the password in clear, and back.
    case.cloud
        .rpc("one.user.chauth", json!([made.id, "public", "first"]));
    case.update_is_refused(&ordinary(""))
        .assert_error(&["core driver needs a password"]);
    case.apply(&config);
    assert!(can_log_in(&case, "ann", "first"));
}

#[test]
fn needs_write_only_a_password_reaches_the_server_and_nothing_else() {
    let case = Case::new();
    let config = |version: u32, tag: &str| {
        let user = ordinary(&format!(
            "password_wo = var.secret\npassword_wo_version = {version}\ntags = {{ a = {tag:?} }}"
        ));
        format!("variable \"secret\" {{\nephemeral = true\n}}\n{user}")
    };
    let step = |secret: &str, config: &str| {
        case.set_env("TF_VAR_secret", Some(secret));
        let plan = case.plan(config).json;
        let report = case.run(&["apply", "plan"]).succeeded();
        let state = case.state_file();
        let private = state["resources"][0]["instances"][0]["private"].as_str();
        let private = BASE64_STANDARD.decode(private.unwrap()).unwrap();
        let hash = case
            .object::<User>(ANN)
            .field("PASSWORD")
            .unwrap()
            .to_owned();
        let said = json!([
            plan,
            report.messages,
            state,
            String::from_utf8(private).unwrap()
        ]);
        for trace in [secret, &hash] {
            assert!(!said.to_string().contains(trace), "{trace} is in {said}");
        }
    };
    step("first-s3cret", &config(1, "x"));
    assert!(can_log_in(&case, "ann", "first-s3cret"));
    let token = new_token(&case);

    // An ephemeral value may differ on every run.
    step("unsent-s3cret", &config(1, "y"));
    assert!(can_log_in(&case, "ann", "first-s3cret") && can_log_in(&case, "ann", &token));

    step("second-s3cret", &config(2, "y"));
    assert!(can_log_in(&case, "ann", "second-s3cret"));
    case.apply(&config(2, "y"));
}

/// Terraform before 1.11 ignores the flag, and holds the attribute to the rules of any other:
/// optional and not computed, it may be left out, and must then stay null.
#[test]
fn a_tool_without_write_only_arguments_can_leave_them_out() {
    let plugin = opennebula_provider::plugin();
    let schema = plugin.resource_schema("opennebula_user").unwrap();
    let member = schema.member("password_wo").unwrap();
    assert!(member.is_write_only && !member.is_computed);
    assert_eq!(member.presence, tfplugin::Presence::Optional);

    let case = Case::new();
    case.apply(&ordinary("password = \"first\""));
    assert_eq!(case.state(ANN)["password_wo"], json!(null));
    assert!(can_log_in(&case, "ann", "first"));
}

#[test]
fn memberships_follow_the_configuration() {
    let case = Case::new();
    let config = |group_a: &str, primary: &str, others: &str| {
        let user = ann(&format!(
            "password = \"secret\"\nprimary_group = {primary}\ngroups = [{others}]"
        ));
        format!(
            r#"{user}
            resource "opennebula_group" "a" {{ name = "acc-{group_a}" }}
            resource "opennebula_group" "b" {{ name = "acc-b" }}
            resource "opennebula_group_admins" "a" {{
              group_id  = opennebula_group.a.id
              users_ids = [opennebula_user.ann.id]
            }}"#
        )
    };
    let (a, b) = ("opennebula_group.a.id", "opennebula_group.b.id");
    let group = |name: &str| case.object::<Group>(&format!("opennebula_group.{name}"));
    let assert_in = |primary: &str, all: &[&str]| {
        let user = case.object::<User>(ANN);
        let mut all: Vec<GroupId> = all.iter().map(|name| group(name).id).collect();
        all.sort();
        assert_eq!(
            (user.parsed("GID"), user.ids("GROUPS")),
            (Some(group(primary).id), all)
        );
        assert_eq!(group("a").ids("ADMINS"), [user.id]);
    };
    case.apply(&config("a", a, ""));

    // The server would drop the old primary group, and the right to administer it.
    case.apply(&config("a", b, &format!("{a}, {b}")));
    assert_in("b", &["a", "b"]);

    // Here it would keep the old primary group. What was done by hand is undone as well.
    let id: UserId = case.id(ANN);
    case.cloud.rpc("one.user.addgroup", json!([id, 1]));
    case.cloud
        .rpc("one.group.deladmin", json!([group("a").id, id]));
    case.apply(&config("a", a, ""));
    assert_in("a", &["a"]);

    let report = case.apply(&config("renamed", a, ""));
    report.assert_warning(&["moved to the group users"]);
    assert_in("a", &["a"]);
}
