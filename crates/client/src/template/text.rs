//! The text syntax of templates: `KEY = "value"` and `NAME = [ KEY = "value", ... ]`.

use std::str::FromStr;

use super::{Attribute, Template, Vector, check};
use crate::{Error, Result};

impl Template {
    /// Prints the text syntax, or says what it could not carry.
    pub fn to_text(&self) -> Result<String> {
        let mut text = String::new();
        for attribute in self {
            match attribute {
                Attribute::Single(key, value) => text += &pair(key, value)?,
                Attribute::Vector(vector) => {
                    let pairs = vector.iter().map(|(key, value)| pair(key, value));
                    let pairs = pairs.collect::<Result<Vec<_>>>()?.join(",\n  ");
                    let indent = if pairs.is_empty() { "" } else { "\n  " };
                    text.extend([check::text_key(vector.name())?, "=[", indent, &pairs, "]"]);
                }
            }
            text.push('\n');
        }
        Ok(text)
    }

    /// Parses the text syntax.
    pub fn from_text(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text };
        parser.template().map_err(|expected| {
            let read = text.strip_suffix(parser.rest).unwrap_or(text);
            let line = read.matches('\n').count() + 1;
            Error::Invalid(format!("line {line} of the template: expected {expected}"))
        })
    }
}

impl FromStr for Template {
    type Err = Error;

    /// Parses either syntax. As on the server, XML is known by its first character.
    fn from_str(text: &str) -> Result<Self> {
        if text.starts_with('<') {
            Self::from_xml(text)
        } else {
            Self::from_text(text)
        }
    }
}

fn pair(key: &str, value: &str) -> Result<String> {
    let (key, value) = (check::text_key(key)?, check::value_of(key, value)?);
    // `\"` is the only escape, so a final backslash would swallow the closing quote.
    if value.ends_with('\\') {
        return Err(Error::Invalid(format!(
            "{key}: OpenNebula's text syntax cannot carry a value that ends in a backslash"
        )));
    }
    Ok(format!("{key}=\"{}\"", value.replace('"', "\\\"")))
}

struct Parser<'a> {
    rest: &'a str,
}

/// A parsed piece, or what was expected in its place.
type Parsed<T> = Result<T, &'static str>;

impl<'a> Parser<'a> {
    fn template(&mut self) -> Parsed<Template> {
        let mut template = Template::new();
        while self.skip_blanks() {
            let key = self.key()?;
            if self.eat('[') {
                template.push(self.vector(key)?);
            } else {
                template.push((key, self.value()?));
            }
        }
        Ok(template)
    }

    fn vector(&mut self, name: &str) -> Parsed<Vector> {
        let mut pairs = Vec::new();
        self.skip_blanks();
        while !self.eat(']') {
            if !pairs.is_empty() && !self.eat(',') {
                return Err("a comma or a closing bracket");
            }
            self.skip_blanks();
            pairs.push((self.key()?.to_owned(), self.value()?));
            self.skip_blanks();
        }
        Ok(Vector::from_parsed(name, pairs))
    }

    /// A key and its equals sign.
    fn key(&mut self) -> Parsed<&'a str> {
        let key = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        if key.is_empty() {
            return Err("a key");
        }
        self.take_while(is_space);
        if !self.eat('=') {
            return Err("an equals sign");
        }
        self.take_while(is_space);
        Ok(key)
    }

    fn value(&mut self) -> Parsed<String> {
        if !self.eat('"') {
            let bare = self.take_while(|c| !c.is_ascii_whitespace() && !"=#,[]".contains(c));
            return Ok(bare.to_owned());
        }
        let mut value = String::new();
        loop {
            let (part, rest) = self.rest.split_once('"').ok_or("a closing quote")?;
            self.rest = rest;
            match part.strip_suffix('\\') {
                Some(part) => value.extend([part, "\""]),
                None => return Ok(value + part),
            }
        }
    }

    /// Skips white space and comments, and says whether anything is left.
    fn skip_blanks(&mut self) -> bool {
        loop {
            self.take_while(|c| c.is_ascii_whitespace());
            if !self.eat('#') {
                return !self.rest.is_empty();
            }
            self.take_while(|c| c != '\n');
        }
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest
            .strip_prefix(expected)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }
}

fn is_space(c: char) -> bool {
    c == ' ' || c == '\t'
}
