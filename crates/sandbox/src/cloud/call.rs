//! An authenticated call and its strictly typed parameters.

use super::{Failure, Session};
use crate::rpc::{Fault, Value};

pub type Reply = Result<Value, Failure>;

/// Parameters are numbered from 0, after the credentials. Surplus ones are ignored.
pub struct Call<'a> {
    pub session: &'a Session,
    pub request_id: i32,
    params: &'a [Value],
}

fn wrong_type(expected: &str) -> Failure {
    Failure::Fault(Fault::wrong_type(format!(
        "Parameter that is supposed to be {expected} is not"
    )))
}

impl<'a> Call<'a> {
    pub(super) fn new(session: &'a Session, params: &'a [Value]) -> Self {
        Self {
            session,
            request_id: fastrand::i32(1..10_000),
            params,
        }
    }

    pub fn has(&self, index: usize) -> bool {
        index < self.params.len()
    }

    fn param(&self, index: usize) -> Result<&'a Value, Failure> {
        self.params
            .get(index)
            .ok_or_else(|| Failure::Fault(Fault::wrong_type("Not enough parameters")))
    }

    pub fn int(&self, index: usize) -> Result<i32, Failure> {
        match self.param(index)? {
            Value::Int(number) => Ok(*number),
            _ => Err(wrong_type("integer")),
        }
    }

    pub fn bool(&self, index: usize) -> Result<bool, Failure> {
        match self.param(index)? {
            Value::Bool(flag) => Ok(*flag),
            _ => Err(wrong_type("boolean")),
        }
    }

    pub fn string(&self, index: usize) -> Result<&'a str, Failure> {
        match self.param(index)? {
            Value::String(text) => Ok(text),
            _ => Err(wrong_type("a string")),
        }
    }

    pub fn ints(&self, index: usize) -> Result<Vec<i32>, Failure> {
        let Value::Array(params) = self.param(index)? else {
            return Err(wrong_type("an array"));
        };
        let items = Call { params, ..*self };
        (0..params.len()).map(|index| items.int(index)).collect()
    }

    pub fn int_or(&self, index: usize, default: i32) -> Result<i32, Failure> {
        if self.has(index) {
            self.int(index)
        } else {
            Ok(default)
        }
    }

    /// An optional boolean, false if it is left out.
    pub fn flag(&self, index: usize) -> Result<bool, Failure> {
        if self.has(index) {
            self.bool(index)
        } else {
            Ok(false)
        }
    }

    /// An optional string, empty if it is left out.
    pub fn string_or_empty(&self, index: usize) -> Result<&'a str, Failure> {
        if self.has(index) {
            self.string(index)
        } else {
            Ok("")
        }
    }

    /// The optional mode of an update: true to merge, false to replace.
    pub fn merges(&self, index: usize) -> Result<bool, Failure> {
        match self.int_or(index, 0)? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Failure::api("Wrong update type")),
        }
    }
}
