//! Small helpers for declarations and plans.

/// Whether the server stores two texts alike: it trims them, and turns CR LF into LF.
pub fn same_text(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_ascii(), b.trim_ascii());
    let unix = |text: &str| text.replace("\r\n", "\n").replace('\r', "\n");
    a == b || ((a.contains('\r') || b.contains('\r')) && unix(a) == unix(b))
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
