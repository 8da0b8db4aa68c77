//! The checks of the cloud, each of which needs those before it.

use std::time::Duration;

use opennebula_client::{Client, Error, FlowMethod, Version};

use super::{Check, Finding, quotas};

const OLDEST: Version = Version::new(6, 10);
const NAMES: [&str; 7] = [
    "settings",
    "endpoint",
    "tls",
    "credentials",
    "version",
    "oneflow",
    "quotas",
];

#[tokio::main(flavor = "current_thread")]
pub async fn check(timeout: Duration) -> Vec<Check> {
    let mut findings = Vec::new();
    if let Err(failure) = examine(timeout, &mut findings).await {
        findings.push(failure);
    }
    findings.resize_with(NAMES.len(), || Finding::skipped("An earlier check failed."));
    let named = NAMES.into_iter().zip(findings);
    named
        .map(|(name, finding)| Check { name, finding })
        .collect()
}

/// Adds findings in the order of [`NAMES`], up to one that makes the rest pointless.
async fn examine(timeout: Duration, findings: &mut Vec<Finding>) -> Result<(), Finding> {
    let client = tokio::time::timeout(timeout, opennebula_provider::client_from_environment());
    let client = (client.await)
        .map_err(|_| Finding::failed("OPENNEBULA_ZONE could not be looked up in time.", ENDPOINT))?
        .map_err(|problem| Finding::failed(problem.summary + ".", problem.detail))?;
    let endpoint = client.settings().printable_endpoint();
    findings.push(Finding::ok(format!("{} at {endpoint}", client.username())));

    let user = client.within(timeout).whoami().await;
    match &user {
        Err(error) if is_about_tls(error) => {
            findings.push(Finding::skipped("TLS comes first."));
            return Err(Finding::failed(error.to_string(), TLS));
        }
        Err(error) if error.code().is_none() => {
            return Err(Finding::failed(error.to_string(), ENDPOINT));
        }
        _ => findings.push(Finding::ok("OpenNebula answers.")),
    }
    findings.push(tls(&client, &endpoint));

    let user = user.map_err(|error| Finding::failed(error.to_string(), CREDENTIALS))?;
    let group = user.field("GNAME").unwrap_or_default();
    findings.push(Finding::ok(format!(
        "Signed in as {user}, in the group {group}."
    )));
    findings.push(match client.within(timeout).version().await {
        Ok(version) if version >= OLDEST => Finding::ok(format!("OpenNebula {version}")),
        Ok(version) => Finding::warning(
            format!("OpenNebula {version} is older than any that this provider is tested on."),
            format!("Upgrade to {OLDEST} or later."),
        ),
        Err(error) => Finding::failed(error.to_string(), ENDPOINT),
    });
    findings.push(oneflow(&client.within(timeout)).await);
    findings.push(quotas::check(&client.within(timeout), &user).await);
    Ok(())
}

const ENDPOINT: &str = "Set OPENNEBULA_ENDPOINT to oned's XML-RPC address, such as \
    http://frontend:2633/RPC2, and check that oned runs and no firewall or proxy is in the way.";
const TLS: &str = "Set OPENNEBULA_CA_FILE to the PEM file of the server's authority, and \
    OPENNEBULA_CLIENT_CERTIFICATE and OPENNEBULA_CLIENT_KEY if it asks for them. oned's own port takes http://.";
const CREDENTIALS: &str = "Check OPENNEBULA_USERNAME and OPENNEBULA_PASSWORD, or ~/.one/one_auth. \
    A disabled user and an expired token fail like this too.";

fn is_about_tls(error: &Error) -> bool {
    let (Error::Unreachable { reason, .. } | Error::Invalid(reason)) = error else {
        return false;
    };
    let signs = ["certificate", "TLS", "CA file", "client key"];
    signs.iter().any(|sign| reason.contains(sign))
}

fn tls(client: &Client, endpoint: &str) -> Finding {
    let is_local = ["127.0.0.1", "localhost", "[::1]"].iter().any(|host| {
        let rest = endpoint.strip_prefix(&format!("http://{host}"));
        rest.is_some_and(|rest| rest.starts_with([':', '/']))
    });
    if is_local {
        Finding::ok("Not needed on this machine's loopback.")
    } else if !endpoint.starts_with("https:") {
        Finding::warning(
            "The password crosses the network unencrypted.",
            "Put a TLS proxy in front of oned, and use its https:// address.",
        )
    } else if client.settings().insecure {
        Finding::warning(
            "Any certificate is accepted.",
            "Unset OPENNEBULA_INSECURE, and set OPENNEBULA_CA_FILE if the authority is your own.",
        )
    } else {
        Finding::ok("The server's certificate is trusted.")
    }
}

async fn oneflow(client: &Client) -> Finding {
    if client.settings().flow_endpoint.is_none() {
        return Finding::skipped("OPENNEBULA_FLOW_ENDPOINT is not set. Only services need it.");
    }
    match (client.flow_request(FlowMethod::GET, "/service_template", None)).await {
        Ok(_) => Finding::ok("OneFlow answers."),
        Err(error) => Finding::warning(
            error.to_string(),
            "Only services need it. Set OPENNEBULA_FLOW_ENDPOINT to OneFlow's address, such as \
             http://frontend:2474, and check that it listens on more than its own loopback.",
        ),
    }
}
