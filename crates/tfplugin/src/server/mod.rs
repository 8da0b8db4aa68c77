//! The wire: Terraform's handshake, and gRPC in front of a [`Plugin`].

pub(crate) mod codec;
mod convert;
mod extensions;
mod listener;
mod logging;
mod older;
mod service;
mod tls;

mod proto {
    tonic::include_proto!("tfplugin6");

    pub mod controller {
        tonic::include_proto!("plugin");
    }
}

use std::env;
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::listener::Listener;
use self::proto::controller::grpc_controller_server::GrpcControllerServer;
use self::proto::provider_server::ProviderServer;
use self::service::{Controller, Service};
use self::tls::MutualTls;
use crate::Plugin;

const PROTOCOL: u8 = 6;
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const MESSAGE_LIMIT: usize = 256 << 20;

/// Whether Terraform or OpenTofu started this process as a plugin.
pub fn is_plugin_process() -> bool {
    env::var("TF_PLUGIN_MAGIC_COOKIE").is_ok_and(|cookie| cookie == COOKIE)
}

/// Shakes hands with the Terraform that started this process, and serves until it is done.
pub fn serve(plugin: Plugin) -> io::Result<()> {
    if let Ok(offered) = env::var("PLUGIN_PROTOCOL_VERSIONS")
        && !offered.split(',').any(|v| v.parse() == Ok(PROTOCOL))
    {
        return Err(io::Error::other(
            "this provider speaks plugin protocol 6, which needs Terraform 1.0 or later",
        ));
    }
    block_on(async {
        // Ctrl-C and a job runner's SIGTERM reach the whole process group. Terraform still needs our replies, so they must not
        // end this process. They do stop the work: while `apply` plans, no StopProvider is sent.
        let plugin = Arc::new(plugin);
        let interrupts = catch_interrupts()?;
        #[cfg(unix)]
        let signals = [
            interrupts,
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?,
        ];
        #[cfg(windows)]
        let signals = [interrupts];
        for mut signal in signals {
            let plugin = plugin.clone();
            tokio::spawn(async move {
                while signal.recv().await.is_some() {
                    plugin.stop();
                }
            });
        }

        // Terraform sends no certificate under TF_DISABLE_PLUGIN_TLS.
        let client = env::var("PLUGIN_CLIENT_CERT").ok();
        let client = client.filter(|pem| !pem.is_empty());
        let tls = client.as_deref().map(MutualTls::new).transpose()?;
        let listener = Listener::bind().await?;
        let certificate = tls.as_ref().map_or("", |tls| &tls.certificate);
        let (network, address) = (listener.network, &listener.address);
        announce(&format!(
            "1|{PROTOCOL}|{network}|{address}|grpc|{certificate}"
        ))?;
        run(plugin, listener, tls, orphaned()).await
    })
}

/// Serves any number of runs until interrupted, so that a debugger can stay attached.
///
/// Prints the `TF_REATTACH_PROVIDERS` that sends Terraform here for each of the source `addresses`.
pub fn serve_reattached(plugin: Plugin, addresses: &[String]) -> io::Result<()> {
    block_on(async {
        let mut interrupts = catch_interrupts()?;
        let listener = Listener::bind().await?;
        let target = json!({
            "Protocol": "grpc",
            "ProtocolVersion": PROTOCOL,
            "Pid": std::process::id(),
            "Test": true,
            "Addr": { "Network": listener.network, "String": listener.address },
        });
        let targets = addresses.iter().map(|a| (a.clone(), target.clone()));
        let targets = serde_json::Value::Object(targets.collect()).to_string();
        let quoted = targets.replace('\'', r"'\''");
        announce(&format!("export TF_REATTACH_PROVIDERS='{quoted}'"))?;
        run(plugin.into(), listener, None, async {
            interrupts.recv().await;
        })
        .await
    })
}

async fn run(
    plugin: Arc<Plugin>,
    listener: Listener,
    tls: Option<MutualTls>,
    end: impl Future<Output = ()>,
) -> io::Result<()> {
    let shutdown = CancellationToken::new();
    let provider = ProviderServer::new(Service(plugin.clone()))
        .max_decoding_message_size(MESSAGE_LIMIT)
        .max_encoding_message_size(MESSAGE_LIMIT);
    let server = tonic::transport::Server::builder()
        .add_service(provider)
        .add_service(GrpcControllerServer::new(Controller(shutdown.clone())))
        .serve_with_incoming(listener.connections(tls));
    let ended = tokio::select! { served = server => served.map_err(io::Error::other),
    () = shutdown.cancelled() => Ok(()),
    () = end => Ok(()), };
    plugin.close_ephemerals().await;
    ended
}

fn block_on(work: impl Future<Output = io::Result<()>>) -> io::Result<()> {
    logging::start();
    // Terraform spends over ten times our CPU time on each resource. More threads would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // Terraform waits for the exit, which a name data source in progress must not hold up.
    runtime.shutdown_background();
    result
}

fn announce(line: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{line}")?;
    stdout.flush()
}

#[cfg(unix)]
fn catch_interrupts() -> io::Result<tokio::signal::unix::Signal> {
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())
}

#[cfg(windows)]
fn catch_interrupts() -> io::Result<tokio::signal::windows::CtrlC> {
    tokio::signal::windows::ctrl_c()
}

/// Completes when Terraform has died without saying so, which would leave this process for ever.
#[cfg(unix)]
fn orphaned() -> impl Future<Output = ()> {
    use std::os::unix::process::parent_id;
    let parent = parent_id();
    async move {
        while parent_id() == parent {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    }
}

#[cfg(windows)]
fn orphaned() -> impl Future<Output = ()> {
    std::future::pending()
}
