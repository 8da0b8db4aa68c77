//! Trusting a server whose certificate is itself one of the authorities.
//!
//! `openssl req -x509` marks what it makes as an authority, and rustls lets no server present one.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

#[derive(Debug)]
pub(super) struct OrSelfSigned {
    pub(super) usual: Arc<dyn ServerCertVerifier>,
    /// The authorities, unless they are the system's.
    pub(super) authorities: Option<Vec<CertificateDer<'static>>>,
}

impl OrSelfSigned {
    fn is_authority(&self, certificate: &CertificateDer<'_>) -> bool {
        match &self.authorities {
            Some(authorities) => authorities.contains(certificate),
            None => rustls_native_certs::load_native_certs()
                .certs
                .contains(certificate),
        }
    }
}

/// The dates are checked before this, so a certificate that gets this far is in its time.
fn is_for_being_an_authority(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(cause))
        if cause.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for OrSelfSigned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self
            .usual
            .verify_server_cert(certificate, intermediates, name, ocsp, now)
        {
            Err(error) if is_for_being_an_authority(&error) => {
                if !self.is_authority(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
