//! The XML syntax of templates, which carries every value that the server can store.

use super::{Attribute, Template, Vector, check};
use crate::{Element, Error, Result};

impl Template {
    /// Encodes the template as XML, or says what the server could not store.
    pub fn to_xml(&self) -> Result<String> {
        let mut xml = String::from("<TEMPLATE>");
        for attribute in self {
            match attribute {
                Attribute::Single(key, value) => push_pair(&mut xml, key, value)?,
                Attribute::Vector(vector) => {
                    let name = check::xml_key(vector.name())?;
                    if !vector.is_empty() {
                        xml.extend(["<", name, ">"]);
                        vector
                            .iter()
                            .try_for_each(|(key, value)| push_pair(&mut xml, key, value))?;
                        xml.extend(["</", name, ">"]);
                    }
                }
            }
        }
        Ok(xml + "</TEMPLATE>")
    }

    /// Parses the XML syntax, whatever the root is called.
    pub fn from_xml(xml: &str) -> Result<Self> {
        Element::parse(xml)
            .map(|root| Self::from(&root))
            .map_err(Error::Invalid)
    }
}

// One CDATA section for each value: the server drops anything else that is empty or mixed.
fn push_pair(xml: &mut String, key: &str, value: &str) -> Result<()> {
    let (key, value) = (check::xml_key(key)?, check::value_of(key, value)?);
    xml.extend(["<", key, "><![CDATA[", value, "]]></", key, ">"]);
    Ok(())
}

impl From<&Element> for Template {
    fn from(element: &Element) -> Self {
        let attribute = |child: &Element| match child.children() {
            [] => Attribute::Single(child.name().to_owned(), child.text().to_owned()),
            _ => Attribute::Vector(child.into()),
        };
        element.children().iter().map(attribute).collect()
    }
}

impl From<&Element> for Vector {
    /// Takes the children that hold only text.
    fn from(element: &Element) -> Self {
        let leaves = element
            .children()
            .iter()
            .filter(|child| child.children().is_empty());
        let pairs = leaves.map(|leaf| (leaf.name().to_owned(), leaf.text().to_owned()));
        Self::from_parsed(element.name(), pairs.collect())
    }
}
