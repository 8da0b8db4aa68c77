//! Services and their templates are documents of oned, with JSON under `BODY`.

use serde_json::{Value, json};

use super::Flow;
use super::json::{Object, elements, field, text};
use super::reply::{Outcome, Reply};

#[derive(Clone, Copy)]
pub(super) enum DocumentType {
    Service = 100,
    Template = 101,
}

/// A document as OneFlow shows it: oned's elements as JSON, with the body parsed.
pub(super) struct Document(Value);

impl Document {
    fn new(mut elements: Value) -> Self {
        if let Some(body) = elements.pointer_mut("/TEMPLATE/BODY") {
            *body = serde_json::from_str(&text(body)).unwrap_or_default();
        }
        Self(elements)
    }

    pub fn element(&self, name: &str) -> &Value {
        &self.0[name]
    }

    pub fn body(&self) -> Object {
        self.0["TEMPLATE"]["BODY"]
            .as_object()
            .cloned()
            .unwrap_or_default()
    }

    pub fn reply(self, status: u16) -> Reply {
        Reply::json(status, &json!({"DOCUMENT": self.0}))
    }
}

impl Flow<'_> {
    pub(super) fn document(&mut self, kind: DocumentType, id: i64) -> Outcome<Document> {
        let document = Document::new(self.read("one.document.info", json!([id]))?);
        if text(document.element("TYPE")) != (kind as i32).to_string() {
            return Err(Reply::refused(format!(
                "[DocumentInfo] Error getting document [{id}]."
            )));
        }
        Ok(document)
    }

    pub(super) fn list(&mut self, kind: DocumentType) -> Outcome {
        let pool = self.read("one.documentpool.info", json!([-2, -1, -1, kind as i32]))?;
        let documents: Vec<_> = one_or_many(&pool["DOCUMENT"])
            .iter()
            .map(|found| Document::new(found.clone()).0)
            .collect();
        let pool = if documents.is_empty() {
            json!({})
        } else {
            json!({"DOCUMENT": documents})
        };
        Ok(Reply::json(200, &json!({"DOCUMENT_POOL": pool})))
    }

    pub(super) fn create_document(&mut self, kind: DocumentType, body: Object) -> Outcome<i64> {
        let name = text(field(&body, "name"));
        let template = format!(
            "<TEMPLATE><NAME>{name}</NAME>{}</TEMPLATE>",
            body_element(body)
        );
        self.call("one.document.allocate", json!([template, kind as i32]))
    }

    /// Replaces the document's whole template, so anything stored beside the body is lost.
    pub(super) fn store_body(&mut self, id: i64, body: Object) -> Outcome<()> {
        let template = format!("<TEMPLATE>{}</TEMPLATE>", body_element(body));
        self.call("one.document.update", json!([id, template, 0]))
            .map(drop)
    }

    pub(super) fn chmod_document(&mut self, id: i64, octet: &Value) -> Outcome<i64> {
        let digits = text(octet)
            .chars()
            .map(|digit| digit.to_digit(8).unwrap_or(0))
            .chain([0; 3])
            .take(3)
            .collect::<Vec<_>>();
        let bits = digits
            .iter()
            .flat_map(|digit| [4, 2, 1].map(|bit| i64::from(digit & bit != 0)));
        self.call("one.document.chmod", [id].into_iter().chain(bits).collect())
    }
}

fn body_element(body: Object) -> String {
    format!("<BODY><![CDATA[{}]]></BODY>", Value::from(body))
}

/// An element that may repeat: XML read as JSON gives a list only for two or more.
pub(super) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(_) | Value::Null => elements(value),
        single => std::slice::from_ref(single),
    }
}

pub(super) fn parse_body(json: &str) -> Outcome<Object> {
    serde_json::from_str(json).map_err(|_| Reply::invalid(format!("unexpected token at '{json}'")))
}
