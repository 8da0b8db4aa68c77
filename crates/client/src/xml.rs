//! A small XML tree, enough for what oned says: no attributes, namespaces or entities of its own.

use std::{fmt, str::FromStr};

use quick_xml::{Reader, escape::resolve_xml_entity, events::Event};

use crate::Id;

/// How deeply a reply may nest. Real ones stay below ten.
pub(crate) const MAX_DEPTH: usize = 64;
/// How many elements one object may have. A network with 100,000 leases has 500,000.
const MAX_ELEMENTS: usize = 4_000_000;

/// An element of the XML that describes an object.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// The element's tag.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The element's own text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The elements directly inside this one.
    pub fn children(&self) -> &[Element] {
        &self.children
    }

    /// The first element at a path such as `LOCK/LOCKED`.
    pub fn child(&self, path: &str) -> Option<&Element> {
        path.split('/').try_fold(self, |parent, name| {
            parent.children.iter().find(|child| child.name == name)
        })
    }

    /// Every element that the last step of a path such as `AR_POOL/AR` names.
    pub fn all<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Element> + 'a {
        let (parent, name) = match path.rsplit_once('/') {
            Some((parent, name)) => (self.child(parent), name),
            None => (Some(self), path),
        };
        let siblings = parent.map(Element::children).unwrap_or_default();
        siblings.iter().filter(move |child| child.name == name)
    }

    /// The text at a path, which may be empty.
    pub fn field(&self, path: &str) -> Option<&str> {
        self.child(path).map(Element::text)
    }

    /// The value at a path, if it is there and is a `T`. The server's `-1` is no [`Id`].
    pub fn parsed<T: FromStr>(&self, path: &str) -> Option<T> {
        self.field(path)?.trim().parse().ok()
    }

    /// The IDs in a collection such as `CLUSTERS`.
    pub fn ids<K>(&self, path: &str) -> Vec<Id<K>> {
        let members = self.child(path).into_iter().flat_map(|list| list.all("ID"));
        members.filter_map(|id| id.text.parse().ok()).collect()
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn into_children(self) -> Vec<Element> {
        self.children
    }

    pub(crate) fn into_child(self, path: &str) -> Option<Element> {
        path.split('/').try_fold(self, |parent, name| {
            parent.children.into_iter().find(|child| child.name == name)
        })
    }

    /// Parses a document. Errors never quote it, for it may hold secrets.
    pub(crate) fn parse(xml: &str) -> Result<Self, String> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Element> = Vec::new();
        let mut count = 0;
        loop {
            let event = reader.read_event().map_err(|_| malformed(&reader))?;
            match (event, open.last_mut()) {
                (Event::Start(tag), _) => {
                    count += 1;
                    if open.len() == MAX_DEPTH {
                        return Err(too_deep());
                    }
                    if count > MAX_ELEMENTS {
                        return Err(format!("the XML has more than {MAX_ELEMENTS} elements"));
                    }
                    let name = String::from_utf8_lossy(tag.name().as_ref()).into_owned();
                    open.push(Element {
                        name,
                        ..Element::default()
                    });
                }
                (Event::End(_), _) => match (open.pop(), open.last_mut()) {
                    (Some(element), Some(parent)) => parent.children.push(element),
                    (Some(root), None) => return Ok(root),
                    (None, _) => return Err(malformed(&reader)),
                },
                (Event::Text(text), Some(element)) => {
                    element.text += &text.xml10_content().map_err(|_| malformed(&reader))?;
                }
                (Event::CData(text), Some(element)) => {
                    element.text += &text.decode().map_err(|_| malformed(&reader))?;
                }
                (Event::GeneralRef(reference), Some(element)) => {
                    let name = reference.decode().map_err(|_| malformed(&reader))?;
                    match (resolve_xml_entity(&name), reference.resolve_char_ref()) {
                        (Some(text), _) => element.text += text,
                        (None, Ok(Some(character))) => element.text.push(character),
                        (None, _) => return Err(malformed(&reader)),
                    }
                }
                (Event::Eof, _) => return Err(truncated()),
                _ => {}
            }
        }
    }
}

impl FromStr for Element {
    type Err = crate::Error;

    /// Parses a document, such as the answer to a [raw call](crate::Client::raw_read).
    fn from_str(xml: &str) -> crate::Result<Self> {
        Self::parse(xml).map_err(crate::Error::Invalid)
    }
}

// The content stays out: a user's XML holds passwords and tokens.
impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.name)
    }
}

/// The text of each `name` element directly inside a `name_POOL`, without parsing it.
pub(crate) fn members<'a>(pool: &'a str, name: &str) -> Result<Vec<&'a str>, String> {
    members_of(pool, "_POOL", name)
}

/// Like [`members`], for a list whose own tag ends with `root`.
pub(crate) fn members_of<'a>(
    pool: &'a str,
    root: &str,
    name: &str,
) -> Result<Vec<&'a str>, String> {
    let mut reader = Reader::from_str(pool);
    reader.config_mut().expand_empty_elements = true;
    let offset = |reader: &Reader<&[u8]>| reader.buffer_position() as usize;
    let (mut members, mut depth, mut start) = (Vec::new(), 0, 0);
    loop {
        let before = offset(&reader);
        match reader.read_event().map_err(|_| malformed(&reader))? {
            Event::Start(tag) => {
                match depth {
                    0 if !tag.name().as_ref().ends_with(root.as_bytes()) => {
                        return Err("it is not a pool".to_owned());
                    }
                    1 => start = before,
                    MAX_DEPTH => return Err(too_deep()),
                    _ => {}
                }
                depth += 1;
            }
            Event::End(tag) => {
                if depth <= 1 {
                    return Ok(members);
                }
                depth -= 1;
                if depth == 1 && tag.name().as_ref() == name.as_bytes() {
                    members.extend(pool.get(start..offset(&reader)));
                }
            }
            Event::Eof => return Err(truncated()),
            _ => {}
        }
    }
}

fn malformed(reader: &Reader<&[u8]>) -> String {
    format!(
        "the XML is malformed near byte {}",
        reader.buffer_position()
    )
}

fn truncated() -> String {
    "the XML is incomplete".to_owned()
}

fn too_deep() -> String {
    format!("the XML nests more than {MAX_DEPTH} levels deep")
}
