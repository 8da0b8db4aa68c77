//! A service while it is being changed. Nothing is kept until it is saved.

use serde_json::{Value, json};

use super::Flow;
use super::documents::DocumentType;
use super::json::{Object, elements, field, given, integer, text};
use super::reply::Outcome;

/// The cooldown of a role that names none, in seconds. A stock server has 300.
const DEFAULT_COOLDOWN: i64 = 2;
const LOG_LENGTH: usize = 50;

/// The state of a service or of a role, in the order of a service's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Pending,
    Deploying,
    Running,
    Undeploying,
    Warning,
    Done,
    FailedUndeploying,
    FailedDeploying,
    Scaling,
    FailedScaling,
    Cooldown,
    DeployingNets,
    UndeployingNets,
    FailedDeployingNets,
    FailedUndeployingNets,
    Hold,
}

const STATES: [(State, &str); 16] = [
    (State::Pending, "PENDING"),
    (State::Deploying, "DEPLOYING"),
    (State::Running, "RUNNING"),
    (State::Undeploying, "UNDEPLOYING"),
    (State::Warning, "WARNING"),
    (State::Done, "DONE"),
    (State::FailedUndeploying, "FAILED_UNDEPLOYING"),
    (State::FailedDeploying, "FAILED_DEPLOYING"),
    (State::Scaling, "SCALING"),
    (State::FailedScaling, "FAILED_SCALING"),
    (State::Cooldown, "COOLDOWN"),
    (State::DeployingNets, "DEPLOYING_NETS"),
    (State::UndeployingNets, "UNDEPLOYING_NETS"),
    (State::FailedDeployingNets, "FAILED_DEPLOYING_NETS"),
    (State::FailedUndeployingNets, "FAILED_UNDEPLOYING_NETS"),
    (State::Hold, "HOLD"),
];

/// Roles have no network states, so their HOLD has a lower code.
const ROLE_HOLD: i64 = 11;

impl State {
    fn from_code(code: i64) -> Self {
        STATES
            .iter()
            .map(|&(state, _)| state)
            .find(|&state| state as i64 == code)
            .unwrap_or(Self::Pending)
    }

    pub fn name(self) -> &'static str {
        STATES[self as usize].1
    }

    /// Neither on its way to another state nor failed.
    pub fn is_at_rest(self) -> bool {
        matches!(
            self,
            Self::Pending | Self::Running | Self::Warning | Self::Done | Self::Hold
        )
    }
}

pub(super) struct Role(pub Object);

impl Role {
    pub fn new(mut body: Object) -> Self {
        let is_router = field(&body, "type") == "vr";
        let defaults = [
            ("state", json!(0)),
            ("nodes", json!([])),
            ("on_hold", json!(false)),
            ("cooldown", json!(DEFAULT_COOLDOWN)),
        ];
        for (key, default) in defaults {
            if field(&body, key).is_null() && !(is_router && key == "cooldown") {
                body.insert(key.into(), default);
            }
        }
        Self(body)
    }

    pub fn get(&self, key: &str) -> &Value {
        field(&self.0, key)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    pub fn name(&self) -> String {
        text(self.get("name"))
    }

    pub fn is_router(&self) -> bool {
        self.get("type") == "vr"
    }

    pub fn state(&self) -> State {
        match integer(self.get("state")) {
            ROLE_HOLD => State::Hold,
            code => State::from_code(code),
        }
    }

    pub fn enter(&mut self, state: State) {
        self.set(
            "state",
            if state == State::Hold {
                ROLE_HOLD
            } else {
                state as i64
            },
        );
    }

    pub fn cardinality(&self) -> i64 {
        integer(self.get("cardinality"))
    }

    pub fn has_parent(&self, other: &Self) -> bool {
        elements(self.get("parents")).contains(other.get("name"))
    }

    pub fn vms(&self) -> Vec<i64> {
        elements(self.get("nodes"))
            .iter()
            .map(|node| integer(&node["deploy_id"]))
            .collect()
    }

    pub fn add_node(&mut self, node: Value) {
        self.set("nodes", [elements(self.get("nodes")), &[node]].concat());
    }

    pub fn forget(&mut self, vms: &[i64]) {
        if let Some(Value::Array(nodes)) = self.0.get_mut("nodes") {
            nodes.retain(|node| !vms.contains(&integer(&node["deploy_id"])));
        }
    }
}

pub(super) struct Service {
    pub id: i64,
    pub owner: i64,
    pub group: i64,
    pub body: Object,
    pub roles: Vec<Role>,
    now: i64,
}

impl Service {
    pub fn get(&self, key: &str) -> &Value {
        field(&self.body, key)
    }

    pub fn state(&self) -> State {
        State::from_code(integer(self.get("state")))
    }

    pub fn enter(&mut self, state: State) {
        self.body.insert("state".into(), (state as i64).into());
        self.log("I", &format!("New state: {}", state.name()));
    }

    pub fn log(&mut self, severity: &str, message: &str) {
        let earlier = elements(self.get("log"));
        let mut log = earlier[earlier.len().saturating_sub(LOG_LENGTH - 1)..].to_vec();
        log.push(json!({"timestamp": self.now, "severity": severity, "message": message}));
        self.body.insert("log".into(), log.into());
    }

    pub fn role_named(&self, name: &str) -> Option<usize> {
        self.roles.iter().position(|role| role.get("name") == name)
    }

    pub fn all_roles(&self, state: State) -> bool {
        self.roles.iter().all(|role| role.state() == state)
    }

    pub fn resize_role(&mut self, role: usize, to: i64) {
        let (name, from) = (self.roles[role].name(), self.roles[role].cardinality());
        let direction = if to > from { "up" } else { "down" };
        self.log(
            "I",
            &format!("Role {name} scaling {direction} from {from} to {to} nodes"),
        );
        self.roles[role].set("cardinality", to);
    }

    pub fn is_straight(&self) -> bool {
        self.get("deployment") == "straight"
    }

    pub fn roles_where(&self, wanted: impl Fn(&Role) -> bool) -> Vec<usize> {
        (0..self.roles.len())
            .filter(|&role| wanted(&self.roles[role]))
            .collect()
    }

    /// The roles in one state whose parents, in a straight deployment, have all reached another.
    pub fn roles_ready(&self, state: State, parents: State) -> Vec<usize> {
        let reached = |name: &Value| {
            self.roles
                .iter()
                .any(|parent| parent.get("name") == name && parent.state() == parents)
        };
        self.roles_where(|role| {
            role.state() == state
                && (!self.is_straight() || elements(role.get("parents")).iter().all(reached))
        })
    }

    /// In a straight deployment a parent outlives its children.
    pub fn roles_to_undeploy(&self) -> Vec<usize> {
        self.roles_where(|role| {
            let needed = self.is_straight() && self.has_live_child(role);
            !needed
                && !matches!(
                    role.state(),
                    State::Undeploying | State::Done | State::FailedUndeploying
                )
        })
    }

    pub fn has_live_child(&self, role: &Role) -> bool {
        self.roles
            .iter()
            .any(|child| child.has_parent(role) && child.state() != State::Done)
    }

    pub fn is_due_for_deletion(&self) -> bool {
        given(self.get("automatic_deletion")) && self.roles.iter().all(|role| role.vms().is_empty())
    }

    pub fn whole_body(&self) -> Object {
        let mut body = self.body.clone();
        body.insert(
            "roles".into(),
            self.roles.iter().map(|role| role.0.clone()).collect(),
        );
        body
    }
}

impl Flow<'_> {
    pub(super) fn service(&mut self, id: i64) -> Outcome<Service> {
        let document = self.document(DocumentType::Service, id)?;
        let body = document.body();
        let roles = elements(field(&body, "roles"))
            .iter()
            .filter_map(Value::as_object)
            .cloned()
            .map(Role::new)
            .collect();
        let (owner, group) = (
            integer(document.element("UID")),
            integer(document.element("GID")),
        );
        Ok(Service {
            id,
            owner,
            group,
            body,
            roles,
            now: self.now(),
        })
    }

    pub(super) fn save(&mut self, service: &Service) -> Outcome<()> {
        self.store_body(service.id, service.whole_body())
    }

    /// Saves the service in the state that a step leads to, or in `failed`, and passes on its failure.
    pub(super) fn conclude(
        &mut self,
        service: &mut Service,
        step: Outcome<()>,
        next: State,
        failed: State,
    ) -> Outcome<()> {
        service.enter(if step.is_ok() { next } else { failed });
        self.save(service)?;
        step
    }
}
