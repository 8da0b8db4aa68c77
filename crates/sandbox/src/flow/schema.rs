//! Checks the body of a service template and fills in its defaults.

use serde_json::Value;

use super::json::{Object, elements, field, given, integer, objects_mut, text};
use super::reply::{Outcome, Reply};
use super::{Dialect, legacy};

enum Shape {
    Text,
    Word,
    OneOf(&'static [&'static str]),
    AtLeast(i64),
    Flag,
    Object(&'static [Key]),
    List(Option<&'static Shape>),
}

enum Absent {
    Allowed,
    Refused,
    Text(&'static str),
    Zero,
}

struct Key(&'static str, Shape, Absent);

const ANY_INTEGER: Shape = Shape::AtLeast(i64::MIN);
const ANY_OBJECT: Shape = Shape::Object(&[]);
const COUNT: Shape = Shape::AtLeast(0);
const SHUTDOWN: Shape = Shape::OneOf(&["terminate", "terminate-hard", "shutdown", "shutdown-hard"]);
const ADJUSTMENT: Shape = Shape::OneOf(&["CHANGE", "CARDINALITY", "PERCENTAGE_CHANGE"]);

const SERVICE: &[Key] = &[
    Key("name", Shape::Text, Absent::Refused),
    Key(
        "deployment",
        Shape::OneOf(&["none", "straight"]),
        Absent::Text("none"),
    ),
    Key("description", Shape::Text, Absent::Text("")),
    Key("shutdown_action", SHUTDOWN, Absent::Allowed),
    Key("roles", Shape::List(None), Absent::Refused),
    Key("ready_status_gate", Shape::Flag, Absent::Allowed),
    Key("automatic_deletion", Shape::Flag, Absent::Allowed),
    Key("networks", ANY_OBJECT, Absent::Allowed),
    Key(
        "networks_values",
        Shape::List(Some(&ANY_OBJECT)),
        Absent::Allowed,
    ),
    Key("on_hold", Shape::Flag, Absent::Allowed),
];

const INPUTS_6: &[Key] = &[
    Key("custom_attrs", ANY_OBJECT, Absent::Allowed),
    Key("custom_attrs_values", ANY_OBJECT, Absent::Allowed),
];

const INPUTS_7: &[Key] = &[
    Key("user_inputs", ANY_OBJECT, Absent::Allowed),
    Key("user_inputs_values", ANY_OBJECT, Absent::Allowed),
];

const ROLE_6: &[Key] = &[
    Key("name", Shape::Word, Absent::Refused),
    Key("cardinality", COUNT, Absent::Zero),
    Key("vm_template", ANY_INTEGER, Absent::Refused),
    Key("vm_template_contents", Shape::Text, Absent::Allowed),
];

const ROLE_7: &[Key] = &[
    Key("name", Shape::Word, Absent::Refused),
    Key("type", Shape::Text, Absent::Refused),
    Key("cardinality", COUNT, Absent::Zero),
    Key("template_id", ANY_INTEGER, Absent::Refused),
    Key("template_contents", ANY_OBJECT, Absent::Allowed),
];

const ANY_ROLE: &[Key] = &[
    Key("parents", Shape::List(Some(&Shape::Text)), Absent::Allowed),
    Key("on_hold", Shape::Flag, Absent::Allowed),
];

const VM_ROLE: &[Key] = &[
    Key("shutdown_action", SHUTDOWN, Absent::Allowed),
    Key("min_vms", COUNT, Absent::Allowed),
    Key("max_vms", COUNT, Absent::Allowed),
    Key("cooldown", COUNT, Absent::Allowed),
    Key(
        "elasticity_policies",
        Shape::List(Some(&Shape::Object(ELASTICITY_POLICY))),
        Absent::Allowed,
    ),
    Key(
        "scheduled_policies",
        Shape::List(Some(&Shape::Object(SCHEDULED_POLICY))),
        Absent::Allowed,
    ),
];

const ELASTICITY_POLICY: &[Key] = &[
    Key("type", ADJUSTMENT, Absent::Refused),
    Key("adjust", ANY_INTEGER, Absent::Refused),
    Key("min_adjust_step", Shape::AtLeast(1), Absent::Allowed),
    Key("period_number", COUNT, Absent::Allowed),
    Key("period", COUNT, Absent::Allowed),
    Key("expression", Shape::Text, Absent::Refused),
    Key("cooldown", COUNT, Absent::Allowed),
];

const SCHEDULED_POLICY: &[Key] = &[
    Key("type", ADJUSTMENT, Absent::Refused),
    Key("adjust", ANY_INTEGER, Absent::Refused),
    Key("min_adjust_step", Shape::AtLeast(1), Absent::Allowed),
    Key("start_time", Shape::Text, Absent::Allowed),
    Key("recurrence", Shape::Text, Absent::Allowed),
];

impl Dialect {
    pub(super) fn check_service(self, body: &mut Object) -> Outcome<()> {
        if self == Self::Seven {
            legacy::upgrade(body);
        }
        self.check_keys(body, SERVICE)?;
        self.check_keys(body, self.input_keys())?;
        if !elements(field(body, "roles")).iter().all(Value::is_object) {
            return Err(Reply::invalid("KEY: 'roles' must be an Object;"));
        }
        objects_mut(body, "roles").try_for_each(|role| self.check_role(role))?;

        let roles = elements(field(body, "roles"));
        for (position, role) in roles.iter().enumerate() {
            let name = text(&role["name"]);
            if roles[position + 1..]
                .iter()
                .any(|other| other["name"] == role["name"])
            {
                return Err(Reply::invalid(format!("Role name '{name}' is repeated")));
            }
            let fault = if self == Self::Seven && role["type"] == "vr" {
                router_fault(role)
            } else {
                scaling_fault(role)
            };
            if let Some(fault) = fault {
                return Err(Reply::invalid(format!("Role '{name}'{fault}")));
            }
        }
        Ok(())
    }

    pub(super) fn check_role(self, role: &mut Object) -> Outcome<()> {
        let (keys, kind) = match self {
            Self::Six => (ROLE_6, "vm".into()),
            Self::Seven => (ROLE_7, role.get("type").map_or("vm".into(), text)),
        };
        let scaling = match kind.as_str() {
            "vm" => VM_ROLE,
            "vr" => &[],
            _ => return Err(Reply::invalid(format!("Unsupported role type \"{kind}\""))),
        };
        [keys, self.input_keys(), ANY_ROLE, scaling]
            .into_iter()
            .try_for_each(|keys| self.check_keys(role, keys))
    }

    fn input_keys(self) -> &'static [Key] {
        match self {
            Self::Six => INPUTS_6,
            Self::Seven => INPUTS_7,
        }
    }

    fn check_keys(self, object: &mut Object, keys: &[Key]) -> Outcome<()> {
        for Key(name, shape, absent) in keys {
            if let Some(value) = object.get_mut(*name).filter(|value| given(value)) {
                self.check_value(name, shape, value)?;
                continue;
            }
            let default = match absent {
                Absent::Allowed => continue,
                Absent::Refused => return Err(self.missing(name, shape, object)),
                Absent::Text(text) => Value::from(*text),
                Absent::Zero => Value::from(0),
            };
            object.insert((*name).into(), default);
        }
        Ok(())
    }

    fn missing(self, name: &str, shape: &Shape, object: &Object) -> Reply {
        let kind = match shape {
            Shape::AtLeast(_) => "integer",
            Shape::List(_) => "array",
            _ => "string",
        };
        Reply::invalid(match self {
            Self::Six => format!("KEY: '{name}' is required;"),
            Self::Seven => format!(
                "Mandatory document key '{name} ({kind})' is missing from {}",
                Value::from(object.clone())
            ),
        })
    }

    fn check_value(self, name: &str, shape: &Shape, value: &mut Value) -> Outcome<()> {
        let is_word = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let demand = match (shape, &mut *value) {
            (Shape::Word, Value::String(text)) if !is_word(text) => {
                r"must match regexp /^\w+$/".into()
            }
            (Shape::OneOf(choices), Value::String(text)) if !choices.contains(&text.as_str()) => {
                format!("must be one of {}", choices.join(", "))
            }
            (Shape::Text | Shape::Word | Shape::OneOf(_), Value::String(_))
            | (Shape::Flag, Value::Bool(_))
            | (Shape::List(None), Value::Array(_)) => return Ok(()),
            (Shape::Text | Shape::Word | Shape::OneOf(_), _) => "must be a String".into(),
            (Shape::Flag, _) => "is not allowed".into(),
            (Shape::Object(keys), Value::Object(object)) => return self.check_keys(object, keys),
            (Shape::Object(_), _) => "must be an Object".into(),
            (Shape::List(Some(shape)), Value::Array(list)) => {
                return list
                    .iter_mut()
                    .try_for_each(|element| self.check_value(name, shape, element));
            }
            (Shape::List(_), _) => "must be an Array".into(),
            (Shape::AtLeast(_), Value::String(text)) if text.trim().parse::<i64>().is_err() => {
                "must be an Integer".into()
            }
            (Shape::AtLeast(least), number @ (Value::String(_) | Value::Number(_))) => {
                *number = integer(number).into();
                if integer(number) >= *least {
                    return Ok(());
                }
                format!("must be greater than or equal to {least}")
            }
            (Shape::AtLeast(_), _) => {
                return Err(Reply::crash("can't convert the value into Integer"));
            }
        };
        Err(Reply::invalid(format!("KEY: '{name}' {demand};")))
    }
}

fn router_fault(role: &Value) -> Option<String> {
    let nics = role["template_contents"]["NIC"].as_array()?;
    let floating = nics
        .iter()
        .filter_map(Value::as_object)
        .flat_map(Object::keys)
        .any(|key| key.starts_with("FLOATING"));
    if integer(&role["cardinality"]) > 1 && !floating {
        Some(" with 'cardinality' greather than one must define a floating IP".into())
    } else {
        None
    }
}

fn scaling_fault(role: &Value) -> Option<String> {
    let (least, most) = (role["min_vms"].as_i64(), role["max_vms"].as_i64());
    let cardinality = integer(&role["cardinality"]);
    let (elastic, scheduled) = (
        elements(&role["elasticity_policies"]),
        elements(&role["scheduled_policies"]),
    );
    if least.is_some_and(|least| cardinality < least) {
        return Some(" 'cardinality' must be greater than or equal to 'min_vms'".into());
    }
    if most.is_some_and(|most| cardinality > most) {
        return Some(" 'cardinality' must be lower than or equal to 'max_vms'".into());
    }
    if elastic.len() + scheduled.len() > 0 && least.and(most).is_none() {
        return Some(" with  'elasticity_policies' or 'scheduled_policies'must define both 'min_vms' and 'max_vms'".into());
    }
    if let Some(position) = elastic.iter().position(|policy| policy["expression"] == "") {
        return Some(format!(
            ", elasticity policy #{position} 'expression' cannot be empty"
        ));
    }
    scheduled.iter().enumerate().find_map(|(position, policy)| {
        let fault = match (policy["start_time"].as_str(), policy["recurrence"].as_str()) {
            (Some(_), Some(_)) => "must define 'start_time' or 'recurrence', but not both",
            (None, None) => "needs to define either 'start_time' or 'recurrence'",
            (None, Some(cron)) if !cron.starts_with('@') && cron.split_whitespace().count() < 5 => {
                "'recurrence' is not a valid cron expression"
            }
            _ => return None,
        };
        Some(format!(", scheduled policy #{position} {fault}"))
    })
}
