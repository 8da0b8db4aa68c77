//! The private parsers, for the fuzz targets.

use crate::installation::{CliConfig, Version, lock_file, sandbox_config};

/// Reads text as a lock file, a CLI configuration, a version and a constraint.
pub fn file(text: &str) {
    let (entries, rest) = lock_file::split(text);
    assert!(!entries.is_empty() || rest == text);
    let config = CliConfig::parse(text);
    _ = (config.plugin_cache(), config.development_override());
    _ = config.takes_this_provider_from("mirror".as_ref());
    let merged = sandbox_config::merge(&config, "# ours\n", || "direct {}\n".to_owned());
    assert!(merged.contains("# ours\n"));
    _ = (text.parse::<Version>(), Version::ours().meets(text));
}
