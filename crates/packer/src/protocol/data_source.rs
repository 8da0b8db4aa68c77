//! Serving a data source.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use rmpv::Value;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::mux::Mux;
use super::rpc::{self, fields};
use super::spec::{Encoding, Member, Shape, Type, members_of};
use super::{config, gob, handshake};

pub trait DataSource: Sized {
    type Config: DeserializeOwned + JsonSchema;
    /// It has arguments only, and no blocks.
    type Output: Serialize + JsonSchema;

    /// Also run by `packer validate`, so it contacts nothing.
    fn prepare(config: Self::Config) -> Result<Self>;
    async fn read(&self) -> Result<Self::Output>;
}

pub async fn serve_data_source<D: DataSource>(encoding: Encoding) -> Result<()> {
    let (mux, stream) = Mux::start(handshake::connect().await?).await?;
    let (members, outputs) = (members_of::<D::Config>(), members_of::<D::Output>());
    let prepared = RefCell::new(None);
    let configure = |call: &Value| {
        let (config, _) = config::decode(&call["Configs"], &members)?;
        prepared.replace(Some(Rc::new(D::prepare(config)?)));
        Ok(())
    };
    let execute = async || {
        let source = (prepared.borrow().clone()).context("nothing is configured")?;
        let output = serde_json::to_value(source.read().await?)?;
        encode(encoding, &outputs, &output)
    };
    let answer = async |method: &str, call: Value| {
        Ok(match method {
            "Datasource.ConfigSpec" => fields([("ConfigSpec", encoding.spec(&members).into())]),
            "Datasource.OutputSpec" => fields([("OutputSpec", encoding.spec(&outputs).into())]),
            "Datasource.Configure" => fields([rpc::error_field(&configure(&call))]),
            "Datasource.Execute" => fields([("Value", execute().await?.into())]),
            _ => return rpc::unknown_method(method),
        })
    };
    tokio::select! {
        () = rpc::serve(stream, answer) => Ok(()),
        () = mux.closed() => Ok(()),
    }
}

fn encode(encoding: Encoding, outputs: &[Member], output: &serde_json::Value) -> Result<Vec<u8>> {
    let types = Vec::from_iter(outputs.iter().filter_map(|member| match &member.shape {
        Shape::Argument(kind) => Some((member.name.as_str(), kind)),
        Shape::Block(_) | Shape::Blocks(_) => None,
    }));
    if let Encoding::Gob = encoding {
        return Ok(gob::object(&types, output));
    }
    // cty's MessagePack for a value of any type: that type in JSON, and then the value.
    let types = types.iter().map(|(name, kind)| (*name, type_json(kind)));
    let kind = json!(["object", serde_json::Value::from_iter(types)]);
    let typed = vec![serde_json::to_vec(&kind)?.into(), to_message_pack(output)];
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &Value::Array(typed))?;
    Ok(bytes)
}

fn type_json(kind: &Type) -> serde_json::Value {
    match kind {
        Type::String => json!("string"),
        Type::Integer | Type::Number => json!("number"),
        Type::Bool => json!("bool"),
        Type::List(element) => json!(["list", type_json(element)]),
        Type::Map(element) => json!(["map", type_json(element)]),
    }
}

fn to_message_pack(value: &serde_json::Value) -> Value {
    use serde_json::Value::{Array, Bool, Null, Number, Object, String};
    match value {
        Null => Value::Nil,
        Bool(flag) => (*flag).into(),
        Number(number) => number.as_f64().map_or(Value::Nil, Value::from),
        String(text) => text.as_str().into(),
        Array(items) => items.iter().map(to_message_pack).collect(),
        Object(pairs) => fields(pairs.iter().map(|(key, it)| (&**key, to_message_pack(it)))),
    }
}
