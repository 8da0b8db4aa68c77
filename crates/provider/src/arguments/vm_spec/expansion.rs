//! How the server divides a context value into text and `$` variables.

const BLANKS: [char; 2] = [' ', '\t'];

#[derive(Debug, PartialEq)]
pub enum Fragment<'a> {
    Text,
    /// A backslash at the very end, with nothing to escape.
    LoneBackslash,
    Variable {
        name: &'a str,
        /// The keys in its brackets, each with its value if it has one.
        selector: Vec<(&'a str, Option<&'a str>)>,
        swallows_line_break: bool,
    },
}

/// The parts of `text`, or the offset of the `$` whose variable the server cannot read.
pub fn parse(text: &str) -> Result<Vec<Fragment<'_>>, usize> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let mut letters = rest.chars();
        match (letters.next(), letters.as_str()) {
            (Some('$'), after) => {
                let mut reader = Reader {
                    rest: after,
                    has_skipped_line_break: false,
                };
                parts.push(reader.variable().ok_or(text.len() - rest.len())?);
                rest = reader.rest;
                continue;
            }
            (Some('\\'), "") => parts.push(Fragment::LoneBackslash),
            (Some('\\'), _) => drop(letters.next()),
            _ => {}
        }
        if !matches!(parts.last(), Some(Fragment::Text | Fragment::LoneBackslash)) {
            parts.push(Fragment::Text);
        }
        rest = letters.as_str();
    }
    Ok(parts)
}

/// Reads one variable, from just after its `$`.
struct Reader<'a> {
    rest: &'a str,
    has_skipped_line_break: bool,
}

impl<'a> Reader<'a> {
    fn variable(&mut self) -> Option<Fragment<'a>> {
        let (name, mut selector) = (self.word()?, Vec::new());
        self.skip_line_breaks();
        if let Some(inside) = self.rest.strip_prefix('[') {
            self.rest = inside.trim_start_matches(BLANKS);
            while selector.is_empty() || self.sign(',') {
                let key = self.word()?;
                let value = if self.sign('=') {
                    Some(self.value()?)
                } else {
                    None
                };
                selector.push((key, value));
            }
            self.skip_line_breaks();
            self.rest = self.rest.trim_start_matches(BLANKS).strip_prefix(']')?;
        }
        self.end()?;
        Some(Fragment::Variable {
            name,
            selector,
            swallows_line_break: self.has_skipped_line_break,
        })
    }

    /// Within a variable, the server passes over line breaks as if they were not there.
    fn skip_line_breaks(&mut self) {
        let rest = self.rest.trim_start_matches(['\r', '\n']);
        self.has_skipped_line_break |= rest.len() < self.rest.len();
        self.rest = rest;
    }

    fn take(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<&'a str> {
        let length = self
            .rest
            .find(|letter| !is_wanted(letter))
            .unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        if taken.is_empty() { None } else { Some(taken) }
    }

    fn word(&mut self) -> Option<&'a str> {
        self.skip_line_breaks();
        self.take(is_in_word)
    }

    /// Takes `sign` with the blanks around it, if it comes next.
    fn sign(&mut self, sign: char) -> bool {
        self.skip_line_breaks();
        let Some(rest) = self.rest.trim_start_matches(BLANKS).strip_prefix(sign) else {
            return false;
        };
        self.rest = rest.trim_start_matches(BLANKS);
        true
    }

    /// Quoted text, or letters and digits. The server passes over anything else before it.
    fn value(&mut self) -> Option<&'a str> {
        self.take(|letter| letter != '"' && !letter.is_ascii_alphanumeric());
        let Some(quoted) = self.rest.strip_prefix('"') else {
            return self.take(|letter| letter.is_ascii_alphanumeric());
        };
        let (value, rest) = quoted.split_once('"')?;
        self.rest = rest;
        Some(value)
    }

    /// A variable ends with the text, at the next `$`, or with one character that could not be more of it.
    fn end(&mut self) -> Option<()> {
        self.skip_line_breaks();
        let goes_on = self
            .rest
            .starts_with(|letter| letter == '[' || is_in_word(letter))
            || self
                .rest
                .trim_start_matches(BLANKS)
                .starts_with([',', '=', ']']);
        if goes_on {
            return None;
        }
        let mut letters = self.rest.chars();
        if letters.next() != Some('$') {
            self.rest = letters.as_str();
        }
        Some(())
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
