//! Passwords, tokens and keys, which appear in no log or message.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use opennebula_client::kind::User;
use serde_json::json;

use crate::rig::Case;

/// How every secret here begins. The rig's prefix is not in it, since that is in every name.
const SECRET: &str = "hush-hush";

const CONFIG: &str = r#"
variable "secret" { sensitive = true }

resource "opennebula_user" "plain" {
  name          = "acc-plain"
  password      = "${var.secret}-user"
  primary_group = 1
}

resource "opennebula_user" "unstored" {
  name                = "acc-unstored"
  password_wo         = "${var.secret}-unstored"
  password_wo_version = length(var.secret)
  primary_group       = 1
}

resource "opennebula_virtual_machine" "vm" {
  name               = "acc-vm"
  cpu                = 0.01
  memory             = 8
  context            = { API_KEY = "${var.secret}-context" }
  context_wo         = { PASSWORD = "${var.secret}-guest" }
  context_wo_version = length(var.secret)
  graphics {
    type   = "SPICE"
    listen = "127.0.0.1"
    passwd = "${var.secret}-screen"
  }
}

resource "opennebula_marketplace" "bucket" {
  name = "acc-bucket"
  s3 {
    endpoint_url      = "http://127.0.0.1:9/apps"
    access_key_id     = "id"
    secret_access_key = "${var.secret}-bucket"
    bucket            = "apps"
    region            = "here"
  }
}

resource "opennebula_service_template" "flow" {
  template = jsonencode({ name = "acc-flow", roles = [{ name = "web", vm_template = 0 }] })
}
"#;

#[test]
fn needs_write_only_a_full_trace_of_successes_and_failures_holds_no_secret() {
    let case = Case::new();
    case.forgo_round_trips();
    let (me, password) = (case.name("me"), format!("{SECRET}:provider"));
    (case.cloud).allocate::<User>(json!([me, password, "core", [0]]));
    let token = case.cloud.rpc("one.user.login", json!([me, "", 600, -1]));
    case.set_env("TF_LOG", Some("trace"));
    case.set_env("TF_LOG_PATH", Some("trace.log"));
    case.set_env("OPENNEBULA_USERNAME", Some(&me));
    let mut said = String::new();
    let mut apply = |login: &str, secret: &str, is_fine: bool| {
        case.set_env("OPENNEBULA_PASSWORD", Some(login));
        case.set_env("TF_VAR_secret", Some(&format!("{SECRET}{secret}")));
        let report = case.try_apply(CONFIG);
        assert_eq!(report.is_success(), is_fine, "{report}");
        said += &format!("{report}{:?}", report.messages);
    };
    apply(&password, "", true);
    apply(&token, "-changed", true);
    apply(&format!("{SECRET}-wrong"), "-changed", false);
    // The plan refuses the first, and the server cuts the second short.
    apply(&password, " with blanks\u{1}]]>", false);
    apply(&password, &"-long".repeat(20), true);
    case.set_env("TF_VAR_secret", Some(SECRET));
    case.run(&["destroy", "-auto-approve"]).succeeded();

    said += &fs::read_to_string(case.path().join("trace.log")).unwrap();
    for call in ["one.user.passwd", "OneFlow POST /service_template"] {
        assert!(said.contains(call), "the trace lacks {call}");
    }
    let basic = BASE64_STANDARD.encode(format!("{me}:{password}"));
    for secret in [SECRET, &token, &basic] {
        let leaks = Vec::from_iter(said.lines().filter(|line| line.contains(secret)));
        assert!(leaks.is_empty(), "{leaks:#?}");
    }
}

#[test]
fn every_argument_that_is_named_like_a_secret_is_sensitive() {
    let plugin = opennebula_provider::plugin();
    let resources = plugin.resource_names().map(|it| plugin.resource_schema(it));
    let lookups = plugin.data_source_names();
    let schemas = resources.chain(lookups.map(|it| plugin.data_source_schema(it)));
    let mut schemas = Vec::from_iter(schemas.map(Result::unwrap));
    schemas.push(plugin.provider_schema());
    let mut secrets = 0;
    while let Some(schema) = schemas.pop() {
        for member in &schema.members {
            schemas.extend(member.ty.schema());
            let is_secret = ["password", "passwd", "token", "secret_access_key"]
                .contains(&member.name)
                || member.name.ends_with("_wo");
            assert!(member.is_sensitive || !is_secret, "{}", member.name);
            secrets += usize::from(is_secret);
        }
    }
    assert!(secrets > 10);
}
