//! The syntax of Terraform's and OpenTofu's CLI configuration.
//!
//! It is the first HCL, which today's parsers do not read. So this finds just its blocks and strings.

use std::env;
use std::ops::Range;
use std::path::{Path, PathBuf};

const METHODS: [&str; 4] = [
    "direct",
    "filesystem_mirror",
    "network_mirror",
    "oci_mirror",
];

/// One file's text.
pub struct CliConfig {
    text: String,
    /// Each with its place in the text, and without the comments.
    tokens: Vec<(usize, Token)>,
}

#[derive(PartialEq)]
enum Token {
    Word(String),
    /// A string, without its quotes and escapes.
    Text(String),
    Sign(char),
}

/// A block, by its places in the text.
pub struct Block {
    /// Where its name starts.
    pub start: usize,
    /// What is between its braces.
    pub body: Range<usize>,
}

impl CliConfig {
    pub fn parse(text: &str) -> Self {
        let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
        while !rest.is_empty() {
            let (token, after) = next_token(rest);
            tokens.extend(token.map(|token| (text.len() - rest.len(), token)));
            rest = after.trim_start();
        }
        let text = text.to_owned();
        Self { text, tokens }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn plugin_cache(&self) -> Option<PathBuf> {
        let path = self.string(&(0..self.text.len()), |key| key == "plugin_cache_dir")?;
        Some(expand(path).into())
    }

    /// The folder that `dev_overrides` has for one of these addresses.
    pub fn development_override(&self, addresses: &[String]) -> Option<PathBuf> {
        let is_ours = |key: &str| matches(key, addresses);
        let mut blocks = self.blocks(&["dev_overrides"]).into_iter();
        blocks.find_map(|block| self.string(&block.body, is_ours).map(PathBuf::from))
    }

    /// The `provider_installation` block, which turns the usual folders off.
    pub fn installation(&self) -> Option<Block> {
        self.blocks(&["provider_installation"]).into_iter().next()
    }

    /// The places that this block names for providers to come from, such as `direct`.
    pub fn methods(&self) -> Vec<Block> {
        self.blocks(&METHODS)
    }

    /// Whether one method is `mirror`, and no other can offer these addresses.
    pub fn takes_from(&self, mirror: &Path, addresses: &[String]) -> bool {
        let (ours, others): (Vec<_>, Vec<_>) = self.methods().into_iter().partition(|method| {
            let path = self.string(&method.body, |key| key == "path");
            path.is_some_and(|path| Path::new(path) == mirror)
        });
        let may_offer = |method: &Block| {
            let names_it = |list: &str| {
                let mut patterns = self.value(&method.body, |key| key == list)?.into_iter();
                Some(patterns.any(|pattern| matches(pattern, addresses)))
            };
            names_it("include").unwrap_or(true) && !names_it("exclude").unwrap_or(false)
        };
        !ours.is_empty() && !others.iter().any(may_offer)
    }

    /// The blocks with one of these names, at any depth, in order.
    fn blocks(&self, names: &[&str]) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (index, (start, token)) in self.tokens.iter().enumerate() {
            let is_named = matches!(token, Token::Word(word) if names.contains(&word.as_str()));
            if is_named && let [(open, Token::Sign('{')), inside @ ..] = &self.tokens[index + 1..] {
                let mut depth = 1;
                let close = inside.iter().find(|(_, token)| {
                    depth += i32::from(*token == Token::Sign('{'));
                    depth -= i32::from(*token == Token::Sign('}'));
                    depth == 0
                });
                let body = open + 1..close.map_or(self.text.len(), |(place, _)| *place);
                blocks.push(Block {
                    start: *start,
                    body,
                });
            }
        }
        blocks
    }

    fn string(&self, within: &Range<usize>, is_key: impl Fn(&str) -> bool) -> Option<&str> {
        self.value(within, is_key)?.first().copied()
    }

    /// The strings in the first `KEY = "..."` or `KEY = [...]`.
    fn value(&self, within: &Range<usize>, is_key: impl Fn(&str) -> bool) -> Option<Vec<&str>> {
        let tokens = self.tokens.iter().filter(|(at, _)| within.contains(at));
        let tokens = Vec::from_iter(tokens.map(|(_, token)| token));
        let key = tokens.windows(2).position(|pair| {
            matches!(pair, [Token::Word(key) | Token::Text(key), Token::Sign('=')] if is_key(key))
        })?;
        match &tokens[key + 2..] {
            [Token::Text(text), ..] => Some(vec![text]),
            [Token::Sign('['), items @ ..] => {
                let items = items.iter().take_while(|it| ***it != Token::Sign(']'));
                let texts = items.filter_map(|item| match item {
                    Token::Text(text) => Some(text.as_str()),
                    _ => None,
                });
                Some(texts.collect())
            }
            _ => None,
        }
    }
}

/// Whether a source, which may have `*` for a part, names one of the addresses.
fn matches(pattern: &str, addresses: &[String]) -> bool {
    addresses.iter().any(|address| {
        let mut parts = pattern.rsplit('/').zip(address.rsplit('/'));
        parts.all(|(given, part)| given == "*" || given.eq_ignore_ascii_case(part))
    })
}

/// The token at the start of `text`, or none for a comment, and what follows it.
fn next_token(text: &str) -> (Option<Token>, &str) {
    let is_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if text.starts_with('#') || text.starts_with("//") {
        (None, text.split_once('\n').unwrap_or_default().1)
    } else if let Some(comment) = text.strip_prefix("/*") {
        (None, comment.split_once("*/").unwrap_or_default().1)
    } else if let Some(quoted) = text.strip_prefix('"') {
        let (string, rest) = unquote(quoted);
        (Some(Token::Text(string)), rest)
    } else if text.starts_with(is_word) {
        let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        (Some(Token::Word(word.to_owned())), rest)
    } else {
        let mut characters = text.chars();
        (characters.next().map(Token::Sign), characters.as_str())
    }
}

/// Reads up to the closing quote, and also returns what follows it.
fn unquote(quoted: &str) -> (String, &str) {
    let (mut string, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next() {
        string.extend(match character {
            '"' => break,
            '\\' => match characters.next() {
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                Some('t') => Some('\t'),
                Some('u') => {
                    let digits = String::from_iter(characters.by_ref().take(4));
                    u32::from_str_radix(&digits, 16)
                        .ok()
                        .and_then(char::from_u32)
                }
                other => other,
            },
            other => Some(other),
        });
    }
    (string, characters.as_str())
}

/// A string that the tools read back as `text`.
pub fn quote(text: &str) -> String {
    let mut quoted = String::new();
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_control() => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    // After `${`, the tools would take quotes and escapes as they stand until the next `}`.
    format!("\"{}\"", quoted.replace("${", "\\u0024{"))
}

pub fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy())
}

pub fn quote_list(texts: &[String]) -> String {
    let quoted = Vec::from_iter(texts.iter().map(|text| quote(text)));
    format!("[{}]", quoted.join(", "))
}

/// Fills in `$NAME` and `${NAME}`, as the tools do in the cache's path.
fn expand(text: &str) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let braced = part.strip_prefix('{').and_then(|it| it.split_once('}'));
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
        expanded += &env::var(name).unwrap_or_default();
        expanded += rest;
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::installation::Sources;

    #[test]
    fn what_is_quoted_is_read_back() {
        for path in [r"C:\new\u", "a \"b\" # c // d", "e\u{301}\n${x}"] {
            let text = format!(
                "dev_overrides {{ \"OpenNebula/opennebula\" = {} }}",
                quote(path)
            );
            assert_eq!(
                CliConfig::parse(&text).development_override(&Sources::default().addresses()),
                Some(path.into())
            );
        }
    }

    #[test]
    fn only_methods_that_can_offer_this_provider_count() {
        for (others, is_taken) in [
            ("", true),
            ("direct {}", false),
            ("# direct {}\n/* direct {} */", true),
            (r#"direct { exclude = ["a/b", "*/opennebula/*"] }"#, true),
            ("direct { # exclude = [\"*/*\"]\n}", false),
            (r#"network_mirror { include = ["a/b"] }"#, true),
        ] {
            let text = format!(
                "provider_installation {{ filesystem_mirror {{ path = \"/m\" }} {others} }}"
            );
            let config = CliConfig::parse(&text);
            assert_eq!(
                config.takes_from(Path::new("/m"), &Sources::default().addresses()),
                is_taken,
                "{others}"
            );
        }
    }
}
