//! A small XML tree for what is read, and a writer for what is answered.

use std::fmt::{Display, Write};

use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::Event;

const MAX_DEPTH: usize = 64;

pub struct Element {
    pub name: String,
    pub children: Vec<Node>,
}

/// Text and CDATA stay apart, because OpenNebula drops a value that mixes them.
pub enum Node {
    Element(Element),
    Text(String),
    CData(String),
}

impl Element {
    pub fn parse(source: &str) -> Result<Self, String> {
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let mut reader = Reader::from_str(&source);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        loop {
            let node = match reader.read_event().map_err(|error| error.to_string())? {
                Event::Start(_) if open.len() == MAX_DEPTH => {
                    return Err("nested too deeply".into());
                }
                Event::Start(tag) => {
                    let name = String::from_utf8_lossy(tag.name().as_ref()).into_owned();
                    if !is_name(&name) {
                        return Err("not well-formed (invalid token)".into());
                    }
                    open.push(Self {
                        name,
                        children: Vec::new(),
                    });
                    continue;
                }
                Event::End(_) => match open.pop() {
                    Some(root) if open.is_empty() => return Ok(root),
                    Some(element) => Node::Element(element),
                    None => return Err("mismatched tag".into()),
                },
                Event::Text(text) => Node::Text(String::from_utf8_lossy(&text).into_owned()),
                Event::CData(text) => Node::CData(String::from_utf8_lossy(&text).into_owned()),
                Event::GeneralRef(reference) => Node::Text(match reference.resolve_char_ref() {
                    Ok(Some(character)) => character.into(),
                    _ => resolve_predefined_entity(&String::from_utf8_lossy(&reference))
                        .ok_or("undefined entity")?
                        .into(),
                }),
                Event::Eof => return Err("no element found".into()),
                _ => continue,
            };
            if let Node::Text(text) | Node::CData(text) = &node
                && text
                    .bytes()
                    .any(|byte| byte < b' ' && !b"\t\n\r".contains(&byte))
            {
                return Err("not well-formed (invalid token)".into());
            }
            if let Some(parent) = open.last_mut() {
                parent.push(node);
            }
        }
    }

    fn push(&mut self, node: Node) {
        match (self.children.last_mut(), node) {
            (Some(Node::Text(last)), Node::Text(text))
            | (Some(Node::CData(last)), Node::CData(text)) => {
                last.push_str(&text);
            }
            (_, node) => self.children.push(node),
        }
    }

    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            _ => None,
        })
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.elements().find(|element| element.name == name)
    }

    pub fn text(&self) -> String {
        self.children.iter().filter_map(Node::text).collect()
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::CData(text) => Some(text),
            Self::Element(_) => None,
        }
    }
}

pub fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.:".contains(c))
}

/// Writes XML the way oned does: no declaration, no white space and no escapes.
#[derive(Default)]
pub struct Xml(String);

impl Xml {
    pub fn document(name: &str, content: impl FnOnce(&mut Self)) -> String {
        let mut xml = Self::default();
        xml.element(name, content);
        xml.0
    }

    pub fn element(&mut self, name: &str, content: impl FnOnce(&mut Self)) -> &mut Self {
        self.0.extend(["<", name, ">"]);
        content(self);
        self.0.extend(["</", name, ">"]);
        self
    }

    pub fn text(&mut self, name: &str, value: impl Display) -> &mut Self {
        // Writing to a string cannot fail.
        self.element(name, |xml| _ = write!(xml.0, "{value}"))
    }

    pub fn cdata(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.element(name, |xml| _ = write!(xml.0, "<![CDATA[{value}]]>"))
    }

    pub fn empty(&mut self, name: &str) -> &mut Self {
        self.0.extend(["<", name, "/>"]);
        self
    }

    /// Writes `<NAME><ID>1</ID><ID>2</ID></NAME>`.
    pub fn ids(&mut self, name: &str, ids: impl IntoIterator<Item = impl Display>) -> &mut Self {
        self.element(name, |xml| {
            for id in ids {
                xml.text("ID", id);
            }
        })
    }
}
