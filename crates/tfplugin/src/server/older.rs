//! What older versions of Terraform and OpenTofu cannot do.

use crate::{Diagnostic, Diagnostics, Path, Schema, Value};

/// An error for each write-only argument that is set. A tool that does not know them would expect
/// their values in the plan, and blame the provider. An unknown value may yet be null, and is
/// validated again once it is known.
pub(super) fn refuse_write_only(schema: &Schema, config: &Value) -> Diagnostics {
    let refuse = |path: Path| {
        let summary = format!("`{path}` needs Terraform or OpenTofu 1.11");
        let detail = "It is write-only, and this version cannot keep a value out of the state. Upgrade, or leave it out: the rest of the resource works without it.";
        Diagnostic::error(summary, detail).at(path)
    };
    let paths = write_only(schema, config, &Path::default());
    paths.into_iter().map(refuse).collect()
}

fn write_only(schema: &Schema, config: &Value, parent: &Path) -> Vec<Path> {
    let mut paths = Vec::new();
    for member in &schema.members {
        let (value, path) = (config.get(member.name), || parent.attribute(member.name));
        if let Some(schema) = member.block_schema() {
            for (index, block) in value.items().iter().enumerate() {
                paths.extend(write_only(schema, block, &path().index(index)));
            }
        } else if member.is_write_only && !matches!(value, Value::Null | Value::Unknown) {
            paths.push(path());
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Member, Type};

    #[test]
    fn only_write_only_arguments_that_are_set_are_refused() {
        let plain = Member::new("plain", "", Type::String);
        let secret = Member::new("secret", "", Type::String).write_only();
        let schema = Schema {
            description: "",
            members: vec![plain, secret],
        };
        let mut config = schema.object(|_| "text".into());
        assert_eq!(
            write_only(&schema, &config, &Path::default()),
            ["secret".into()]
        );
        for unset in [Value::Null, Value::Unknown] {
            config.set("secret", unset);
            assert!(refuse_write_only(&schema, &config).is_empty());
        }
    }
}
