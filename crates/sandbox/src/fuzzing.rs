//! The private parsers, for the fuzz targets.

use std::io;
use std::time::Duration;

use serde_json::Value as Json;

use crate::cloud::Cloud;
use crate::rpc::{self, Value};
use crate::template::{Attribute, Template};
use crate::transport::{Request, Server};
use crate::{Options, Version};

/// A path such as `DISK/SIZE`, and the value there.
pub type Pair = (String, String);

/// What 6.10, which trims nothing, makes of a template in either syntax.
pub fn template(text: &str) -> Option<Vec<Pair>> {
    let mut pairs = Vec::new();
    for (name, attribute) in Template::parse(text, Version::V6_10).ok()?.iter() {
        match attribute {
            Attribute::Single(value) => pairs.push((name.to_owned(), value.clone())),
            Attribute::Vector(vector) => pairs.extend(
                (vector.iter()).map(|(key, value)| (format!("{name}/{key}"), value.to_owned())),
            ),
        }
    }
    Some(pairs)
}

/// Sends a fresh cloud requests, which NUL separates. Each is HTTP, or `[method, [parameters]]`
/// in JSON, which is far easier for a fuzzer to keep valid.
pub fn requests(bytes: &[u8]) {
    let server = Server::new(Cloud::new(Options::default()));
    for bytes in bytes.split(|byte| *byte == 0) {
        if let Ok((method, parameters)) = serde_json::from_slice::<(String, Vec<Json>)>(bytes) {
            let session = Value::from("oneadmin:opennebula");
            let parameters = [session].into_iter().chain(parameters.iter().map(value));
            rpc::response(
                server
                    .cloud()
                    .dispatch(&method, &Vec::from_iter(parameters)),
            );
        } else if let Ok(mut request) = Request::read(bytes, io::sink()) {
            // A length that had to be right would stop most changes to the body.
            if let Some(end) = bytes.windows(4).position(|it| it == b"\r\n\r\n") {
                request.body = bytes[end + 4..].to_vec();
            }
            match request.path == "/RPC2" {
                true => server.oned(&request),
                false => server.flow(&request),
            };
        }
        server.cloud().skip(Duration::from_millis(200));
    }
}

fn value(json: &Json) -> Value {
    match json {
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => Value::Int(number.as_i64().unwrap_or(i32::MAX.into()) as i32),
        Json::Array(items) => Value::Array(items.iter().map(value).collect()),
        other => other.as_str().unwrap_or_default().into(),
    }
}
