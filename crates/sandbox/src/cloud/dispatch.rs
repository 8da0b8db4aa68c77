//! From a method's name to its handler.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Call, Cloud, Code, Failure, Kind, Reply, Session};
use crate::rpc::{self, Fault, Value};
use crate::xml::Xml;
use crate::{compute, platform};

type Handler = Box<dyn Fn(&mut Cloud, &Call) -> Reply + Send + Sync>;

pub struct Methods(HashMap<String, Handler>);

impl Methods {
    pub(super) fn all() -> Self {
        let mut methods = Self(HashMap::new());
        methods.add("one.system.version", |cloud, _| {
            Ok(if cloud.is_v6() { "6.10.5" } else { "7.4.0" }.into())
        });
        for &kind in Kind::ALL.iter().filter(|&&kind| kind != Kind::Acl) {
            methods.add(format!("one.{}.info", kind.prefix()), move |_, call| {
                Err(Failure::missing(kind, call.int(0)?))
            });
            methods.add(format!("one.{}pool.info", kind.prefix()), move |_, _| {
                Ok(Xml::document(&format!("{}_POOL", kind.element()), |_| ()).into())
            });
        }
        compute::register(&mut methods);
        platform::register(&mut methods);
        methods
    }

    /// Puts a check in front of a method that has been added.
    pub fn guard(
        &mut self,
        name: &str,
        check: impl Fn(&Cloud, &Call) -> Result<(), Failure> + Send + Sync + 'static,
    ) {
        if let Some(handler) = self.0.remove(name) {
            self.add(name, move |cloud, call| {
                check(cloud, call)?;
                handler(cloud, call)
            });
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Adds a method, or replaces the one of that name.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        handler: impl Fn(&mut Cloud, &Call) -> Reply + Send + Sync + 'static,
    ) {
        self.0.insert(name.into(), Box::new(handler));
    }
}

impl Cloud {
    /// Answers a call from outside, whose first parameter is the credentials.
    pub fn dispatch(&mut self, method: &str, params: &[Value]) -> Result<Value, Fault> {
        if method == "system.multicall" {
            return self.multicall(params);
        }
        if !self.methods.0.contains_key(method) {
            return Err(Fault::unknown_method(method));
        }
        let reply = match params {
            [Value::String(credentials), params @ ..] => {
                match platform::authenticate(self, credentials) {
                    Some(session) => self.invoke(&session, method, params),
                    None => Err(Failure::new(
                        Code::Authentication,
                        "User couldn't be authenticated, aborting call.",
                    )),
                }
            }
            [] => return Err(Fault::wrong_type("Not enough parameters")),
            _ => {
                return Err(Fault::wrong_type(
                    "Parameter that is supposed to be a string is not",
                ));
            }
        };
        match reply.map_err(|failure| self.in_own_words(method, failure)) {
            Ok(value) => {
                if let Value::String(text) = &value {
                    rpc::check_plane(text).map_err(|text| Fault {
                        code: -500,
                        text: format!(
                            "Unexpected error executing code for particular method.  {text}"
                        ),
                    })?;
                }
                Ok(Value::Array(vec![Value::Bool(true), value, 0.into()]))
            }
            Err(failure) => failure.into_reply(method),
        }
    }

    /// 6.10 gives only the reason for a refused allocation, except that of an image.
    fn in_own_words(&self, method: &str, failure: Failure) -> Failure {
        let is_bare =
            self.is_v6() && method.ends_with(".allocate") && method != "one.image.allocate";
        match &failure {
            Failure::Refused {
                code: Code::Allocate,
                text,
                ..
            } if is_bare => {
                Failure::internal(text.split_once(". ").map_or(&**text, |(_, reason)| reason))
            }
            _ => failure,
        }
    }

    pub fn has_method(&self, method: &str) -> bool {
        self.methods.0.contains_key(method)
    }

    /// Calls a method on behalf of a user, as OneFlow and the scheduler do.
    pub fn invoke(&mut self, session: &Session, method: &str, params: &[Value]) -> Reply {
        let methods = Arc::clone(&self.methods);
        let handler = methods
            .0
            .get(method)
            .ok_or_else(|| Failure::Fault(Fault::unknown_method(method)))?;
        handler(self, &Call::new(session, params))
    }

    fn multicall(&mut self, params: &[Value]) -> Result<Value, Fault> {
        let [Value::Array(calls)] = params else {
            return Err(Fault::wrong_type(
                "system.multicall takes one parameter, an array of calls",
            ));
        };
        let results = calls.iter().map(|call| {
            let (method, params) = multicall_item(call)?;
            Ok(self
                .dispatch(method, params)
                .map_or_else(Fault::into_value, |value| Value::Array(vec![value])))
        });
        results.collect::<Result<_, _>>().map(Value::Array)
    }
}

fn multicall_item(call: &Value) -> Result<(&str, &[Value]), Fault> {
    let member = |name: &str| match call {
        Value::Struct(members) => members
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value),
        _ => None,
    };
    match (member("methodName"), member("params")) {
        (Some(Value::String(method)), _) if method == "system.multicall" => Err(Fault {
            code: -507,
            text: "Recursive system.multicall forbidden".into(),
        }),
        (Some(Value::String(method)), Some(Value::Array(params))) => Ok((method, params)),
        _ => Err(Fault::wrong_type(
            "Each call must be a struct with methodName and params",
        )),
    }
}
