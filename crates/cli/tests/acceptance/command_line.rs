//! The binary as people and Terraform start it. Here the plugin speaks TLS.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};

use crate::rig::{Case, PROVIDER, isolated, tool};

const TEMPLATE: &str = r#"resource "opennebula_template" "t" { name = "acc-t" }"#;

/// The binary, running until this is dropped.
struct Background(Child);

impl Background {
    /// Also returns the variables in its first `count` lines.
    fn start(command: &mut Command, count: usize) -> (Self, Vec<(String, String)>) {
        let mut process = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let parse = |line: String| {
            let (name, value) = line.strip_prefix("export ")?.split_once('=')?;
            Some((name.to_owned(), value.trim_matches('\'').to_owned()))
        };
        let exports = lines.take(count).map(|line| parse(line.unwrap()).unwrap());
        (process, exports.collect())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

#[test]
fn by_hand_it_explains_itself() {
    let bare = isolated(PROVIDER).output().unwrap();
    assert_eq!(bare.status.code(), Some(2));
    assert!(said(&bare).contains("This program is a plugin"));
    let version = isolated(PROVIDER).arg("--version").output().unwrap();
    let expected = format!(
        "terraform-provider-opennebula {}\n",
        env!("CARGO_PKG_VERSION")
    );
    assert_eq!(said(&version), expected);
}

#[test]
fn terraform_reattaches_to_a_debug_process() {
    let case = Case::new();
    let mut debug = isolated(PROVIDER);
    debug
        .arg("--debug")
        .env("PLUGIN_UNIX_SOCKET_DIR", case.path());
    debug.env("OPENNEBULA_ENDPOINT", &case.cloud.endpoint);
    debug.env("OPENNEBULA_USERNAME", &case.cloud.admin.username);
    debug.env("OPENNEBULA_PASSWORD", &case.cloud.admin.password);
    let (_process, exports) = Background::start(&mut debug, 1);
    // Only that process knows the endpoint now.
    case.set_env("OPENNEBULA_ENDPOINT", None);
    case.set_env(&exports[0].0, Some(&exports[0].1));
    case.apply(TEMPLATE);
    let made = case.cloud.named::<opennebula_client::kind::VmTemplate>("t");
    assert_eq!(made.len(), 1);
    case.apply("");
}

#[test]
fn the_log_joins_terraforms_and_has_no_password() {
    let case = Case::as_user();
    let log = case.path().join("log");
    case.set_env("TF_DISABLE_PLUGIN_TLS", None);
    case.set_env("TF_LOG_PROVIDER", Some("trace"));
    case.set_env("TF_LOG_PATH", log.to_str());
    case.apply(TEMPLATE);
    let log = fs::read_to_string(log).unwrap();
    let ours =
        |line: &str| line.contains("[TRACE]") && line.contains(": apply opennebula_template");
    assert!(log.lines().any(ours), "{log}");
    assert!(!log.contains(&case.cloud.user.as_ref().unwrap().password));
}

mod sandbox_only {
    use opennebula_client::{Client, Credentials, Settings};

    use super::*;

    /// Runs the tool under `sandbox`, in the case's folder, for a user whose CLI configuration is `users.tfrc`.
    fn in_sandbox(case: &Case, options: &[&str], arguments: &[&str]) -> Output {
        let mut command = isolated(PROVIDER);
        command.arg("sandbox").args(options).arg("--").arg(tool());
        command.env("TF_CLI_CONFIG_FILE", case.path().join("users.tfrc"));
        command
            .args(arguments)
            .arg("-no-color")
            .current_dir(case.path());
        command.output().unwrap()
    }

    #[track_caller]
    fn succeeds(output: Output) -> String {
        assert!(output.status.success(), "{}", said(&output));
        said(&output)
    }

    #[test]
    fn on_its_own_it_prints_where_it_serves() {
        let mut sandbox = isolated(PROVIDER);
        sandbox.args(["sandbox", "--port", "0", "--one-version", "6.10"]);
        let (_process, exports) = Background::start(&mut sandbox, 4);
        let (names, values): (Vec<_>, Vec<_>) = exports.into_iter().unzip();
        let expected = ["ENDPOINT", "FLOW_ENDPOINT", "USERNAME", "PASSWORD"];
        assert_eq!(names, expected.map(|name| format!("OPENNEBULA_{name}")));
        assert!(
            values[..2]
                .iter()
                .all(|url| url.starts_with("http://127.0.0.1:"))
        );
        let credentials = Credentials::new(&values[2], values[3].as_str());
        let client = Client::new(Settings::new(&values[0], credentials));
        let version = Case::new().cloud.call(client.version());
        assert!(version.to_string().starts_with("6.10"), "{version}");
    }

    #[test]
    fn a_module_is_initialised_and_tested_without_a_network() {
        let case = Case::new();
        let quickstart = crate::examples::folder().join("quickstart/main.tf");
        case.configure(&fs::read_to_string(quickstart).unwrap());
        let test = r#"
            run "apply" {
              assert {
                condition     = toset(values(output.addresses)) == toset(["192.0.2.10", "192.0.2.11"])
                error_message = "wrong addresses"
              }
            }"#;
        case.write("main.tftest.hcl", test);
        succeeds(in_sandbox(&case, &[], &["init"]));
        assert!(succeeds(in_sandbox(&case, &[], &["test"])).contains("1 passed"));
    }

    #[test]
    fn a_module_can_pin_an_official_version() {
        let case = Case::new();
        case.configure(
            r#"terraform {
              required_providers {
                opennebula = { source = "OpenNebula/opennebula", version = "~> 1.5.0" }
              }
            }"#,
        );
        succeeds(in_sandbox(&case, &["--as", "1.5.0"], &["init"]));
    }

    #[test]
    fn a_state_that_outlives_it_gets_a_warning() {
        const WARNING: &str = "Never use it with a real cloud";
        let case = Case::new();
        case.configure("resource \"opennebula_cluster\" \"rack\" { name = \"rack\" }");
        let run = |arguments: &[&str]| succeeds(in_sandbox(&case, &[], arguments));
        assert!(run(&["apply", "-auto-approve"]).contains(WARNING));
        assert!(!run(&["validate"]).contains(WARNING));
        assert!(!run(&["destroy", "-auto-approve"]).contains(WARNING));
    }

    #[test]
    fn other_providers_still_come_from_the_users_mirror() {
        let case = Case::new();
        let version = case.command(&["version", "-json"]).output().unwrap();
        let version: serde_json::Value = serde_json::from_slice(&version.stdout).unwrap();
        let platform = version["platform"].as_str().unwrap();
        let mirror = case.path().join("mirror");
        // The user's newer copy of this provider must lose to the running binary.
        for provider in [
            "example.test/acme/other",
            "registry.terraform.io/opennebula/opennebula",
        ] {
            let package = mirror.join(format!("{provider}/9.0.0/{platform}"));
            let name = provider.rsplit('/').next().unwrap();
            fs::create_dir_all(&package).unwrap();
            fs::write(package.join(format!("terraform-provider-{name}")), "").unwrap();
        }
        let method = format!("filesystem_mirror {{\npath = {mirror:?}\nexclude = [\"a/b\"]\n}}");
        case.write(
            "users.tfrc",
            &format!("provider_installation {{\n{method}\n}}\n"),
        );
        case.configure(
            r#"
            terraform {
              required_providers {
                opennebula = { source = "registry.terraform.io/OpenNebula/opennebula" }
                other      = { source = "example.test/acme/other" }
              }
            }"#,
        );
        let init = succeeds(in_sandbox(&case, &[], &["init"]));
        assert!(init.contains("example.test/acme/other v9.0.0"), "{init}");
        assert!(!init.contains("opennebula v9.0.0"), "{init}");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_users_xdg_folders_stay_in_use_whatever_their_names() {
        let case = Case::new();
        let version = case.command(&["version", "-json"]).output().unwrap();
        let version: serde_json::Value = serde_json::from_slice(&version.stdout).unwrap();
        let platform = version["platform"].as_str().unwrap();
        let odd = case.path().join("a \"b\" ${c e\u{301}");
        let package = format!("terraform/plugins/example.test/acme/other/9.0.0/{platform}");
        for folder in [&package, "opentofu"] {
            fs::create_dir_all(odd.join(folder)).unwrap();
        }
        fs::write(odd.join(package).join("terraform-provider-other"), "").unwrap();
        // A block with overrides alone must not cost the rest of the file.
        let cache = case.path().join("cache");
        fs::create_dir(&cache).unwrap();
        let overrides = "provider_installation {\ndev_overrides {\n\"acme/third\" = \".\"\n}\n}";
        let tofurc = format!("{overrides}\nplugin_cache_dir = {cache:?}\n");
        fs::write(odd.join("opentofu/tofurc"), tofurc).unwrap();
        case.configure(
            r#"
            terraform {
              required_providers {
                opennebula = { source = "OpenNebula/opennebula" }
                other      = { source = "example.test/acme/other" }
              }
            }"#,
        );

        let mut init = isolated(PROVIDER);
        init.args(["sandbox", "--"]).arg(tool()).arg("init");
        init.env("HOME", case.path()).current_dir(case.path());
        init.envs([("XDG_CONFIG_HOME", &odd), ("XDG_DATA_HOME", &odd)]);
        // Should this go wrong, the tool still reaches no registry.
        init.env("HTTPS_PROXY", "http://127.0.0.1:1");
        succeeds(init.output().unwrap());
        assert!(cache.join("example.test/acme/other/9.0.0").is_dir());
    }

    #[test]
    fn the_commands_status_and_the_drivers_failure_come_through() {
        let case = Case::new();
        case.configure(
            r#"
            resource "opennebula_virtual_machine" "vm" {
              cpu    = 0.1
              memory = 64
            }"#,
        );
        let plan = in_sandbox(&case, &[], &["plan", "-detailed-exitcode"]);
        assert_eq!(plan.status.code(), Some(2), "{}", said(&plan));
        let options = ["--fail", "deploy", "--slow", "prolog=50ms"];
        let apply = in_sandbox(&case, &options, &["apply", "-auto-approve"]);
        assert_eq!(apply.status.code(), Some(1));
        assert!(said(&apply).contains("FAILURE"), "{}", said(&apply));
        // That cloud is gone.
        fs::remove_file(case.path().join("terraform.tfstate")).unwrap();

        let mut missing = isolated(PROVIDER);
        missing
            .args(["sandbox", "--"])
            .arg(case.path().join("missing"));
        assert_eq!(missing.output().unwrap().status.code(), Some(127));
    }
}
