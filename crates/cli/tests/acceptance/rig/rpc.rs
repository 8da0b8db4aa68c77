//! Any call, with its parameters as JSON, for what a test does and the provider never would.

use opennebula_client::{Client, Credentials, Param, Settings};
use serde_json::Value;

use super::cloud::Login;

pub async fn call(
    endpoint: &str,
    login: &Login,
    method: &str,
    parameters: &Value,
) -> Result<String, String> {
    let credentials = Credentials::new(&login.username, login.password.as_str());
    let client = Client::new(Settings::new(endpoint, credentials));
    let parameters: Vec<_> = parameters
        .as_array()
        .unwrap()
        .iter()
        .map(parameter)
        .collect();
    // Any call may be a write, so none is sent twice.
    let answer = client.raw_write(method, &parameters).await;
    answer.map_err(|error| error.to_string())
}

fn parameter(value: &Value) -> Param {
    match value {
        Value::Bool(flag) => Param::Bool(*flag),
        Value::Number(number) => Param::Int(number.as_i64().unwrap()),
        Value::String(text) => Param::Text(text.clone()),
        Value::Array(_) => Param::Ints(serde_json::from_value(value.clone()).unwrap()),
        other => panic!("no call takes {other}"),
    }
}
