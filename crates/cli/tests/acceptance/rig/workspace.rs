//! A folder with a configuration and a state, and the tool that runs in it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use opennebula_client::VmId;
use serde_json::Value;
use tempfile::TempDir;
use this_machine::on_path;

use super::{Cloud, Plan, Report};

pub const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-opennebula");
pub const REQUIRED_PROVIDERS: &str = r#"
terraform {
  required_providers {
    opennebula = { source = "OpenNebula/opennebula" }
  }
}
"#;
/// OpenNebula lets no ordinary user make networks or their ranges.
const ADMIN_ONLY: &str = "resource \"opennebula_virtual_network";

/// The Terraform or OpenTofu under test.
pub fn tool() -> PathBuf {
    (env::var_os("ACCEPTANCE_TOOL").map(PathBuf::from))
        .or_else(|| on_path("tofu").or_else(|| on_path("terraform")))
        .expect("there is no tofu or terraform on PATH; `cargo xtask test` installs one")
}

/// A command that inherits nothing which could steer the tool or the provider.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        let steers = ["TF_", "OPENNEBULA_", "ONE_", "ONEFLOW_"]
            .iter()
            .any(|p| text.starts_with(p));
        if steers && !text.starts_with("TF_LOG") {
            command.env_remove(&name);
        }
    }
    command.env("CHECKPOINT_DISABLE", "1").env("TF_INPUT", "0");
    // The tools are short-lived, and spend a quarter of their time collecting garbage.
    command.env("GOGC", "600");
    // Tests run side by side, so a tool's own threads would only spin.
    command.env("GOMAXPROCS", "1");
    command.env("NO_PROXY", "127.0.0.1,localhost");
    command
}

pub struct Workspace {
    folder: TempDir,
    prefix: String,
    /// The administrator's provider block, when the default provider is an ordinary user's.
    admin: Option<String>,
    variables: RefCell<BTreeMap<String, String>>,
    /// The last configuration that applied, which is the one to destroy with.
    applied: RefCell<String>,
    vms: RefCell<BTreeSet<VmId>>,
    /// The configurations that applied, for the official binary to apply too; none to forgo that.
    history: RefCell<Option<Vec<String>>>,
}

impl Workspace {
    /// An empty one. A [`Case`](super::Case) has its own; a second serves to import into.
    pub fn new(cloud: &Cloud) -> Self {
        let folder = TempDir::with_prefix("acceptance").unwrap();
        // A development override needs no `init`.
        let plugin = folder.path().join("plugin");
        fs::create_dir(&plugin).unwrap();
        offer(&plugin, Path::new(PROVIDER));
        let cli_config = folder.path().join("cli.tfrc");
        let overrides = format!("dev_overrides {{\n\"opennebula/opennebula\" = {plugin:?}\n}}");
        fs::write(
            &cli_config,
            format!("provider_installation {{\n{overrides}\n}}\n"),
        )
        .unwrap();

        let login = cloud.user.as_ref().unwrap_or(&cloud.admin);
        let variables = [
            ("OPENNEBULA_ENDPOINT", cloud.endpoint.as_str()),
            ("OPENNEBULA_FLOW_ENDPOINT", &cloud.flow_endpoint),
            ("OPENNEBULA_USERNAME", &login.username),
            ("OPENNEBULA_PASSWORD", &login.password),
            // The provider falls back on the files in ~/.one.
            ("HOME", folder.path().to_str().unwrap()),
            ("TF_CLI_CONFIG_FILE", cli_config.to_str().unwrap()),
            // The tool's P-521 keys are a good part of a run. The command line's tests keep TLS.
            ("TF_DISABLE_PLUGIN_TLS", "1"),
            ("TF_VAR_admin_password", &cloud.admin.password),
        ];
        let admin = cloud.user.as_ref().map(|_| {
            let username = &cloud.admin.username;
            format!(
                "variable \"admin_password\" {{}}\nprovider \"opennebula\" {{\n  alias = \"admin\"\n  \
                 username = {username:?}\n  password = var.admin_password\n}}\n"
            )
        });
        Self {
            variables: RefCell::new(variables.map(|(k, v)| (k.into(), v.into())).into()),
            prefix: cloud.prefix.clone(),
            folder,
            admin,
            applied: RefCell::default(),
            vms: RefCell::default(),
            history: RefCell::new(Some(Vec::new())),
        }
    }

    /// Makes the tool run this binary as the provider from now on.
    pub fn use_provider(&self, binary: &Path) {
        offer(&self.path().join("plugin"), binary);
    }

    /// Keeps this test's configurations from the official binary.
    pub fn forgo_round_trips(&self) {
        self.history.take();
    }

    /// Each configuration that has applied so far, once.
    pub(super) fn take_history(&self) -> Vec<String> {
        self.history.take().unwrap_or_default()
    }

    /// Destroys what a round trip made, as far as that can be done, and forgets the rest.
    pub(super) fn start_afresh(&self) {
        if !self.states().is_empty() {
            self.run(&["destroy", "-auto-approve"]);
        }
        self.write("terraform.tfstate", "");
    }

    /// Applies a whole configuration, in HCL or JSON, and demands that the next plan is empty.
    #[track_caller]
    pub fn apply(&self, config: &str) -> Report {
        let report = self.try_apply(config).succeeded();
        self.assert_empty_plan();
        report
    }

    /// Demands that applying fails, at plan or later.
    #[track_caller]
    pub fn apply_fails(&self, config: &str) -> Report {
        self.try_apply(config).failed()
    }

    /// Applies, and demands nothing.
    pub fn try_apply(&self, config: &str) -> Report {
        self.configure(config);
        let report = self.run(&["apply", "-auto-approve"]);
        if report.is_success() {
            self.applied.replace(config.to_owned());
            if let Some(history) = self.history.borrow_mut().as_mut()
                && !self.states().is_empty()
                && !history.iter().any(|earlier| earlier == config)
            {
                history.push(config.to_owned());
            }
        }
        let states = self.states().into_iter();
        let vms = states.filter(|(address, _)| address.starts_with("opennebula_virtual_machine."));
        let ids = vms.filter_map(|(_, vm)| vm["id"].as_str()?.parse::<VmId>().ok());
        self.vms.borrow_mut().extend(ids);
        report
    }

    /// Plans a configuration. The report of an apply has the actions too, for two runs less.
    #[track_caller]
    pub fn plan(&self, config: &str) -> Plan {
        self.configure(config);
        let report = self.run(&["plan", "-out=plan"]).succeeded();
        let mut shown = self.run(&["show", "plan"]).succeeded();
        let json = shown.messages.pop().unwrap();
        Plan { report, json }
    }

    /// Demands that planning fails.
    #[track_caller]
    pub fn plan_fails(&self, config: &str) -> Report {
        self.configure(config);
        self.run(&["plan"]).failed()
    }

    /// Demands that applying fails, with errors that the plan gave as warnings. Returns the apply's report.
    #[track_caller]
    pub fn update_is_refused(&self, config: &str) -> Report {
        self.configure(config);
        let plan = self.run(&["plan"]).succeeded();
        let apply = self.apply_fails(config);
        for error in apply.errors() {
            plan.assert_warning(&[&error, "the apply will fail"]);
        }
        apply
    }

    #[track_caller]
    pub fn assert_empty_plan(&self) {
        let mut plan = self.command(&["plan", "-detailed-exitcode", "-no-color"]);
        let output = plan.output().unwrap();
        let said = [output.stdout, output.stderr].concat();
        let said = String::from_utf8_lossy(&said);
        let said: Vec<_> = said.lines().filter(|l| !l.contains("Refreshing")).collect();
        let is_empty = output.status.success();
        assert!(is_empty, "the plan is not empty:\n{}", said.join("\n"));
    }

    /// Destroys with the last configuration that applied, unless the state is empty.
    pub(super) fn try_destroy(&self, refreshes: bool) -> Option<Report> {
        self.configure(&self.applied.borrow());
        if self.states().is_empty() {
            return None;
        }
        let refresh = format!("-refresh={refreshes}");
        Some(self.run(&["destroy", "-auto-approve", &refresh]))
    }

    /// Replaces the configuration without running anything.
    pub fn configure(&self, config: &str) {
        let is_json = config.starts_with('{');
        self.write("main.tf", if is_json { "" } else { config });
        self.write("main.tf.json", if is_json { config } else { "{}" });
        let is_whole = config.contains("required_providers");
        let terraform = if is_whole { "" } else { REQUIRED_PROVIDERS };
        let admin = self.admin.as_deref().unwrap_or_default();
        self.write("rig.tf", &format!("{terraform}{admin}"));
    }

    /// Writes a file beside the configuration, with the unique prefix for `acc-`.
    pub fn write(&self, name: &str, text: &str) {
        let mut written = String::new();
        let mut parts = text.split("acc-");
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            // A state's random lineage can have those letters too.
            let is_in_number = text.ends_with(|last: char| last.is_ascii_hexdigit());
            text += if is_in_number { "acc-" } else { &self.prefix };
            text += part;
        }
        for line in text.split_inclusive('\n') {
            written += line;
            if self.admin.is_some() && line.trim_start().starts_with(ADMIN_ONLY) {
                written += "  provider = opennebula.admin\n";
            }
        }
        fs::write(self.path().join(name), written).unwrap();
    }

    /// Sets a variable for the tool from now on, or with `None` unsets it.
    pub fn set_env(&self, name: &str, value: Option<&str>) {
        let mut variables = self.variables.borrow_mut();
        match value {
            Some(value) => variables.insert(name.to_owned(), value.to_owned()),
            None => variables.remove(name),
        };
    }

    /// Runs any subcommand that takes `-json`.
    pub fn run(&self, arguments: &[&str]) -> Report {
        let mut command = self.command(&arguments[..1]);
        let output = command.arg("-json").args(&arguments[1..]).output().unwrap();
        Report::new(arguments.join(" "), output)
    }

    /// The tool, ready to run here.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = isolated(tool());
        command.envs(self.variables.borrow().iter());
        command.current_dir(self.path()).args(arguments);
        command
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The attributes in the state at an address such as `data.x.y` or `x.y[0]`.
    #[track_caller]
    pub fn state(&self, address: &str) -> Value {
        match self.states().remove(address) {
            Some(attributes) => attributes,
            None => panic!("the state has no {address}"),
        }
    }

    /// The attributes of everything in the state, by address.
    pub fn states(&self) -> BTreeMap<String, Value> {
        let file = self.state_file();
        let mut states = BTreeMap::new();
        let resources = file["resources"].as_array().into_iter().flatten();
        for resource in resources {
            let module = resource["module"]
                .as_str()
                .map(|module| format!("{module}."));
            let module = module.unwrap_or_default();
            let mode = if resource["mode"] == "data" {
                "data."
            } else {
                ""
            };
            let [kind, name] = ["type", "name"].map(|key| resource[key].as_str().unwrap());
            for instance in resource["instances"].as_array().unwrap() {
                let index = instance.get("index_key").map(|key| format!("[{key}]"));
                let address = format!("{module}{mode}{kind}.{name}{}", index.unwrap_or_default());
                states.insert(address, instance["attributes"].clone());
            }
        }
        states
    }

    pub fn output(&self, name: &str) -> Value {
        self.state_file()["outputs"][name]["value"].take()
    }

    /// The whole state file; null if there is none yet.
    pub fn state_file(&self) -> Value {
        let bytes = fs::read(self.path().join("terraform.tfstate")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Every VM that the state has held, since one need not have a name to be found by.
    pub(super) fn vms(&self) -> BTreeSet<VmId> {
        self.vms.borrow().clone()
    }
}

/// Puts `binary` in `folder`, under the provider's name.
fn offer(folder: &Path, binary: &Path) {
    let path = folder.join(Path::new(PROVIDER).file_name().unwrap());
    let _ = fs::remove_file(&path);
    #[cfg(unix)]
    std::os::unix::fs::symlink(binary, path).unwrap();
    #[cfg(windows)]
    fs::copy(binary, path).unwrap();
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the test's files are in {}", self.path().display());
            self.folder.disable_cleanup(true);
        }
    }
}
