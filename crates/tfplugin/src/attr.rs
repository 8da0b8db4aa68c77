//! The typed form of one attribute.

/// A field of a declaration.
///
/// Every spelling of "unset" (null, `""`, -1 for an ID, a plain argument's zero) arrives as `Unset`.
/// A collection with an unknown element is `Unknown`; a block never is for its members' sake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attr<T> {
    /// There is no value.
    #[default]
    Unset,
    /// The value is not known until apply.
    Unknown,
    /// The value.
    Set(T),
}

impl<T> Attr<T> {
    /// The value, if it is set and known.
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Set(value) => Some(value),
            _ => None,
        }
    }

    /// A copy of the value, if it is set and known.
    pub fn value(&self) -> Option<T>
    where
        T: Clone,
    {
        self.get().cloned()
    }

    /// Whether the value is set and known.
    pub fn is_set(&self) -> bool {
        matches!(self, Self::Set(_))
    }

    /// Whether there is certainly no value.
    pub fn is_unset(&self) -> bool {
        matches!(self, Self::Unset)
    }

    /// Whether the value is not known until apply.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }
}

impl Attr<bool> {
    /// Whether the flag is set and true.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Set(true))
    }
}

impl Attr<String> {
    /// The text, if it is set and known.
    pub fn as_str(&self) -> Option<&str> {
        self.get().map(String::as_str)
    }

    /// The text, or an empty one.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }
}

impl<T> Attr<Vec<T>> {
    /// The elements; none if unset or unknown.
    pub fn items(&self) -> &[T] {
        self.get().map_or(&[], Vec::as_slice)
    }

    /// The elements, to change in place; none if unset or unknown.
    pub fn items_mut(&mut self) -> &mut [T] {
        match self {
            Self::Set(items) => items,
            _ => &mut [],
        }
    }

    /// Appends an element.
    pub fn push(&mut self, item: T) {
        match self {
            Self::Set(items) => items.push(item),
            _ => *self = Self::Set(vec![item]),
        }
    }
}

impl<T> From<T> for Attr<T> {
    fn from(value: T) -> Self {
        Self::Set(value)
    }
}

impl<T> From<Option<T>> for Attr<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unset, Self::Set)
    }
}

impl From<&str> for Attr<String> {
    fn from(text: &str) -> Self {
        Some(text).into()
    }
}

impl From<Option<&str>> for Attr<String> {
    fn from(text: Option<&str>) -> Self {
        text.filter(|text| !text.is_empty())
            .map(str::to_owned)
            .into()
    }
}

impl<A, T: FromIterator<A>> FromIterator<A> for Attr<T> {
    fn from_iter<I: IntoIterator<Item = A>>(items: I) -> Self {
        Self::Set(items.into_iter().collect())
    }
}
