//! XML-RPC: reading calls and writing responses.

use quick_xml::escape::partial_escape;

use crate::xml::{Element, Xml};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(i32),
    Long(i64),
    Bool(bool),
    Double(f64),
    String(String),
    Array(Vec<Value>),
    Struct(Vec<(String, Value)>),
}

impl From<i32> for Value {
    fn from(value: i32) -> Self {
        Self::Int(value)
    }
}

impl From<String> for Value {
    fn from(value: String) -> Self {
        Self::String(value)
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::String(value.into())
    }
}

/// An error of the protocol, as opposed to a refusal by OpenNebula.
#[derive(Clone, Debug)]
pub struct Fault {
    pub code: i32,
    pub text: String,
}

impl Fault {
    pub fn wrong_type(text: impl Into<String>) -> Self {
        Self {
            code: -501,
            text: text.into(),
        }
    }

    fn malformed(reason: impl std::fmt::Display) -> Self {
        Self {
            code: -503,
            text: format!("Call XML not a proper XML-RPC call.  {reason}"),
        }
    }

    pub fn unknown_method(name: &str) -> Self {
        Self {
            code: -506,
            text: format!("Method '{name}' not defined"),
        }
    }

    pub fn into_value(self) -> Value {
        Value::Struct(vec![
            ("faultCode".into(), self.code.into()),
            ("faultString".into(), self.text.into()),
        ])
    }
}

pub struct MethodCall {
    pub name: String,
    pub params: Vec<Value>,
}

impl MethodCall {
    pub fn parse(body: &[u8]) -> Result<Self, Fault> {
        let root = std::str::from_utf8(body)
            .map_err(|_| "not well-formed (invalid token)".to_owned())
            .and_then(Element::parse)
            .map_err(|reason| Fault::malformed(format!("Call is not valid XML.  {reason}")))?;
        let name = match root.child("methodName") {
            Some(name) if root.name == "methodCall" => name,
            _ => {
                return Err(Fault::malformed(
                    "Expected <methodCall> to have child <methodName>",
                ));
            }
        };
        let params = root.child("params").into_iter().flat_map(Element::elements);
        Ok(Self {
            name: name.text(),
            params: params.map(value_in).collect::<Result<_, _>>()?,
        })
    }
}

fn value_in(parent: &Element) -> Result<Value, Fault> {
    let value = parent.child("value");
    read(value.ok_or_else(|| Fault::malformed(format!("<{}> has no <value>", parent.name)))?)
}

fn read(value: &Element) -> Result<Value, Fault> {
    let Some(typed) = value.elements().next() else {
        return string(value.text());
    };
    let text = typed.text();
    let invalid = || Fault::malformed(format!("<{}> has an invalid value", typed.name));
    match typed.name.as_str() {
        "string" => string(text),
        "int" | "i4" => text.parse().map(Value::Int).map_err(|_| invalid()),
        "i8" => text.parse().map(Value::Long).map_err(|_| invalid()),
        "double" => text.parse().map(Value::Double).map_err(|_| invalid()),
        "boolean" if text == "0" || text == "1" => Ok(Value::Bool(text == "1")),
        "array" => {
            let items = typed.child("data").ok_or_else(invalid)?.elements();
            items.map(read).collect::<Result<_, _>>().map(Value::Array)
        }
        "struct" => typed
            .elements()
            .map(|member| {
                Ok((
                    member.child("name").ok_or_else(invalid)?.text(),
                    value_in(member)?,
                ))
            })
            .collect::<Result<_, _>>()
            .map(Value::Struct),
        _ => Err(invalid()),
    }
}

/// The library under oned knows the Basic Multilingual Plane only, in both directions.
pub fn check_plane(text: &str) -> Result<(), String> {
    if text.is_ascii() || text.chars().all(|character| character <= '\u{ffff}') {
        return Ok(());
    }
    Err(format!(
        "{}-byte supposed UTF-8 string is not valid UTF-8.  UTF-8 string contains a character \
         not in the Basic Multilingual Plane (first byte 0xfffffff0)",
        text.len()
    ))
}

fn string(text: String) -> Result<Value, Fault> {
    check_plane(&text).map_err(Fault::malformed)?;
    Ok(Value::String(text))
}

pub fn response(result: Result<Value, Fault>) -> String {
    let document = Xml::document("methodResponse", |xml| {
        match result {
            Ok(value) => xml.element("params", |xml| {
                _ = xml.element("param", |xml| write(xml, &value))
            }),
            Err(fault) => xml.element("fault", |xml| write(xml, &fault.into_value())),
        };
    });
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n{document}\r\n")
}

fn write(xml: &mut Xml, value: &Value) {
    xml.element("value", |xml| {
        match value {
            Value::Int(number) => xml.text("i4", number),
            Value::Long(number) => xml.text("i8", number),
            Value::Bool(flag) => xml.text("boolean", u8::from(*flag)),
            Value::Double(number) => xml.text("double", number),
            Value::String(text) => xml.text("string", partial_escape(text)),
            Value::Array(items) => xml.element("array", |xml| {
                xml.element("data", |xml| items.iter().for_each(|item| write(xml, item)));
            }),
            Value::Struct(members) => xml.element("struct", |xml| {
                for (name, value) in members {
                    xml.element("member", |xml| write(xml.text("name", name), value));
                }
            }),
        };
    });
}
