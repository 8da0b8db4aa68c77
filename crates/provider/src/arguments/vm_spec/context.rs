//! What the server does to context variables.

use super::expansion;
use super::expansion::Fragment;

/// The variable that gives the guest files from a datastore.
pub const FILES: &str = "FILES_DS";

/// Whether the server writes this key into a VM's context by itself.
pub fn is_generated(key: &str) -> bool {
    let key = key.to_uppercase();
    let is_numbered = |prefix| {
        key.strip_prefix(prefix)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    is_numbered("ETH")
        || is_numbered("PCI")
        || key == "VROUTER_ID"
        || key.starts_with("VROUTER_KEEPALIVED_")
        || matches!(
            key.as_str(),
            "DISK_ID" | "TARGET" | "VMID" | "ONEGATE_ENDPOINT"
        )
}

/// Whether what the server stores for this pair cannot be compared with it.
pub fn is_rewritten(key: &str, value: &str) -> bool {
    value.contains('$') || key.eq_ignore_ascii_case("PASSWORD") || is_generated(key)
}

/// The bare names that the server would expand in `value`, or why it would refuse or damage it.
pub fn variables<'a>(key: &str, value: &'a str) -> Result<Vec<&'a str>, String> {
    let text = value.trim_ascii();
    let unreadable = |place: usize| {
        let byte = value.len() - value.trim_ascii_start().len() + place + 1;
        format!(
            "The server takes `$` for the start of a variable, and cannot read the one at byte {byte}."
        )
    };
    let parts = expansion::parse(text).map_err(unreadable)?;
    if key.eq_ignore_ascii_case(FILES) {
        return match parts.iter().all(is_file) {
            true => Ok(Vec::new()),
            false => Err(
                "The server takes only a list of images here, with one blank between them.".into(),
            ),
        };
    }
    let mut names = Vec::new();
    for part in parts {
        match part {
            Fragment::LoneBackslash => {
                return Err("The server drops the backslash that it ends with.".into());
            }
            Fragment::Variable { name, selector, .. } => match selector[..] {
                [] => names.push(name),
                [(_, None)] | [(_, None), (_, Some(_))] => {}
                _ => {
                    return Err(format!(
                        "The server takes `$NAME[KEY]` and `$NAME[KEY, OTHER=\"value\"]`, and `$FILE[…]` only in {FILES}."
                    ));
                }
            },
            Fragment::Text => {}
        }
    }
    Ok(names)
}

fn is_file(part: &Fragment) -> bool {
    let Fragment::Variable { name, selector, .. } = part else {
        return false;
    };
    let is_image = |key: &str| {
        ["IMAGE", "IMAGE_ID"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(key))
    };
    name.eq_ignore_ascii_case("FILE")
        && matches!(selector[..], [(key, Some(_))] | [(key, Some(_)), (_, Some(_))] if is_image(key))
}

/// Whether the server would accept `value`, but drop a line break from it.
pub fn loses_line_break(key: &str, value: &str) -> bool {
    let parts = expansion::parse(value.trim_ascii()).unwrap_or_default();
    let swallows = |part: &Fragment| {
        matches!(
            part,
            Fragment::Variable {
                swallows_line_break: true,
                ..
            }
        )
    };
    !key.eq_ignore_ascii_case(FILES) && parts.iter().any(swallows)
}

/// How to get a value past the server untouched.
pub fn way_round(key: &str) -> String {
    let key = key.to_uppercase();
    if key == FILES {
        return r#"Write each file as `$FILE[IMAGE_ID=7]`, `$FILE[IMAGE="name"]` or `$FILE[IMAGE="name", IMAGE_UNAME="owner"]`."#.into();
    }
    format!(
        "To pass the text as it is, encode it: `{key}_BASE64 = base64encode(…)`. The guest decodes START_SCRIPT_BASE64 and PASSWORD_BASE64 by itself; a script of yours decodes any other."
    )
}

#[cfg(test)]
mod tests {
    use super::{loses_line_break, variables};

    #[test]
    fn finds_the_bare_names() {
        let value = r#"$NAME-$vmid $USER[SSH_PUBLIC_KEY] $NIC[IP, NETWORK="a b"] \$KEPT $HOME/x"#;
        assert_eq!(variables("A", value), Ok(vec!["NAME", "vmid", "HOME"]));
        assert_eq!(
            variables("A", r"$A$B \\$C\$D"),
            Ok(vec!["A", "B", "C", "D"])
        );
    }

    #[test]
    fn accepts_what_the_server_reads() {
        for value in [
            "$A\n",
            "$A\n b",
            "$A[ B ]",
            "$A[B , C = d1]",
            "$A [x]",
            "C:\\\\",
            "$A\\",
            "a,b=c]",
        ] {
            assert!(variables("A", value).is_ok(), "{value}");
        }
        assert!(loses_line_break("A", "$A\n$B") && !loses_line_break("A", "$A \n$B\n"));
    }

    #[test]
    fn refuses_what_the_server_cannot_read() {
        for value in [
            "${X}",
            "$(x)",
            "$$",
            "a $ b",
            "end$",
            "$A$",
            "$A,b",
            "$A = 1",
            "$A[",
            "$A\nb",
            "$A[B]c",
            "$A[B,C='d']",
            "$FILE[IMAGE_ID=7]",
            "C:\\",
            "C:\\ \n",
        ] {
            assert!(variables("A", value).is_err(), "{value}");
        }
    }

    #[test]
    fn files_take_each_spelling_of_an_image_and_nothing_else() {
        for value in [
            "",
            "$FILE[IMAGE_ID=7]",
            "$file[ image_id = \"7\" ]",
            "$FILE[IMAGE=setup]$FILE[IMAGE=\"a b.sh\"]",
            " $FILE[IMAGE=\"a\", IMAGE_UNAME=\"ann\"] $FILE[IMAGE=\"a\",IMAGE_UID=2]\n$FILE[IMAGE_ID=8]\n",
        ] {
            assert_eq!(variables("files_ds", value), Ok(Vec::new()), "{value}");
        }
        for value in [
            "/tmp/a",
            "$FILE[7]",
            "$FILE[IMAGE=a.sh]",
            "$FILE[IMAGE_ID=7]  $FILE[IMAGE_ID=8]",
            "$NAME",
        ] {
            assert!(variables("FILES_DS", value).is_err(), "{value}");
        }
    }
}
