//! The transport to OneFlow, which is not contacted until a service needs it.

pub use reqwest::Method as FlowMethod;
use reqwest::header::CONTENT_TYPE;
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{
    Client, Error, Result,
    attempt::{AttemptError, Effect},
    http::Reply,
};

/// How much of a refusal is quoted.
const MAX_REASON_CHARS: usize = 2000;

impl Client {
    /// Sends a request to OneFlow at a path such as `/service/7`. An empty reply reads as null.
    pub async fn flow_request(
        &self,
        verb: FlowMethod,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let flow = self.shared.flow()?;
        let method = format!("{verb} {path}");
        let effect = match verb {
            FlowMethod::GET => Effect::None,
            FlowMethod::PUT => Effect::Idempotent,
            _ => Effect::Once,
        };
        let mut url = flow.url.clone();
        url.set_path(&format!(
            "{}/{}",
            flow.url.path().trim_end_matches('/'),
            path.trim_start_matches('/')
        ));
        let attempt = || async {
            let password = self.settings().credentials.password.expose_secret();
            let mut request = flow
                .http
                .request(verb.clone(), url.clone())
                .basic_auth(self.username(), Some(password));
            if let Some(body) = body {
                request = request
                    .header(CONTENT_TYPE, "application/json")
                    .body(body.to_string());
            }
            let Reply { status, body } = flow.exchange(request).await?;
            tracing::debug!("OneFlow {method}: HTTP {status}, {} bytes", body.len());
            match status {
                200..300 if body.trim().is_empty() => Ok(Value::Null),
                200..300 => serde_json::from_str(&body).map_err(|error| {
                    AttemptError::Garbled(format!("it is not JSON ({error}); {NOT_ONEFLOW}"))
                }),
                // OneFlow's own 404 is plain text, and only that one proves that something is gone.
                404 if is_page(&body) => Err(AttemptError::Final(flow.unreachable(format!(
                    "it answered HTTP 404 with a web page; {NOT_ONEFLOW}"
                )))),
                _ => {
                    let text = self
                        .shared
                        .without_secrets(&reason(&body))
                        .chars()
                        .take(MAX_REASON_CHARS)
                        .collect();
                    Err(AttemptError::Final(Error::Flow {
                        method: method.clone(),
                        status,
                        text,
                    }))
                }
            }
        };
        let exchange = self.retry(flow, effect, &method, || {
            self.in_slot(effect, &method, attempt())
        });
        self.in_step(effect, &method, exchange).await
    }
}

const NOT_ONEFLOW: &str = "`flow_endpoint` must be OneFlow's address, usually on port 2474";

fn is_page(body: &str) -> bool {
    body.trim_start().starts_with('<')
}

/// OneFlow refuses in plain text, and crashes in JSON.
fn reason(body: &str) -> String {
    if is_page(body) {
        return "the server answered with a web page".to_owned();
    }
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let parts = ["/error/message", "/message", "/reason"]
        .map(|path| json.pointer(path).and_then(Value::as_str));
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() {
        body.trim().to_owned()
    } else {
        parts.join(": ")
    }
}
