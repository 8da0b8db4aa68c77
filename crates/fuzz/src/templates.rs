//! Both syntaxes of templates, in the client's parsers and the sandbox's.

use opennebula_client::{Attribute, Template, Vector};
use opennebula_sandbox::fuzzing::{Pair, template as as_the_sandbox_reads};

pub fn run(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    as_the_sandbox_reads(text);
    if let Ok(template) = text.parse::<Template>()
        && let Ok(printed) = template.to_text()
    {
        let again = Template::from_text(&printed).and_then(|again| again.to_text());
        assert_eq!(again.ok(), Some(printed));
    }
    stays_text(text);
}

/// As a value, the text arrives as one value and adds nothing, or it is not sent.
fn stays_text(text: &str) {
    let mut template = Template::new().with("KEY", text);
    template.push(Vector::new("SECTION").with("KEY", text).with("LAST", "x"));
    for printed in [template.to_text(), template.to_xml()]
        .into_iter()
        .flatten()
    {
        let read = as_the_sandbox_reads(&printed).map(with_unix_line_ends);
        assert_eq!(read, Some(with_unix_line_ends(pairs(&template))));
    }
}

/// The server's XML library does this to every value.
fn with_unix_line_ends(pairs: Vec<Pair>) -> Vec<Pair> {
    let unix = |value: String| value.replace("\r\n", "\n").replace('\r', "\n");
    Vec::from_iter(pairs.into_iter().map(|(path, value)| (path, unix(value))))
}

fn pairs(template: &Template) -> Vec<Pair> {
    let pair = |path: String, value: &str| (path, value.to_owned());
    let of = |attribute: &Attribute| match attribute {
        Attribute::Single(key, value) => vec![pair(key.clone(), value)],
        Attribute::Vector(vector) => (vector.iter())
            .map(|(key, value)| pair(format!("{}/{key}", vector.name()), value))
            .collect(),
    };
    template.iter().flat_map(of).collect()
}
