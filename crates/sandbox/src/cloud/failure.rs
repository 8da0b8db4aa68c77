//! The ways in which a call is refused.

use super::{Id, Kind};
use crate::rpc::{Fault, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Authentication = 256,
    Authorization = 512,
    NoExists = 1024,
    Action = 2048,
    Api = 4096,
    Internal = 8192,
    Allocate = 16384,
}

#[derive(Clone, Debug)]
pub enum Failure {
    /// OpenNebula's own refusal. The dispatcher puts the method's name before the text.
    Refused {
        code: Code,
        text: String,
        id: Id,
    },
    Fault(Fault),
}

impl Failure {
    /// What a caller of `method` is sent.
    pub fn into_reply(self, method: &str) -> Result<Value, Fault> {
        match self {
            Self::Refused { code, text, id } => Ok(Value::Array(vec![
                Value::Bool(false),
                format!("[{method}] {text}").into(),
                (code as i32).into(),
                id.into(),
                Value::Long(-1),
            ])),
            Self::Fault(fault) => Err(fault),
        }
    }

    pub fn new(code: Code, text: impl Into<String>) -> Self {
        Self::Refused {
            code,
            text: text.into(),
            id: -1,
        }
    }

    pub fn action(text: impl Into<String>) -> Self {
        Self::new(Code::Action, text)
    }

    pub fn api(text: impl Into<String>) -> Self {
        Self::new(Code::Api, text)
    }

    pub fn internal(text: impl Into<String>) -> Self {
        Self::new(Code::Internal, text)
    }

    pub fn update(reason: impl std::fmt::Display) -> Self {
        Self::internal(format!("Cannot update template. {reason}"))
    }

    pub fn allocate(kind: Kind, reason: impl std::fmt::Display) -> Self {
        Self::new(
            Code::Allocate,
            format!("Error allocating a new {}. {reason}", kind.noun()),
        )
    }

    pub fn forbidden(uid: Id, reason: impl std::fmt::Display) -> Self {
        Self::new(Code::Authorization, format!("User [{uid}] : {reason}."))
    }

    pub fn missing(kind: Kind, id: Id) -> Self {
        let which = if id == -1 {
            "Pool".into()
        } else {
            format!("[{id}]")
        };
        Self::Refused {
            code: Code::NoExists,
            text: format!("Error getting {} {which}.", kind.noun()),
            id,
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Refused { text, .. } | Self::Fault(Fault { text, .. }) => text,
        }
    }
}
