//! The language of SCHED_REQUIREMENTS, such as `ID = 0 | (NAME = "kvm-*" & !(FREE_CPU < 50))`.

use crate::xml::Element;

const MAX_DEPTH: usize = 64;

/// Whether an expression holds for an object, whose attributes are looked up in each subject in turn.
///
/// A malformed expression holds for nothing.
pub fn holds(expression: &str, subjects: &[Element]) -> bool {
    let mut parser = Parser {
        rest: expression,
        subjects,
    };
    parser
        .chain(0)
        .is_some_and(|result| result && parser.rest.trim().is_empty())
}

struct Parser<'a> {
    rest: &'a str,
    subjects: &'a [Element],
}

impl<'a> Parser<'a> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(symbol)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// `&` and `|` bind alike, from left to right.
    fn chain(&mut self, depth: usize) -> Option<bool> {
        let mut result = self.term(depth)?;
        loop {
            if self.eat("&") {
                self.eat("&");
                result &= self.term(depth)?;
            } else if self.eat("|") {
                self.eat("|");
                result |= self.term(depth)?;
            } else {
                return Some(result);
            }
        }
    }

    fn term(&mut self, depth: usize) -> Option<bool> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.eat("!") {
            return self.term(depth + 1).map(|result| !result);
        }
        if self.eat("(") {
            let result = self.chain(depth + 1);
            return if self.eat(")") { result } else { None };
        }
        let name = self.word()?;
        let operator = ["!=", "@>", "=", "<", ">"]
            .into_iter()
            .find(|operator| self.eat(operator))?;
        let wanted = self.word()?;
        let values = self.lookup(if name == "CURRENT_VMS" {
            "VMS/ID"
        } else {
            name
        });
        let numbers = |value: &str| value.parse::<f64>().ok().zip(wanted.parse::<f64>().ok());
        let equal = |value: &String| {
            numbers(value).map_or_else(|| glob(wanted, value), |(left, right)| left == right)
        };
        Some(match operator {
            "=" | "@>" => values.iter().any(equal),
            "!=" => !values.iter().any(equal) && (!values.is_empty() || name == "CURRENT_VMS"),
            "<" => values
                .iter()
                .filter_map(|value| numbers(value))
                .any(|(left, right)| left < right),
            _ => values
                .iter()
                .filter_map(|value| numbers(value))
                .any(|(left, right)| left > right),
        })
    }

    fn word(&mut self) -> Option<&'a str> {
        let (word, rest) = if self.eat("\"") {
            self.rest.split_once('"')?
        } else {
            let text = self.rest.trim_start();
            let end = text
                .find(|c: char| !c.is_alphanumeric() && !"_-./*".contains(c))
                .unwrap_or(text.len());
            if end == 0 {
                return None;
            }
            text.split_at(end)
        };
        self.rest = rest;
        Some(word)
    }

    fn lookup(&self, name: &str) -> Vec<String> {
        let scopes = [
            "TEMPLATE/",
            "HOST_SHARE/",
            "",
            "MONITORING/CAPACITY/",
            "HOST_SHARE/DATASTORES/",
        ];
        let found = self
            .subjects
            .iter()
            .flat_map(|subject| scopes.map(|scope| texts(subject, &format!("{scope}{name}"))));
        found
            .into_iter()
            .find(|values| !values.is_empty())
            .unwrap_or_default()
    }
}

fn texts(root: &Element, path: &str) -> Vec<String> {
    let mut found = vec![root];
    for name in path.split('/') {
        found = found
            .into_iter()
            .flat_map(Element::elements)
            .filter(|child| child.name == name)
            .collect();
    }
    found.into_iter().map(Element::text).collect()
}

/// Matches a pattern in which `*` stands for any text.
fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = text
        .strip_prefix(head)
        .and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| {
            middle
                .split('*')
                .try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evaluates_against_a_host() {
        let host = "<HOST><ID>3</ID><NAME>kvm-a1</NAME><VMS><ID>7</ID><ID>9</ID></VMS><TEMPLATE><RACK>2</RACK></TEMPLATE></HOST>";
        let host = [Element::parse(host).unwrap()];
        for expression in [
            "ID=3",
            "ID = \"3\"",
            "NAME = \"kvm-*1\"",
            "ID=1 | RACK>1",
            "!(ID=1) & CURRENT_VMS=9",
            "\"VMS/ID\" @> 7",
        ] {
            assert!(holds(expression, &host), "{expression}");
        }
        for expression in [
            "ID=4",
            "NAME=kvm",
            "GPU=YES",
            "GPU!=YES",
            "ID=3 & RACK<2",
            "ID=3 &",
            "(ID=3",
            &"(".repeat(9999),
        ] {
            assert!(!holds(expression, &host), "{expression}");
        }
    }
}
