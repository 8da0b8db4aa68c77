//! The text syntax of templates: `NAME = "value"` and `NAME = [KEY = "value", …]`.

use super::{Attribute, Vector};

const BLANK: [char; 2] = [' ', '\t'];
const SPACE: [char; 3] = [' ', '\t', '\n'];

enum Token<'a> {
    Name(&'a str),
    Equal,
    /// An equals sign that ends its line.
    EqualEmpty,
    Open,
    Close,
    Comma,
    Value(String),
    /// A value whose first line holds `]]>`.
    CDataEnd,
    End,
}

pub fn parse(source: &str) -> Result<Vec<(String, Attribute)>, String> {
    let mut parser = Parser {
        source,
        rest: source,
        start: 0,
    };
    let mut attributes = Vec::new();
    loop {
        match parser.token() {
            Token::End => return Ok(attributes),
            Token::Name(name) => attributes.push((name.to_owned(), parser.attribute()?)),
            other => return Err(parser.unexpected(&other, "$end")),
        }
    }
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    start: usize,
}

impl<'a> Parser<'a> {
    fn attribute(&mut self) -> Result<Attribute, String> {
        match self.token() {
            Token::EqualEmpty => return Ok(Attribute::Single(String::new())),
            Token::Equal => {}
            other => return Err(self.unexpected(&other, "EQUAL or EQUAL_EMPTY")),
        }
        match self.value() {
            Token::Value(value) => Ok(Attribute::Single(value)),
            Token::Open => self.vector().map(Attribute::Vector),
            Token::CDataEnd => Err("Parse error.".into()),
            other => Err(self.unexpected(&other, "OBRACKET or CCDATA or STRING")),
        }
    }

    fn vector(&mut self) -> Result<Vector, String> {
        let mut vector = Vector::default();
        loop {
            let key = match self.token() {
                Token::Name(key) => key.to_ascii_uppercase(),
                Token::Close if vector.is_empty() => return Ok(vector),
                other if vector.is_empty() => {
                    return Err(self.unexpected(&other, "CBRACKET or VARIABLE"));
                }
                other => return Err(self.unexpected(&other, "VARIABLE")),
            };
            match self.token() {
                Token::Equal => {}
                other => return Err(self.unexpected(&other, "EQUAL")),
            }
            match self.value() {
                Token::Value(value) if vector.get(&key).is_none() => _ = vector.set(&key, value),
                Token::Value(_) => {}
                other => return Err(self.unexpected(&other, "STRING")),
            }
            match self.token() {
                Token::Comma => {}
                Token::Close => return Ok(vector),
                other => return Err(self.unexpected(&other, "COMMA or CBRACKET")),
            }
        }
    }

    fn position(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    fn take(&mut self, length: usize) -> &'a str {
        self.start = self.position();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// The next token outside a value. Characters that mean nothing there are skipped.
    fn token(&mut self) -> Token<'a> {
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        while let Some(first) = self.rest.chars().next() {
            if in_name(first) {
                return Token::Name(
                    self.take(self.rest.find(|c| !in_name(c)).unwrap_or(self.rest.len())),
                );
            }
            let comment = if first == '#' {
                self.rest.find('\n')
            } else {
                None
            };
            self.take(comment.unwrap_or(first.len_utf8()));
            match first {
                ',' => return Token::Comma,
                ']' => return Token::Close,
                '=' => {
                    self.rest = self.rest.trim_start_matches(BLANK);
                    return if self.rest.starts_with('\n') {
                        Token::EqualEmpty
                    } else {
                        Token::Equal
                    };
                }
                _ => {}
            }
        }
        Token::End
    }

    /// The token after an equals sign. Of the readings that fit, the longest wins.
    fn value(&mut self) -> Token<'a> {
        while let Some(first) = self.rest.chars().next() {
            let line = self.rest.split('\n').next().unwrap_or_default();
            let quoted = quoted_length(self.rest).unwrap_or(0);
            let bare = line
                .find(|c| SPACE.contains(&c) || "=#,[]".contains(c))
                .unwrap_or(line.len());
            if line.len() >= quoted && line.contains("]]>") {
                self.take(line.len());
                return Token::CDataEnd;
            }
            if quoted > 0 && quoted >= bare {
                return Token::Value(self.take(quoted)[1..quoted - 1].replace("\\\"", "\""));
            }
            if bare > 0 {
                return Token::Value(self.take(bare).replace("\\\"", "\""));
            }
            self.take(first.len_utf8());
            if first == '[' {
                return Token::Open;
            }
        }
        Token::End
    }

    fn unexpected(&self, token: &Token, expected: &str) -> String {
        let found = match token {
            Token::Name(_) => "VARIABLE",
            Token::Equal => "EQUAL",
            Token::EqualEmpty => "EQUAL_EMPTY",
            Token::Open => "OBRACKET",
            Token::Close => "CBRACKET",
            Token::Comma => "COMMA",
            Token::Value(_) => "STRING",
            Token::CDataEnd => "CCDATA",
            Token::End => "$end",
        };
        format!(
            "Parse error: syntax error, unexpected {found}, expecting {expected} at line {}, columns {}:{}",
            self.source[..self.start].matches('\n').count(),
            self.start + 1,
            self.position() + 1
        )
    }
}

/// A string ends at the first quote without a backslash, or else at the last quote with one.
fn quoted_length(text: &str) -> Option<usize> {
    let inner = text.strip_prefix('"')?;
    let mut length = None;
    for (index, _) in inner.match_indices('"') {
        length = Some(index + 2);
        if !inner[..index].ends_with('\\') {
            break;
        }
    }
    length
}
