//! OneFlow, the HTTP API for services.
//!
//! Like the real one it is a client of oned: it keeps services in documents, and makes their
//! networks and VMs through ordinary calls in the name of whoever asked.

mod actions;
mod contents;
mod documents;
mod instantiate;
mod json;
mod legacy;
mod networks;
mod oned;
mod reply;
mod roles;
mod schema;
mod service;
mod templates;
mod waits;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

pub use waits::Wait;

use crate::cloud::{Cloud, Session};
use crate::platform;
use crate::transport::{Request, Response};
use documents::DocumentType::{Service, Template};
use json::{leading_integer as id, text};
use reply::{Outcome, Reply};

/// OneFlow at work for one user.
struct Flow<'a> {
    cloud: &'a mut Cloud,
    caller: Session,
}

/// 7.0 renamed the parts of a service template and made a role's contents an object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Six,
    Seven,
}

impl Dialect {
    fn template_key(self) -> &'static str {
        match self {
            Self::Six => "vm_template",
            Self::Seven => "template_id",
        }
    }

    /// The keys under which inputs are declared, and given their values.
    fn input_names(self) -> (&'static str, &'static str) {
        match self {
            Self::Six => ("custom_attrs", "custom_attrs_values"),
            Self::Seven => ("user_inputs", "user_inputs_values"),
        }
    }
}

pub fn handle(cloud: &mut Cloud, request: &Request) -> Response {
    cloud.remember();
    let outcome =
        authenticate(cloud, request).and_then(|caller| Flow { cloud, caller }.route(request));
    let (Ok(reply) | Err(reply)) = outcome;
    Response::new(reply.status, "text/html;charset=utf-8", reply.text)
}

/// Moves every service on as far as the state of the cloud allows.
pub fn settle(cloud: &mut Cloud) {
    if !cloud.service_waits.is_empty() {
        Flow {
            cloud,
            caller: Session::oneadmin(),
        }
        .settle();
    }
}

fn authenticate(cloud: &Cloud, request: &Request) -> Outcome<Session> {
    let encoded = request
        .header("authorization")
        .and_then(|header| header.strip_prefix("Basic "));
    let credentials = encoded.and_then(|encoded| STANDARD.decode(encoded).ok());
    let credentials =
        credentials.ok_or_else(|| Reply::new(401, "A username and password must be provided"))?;
    // Only the name is kept, so a token for one group acts in all of the user's.
    platform::authenticate(cloud, &String::from_utf8_lossy(&credentials))
        .and_then(|session| platform::session_of(cloud, session.uid))
        .ok_or_else(|| Reply::new(401, "Invalid credentials"))
}

impl Flow<'_> {
    fn route(&mut self, request: &Request) -> Outcome {
        let body = String::from_utf8_lossy(&request.body);
        let json = || {
            serde_json::from_str::<Value>(&body)
                .map_err(|_| Reply::crash(&format!("unexpected token at '{body}'")))
        };
        let action = || match &json()?["action"] {
            Value::Null => Err(Reply::crash("undefined method `[]' for nil:NilClass")),
            action => Ok((text(&action["perform"]), action["params"].clone())),
        };
        let path = request.path.split('?').next().unwrap_or_default();
        let segments: Vec<_> = path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect();
        match (request.method.as_str(), segments.as_slice()) {
            ("GET", ["service_template"]) => return self.list(Template),
            ("POST", ["service_template"]) => return self.create_template(&body),
            ("GET", ["service_template", template]) => {
                return Ok(self.document(Template, id(template))?.reply(200));
            }
            ("PUT", ["service_template", template]) => {
                return self.update_template(id(template), &body, false);
            }
            ("DELETE", ["service_template", template]) => {
                return self.delete_template(id(template), &json().unwrap_or_default());
            }
            ("POST", ["service_template", template, "action"]) => {
                let (name, params) = action()?;
                return self.template_action(id(template), &name, &params);
            }
            ("GET", ["service"]) => return self.list(Service),
            ("GET", ["service", service]) => {
                return Ok(self.document(Service, id(service))?.reply(200));
            }
            ("PUT", ["service", service]) => self.update_service(id(service), &body)?,
            ("DELETE", ["service", service]) => self.undeploy(id(service), false)?,
            ("POST", ["service", service, "scale"]) => self.scale(id(service), &json()?)?,
            ("POST", ["service", service, "action"]) => {
                let (name, params) = action()?;
                self.service_action(id(service), &name, &params)?;
            }
            ("POST", ["service", service, "role", role, "action"]) => {
                let (name, params) = action()?;
                self.schedule(id(service), Some(role), &name, &params)?;
            }
            ("POST", ["service", service, "role_action"]) => {
                let (name, params) = action()?;
                self.change_roles(id(service), &name, &params["role"])?;
            }
            // A finished service is deleted at once, so there is never one to purge.
            ("POST", ["service_pool", "purge_done"]) => {}
            _ => return Err(Reply::new(404, "<h1>Not Found</h1>")),
        }
        Ok(Reply::done())
    }
}
