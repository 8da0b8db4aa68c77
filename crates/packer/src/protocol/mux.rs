//! Numbered streams over the one connection. The side that accepts a stream picks its number.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

pub const GONE: &str = "the connection to Packer has ended";
const MOST_STREAMS: usize = 512;
/// How far the windows of all streams together may grow, which keeps an upload's memory flat.
const WINDOW_GROWTH: usize = 2 << 20;

/// Shut it down before dropping it, or Packer gets a reset and may lose what it has not read yet.
pub type Stream = Compat<yamux::Stream>;
type Waiter = oneshot::Sender<Stream>;

pub struct Mux {
    dials: mpsc::UnboundedSender<Waiter>,
    listeners: Arc<Listeners>,
    next_id: AtomicU32,
}

#[derive(Default)]
struct Listeners(Mutex<HashMap<u32, Waiter>>);

impl Mux {
    /// Also returns stream 0, on which Packer calls the component.
    pub async fn start(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(Self, Stream)> {
        let (dials, requests) = mpsc::unbounded_channel();
        let mux = Self {
            dials,
            listeners: Arc::default(),
            next_id: AtomicU32::new(0),
        };
        let (_, first) = mux.listen();
        tokio::spawn(drive(socket, requests, mux.listeners.clone()));
        Ok((mux, first.await.context(GONE)?))
    }

    /// A number for Packer to dial, and the stream once it has.
    pub fn listen(&self) -> (u32, oneshot::Receiver<Stream>) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (waiter, stream) = oneshot::channel();
        if !self.dials.is_closed() {
            self.listeners.lock().insert(id, waiter);
        }
        (id, stream)
    }

    pub async fn dial(&self, id: u32) -> Result<Stream> {
        let (waiter, stream) = oneshot::channel();
        self.dials.send(waiter).ok().context(GONE)?;
        let mut stream = stream.await.context(GONE)?;
        stream.write_u32_le(id).await?;
        let echo = stream.read_u32_le().await.context(GONE)?;
        ensure!(echo == id, "Packer answered for stream {echo}, not {id}");
        Ok(stream)
    }

    pub async fn closed(&self) {
        self.dials.closed().await;
    }
}

impl Listeners {
    fn lock(&self) -> MutexGuard<'_, HashMap<u32, Waiter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn admit(self: Arc<Self>, mut stream: Stream) -> Option<()> {
        let id = stream.read_u32_le().await.ok()?;
        let waiter = self.lock().remove(&id)?;
        stream.write_u32_le(id).await.ok()?;
        waiter.send(stream).ok()
    }
}

async fn drive(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    mut dials: mpsc::UnboundedReceiver<Waiter>,
    listeners: Arc<Listeners>,
) {
    let mut config = yamux::Config::default();
    config.set_max_num_streams(MOST_STREAMS);
    let windows = MOST_STREAMS * yamux::DEFAULT_CREDIT as usize + WINDOW_GROWTH;
    config.set_max_connection_receive_window(Some(windows));
    let mut connection = yamux::Connection::new(socket.compat(), config, yamux::Mode::Server);
    let mut dial = None;
    let end = poll_fn(|cx| {
        loop {
            if dial.is_none()
                && let Poll::Ready(next) = dials.poll_recv(cx)
            {
                dial = next;
            }
            if dial.is_some()
                && let Poll::Ready(stream) = connection.poll_new_outbound(cx)?
                && let Some(waiter) = dial.take()
            {
                drop(waiter.send(stream.compat()));
                continue;
            }
            match std::task::ready!(connection.poll_next_inbound(cx)?) {
                Some(stream) => tokio::spawn(listeners.clone().admit(stream.compat())),
                None => return Poll::Ready(Ok::<_, yamux::ConnectionError>(())),
            };
        }
    });
    if let Err(error) = end.await {
        tracing::debug!("{GONE}: {error}");
    }
    dials.close();
    listeners.lock().clear();
}
