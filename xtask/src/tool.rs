//! Finding Terraform and OpenTofu.

use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use this_machine::on_path;

use crate::install::TOFU;
use crate::process::Run;

pub struct Tool {
    pub path: PathBuf,
    /// Its name and version, as it gives them.
    pub title: String,
}

impl Tool {
    /// OpenTofu and Terraform, as far as they are here; never neither.
    pub fn available() -> Result<Vec<Self>> {
        let found = [tofu()?, on_path("terraform")];
        if found.iter().all(Option::is_none) {
            return Ok(vec![Self::at(TOFU.install()?)?]);
        }
        found.into_iter().flatten().map(Self::at).collect()
    }

    /// `tofu`, `terraform` or a path.
    pub fn named(name: &str) -> Result<Self> {
        Self::at(match name {
            "tofu" => tofu()?.map_or_else(|| TOFU.install(), Ok)?,
            "terraform" => on_path(name).context("there is no terraform on PATH")?,
            path => path.into(),
        })
    }

    fn at(path: PathBuf) -> Result<Self> {
        let mut tool = Self {
            path: path::absolute(path)?,
            title: String::new(),
        };
        let version = tool.command().arg("version").read()?;
        tool.title = version.lines().next().unwrap_or_default().to_owned();
        Ok(tool)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.without(&["TF_CLI_", "TF_DATA_DIR", "TF_REATTACH_", "TF_WORKSPACE"]);
        command.env("CHECKPOINT_DISABLE", "1");
        command.env("TF_IN_AUTOMATION", "1").env("TF_INPUT", "0");
        command
    }
}

fn tofu() -> Result<Option<PathBuf>> {
    on_path("tofu").map_or_else(|| TOFU.installed(), |path| Ok(Some(path)))
}
