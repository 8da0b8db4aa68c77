//! What the tests run on: an API server, a cloud, the manager, and a stand-in for Cluster API's core.

pub mod api_server;
pub mod cloud;
pub mod kube;
pub mod management;
pub mod process;
pub mod site;

use std::fmt::Debug;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::api_server::ApiServer;
pub use self::cloud::Cloud;
pub use self::process::Manager;
pub use self::site::Site;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(240);

/// Looks until `look` succeeds. Its error says how things stand.
pub async fn eventually<T, E: Debug>(goal: &str, look: impl AsyncFn() -> Result<T, E>) -> T {
    let started = Instant::now();
    loop {
        match look().await {
            Ok(found) => return found,
            Err(last) => assert!(started.elapsed() < PATIENCE, "never saw {goal}: {last:?}"),
        }
        let pause =
            (started.elapsed() / 5).clamp(Duration::from_millis(50), Duration::from_secs(2));
        tokio::time::sleep(pause).await;
    }
}

/// For [`eventually`].
pub fn same<T: PartialEq>(seen: T, wanted: T) -> Result<(), T> {
    if seen == wanted { Ok(()) } else { Err(seen) }
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

pub fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut all = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    all.find(|it| it["type"] == name).unwrap_or(&Value::Null)
}

/// `prefix` and a part that no other test has.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}
