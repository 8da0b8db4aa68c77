//! Each gRPC method as one call on the [`Plugin`].

use super::convert::findings;
use std::collections::HashMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::convert::{self, decode, decode_sparse, diagnostics, encode};
use super::extensions::{self, Events};
use super::proto::controller::{self, grpc_controller_server::GrpcController};
use super::proto::{self, provider_server::Provider};
use crate::{Change, Outcome, Plugin, Result, Schema};

type Reply<T> = std::result::Result<Response<T>, Status>;

pub(super) struct Service(pub Arc<Plugin>);

#[tonic::async_trait]
impl Provider for Service {
    async fn get_provider_schema(&self, _: Request<proto::Empty>) -> Reply<proto::SchemaReply> {
        let plugin = &self.0;
        Ok(Response::new(proto::SchemaReply {
            provider: Some(convert::schema(plugin.provider_schema())),
            resources: schemas(plugin.resource_names(), |n| plugin.resource_schema(n)),
            data_sources: schemas(plugin.data_source_names(), |n| plugin.data_source_schema(n)),
            functions: by_name(plugin.function_schemas(), convert::function),
            ephemeral_resources: by_name(plugin.ephemeral_schemas(), convert::schema),
            list_resources: by_name(plugin.list_schemas(), convert::input_schema),
            actions: by_name(plugin.action_schemas(), |schema| proto::ActionSchema {
                schema: Some(convert::input_schema(schema)),
            }),
            capabilities: Some(proto::Capabilities {
                plan_destroy: true,
                // Terraform then asks once in a run, not once for each start of the plugin.
                get_provider_schema_optional: true,
            }),
        }))
    }

    async fn validate_provider_config(
        &self,
        request: Request<proto::ValidateProviderRequest>,
    ) -> Reply<proto::ValidateProviderReply> {
        let found = decode(self.0.provider_schema(), request.into_inner().config)
            .map(|config| self.0.validate_provider(&config));
        Ok(Response::new(proto::ValidateProviderReply {
            diagnostics: findings(found).diagnostics,
        }))
    }

    async fn validate_resource_config(
        &self,
        request: Request<proto::ValidateResourceRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        let request = request.into_inner();
        let capabilities = request.client_capabilities.unwrap_or_default();
        let found = (self.0.resource_schema(&request.type_name)).and_then(|schema| {
            let config = decode_sparse(schema, request.config)?;
            let mut found = self.0.validate_resource(&request.type_name, &config);
            if !capabilities.write_only_attributes_allowed {
                found.extend(super::older::refuse_write_only(schema, &config));
            }
            Ok(found)
        });
        Ok(Response::new(findings(found)))
    }

    async fn validate_data_resource_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        let proto::ConfigRequest { type_name, config } = request.into_inner();
        let found = (self.0.data_source_schema(&type_name))
            .and_then(|schema| decode(schema, config))
            .map(|config| self.0.validate_data_source(&type_name, &config));
        Ok(Response::new(findings(found)))
    }

    async fn configure_provider(
        &self,
        request: Request<proto::ConfigureRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        let found = async {
            let config = decode(self.0.provider_schema(), request.into_inner().config)?;
            Ok(self.0.configure(&config).await)
        };
        Ok(Response::new(findings(found.await)))
    }

    async fn upgrade_resource_state(
        &self,
        request: Request<proto::UpgradeRequest>,
    ) -> Reply<proto::StateReply> {
        let proto::UpgradeRequest { type_name, stored } = request.into_inner();
        let outcome = outcome("upgrade", &type_name, async {
            let json = stored.unwrap_or_default().json;
            Ok(Outcome {
                state: self.0.upgrade(&type_name, &json)?,
                ..Outcome::default()
            })
        });
        Ok(Response::new(state_reply(outcome.await)))
    }

    async fn read_resource(&self, request: Request<proto::ReadRequest>) -> Reply<proto::ReadReply> {
        let request = request.into_inner();
        let name = &request.type_name;
        let outcome = outcome("read", name, async {
            let prior = decode(self.0.resource_schema(name)?, request.prior)?;
            Ok(self.0.read(name, &prior, &request.private).await)
        })
        .await;
        Ok(Response::new(proto::ReadReply {
            identity: self.identity(name, &outcome),
            state: encode(&outcome.state),
            private: outcome.private,
            diagnostics: diagnostics(outcome.diagnostics),
        }))
    }

    async fn plan_resource_change(
        &self,
        request: Request<proto::PlanRequest>,
    ) -> Reply<proto::PlanReply> {
        let request = request.into_inner();
        let name = &request.type_name;
        let outcome = outcome("plan", name, async {
            let schema = self.0.resource_schema(name)?;
            let change = Change {
                prior: decode(schema, request.prior)?,
                config: decode_sparse(schema, request.config)?,
                private: request.private,
            };
            Ok(self.0.plan(name, &change).await)
        })
        .await;
        Ok(Response::new(proto::PlanReply {
            identity: self.identity(name, &outcome),
            planned: encode(&outcome.state),
            replace: outcome.replace.iter().map(convert::path).collect(),
            private: outcome.private,
            diagnostics: diagnostics(outcome.diagnostics),
        }))
    }

    async fn apply_resource_change(
        &self,
        request: Request<proto::ApplyRequest>,
    ) -> Reply<proto::ApplyReply> {
        let request = request.into_inner();
        let name = &request.type_name;
        // On an error with no state, Terraform keeps the prior one.
        let outcome = outcome("apply", name, async {
            let schema = self.0.resource_schema(name)?;
            let planned = decode(schema, request.planned)?;
            let change = Change {
                prior: decode(schema, request.prior)?,
                config: decode_sparse(schema, request.config)?,
                private: request.private,
            };
            Ok(self.0.apply(name, &change, &planned).await)
        })
        .await;
        Ok(Response::new(proto::ApplyReply {
            identity: self.identity(name, &outcome),
            state: encode(&outcome.state),
            private: outcome.private,
            diagnostics: diagnostics(outcome.diagnostics),
        }))
    }

    async fn import_resource_state(
        &self,
        request: Request<proto::ImportRequest>,
    ) -> Reply<proto::ImportReply> {
        let proto::ImportRequest {
            type_name,
            mut id,
            identity,
        } = request.into_inner();
        let import = async {
            let schema = self.0.identity_schema(&type_name)?;
            let identity = decode(schema, identity.and_then(|identity| identity.value))?;
            if !identity.is_null() {
                id = self.0.import_id(&type_name, &identity)?;
            }
            Ok(self.0.import(&type_name, &id).await)
        };
        let outcome = outcome("import", &type_name, import).await;
        let identity = self.identity(&type_name, &outcome);
        let imported = if !outcome.state.is_null() {
            Some(proto::import_reply::Imported {
                identity,
                type_name,
                state: encode(&outcome.state),
                private: outcome.private,
            })
        } else {
            None
        };
        Ok(Response::new(proto::ImportReply {
            imported: imported.into_iter().collect(),
            diagnostics: diagnostics(outcome.diagnostics),
        }))
    }

    async fn read_data_source(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::StateReply> {
        let proto::ConfigRequest { type_name, config } = request.into_inner();
        let outcome = outcome("look up", &type_name, async {
            let config = decode(self.0.data_source_schema(&type_name)?, config)?;
            Ok(self.0.read_data(&type_name, &config).await)
        });
        Ok(Response::new(state_reply(outcome.await)))
    }

    async fn stop_provider(&self, _: Request<proto::Empty>) -> Reply<proto::Empty> {
        tracing::debug!("stopping the work in progress");
        self.0.stop();
        Ok(Response::new(proto::Empty {}))
    }

    async fn get_resource_identity_schemas(
        &self,
        _: Request<proto::Empty>,
    ) -> Reply<proto::IdentitySchemasReply> {
        let names = self.0.resource_names();
        let identities = names.filter_map(|name| Some((name, self.0.identity_schema(name).ok()?)));
        let resources = by_name(identities, convert::identity_schema);
        Ok(Response::new(proto::IdentitySchemasReply { resources }))
    }

    async fn upgrade_resource_identity(
        &self,
        request: Request<proto::UpgradeRequest>,
    ) -> Reply<proto::IdentityReply> {
        Ok(Response::new(extensions::upgrade_identity(
            &self.0,
            request.into_inner(),
        )))
    }

    async fn validate_list_resource_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        Ok(Response::new(extensions::validate_list(
            &self.0,
            request.into_inner(),
        )))
    }

    type ListResourceStream = Events<proto::ListEvent>;

    async fn list_resource(
        &self,
        request: Request<proto::ListRequest>,
    ) -> Reply<Self::ListResourceStream> {
        Ok(Response::new(
            extensions::list(&self.0, request.into_inner()).await,
        ))
    }

    async fn get_functions(&self, _: Request<proto::Empty>) -> Reply<proto::FunctionsReply> {
        let functions = by_name(self.0.function_schemas(), convert::function);
        Ok(Response::new(proto::FunctionsReply { functions }))
    }

    async fn call_function(&self, request: Request<proto::CallRequest>) -> Reply<proto::CallReply> {
        Ok(Response::new(
            extensions::call(&self.0, request.into_inner()).await,
        ))
    }

    async fn validate_ephemeral_resource_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        Ok(Response::new(extensions::validate_ephemeral(
            &self.0,
            request.into_inner(),
        )))
    }

    async fn open_ephemeral_resource(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::OpenReply> {
        Ok(Response::new(
            extensions::open(&self.0, request.into_inner()).await,
        ))
    }

    async fn close_ephemeral_resource(
        &self,
        request: Request<proto::CloseRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        Ok(Response::new(
            extensions::close(&self.0, request.into_inner()).await,
        ))
    }

    async fn validate_action_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        Ok(Response::new(extensions::validate_action(
            &self.0,
            request.into_inner(),
        )))
    }

    /// What was unknown at validation may be known by now.
    async fn plan_action(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        self.validate_action_config(request).await
    }

    type InvokeActionStream = Events<proto::ActionEvent>;

    async fn invoke_action(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<Self::InvokeActionStream> {
        Ok(Response::new(extensions::invoke(
            self.0.clone(),
            request.into_inner(),
        )))
    }
}

impl Service {
    fn identity(&self, name: &str, outcome: &Outcome) -> Option<proto::Identity> {
        convert::identity(&self.0.identity(name, &outcome.state))
    }
}

fn by_name<'a, T>(
    schemas: impl Iterator<Item = (&'static str, &'a Schema)>,
    convert: impl Fn(&Schema) -> T,
) -> HashMap<String, T> {
    schemas
        .map(|(name, schema)| (name.to_owned(), convert(schema)))
        .collect()
}

fn schemas<'a>(
    names: impl Iterator<Item = &'static str>,
    schema_of: impl Fn(&str) -> Result<&'a Schema>,
) -> HashMap<String, proto::Schema> {
    by_name(
        names.filter_map(|name| Some((name, schema_of(name).ok()?))),
        convert::schema,
    )
}

async fn outcome(step: &str, name: &str, work: impl Future<Output = Result<Outcome>>) -> Outcome {
    tracing::trace!("{step} {name}: started");
    let outcome = work.await.unwrap_or_else(Outcome::failed);
    let diagnostics = outcome.diagnostics.len();
    tracing::trace!(diagnostics, "{step} {name}: done");
    outcome
}

fn state_reply(outcome: Outcome) -> proto::StateReply {
    proto::StateReply {
        state: encode(&outcome.state),
        diagnostics: diagnostics(outcome.diagnostics),
    }
}

/// Cancels its token when Terraform asks the process to end.
pub(super) struct Controller(pub CancellationToken);

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(&self, _: Request<controller::Empty>) -> Reply<controller::Empty> {
        self.0.cancel();
        Ok(Response::new(controller::Empty {}))
    }
}
