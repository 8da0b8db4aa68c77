//! The manager: it watches Kubernetes, and runs a reconciler for each of our kinds.

mod clouds;
mod cluster;
mod cluster_deletion;
mod endpoints;
mod leader;
mod machine;
mod machine_template;
mod metrics;
mod reconcile;
mod secret;
mod session;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::events::{Recorder, Reporter};
use tokio::time::Instant;

use self::clouds::Clouds;
use self::leader::Election;
use self::metrics::Metrics;
use self::watch::{Queues, Stores};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Kubernetes cluster [default: that of KUBECONFIG or ~/.kube/config, or the one that this runs in]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Watch only this namespace
    #[arg(long)]
    namespace: Option<String>,
    /// Reconcile only objects whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, value_name = "VALUE")]
    watch_filter: Option<String>,
    /// Work only while holding the lease in the manager's own namespace
    #[arg(long)]
    leader_elect: bool,
    /// How long a silent leader keeps the lease
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = humantime::parse_duration)]
    leader_elect_lease_duration: Duration,
    /// Serve /healthz and /readyz here, such as :8081
    #[arg(long, value_name = "ADDRESS")]
    health_probe_bind_address: Option<String>,
    /// Serve Prometheus's /metrics here, such as :8080
    #[arg(long, value_name = "ADDRESS")]
    metrics_bind_address: Option<String>,
    /// How many objects of a kind are reconciled at once; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 10)]
    concurrency: u16,
    /// How often a cloud is asked for the state of its VMs while they all run
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    poll_interval: Duration,
}

/// What all reconcilers share.
struct Context {
    kube: kube::Client,
    stores: Stores,
    clouds: Arc<Clouds>,
    recorder: Recorder,
    metrics: Arc<Metrics>,
    /// When this process began to lead. Calls of the one before may be on their way for a while after.
    started: Instant,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let kube = connect(arguments.kubeconfig.as_deref()).await;
    let kube = kube.context("cannot find the Kubernetes cluster")?;
    let metrics = Arc::new(Metrics::new());
    let probes = &arguments.health_probe_bind_address;
    endpoints::serve(probes, &metrics, endpoints::probe).await?;
    endpoints::serve(&arguments.metrics_bind_address, &metrics, endpoints::scrape).await?;

    let election = Election::new(&kube, arguments.leader_elect_lease_duration);
    let work = async {
        if !arguments.leader_elect {
            return lead(&arguments, &kube, &metrics).await;
        }
        election.win().await;
        tokio::select! {
            biased;
            lost = election.hold() => Err(lost),
            ended = lead(&arguments, &kube, &metrics) => ended,
        }
    };
    // Work in progress is dropped, since any step can be taken up again.
    tokio::select! {
        ended = work => return ended,
        signal = stop_signal() => signal?,
    }
    if arguments.leader_elect {
        election.resign().await;
    }
    Ok(())
}

async fn connect(kubeconfig: Option<&Path>) -> Result<kube::Client> {
    let config = match kubeconfig {
        Some(path) => {
            let (file, options) = (Kubeconfig::read_from(path)?, KubeConfigOptions::default());
            kube::Config::from_custom_kubeconfig(file, &options).await?
        }
        None => kube::Config::infer().await?,
    };
    Ok(config.try_into()?)
}

async fn lead(arguments: &Arguments, kube: &kube::Client, metrics: &Arc<Metrics>) -> Result<()> {
    metrics.set_leader();
    let (queues, clusters, machines, templates) = Queues::new();
    let clouds = Arc::new(Clouds::new(queues.clone(), arguments.poll_interval));
    let (stores, watchers) = watch::start(kube, arguments, &queues);
    let reporter = Reporter::from(env!("CARGO_PKG_NAME"));
    let cx = Arc::new(Context {
        kube: kube.clone(),
        stores,
        clouds,
        recorder: Recorder::new(kube.clone(), reporter),
        metrics: metrics.clone(),
        started: Instant::now(),
    });
    let reconcilers = async {
        // Decisions rest on what is absent from the stores, too.
        metrics.set_syncing(true);
        cx.stores.wait_until_ready().await?;
        metrics.set_syncing(false);
        tracing::info!("reconciling");
        let (stores, limit) = (&cx.stores, arguments.concurrency);
        tokio::join!(
            reconcile::all(&cx, &stores.one_clusters, clusters, limit),
            reconcile::all(&cx, &stores.one_machines, machines, limit),
            reconcile::all(&cx, &stores.one_templates, templates, limit),
        );
        Ok(())
    };
    tokio::select! {
        () = watchers => anyhow::bail!("the watches have ended"),
        ended = reconcilers => ended,
    }
}

async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            interrupt = tokio::signal::ctrl_c() => interrupt,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
