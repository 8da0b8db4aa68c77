//! Mutual TLS with one client, on certificates that last as long as the process.

use std::error::Error;
use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
};
use tokio_rustls::TlsAcceptor;

pub(super) struct MutualTls {
    pub acceptor: TlsAcceptor,
    /// Our certificate, as the handshake line carries it.
    pub certificate: String,
}

impl MutualTls {
    /// Accepts only the holder of the certificate `client_pem`.
    pub fn new(client_pem: &str) -> io::Result<Self> {
        Self::build(client_pem)
            .map_err(|error| io::Error::other(format!("cannot set up TLS with Terraform: {error}")))
    }

    fn build(client_pem: &str) -> Result<Self, Box<dyn Error>> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let client = OneClient {
            certificate: CertificateDer::from_pem_slice(client_pem.as_bytes())?,
            algorithms: provider.signature_verification_algorithms,
        };
        let ours = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(ours.signing_key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(client))
            .with_single_cert(vec![ours.cert.der().clone()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Self {
            acceptor: Arc::new(config).into(),
            certificate: STANDARD_NO_PAD.encode(ours.cert.der()),
        })
    }
}

/// Terraform presents a self-signed CA, which webpki refuses as a leaf. So it is compared, byte for
/// byte, with the one that Terraform handed us; the signature still proves who holds its key.
#[derive(Debug)]
struct OneClient {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for OneClient {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if *presented == self.certificate {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair};
    use rustls::sign::{CertifiedKey, SingleCertAndKey};
    use rustls::{ClientConfig, RootCertStore};
    use tokio_rustls::TlsConnector;

    use super::*;

    /// The kind that Terraform makes.
    fn identity() -> (Certificate, KeyPair) {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
        let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (params.self_signed(&key).unwrap(), key)
    }

    async fn accepts(tls: &MutualTls, client: Option<(&Certificate, &KeyPair)>) -> bool {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        let server = STANDARD_NO_PAD.decode(&tls.certificate).unwrap();
        roots.add(server.into()).unwrap();
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let config = match client {
            None => config.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
                let key = provider.key_provider.load_private_key(key).unwrap();
                let pair = CertifiedKey::new(vec![certificate.der().clone()], key);
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair)))
            }
        };
        let (near, far) = tokio::io::duplex(1 << 16);
        let connector = TlsConnector::from(Arc::new(config));
        let connect = connector.connect("localhost".try_into().unwrap(), near);
        let (_client, accepted) = tokio::join!(connect, tls.acceptor.accept(far));
        accepted.is_ok()
    }

    #[tokio::test]
    async fn accepts_only_the_holder_of_terraforms_certificate() {
        let (certificate, key) = identity();
        let (other_certificate, other_key) = identity();
        let tls = MutualTls::new(&certificate.pem()).unwrap();
        assert!(accepts(&tls, Some((&certificate, &key))).await);
        assert!(!accepts(&tls, None).await);
        assert!(!accepts(&tls, Some((&other_certificate, &other_key))).await);
        assert!(!accepts(&tls, Some((&certificate, &other_key))).await);
    }
}
