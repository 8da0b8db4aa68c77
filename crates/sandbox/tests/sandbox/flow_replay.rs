//! The OneFlow half of a replay: HTTP requests, and answers that are JSON or plain text.

use opennebula_sandbox::Sandbox;
use serde_json::{Value, json};

use crate::client;

const TIMES: [&str; 3] = ["registration_time", "start_time", "timestamp"];

/// The answer as `{status, reply}`, the two keys under which a step records it.
pub fn request(sandbox: &Sandbox, step: &Value) -> Value {
    let url = format!(
        "{}{}",
        sandbox.flow_endpoint(),
        step["path"].as_str().unwrap()
    );
    let session = step["session"].as_str().unwrap_or(client::ADMIN);
    let body = if step["body"].is_null() {
        String::new()
    } else {
        step["body"].to_string()
    };
    let (status, text) =
        client::http(&url, step["http"].as_str().unwrap(), session, &body).unwrap();
    json!({"status": status, "reply": serde_json::from_str(&text).unwrap_or(json!(text))})
}

pub fn has_settled(step: &Value, answer: &Value) -> bool {
    let state = &answer["reply"]["DOCUMENT"]["TEMPLATE"]["BODY"]["state"];
    [("until_state", state), ("until_status", &answer["status"])]
        .into_iter()
        .all(|(goal, now)| step.get(goal).is_none_or(|goal| goal == now))
}

/// The differences in status, in every value and in the text of an error.
pub fn differences(step: &Value, answer: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for key in ["status", "reply"] {
        compare(key, &step[key], &answer[key], &mut found);
    }
    found
}

/// The same for a body that is read through oned, as text.
pub fn without_times(body: &str) -> String {
    let mut body: Value = serde_json::from_str(body).unwrap();
    for key in TIMES {
        body.get_mut(key).map(Value::take);
    }
    body.to_string()
}

/// An error may quote a body, with its time of registration.
fn without_epochs(text: &str) -> Vec<&str> {
    text.split([':', ','])
        .filter(|part| part.len() != 10 || part.parse::<u64>().is_err())
        .collect()
}

fn compare(path: &str, recorded: &Value, actual: &Value, found: &mut Vec<String>) {
    match (recorded, actual) {
        (Value::Object(left), Value::Object(right))
            if left.len() == right.len() && left.keys().all(|key| right.contains_key(key)) =>
        {
            for key in left.keys().filter(|key| !TIMES.contains(&key.as_str())) {
                compare(
                    &format!("{path}/{key}"),
                    &recorded[key],
                    &actual[key],
                    found,
                );
            }
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            for (index, (left, right)) in left.iter().zip(right).enumerate() {
                compare(&format!("{path}[{index}]"), left, right, found);
            }
        }
        // After the first line of a crash, the server quotes its own source.
        (Value::String(left), Value::String(right))
            if path == "reply/reason" && left.lines().next() == Some(right) => {}
        (Value::String(left), Value::String(right))
            if path == "reply" && without_epochs(left) == without_epochs(right) => {}
        _ if recorded == actual => {}
        _ => found.push(format!(
            "{path}: recorded {:.300}, got {:.300}",
            recorded.to_string(),
            actual.to_string()
        )),
    }
}
