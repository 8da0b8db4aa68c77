//! The grammar of `$NAME`, `$NAME[KEY]`, `$NAME[KEY, OTHER = "value"]` and `$FILE[KEY = "value"]`.
//!
//! A variable ends with the one character after it, which is then plain text. If that is a `$`, the
//! next variable begins. A line break ends nothing and is lost.

const BLANKS: [char; 2] = [' ', '\t'];

/// A reference to an attribute. All but the condition's value is in upper case.
pub struct Variable {
    pub name: String,
    pub key: Option<String>,
    pub condition: Option<(String, String)>,
}

/// A name in upper case with one or two keys, also in upper case, and their values.
pub type File = (String, Vec<(String, String)>);

/// Replaces each variable with what `value` gives for it.
pub fn expand(source: &str, value: impl Fn(Variable) -> String) -> Result<String, String> {
    let mut parser = Parser::new(source);
    let mut text = String::new();
    while !parser.is_done() {
        if let Some(plain) = parser.take(Token::Text) {
            text += plain;
            continue;
        }
        let mut found = Variable {
            name: parser.word()?,
            key: None,
            condition: None,
        };
        if parser.take(Token::Open).is_some() {
            found.key = Some(parser.word()?);
            if parser.take(Token::Comma).is_some() {
                found.condition = Some(parser.pair()?);
            }
            parser.expect(Token::Close)?;
        }
        let end = parser.expect(Token::End)?;
        text += &value(found);
        text += end;
    }
    Ok(text)
}

/// A list of files. It has no room for plain text, so at most one character parts two of them.
pub fn files(source: &str) -> Result<Vec<File>, String> {
    let mut parser = Parser::new(source.trim_ascii_start());
    let mut files = Vec::new();
    while files.is_empty() || !parser.is_done() {
        let name = parser.word()?;
        parser.expect(Token::Open)?;
        let mut pairs = vec![parser.pair()?];
        if parser.take(Token::Comma).is_some() {
            pairs.push(parser.pair()?);
        }
        parser.expect(Token::Close)?;
        parser.expect(Token::End)?;
        files.push((name, pairs));
    }
    Ok(files)
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Text,
    Word,
    Value,
    Open,
    Close,
    Comma,
    Equals,
    /// The end of a variable, with the character that made it.
    End,
}

impl Token {
    /// As the server's errors have it.
    fn name(self) -> &'static str {
        match self {
            Self::Text => "RSTRING",
            Self::Word => "VARIABLE",
            Self::Value => "STRING",
            Self::Open => "OBRACKET",
            Self::Close => "CBRACKET",
            Self::Comma => "COMMA",
            Self::Equals => "EQUAL",
            Self::End => "EOA",
        }
    }
}

struct Parser<'a> {
    source: &'a str,
    /// The next one is last.
    tokens: Vec<(Token, &'a str)>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a str) -> Self {
        let (mut tokens, mut rest) = (Vec::new(), source);
        while !rest.is_empty() {
            let plain = plain_text(&mut rest);
            if !plain.is_empty() {
                tokens.push((Token::Text, plain));
            }
            // Otherwise all that can be left is a backslash, which is lost.
            let Some(variable) = rest.strip_prefix('$') else {
                break;
            };
            rest = scan_variable(variable, &mut tokens);
        }
        tokens.reverse();
        Self { source, tokens }
    }

    fn is_done(&self) -> bool {
        self.tokens.is_empty()
    }

    fn take(&mut self, wanted: Token) -> Option<&'a str> {
        Some(self.tokens.pop_if(|(token, _)| *token == wanted)?.1)
    }

    fn expect(&mut self, wanted: Token) -> Result<&'a str, String> {
        self.take(wanted).ok_or_else(|| {
            let found = self.tokens.last().map_or("$end", |(token, _)| token.name());
            format!(
                "Error parsing: {}. syntax error, unexpected {found}, expecting {}",
                self.source,
                wanted.name()
            )
        })
    }

    fn word(&mut self) -> Result<String, String> {
        Ok(self.expect(Token::Word)?.to_ascii_uppercase())
    }

    fn pair(&mut self) -> Result<(String, String), String> {
        let key = self.word()?;
        self.expect(Token::Equals)?;
        Ok((key, self.expect(Token::Value)?.into()))
    }
}

/// Splits off the longest start whose characters all fit.
fn run<'a>(rest: &mut &'a str, mut fits: impl FnMut(char) -> bool) -> &'a str {
    let (start, tail) = rest.split_at(rest.find(|c| !fits(c)).unwrap_or(rest.len()));
    *rest = tail;
    start
}

/// A backslash shields the next character, and stays.
fn plain_text<'a>(rest: &mut &'a str) -> &'a str {
    let (whole, mut shielded) = (*rest, false);
    let plain = run(rest, |c| {
        let fits = shielded || c != '$';
        shielded = !shielded && c == '\\';
        fits
    });
    &whole[..plain.len() - usize::from(shielded)]
}

/// Reads from just after a `$` until plain text resumes, and gives that text.
fn scan_variable<'a>(mut rest: &'a str, tokens: &mut Vec<(Token, &'a str)>) -> &'a str {
    while let Some(first) = rest.chars().next() {
        let word = run(&mut rest, |c| c.is_ascii_alphanumeric() || c == '_');
        let unindented = rest.trim_start_matches(BLANKS);
        if !word.is_empty() {
            tokens.push((Token::Word, word));
        } else if let Some(tail) = unindented.strip_prefix('=') {
            tokens.push((Token::Equals, ""));
            rest = tail;
            let Some(value) = scan_value(&mut rest) else {
                return "";
            };
            tokens.push((Token::Value, value));
        } else if let Some(tail) = unindented.strip_prefix(',') {
            tokens.push((Token::Comma, ""));
            rest = tail.trim_start_matches(BLANKS);
        } else if let Some(tail) = unindented.strip_prefix(']') {
            tokens.push((Token::Close, ""));
            rest = tail;
        } else {
            let (character, tail) = rest.split_at(first.len_utf8());
            rest = tail;
            match first {
                '\n' => {}
                '$' => tokens.push((Token::End, "")),
                '[' => {
                    tokens.push((Token::Open, ""));
                    rest = rest.trim_start_matches(BLANKS);
                }
                _ => {
                    tokens.push((Token::End, character));
                    return rest;
                }
            }
        }
    }
    tokens.push((Token::End, ""));
    rest
}

/// Skips whatever comes before a quoted text or a run of letters and digits.
fn scan_value<'a>(rest: &mut &'a str) -> Option<&'a str> {
    loop {
        run(rest, |c| c != '"' && !c.is_ascii_alphanumeric());
        let Some(quoted) = rest.strip_prefix('"') else {
            return Some(run(rest, |c| c.is_ascii_alphanumeric())).filter(|run| !run.is_empty());
        };
        *rest = quoted;
        if let Some((value, tail)) = quoted.split_once('"') {
            *rest = tail;
            return Some(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(source: &str) -> Option<String> {
        let shown = |found: Variable| {
            let condition = found.condition.map(|(key, value)| format!("{key}={value}"));
            let parts = [Some(found.name), found.key, condition];
            format!(
                "<{}>",
                Vec::from_iter(parts.into_iter().flatten()).join(" ")
            )
        };
        expand(source, shown).ok()
    }

    #[test]
    fn expands_what_the_server_does() {
        for (source, text) in [
            ("a $b-é$c", "a <B>-é<C>"),
            ("$A$B", "<A><B>"),
            ("$A\n", "<A>"),
            ("$A\n b", "<A> b"),
            ("$A\n$B", "<A><B>"),
            ("$A\\$B", "<A>\\<B>"),
            ("\\$A \\\\$B \\", "\\$A \\\\<B> "),
            ("$nic[ ip , name = \"a b\" ]/", "<NIC IP NAME=a b>/"),
            ("$NIC[IP,NIC_ID=0]", "<NIC IP NIC_ID=0>"),
        ] {
            assert_eq!(expanded(source).as_deref(), Some(text), "{source:?}");
        }
    }

    #[test]
    fn refuses_what_the_server_does() {
        for source in [
            "$",
            "$ a",
            "$(a)",
            "${A}",
            "$$A",
            "$A$",
            "$A\nb",
            "$A, b",
            "$A = 1",
            "$A ]",
            "$A[B]c",
            "$A[B",
            "$A[B=1]",
            "$A[B,C=d-e]",
        ] {
            assert_eq!(expanded(source), None, "{source:?}");
        }
    }

    #[test]
    fn files_are_parted_by_one_character_at_most() {
        let count = |gap: &str| {
            let source = format!(" $file[image_id=1]{gap}$FILE[IMAGE=\"a\", IMAGE_UID = 0] ");
            files(&source).ok().map(|files| files.len())
        };
        assert_eq!(["", " ", "\n", ";", "\n "].map(count), [Some(2); 5]);
        assert_eq!(["  ", ",", " \n"].map(count), [None; 3]);
    }
}
