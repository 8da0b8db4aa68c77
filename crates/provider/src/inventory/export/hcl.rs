//! Writes HCL as `terraform fmt` would leave it.

use std::ops::Range;

/// What stands to the right of `=`.
pub enum Expression {
    /// Written as it is, on one line.
    Code(String),
    List(Vec<Expression>),
    Object(Vec<(String, Expression)>),
    /// A function of one argument.
    Call(&'static str, Box<Expression>),
}

#[derive(Default)]
pub struct Block {
    /// The lines above it.
    pub comments: Vec<String>,
    /// Its type and labels.
    pub header: String,
    pub attributes: Vec<(String, Expression)>,
    pub blocks: Vec<Block>,
}

/// A list that is longer than this gets a line for each element.
const WIDTH: usize = 80;

impl Expression {
    /// Text that stays text: nothing in it is taken for a template or an escape.
    pub fn text(text: &str) -> Self {
        Self::Code(quoted(text))
    }

    /// Text in which each of these places, in order, is taken by an expression.
    pub fn text_with(text: &str, expressions: &[(Range<usize>, String)]) -> Self {
        let inside = |text| {
            let quoted = quoted(text);
            quoted[1..quoted.len() - 1].to_owned()
        };
        let (mut code, mut done) = (String::new(), 0);
        for (place, expression) in expressions {
            code += &format!("{}${{{expression}}}", inside(&text[done..place.start]));
            done = place.end;
        }
        Self::Code(format!("\"{code}{}\"", inside(&text[done..])))
    }

    fn render(&self, indent: &str) -> String {
        let inner = format!("{indent}  ");
        match self {
            Self::Code(code) => code.clone(),
            Self::Call(function, argument) => format!("{function}({})", argument.render(indent)),
            Self::Object(pairs) if pairs.is_empty() => "{}".to_owned(),
            Self::Object(pairs) => format!("{{\n{}{indent}}}", assignments(pairs, &inner)),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(|item| item.render(&inner)).collect();
                let line = items.join(", ");
                if line.len() <= WIDTH && !line.contains('\n') {
                    return format!("[{line}]");
                }
                format!(
                    "[\n{inner}{},\n{indent}]",
                    items.join(&format!(",\n{inner}"))
                )
            }
        }
    }
}

impl Block {
    pub fn new(header: impl Into<String>) -> Self {
        Self {
            header: header.into(),
            ..Self::default()
        }
    }

    pub fn with(mut self, name: &str, value: Expression) -> Self {
        self.attributes.push((name.to_owned(), value));
        self
    }

    pub fn render(&self, indent: &str) -> String {
        let inner = format!("{indent}  ");
        let mut parts = vec![assignments(&self.attributes, &inner)];
        parts.extend(self.blocks.iter().map(|block| block.render(&inner)));
        parts.retain(|part| !part.is_empty());
        let comment =
            |line: &String| format!("{indent}# {}\n", line.replace(char::is_control, " "));
        let comments: String = self.comments.iter().map(comment).collect();
        if parts.is_empty() {
            return format!("{comments}{indent}{} {{}}\n", self.header);
        }
        format!(
            "{comments}{indent}{} {{\n{}{indent}}}\n",
            self.header,
            parts.join("\n")
        )
    }
}

/// The `=` signs line up in each run of one-line values.
fn assignments(pairs: &[(String, Expression)], indent: &str) -> String {
    let pairs: Vec<_> = pairs
        .iter()
        .map(|(name, value)| (key(name), value.render(indent)))
        .collect();
    let mut text = String::new();
    for run in pairs.chunk_by(|a, b| !a.1.contains('\n') && !b.1.contains('\n')) {
        let width = run
            .iter()
            .map(|(key, _)| key.chars().count())
            .max()
            .unwrap_or(0);
        for (key, value) in run {
            text += &format!("{indent}{key:width$} = {value}\n");
        }
    }
    text
}

fn key(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !["for", "null", "true", "false"].contains(&name);
    if is_bare {
        name.to_owned()
    } else {
        quoted(name)
    }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut rest = text.chars();
    while let Some(c) = rest.next() {
        let opens_template = |text: &str| text.trim_start_matches(c).starts_with('{');
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\r' => quoted += "\\r",
            '\t' => quoted += "\\t",
            '$' | '%' if rest.as_str().starts_with('{') => quoted.extend([c, c]),
            // HCL cannot tell `$` followed by `$${` from other runs of these signs.
            '$' | '%' if opens_template(rest.as_str()) => {
                quoted += &format!("\\u{:04X}", u32::from(c))
            }
            _ if c.is_control() => quoted += &format!("\\u{:04X}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
