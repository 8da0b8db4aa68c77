//! Offering one file at an address that nobody can guess, for as long as the server is kept.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use futures::TryStreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::header::CONTENT_LENGTH;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use opennebula_client::Client;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UdpSocket, lookup_host};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{self, ServerConfig};
use tokio_util::io::ReaderStream;

use super::upload::{CHUNK, Content, hexadecimal};
use crate::{Error, Result};

/// Uploads through a fixed port take turns.
static FIXED_PORT: Mutex<()> = Mutex::const_new(());

/// How the front-end reaches this machine. The default suits a network without NAT or a firewall.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    /// Where to listen. By default, on a free port of the address from which this machine reaches the endpoint.
    pub listen: Option<SocketAddr>,
    /// The `HOST:PORT` by which the front-end gets there, if that is another.
    pub address: Option<String>,
}

/// Dropping it closes its port and all its connections.
pub(super) struct FileServer {
    scheme: &'static str,
    address: String,
    offer: Arc<Offer>,
    _task: JoinSet<()>,
    _turn: Option<MutexGuard<'static, ()>>,
}

struct Offer {
    path: String,
    content: Content,
    length: u64,
    was_asked: AtomicBool,
}

impl FileServer {
    pub async fn start(
        client: &Client,
        route: &Route,
        content: Content,
        length: u64,
    ) -> Result<Self> {
        let started = Self::try_start(&client.settings().endpoint, route, content, length).await;
        started.map_err(|error| {
            Error::invalid(format!(
                "The file cannot be offered to the front-end: {error}."
            ))
        })
    }

    async fn try_start(
        endpoint: &str,
        route: &Route,
        content: Content,
        length: u64,
    ) -> io::Result<Self> {
        let endpoint: Uri = endpoint.trim().parse().map_err(io::Error::other)?;
        let listen = match route.listen {
            Some(listen) => listen,
            None => (address_toward(&endpoint).await?, 0).into(),
        };
        let turn = match listen.port() {
            0 => None,
            _ => Some(FIXED_PORT.lock().await),
        };
        let listener = bind(listen).await?;
        let local = listener.local_addr()?;
        let address = match &route.address {
            Some(address) => address.clone(),
            None if local.ip().is_unspecified() => {
                SocketAddr::new(address_toward(&endpoint).await?, local.port()).to_string()
            }
            None => local.to_string(),
        };
        let (scheme, tls) = match endpoint.scheme_str() {
            Some("https") => ("https", Some(self_signed().map_err(io::Error::other)?)),
            _ => ("http", None),
        };
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let offer = Arc::new(Offer {
            path: format!("/{}", hexadecimal(&secret)),
            content,
            length,
            was_asked: AtomicBool::new(false),
        });
        let mut task = JoinSet::new();
        task.spawn(accept(listener, tls, offer.clone()));
        Ok(Self {
            scheme,
            address,
            offer,
            _task: task,
            _turn: turn,
        })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn url(&self) -> String {
        format!("{}://{}{}", self.scheme, self.address, self.offer.path)
    }

    pub fn was_asked(&self) -> bool {
        self.offer.was_asked.load(Ordering::Relaxed)
    }
}

/// The last upload's task may need a moment to let go of a fixed port.
async fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    for _ in 0..20 {
        match TcpListener::bind(address).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
            outcome => return outcome,
        }
    }
    TcpListener::bind(address).await
}

/// Connecting a UDP socket sends nothing, and has the system choose a route.
async fn address_toward(endpoint: &Uri) -> io::Result<IpAddr> {
    let host = endpoint.host().unwrap_or_default().trim_matches(['[', ']']);
    let peer = lookup_host((host, 1))
        .await?
        .min_by_key(SocketAddr::is_ipv6);
    let peer = peer.ok_or_else(|| io::Error::other("the endpoint has no address"))?;
    let any: IpAddr = match peer {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(peer).await?;
    Ok(socket.local_addr()?.ip())
}

/// The downloader checks no certificate, so this only keeps the file from those who listen in.
fn self_signed() -> Result<TlsAcceptor, Box<dyn std::error::Error + Send + Sync>> {
    let made = rcgen::generate_simple_self_signed(["upload".to_owned()])?;
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into())?;
    Ok(Arc::new(config).into())
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, offer: Arc<Offer>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::task::yield_now().await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let (tls, offer) = (tls.clone(), offer.clone());
        connections.spawn(async move {
            match tls {
                Some(tls) => serve(tls.accept(stream).await.ok()?, &offer).await,
                None => serve(stream, &offer).await,
            }
        });
    }
}

/// The downloader hangs up once it has seen enough of the file, so a broken connection is no fault.
async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, offer: &Offer) -> Option<()> {
    let service = service_fn(|request| async { Ok::<_, Infallible>(offer.answer(request).await) });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(stream), service)
        .await
        .ok()
}

type Body = UnsyncBoxBody<Bytes, io::Error>;

impl Offer {
    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let refusal = |status| {
            let mut response = Response::new(Body::default());
            *response.status_mut() = status;
            response
        };
        let is_ours =
            verify_slices_are_equal(request.uri().path().as_bytes(), self.path.as_bytes());
        if is_ours.is_err() || ![Method::GET, Method::HEAD].contains(request.method()) {
            return refusal(StatusCode::NOT_FOUND);
        }
        self.was_asked.store(true, Ordering::Relaxed);
        match self.content.open().await {
            Ok(reader) => self.whole(reader),
            Err(_) => refusal(StatusCode::GONE),
        }
    }

    fn whole(&self, reader: Pin<Box<dyn AsyncRead + Send>>) -> Response<Body> {
        let frames = ReaderStream::with_capacity(reader, CHUNK).map_ok(Frame::data);
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        response
            .headers_mut()
            .insert(CONTENT_LENGTH, self.length.into());
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn offering(endpoint: &str) -> FileServer {
        let content = Content::Bytes(b"secret".as_slice().into());
        FileServer::try_start(endpoint, &Route::default(), content, 6)
            .await
            .unwrap()
    }

    fn downloader() -> reqwest::Client {
        let builder = reqwest::Client::builder().no_proxy();
        builder
            .tls_danger_accept_invalid_certs(true)
            .build()
            .unwrap()
    }

    #[tokio::test]
    async fn only_the_holder_of_the_address_is_served_and_only_while_it_lasts() {
        let (server, downloader) = (offering("http://127.0.0.1:2633/RPC2").await, downloader());
        let url = server.url();
        for guess in [
            format!("http://{}/", server.address()),
            format!("{url}0"),
            url[..url.len() - 1].to_owned(),
        ] {
            assert_eq!(downloader.get(guess).send().await.unwrap().status(), 404);
        }
        assert!(!server.was_asked());
        let head = downloader.head(&url).send().await.unwrap();
        assert_eq!(head.headers()[CONTENT_LENGTH], "6");
        assert_eq!(
            downloader
                .get(&url)
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap(),
            "secret"
        );
        assert_ne!(
            offering("127.0.0.1:2633").await.offer.path,
            server.offer.path
        );

        drop(server);
        tokio::task::yield_now().await;
        assert!(downloader.get(&url).send().await.is_err());
    }

    #[tokio::test]
    async fn the_transfer_is_encrypted_if_the_endpoint_is() {
        let server = offering("https://localhost/RPC2").await;
        assert!(server.url().starts_with("https://127.0.0.1:"));
        let reply = downloader().get(server.url()).send().await.unwrap();
        assert_eq!(reply.text().await.unwrap(), "secret");
    }
}
