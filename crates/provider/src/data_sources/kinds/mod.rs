//! Every kind of object that can be looked up, listed or exported.

mod acl;
mod compute;
mod infrastructure;
mod networking;
mod services;
mod tenants;

use std::sync::LazyLock;

pub use services::made_by_services;
use tfplugin::Value;

use super::LookupKind;

/// All of them, each after the one that it is a part of.
pub fn lookup_kinds() -> &'static [LookupKind] {
    static SUBJECTS: LazyLock<Vec<LookupKind>> = LazyLock::new(|| {
        let families = [
            tenants::lookup_kinds(),
            infrastructure::lookup_kinds(),
            networking::lookup_kinds(),
            compute::lookup_kinds(),
            services::lookup_kinds(),
        ];
        families.into_iter().flatten().collect()
    });
    &SUBJECTS
}

/// Drops an argument from an imported state if it has the value that the server gives by itself.
fn forget(state: &mut Value, name: &str, default: impl Into<Value>) {
    if *state.get(name) == default.into() {
        state.set(name, Value::Null);
    }
}

/// The name at the position that a state's number gives.
fn state_names(number: Option<usize>, names: &[&str]) -> Vec<String> {
    let name = number.and_then(|number| names.get(number));
    name.map(ToString::to_string).into_iter().collect()
}
