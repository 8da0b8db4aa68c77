//! Service templates.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Flow;
use super::documents::DocumentType::Template;
use super::documents::parse_body;
use super::json::{Object, elements, field, given, integer, objects_mut, text};
use super::reply::{Outcome, Reply};

const REGISTERED: &str = "registration_time";

impl Flow<'_> {
    pub(super) fn create_template(&mut self, json: &str) -> Outcome {
        let mut body = parse_body(json)?;
        self.dialect().check_service(&mut body)?;
        body.insert(REGISTERED.into(), self.now().into());
        let id = self.create_document(Template, body)?;
        Ok(self.document(Template, id)?.reply(201))
    }

    pub(super) fn update_template(&mut self, id: i64, json: &str, append: bool) -> Outcome {
        let mut stored = self.document(Template, id)?.body();
        let mut body = parse_body(json)?;
        let registered = field(&stored, REGISTERED).clone();
        match field(&body, REGISTERED) {
            Value::Null => drop(body.insert(REGISTERED.into(), registered)),
            time if *time == registered && !append => {}
            _ => return Err(Reply::immutable("service_template/registration_time")),
        }
        if append {
            stored.extend(body);
            body = stored;
        }
        self.dialect().check_service(&mut body)?;
        self.store_body(id, body)?;
        Ok(self.document(Template, id)?.reply(200))
    }

    /// `delete_type` may ask for the roles' VM templates to go too (`templates`), and their images (`all`).
    pub(super) fn delete_template(&mut self, id: i64, options: &Value) -> Outcome {
        let body = self.document(Template, id)?.body();
        if let Some(depth @ ("templates" | "all")) = options["delete_type"].as_str() {
            for template in self.vm_templates(&body) {
                self.call("one.template.delete", json!([template, depth == "all"]))?;
            }
        }
        self.call("one.document.delete", json!([id]))?;
        Ok(Reply::done())
    }

    pub(super) fn template_action(&mut self, id: i64, action: &str, params: &Value) -> Outcome {
        let has = |key: &str| given(&params[key]);
        let outcome = match action {
            "instantiate" => {
                return self.instantiate(
                    id,
                    params["merge_template"]
                        .as_object()
                        .cloned()
                        .unwrap_or_default(),
                );
            }
            "clone" => {
                return self
                    .clone_template(id, params)
                    .map_err(|reply| Reply::refused(reply.text));
            }
            "update" if has("template_json") => {
                return match self.update_template(
                    id,
                    &text(&params["template_json"]),
                    params["append"] == true,
                ) {
                    Err(reply) if reply.status == 400 => Err(reply),
                    _ => Ok(Reply::done()),
                };
            }
            "update" if has("template_raw") => self.change_template(
                id,
                "update",
                &[
                    params["template_raw"].clone(),
                    i32::from(params["append"] == true).into(),
                ],
            ),
            // A missing group counts as group 0.
            "chown" if has("owner_id") => self.change_template(
                id,
                "chown",
                &["owner_id", "group_id"].map(|key| integer(&params[key]).into()),
            ),
            "chgrp" if has("group_id") => self.change_template(
                id,
                "chown",
                &[(-1).into(), integer(&params["group_id"]).into()],
            ),
            "chmod" if has("octet") => self
                .document(Template, id)
                .and_then(|_| self.chmod_document(id, &params["octet"])),
            "rename" => self.change_template(id, "rename", &[text(&params["name"]).into()]),
            _ => return Ok(Reply::new(200, "")),
        };
        // These actions never report a failure.
        drop(outcome);
        Ok(Reply::done())
    }

    fn change_template(&mut self, id: i64, verb: &str, params: &[Value]) -> Outcome<i64> {
        self.document(Template, id)?;
        let params = [id.into()]
            .into_iter()
            .chain(params.iter().cloned())
            .collect::<Vec<Value>>();
        self.call(&format!("one.document.{verb}"), params.into())
    }

    fn clone_template(&mut self, id: i64, params: &Value) -> Outcome {
        let name = text(&params["name"]);
        let mut body = self.document(Template, id)?.body();
        let copy = self.call("one.document.clone", json!([id, name]))?;
        if params["recursive"] != "none" {
            let mut copies = BTreeMap::new();
            for template in self.vm_templates(&body) {
                let original = text(&self.read("one.template.info", json!([template]))?["NAME"]);
                let arguments = json!([
                    template,
                    format!("{original}-{name}"),
                    params["recursive"] == "all"
                ]);
                copies.insert(template, self.call("one.template.clone", arguments)?);
            }
            let key = self.dialect().template_key();
            for role in objects_mut(&mut body, "roles") {
                let copy = copies.get(&integer(field(role, key))).copied();
                role.insert(key.into(), copy.into());
            }
        }
        body.insert(REGISTERED.into(), self.now().into());
        self.store_body(copy, body)?;
        Ok(self.document(Template, copy)?.reply(201))
    }

    fn vm_templates(&self, body: &Object) -> Vec<i64> {
        let mut templates = Vec::new();
        for role in elements(field(body, "roles")) {
            let template = integer(&role[self.dialect().template_key()]);
            if !templates.contains(&template) {
                templates.push(template);
            }
        }
        templates
    }
}
