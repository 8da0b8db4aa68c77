//! The XML syntax of templates.

use super::{Attribute, Vector};
use crate::xml::Element;

pub fn parse(source: &str) -> Result<Vec<(String, Attribute)>, String> {
    let root = Element::parse(source).map_err(|_| "Parse error: XML Template malformed.")?;
    Ok(root
        .elements()
        .filter_map(|element| Some((element.name.clone(), attribute(element)?)))
        .collect())
}

/// An element that is empty, or that mixes text with CDATA, is dropped.
fn attribute(element: &Element) -> Option<Attribute> {
    if element.elements().next().is_some() {
        let keys = element
            .elements()
            .filter_map(|key| Some((key.name.as_str(), key.children.first()?.text()?)));
        return Some(Attribute::Vector(keys.collect::<Vector>()));
    }
    match element.children.as_slice() {
        [only] => Some(Attribute::Single(only.text()?.into())),
        _ => None,
    }
}
