//! Time limits.

use std::time::Duration;

/// The operations in a `timeouts` block, with their defaults.
pub type Timeouts = &'static [(tfplugin::Operation, Duration)];

pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(count.saturating_mul(60))
}

/// The deprecated `timeout` argument as a time limit.
pub fn legacy_timeout(timeout: &tfplugin::Attr<i64>) -> Option<Duration> {
    timeout
        .value()
        .filter(|count| *count > 0)
        .map(|count| minutes(count.cast_unsigned()))
}
