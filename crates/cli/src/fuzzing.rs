//! The private parsers, for the fuzz targets.

use crate::cli_config;
use crate::installation::{Version, lock_file};

/// Reads text as a lock file, a CLI configuration, a version and a constraint.
pub fn file(text: &str) {
    let (entries, rest) = lock_file::split(text);
    assert!(!entries.is_empty() || rest == text);
    let merged = cli_config::merge(text, "# ours\n", || "direct {}\n".to_owned());
    assert!(merged.contains("# ours\n"));
    _ = (text.parse::<Version>(), Version::ours().meets(text));
}
