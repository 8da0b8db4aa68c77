//! What the kinds' statuses and templates have in common.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The latest observations: Ready and Paused.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == name)
    }

    /// Keeps the time of the last transition, unless this is one.
    pub fn set(&mut self, mut new: Condition) {
        match self.0.iter_mut().find(|old| old.type_ == new.type_) {
            Some(old) => {
                if old.status == new.status {
                    new.last_transition_time = old.last_transition_time.clone();
                }
                *old = new;
            }
            None => self.0.push(new),
        }
    }
}

/// How far the first provisioning has come.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct Initialization {
    /// Whether it has been provisioned. Once true, it stays so.
    pub provisioned: bool,
}

/// The metadata of the objects that are made from a template.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct TemplateMetadata {
    /// Their labels.
    labels: BTreeMap<String, String>,
    /// Their annotations.
    annotations: BTreeMap<String, String>,
}

/// What each object that is made from the template gets.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Pattern<Spec> {
    pub metadata: Option<TemplateMetadata>,
    pub spec: Spec,
}
