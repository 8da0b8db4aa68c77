//! A client that shares no code with the sandbox. Values are JSON, as in the recordings.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::Engine;
use opennebula_sandbox::Sandbox;
use roxmltree::{Document, Node};
use serde_json::{Value, json};

pub const ADMIN: &str = "oneadmin:opennebula";

/// Sends bytes to the sandbox's port in `url` and reads until the connection closes.
pub fn exchange(url: &str, request: &[u8]) -> String {
    let mut stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    stream.write_all(request).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// The status and the body, or nothing if the connection closed without a response.
pub fn http(url: &str, method: &str, session: &str, body: &str) -> Option<(u16, String)> {
    let path = url.splitn(4, '/').nth(3).unwrap_or_default();
    let basic = base64::engine::general_purpose::STANDARD.encode(session);
    let length = body.len();
    let request = format!(
        "{method} /{path} HTTP/1.1\r\nAuthorization: Basic {basic}\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    let response = exchange(url, request.as_bytes());
    let (head, body) = response.split_once("\r\n\r\n")?;
    Some((head[9..12].parse().unwrap(), body.into()))
}

pub fn request(method: &str, params: &[Value]) -> String {
    let params: String = params
        .iter()
        .map(|param| format!("<param>{}</param>", encode(param)))
        .collect();
    format!(
        "<?xml version=\"1.0\"?><methodCall><methodName>{method}</methodName><params>{params}</params></methodCall>"
    )
}

/// The reply's array, or `{fault, text}`.
pub fn post(sandbox: &Sandbox, body: &str) -> Value {
    let (status, body) = http(sandbox.endpoint(), "POST", "", body).unwrap();
    assert_eq!(status, 200);
    let document = Document::parse(&body).unwrap();
    let value = decode(
        document
            .descendants()
            .find(|node| node.has_tag_name("value"))
            .unwrap(),
    );
    match value.get("faultCode") {
        Some(code) => json!({"fault": code, "text": value["faultString"]}),
        None => value,
    }
}

pub fn call(sandbox: &Sandbox, session: &str, method: &str, params: &Value) -> Value {
    let params = [&[json!(session)], params.as_array().unwrap().as_slice()].concat();
    post(sandbox, &request(method, &params))
}

fn encode(value: &Value) -> String {
    let inner = match value {
        Value::Null => "<nil/>".into(),
        Value::Bool(flag) => format!("<boolean>{}</boolean>", u8::from(*flag)),
        Value::Number(number) if number.is_f64() => format!("<double>{number}</double>"),
        Value::Number(number) => format!("<int>{number}</int>"),
        Value::String(text) => format!(
            "<string>{}</string>",
            text.replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
        ),
        Value::Array(items) => format!(
            "<array><data>{}</data></array>",
            items.iter().map(encode).collect::<String>()
        ),
        Value::Object(members) => {
            let member =
                |(name, value)| format!("<member><name>{name}</name>{}</member>", encode(value));
            format!(
                "<struct>{}</struct>",
                members.iter().map(member).collect::<String>()
            )
        }
    };
    format!("<value>{inner}</value>")
}

fn decode(value: Node) -> Value {
    let typed = value.first_element_child().unwrap();
    let text = typed.text().unwrap_or_default();
    match typed.tag_name().name() {
        "boolean" => json!(text == "1"),
        "i4" | "i8" => json!(text.parse::<i64>().unwrap()),
        "string" => json!(text),
        "array" => typed
            .first_element_child()
            .unwrap()
            .children()
            .map(decode)
            .collect(),
        "struct" => typed
            .children()
            .map(|member| {
                (
                    member.first_child().unwrap().text().unwrap(),
                    decode(member.last_child().unwrap()),
                )
            })
            .collect(),
        other => panic!("unexpected type {other}"),
    }
}

/// The texts at a path such as `TEMPLATE/DISK/SIZE`, below the root of a document.
pub fn texts(xml: &str, path: &str) -> Vec<String> {
    let document = Document::parse(xml).unwrap();
    let mut nodes = vec![document.root_element()];
    for name in path.split('/') {
        nodes = nodes
            .iter()
            .flat_map(Node::children)
            .filter(|node| node.has_tag_name(name))
            .collect();
    }
    nodes
        .iter()
        .map(|node| node.text().unwrap_or_default().into())
        .collect()
}
