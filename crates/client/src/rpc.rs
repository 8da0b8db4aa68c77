//! XML-RPC as oned speaks it: parameters out, `[success, value, code]` back.

use quick_xml::escape::partial_escape;

use crate::{Element, Error, Id, Result, Template, Vector, template::check_characters};

/// One parameter of a call, or a tuple or array of them.
pub(crate) trait Params {
    /// Appends the `<param>` elements.
    fn encode(&self, xml: &mut String) -> Result<()>;
}

fn push_param(xml: &mut String, tag: &str, text: &str) -> Result<()> {
    xml.extend([
        "<param><value><",
        tag,
        ">",
        text,
        "</",
        tag,
        "></value></param>",
    ]);
    Ok(())
}

impl Params for str {
    fn encode(&self, xml: &mut String) -> Result<()> {
        check_characters(self).map_err(Error::Invalid)?;
        push_param(xml, "string", &partial_escape(self))
    }
}

impl Params for String {
    fn encode(&self, xml: &mut String) -> Result<()> {
        self.as_str().encode(xml)
    }
}

impl Params for bool {
    fn encode(&self, xml: &mut String) -> Result<()> {
        push_param(xml, "boolean", if *self { "1" } else { "0" })
    }
}

impl Params for i32 {
    fn encode(&self, xml: &mut String) -> Result<()> {
        push_param(xml, "i4", &self.to_string())
    }
}

impl Params for u32 {
    fn encode(&self, xml: &mut String) -> Result<()> {
        let too_large = |_| Error::Invalid(format!("{self} is too large for OpenNebula"));
        i32::try_from(*self).map_err(too_large)?.encode(xml)
    }
}

impl<K> Params for Id<K> {
    fn encode(&self, xml: &mut String) -> Result<()> {
        self.get().encode(xml)
    }
}

/// To oned, -1 means none, unchanged or the default.
impl<T: Params + Copy + Into<u32>> Params for Option<T> {
    fn encode(&self, xml: &mut String) -> Result<()> {
        match self {
            Some(id) => id.encode(xml),
            None => (-1).encode(xml),
        }
    }
}

impl Params for Template {
    fn encode(&self, xml: &mut String) -> Result<()> {
        self.to_xml()?.encode(xml)
    }
}

/// A template that holds only this vector.
impl Params for Vector {
    fn encode(&self, xml: &mut String) -> Result<()> {
        Template::from(self.clone()).encode(xml)
    }
}

/// One parameter that is an XML-RPC array of IDs.
impl<K> Params for [Id<K>] {
    fn encode(&self, xml: &mut String) -> Result<()> {
        push_array(xml, self)
    }
}

/// Appends one parameter that is an array of integers.
pub(crate) fn push_array(xml: &mut String, numbers: &[impl std::fmt::Display]) -> Result<()> {
    let values: String = numbers
        .iter()
        .map(|number| format!("<value><i4>{number}</i4></value>"))
        .collect();
    push_param(xml, "array", &format!("<data>{values}</data>"))
}

impl<const N: usize> Params for [i32; N] {
    fn encode(&self, xml: &mut String) -> Result<()> {
        self.iter().try_for_each(|number| number.encode(xml))
    }
}

impl<T: Params + ?Sized> Params for &T {
    fn encode(&self, xml: &mut String) -> Result<()> {
        (**self).encode(xml)
    }
}

impl Params for () {
    fn encode(&self, _: &mut String) -> Result<()> {
        Ok(())
    }
}

macro_rules! tuples {
    ($(($($type:ident $place:tt),*))*) => {$(
        impl<$($type: Params),*> Params for ($($type,)*) {
            fn encode(&self, xml: &mut String) -> Result<()> {
                $(self.$place.encode(xml)?;)*
                Ok(())
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// What a successful call answers with.
pub(crate) trait Answer: Sized {
    /// Reads the text of the value, or says what is wrong with it.
    fn decode(value: String) -> Result<Self, String>;

    /// The kind and ID of the object that it names.
    fn object(&self) -> Option<(&'static str, u32)> {
        None
    }
}

impl Answer for () {
    fn decode(_: String) -> Result<Self, String> {
        Ok(())
    }
}

impl Answer for String {
    fn decode(value: String) -> Result<Self, String> {
        Ok(value)
    }
}

impl Answer for u32 {
    fn decode(value: String) -> Result<Self, String> {
        value
            .trim()
            .parse()
            .map_err(|_| "it holds no ID".to_owned())
    }
}

impl<K: crate::Kind> Answer for Id<K> {
    fn decode(value: String) -> Result<Self, String> {
        u32::decode(value).map(Id::new)
    }

    fn object(&self) -> Option<(&'static str, u32)> {
        Some((K::API, self.get()))
    }
}

impl Answer for Element {
    fn decode(value: String) -> Result<Self, String> {
        Element::parse(&value)
    }
}

/// The body of a call.
pub(crate) fn request(method: &str, params: impl Params) -> Result<String> {
    let mut xml =
        format!("<?xml version=\"1.0\"?><methodCall><methodName>{method}</methodName><params>");
    params.encode(&mut xml)?;
    Ok(xml + "</params></methodCall>")
}

/// The text of a reply's value, whatever its XML-RPC type, or the refusal that it holds.
pub(crate) fn response(method: &str, body: &str) -> Result<String> {
    let bad = |reason: &str| Error::bad_reply(method, reason);
    let root = Element::parse(body).map_err(|reason| bad(&reason))?;
    if let Some(fault) = root.child("fault/value/struct") {
        let member = |name| {
            let member = fault
                .all("member")
                .find(|member| member.field("name") == Some(name))?;
            member.child("value").cloned().map(scalar)
        };
        return Err(refusal(method, member("faultCode"), member("faultString")));
    }
    let array = root.into_child("params/param/value/array/data");
    let array = array.ok_or_else(|| bad("it is not an answer from OpenNebula"))?;
    let mut values = array.into_children().into_iter().map(scalar);
    match (values.next().as_deref().map(str::trim), values.next()) {
        (Some("1" | "true"), Some(value)) => Ok(value),
        (Some("0" | "false"), text) => Err(refusal(method, values.next(), text)),
        _ => Err(bad("it says neither success nor failure")),
    }
}

fn scalar(value: Element) -> String {
    if value.children().is_empty() {
        return value.into_text();
    }
    value
        .into_children()
        .into_iter()
        .next()
        .map(Element::into_text)
        .unwrap_or_default()
}

fn refusal(method: &str, code: Option<String>, text: Option<String>) -> Error {
    let text = text.unwrap_or_default();
    let unprefixed = text
        .strip_prefix("[one.")
        .and_then(|rest| rest.split_once(']'));
    Error::Refused {
        method: method.to_owned(),
        code: code.and_then(|code| code.trim().parse().ok()).unwrap_or(0),
        text: unprefixed
            .map_or(text.as_str(), |(_, rest)| rest)
            .trim()
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "<methodResponse><params><param><value><array><data>\
        <value><boolean>1</boolean></value><value><string>&lt;VM_POOL&gt;&lt;VM&gt;&lt;ID&gt;1&lt;/ID&gt;\
        &lt;A&gt;&lt;![CDATA[&#x17C;&lt;/VM&gt;]]&gt;&lt;/A&gt;&lt;/VM&gt;&lt;/VM_POOL&gt;</string></value>\
        </data></array></value></param></params></methodResponse>";

    #[test]
    fn a_member_of_a_pool_is_not_ended_by_its_own_text() {
        let pool = response("m", REPLY).unwrap();
        let member = "<VM><ID>1</ID><A><![CDATA[ż</VM>]]></A></VM>";
        assert_eq!(crate::xml::members(&pool, "VM"), Ok(vec![member]));
    }

    #[test]
    fn a_reply_cut_short_anywhere_is_an_error() {
        assert!((0..REPLY.len()).all(|end| response("m", &REPLY[..end]).is_err()));
        let pool = response("m", REPLY).unwrap();
        assert!(
            pool.char_indices()
                .all(|(end, _)| crate::xml::members(&pool[..end], "VM").is_err())
        );
    }

    #[test]
    fn a_damaged_reply_is_refused_or_yields_parts_of_itself() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut reply = REPLY.to_owned();
            let start = random.usize(..reply.len() - 8);
            let junk = random
                .choice([
                    "",
                    "<",
                    "&",
                    "]]>",
                    "</value>",
                    "&lt;VM/&gt;",
                    "&#0;",
                    "\u{FEFF}",
                ])
                .unwrap();
            reply.replace_range(start..start + random.usize(..8), junk);
            if let Ok(pool) = response("m", &reply) {
                let members = crate::xml::members(&pool, "VM").unwrap_or_default();
                assert!(
                    members
                        .iter()
                        .all(|member| member.starts_with("<VM") && member.ends_with('>')),
                    "{pool}"
                );
            }
        }
    }
}
