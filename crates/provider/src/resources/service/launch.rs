//! Starting a service, and making sure that it got what was asked for.

use std::time::Duration;

use opennebula_client::{
    Error, NetworkId, Object, Progress, ServiceId, ServiceState, VmTemplateId, kind,
};
use opennebula_runtime::create;
use opennebula_runtime::text::listed;
use serde_json::Value;
use tokio::sync::Mutex;

use super::status::describe;
use super::{Service, extra, teardown};
use crate::framework::{Failure, Operation, Result, minutes};
use crate::resources::service_template::creation::MARKER;
use crate::resources::service_template::form::Form;
use crate::resources::service_template::networks::Choice;
use crate::resources::service_template::{contents, creation, json};

/// The key in a service's body where we note its template, for an import to find.
pub const ORIGIN: &str = "tf_template_id";

/// How long OneFlow may take over a service's networks once its reply is lost.
const NETWORK_TIME: Duration = minutes(5);

/// Held while a network with a name of the user's choosing may appear, so that it is known whose it is.
static NAMING: Mutex<()> = Mutex::const_new(());

impl Service {
    /// Makes the service and its networks, or else leaves nothing.
    pub async fn instantiate(&mut self, op: &Operation<'_>, mark: &str) -> Result<ServiceId> {
        let template_id = (self.template_id.value()).ok_or_else(|| {
            Failure::new("It needs the ID of a service template.").at("template_id")
        })?;
        let template = op.info(template_id).await;
        let template = template.map_err(|error| Failure::from(error).at("template_id"))?;
        let (body, form) = (template.flow_body()?, Form::of(op.version().await?));
        let (mut request, choices) = extra::request(self.extra_template.text(), &body, form)
            .map_err(|reason| Failure::new(reason).at("extra_template"))?;
        contents::warn_of_changed_values(op.cx, "extra_template", &request, &body);
        check_vm_templates(op, &body, &request).await?;
        op.require_same_in_flow(&template).await?;
        json::insert(&mut request, MARKER, mark);
        json::insert(&mut request, ORIGIN, template_id.get());
        if let Some(name) = self.name.as_str() {
            json::insert(&mut request, "name", name);
        }

        let names: Vec<_> = choices.iter().filter_map(Choice::own_name).collect();
        let _naming = if names.is_empty() {
            None
        } else {
            Some(NAMING.lock().await)
        };
        let before = named(op, &names).await?;
        let write = || async {
            // OneFlow makes the reservations within this call, and the VMs later.
            let _turn = op.cx.provider.lease_turns.to_ask().await;
            op.service_template_instantiate(template_id, &request).await
        };
        let (id, twins, refusal) = match creation::create(op, mark, write).await {
            Ok((id, twins)) => (id, twins, None),
            Err(refusal @ Error::Flow { .. }) => {
                let mut left = creation::marked(&op.cleanup_client(), mark).await?;
                match left.pop() {
                    Some(id) => (id, left, Some(Failure::from(refusal))),
                    None => return Err(refusal.into()),
                }
            }
            Err(error) => return Err(error.into()),
        };
        self.identity.id = id.to_string().into();
        for twin in twins {
            let twin = op.info(twin).await?;
            let deleted = teardown::delete(op, &twin, &[]).await;
            deleted.map_err(|failure| failure.during(format!("delete its twin, {twin}")))?;
        }
        let failure = match refusal {
            Some(refusal) => refusal,
            None => match missing_networks(op, id, &choices).await? {
                Some(failure) => failure,
                None => return Ok(id),
            },
        };

        let mut strays = named(op, &names).await?;
        strays.retain(|network| !before.contains(network));
        if let Err(left) = teardown::delete(op, &op.info(id).await?, &strays).await {
            op.cx
                .report(left.explain("remove", format_args!("the failed service {id}")));
            return Err(failure);
        }
        self.identity.id = tfplugin::Attr::Unset;
        Err(failure)
    }
}

async fn named(op: &Operation<'_>, names: &[String]) -> Result<Vec<NetworkId>> {
    let mut found = Vec::new();
    for name in names {
        found.extend(create::own_named::<kind::Network>(op, name).await?);
    }
    Ok(found)
}

/// OneFlow 7 waits for ever, and says nothing, if a role's VM template is missing.
async fn check_vm_templates(op: &Operation<'_>, template: &Value, request: &Value) -> Result<()> {
    let source =
        |role: &Value| json::number(role.get("template_id").unwrap_or(&role["vm_template"]));
    for role in json::roles(template) {
        let change = json::roles(request)
            .iter()
            .find(|change| change["name"] == role["name"]);
        if let Some(id) = change.and_then(source).or(source(role)) {
            let step = || format!("use VM template {id} for role {}", role["name"]);
            let found = op.info(VmTemplateId::new(id)).await;
            found.map_err(|error| Failure::from(error).during(step()))?;
        }
    }
    Ok(())
}

/// Says which networks OneFlow has passed over, if any.
async fn missing_networks(
    op: &Operation<'_>,
    id: ServiceId,
    choices: &[Choice],
) -> Result<Option<Failure>> {
    let judge = |seen: Option<&Object<kind::Service>>| match seen.map(Object::status) {
        None => Progress::Failed("it was deleted".into()),
        Some(Err(error)) => Progress::Failed(error.to_string()),
        Some(Ok(status)) if status.state == ServiceState::Pending => {
            Progress::Pending(describe(&status))
        }
        Some(Ok(status)) => Progress::Done(status),
    };
    let status = op
        .within(NETWORK_TIME)
        .wait(id, "to get its networks", judge)
        .await?;
    let is_made = |name: &str| {
        status
            .networks
            .iter()
            .any(|made| made.name == name && made.id.is_some())
    };
    let missing: Vec<_> = choices
        .iter()
        .map(|choice| &choice.name)
        .filter(|name| !is_made(name))
        .collect();
    Ok(if !missing.is_empty() {
        Some(
            Failure::new(format!(
                "OneFlow did not create the network for {}: {}",
                listed(missing),
                describe(&status)
            ))
            .advise("OneFlow's log has the reason. A network that is reserved from may be full."),
        )
    } else {
        None
    })
}

/// A NIC whose network was not filled in gives a VM that runs and cannot be reached.
pub fn check_nics(service: &Object<kind::Service>) -> Result<()> {
    for role in json::roles(&service.flow_body()?) {
        let text = role["vm_template_contents"]
            .as_str()
            .map(contents::from_text);
        let added = text.and_then(std::result::Result::ok);
        let added = added.as_ref().unwrap_or(&role["template_contents"]);
        let nics = contents::attributes(added).filter(|(key, _)| key.eq_ignore_ascii_case("NIC"));
        let mut ids = nics
            .filter_map(|(_, nic)| nic.get("NETWORK_ID"))
            .map(json::scalar);
        // OneFlow fills in `${parent.…}` for each VM, and never in the body.
        if let Some(id) =
            ids.find(|id| id.is_empty() || (id.starts_with('$') && !id.starts_with("${")))
        {
            let reason = format!(
                "A NIC of role {} has no network: its NETWORK_ID is {id:?}.",
                role["name"]
            );
            return Err(Failure::new(reason)
                .advise("Name one of the template's `networks`, as in \"$lan\"."));
        }
    }
    Ok(())
}
