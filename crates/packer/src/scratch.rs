//! The names of what a build makes on its way, which no user's object has by chance.

use opennebula_runtime::marker;

const PREFIX: &str = "packer-";

/// Starts each scratch name of one build.
pub fn token() -> String {
    format!("{PREFIX}{}", marker::fresh())
}

/// Each is new, so that a step can be retried while what it made before is still there.
pub fn name(token: &str) -> String {
    format!("{token}-{:08x}", fastrand::u32(..))
}

/// Whether it is a scratch name of any build.
pub fn is_name(name: &str) -> bool {
    let parts = name.strip_prefix(PREFIX).and_then(|it| it.split_once('-'));
    let is_own = |(token, rest): (&str, &str)| marker::is_random(token) && rest.len() == 8;
    parts.is_some_and(is_own) || saved_from(name).is_some()
}

/// The VM, if this is what the runtime calls an image on its way to another datastore.
pub fn saved_from(name: &str) -> Option<u32> {
    let (vm, mark) = name.strip_prefix("saving-")?.split_once('-')?;
    vm.parse().ok().filter(|_| marker::is_random(mark))
}
