//! What only newer tools have, and which acceptance tests need it.

use crate::tool::Tool;

type Since = Option<(u32, u32)>;

/// What is in the name of each test that needs a feature, and the first Terraform and OpenTofu with it.
const FEATURES: [(&str, Since, Since); 5] = [
    ("needs_ephemeral_resources", Some((1, 10)), Some((1, 11))),
    ("needs_write_only", Some((1, 11)), Some((1, 11))),
    ("needs_identity", Some((1, 12)), Some((1, 12))),
    ("needs_actions", Some((1, 14)), None),
    ("needs_lists", Some((1, 14)), None),
];

/// The marks of the tests that `tool` cannot run.
pub fn lacking(tool: &Tool) -> Vec<&'static str> {
    lacking_in(&tool.title)
}

/// `title` is as in `OpenTofu v1.9.1`. A tool that gives no version has to try everything.
fn lacking_in(title: &str) -> Vec<&'static str> {
    let version = title.split_once(" v").and_then(|(_, version)| {
        let mut numbers = version.split('.').map(str::parse::<u32>);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    });
    let Some(version) = version else {
        return Vec::new();
    };
    let mut lacking = Vec::new();
    for (mark, terraform, tofu) in FEATURES {
        let since = if title.starts_with("OpenTofu") {
            tofu
        } else {
            terraform
        };
        if since.is_none_or(|since| version < since) {
            lacking.push(mark);
        }
    }
    lacking
}

#[cfg(test)]
mod tests {
    use super::lacking_in;

    #[test]
    fn each_tool_lacks_what_came_after_it() {
        assert_eq!(lacking_in("Terraform v1.14.0-rc1"), [""; 0]);
        assert_eq!(
            lacking_in("Terraform v1.11.4"),
            ["needs_identity", "needs_actions", "needs_lists"]
        );
        assert_eq!(
            lacking_in("OpenTofu v1.15.0"),
            ["needs_actions", "needs_lists"]
        );
        assert_eq!(lacking_in("OpenTofu v1.9.1").len(), 5);
    }
}
