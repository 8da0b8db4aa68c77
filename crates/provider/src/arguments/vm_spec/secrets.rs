//! Write-only context variables and console passwords.

use opennebula_client::{Template, Vector};
use tfplugin::{Attr, Diagnostic, Diagnostics, Path};

use super::sections::Graphics;
use super::{VmSections, context};
use crate::framework::{Context, pairs};

/// Put before a secret's key, it names a variable that tells imports and data sources to leave the secret out.
const FLAG: &str = "TF_WO_";
/// The note with the keys of every secret that we wrote.
const KEYS: &str = "context_wo_keys";

impl VmSections {
    pub fn validate_secrets(&self, diagnostics: &mut Diagnostics) {
        let mut needs_version = |path: Path, name: &str, is_given: bool, version: &Attr<i64>| {
            let detail = format!(
                "It needs `{name}_version`, since a change to a write-only value cannot be seen."
            );
            if is_given && version.is_unset() {
                diagnostics.push(Diagnostic::invalid(path.attribute(name), detail));
            }
        };
        needs_version(
            Path::default(),
            "context_wo",
            !self.context_wo.is_unset(),
            &self.context_wo_version,
        );
        for graphics in self.graphics.items() {
            needs_version(
                Path::from("graphics").index(0),
                "password_wo",
                !graphics.password_wo.is_unset(),
                &graphics.password_wo_version,
            );
        }
        diagnostics.extend(
            self.graphics
                .items()
                .first()
                .and_then(Graphics::cut_password),
        );
        for (key, value) in pairs(&self.context_wo) {
            // Nothing is read back, so this is the only word of it.
            if value.contains('$') && !key.eq_ignore_ascii_case(context::FILES) {
                let path = Path::from("context_wo").key(key);
                let detail = format!(
                    "It has a `$`, which the server takes for the start of a variable. {}",
                    context::way_round(key)
                );
                diagnostics.push(
                    Diagnostic::warning(
                        format!("{path} will not reach the guest as it is"),
                        detail,
                    )
                    .at(path),
                );
            }
            if pairs(&self.context).any(|(other, _)| other.eq_ignore_ascii_case(key)) {
                diagnostics.push(Diagnostic::invalid(
                    Path::from("context_wo").key(key),
                    "`context` has this key too.",
                ));
            }
        }
    }

    /// Adds to the two sides of a change each secret whose version changes. The others stay out of
    /// both, and so are kept like anybody else's keys.
    pub fn add_secrets(
        &self,
        cx: &Context,
        prior: Option<&Self>,
        before: &mut Template,
        after: &mut Template,
    ) {
        if prior.map_or(Attr::Unset, |prior| prior.context_wo_version) != self.context_wo_version {
            let mut keys: Vec<String> = cx.note(KEYS).unwrap_or_default();
            for key in &keys {
                before.set_in("CONTEXT", key, "");
                before.set_in("CONTEXT", &format!("{FLAG}{key}"), "");
            }
            for (key, value) in pairs(&self.context_wo) {
                after.set_in("CONTEXT", key, value);
                after.set_in("CONTEXT", &format!("{FLAG}{key}"), "YES");
                keys.push(key.to_uppercase());
            }
            keys.sort();
            keys.dedup();
            cx.set_note(KEYS, keys);
        }
        let version = |vm_sections: &Self| {
            vm_sections
                .graphics
                .items()
                .first()?
                .password_wo_version
                .value()
        };
        if prior.and_then(version) != version(self) {
            if prior.and_then(version).is_some() {
                before.set_in("GRAPHICS", "PASSWD", "");
            }
            if let Some(password) = self
                .graphics
                .items()
                .first()
                .and_then(|graphics| graphics.password_wo.get())
            {
                after.set_in("GRAPHICS", "PASSWD", password);
            }
        }
    }

    /// Whether the context variable `key` is a secret, or the flag of one.
    pub(super) fn is_secret(context: &Vector, key: &str) -> bool {
        key == "PASSWORD" || key.starts_with(FLAG) || context.get(&format!("{FLAG}{key}")).is_some()
    }
}

impl Graphics {
    fn cut_password(&self) -> Option<Diagnostic> {
        let most = match self.r#type.text().to_uppercase().as_str() {
            "VNC" => 8,
            "SPICE" => 59,
            _ => return None,
        };
        if self.password_wo.text().len() <= most {
            return None;
        }
        let path = Path::from("graphics").index(0).attribute("password_wo");
        let detail = format!(
            "The server keeps only the first {most} characters of a password for this console."
        );
        Some(Diagnostic::warning(format!("{path} will be cut short"), detail).at(path))
    }
}
