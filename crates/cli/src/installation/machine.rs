//! The user's folders and CLI configuration, which `install` reads and never writes.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::{Obstacle, PROGRAM, addresses, entries, holds_this_program, variable};

pub struct Machine {
    home: PathBuf,
    /// `~/.terraform.d`, which both tools read.
    tools_folder: PathBuf,
    /// Each file of either tool's CLI configuration, without its comment lines.
    configs: Vec<(PathBuf, String)>,
}

impl Machine {
    pub fn inspect() -> Result<Self> {
        let home = env::home_dir().context("there is no home folder; set HOME")?;
        let (base, folder, files) = match variable("APPDATA").filter(|_| cfg!(windows)) {
            Some(data) => (data, "terraform.d", ["terraform.rc", "tofu.rc"]),
            None => (home.clone(), ".terraform.d", [".terraformrc", ".tofurc"]),
        };
        let tools_folder = base.join(folder);
        let paths: Vec<_> = match variable("TF_CLI_CONFIG_FILE") {
            Some(chosen) => vec![chosen],
            None => {
                let folders = [Some(tools_folder.clone()), tofu_folder()];
                let extra = folders.iter().flatten().flat_map(|folder| entries(folder));
                let extra = extra.filter(|path| path.extension().is_some_and(|it| it == "tfrc"));
                let tofurc = tofu_folder().map(|folder| folder.join("tofurc"));
                let usual = files.into_iter().map(|name| base.join(name));
                usual.chain(tofurc).chain(extra).collect()
            }
        };
        let read = |path: PathBuf| {
            let text = fs::read_to_string(&path).ok()?;
            let lines = text.lines().map(str::trim);
            let lines = lines.filter(|line| !line.starts_with('#') && !line.starts_with("//"));
            Some((path, lines.collect::<Vec<_>>().join("\n")))
        };
        Ok(Self {
            configs: paths.into_iter().filter_map(read).collect(),
            home,
            tools_folder,
        })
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
        let configured = (self.configs.iter())
            .filter_map(|(_, text)| value_after(text, "plugin_cache_dir"))
            .map(|path| PathBuf::from(expand(&path)));
        let chosen = variable("TF_PLUGIN_CACHE_DIR");
        chosen.into_iter().chain(configured).collect()
    }

    /// The file and folder of a development override, which beats everything else.
    pub fn development_override(&self) -> Option<(&Path, PathBuf)> {
        self.configs.iter().find_map(|(file, text)| {
            let (_, rest) = text.split_once("dev_overrides")?;
            let folder = value_after(rest.split('}').next()?, "opennebula/opennebula\"")?;
            Some((file.as_path(), folder.into()))
        })
    }

    pub fn override_obstacle(&self) -> Option<Obstacle> {
        let (file, folder) = self.development_override()?;
        (!holds_this_program(&folder)).then(|| Obstacle {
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
        let (mirror, addresses) = (self.mirror(), addresses());
        let lines = format!(
            "Add this to the block:\n\n  \
             filesystem_mirror {{\n    path    = {mirror:?}\n    include = {addresses:?}\n  }}\n\n\
             and this to each of its other methods, such as direct:\n\n    exclude = {addresses:?}"
        );
        let is_served = |text: &str| {
            let is_ours = |method: &&str| {
                value_after(method, "path").is_some_and(|path| Path::new(&path) == mirror)
            };
            let (ours, others): (Vec<_>, Vec<_>) = methods(text).partition(is_ours);
            !ours.is_empty() && !others.into_iter().any(may_offer_the_provider)
        };
        let explicit = self.configs.iter();
        explicit
            .filter(|(_, text)| text.contains("provider_installation") && !is_served(text))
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

/// The body of each installation method. The file is in the first HCL, which no parser here reads.
fn methods(config: &str) -> impl Iterator<Item = &str> {
    config.match_indices('{').filter_map(|(position, _)| {
        let (before, body) = config.split_at(position);
        let is_method = |name| before.trim_end().ends_with(name);
        (is_method("direct") || is_method("_mirror")).then(|| body.split('}').next())?
    })
}

fn may_offer_the_provider(method: &str) -> bool {
    let names_it = |list: &str| {
        let (_, rest) = method.split_once(list)?;
        let mut patterns = rest.split(']').next()?.split('"').skip(1).step_by(2);
        Some(patterns.any(|pattern| {
            let mut parts = pattern.rsplit('/').take(2);
            parts.all(|part| part == "*" || part.eq_ignore_ascii_case("opennebula"))
        }))
    };
    names_it("include").unwrap_or(true) && !names_it("exclude").unwrap_or(false)
}

/// The string in `KEY = "..."`.
fn value_after(text: &str, key: &str) -> Option<String> {
    let start = text.to_ascii_lowercase().find(key)? + key.len();
    let rest = text[start..].trim_start().strip_prefix('=')?;
    let value = rest.trim_start().strip_prefix('"')?.split('"').next()?;
    Some(value.replace("\\\\", "\\"))
}

/// Fills in `$NAME` and `${NAME}`, as the tools do in the cache's path.
fn expand(text: &str) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let braced = part.strip_prefix('{').and_then(|it| it.split_once('}'));
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
        expanded += &env::var(name).unwrap_or_default();
        expanded += rest;
    }
    expanded
}
