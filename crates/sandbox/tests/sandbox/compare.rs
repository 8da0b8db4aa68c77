//! Compares a reply with the recorded one, apart from what differs between two runs of a real server.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};
use serde_json::Value;

use crate::flow_replay;

/// Ends of paths where only the presence of a value is compared: times, random values, ciphertext.
const VOLATILE: &[&str] = &[
    "/REGTIME",
    "/MODTIME",
    "/STIME",
    "/ETIME",
    "/PSTIME",
    "/PETIME",
    "/RSTIME",
    "/RETIME",
    "/ESTIME",
    "/EETIME",
    "/LOCK/TIME",
    "/SNAPSHOT/TIME",
    "/SNAPSHOT/DATE",
    "/REQ_ID",
    "/REQUEST_ID",
    "/OS/UUID",
    "/TOKEN_PASSWORD",
    "/LOGIN_TOKEN/EXPIRATION_TIME",
];

/// Elements that depend on when the monitor last ran.
const MONITORED: &[&str] = &["MONITORING", "LAST_POLL"];

/// The differences in result, error code and elements.
pub fn replies(recorded: &Value, actual: &Value) -> Vec<String> {
    let agree = match (&recorded[0], &recorded[1], &actual[1]) {
        (Value::Bool(true), Value::String(recorded), Value::String(xml))
            if actual[0] == true && recorded.starts_with('<') =>
        {
            return documents(recorded, xml);
        }
        (Value::Bool(true), Value::String(left), Value::String(right)) if is_made_token(left) => {
            is_made_token(right)
        }
        (Value::Bool(true), ..) => recorded == actual,
        (Value::Bool(false), ..) => [0, 2, 3].iter().all(|&item| recorded[item] == actual[item]),
        _ => recorded["fault"] == actual["fault"],
    };
    if agree {
        Vec::new()
    } else {
        vec![format!(
            "recorded {:.300}, got {:.300}",
            recorded.to_string(),
            actual.to_string()
        )]
    }
}

/// The difference in the wording of a refusal, numbers aside.
pub fn wording(recorded: &Value, actual: &Value) -> Option<String> {
    let words = |reply: &Value| {
        if reply[0] != false {
            return None;
        }
        let text = reply[1].as_str()?;
        Some(
            text.split(" at line ")
                .next()?
                .replace(|c: char| c.is_ascii_digit(), ""),
        )
    };
    if words(recorded)? == words(actual)? {
        return None;
    }
    Some(format!("recorded {}, got {}", recorded[1], actual[1]))
}

fn documents(recorded: &str, actual: &str) -> Vec<String> {
    let (recorded, actual) = (leaves(recorded), leaves(actual));
    let (left, right): (BTreeMap<_, _>, BTreeMap<_, _>) = (
        recorded.iter().cloned().collect(),
        actual.iter().cloned().collect(),
    );
    let mut differences: Vec<_> = (left
        .keys()
        .chain(right.keys().filter(|path| !left.contains_key(*path))))
    .filter(|path| left.get(*path) != right.get(*path))
    .map(|path| {
        format!(
            "{path}: recorded {:?}, got {:?}",
            left.get(path),
            right.get(path)
        )
    })
    .collect();
    if differences.is_empty() {
        let misplaced = recorded
            .iter()
            .zip(&actual)
            .find(|(left, right)| left != right);
        differences.extend(
            misplaced.map(|(left, right)| format!("order: recorded {}, got {}", left.0, right.0)),
        );
    }
    differences
}

fn is_made_token(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Masks the values that are random only in some places, wherever else they are repeated.
fn without_random_values(xml: &str) -> String {
    let document = Document::parse(xml).unwrap();
    let mut masked = xml.to_owned();
    for node in document.descendants() {
        let text = |name| {
            node.children()
                .find(|child| child.has_tag_name(name))?
                .text()
        };
        let mut random = vec![text("TOKEN").filter(|token| is_made_token(token))];
        if text("FLOATING_ONLY") == Some("YES") {
            random.push(text("MAC"));
        }
        if text("NAME") == Some("serveradmin") {
            random.push(text("PASSWORD"));
        }
        for value in random.into_iter().flatten() {
            masked = masked.replace(value, "(random)");
        }
        if let Some(body) = text("BODY") {
            masked = masked.replace(body, &flow_replay::without_times(body));
        }
    }
    masked
}

fn leaves(xml: &str) -> Vec<(String, String)> {
    let xml = without_random_values(xml);
    let document = Document::parse(&xml).unwrap();
    let mut leaves = Vec::new();
    let root = document.root_element();
    collect(root, root.tag_name().name(), &mut leaves);
    leaves
}

fn collect(node: Node, path: &str, leaves: &mut Vec<(String, String)>) {
    if node.first_element_child().is_none() {
        return leaves.push((
            path.into(),
            stable(path, node.text().unwrap_or_default()).into(),
        ));
    }
    let mut seen = BTreeMap::new();
    for child in node.children().filter(Node::is_element) {
        let name = child.tag_name().name();
        let count = seen
            .entry(name)
            .and_modify(|count| *count += 1)
            .or_insert(0);
        if !MONITORED.contains(&name) {
            let index = if *count == 0 {
                String::new()
            } else {
                format!("[{count}]")
            };
            collect(child, &format!("{path}/{name}{index}"), leaves);
        }
    }
}

fn stable<'a>(path: &str, text: &'a str) -> &'a str {
    let path = path.replace(|c: char| c.is_ascii_digit() || c == '[' || c == ']', "");
    if VOLATILE.iter().any(|end| path.ends_with(end)) && !["", "0", "-1"].contains(&text) {
        "(set)"
    } else if (path.ends_with("/CONTEXT/PASSWORD") || path.ends_with("/SSH_PRIVATE_KEY"))
        && text.ends_with('=')
    {
        "(encrypted)"
    } else if path.ends_with("/ERROR") || path.ends_with("/SCHED_MESSAGE") {
        // These begin with the date.
        text.split_once(": ").map_or(text, |(_, message)| message)
    } else {
        text
    }
}
