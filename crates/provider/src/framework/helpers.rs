//! Small helpers for declarations and plans.

use tfplugin::Attr;

/// In a plan to update, gives `planned` the value that a new object gets, if its line has been deleted.
pub fn restore_default<T>(config: &Attr<T>, planned: &mut Attr<T>, default: impl Into<T>) {
    if is_taken_back(config, planned) {
        *planned = Attr::Set(default.into());
    }
}

/// In a plan to update, whether the line of a `server_default` argument has been deleted.
pub fn is_taken_back<T>(config: &Attr<T>, planned: &Attr<T>) -> bool {
    config.is_unset() && planned.is_unknown()
}

/// Keeps a change of the argument `name` from forcing a replacement.
pub fn suppress_replace<M>(plan: &mut tfplugin::Plan<M>, name: &str) {
    plan.replace.retain(|path| *path != name.into());
}

/// Refuses a second block of each of `names`. They are sets without a limit in the official schema.
pub fn refuse_several(
    model: &impl tfplugin::Model,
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

/// The value to send of a `server_default` argument. Unset, it is planned as it was, and must then not undo a change by hand.
pub fn edited<T: Clone + PartialEq>(
    prior: Option<&Attr<T>>,
    planned: &Attr<T>,
    held: &T,
) -> Option<T> {
    match planned {
        Attr::Set(wanted) if prior != Some(planned) && wanted != held => Some(wanted.clone()),
        _ => None,
    }
}
