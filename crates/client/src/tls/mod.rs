//! The certificates to trust and to show, from files or from memory.

mod self_signed;

use std::{path::Path, sync::Arc};

use reqwest::{ClientBuilder, Identity};
use rustls::{
    ClientConfig, RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use secrecy::{ExposeSecret, SecretSlice};

use self::self_signed::OrSelfSigned;
use crate::{Error, Result, Settings};

/// Certificates in memory, which take the place of the files in [`Settings`].
#[derive(Clone, Default)]
pub(crate) struct Pems {
    pub(crate) authorities: Option<Vec<u8>>,
    /// A client certificate, followed by its key.
    pub(crate) identity: Option<SecretSlice<u8>>,
}

pub(crate) fn configure(
    builder: ClientBuilder,
    settings: &Settings,
    pems: &Pems,
) -> Result<ClientBuilder> {
    let identity = identity(settings, pems)?;
    if settings.insecure {
        let builder = builder.tls_danger_accept_invalid_certs(true);
        return Ok(match identity {
            Some(pem) => builder.identity(Identity::from_pem(&pem).map_err(bad_identity)?),
            None => builder,
        });
    }
    let crypto = Arc::new(aws_lc_rs::default_provider());
    let authorities = authorities(settings, pems)?;
    let usual: Arc<dyn ServerCertVerifier> = match &authorities {
        Some(authorities) => {
            let mut roots = RootCertStore::empty();
            for authority in authorities {
                roots.add(authority.clone()).map_err(unusable)?;
            }
            WebPkiServerVerifier::builder_with_provider(roots.into(), crypto.clone())
                .build()
                .map_err(unusable)?
        }
        None => {
            Arc::new(rustls_platform_verifier::Verifier::new(crypto.clone()).map_err(unusable)?)
        }
    };
    let config = ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(OrSelfSigned { usual, authorities }));
    let config = match identity {
        Some(pem) => {
            let chain = CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>();
            let key = PrivateKeyDer::from_pem_slice(&pem).map_err(bad_identity)?;
            config
                .with_client_auth_cert(chain.map_err(bad_identity)?, key)
                .map_err(unusable)?
        }
        None => config.with_no_client_auth(),
    };
    Ok(builder.tls_backend_preconfigured(config))
}

fn unusable(reason: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the TLS settings cannot be used: {reason}"))
}

/// The cause is left out, since it may quote the key.
fn bad_identity<E>(_: E) -> Error {
    Error::Invalid(
        "the client certificate and its key must be in PEM, and the key not encrypted".to_owned(),
    )
}

/// The client certificate and its key, in PEM.
fn identity(settings: &Settings, pems: &Pems) -> Result<Option<Vec<u8>>> {
    match (
        &pems.identity,
        &settings.client_certificate,
        &settings.client_key,
    ) {
        (Some(pem), _, _) => Ok(Some(pem.expose_secret().to_vec())),
        (None, None, None) => Ok(None),
        (None, None, Some(_)) => Err(Error::Invalid(
            "a client key needs its client certificate".to_owned(),
        )),
        (None, Some(certificate), key) => {
            let mut pem = read_pem("client certificate", certificate)?;
            if let Some(key) = key {
                pem.extend(read_pem("client key", key)?);
            }
            Ok(Some(pem))
        }
    }
}

/// The authorities to trust in place of the system's.
fn authorities(settings: &Settings, pems: &Pems) -> Result<Option<Vec<CertificateDer<'static>>>> {
    let (pem, source) = match (&pems.authorities, &settings.ca_file) {
        (Some(pem), _) => (pem.clone(), "the CA bundle".to_owned()),
        (None, Some(path)) => (
            read_pem("CA file", path)?,
            format!("the CA file {}", path.display()),
        ),
        (None, None) => return Ok(None),
    };
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(roots) if !roots.is_empty() => Ok(Some(roots)),
        _ => Err(Error::Invalid(format!("{source} holds no PEM certificate"))),
    }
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
