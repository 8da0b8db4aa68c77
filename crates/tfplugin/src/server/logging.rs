//! Log lines on stderr, in the JSON form that Terraform merges into its own log.

use std::io::{self, Write};
use std::time::SystemTime;
use std::{env, fmt};

use serde_json::{Map, Value};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Their debug output is frames and headers, credentials among them.
const LIBRARIES: [&str; 6] = ["h2", "hyper", "reqwest", "rustls", "tonic", "tower"];

/// Does nothing unless Terraform keeps a log.
pub(super) fn start() {
    let setting = ["TF_LOG_PROVIDER", "TF_LOG"]
        .iter()
        .find_map(|name| env::var(name).ok().filter(|level| !level.is_empty()));
    let Some(setting) = setting else { return };
    // Terraform takes any other word, JSON included, as TRACE.
    let level = match setting.to_ascii_uppercase().as_str() {
        "OFF" => return,
        "ERROR" => LevelFilter::ERROR,
        "WARN" => LevelFilter::WARN,
        "INFO" => LevelFilter::INFO,
        "DEBUG" => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let quiet = LIBRARIES.map(|library| (library, level.min(LevelFilter::WARN)));
    let filter = Targets::new().with_default(level).with_targets(quiet);
    let subscriber = tracing_subscriber::registry().with(filter).with(JsonLines);
    // A program that has set up a log of its own keeps it.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

struct JsonLines;

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Map::new();
        let mut put = |key: &str, text: String| line.insert(key.to_owned(), text.into());
        let metadata = event.metadata();
        let now = humantime::format_rfc3339_micros(SystemTime::now());
        put("@timestamp", now.to_string());
        put("@level", metadata.level().as_str().to_ascii_lowercase());
        put("@module", metadata.target().to_owned());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let key = match field.name() {
                "message" => "@message",
                name => name,
            };
            put(key, format!("{value:?}"));
        });
        let line = format!("{}\n", Value::Object(line));
        // There is nowhere to report that the log cannot be written.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}
