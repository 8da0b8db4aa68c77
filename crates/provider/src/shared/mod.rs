//! What resources have in common, written once.

mod access;
pub mod checks;
pub mod clusters;
pub mod codec;
pub mod holders;
mod lock;
mod managed;
pub mod marker;
pub mod pairing;
mod part;
mod patch;
mod sections;
mod tags;
pub mod time;
pub mod upcoming;

pub use access::Access;
pub use lock::Lock;
pub use managed::{Identity, Managed, Standard, parse_id};
pub use part::{Part, Plain, given, mention};
pub use patch::Patch;
pub use sections::Sections;
pub use tags::Tags;

/// A map argument.
pub type Pairs = std::collections::BTreeMap<String, String>;

/// Whether the server stores two texts alike: it trims them, and turns CR LF into LF.
pub fn same_text(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_ascii(), b.trim_ascii());
    let unix = |text: &str| text.replace("\r\n", "\n").replace('\r', "\n");
    a == b || ((a.contains('\r') || b.contains('\r')) && unix(a) == unix(b))
}

/// The pairs of a map argument; none if it is unset or unknown.
pub fn pairs(map: &tfplugin::Attr<Pairs>) -> impl Iterator<Item = (&String, &String)> {
    map.get().into_iter().flatten()
}

/// Keeps a change of the argument `name` from forcing a replacement.
pub fn spare<M>(plan: &mut tfplugin::Plan<M>, name: &str) {
    plan.replace.retain(|path| *path != name.into());
}

pub const fn minutes(count: u64) -> std::time::Duration {
    std::time::Duration::from_secs(count.saturating_mul(60))
}

/// The deprecated `timeout` argument as a time limit.
pub fn legacy_timeout(timeout: &tfplugin::Attr<i64>) -> Option<std::time::Duration> {
    timeout
        .value()
        .filter(|count| *count > 0)
        .map(|count| minutes(count.cast_unsigned()))
}

/// Refuses a second block of each of `names`. They are sets without a limit in the official schema.
pub fn refuse_several(
    model: &impl tfplugin::Object,
    names: &[&str],
    diagnostics: &mut tfplugin::Diagnostics,
) {
    let model = model.to_value();
    let repeated = names
        .iter()
        .filter(|name| model.get(name).items().len() > 1);
    diagnostics.extend(repeated.map(|name| {
        tfplugin::Diagnostic::invalid(*name, format!("There can be only one `{name}` block."))
    }));
}
