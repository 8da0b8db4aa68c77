//! `check`: trying manifests on a cloud, with no Kubernetes cluster. It only reads.

mod manifests;
mod report;
mod topology;
mod validate;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use opennebula_client::Client;
use serde_json::Value;

use self::manifests::{Manifest, Manifests};
use self::report::Report;
use self::validate::{unknown_kind, validate};
use crate::api::{ONEClusterSpec, ONEMachineSpec, crd};
use crate::cloud::blueprint::Blueprint;
use crate::cloud::credentials::Login;
use crate::cloud::declared;
use crate::cloud::plan::Plan;
use crate::cloud::resolver::{Finding, Resolver};
use crate::problem::{self, Doing, Problem};

/// The time for the calls of one object.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Validate manifests, and show what each reference in them resolves to
///
/// The credentials are those of the ONECluster's Secret if the manifests have it, and otherwise
/// OPENNEBULA_ENDPOINT, OPENNEBULA_USERNAME and OPENNEBULA_PASSWORD. Other kinds are skipped.
#[derive(clap::Args)]
pub struct Arguments {
    /// Files of YAML or JSON, up to 16 MiB each; - is the standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1.., required = true)]
    files: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// True if all is well.
pub async fn run(arguments: &Arguments) -> Result<bool> {
    let manifests = Manifests::read(&arguments.files)?;
    let crds = crd::all();
    let mut checker = Checker {
        manifests: &manifests,
        clients: Vec::new(),
    };
    let mut report = Report::default();
    for manifest in manifests.iter() {
        let is_its_crd = |crd: &&Value| crd["spec"]["names"]["kind"] == manifest.kind();
        let Some(crd) = crds.iter().find(is_its_crd) else {
            if manifest.is_meant_for_us() {
                report.add(manifest, vec![unknown_kind(manifest.kind(), &crds)]);
            } else {
                report.skip();
            }
            continue;
        };
        let mut findings = validate(&manifest.value, crd);
        if findings.is_empty() {
            findings = checker
                .resolve(manifest)
                .await
                .unwrap_or_else(|problem| vec![Finding::failed("", problem)]);
        }
        report.add(manifest, findings);
    }
    ensure!(
        !report.is_empty(),
        "the files hold no ONECluster or ONEMachine, and no template for one"
    );
    report.print(arguments.json)?;
    Ok(report.is_ok())
}

struct Checker<'a> {
    manifests: &'a Manifests,
    /// Each connection, or why there is none. No login stands for the environment's.
    clients: Vec<(Option<Login>, problem::Result<Client>)>,
}

impl Checker<'_> {
    async fn resolve(&mut self, manifest: &Manifest) -> problem::Result<Vec<Finding>> {
        let is_cluster = manifest.kind().starts_with("ONECluster");
        let cluster = match is_cluster {
            true => Some(manifest),
            false => self.manifests.cluster_of(manifest),
        };
        if let Some(reason) = manifest
            .untried
            .as_ref()
            .or(cluster.and_then(|it| it.untried.as_ref()))
        {
            let note = format!("Its references were not tried, since {reason}.");
            return Ok(vec![Finding::note(note)]);
        }
        // A cluster that cannot be read has a report of its own.
        let cluster: Option<ONEClusterSpec> = cluster.and_then(|it| it.spec().ok());
        let (has_cluster, cluster) = (cluster.is_some(), cluster.unwrap_or_default());
        let client = self
            .connect(manifest, &cluster.secret_name)
            .await?
            .within(TIME_LIMIT);
        let mut resolver = Resolver::new(&client).foreseeing(&cluster);
        if is_cluster {
            let mut spec: ONEClusterSpec = manifest.spec()?;
            let clusters = self.manifests.endpoint_for(manifest).unwrap_or_default();
            spec.control_plane_endpoint.complete(&clusters);
            Plan::of(&spec, &mut resolver).await?;
            if let Err(problem) = declared::check_names(&client, &spec).await {
                resolver.refuse("templates", problem);
            }
        } else {
            let spec: ONEMachineSpec = manifest.spec()?;
            let blueprint = Blueprint::of(&spec, &cluster, &mut resolver).await?;
            let is_whole = has_cluster && resolver.findings.iter().all(|it| it.error().is_none());
            if is_whole && let Err(problem) = blueprint.check_nics() {
                resolver.refuse("networks", problem);
            }
        }
        Ok(resolver.findings)
    }

    async fn connect(&mut self, user: &Manifest, secret: &str) -> problem::Result<Client> {
        let login = match self.manifests.find("Secret", user, secret) {
            Some(found) => Some(Login::from_secret(secret, |key| found.secret_value(key))?),
            None => None,
        };
        if let Some((_, client)) = self.clients.iter().find(|(known, _)| *known == login) {
            return client.clone();
        }
        let client = sign_in(login.as_ref()).await;
        self.clients.push((login, client.clone()));
        client
    }
}

async fn sign_in(login: Option<&Login>) -> problem::Result<Client> {
    let client = match login {
        Some(login) => login.client()?,
        None => Client::from_env().await.map_err(|error| {
            let message = format!("The manifests have no Secret for it, and {error}.");
            Problem::failed("InvalidCredentials", message)
        })?,
    };
    client.within(TIME_LIMIT).version().await.doing("sign in")?;
    Ok(client)
}
