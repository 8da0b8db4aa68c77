//! State that older official versions wrote.

use serde_json::{Map, Value, json};

/// What versions up to 1.1 read from a reservation, although its configuration cannot say it.
const INHERITED: [&str; 5] = [
    "dns",
    "gateway",
    "network_address",
    "network_mask",
    "search_domain",
];

pub fn upgrade(state: &mut Map<String, Value>) {
    let number = |name| state.get(name).and_then(Value::as_i64);
    let (parent, size) = (number("reservation_vnet"), number("reservation_size"));
    let is_reservation = size.is_some_and(|size| size > 0);
    // Up to 0.5 there was no -1 for "no reservation".
    if parent == Some(0) && !is_reservation && !state.contains_key("tags_all") {
        state.insert("reservation_vnet".into(), json!(-1));
    }
    if is_reservation {
        state.retain(|name, _| !INHERITED.contains(&name.as_str()));
    }
}
