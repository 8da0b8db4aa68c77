//! Where Terraform connects: a unix socket where there can be one, or else loopback TCP.

use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpListener;
use tokio_stream::wrappers::TcpListenerStream;
use tonic::transport::server::Connected;

use super::tls::MutualTls;

pub(super) struct Listener {
    /// The kind of address, as Go names it.
    pub network: &'static str,
    pub address: String,
    accepted: BoxStream<'static, io::Result<Connection>>,
}

impl Listener {
    pub async fn bind() -> io::Result<Self> {
        // This fails where the temporary folder is read-only, or too deep for a socket's short path.
        #[cfg(unix)]
        match Self::unix() {
            Ok(listener) => return Ok(listener),
            Err(error) => tracing::debug!(%error, "no unix socket, so listening on loopback"),
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self {
            network: "tcp",
            address: listener.local_addr()?.to_string(),
            accepted: TcpListenerStream::new(listener)
                .and_then(async |stream| {
                    stream.set_nodelay(true)?;
                    Ok(Connection::new(stream))
                })
                .boxed(),
        })
    }

    #[cfg(unix)]
    fn unix() -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        use std::{env, fs};

        let parent = env::var_os("PLUGIN_UNIX_SOCKET_DIR").filter(|path| !path.is_empty());
        let folder = tempfile::Builder::new()
            .prefix("plugin")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent.map_or_else(env::temp_dir, Into::into))?;
        let path = folder.path().join("socket");
        let listener = tokio::net::UnixListener::bind(&path)?;
        Ok(Self {
            network: "unix",
            address: path.display().to_string(),
            accepted: tokio_stream::wrappers::UnixListenerStream::new(listener)
                .map_ok(move |stream| {
                    let _removed_with_the_listener = &folder;
                    Connection::new(stream)
                })
                .boxed(),
        })
    }

    /// The connections that passed the handshake. One that stalls in it holds up no other.
    pub fn connections(self, tls: Option<MutualTls>) -> impl Stream<Item = io::Result<Connection>> {
        let secure = move |accepted: io::Result<Connection>| {
            let acceptor = tls.as_ref().map(|tls| tls.acceptor.clone());
            async {
                match acceptor {
                    Some(acceptor) => acceptor.accept(accepted?).await.map(Connection::new),
                    None => accepted,
                }
            }
        };
        self.accepted
            .map(secure)
            .buffer_unordered(usize::MAX)
            .filter_map(async |secured| {
                secured
                    .inspect_err(|error| tracing::warn!(%error, "refused a connection"))
                    .ok()
                    .map(Ok)
            })
    }
}

trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

/// Any kind of stream, so that the server is compiled once.
pub(super) struct Connection(Pin<Box<dyn Duplex>>);

impl Connection {
    fn new(stream: impl Duplex + 'static) -> Self {
        Self(Box::pin(stream))
    }
}

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}
