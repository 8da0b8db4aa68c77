//! The certificates to trust and to show, from files or from memory.

use std::path::Path;

use reqwest::{Certificate, ClientBuilder, Identity};
use secrecy::{ExposeSecret, SecretSlice};

use crate::{Error, Result, Settings};

/// Certificates in memory, which take the place of the files in [`Settings`].
#[derive(Clone, Default)]
pub(crate) struct Pems {
    pub(crate) authorities: Option<Vec<u8>>,
    /// A client certificate, followed by its key.
    pub(crate) identity: Option<SecretSlice<u8>>,
}

pub(crate) fn configure(
    mut builder: ClientBuilder,
    settings: &Settings,
    pems: &Pems,
) -> Result<ClientBuilder> {
    if settings.insecure {
        builder = builder.tls_danger_accept_invalid_certs(true);
    } else if let Some(pem) = &pems.authorities {
        builder = builder.tls_certs_only(authorities(pem, "the CA bundle")?);
    } else if let Some(path) = &settings.ca_file {
        let source = format!("the CA file {}", path.display());
        builder = builder.tls_certs_only(authorities(&read_pem("CA file", path)?, &source)?);
    }
    let pem = match (
        &pems.identity,
        &settings.client_certificate,
        &settings.client_key,
    ) {
        (Some(pem), _, _) => pem.expose_secret().to_vec(),
        (None, None, None) => return Ok(builder),
        (None, None, Some(_)) => {
            return Err(Error::Invalid(
                "a client key needs its client certificate".to_owned(),
            ));
        }
        (None, Some(certificate), key) => {
            let mut pem = read_pem("client certificate", certificate)?;
            if let Some(key) = key {
                pem.extend(read_pem("client key", key)?);
            }
            pem
        }
    };
    let identity = Identity::from_pem(&pem).map_err(|_| {
        Error::Invalid(
            "the client certificate and its key must be in PEM, and the key not encrypted"
                .to_owned(),
        )
    })?;
    Ok(builder.identity(identity))
}

fn authorities(pem: &[u8], source: &str) -> Result<Vec<Certificate>> {
    let roots = Certificate::from_pem_bundle(pem).unwrap_or_default();
    if roots.is_empty() {
        return Err(Error::Invalid(format!("{source} holds no PEM certificate")));
    }
    Ok(roots)
}

fn read_pem(what: &str, path: &Path) -> Result<Vec<u8>> {
    let pem = std::fs::read(path).map_err(|error| {
        // People paste the key itself where its path belongs.
        let path = path.to_string_lossy();
        Error::Invalid(if path.contains("-----") {
            format!("the {what} must be given as the path of a file, not as its content")
        } else {
            format!("cannot read the {what} {path}: {error}")
        })
    })?;
    Ok(normalize(&pem))
}

/// PEM without an editor's byte order mark, and fit to have more appended.
pub(crate) fn normalize(pem: &[u8]) -> Vec<u8> {
    [
        pem.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(pem),
        b"\n",
    ]
    .concat()
}

/// What to do about a TLS failure that no retry would mend.
pub(crate) fn advice(reason: &str) -> Option<&'static str> {
    if reason.contains("invalid peer certificate") {
        Some(
            "give the CA file that the server's certificate was signed with, and use a name that it lists",
        )
    } else if reason.contains("fatal alert")
        && (reason.contains("Certificate") || reason.contains("UnknownCA"))
    {
        Some("the server wants a client certificate that it trusts")
    } else if reason.contains("InvalidContentType") {
        Some("the server does not speak TLS on this port")
    } else {
        None
    }
}
