//! A folder in which the tool runs with one provider, measured.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs, mem};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::Bench;
use super::cloud::PREFIX;
use super::meter::{self, Usage};
use super::relay::{Call, Relay};
use crate::cargo::PROVIDER;
use crate::process::Run;

const REQUIRED: &str = r#"terraform {
  required_providers {
    opennebula = { source = "OpenNebula/opennebula" }
  }
}"#;

pub struct Workspace<'a> {
    bench: &'a Bench,
    provider: PathBuf,
    folder: TempDir,
    pub relay: Relay,
}

/// One run of the tool.
pub struct Measured {
    pub seconds: f64,
    /// The CPU time of the tool, without the provider's.
    pub tool_cpu_seconds: f64,
    /// Each start of the provider.
    pub starts: Vec<Usage>,
    pub calls: Vec<Call>,
}

impl Measured {
    pub fn cpu_seconds(&self) -> f64 {
        self.starts.iter().map(|start| start.cpu_seconds).sum()
    }

    pub fn peak_mib(&self) -> f64 {
        (self.starts.iter().map(|start| start.peak_mib)).fold(0.0, f64::max)
    }

    pub fn kib(&self) -> f64 {
        self.calls.iter().map(|call| call.bytes).sum::<usize>() as f64 / 1024.0
    }
}

impl<'a> Workspace<'a> {
    pub fn new(bench: &'a Bench, provider: &Path) -> Result<Self> {
        let folder = TempDir::with_prefix(PREFIX)?;
        let path = folder.path();
        symlink(env::current_exe()?, path.join(PROVIDER))?;
        let overrides = format!("dev_overrides {{\n\"opennebula/opennebula\" = {path:?}\n}}");
        let installation = format!("provider_installation {{\n{overrides}\n}}\n");
        fs::write(path.join("config.tfrc"), installation)?;
        let relay = Relay::start(&bench.cloud)?;
        Ok(Self {
            bench,
            provider: provider.into(),
            folder,
            relay,
        })
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("terraform.tfstate")
    }

    pub fn configure(&self, configuration: &str) -> Result<&Self> {
        let required = if configuration.contains("opennebula") {
            REQUIRED
        } else {
            ""
        };
        let text = format!("{required}\n{configuration}\n");
        fs::write(self.folder.path().join("main.tf"), text)?;
        Ok(self)
    }

    pub fn apply(&self) -> Result<Measured> {
        self.run(&["apply", "-auto-approve"])
    }

    /// A plan, which must be empty.
    pub fn plan(&self) -> Result<Measured> {
        self.run(&["plan", "-detailed-exitcode"])
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Measured> {
        let (path, cloud) = (self.folder.path(), &self.bench.cloud);
        let log = path.join("usage");
        fs::write(&log, "")?;
        let mut command = self.bench.tool.command();
        command
            .without(&["OPENNEBULA_", "ONE_"])
            .env(
                "OPENNEBULA_ENDPOINT",
                format!("http://{}/RPC2", self.relay.address),
            )
            .env("OPENNEBULA_USERNAME", &cloud.username)
            .env("OPENNEBULA_PASSWORD", &cloud.password)
            .env("TF_CLI_CONFIG_FILE", path.join("config.tfrc"))
            .env(meter::PROVIDER, &self.provider)
            .env(meter::LOG, &log);
        command.current_dir(path).args(arguments).arg("-no-color");
        let (start, cpu_before) = (Instant::now(), meter::children_cpu_seconds()?);
        let output = command.output()?;
        let mut measured = Measured {
            seconds: start.elapsed().as_secs_f64(),
            tool_cpu_seconds: meter::children_cpu_seconds()? - cpu_before,
            starts: meter::read(&log)?,
            calls: mem::take(&mut self.relay.calls()),
        };
        measured.tool_cpu_seconds -= measured.cpu_seconds();
        let said = [output.stdout, output.stderr].concat();
        let end = String::from_utf8_lossy(&said[said.len().saturating_sub(3000)..]);
        ensure!(
            output.status.success(),
            "`{}` ended with:\n{end}",
            arguments[0]
        );
        Ok(measured)
    }
}

impl Bench {
    /// `count` VMs with two disks and two NICs, and `more` arguments.
    pub(super) fn vms(&self, name: &str, count: usize, more: &str) -> String {
        let disk = "disk {\nvolatile_type = \"fs\"\nvolatile_format = \"raw\"\nsize = 8\n}";
        let nic = format!("nic {{\nnetwork_id = {}\n}}", self.network);
        format!(
            "resource \"opennebula_virtual_machine\" \"vm\" {{\ncount = {count}\n\
             name = \"{PREFIX}{name}-${{count.index}}\"\ncpu = 0.1\nmemory = 32\n\
             {disk}\n{disk}\n{nic}\n{nic}\n{more}\n}}"
        )
    }

    /// Such a VM, for the bare client.
    pub(super) fn vm_template(&self, place: usize) -> String {
        let devices = format!(
            "DISK=[TYPE=fs, FORMAT=raw, SIZE=8]\nNIC=[NETWORK_ID={}]\n",
            self.network
        );
        format!(
            "NAME={PREFIX}bare-{place}\nCPU=0.1\nMEMORY=32\n{}",
            devices.repeat(2)
        )
    }
}
