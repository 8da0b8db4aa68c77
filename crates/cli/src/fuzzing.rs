//! The private parsers, for the fuzz targets.

use crate::commands::state_file::StateFile;
use crate::installation::{CliConfig, Sources, Version, lock_file, sandbox_config};

/// Reads text as a lock file, a CLI configuration, a state, a version and a constraint.
pub fn file(text: &str) {
    let addresses = &Sources::default().addresses();
    let (entries, rest) = lock_file::split(text, addresses);
    assert!(!entries.is_empty() || rest == text);
    let config = CliConfig::parse(text);
    _ = (
        config.plugin_cache(),
        config.development_override(addresses),
    );
    _ = config.takes_from("mirror".as_ref(), addresses);
    let merged = sandbox_config::merge(&config, "# ours\n", addresses, || "direct {}\n".to_owned());
    assert!(merged.contains("# ours\n"));
    _ = StateFile::parse(text).map(|state| state.map(StateFile::into_text));
    _ = (text.parse::<Version>(), Version::ours().meets(text));
}
