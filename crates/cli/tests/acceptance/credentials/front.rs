//! What stands between the provider and a sandbox: a TLS front and a proxy, both on loopback.

use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

use crate::rig::Workspace;

/// This machine, under an address that a client does not know for loopback, and so sends by proxy.
pub const PROXIED_HOST: &str = "0.0.0.0";

pub struct Fronts {
    runtime: Runtime,
    acceptor: TlsAcceptor,
}

impl Fronts {
    /// Makes a private authority, and writes `ca.pem`, `client.pem` and `client.key`.
    pub fn new(workspace: &Workspace) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let issue = |names: &[&str]| {
            let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
            let (params, key) = (
                CertificateParams::new(names).unwrap(),
                KeyPair::generate().unwrap(),
            );
            (params.signed_by(&key, &ca).unwrap(), key)
        };
        let (server, client) = (issue(&["127.0.0.1", PROXIED_HOST]), issue(&["client"]));
        workspace.write("ca.pem", &ca.pem());
        workspace.write("client.pem", &client.0.pem());
        workspace.write("client.key", &client.1.serialize_pem());

        let crypto = Arc::new(crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(ca.der().clone()).unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone());
        let config = ServerConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.build().unwrap())
            .with_single_cert(vec![server.0.der().clone()], PrivateKeyDer::from(server.1));
        Self {
            runtime: Runtime::new().unwrap(),
            acceptor: Arc::new(config.unwrap()).into(),
        }
    }

    /// Serves a sandbox's address over TLS, to clients with a certificate. Returns the new address.
    pub fn tls(&self, address: &str) -> String {
        let url = reqwest::Url::parse(address).unwrap();
        let (target, acceptor) = (url.port().unwrap(), self.acceptor.clone());
        let port = self.serve(move |client| {
            let handshake = acceptor.accept(client).into_fallible();
            async move {
                match handshake.await {
                    Ok(mut client) => {
                        drop(copy_bidirectional(&mut client, &mut connect(target).await).await)
                    }
                    // Closing with the request unread would reset the connection, and lose the alert.
                    Err((_, mut client)) => {
                        drop(tokio::io::copy(&mut client, &mut tokio::io::sink()).await)
                    }
                }
            }
        });
        format!("https://127.0.0.1:{port}{}", url.path())
    }

    /// Starts a proxy that tunnels to this machine alone. Returns its address and the ports asked for.
    pub fn proxy(&self) -> (String, Arc<Mutex<Vec<u16>>>) {
        let asked = Arc::<Mutex<Vec<u16>>>::default();
        let log = asked.clone();
        let port = self.serve(move |client| {
            let log = log.clone();
            async move {
                let (mut client, mut head) = (BufReader::new(client), String::new());
                while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0
                {
                }
                let target = head
                    .strip_prefix(&format!("CONNECT {PROXIED_HOST}:"))
                    .unwrap();
                let port = target.split(' ').next().unwrap().parse().unwrap();
                log.lock().unwrap().push(port);
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                drop(copy_bidirectional(&mut client, &mut connect(port).await).await);
            }
        });
        (format!("http://127.0.0.1:{port}"), asked)
    }

    fn serve<F>(&self, handle: impl Fn(TcpStream) -> F + Send + 'static) -> u16
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = self
            .runtime
            .block_on(TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let port = listener.local_addr().unwrap().port();
        self.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(handle(client));
            }
        });
        port
    }
}

async fn connect(port: u16) -> TcpStream {
    TcpStream::connect(("127.0.0.1", port)).await.unwrap()
}
