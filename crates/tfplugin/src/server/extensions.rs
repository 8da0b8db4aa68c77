//! The requests that only newer tools make: identity, lists, functions, ephemeral resources, actions.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use super::codec;
use super::convert::findings;
use super::convert::{self, decode, diagnostics, encode};
use super::proto::{self, action_event};
use crate::engine::session::guarded;
use crate::engine::upgrade::fit;
use crate::list::{Query, Row};
use crate::{Diagnostic, Outcome, Plugin, Result, Schema, Step, Value};

pub(super) type Events<T> = BoxStream<'static, std::result::Result<T, Status>>;

pub(super) fn upgrade_identity(
    plugin: &Plugin,
    request: proto::UpgradeRequest,
) -> proto::IdentityReply {
    let stored = request.stored.unwrap_or_default().json;
    // The next read works it out from the state, so one that cannot be opened is no loss.
    let stored = serde_json::from_slice(&stored).unwrap_or_default();
    let identity = plugin.identity_schema(&request.type_name);
    proto::IdentityReply {
        identity: (identity.as_ref().ok())
            .and_then(|schema| convert::identity(&fit(schema, &stored))),
        diagnostics: diagnostics(identity.err().into_iter().collect()),
    }
}

/// A `list` block need not have a `config` block.
fn criteria(schema: &Schema, config: Option<proto::Encoded>) -> Result<Value> {
    let config = decode(schema, config)?;
    Ok(match config {
        Value::Null => schema.object(|_| Value::Null),
        config => config,
    })
}

pub(super) fn validate_list(
    plugin: &Plugin,
    request: proto::ConfigRequest,
) -> proto::DiagnosticsReply {
    let list = plugin.lists.find(&request.type_name);
    findings(list.and_then(|list| Ok(list.check(&criteria(list.criteria(), request.config)?))))
}

pub(super) async fn list(plugin: &Plugin, request: proto::ListRequest) -> Events<proto::ListEvent> {
    let limit = usize::try_from(request.limit).ok().filter(|most| *most > 0);
    let query = Query {
        limit: limit.unwrap_or(usize::MAX),
        wants_state: request.wants_state,
    };
    let name = &request.type_name;
    let rows = async {
        let config = criteria(plugin.lists.find(name)?.criteria(), request.config)?;
        plugin.list(name, &config, query).await
    };
    let rows = rows.await.unwrap_or_else(|error| {
        vec![Row {
            outcome: Outcome::failed(error),
            ..Row::default()
        }]
    });
    let event = |row: Row| proto::ListEvent {
        identity: convert::identity(&row.identity),
        name: row.name,
        state: if !row.outcome.state.is_null() {
            encode(&row.outcome.state)
        } else {
            None
        },
        diagnostics: diagnostics(row.outcome.diagnostics),
    };
    stream::iter(rows).map(event).map(Ok).boxed()
}

pub(super) async fn call(plugin: &Plugin, request: proto::CallRequest) -> proto::CallReply {
    let function = plugin.functions.find(&request.name);
    let schema = function.as_ref().ok().map(|function| (function.schema)());
    let called = guarded(async {
        let function = function?;
        let schema = (function.schema)();
        let mut arguments = schema.object(|_| Value::Null);
        for (parameter, given) in schema.parameters().zip(&request.arguments) {
            let value = codec::value_from_msgpack(&parameter.ty, &given.msgpack);
            let misfit = || Diagnostic::invalid(parameter.name, "It does not fit its type.");
            arguments.set(parameter.name, value.ok_or_else(misfit)?);
        }
        Ok(convert::result(schema, &function.call(&arguments)?))
    });
    let refusal = |error: Diagnostic| {
        let is_at_fault =
            |name: &str| error.path.steps().first() == Some(&Step::Attribute(name.into()));
        let place = schema.and_then(|schema| schema.parameters().position(|p| is_at_fault(p.name)));
        proto::call_reply::Error {
            // Terraform ends the sentence itself.
            text: error.detail.trim_end_matches('.').to_owned(),
            argument: place.map(|place| place as i64),
        }
    };
    let (result, error) = match called.await {
        Ok(result) => (Some(result), None),
        Err(error) => (None, Some(refusal(error))),
    };
    proto::CallReply { result, error }
}

pub(super) fn validate_ephemeral(
    plugin: &Plugin,
    request: proto::ConfigRequest,
) -> proto::DiagnosticsReply {
    let found = plugin.ephemerals.find(&request.type_name);
    findings(found.and_then(|found| Ok(found.validate(&decode(found.schema(), request.config)?))))
}

pub(super) async fn open(plugin: &Plugin, request: proto::ConfigRequest) -> proto::OpenReply {
    let opened = async {
        let ephemeral = plugin.ephemerals.find(&request.type_name)?;
        let config = decode(ephemeral.schema(), request.config)?;
        plugin.open_ephemeral(&request.type_name, &config).await
    };
    let outcome = opened.await.unwrap_or_else(Outcome::failed);
    proto::OpenReply {
        diagnostics: diagnostics(outcome.diagnostics),
        result: encode(&outcome.state),
        // Terraform keeps this in memory alone, and hands it back to close.
        private: codec::to_msgpack(&outcome.state),
    }
}

pub(super) async fn close(
    plugin: &Plugin,
    request: proto::CloseRequest,
) -> proto::DiagnosticsReply {
    let closed = async {
        let ephemeral = plugin.ephemerals.find(&request.type_name)?;
        match codec::from_msgpack(ephemeral.schema(), &request.private) {
            None | Some(Value::Null) => Ok(Vec::new()),
            Some(opened) => plugin.close_ephemeral(&request.type_name, &opened).await,
        }
    };
    findings(closed.await)
}

pub(super) fn validate_action(
    plugin: &Plugin,
    request: proto::ConfigRequest,
) -> proto::DiagnosticsReply {
    let found = plugin.actions.find(&request.type_name);
    findings(found.and_then(|found| Ok(found.validate(&decode(found.schema(), request.config)?))))
}

pub(super) fn invoke(
    plugin: Arc<Plugin>,
    request: proto::ConfigRequest,
) -> Events<proto::ActionEvent> {
    let (sender, receiver) = mpsc::unbounded_channel();
    // With nobody left to listen, what was begun is still finished.
    let send = move |kind| drop(sender.send(proto::ActionEvent { kind: Some(kind) }));
    tokio::spawn(async move {
        let say = |message| {
            send(action_event::Kind::Progress(action_event::Progress {
                message,
            }))
        };
        let invoked = async {
            let action = plugin.actions.find(&request.type_name)?;
            let config = decode(action.schema(), request.config)?;
            action.invoke(plugin.session(), &config, &say).await
        };
        send(action_event::Kind::Completed(findings(invoked.await)));
    });
    UnboundedReceiverStream::new(receiver).map(Ok).boxed()
}
