//! Small helpers for declarations and plans.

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
