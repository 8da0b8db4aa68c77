//! XML-RPC by hand, for what a test does and the provider never would.

use quick_xml::Reader;
use quick_xml::escape::{escape, unescape};
use quick_xml::events::Event;
use serde_json::Value;

use super::cloud::Login;

pub async fn call(
    endpoint: &str,
    login: &Login,
    method: &str,
    parameters: &Value,
) -> Result<String, String> {
    let session = Value::from(format!("{}:{}", login.username, login.password));
    let parameters = [&session].into_iter().chain(parameters.as_array().unwrap());
    let parameters: String = parameters
        .map(|parameter| format!("<param>{}</param>", encode(parameter)))
        .collect();
    let body = format!(
        "<?xml version=\"1.0\"?><methodCall><methodName>{method}</methodName>\
         <params>{parameters}</params></methodCall>"
    );
    let request = reqwest::Client::new().post(endpoint).body(body);
    let reply = request.header("Content-Type", "text/xml").send().await;
    let reply = reply.unwrap().text().await.unwrap();
    match &scalars(&reply)[..] {
        [success, answer, ..] if success == "1" => Ok(answer.clone()),
        [_, reason, ..] => Err(reason.clone()),
        _ => Err(reply),
    }
}

fn encode(value: &Value) -> String {
    let inner = match value {
        Value::Bool(flag) => format!("<boolean>{}</boolean>", u8::from(*flag)),
        Value::Number(number) => format!("<i4>{number}</i4>"),
        Value::String(text) => format!("<string>{}</string>", escape(text)),
        Value::Array(items) => {
            let items: String = items.iter().map(encode).collect();
            format!("<array><data>{items}</data></array>")
        }
        other => panic!("no call takes {other}"),
    };
    format!("<value>{inner}</value>")
}

fn scalars(reply: &str) -> Vec<String> {
    let mut reader = Reader::from_str(reply);
    let mut scalars = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) if matches!(&*tag, b"boolean" | b"i4" | b"int" | b"string") => {
                let text = reader.read_text(tag.name()).unwrap();
                scalars.push(unescape(&text).unwrap().into_owned());
            }
            Event::Eof => return scalars,
            _ => {}
        }
    }
}
