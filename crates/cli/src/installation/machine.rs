//! The user's folders and CLI configuration, which `install` reads and never writes.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::cli_config::{quote_list, quote_path};
use super::{CliConfig, Obstacle, PROGRAM, Sources, entries, holds_this_program, variable};

pub struct Machine {
    pub sources: Sources,
    home: PathBuf,
    /// `~/.terraform.d`, which both tools read.
    tools_folder: PathBuf,
    /// The main file of either tool's CLI configuration, in the order that OpenTofu prefers them.
    main_files: Vec<(PathBuf, CliConfig)>,
    /// The `.tfrc` files in the tools' folders, which add to it.
    added_files: Vec<(PathBuf, CliConfig)>,
}

impl Machine {
    pub fn inspect(sources: Sources) -> Result<Self> {
        let home = env::home_dir().context("there is no home folder; set HOME")?;
        Ok(Self::with_home(home, sources))
    }

    pub fn with_home(home: PathBuf, sources: Sources) -> Self {
        let (base, folder, names) = match variable("APPDATA") {
            Some(data) if cfg!(windows) => (data, "terraform.d", ["tofu.rc", "terraform.rc"]),
            _ => (home.clone(), ".terraform.d", [".tofurc", ".terraformrc"]),
        };
        let tools_folder = base.join(folder);
        let (mut main, mut added) = (Vec::new(), Vec::new());
        if let Some(chosen) = variable("TF_CLI_CONFIG_FILE") {
            main.push(chosen);
        } else {
            main.extend(names.map(|name| base.join(name)));
            main.extend(tofu_folder().map(|folder| folder.join("tofurc")));
            added.extend(entries(&tools_folder));
            added.extend(tofu_folder().iter().flat_map(|folder| entries(folder)));
            added.retain(|path| path.extension().is_some_and(|it| it == "tfrc"));
            added.sort();
        }
        let read = |path: PathBuf| {
            let config = CliConfig::parse(&fs::read_to_string(&path).ok()?);
            Some((path, config))
        };
        Self {
            main_files: main.into_iter().filter_map(read).collect(),
            added_files: added.into_iter().filter_map(read).collect(),
            sources,
            home,
            tools_folder,
        }
    }

    /// Each file that either tool may read.
    fn configs(&self) -> impl Iterator<Item = &(PathBuf, CliConfig)> {
        self.main_files.iter().chain(&self.added_files)
    }

    /// What one run reads, as one text. `TF_CLI_CONFIG_FILE` displaces all of it.
    pub fn config_in_effect(&self) -> CliConfig {
        // OpenTofu reads its own folder only if the shared one is missing.
        let is_read =
            |path: &Path| path.starts_with(&self.tools_folder) || !self.tools_folder.exists();
        let added = self.added_files.iter().filter(|(path, _)| is_read(path));
        let files = self.main_files.iter().take(1).chain(added);
        CliConfig::parse(&Vec::from_iter(files.map(|(_, config)| config.text())).join("\n"))
    }

    /// Where the user's programs keep their data.
    fn data_folder(&self) -> PathBuf {
        let chosen = variable(match cfg!(windows) {
            true => "LOCALAPPDATA",
            false => "XDG_DATA_HOME",
        });
        chosen.unwrap_or_else(|| self.home.join(".local/share"))
    }

    pub fn journal_folder(&self) -> PathBuf {
        self.data_folder().join(PROGRAM)
    }

    /// The user's folders that both tools take providers from unless told otherwise, in order.
    pub fn mirrors(&self) -> [PathBuf; 2] {
        let second = match env::consts::OS {
            "macos" => (self.home).join("Library/Application Support/io.terraform/plugins"),
            "windows" => (self.tools_folder).with_file_name("HashiCorp/Terraform/plugins"),
            _ => self.data_folder().join("terraform/plugins"),
        };
        [self.tools_folder.join("plugins"), second]
    }

    /// The one to install in.
    pub fn mirror(&self) -> PathBuf {
        let [usual, second] = self.mirrors();
        // Once `~/.terraform.d` exists, OpenTofu stops reading the credentials in its own folder.
        let would_hide = !self.tools_folder.exists() && tofu_folder().is_some_and(|it| it.exists());
        if would_hide { second } else { usual }
    }

    pub fn plugin_caches(&self) -> Vec<PathBuf> {
        let configured = self.configs().filter_map(|(_, it)| it.plugin_cache());
        let chosen = variable("TF_PLUGIN_CACHE_DIR");
        chosen.into_iter().chain(configured).collect()
    }

    /// The file and folder of a development override, which beats everything else.
    pub fn development_override(&self) -> Option<(&Path, PathBuf)> {
        let addresses = self.sources.addresses();
        (self.configs())
            .find_map(|(file, it)| Some((file.as_path(), it.development_override(&addresses)?)))
    }

    pub fn override_obstacle(&self) -> Option<Obstacle> {
        let (file, folder) = self.development_override()?;
        if holds_this_program(&folder) {
            return None;
        }
        Some(Obstacle {
            reason: format!(
                "{} selects the binary in {}.",
                file.display(),
                folder.display()
            ),
            remedy: "Remove this provider's line from its dev_overrides block.".to_owned(),
        })
    }

    /// A `provider_installation` block turns the usual folders off.
    pub fn mirror_obstacles(&self) -> Vec<Obstacle> {
        let (mirror, served) = (self.mirror(), self.sources.addresses());
        let (path, addresses) = (quote_path(&mirror), quote_list(&served));
        let lines = format!(
            "Add this to the block:\n\n  \
             filesystem_mirror {{\n    path    = {path}\n    include = {addresses}\n  }}\n\n\
             and this to each of its other methods, such as direct:\n\n    exclude = {addresses}"
        );
        self.configs()
            .filter(|(_, it)| it.installation().is_some() && !it.takes_from(&mirror, &served))
            .map(|(file, _)| Obstacle {
                reason: format!(
                    "{} has a provider_installation block, which decides where providers come from.",
                    file.display()
                ),
                remedy: lines.clone(),
            })
            .collect()
    }
}

fn tofu_folder() -> Option<PathBuf> {
    variable("XDG_CONFIG_HOME").map(|folder| folder.join("opentofu"))
}
