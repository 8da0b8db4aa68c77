//! What a declaration says. Validation, planning, reading and the manual all work from this.

mod options;

use crate::Value;

/// The type of an attribute.
#[derive(Clone, Debug)]
pub enum Type {
    /// A boolean.
    Bool,
    /// Any number.
    Number,
    /// A whole number.
    Integer,
    /// A whole number that names an object: 0 is a value, and a negative number means unset.
    Id,
    /// A string.
    String,
    /// An ordered collection.
    List(Box<Type>),
    /// An unordered collection.
    Set(Box<Type>),
    /// A collection with string keys.
    Map(Box<Type>),
    /// Named members.
    Object(&'static Schema),
    /// Whatever [`Value`] it is given. Only a function's parameter or result can have this type.
    Any,
}

impl Type {
    /// The members of an object, or of each object in a collection.
    pub fn schema(&self) -> Option<&'static Schema> {
        match self {
            Self::Object(schema) => Some(schema),
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.schema(),
            _ => None,
        }
    }

    /// The value that stands for "unset" where null is not wanted.
    pub(crate) fn zero(&self) -> Value {
        match self {
            Self::Bool => false.into(),
            Self::Number | Self::Integer => 0.into(),
            Self::Id => (-1).into(),
            Self::String => "".into(),
            Self::List(_) | Self::Set(_) => Value::List(Vec::new()),
            Self::Map(_) => Value::Map(Default::default()),
            Self::Object(_) | Self::Any => Value::Null,
        }
    }
}

/// The members of a resource, a data source, a block or an object.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// What the thing is, in Markdown.
    pub description: &'static str,
    /// Its attributes and blocks, in the order declared.
    pub members: Vec<Member>,
}

impl Schema {
    /// The member with this name.
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    /// Checks a configuration against the declarations, as provider `P` would.
    pub fn validate<P: crate::Provider>(&self, config: &Value) -> crate::Diagnostics {
        crate::engine::validate::validate(&P::DIALECT, self, config)
    }

    /// An object with one value for each member.
    pub(crate) fn object(&self, mut value_of: impl FnMut(&Member) -> Value) -> Value {
        let members = self.members.iter();
        Value::object(members.map(|m| (m.name.to_owned(), value_of(m))).collect())
    }
}

/// Who gives a member its value.
#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    /// The configuration must.
    Required,
    /// The configuration may. Null and the type's zero value both mean unset.
    Optional,
    /// The configuration may, or else it has this value.
    Default(Value),
    /// The configuration may, or else the server chooses.
    ServerDefault,
    /// Only the provider does.
    Output,
}

/// What changing an argument does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChange {
    /// The object is changed in place.
    Update,
    /// Like `Update`, but the manual says that it may need a restart. The resource sees to that.
    Restart,
    /// The part that the argument's block stands for is removed and added again.
    Reattach,
    /// The object is destroyed and created again.
    Replace,
    /// Nothing is sent: the argument steers the provider.
    Nothing,
}

/// Accepts a text, or says in full sentences what is wrong with it.
pub type Check = fn(&str) -> Result<(), String>;

/// One attribute or block. The methods are the options of `#[derive(Model)]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// Its name in a configuration.
    pub name: &'static str,
    /// What it means, in Markdown.
    pub description: &'static str,
    /// Its type. A block is an object, or a list or set of objects.
    pub ty: Type,
    /// The Rust type of the IDs that it holds, which tells what they refer to.
    pub id_type: Option<std::any::TypeId>,
    /// Whether it is written as a block.
    pub is_block: bool,
    /// Who gives it its value.
    pub presence: Presence,
    /// Whether Terraform is told that the provider may fill it in.
    pub is_computed: bool,
    /// What a change does.
    pub on_change: OnChange,
    /// Its name on the server.
    pub key: Option<&'static str>,
    /// The only values allowed, if there are any.
    pub one_of: &'static [&'static str],
    /// Whether upper and lower case mean the same.
    pub ignores_case: bool,
    /// The least number allowed.
    pub at_least: Option<i64>,
    /// The fewest blocks allowed.
    pub min_items: usize,
    /// The most blocks allowed.
    pub max_items: Option<usize>,
    /// The siblings that must be unset when this is set.
    pub conflicts_with: &'static [&'static str],
    /// The siblings whose change makes the server choose this value anew.
    pub follows: &'static [&'static str],
    /// Why the server may store another value, if it is known to.
    pub overridden: Option<&'static str>,
    /// What to use instead, if it is deprecated.
    pub deprecated: Option<&'static str>,
    /// The environment variable that stands in for it.
    pub env: Option<&'static str>,
    /// Whether Terraform hides it.
    pub is_sensitive: bool,
    /// Whether it stays out of the plan and the state.
    pub is_write_only: bool,
    /// Whether a new object needs it, although an imported one does not.
    pub is_needed: bool,
    /// The version of the first server that knows it.
    pub since: Option<(u32, u32, u32)>,
    /// Whether the server reads it only when it makes the object.
    pub is_create_only: bool,
    /// Whether a template that the object is made from gives it, in place of its default.
    pub is_inherited: bool,
    /// Whether a value that the server would otherwise choose stays when its line is deleted.
    pub stays: bool,
    /// Whether a configuration may give part of what an import found, and the rest is left alone.
    pub is_partial: bool,
    pub(crate) check: Option<Check>,
    pub(crate) check_keys: Option<Check>,
    pub(crate) same: Option<fn(&str, &str) -> bool>,
    pub(crate) rewritten: Option<fn(&str, &str) -> bool>,
    pub(crate) is_exact: bool,
    pub(crate) is_sticky: bool,
    pub(crate) risky_default: Option<&'static str>,
    pub(crate) was_computed: bool,
    is_nullable: bool,
}

impl Member {
    /// An optional attribute whose change sends nothing.
    pub fn new(name: &'static str, description: &'static str, ty: Type) -> Self {
        Self {
            name,
            description,
            ty,
            id_type: None,
            is_block: false,
            presence: Presence::Optional,
            is_computed: true,
            on_change: OnChange::Nothing,
            key: None,
            one_of: &[],
            ignores_case: false,
            at_least: None,
            min_items: 0,
            max_items: None,
            conflicts_with: &[],
            follows: &[],
            overridden: None,
            deprecated: None,
            env: None,
            is_sensitive: false,
            is_write_only: false,
            is_needed: false,
            since: None,
            is_create_only: false,
            is_inherited: false,
            stays: false,
            is_partial: false,
            check: None,
            check_keys: None,
            same: None,
            rewritten: None,
            is_exact: false,
            is_sticky: false,
            risky_default: None,
            was_computed: false,
            is_nullable: false,
        }
    }

    /// Whether `value` means that the argument is not set.
    pub fn is_unset(&self, value: &Value) -> bool {
        match (value, &self.presence) {
            (Value::Null, _) => true,
            _ if matches!(self.ty, Type::Any) => false,
            (Value::Number(number), _) if matches!(self.ty, Type::Id) => number.as_f64() < 0.0,
            (Value::String(text), _) => text.is_empty(),
            (Value::Map(_), _) if matches!(self.ty, Type::Object(_)) => false,
            (_, Presence::Optional) | (Value::Number(_), Presence::ServerDefault) => {
                value.is_zero()
            }
            _ => false,
        }
    }

    /// Whether the server stores this value, of a map's `key`, in another form by design.
    pub fn is_rewritten(&self, key: &str, value: &str) -> bool {
        self.rewritten
            .is_some_and(|rewritten| rewritten(key, value))
    }

    /// Whether it was declared [`exact`](Self::exact).
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Whether two texts are the same by its own rules, whatever the server's are.
    pub fn is_same_text(&self, a: &str, b: &str) -> bool {
        a == b
            || (self.ignores_case && a.trim().eq_ignore_ascii_case(b.trim()))
            || self.same.is_some_and(|same| same(a, b))
    }

    /// The members of a block.
    pub fn block_schema(&self) -> Option<&'static Schema> {
        if self.is_block {
            self.ty.schema()
        } else {
            None
        }
    }

    /// What the state holds when there is no value.
    pub fn blank(&self) -> Value {
        match &self.presence {
            Presence::Default(default) => default.clone(),
            _ if self.is_write_only
                || self.is_nullable
                || (!self.is_computed && !self.is_block) =>
            {
                Value::Null
            }
            _ => self.ty.zero(),
        }
    }
}
