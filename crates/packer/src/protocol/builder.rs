//! Serving a builder, and the artifact that it makes.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use rmpv::Value;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::mux::Mux;
use super::rpc::{self, fields};
use super::run::{Run, Variables};
use super::spec::{Encoding, members_of};
use super::ui::Ui;
use super::{config, handshake};

pub trait Builder: Sized {
    type Config: DeserializeOwned + JsonSchema;
    type Artifact: Artifact;

    /// The names of its own `build.*` variables.
    fn generated_variables() -> Vec<&'static str>;
    /// Also run by `packer validate`, so it contacts nothing.
    fn prepare(config: Self::Config) -> Result<Self>;
    /// Packer kills the process afterwards, so this also cleans up.
    async fn run(&self, run: &Run) -> Result<Option<Self::Artifact>>;
}

pub trait Artifact: std::fmt::Display {
    /// Tells post-processors what kind of artifact it is.
    const BUILDER_ID: &str;

    fn id(&self) -> String;
    fn variables(&self) -> &Variables;
    async fn destroy(&self) -> Result<()>;
}

pub async fn serve_builder<B: Builder>(encoding: Encoding) -> Result<()> {
    let (mux, stream) = Mux::start(handshake::connect().await?).await?;
    let (mux, members) = (Rc::new(mux), members_of::<B::Config>());
    let (prepared, cancel) = (RefCell::new(None), CancellationToken::new());
    let (made, mut artifacts) = mpsc::unbounded_channel();

    let prepare = |call: &Value| {
        let (config, flags) = config::decode(&call["Configs"], &members)?;
        prepared.replace(Some((Rc::new(B::prepare(config)?), flags)));
        Ok(())
    };
    let run = async |id| {
        let packer = rpc::Client::new(mux.dial(id).await?);
        let (builder, flags) = (prepared.borrow().clone()).context("nothing is prepared")?;
        let run = Run::new(Ui(packer.into()), flags, cancel.clone(), mux.clone());
        let Some(artifact) = builder.run(&run).await? else {
            return Ok(0.into());
        };
        let (id, stream) = mux.listen();
        drop(made.send((artifact, stream)));
        Ok(id.into())
    };
    let answer = async |method: &str, call: Value| match method {
        "Builder.ConfigSpec" => Ok(fields([("ConfigSpec", encoding.spec(&members).into())])),
        "Builder.Prepare" => Ok(fields([
            rpc::error_field(&prepare(&call)),
            ("GeneratedVars", Value::from_iter(B::generated_variables())),
        ])),
        "Builder.Run" => run(rpc::stream_id(&call)).await,
        "Builder.Cancel" => {
            cancel.cancel();
            Ok(Value::Nil)
        }
        _ => rpc::unknown_method(method),
    };
    let serve_artifact = async {
        if let Some((artifact, stream)) = artifacts.recv().await
            && let Ok(stream) = stream.await
        {
            let answer = async |method: &str, call| about(&artifact, method, &call).await;
            rpc::serve(stream, answer).await;
        }
    };
    let cancel_if_orphaned = async {
        mux.closed().await;
        cancel.cancel();
    };
    let others = async {
        tokio::join!(serve_artifact, cancel_if_orphaned);
        std::future::pending().await
    };
    tokio::select! {
        () = rpc::serve(stream, answer) => Ok(()),
        never = others => never,
    }
}

async fn about<A: Artifact>(artifact: &A, method: &str, call: &Value) -> Result<Value> {
    Ok(match method {
        "Artifact.BuilderId" => A::BUILDER_ID.into(),
        "Artifact.Id" => artifact.id().into(),
        "Artifact.String" => artifact.to_string().into(),
        "Artifact.State" if rpc::text(call) == "generated_data" => artifact.variables().to_value(),
        "Artifact.State" | "Artifact.Files" => Value::Nil,
        "Artifact.Destroy" => artifact.destroy().await.map(|()| Value::Nil)?,
        _ => return rpc::unknown_method(method),
    })
}
