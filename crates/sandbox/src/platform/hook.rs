//! Hooks. They are checked and stored, and never run.

use crate::cloud::{
    Call, Cloud, Failure, Id, Kind, Meta, Methods, Names, Object, Reply, Right, Session, View,
    shared, stored,
};
use crate::compute::yes_no;
use crate::template::Template;
use crate::xml::Xml;

/// What sets a hook off. An update cannot change it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Call,
    VmState,
    /// A change to one of these states.
    State(&'static [&'static str]),
}

const HOST_STATES: &[&str] = &[
    "INIT",
    "MONITORING_MONITORED",
    "MONITORED",
    "ERROR",
    "DISABLED",
    "MONITORING_ERROR",
    "MONITORING_INIT",
    "MONITORING_DISABLED",
    "OFFLINE",
];
const IMAGE_STATES: &[&str] = &[
    "INIT",
    "READY",
    "USED",
    "DISABLED",
    "LOCKED",
    "ERROR",
    "CLONE",
    "DELETE",
    "USED_PERS",
    "LOCKED_USED",
    "LOCKED_USED_PERS",
];
const NETWORK_STATES: &[&str] = &[
    "INIT",
    "READY",
    "LOCK_CREATE",
    "LOCK_DELETE",
    "DONE",
    "ERROR",
    "UPDATE_FAILURE",
];

#[derive(Clone)]
pub struct Hook {
    meta: Meta,
    event: Event,
}

stored!(Hook, Kind::Hook, platform.hooks);

impl Object for Hook {
    const NAMES: Names = Names::Unique;

    fn write(&self, view: &View, xml: &mut Xml) {
        xml.text("ID", self.meta.id)
            .text("NAME", &self.meta.name)
            .text(
                "TYPE",
                if self.event == Event::Call {
                    "api"
                } else {
                    "state"
                },
            );
        self.meta.write_lock(xml);
        self.meta.template.write(xml, "TEMPLATE");
        if !view.listing {
            xml.text("HOOKLOG", "");
        }
    }

    fn set_template(
        cloud: &mut Cloud,
        _: &Session,
        id: Id,
        mut template: Template,
    ) -> Result<(), Failure> {
        let invalid = |key| format!("The {key} attribute is not defined or it's invalid.");
        let problem = match cloud.get::<Self>(id)?.event {
            _ if template.text("COMMAND").is_empty() => {
                Some("The COMMAND attribute is not defined.".into())
            }
            Event::Call => {
                if !is_call(cloud, template.text("CALL")) {
                    Some(invalid("CALL"))
                } else {
                    None
                }
            }
            Event::VmState => ["STATE", "LCM_STATE"]
                .into_iter()
                .find(|key| template.text(key).is_empty())
                .map(invalid),
            Event::State(states) => {
                if !states.contains(&template.text("STATE").to_uppercase().as_str()) {
                    Some(invalid("STATE"))
                } else {
                    None
                }
            }
        };
        if let Some(problem) = problem {
            return Err(Failure::update(problem));
        }
        if template.contains("REMOTE") {
            template.set("REMOTE", yes_no(template.is_yes("REMOTE")));
        }
        cloud.get_mut::<Self>(id)?.meta.template = template;
        Ok(())
    }
}

pub fn register(methods: &mut Methods) {
    methods.unowned::<Hook>();
    methods.verb::<Hook>("lock", shared::lock::<Hook>);
    methods.verb::<Hook>("unlock", shared::unlock::<Hook>);
    methods.verb::<Hook>("allocate", allocate);
    methods.verb::<Hook>("delete", |cloud, call| {
        super::delete::<Hook>(cloud, call, Right::Manage, |_, _| None)
    });
    methods.add("one.hooklog.info", |_, _| {
        Ok(Xml::document("HOOKLOG", |_| ()).into())
    });
}

fn is_call(cloud: &Cloud, method: &str) -> bool {
    method.starts_with("one.internal") || cloud.has_method(method)
}

fn allocate(cloud: &mut Cloud, call: &Call) -> Reply {
    let mut template = cloud.parse(call.string(0)?)?;
    cloud.authorize_create(call.session, Kind::Hook)?;
    let name = template.take("NAME").unwrap_or_default();
    cloud
        .platform
        .hooks
        .check_new_name(&name, -1)
        .map_err(|reason| Failure::internal(reason.replace("HOOK", "Hook")))?;
    if template.text("COMMAND").is_empty() {
        return Err(Failure::internal("No COMMAND in template for Hook."));
    }
    template.set("REMOTE", yes_no(template.is_yes("REMOTE")));
    let event = read_event(cloud, &mut template).map_err(Failure::internal)?;
    Ok(cloud
        .platform
        .hooks
        .add(Hook {
            meta: Meta::unowned(name, template),
            event,
        })
        .into())
}

fn read_event(cloud: &Cloud, template: &mut Template) -> Result<Event, String> {
    let kind = template.take("TYPE").unwrap_or_default().to_lowercase();
    let states = match (kind.as_str(), template.text("RESOURCE")) {
        ("api", _) if is_call(cloud, template.text("CALL")) => return Ok(Event::Call),
        ("api", _) => {
            return Err(format!(
                "API call does not exist or is not supported: {}",
                template.text("CALL")
            ));
        }
        ("state", "VM") => return read_vm_state(template),
        ("state", "HOST") => HOST_STATES,
        ("state", "IMAGE") => IMAGE_STATES,
        ("state", "NET") => NETWORK_STATES,
        ("state", "") => return Err("RESOURCE attribute is required for STATE hooks.".into()),
        ("state", other) => return Err(format!("Invalid resource type: {other}")),
        ("", _) => return Err("No TYPE or invalid one in template for Hook.".into()),
        (other, _) => return Err(format!("Invalid Hook type: {other}")),
    };
    let state = template.text("STATE").to_uppercase();
    if !states.contains(&state.as_str()) {
        return Err(format!("Invalid STATE: {state}"));
    }
    template.set("STATE", state);
    Ok(Event::State(states))
}

/// Turns the shorthand in `ON` into the two states that it stands for.
fn read_vm_state(template: &mut Template) -> Result<Event, String> {
    let on = template.take("ON").unwrap_or_default().to_uppercase();
    let states = match on.as_str() {
        "PROLOG" | "RUNNING" | "UNKNOWN" => ["ACTIVE", &on],
        "SHUTDOWN" => ["ACTIVE", "EPILOG"],
        "STOP" => ["STOPPED", "LCM_INIT"],
        "DONE" => ["DONE", "LCM_INIT"],
        "CUSTOM" => [template.text("STATE"), template.text("LCM_STATE")],
        _ => return Err(format!("Unkown state condition: {on}")),
    };
    for (key, state) in ["STATE", "LCM_STATE"]
        .into_iter()
        .zip(states.map(str::to_uppercase))
    {
        if state.is_empty() {
            return Err(format!("Wrong {key}: "));
        }
        template.set(key, state);
    }
    Ok(Event::VmState)
}
