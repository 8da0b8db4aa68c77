//! `install` and `uninstall`, judged by the binary that the tool starts after a plain `init`.
//!
//! A script stands in for the official binary, and `-plugin-dir` for its registry.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::rig::{PROVIDER, isolated, tool};

pub const LOCK: &str = ".terraform.lock.hcl";

#[derive(Debug, PartialEq)]
pub enum Binary {
    Ours,
    Official,
}

/// A user's machine.
pub struct Home {
    folder: TempDir,
    pub variables: Vec<(&'static str, PathBuf)>,
    pub platform: String,
}

impl Home {
    pub fn new() -> Self {
        let mut home = Self {
            folder: TempDir::with_prefix("home").unwrap(),
            variables: Vec::new(),
            platform: String::new(),
        };
        let (_, version) = home.run(tool(), "", &["version", "-json"]);
        let version: serde_json::Value = serde_json::from_str(&version).unwrap();
        home.platform = version["platform"].as_str().unwrap().to_owned();
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>, folder: &str) -> Command {
        let mut command = isolated(program.as_ref());
        command
            .env_remove("XDG_CONFIG_HOME")
            .env_remove("XDG_DATA_HOME");
        command
            .env("HOME", self.path(""))
            .env("TF_DISABLE_PLUGIN_TLS", "1");
        // Should a test go wrong, the tool still reaches no registry.
        command.env("HTTPS_PROXY", "http://127.0.0.1:1");
        command
            .envs(self.variables.clone())
            .current_dir(self.path(folder));
        command
    }

    pub fn run(
        &self,
        program: impl AsRef<Path>,
        folder: &str,
        arguments: &[&str],
    ) -> (i32, String) {
        let output = self
            .command(program, folder)
            .args(arguments)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), said)
    }

    #[track_caller]
    pub fn provider(&self, arguments: &str, status: i32) -> String {
        let (code, said) = self.run(PROVIDER, "", &Vec::from_iter(arguments.split(' ')));
        assert_eq!(code, status, "{said}");
        assert!(!said.contains("-upgrade"), "{said}");
        said
    }

    /// Puts a stand-in for `provider` in a mirror.
    fn publish(&self, mirror: &str, provider: &str, version: &str) {
        let name = provider.rsplit('/').next().unwrap();
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            let package = format!("{mirror}/{host}/{provider}/{version}/{}", self.platform);
            let binary = format!("{package}/terraform-provider-{name}_v{version}");
            self.write(&binary, "#!/bin/sh\ntouch \"$HOME/official-ran\"\n");
            fs::set_permissions(self.path(&binary), PermissionsExt::from_mode(0o755)).unwrap();
        }
    }

    pub fn project(&self, name: &str, pin: &str) {
        let provider = format!("source = \"OpenNebula/opennebula\"\nversion = {pin:?}");
        self.write(
            &format!("{name}/main.tf"),
            &format!(
                "terraform {{\nrequired_providers {{\nopennebula = {{\n{provider}\n}}\n}}\n}}\n"
            ),
        );
    }

    /// A project that was initialised with an official version.
    fn official_project(&self, name: &str, pin: &str, version: &str) {
        self.project(name, pin);
        self.publish("registry", "opennebula/opennebula", version);
        self.init_from_registry(name);
    }

    fn init_from_registry(&self, name: &str) {
        let (status, said) = self.run(tool(), name, &["init", "-plugin-dir=../registry"]);
        assert_eq!(status, 0, "{said}");
        fs::remove_file(self.path(&format!("{name}/.terraform/plugin_path"))).unwrap();
    }

    /// The binary that runs after a plain `init`.
    #[track_caller]
    pub fn init(&self, project: &str) -> Binary {
        let (status, said) = self.run(tool(), project, &["init", "-no-color"]);
        assert_eq!(status, 0, "{said}");
        self.running(project)
    }

    #[track_caller]
    fn running(&self, project: &str) -> Binary {
        let (_, said) = self.run(tool(), project, &["providers", "schema", "-json"]);
        if fs::remove_file(self.path("official-ran")).is_ok() {
            return Binary::Official;
        }
        assert!(said.contains("unmanaged_nic"), "{said}");
        Binary::Ours
    }

    /// The doctor's verdict on the binary.
    pub fn diagnosis(&self, project: &str) -> String {
        let (_, said) = self.run(PROVIDER, project, &["doctor", "--json"]);
        let report: serde_json::Value = serde_json::from_str(&said).unwrap();
        let binary = report["checks"].as_array().unwrap().last().unwrap();
        binary["status"].as_str().unwrap().to_owned()
    }
}

#[test]
fn one_project_switches_and_comes_back_while_another_stays() {
    let home = Home::new();
    home.official_project("web", "~> 1.4", "1.5.0");
    home.official_project("pinned", "1.5.0", "1.5.0");
    let lock = home.read(&format!("web/{LOCK}"));
    assert_eq!(home.diagnosis("web"), "failed");

    home.provider("install --project web", 0);
    assert_eq!(home.read(&format!("web/{LOCK}.backup")), lock);
    assert_eq!(home.init("web"), Binary::Ours);
    assert_eq!(home.diagnosis("web"), "ok");
    fs::remove_dir_all(home.path("pinned/.terraform")).unwrap();
    assert_eq!(home.init("pinned"), Binary::Official);
    home.project("new", ">= 1.0");
    assert_eq!(home.init("new"), Binary::Ours);

    // A second run must not take the first one's work for the original.
    home.provider("install --project web", 0);
    home.provider("uninstall --project new", 0);
    assert_eq!(home.read(&format!("web/{LOCK}")), lock);
    assert_eq!(home.running("web"), Binary::Official);
    assert!(!home.read(&format!("new/{LOCK}")).contains("opennebula"));
    assert!(!home.path(".terraform.d/plugins").exists());
    assert!(
        home.provider("uninstall", 0)
            .contains("Nothing is installed")
    );
}

#[test]
fn an_official_entry_that_comes_after_the_first_run_is_put_back() {
    let home = Home::new();
    home.official_project("web", "~> 1.4", "1.5.0");
    let file = format!("web/{LOCK}");
    let lock = home.read(&file);
    fs::remove_file(home.path(&file)).unwrap();
    home.provider("install --project web", 0);

    home.write(&file, &lock);
    home.provider("install --project web", 0);
    assert_eq!(home.read(&format!("{file}.backup")), lock);
    assert_eq!(home.init("web"), Binary::Ours);
    home.provider("uninstall", 0);
    assert_eq!(home.read(&file), lock);
}

#[test]
fn a_lock_file_keeps_its_line_ends_and_a_damaged_one_is_named() {
    let home = Home::new();
    home.official_project("web", "~> 1.4", "1.5.0");
    let file = format!("web/{LOCK}");
    let lock = home.read(&file).replace('\n', "\r\n");
    home.write(&file, &lock);
    home.provider("install --project web", 0);
    home.provider("uninstall", 0);
    assert_eq!(home.read(&file), lock);
    assert!(!home.path(&format!("{file}.backup")).exists());

    let cut = lock.split_once("hashes").unwrap().0;
    let unmerged = format!("<<<<<<< HEAD\n{lock}=======\n>>>>>>> main\n");
    for (damaged, cause) in [(cut, "middle of an entry"), (&unmerged, "merge conflict")] {
        home.write(&file, damaged);
        let said = home.provider("install --project web", 1);
        assert!(said.contains(cause), "{said}");
        assert_eq!(home.read(&file), damaged);
        assert_eq!(home.diagnosis("web"), "failed");
    }
}

#[test]
fn uninstall_waits_for_a_damaged_lock_file_and_passes_over_a_deleted_one() {
    let home = Home::new();
    home.official_project("web", "~> 1.4", "1.5.0");
    home.provider("install --project web", 0);
    let file = format!("web/{LOCK}");
    let unmerged = format!("<<<<<<< HEAD\n{}=======\n>>>>>>> main\n", home.read(&file));
    home.write(&file, &unmerged);
    let said = home.provider("uninstall", 1);
    assert!(
        said.contains("merge conflict") && said.contains("again"),
        "{said}"
    );
    assert_eq!(home.read(&file), unmerged);

    fs::remove_file(home.path(&file)).unwrap();
    let said = home.provider("uninstall", 0);
    assert!(said.contains("is gone"), "{said}");
    assert!(!home.path(&file).exists() && !home.path(".terraform.d/plugins").exists());
}

#[test]
fn a_reader_that_has_gone_does_not_stop_it_halfway() {
    let home = Home::new();
    home.official_project("web", "~> 1.4", "1.5.0");
    let run_unread = |command| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut run = home.command(PROVIDER, "");
        run.args([command, "--project", "web"]).stdout(writer);
        assert!(run.status().unwrap().success());
    };
    run_unread("install");
    assert_eq!(home.init("web"), Binary::Ours);
    run_unread("uninstall");
    assert_eq!(home.running("web"), Binary::Official);
}

#[test]
fn other_providers_keep_their_lock_entries_and_copies() {
    let home = Home::new();
    let others = "terraform {\nrequired_providers {\na = { source = \"acme/a\" }\nz = { source = \"zeta/z\" }\n}\n}\n";
    home.write("web/others/main.tf", others);
    home.write("web/others.tf", "module \"m\" { source = \"./others\" }");
    home.publish("registry", "acme/a", "1.0.0");
    home.publish("registry", "zeta/z", "1.0.0");
    home.official_project("web", "~> 1.4", "1.5.0");
    let lock = home.read(&format!("web/{LOCK}"));

    home.provider("install --project web", 0);
    let others = lock.split("\n\n").filter(|it| !it.contains("opennebula"));
    assert_eq!(
        home.read(&format!("web/{LOCK}")),
        Vec::from_iter(others).join("\n\n")
    );
    for provider in ["acme/a", "zeta/z"] {
        home.publish(".terraform.d/plugins", provider, "1.0.0");
        home.publish(".terraform.d/plugins", provider, "2.0.0");
    }
    let (_, said) = home.run(tool(), "web", &["init", "-no-color"]);
    assert_eq!(
        said.matches("Using previously-installed").count(),
        2,
        "{said}"
    );
    assert!(!said.contains("2.0.0"), "{said}");
    home.provider("uninstall", 0);
    assert_eq!(home.read(&format!("web/{LOCK}")), lock);
}

#[test]
fn a_tight_pin_is_served_even_from_a_plugin_cache_that_holds_the_official_binary() {
    let mut home = Home::new();
    // With this, `init` trusts whatever the cache holds.
    let config =
        "plugin_cache_dir = \"$HOME/cache\"\nplugin_cache_may_break_dependency_lock_file = true\n";
    home.write("cli.tfrc", config);
    (home.variables).push(("TF_CLI_CONFIG_FILE", home.path("cli.tfrc")));
    home.publish("cache", "opennebula/opennebula", "1.5.0");
    home.official_project("old", "1.4.1", "1.4.1");
    home.official_project("web", "~> 1.5.0", "1.5.0");

    let said = home.provider("install --project web", 3);
    assert!(said.contains("install --as 1.5.0 --project"), "{said}");
    assert_eq!(home.init("web"), Binary::Official);

    home.provider("install --as 1.5.0 --project web", 0);
    assert_eq!(home.init("web"), Binary::Ours);
    assert_eq!(home.init("old"), Binary::Official);

    home.provider("uninstall", 0);
    assert_eq!(home.running("web"), Binary::Official);
    assert_eq!(home.running("old"), Binary::Official);
    assert_eq!(home.read("cli.tfrc"), config);
}

#[test]
fn a_project_that_was_not_named_never_changes_its_binary() {
    let home = Home::new();
    home.publish(".terraform.d/plugins", "opennebula/opennebula", "1.4.1");
    home.official_project("other", "1.5.0", "1.5.0");
    home.provider("install --as 1.5.0 --as 1.4.1", 0);
    assert_eq!(home.init("other"), Binary::Official);
    assert_eq!(home.diagnosis("other"), "failed");
    fs::remove_dir_all(home.path("other/.terraform")).unwrap();
    let (status, said) = home.run(tool(), "other", &["init", "-no-color"]);
    assert!(status != 0 && said.contains("checksums"), "{said}");

    home.provider("uninstall", 0);
    home.project("mirrored", "1.4.1");
    assert_eq!(home.init("mirrored"), Binary::Official);
}

#[test]
fn a_cli_configuration_is_left_alone_and_the_printed_lines_complete_it() {
    let home = Home::new();
    home.publish("registry", "opennebula/opennebula", "1.7.0");
    let config = |first: &str, last: &str| {
        let path = home.path("registry");
        format!(
            "provider_installation {{\n{first}\nfilesystem_mirror {{\npath = {path:?}\n{last}\n}}\n}}\n"
        )
    };
    home.write(".terraformrc", &config("", ""));
    home.project("web", "~> 1.4");
    assert_eq!(home.init("web"), Binary::Official);

    let said = home.provider("install --project web", 3);
    assert_eq!(home.read(".terraformrc"), config("", ""));
    let printed = |start: &str| said.split("\n\n").find(|it| it.trim().starts_with(start));
    let mirror = printed("filesystem_mirror").unwrap();
    home.write(".terraformrc", &config(mirror, ""));
    assert_eq!(home.diagnosis(""), "failed");
    home.write(".terraformrc", &config(mirror, printed("exclude").unwrap()));
    home.provider("install --project web", 0);
    assert_eq!(home.init("web"), Binary::Ours);

    let overriding =
        "provider_installation {\ndev_overrides {\n\"OpenNebula/opennebula\" = \"/x\"\n}\n}\n";
    home.write(".terraformrc", overriding);
    assert!(home.provider("install", 3).contains("dev_overrides"));
    assert_eq!(home.diagnosis("web"), "failed");
}

#[test]
fn opentofus_own_configuration_folder_stays_in_use() {
    let mut home = Home::new();
    home.write("config/opentofu/credentials.tfrc.json", "{}");
    (home.variables).push(("XDG_CONFIG_HOME", home.path("config")));
    let _ = fs::remove_dir(home.path(".terraform.d"));
    home.provider("install", 0);
    assert!(!home.path(".terraform.d").exists());
    home.project("web", "~> 1.4");
    assert_eq!(home.init("web"), Binary::Ours);
}

#[test]
fn bad_arguments_change_nothing() {
    let home = Home::new();
    assert!(
        home.provider("install --as 1.5", 2)
            .contains("three numbers")
    );
    assert!(
        home.provider("install --project missing", 1)
            .contains("missing")
    );
    assert!(!home.path(".terraform.d/plugins").exists());
}

#[test]
fn the_doctor_says_when_nothing_is_installed() {
    let said = Home::new().provider("doctor", 3);
    assert!(said.contains("This provider is not installed."), "{said}");
}

#[test]
fn the_first_releases_journal_is_undone() {
    let home = Home::new();
    home.official_project("web", "~> 1.4", "1.5.0");
    let lock = home.read(&format!("web/{LOCK}"));
    let (header, entry) = lock.split_at(lock.find("provider \"").unwrap());
    home.write(&format!("web/{LOCK}"), header.trim_end_matches('\n'));
    let file = home.path(&format!("web/{LOCK}"));
    let journal = serde_json::json!([{ "unlock": { "file": file, "entries": entry } }]);
    home.write(
        ".local/share/terraform-provider-opennebula/install.json",
        &journal.to_string(),
    );
    home.provider("uninstall", 0);
    assert!(home.read(&format!("web/{LOCK}")).ends_with(entry));
}
