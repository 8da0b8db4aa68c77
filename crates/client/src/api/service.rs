//! OneFlow's calls. Services and their templates are read from oned, which is far quicker.

use serde_json::{Value, json};

use crate::{
    Client, Error, FlowMethod, GroupId, Id, Kind, Object, Result, ServiceId, ServiceTemplateId,
    UserId,
};

impl Client {
    /// Fails unless OneFlow's address is set. Nothing is sent.
    pub fn require_flow(&self) -> Result<()> {
        self.shared.flow().map(drop)
    }

    /// Fails unless OneFlow has the service or service template that oned described. Another zone's
    /// OneFlow has other documents under the same IDs, and must not be told to change them.
    pub async fn require_same_in_flow<K: Kind>(&self, document: &Object<K>) -> Result<()> {
        let path = format!("/{}/{}", K::NOUN.replace(' ', "_"), document.id);
        let theirs = match self.flow_request(FlowMethod::GET, &path, None).await {
            Err(error) if error.is_not_found() => Value::Null,
            other => other?,
        };
        let (theirs, ours) = (
            &theirs["DOCUMENT"]["TEMPLATE"]["BODY"],
            document.flow_body()?,
        );
        let marks = ["name", "registration_time", "start_time"];
        if marks.iter().all(|key| theirs[key] == ours[key]) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the OneFlow at `flow_endpoint` does not have {document}: it must serve the same cloud and zone as `endpoint`"
        )))
    }

    /// Creates a service template from its bare body.
    pub async fn service_template_allocate(&self, body: &Value) -> Result<ServiceTemplateId> {
        self.flow_create("/service_template", body).await
    }

    /// Replaces a service template's body.
    pub async fn service_template_replace(
        &self,
        id: ServiceTemplateId,
        body: &Value,
    ) -> Result<()> {
        let path = format!("/service_template/{id}");
        self.flow_request(FlowMethod::PUT, &path, Some(body))
            .await
            .map(drop)
    }

    /// Starts a service, with `extra` merged into the template. A refusal can leave a service behind.
    pub async fn service_template_instantiate(
        &self,
        id: ServiceTemplateId,
        extra: &Value,
    ) -> Result<ServiceId> {
        let action = action("instantiate", json!({ "merge_template": extra }));
        self.flow_create(&format!("/service_template/{id}/action"), &action)
            .await
    }

    /// Replaces the body of a service that is at rest. OneFlow refuses it unless the states, log and VMs in it are as it has them.
    pub async fn service_replace(&self, id: ServiceId, body: &Value) -> Result<()> {
        self.flow_request(FlowMethod::PUT, &format!("/service/{id}"), Some(body))
            .await
            .map(drop)
    }

    /// Starts to add or remove VMs of a role. The service must be running, and the number new.
    pub async fn service_scale(&self, id: ServiceId, role: &str, cardinality: u32) -> Result<()> {
        let body = json!({ "role_name": role, "cardinality": cardinality, "force": false });
        self.flow_post(&format!("/service/{id}/scale"), body).await
    }

    /// Tries again what failed, or ends a cooldown.
    pub async fn service_recover(&self, id: ServiceId) -> Result<()> {
        self.service_action(id, "recover", json!({})).await
    }

    /// Hands over a service and its VMs, but not its networks.
    pub async fn service_chown(&self, id: ServiceId, user: UserId, group: GroupId) -> Result<()> {
        let params = json!({ "owner_id": user.get(), "group_id": group.get() });
        self.service_action(id, "chown", params).await
    }

    /// Starts to end a service. Unless it is forced, the service must be at rest and not failed.
    pub async fn service_undeploy(&self, id: ServiceId, force: bool) -> Result<()> {
        if force {
            return self
                .service_action(id, "recover", json!({ "delete": true }))
                .await;
        }
        let path = format!("/service/{id}");
        self.flow_request(FlowMethod::DELETE, &path, None)
            .await
            .map(drop)
    }

    async fn service_action(&self, id: ServiceId, name: &str, params: Value) -> Result<()> {
        self.flow_post(&format!("/service/{id}/action"), action(name, params))
            .await
    }

    async fn flow_post(&self, path: &str, body: Value) -> Result<()> {
        self.flow_request(FlowMethod::POST, path, Some(&body))
            .await
            .map(drop)
    }

    async fn flow_create<K: Kind>(&self, path: &str, body: &Value) -> Result<Id<K>> {
        let reply = self
            .flow_request(FlowMethod::POST, path, Some(body))
            .await?;
        let id = reply["DOCUMENT"]["ID"]
            .as_str()
            .and_then(|id| id.parse().ok());
        let id: Id<K> = id.ok_or_else(|| Error::OutcomeUnknown {
            method: format!("POST {path}"),
            reason: "the reply names no document".to_owned(),
        })?;
        self.wait_until_known(K::API, id.get()).await;
        Ok(id)
    }
}

fn action(name: &str, params: Value) -> Value {
    json!({ "action": { "perform": name, "params": params } })
}
