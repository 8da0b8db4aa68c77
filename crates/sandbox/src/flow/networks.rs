//! The networks that a service uses, makes and removes.

use serde_json::{Value, json};

use super::json::{Object, elements, field, integer, objects_mut, text};
use super::reply::{Outcome, Reply};
use super::service::{Service, State};
use super::waits::Goal;
use super::{Dialect, Flow, contents};

const SELECTORS: [&str; 2] = ["template_id", "reserve_from"];

impl Service {
    pub fn networks(&self) -> impl Iterator<Item = (&String, &Value)> {
        elements(self.get("networks_values"))
            .iter()
            .filter_map(Value::as_object)
            .flatten()
    }

    pub fn networks_goal(&self) -> Goal {
        Goal::NetworksReady(
            self.networks()
                .map(|(_, network)| integer(&network["id"]))
                .collect(),
        )
    }

    /// OneFlow waits only for networks that never got an ID, and takes each for network 0. So a
    /// service whose networks were not made cannot finish undeploying while a network 0 exists.
    pub fn networks_gone_goal(&self) -> Goal {
        Goal::NetworksGone(
            self.networks()
                .filter(|(_, network)| network.get("id").is_none())
                .map(|_| 0)
                .collect(),
        )
    }
}

impl Flow<'_> {
    pub(super) fn deploy_networks(&mut self, id: i64) -> Outcome<()> {
        let mut service = self.service(id)?;
        // The IDs are noted on a copy, so networks made before a failure are not recorded.
        let mut body = service.body.clone();
        let made = objects_mut(&mut body, "networks_values")
            .flatten()
            .try_for_each(|(name, network)| match network {
                Value::Object(network) if !network.contains_key("id") => {
                    self.make_network(&format!("{name}-{id}"), network)
                }
                _ => Ok(()),
            });
        if made.is_ok() {
            service.body = body;
            if service
                .networks()
                .any(|(_, network)| network["id"] == false)
            {
                return Err(Reply::crash("undefined method `to_i' for false:FalseClass"));
            }
            if self.dialect() == Dialect::Six {
                contents::fill_network_ids(&mut service);
            }
            self.wait_for(&service, service.networks_goal());
        }
        self.conclude(
            &mut service,
            made,
            State::DeployingNets,
            State::FailedDeploying,
        )
    }

    /// Notes the ID in the network: null if it was skipped, false for a reservation without settings.
    fn make_network(&mut self, name: &str, network: &mut Object) -> Outcome<()> {
        let keys_read = if self.cloud.options.flow_key_order_bug {
            1
        } else {
            network.len()
        };
        let selector = SELECTORS
            .into_iter()
            .find(|selector| network.keys().take(keys_read).any(|key| key == selector));
        let source = selector.map(|selector| integer(field(network, selector)));
        let extra = text(field(network, "extra"));
        let id = match selector {
            None => Value::Null,
            Some("template_id") => self
                .call("one.vntemplate.instantiate", json!([source, name, extra]))?
                .into(),
            Some(_) if extra.is_empty() => false.into(),
            Some(_) => {
                let extra = format!("{extra}\nNAME=\"{name}\"\n");
                network.insert("extra".into(), extra.clone().into());
                self.call("one.vn.reserve", json!([source, extra]))?.into()
            }
        };
        network.insert("id".into(), id);
        Ok(())
    }

    /// Whatever has a selector is deleted, even an existing network that was also named by its ID.
    pub(super) fn delete_networks(&mut self, service: &Service) {
        for (_, network) in service.networks() {
            if SELECTORS
                .iter()
                .any(|selector| network.get(selector).is_some())
                && !network["id"].is_null()
            {
                // A network that is still in use stays, and nobody is told.
                drop(self.call("one.vn.delete", json!([integer(&network["id"])])));
            }
        }
    }
}
