//! Calls that have no method of their own.

use std::fmt;

use crate::{Client, Error, Id, Result, Template, Vector, rpc::Params};

/// A parameter of a [raw call](Client::raw_read). Most values convert with `into()`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Param {
    /// A boolean.
    Bool(bool),
    /// An integer, which must fit in 32 bits with its sign.
    Int(i64),
    /// A string.
    Text(String),
    /// A template, which is sent as a string in the XML syntax.
    Template(Template),
    /// An array of integers, the only kind that oned takes.
    Ints(Vec<i32>),
}

impl Client {
    /// Makes any call that changes nothing, and so is retried. The credentials are put before
    /// `params`, and the answer is the text of the reply's value.
    ///
    /// ```no_run
    /// # async fn show(client: opennebula_client::Client) -> opennebula_client::Result<()> {
    /// let status: opennebula_client::Element =
    ///     client.raw_read("one.zone.raftstatus", &[]).await?.parse()?;
    /// println!("{:?}", status.field("STATE"));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn raw_read(&self, method: &str, params: &[Param]) -> Result<String> {
        self.read(checked(method)?, params).await
    }

    /// Like [`raw_read`](Self::raw_read), for a call that changes something. It empties the
    /// caches, and is not sent again if it may have arrived: see [`once`](Self::once).
    pub async fn raw_write(&self, method: &str, params: &[Param]) -> Result<String> {
        self.write(checked(method)?, params).await
    }
}

fn checked(method: &str) -> Result<&str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_');
    if method.is_empty() || !method.chars().all(is_allowed) {
        return Err(Error::Invalid(format!(
            "{method:?} is not the name of a method, such as \"one.vm.info\""
        )));
    }
    Ok(method)
}

impl Params for [Param] {
    fn encode(&self, xml: &mut String) -> Result<()> {
        self.iter().try_for_each(|param| match param {
            Param::Bool(flag) => flag.encode(xml),
            Param::Int(number) => i32::try_from(*number)
                .map_err(|_| Error::Invalid(format!("{number} is too large for OpenNebula")))?
                .encode(xml),
            Param::Text(text) => text.encode(xml),
            Param::Template(template) => template.encode(xml),
            Param::Ints(numbers) => crate::rpc::push_array(xml, numbers),
        })
    }
}

macro_rules! conversions {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Param {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    bool => Bool,
    i32 => Int,
    u32 => Int,
    &str => Text,
    String => Text,
    Template => Template,
    Vector => Template,
    Vec<i32> => Ints,
}

impl<K> From<Id<K>> for Param {
    fn from(id: Id<K>) -> Self {
        id.get().into()
    }
}

// Text stays out: it may be a password.
impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Text(_) => f.write_str("(text)"),
            Self::Template(template) => template.fmt(f),
            Self::Ints(numbers) => numbers.fmt(f),
        }
    }
}
